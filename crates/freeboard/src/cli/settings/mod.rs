//! The settings, from whichever source they came.

mod file;
mod help;
mod load;
mod places;
mod table;
mod values;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use freeboard_engine::{ImageLimits, Policies, Policy};
use freeboard_proxy::http::ServerLimits;
use freeboard_proxy::mcp_gateway::SessionLimits;
use freeboard_tokens::{Budget, Tokenizer};

use crate::failure::{Failure, Outcome};
pub(crate) use help::{as_markdown, flags_of};
pub(crate) use places::home_folder;
pub(crate) use values::{Given, human_size};

/// What the settings came to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    max_tokens: usize,
    max_chars: usize,
    max_bytes: Option<usize>,
    max_lines: Option<usize>,
    /// The client's own limits, by the names of those four.
    ceilings: &'static [(&'static str, usize)],
    /// What is wrong with the TOML file, for a command that goes on without it.
    pub(crate) file_fault: Option<String>,
    pub(crate) tokenizer: Tokenizer,
    images: ImageLimits,
    exempt: Vec<String>,
    store: Option<PathBuf>,
    pub(crate) store_bucket: Option<String>,
    store_cache: Option<PathBuf>,
    store_cache_size: u64,
    store_max_size: u64,
    /// Whether that was given, and is not just the default.
    has_store_max_size: bool,
    store_max_age: Option<Duration>,
    pub(crate) output: Output,
    pub(crate) state: Option<PathBuf>,
    pub(crate) upstream: Option<String>,
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) serving: Serving,
    pub(crate) fitting: Fitting,
    pub(crate) listing: Listing,
    pub(crate) timeout: Duration,
    pub(crate) name: Option<String>,
    /// The TOML file, if it would not be found without the environment.
    pub(crate) unusual_config: Option<PathBuf>,
    /// The `[[output]]` tables.
    more_outputs: Vec<Output>,
    /// The `[tools.NAME]` tables.
    tools: BTreeMap<String, ToolSettings>,
    /// The flags that were given and that a later `freeboard read` needs too, by name.
    pub(crate) flags_for_read: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug, Default)]
struct ToolSettings {
    max_tokens: Option<usize>,
    max_chars: Option<usize>,
    is_exempt: Option<bool>,
    is_stored: Option<bool>,
}

/// Which of a server's tools are listed, and in how many tokens.
#[derive(Clone, Debug, Default)]
pub(crate) struct Listing {
    pub(crate) max_tokens: Option<usize>,
    pub(crate) calls_through: bool,
    pub(crate) allowed: Vec<String>,
    pub(crate) denied: Vec<String>,
}

/// How requests to a model are fitted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fitting {
    pub(crate) window: Option<usize>,
    pub(crate) reserve: Option<usize>,
    pub(crate) max_bytes: Option<usize>,
    pub(crate) max_images: Option<usize>,
    pub(crate) counts_only_loaded: bool,
    pub(crate) caps_results: bool,
    pub(crate) summarizes: bool,
    pub(crate) summary_model: Option<String>,
    pub(crate) summary_timeout: Duration,
}

/// Whom a listener lets in, and what it puts up with.
#[derive(Clone, Debug, Default)]
pub(crate) struct Serving {
    pub(crate) token_file: Option<PathBuf>,
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
    pub(crate) max_body_len: Option<usize>,
    pub(crate) limits: ServerLimits,
    pub(crate) sessions: SessionLimits,
    pub(crate) logs_json: bool,
}

/// Folders that a server writes to, and the budget of each.
#[derive(Clone, Debug, Default)]
pub(crate) struct Output {
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) max_size: Option<u64>,
    pub(crate) pins: Vec<String>,
    pub(crate) adopt: bool,
}

impl Settings {
    pub(crate) fn policies(&self) -> Outcome<Policies> {
        let policy = |own: &ToolSettings| {
            let below_ceiling = |name: &str, own: Option<usize>| {
                own.into_iter().chain(self.ceilings.iter().filter(|it| it.0 == name).map(|it| it.1)).min()
            };
            let max_tokens = below_ceiling("max-tokens", own.max_tokens.or(Some(self.max_tokens)));
            let max_chars = below_ceiling("max-chars", own.max_chars.or(Some(self.max_chars)));
            let budget =
                Budget::new(max_tokens.unwrap_or(0), max_chars.unwrap_or(0), self.tokenizer.clone())?;
            let budget = below_ceiling("max-bytes", self.max_bytes)
                .into_iter()
                .try_fold(budget, Budget::with_max_bytes)?;
            let budget = below_ceiling("max-lines", self.max_lines)
                .into_iter()
                .try_fold(budget, Budget::with_max_lines)?;
            Ok(Policy {
                budget,
                is_exempt: own.is_exempt.unwrap_or(false),
                is_stored: own.is_stored.unwrap_or(true),
                images: self.images,
            })
        };
        let refused = |whose: &str| {
            let whose = whose.to_owned();
            move |error: freeboard_tokens::BudgetTooSmall| Failure::new(format!("{whose}{error}"))
        };
        let mut policies = Policies {
            default: policy(&ToolSettings::default()).map_err(refused(""))?,
            tools: BTreeMap::new(),
        };
        for (name, own) in &self.tools {
            policies.tools.insert(name.clone(), policy(own).map_err(refused(&format!("[tools.{name}]: ")))?);
        }
        for name in &self.exempt {
            policies.tools.entry(name.clone()).or_insert_with(|| policies.default.clone()).is_exempt = true;
        }
        Ok(policies)
    }

    /// Each that has a folder has a budget.
    pub(crate) fn outputs(&self) -> Outcome<impl Iterator<Item = &Output>> {
        match (self.output.folders.is_empty(), self.output.max_size) {
            (true, Some(_)) => {
                Err(Failure::new("--output-max-size needs a folder. Name it with --output-dir."))
            }
            (false, None) => Err(Failure::new(
                "--output-dir needs a budget. Give one with --output-max-size, such as 500MB.",
            )),
            _ => Ok(std::iter::once(&self.output).chain(&self.more_outputs)),
        }
    }
}
