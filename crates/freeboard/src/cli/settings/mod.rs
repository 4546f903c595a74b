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
use freeboard_tokens::{Budget, BudgetTooSmall, Tokenizer};

use crate::failure::{Failure, Outcome};
use crate::install::{KnownClient, Limits};
use crate::log::LogFormat;
pub(crate) use help::{as_markdown, flags_of};
pub(crate) use load::LLM_STORE_VARIABLE;
pub(crate) use places::home_folder;
pub(crate) use values::{RawValue, human_size};

/// The resolved settings of one command.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    max_tokens: usize,
    max_chars: usize,
    max_bytes: Option<usize>,
    max_lines: Option<usize>,
    /// The client that reads the results.
    pub(crate) client: Option<&'static KnownClient>,
    /// Its own limits, by the names of those four.
    client_limits: Vec<(&'static str, usize)>,
    /// What is wrong with the TOML file, for a command that goes on without it.
    pub(crate) file_error: Option<String>,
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
    pub(crate) output: OutputSettings,
    pub(crate) state: Option<PathBuf>,
    pub(crate) upstream: Option<String>,
    /// Certificates to trust beside the system's.
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) serving: ServerSettings,
    pub(crate) fitting: WindowSettings,
    pub(crate) catalog: CatalogSettings,
    pub(crate) timeout: Duration,
    pub(crate) name: Option<String>,
    /// The TOML file, if it would not be found without the environment.
    pub(crate) unusual_config: Option<PathBuf>,
    /// The `[[output]]` tables.
    more_outputs: Vec<OutputSettings>,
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
pub(crate) struct CatalogSettings {
    pub(crate) max_tokens: Option<usize>,
    pub(crate) calls_through: bool,
    pub(crate) allowed: Vec<String>,
    pub(crate) denied: Vec<String>,
}

/// How requests to a model are fitted.
#[derive(Clone, Debug, Default)]
pub(crate) struct WindowSettings {
    pub(crate) window: Option<usize>,
    pub(crate) reserve: Option<usize>,
    pub(crate) compact_at: Option<usize>,
    pub(crate) max_bytes: Option<usize>,
    pub(crate) max_images: Option<usize>,
    pub(crate) counts_only_loaded: bool,
    pub(crate) caps_results: bool,
    pub(crate) summarizes: bool,
    pub(crate) summary_model: Option<String>,
    pub(crate) summary_timeout: Duration,
}

/// An HTTP server's access control, limits and log.
#[derive(Clone, Debug, Default)]
pub(crate) struct ServerSettings {
    pub(crate) token_file: Option<PathBuf>,
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
    pub(crate) max_body_len: Option<usize>,
    pub(crate) limits: ServerLimits,
    pub(crate) sessions: SessionLimits,
    pub(crate) log_format: LogFormat,
}

/// Folders that a server writes to, and the budget of each.
#[derive(Clone, Debug, Default)]
pub(crate) struct OutputSettings {
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) max_size: Option<u64>,
    pub(crate) pins: Vec<String>,
    pub(crate) adopt: bool,
}

impl Settings {
    /// The default policy for results, and those of the tools that have their own.
    pub(crate) fn policies(&self) -> Outcome<Policies> {
        let default = self.policy(&ToolSettings::default()).map_err(Failure::new)?;
        let mut policies = Policies { default, tools: BTreeMap::new() };
        for (name, tool) in &self.tools {
            let policy =
                self.policy(tool).map_err(|error| Failure::new(format!("[tools.{name}]: {error}")))?;
            policies.tools.insert(name.clone(), policy);
        }
        for name in &self.exempt {
            policies.tools.entry(name.clone()).or_insert_with(|| policies.default.clone()).is_exempt = true;
        }
        Ok(policies)
    }

    /// The same settings, with every budget also below `limits`.
    pub(crate) fn within(&self, limits: Limits) -> Self {
        Self { client_limits: [&self.client_limits, limits].concat(), ..self.clone() }
    }

    /// The same settings, for suggested reads whose answers must pass the shell tool of `client` uncut.
    pub(crate) fn for_shell_of(&self, client: Option<&KnownClient>) -> Self {
        let mut settings = self.clone();
        settings.flags_for_read.extend(client.map(|client| ("client", client.id.into())));
        settings
    }

    fn policy(&self, tool: &ToolSettings) -> Result<Policy, BudgetTooSmall> {
        let max_tokens = self.within_client_limit("max-tokens", tool.max_tokens.or(Some(self.max_tokens)));
        let max_chars = self.within_client_limit("max-chars", tool.max_chars.or(Some(self.max_chars)));
        let mut budget =
            Budget::new(max_tokens.unwrap_or(0), max_chars.unwrap_or(0), self.tokenizer.clone())?;
        if let Some(max_bytes) = self.within_client_limit("max-bytes", self.max_bytes) {
            budget = budget.with_max_bytes(max_bytes)?;
        }
        if let Some(max_lines) = self.within_client_limit("max-lines", self.max_lines) {
            budget = budget.with_max_lines(max_lines)?;
        }
        Ok(Policy {
            budget,
            is_exempt: tool.is_exempt.unwrap_or(false),
            is_stored: tool.is_stored.unwrap_or(true),
            images: self.images,
        })
    }

    /// The lower of `limit` and the client's limit for the setting `name`, where they exist.
    fn within_client_limit(&self, name: &str, limit: Option<usize>) -> Option<usize> {
        let of_client =
            self.client_limits.iter().filter(|(setting, _)| *setting == name).map(|&(_, max)| max);
        limit.into_iter().chain(of_client).min()
    }

    /// The output folders, each with its budget. Fails if only one of the two was given.
    pub(crate) fn outputs(&self) -> Outcome<impl Iterator<Item = &OutputSettings>> {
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
