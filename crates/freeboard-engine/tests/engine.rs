//! The engine's decision, and reads of what it stored.

use std::borrow::Cow;
use std::collections::BTreeMap;

use freeboard_engine::{
    CapOutcome, Capped, Engine, Field, Policies, Policy, ResultPart, TextResult, ToolResult,
};
use freeboard_jq::Runner;
use freeboard_json::Json;
use freeboard_store::{Origin, Store};
use freeboard_tokens::{Budget, Tokenizer};
use freeboard_view::{CallSyntax, READ_TOOL};
use tempfile::TempDir;

const MAX_CHARS: usize = 2000;

fn policy() -> Policy {
    Budget::new(10_000, MAX_CHARS, Tokenizer::default()).expect("the budget is large enough").into()
}

fn engine(store_size: u64) -> (Engine, TempDir) {
    let folder = TempDir::new().expect("there is a temporary folder");
    let policies = Policies { default: policy(), tools: BTreeMap::new() };
    let store = Store::new(folder.path(), store_size);
    (Engine::new(policies, store, Runner::new("no-jq"), CallSyntax::Tool(READ_TOOL.into())), folder)
}

fn part(text: &str) -> ResultPart<'_> {
    ResultPart { label: "tool returned".into(), bytes: text.as_bytes().into() }
}

fn cap(engine: &Engine, result: &impl ToolResult, policy: &Policy) -> Option<Capped> {
    match engine.cap(result, &Origin::new("tool", ""), policy).expect("a view fits") {
        CapOutcome::Unchanged => None,
        CapOutcome::Capped(capped) => Some(capped),
    }
}

#[test]
fn a_result_is_unchanged_up_to_its_limit_and_capped_one_character_past_it() {
    let (engine, _folder) = engine(1 << 24);
    let text = "é".repeat(MAX_CHARS);
    assert_eq!(cap(&engine, &TextResult::new(vec![part(&text)]), &policy()), None);
    assert_eq!(engine.store().usage().unwrap().entries, 0);

    let text = text + "x";
    let Capped { view, handle, .. } = cap(&engine, &TextResult::new(vec![part(&text)]), &policy()).unwrap();
    let handle = handle.unwrap();
    let notice = view.notice.unwrap();
    assert!(notice.starts_with("[freeboard] tool returned 2,001 characters") && notice.contains(&handle));
    assert!(notice.chars().count() <= MAX_CHARS);
    assert_eq!(engine.read_raw(&handle).unwrap().content, text.as_bytes());
}

#[test]
fn the_parts_of_a_text_share_one_budget_and_are_stored_apart() {
    let (engine, _folder) = engine(1 << 24);
    let stdout = "out\n".repeat(400);
    let stderr = "err\n".repeat(200);
    let capped = cap(&engine, &TextResult::new(vec![part(&stdout), part(&stderr)]), &policy()).unwrap();
    assert_eq!(engine.read_raw(&capped.handle.unwrap()).unwrap().content, stdout.as_bytes());
    assert_eq!(engine.store().usage().unwrap().entries, 2);
}

/// A result with a text in each of several fields, of which the one that is too large is stored.
struct Fields(Vec<String>);

impl ToolResult for Fields {
    fn fields(&self, _: usize) -> impl Iterator<Item = Option<Field<'_>>> {
        self.0.iter().map(|text| Some(vec![Cow::from(text)]))
    }

    fn parts(&self, oversized_field: usize) -> Vec<ResultPart<'_>> {
        vec![part(&self.0[oversized_field])]
    }
}

#[test]
fn each_field_has_the_whole_budget() {
    let (engine, _folder) = engine(1 << 24);
    let full = "a".repeat(MAX_CHARS);
    assert_eq!(cap(&engine, &Fields(vec![full.clone(), full.clone()]), &policy()), None);
    let over = "b".repeat(MAX_CHARS + 1);
    let capped = cap(&engine, &Fields(vec![full, over.clone()]), &policy()).unwrap();
    assert_eq!(engine.read_raw(&capped.handle.unwrap()).unwrap().content, over.as_bytes());
}

#[test]
fn an_exempt_result_passes_unless_some_of_it_is_gone_already() {
    let (engine, _folder) = engine(1 << 24);
    let exempt = Policy { is_exempt: true, ..policy() };
    let text = "line\n".repeat(5000);
    assert_eq!(cap(&engine, &TextResult::new(vec![part(&text)]), &exempt), None);
    assert!(cap(&engine, &TextResult::new(vec![part(&text)]).with_complete(false), &exempt).is_some());
}

#[test]
fn a_result_that_is_not_stored_has_no_handle_and_says_why() {
    let text = "line\n".repeat(50_000);
    let unstored = Policy { is_stored: false, ..policy() };
    let cases = [(1 << 24, unstored, "set not to be stored"), (100_000, policy(), "larger than the store")];
    for (store_size, policy, reason) in cases {
        let (engine, _folder) = engine(store_size);
        let Capped { view, handle, .. } = cap(&engine, &TextResult::new(vec![part(&text)]), &policy).unwrap();
        let notice = view.notice.unwrap();
        assert!(handle.is_none() && notice.contains(reason) && !notice.contains(READ_TOOL), "{notice}");
        assert_eq!(engine.store().usage().unwrap().entries, 0);
    }
}

#[test]
fn the_read_tool_answers_and_explains_a_wrong_call() {
    let (engine, _folder) = engine(1 << 24);
    let text = String::from_iter((1..=1000).map(|number| format!("line {number}\n")));
    let handle = cap(&engine, &TextResult::new(vec![part(&text)]), &policy()).unwrap().handle.unwrap();
    let call = |arguments: &str| {
        let arguments = format!(r#"{{"handle":"{handle}",{arguments}}}"#);
        engine.call_read_tool(Some(Json::parse(arguments.as_bytes()).unwrap().root()), None)
    };
    assert_eq!(call(r#""lines":"7-8""#).unwrap().data.unwrap().as_str(), "line 7\nline 8\n");
    let notice = call(r#""line":"7""#).unwrap_err().to_string();
    assert!(notice.contains(r#"There is no argument "line""#) && notice.contains(&handle), "{notice}");
    assert!(!engine.is_unknown_handle(&handle) && engine.is_unknown_handle(&"a".repeat(20)));
}
