//! Hands MCP results and errors to the engine, and splices its views into their messages.

mod blocks;
mod content;
mod error;
mod images;
mod parts;
mod schema_remark;
mod structured;

use std::borrow::Cow;
use std::sync::Arc;

use freeboard_engine::{CapOutcome, Engine, Policies, Policy, ToolResult};
use freeboard_json::{Json, Splice, Value};
use freeboard_store::Origin;
use freeboard_tokens::Budget;
use freeboard_util::format::truncate;
use freeboard_view::View;

use crate::apps::Audience;
pub(crate) use blocks::ContentLayout;
use content::ContentResult;
use error::ErrorResult;

/// Where a result comes from.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) layout: ContentLayout,
    /// For the settings that go by a tool's name.
    pub(crate) tool: Option<String>,
    pub(crate) origin: Origin,
    pub(crate) audience: Audience,
    /// Whether the client that asked shows apps.
    pub(crate) shows_apps: bool,
    /// The tool's input schema, if the model has not been given all of it.
    pub(crate) unlisted_schema: Option<Arc<str>>,
}

impl Source {
    /// For a result whose request was never seen, or is forgotten.
    pub(crate) fn unknown() -> Self {
        Self {
            layout: ContentLayout::Tool,
            tool: None,
            origin: Origin::new("A tool", ""),
            audience: Audience::Model,
            shows_apps: false,
            unlisted_schema: None,
        }
    }

    /// [`Self::unknown`], with the layout that `result` shows.
    pub(crate) fn guessed(result: Option<Value>) -> Self {
        let shows = |layout: &ContentLayout| result.is_some_and(|result| result.get(layout.key()).is_some());
        let layout =
            [ContentLayout::Tool, ContentLayout::Resource, ContentLayout::Prompt].into_iter().find(shows);
        Self { layout: layout.unwrap_or(ContentLayout::Tool), ..Self::unknown() }
    }

    /// The structured content of `result`, unless that is for a widget.
    fn structured_for_model<'a>(&self, result: Value<'a>) -> Option<Value<'a>> {
        let has_widget =
            self.audience != Audience::Model || (self.shows_apps && Audience::of(result) != Audience::Model);
        result.field("structuredContent").filter(|_| self.layout == ContentLayout::Tool && !has_widget)
    }

    /// Whether the page of an app in its result goes to the client alone. Others show an embedded one to the model.
    fn keeps_pages(&self) -> bool {
        self.shows_apps || self.layout == ContentLayout::Resource
    }

    fn is_exempt(&self, policies: &Policies) -> bool {
        self.audience == Audience::App || self.policy(policies).is_exempt
    }

    fn policy<'a>(&self, policies: &'a Policies) -> &'a Policy {
        self.tool.as_ref().map_or(&policies.default, |tool| policies.of(tool))
    }
}

/// What a response or a finished task has for the model.
#[derive(Clone, Copy)]
pub(crate) struct Payload<'a> {
    pub(crate) result: Option<Value<'a>>,
    pub(crate) error: Option<Value<'a>>,
}

impl<'a> Payload<'a> {
    pub(crate) fn of_task(state: Value<'a>) -> Self {
        Self { result: state.get("result"), error: state.get("error") }
    }
}

/// False if [`cap`] is certain to change nothing.
pub(crate) fn needs_engine(payload: Payload, source: &Source, policies: &Policies) -> bool {
    let policy = source.policy(policies);
    let may_be_over = |value: Value| value.raw().len() > policy.budget.safe_len();
    !source.is_exempt(policies)
        && (schema_remark::schema_for(payload, source).is_some()
            || payload.error.is_some_and(may_be_over)
            || payload.result.is_some_and(|result| may_be_over(result) || source.layout.has_media(result)))
}

/// Adds to `splice` the changes that bring a result or an error within its budget.
pub(crate) fn cap<'a>(payload: Payload<'a>, source: &Source, engine: &Engine, splice: &mut Splice<'a>) {
    let Payload { result, error } = payload;
    let capper = ResultCapper { source, engine, policy: source.policy(engine.policies()) };
    if source.is_exempt(engine.policies()) {
        return;
    }
    let on_schema = schema_remark::of(payload, source, &capper.policy.budget);
    let may_change =
        |value: &Value| !on_schema.is_empty() || value.raw().len() > capper.policy.budget.safe_len();
    let has_image = |result: &Value| source.layout.has_media(*result);
    let rescaled = result.filter(has_image).and_then(|result| Some((result, capper.rescaled(result)?)));
    if let Some((result, images::Rescaled { result: changed, remarks })) = rescaled {
        let Ok(changed) = Json::parse(&changed) else { return };
        let mut further = Splice::new(changed.root());
        capper.result(changed.root(), &(remarks + &on_schema), &mut further);
        splice.replace(result, further.finish());
    } else if let Some(result) = result.filter(may_change) {
        capper.result(result, &on_schema, splice);
    }
    if let Some(error) = error.filter(may_change) {
        capper.error(error, &on_schema, splice);
    }
}

struct ResultCapper<'a> {
    source: &'a Source,
    engine: &'a Engine,
    policy: &'a Policy,
}

impl ResultCapper<'_> {
    /// `remarks` are lines on what has been changed already, which the notice ends with.
    fn result<'a>(&self, result: Value<'a>, remarks: &str, splice: &mut Splice<'a>) {
        let content = ContentResult::new(result, self.source, self.name(), remarks, &self.policy.budget);
        match self.view_of(&content) {
            Some(view) => content.replace_with(&view, splice),
            None => content.add_remarks(splice),
        }
    }

    fn error<'a>(&self, error: Value<'a>, remarks: &str, splice: &mut Splice<'a>) {
        let Some(error) = ErrorResult::new(error, self.name(), remarks, &self.policy.budget) else { return };
        match self.view_of(&error) {
            Some(view) => error.replace_with(&view, splice),
            None => error.add_remarks(splice),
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

/// Whether `texts` can stay beside a view and leave enough of the budget for it.
fn is_minor(texts: &[impl AsRef<str>], budget: &Budget) -> bool {
    budget.holds(texts) && budget.share(texts) <= 0.2
}
