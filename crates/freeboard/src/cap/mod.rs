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

use std::path::PathBuf;
use std::process::ExitCode;

use freeboard_engine::{CapOutcome, Engine, Policies, ResultPart, TextResult, read_tool};
use freeboard_jq::Runner;
use freeboard_json::Json;
use freeboard_store::{Origin, Store};
use freeboard_util::format::truncate;
use freeboard_view::{CallSyntax, View};

use crate::Budget;

pub use freeboard_jq::Metered;

/// The name of the tool that reads stored results.
pub const READ_TOOL: &str = freeboard_view::READ_TOOL;

/// The definition of that tool for MCP's `tools/list`, as JSON.
pub fn read_tool() -> String {
    read_tool::definition()
}

/// Turns results that are too large into views. One serves any number of threads. Its calls block on the disk.
#[derive(Clone, Debug)]
pub struct Capper {
    engine: Engine,
    jq_program: PathBuf,
}

/// A read that failed. Its text is for the model, is within the budget, and shows a right call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ReadError(String);

impl Capper {
    /// Whole results are kept in the folder `store`, which the `freeboard` program can share. It takes at most 1 GiB,
    /// or the larger budget that another user of it has set. A result's budget is 10,000 tokens and 40,000 characters.
    pub fn new(store: impl Into<PathBuf>) -> Self {
        let jq_program = which::which("freeboard").unwrap_or_else(|_| "freeboard".into());
        Self::of(Budget::default(), Store::shared(store), jq_program)
    }

    /// The most that one result may hold.
    #[must_use]
    pub fn budget(self, budget: Budget) -> Self {
        Self::of(budget, self.engine.store().clone(), self.jq_program)
    }

    /// The most bytes that the store takes on disk, whatever its other users have set.
    #[must_use]
    pub fn store_max_size(self, bytes: u64) -> Self {
        Self::of(self.result_budget().clone(), Store::new(self.engine.store().root(), bytes), self.jq_program)
    }

    /// The program that runs a model's jq filters, if not `freeboard` on the `PATH`. It can be your own: see
    /// [`serve_jq`]. A plain path such as `.items[3].name` needs none.
    #[must_use]
    pub fn jq_program(self, path: impl Into<PathBuf>) -> Self {
        Self::of(self.result_budget().clone(), self.engine.store().clone(), path.into())
    }

    /// The text blocks to hand to the model for what `tool` returned: `text` itself if it fits, and else a notice,
    /// perhaps with data after it.
    pub fn cap(&self, tool: &str, text: &str) -> Vec<String> {
        let engine = &self.engine;
        let origin = Origin::new(tool, "");
        let label = format!("{} returned", truncate(origin.name(), 40));
        let result = TextResult::new(vec![ResultPart { label, bytes: text.as_bytes().into() }]);
        match engine.cap(&result, &origin, &engine.policies().default) {
            Ok(CapOutcome::Unchanged) => vec![text.into()],
            Ok(CapOutcome::Capped(capped)) => blocks(&capped.view),
            Err(_) => blocks(&View::none_fits(self.result_budget())),
        }
    }

    /// Answers a call of the read tool with text blocks. `arguments` are the call's, as JSON.
    pub fn read(&self, arguments: &str) -> Result<Vec<String>, ReadError> {
        let arguments = Json::parse(arguments.as_bytes()).ok();
        let answer = self.engine.call_read_tool(arguments.as_ref().map(Json::root), None);
        answer.as_ref().map(blocks).map_err(|notice| ReadError(notice.to_string()))
    }

    fn of(budget: Budget, store: Store, jq_program: PathBuf) -> Self {
        let policies = Policies { default: budget.into(), tools: Default::default() };
        let engine =
            Engine::new(policies, store, Runner::new(&jq_program), CallSyntax::Tool(READ_TOOL.into()));
        Self { engine, jq_program }
    }

    fn result_budget(&self) -> &Budget {
        &self.engine.policies().default.budget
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
