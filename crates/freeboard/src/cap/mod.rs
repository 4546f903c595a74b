//! Keeps a tool's result within a budget, as `freeboard mcp` does, from within a server or an agent.
//!
//! Pass each result through [`Capper::cap`], list [`read_tool()`] among your tools, and answer its calls with
//! [`Capper::read`].
//!
//! ```
//! use freeboard::cap::Capper;
//!
//! # let folder = tempfile::tempdir()?;
//! let capper = Capper::new(folder.path());
//! let rows = serde_json::json!({"rows": Vec::from_iter(0..50_000)}).to_string();
//! let view = capper.cap("list_rows", &rows);
//! assert!(view[0].starts_with("[freeboard] list_rows returned"));
//!
//! // The model makes a call that the view suggests.
//! let arguments = view[0].lines().find_map(|line| line.strip_prefix("One item: freeboard_read ")).unwrap();
//! assert_eq!(capper.read(arguments)?, ["0"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod query;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use freeboard_engine::{CapOutcome, Engine, Policies, ResultPart, TextResult, read_tool};
use freeboard_jq::Runner;
use freeboard_json::Json;
use freeboard_store::Origin;
use freeboard_util::format::truncate;
use freeboard_view::{CallSyntax, View};

use crate::{Budget, Store, ToolPolicy};

pub use freeboard_jq::Metered;
pub use query::Query;

/// The name of the tool that reads stored results.
pub const READ_TOOL: &str = freeboard_view::READ_TOOL;

/// The definition of that tool for MCP's `tools/list`, as JSON.
pub fn read_tool() -> String {
    read_tool::definition()
}

/// Turns results that are too large into views. One serves any number of threads. Its calls block on the disk.
#[derive(Clone, Debug)]
pub struct Capper {
    pub(crate) engine: Engine,
    setup: Setup,
}

/// What an engine is made from.
#[derive(Clone, Debug)]
struct Setup {
    store: Store,
    budget: Budget,
    tools: BTreeMap<String, ToolPolicy>,
    jq_program: PathBuf,
}

/// What the model gets in the place of a result that is too large.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capped {
    blocks: Vec<String>,
    handle: Option<String>,
}

impl Capped {
    /// A notice, perhaps with data after it.
    pub fn blocks(&self) -> &[String] {
        &self.blocks
    }

    /// The blocks as one text.
    pub fn text(&self) -> String {
        self.blocks.concat()
    }

    /// The handle of the whole result, if it was stored.
    pub fn handle(&self) -> Option<&str> {
        self.handle.as_deref()
    }
}

/// A read that failed. Its text is for the model, is within the budget, and shows a right call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ReadError(String);

impl Capper {
    /// Whole results are kept in the folder `store`, which the `freeboard` program can share. It takes at most 1 GiB,
    /// or the larger budget that another user of it has set. A result's budget is 10,000 tokens and 40,000 characters.
    pub fn new(store: impl Into<PathBuf>) -> Self {
        Self::with_store(Store::new(store))
    }

    /// The same, with a store that a [`Fitter`](crate::fit::Fitter) may have too.
    pub fn with_store(store: Store) -> Self {
        let jq_program = which::which("freeboard").unwrap_or_else(|_| "freeboard".into());
        Self::of(Setup { store, budget: Budget::default(), tools: BTreeMap::new(), jq_program })
    }

    /// The most that one result may hold.
    #[must_use]
    pub fn budget(self, budget: Budget) -> Self {
        Self::of(Setup { budget, ..self.setup })
    }

    /// Gives the tool of this name rules of its own.
    #[must_use]
    pub fn tool(mut self, name: impl Into<String>, policy: ToolPolicy) -> Self {
        self.setup.tools.insert(name.into(), policy);
        Self::of(self.setup)
    }

    /// The most bytes that the store takes on disk, whatever its other users have set.
    #[must_use]
    pub fn store_max_size(self, bytes: u64) -> Self {
        Self::of(Setup { store: self.setup.store.max_size(bytes), ..self.setup })
    }

    /// The program that runs a model's jq filters, if not `freeboard` on the `PATH`. It can be your own: see
    /// [`serve_jq`]. A plain path such as `.items[3].name` needs none.
    #[must_use]
    pub fn jq_program(self, path: impl Into<PathBuf>) -> Self {
        Self::of(Setup { jq_program: path.into(), ..self.setup })
    }

    /// The text blocks to hand to the model for what `tool` returned: `text` itself if it fits, and else a notice,
    /// perhaps with data after it.
    pub fn cap(&self, tool: &str, text: &str) -> Vec<String> {
        self.cap_result(tool, text.as_bytes()).map_or_else(|| vec![text.into()], |capped| capped.blocks)
    }

    /// The same for any bytes, and with the handle. `None` if the result fits as it is.
    pub fn cap_result(&self, tool: &str, result: &[u8]) -> Option<Capped> {
        let policy = self.engine.policies().of(tool);
        let origin = Origin::new(tool, "");
        let label = format!("{} returned", truncate(origin.name(), 40));
        match self.engine.cap(
            &TextResult::new(vec![ResultPart { label, bytes: result.into() }]),
            &origin,
            policy,
        ) {
            Ok(CapOutcome::Unchanged) => None,
            Ok(CapOutcome::Capped(capped)) => {
                Some(Capped { blocks: blocks(&capped.view), handle: capped.handle })
            }
            Err(_) => Some(Capped { blocks: blocks(&View::none_fits(&policy.budget)), handle: None }),
        }
    }

    /// Whether a text of `len` bytes from `tool` is sure to fit, whatever it says. This never blocks.
    pub fn surely_fits(&self, tool: &str, len: usize) -> bool {
        let policy = self.engine.policies().of(tool);
        policy.is_exempt || len <= policy.budget.safe_len()
    }

    /// Answers a call of the read tool with text blocks. `arguments` are the call's, as JSON.
    pub fn read(&self, arguments: &str) -> Result<Vec<String>, ReadError> {
        let arguments = Json::parse(arguments.as_bytes()).ok();
        let answer = self.engine.call_read_tool(arguments.as_ref().map(Json::root), None);
        answer.as_ref().map(blocks).map_err(|notice| ReadError(notice.to_string()))
    }

    /// The same for a query of your own.
    pub fn query(&self, handle: &str, query: &Query) -> Result<Vec<String>, ReadError> {
        let answer =
            query.checked().map_err(Into::into).and_then(|query| self.engine.read(handle, &query, None));
        answer.as_ref().map(blocks).map_err(|error| self.explain(error, handle))
    }

    /// The stored bytes, whatever their size.
    pub fn read_raw(&self, handle: &str) -> Result<Vec<u8>, ReadError> {
        self.engine
            .read_raw(handle)
            .map(|stored| stored.content)
            .map_err(|error| self.explain(&error, handle))
    }

    fn explain(&self, error: &freeboard_engine::ReadError, handle: &str) -> ReadError {
        ReadError(self.engine.explain(error, handle).to_string())
    }

    pub(crate) fn jq(&self) -> Runner {
        Runner::new(&self.setup.jq_program)
    }

    fn of(setup: Setup) -> Self {
        let tools = setup.tools.iter().map(|(name, policy)| (name.clone(), policy.or_budget(&setup.budget)));
        let policies = Policies { default: setup.budget.clone().into(), tools: tools.collect() };
        let call_syntax = CallSyntax::Tool(READ_TOOL.into());
        Self {
            engine: Engine::new(policies, setup.store.0.clone(), Runner::new(&setup.jq_program), call_syntax),
            setup,
        }
    }
}

/// Lets your own program run jq filters, so that it needs no other. If this process was started for that, does the
/// job and returns the status to exit with.
///
/// Call it first in `main`, and make [`Metered`] the `#[global_allocator]`, which is what limits a filter's memory.
/// Then give [`Capper::jq_program`] the path of your program.
pub fn serve_jq() -> Option<ExitCode> {
    std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == freeboard_jq::CHILD_ARGUMENT)
        .then(freeboard_jq::serve)
}

fn blocks(view: &View) -> Vec<String> {
    view.texts().map(String::from).collect()
}
