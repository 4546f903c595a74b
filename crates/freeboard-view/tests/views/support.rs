use freeboard_json::jq::{Jq, JqInput, JqOutcome};
use freeboard_tokens::Budget;
use freeboard_view::{
    CallSyntax, Document, Part, Query, READ_TOOL, StorageStatus, View, ViewError, ViewOptions,
};

/// Plain paths are followed by the view itself. Filters are tested through the binary, which has the jq child.
struct PathsOnly;

impl Jq for PathsOnly {
    fn run(&self, program: &str, _: JqInput) -> JqOutcome {
        panic!("{program} is more than a path")
    }
}

pub(crate) fn part(content: &[u8]) -> Part<'_> {
    let storage = StorageStatus::Stored("HANDLE".into());
    Part { label: "tool returned".into(), document: Document::new(content), storage }
}

pub(crate) fn view_of(part: &Part, query: &Query, budget: &Budget) -> Result<View, ViewError> {
    let call_syntax = CallSyntax::Tool(READ_TOOL.into());
    freeboard_view::view(
        part,
        &[],
        query,
        &ViewOptions { budget, call_syntax: &call_syntax, measure: None },
        &PathsOnly,
    )
}

pub(crate) fn answer(content: &str, query: &Query) -> Result<View, ViewError> {
    view_of(&part(content.as_bytes()), query, &Budget::default())
}

pub(crate) fn first_view(content: impl AsRef<[u8]>) -> String {
    let view = view_of(&part(content.as_ref()), &Query::default(), &Budget::default());
    view.expect("a first view fits the default budget").texts().collect()
}

pub(crate) fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
