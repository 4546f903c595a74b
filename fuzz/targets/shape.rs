//! The view of any content. `run` starts it once for each shape, from that shape's seeds.

#![no_main]

use std::num::NonZeroUsize;

use freeboard_fuzz::{budget, expanded, fits, suggested_calls};
use freeboard_json::jq::{Jq, JqInput, JqOutcome};
use freeboard_view::{
    CallSyntax, Data, Document, Part, Query, READ_TOOL, StorageStatus, View, ViewError, ViewOptions, view,
};
use serde_json::Value;
use serde_json::value::RawValue;

/// A filter needs the jq child, which the tests of the binary run.
struct NoJq;

impl Jq for NoJq {
    fn run(&self, _: &str, _: JqInput) -> JqOutcome {
        JqOutcome { outputs: Err("There is no jq here.".into()), absent: None }
    }
}

const HANDLE: &str = "k3v7q2m5xw4hbn6tzr2d";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, content)) = input.split_first() else { return };
    let budget = budget(choice);
    let content = expanded(content, 12);
    let call_syntax = CallSyntax::Tool(READ_TOOL.into());
    if content.is_empty() || content.windows(HANDLE.len()).any(|own| own == HANDLE.as_bytes()) {
        return;
    }
    let part = Part {
        label: "It returned".into(),
        document: Document::new(&content),
        storage: StorageStatus::Stored(HANDLE.into()),
    };
    let ask = |query: &Query| {
        let answer = view(
            &part,
            &[],
            query,
            &ViewOptions { budget: &budget, call_syntax: &call_syntax, measure: None },
            &NoJq,
        )?;
        assert!(fits(Vec::from_iter(answer.texts()).into_iter(), &budget), "over: {answer:?}");
        if let Some(Data::Json(values)) = &answer.data {
            assert!(
                values.lines().all(|line| serde_json::from_str::<&RawValue>(line).is_ok()),
                "severed: {values}"
            );
        }
        Ok::<_, ViewError>(answer)
    };
    let calls = |view: &View| {
        Vec::from_iter(
            suggested_calls(view.notice.as_deref().unwrap_or_default(), HANDLE)
                .map(|(label, value)| (label == "Next: ", query(&value))),
        )
    };

    let first = ask(&Query::default()).unwrap();
    assert!(
        first.notice.as_ref().is_some_and(|notice| notice.starts_with("[freeboard] It returned")),
        "silent"
    );
    for (_, call) in calls(&first) {
        match ask(&call) {
            Ok(answer) => assert_ne!(answer, first, "no progress: {call:?}"),
            Err(error) => {
                assert!(error.to_string().contains("There is no jq here"), "{call:?}: {error}\n{first:?}")
            }
        }
    }
    let word = String::from_utf8_lossy(&content)
        .split(|c: char| !c.is_alphanumeric())
        .nth(usize::from(choice / 16))
        .map(String::from);
    match choice / 4 % 4 {
        0 => drop(ask(&Query { grep: word, ..Query::default() })),
        1 => drop(ask(&Query { search: word, ..Query::default() })),
        2 => drop(ask(&Query {
            jq: Some(".".into()),
            offset: Some(usize::from(choice / 16)),
            ..Query::default()
        })),
        _ if str::from_utf8(&content).is_err() || freeboard_util::text::decode_utf16(&content).is_some() => {}
        _ => {
            let mut next = Some(Query { lines: "1-".parse().ok(), ..Query::default() });
            let mut read = String::new();
            while let Some(page) = next.map(|call| ask(&call).unwrap()) {
                read += page.data.as_ref().expect("a page has data").as_str();
                next = calls(&page).into_iter().find_map(|(is_next, call)| is_next.then_some(call));
            }
            assert_eq!(read.as_bytes(), content, "lost");
        }
    }
});

fn query(arguments: &Value) -> Query {
    let text = |key: &str| arguments[key].as_str().map(String::from);
    let number = |key: &str| arguments[key].as_u64().map(|value| value as usize);
    Query {
        jq: text("jq"),
        lines: text("lines").map(|lines| lines.parse().unwrap()),
        grep: text("grep"),
        context: number("context"),
        output: text("output").and_then(|output| output.parse().ok()),
        search: text("search"),
        max_depth: number("max_depth").and_then(NonZeroUsize::new),
        limit: number("limit").and_then(NonZeroUsize::new),
        offset: number("offset"),
    }
}
