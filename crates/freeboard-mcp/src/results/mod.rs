//! Hands MCP results and errors to the engine, and splices its views into their messages.

mod blocks;
mod content;
mod documents;
mod error;
mod images;
mod structured;

use std::borrow::Cow;

use freeboard_engine::{CapOutcome, Engine, Policy, ToolResult};
use freeboard_json::{Json, Splice, Value};
use freeboard_tokens::Budget;
use freeboard_util::format::truncate;
use freeboard_view::View;

use crate::calls::Source;
pub(crate) use blocks::Layout;
use content::ContentResult;
use error::ErrorResult;

/// Caps the result or error that the state of a finished task holds.
pub(crate) fn cap_task<'a>(state: Value<'a>, source: &Source, engine: &Engine, splice: &mut Splice<'a>) {
    cap(state.get("result"), state.get("error"), source, engine, splice);
}

/// Adds to `splice` the changes that bring a result or an error within its budget.
pub(crate) fn cap<'a>(
    result: Option<Value<'a>>,
    error: Option<Value<'a>>,
    source: &Source,
    engine: &Engine,
    splice: &mut Splice<'a>,
) {
    let policies = engine.policies();
    let capping = Capping {
        source,
        engine,
        policy: source.tool.as_ref().map_or(&policies.default, |tool| policies.of(tool)),
    };
    if capping.policy.is_exempt {
        return;
    }
    let may_be_over = |value: &Value| value.raw().len() > capping.policy.budget.safe_len();
    let has_image = |result: &Value| source.layout.has_media(*result);
    let rescaled = result.filter(has_image).and_then(|result| Some((result, capping.rescaled(result)?)));
    if let Some((result, images::Rescaled { result: changed, remarks })) = rescaled {
        let Ok(changed) = Json::parse(&changed) else { return };
        let mut further = Splice::new(changed.root());
        capping.result(changed.root(), &remarks, &mut further);
        splice.replace(result, further.finish());
    } else if let Some(result) = result.filter(may_be_over) {
        capping.result(result, "", splice);
    }
    if let Some(error) = error.filter(may_be_over) {
        capping.error(error, splice);
    }
}

struct Capping<'a> {
    source: &'a Source,
    engine: &'a Engine,
    policy: &'a Policy,
}

impl Capping<'_> {
    /// `remarks` are lines on what has been changed already, which the notice ends with.
    fn result<'a>(&self, result: Value<'a>, remarks: &str, splice: &mut Splice<'a>) {
        let content =
            ContentResult::new(result, self.source.layout, self.name(), remarks, &self.policy.budget);
        match self.view_of(&content) {
            Some(view) => content.replace_with(&view, splice),
            None => content.add_remarks(splice),
        }
    }

    fn error<'a>(&self, error: Value<'a>, splice: &mut Splice<'a>) {
        if let Some(error) = ErrorResult::new(error, self.name(), &self.policy.budget)
            && let Some(view) = self.view_of(&error)
        {
            error.replace_with(&view, splice);
        }
    }

    /// `None` if the engine leaves `result` unchanged.
    fn view_of(&self, result: &impl ToolResult) -> Option<View> {
        match self.engine.cap(result, &self.source.origin, self.policy) {
            Ok(CapOutcome::Unchanged) => None,
            Ok(CapOutcome::Capped(capped)) => Some(capped.view),
            Err(_) => Some(View::none_fits(&self.policy.budget)),
        }
    }

    fn name(&self) -> Cow<'_, str> {
        truncate(self.source.origin.name(), self.policy.budget.safe_len().min(1280) / 10 + 20)
    }
}

/// Whether `texts` can stay beside a view and leave it room enough.
fn is_minor(texts: &[impl AsRef<str>], budget: &Budget) -> bool {
    budget.holds(texts) && budget.share(texts) <= 0.2
}
