//! A property test of the documented guarantees, on random results and budgets.

use std::collections::VecDeque;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{Home, StdioProxy, text_block, tokens};

fn texts() -> impl Strategy<Value = String> {
    let unit = prop_oneof![
        "[a-z ]{1,60}\n",
        "[一-鿿]{1,20}",
        "[ \t\r\n]{1,9}",
        "[\"\\\\😀é\0\u{1b}]{1,5}",
        any::<String>()
    ];
    vec((unit, 1..60usize), 0..8)
        .prop_map(|runs| runs.into_iter().map(|(unit, times)| unit.repeat(times)).collect())
}

fn documents() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![1 => Just(Value::Null), 2 => any::<i64>().prop_map(Value::from), 4 => ".{0,12}".prop_map(Value::from), 1 => texts().prop_map(Value::from)];
    leaf.prop_recursive(5, 60, 6, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..6).prop_map(Value::from),
            vec(("[a-e]{1,3}|.{0,6}", inner.clone()), 0..6).prop_map(Value::from_iter),
            (inner, 2..40usize).prop_map(|(item, times)| Value::from(vec![
                item.clone();
                times.min(
                    2 + 9000 / item.to_string().len()
                )
            ])),
        ]
    })
}

/// The opening, the repeated part and the end of a text in each format. `¤` is a number and `§` some words.
const TEMPLATES: [[&str; 3]; 12] = [
    ["", "10:00:0¤ INFO §\n10:00:0¤ ERROR §\n", ""],
    ["id,name,cost\n", "¤,\"§\",¤.5\n", ""],
    ["Title\n\na;b;a\n", "¤;§;¤,5\n", "Total;;\n"],
    ["", "{\"n\":¤,\"s\":\"§\"}\n", "{\"n\":"],
    ["Found:\n```json\n[0", ",{\"n\":¤,\"s\":\"§\"}", "]\n```\n"],
    ["items:\n", "  - &a¤ {n: ¤, s: \"§\"}\n  - *a¤\n", ""],
    ["<all>", "<one n=\"¤\">§</one>\n", "<odd/></all>"],
    ["<html><title>§</title>", "<h2>§</h2><p>§ <a href=/¤>§</a>\n", ""],
    ["", "## §\n\n§\n\n", ""],
    ["", "fn f¤() {\n    g(\"§\");\n}\n", ""],
    ["", "--- a/¤\n+++ b/¤\n@@ -1 +1 @@\n-§\n+§\n", ""],
    ["- main [ref=0]:\n", "  - row \"§\" [ref=¤]:\n    - cell [ref=c¤]\n", ""],
];

/// Whole, or with a stray character, or cut short.
fn formatted_texts() -> impl Strategy<Value = String> {
    let words = vec("[a-z ]{1,30}|[一-鿿]{1,9}|[a-zA-Z0-9+/]{220}", 1..5);
    (0..TEMPLATES.len(), words, 3..200usize, any::<(prop::sample::Index, char)>(), 0..4).prop_map(
        |(template, words, times, (place, stray), damage)| {
            let [opening, unit, ending] = TEMPLATES[template];
            let filled = |index: usize| {
                unit.replace('¤', &index.to_string()).replace('§', &words[index % words.len()])
            };
            let mut text =
                opening.replace('§', &words[0]) + &(0..times).map(filled).collect::<String>() + ending;
            let place = text.floor_char_boundary(place.index(text.len()));
            match damage {
                0 => text.insert(place, stray),
                1 => text.truncate(place),
                _ => {}
            }
            text
        },
    )
}

/// A result, and the texts in it.
fn results() -> impl Strategy<Value = (Value, Vec<String>)> {
    let text = prop_oneof![
        texts(),
        formatted_texts(),
        formatted_texts(),
        documents().prop_map(|document| document.to_string()),
        documents().prop_map(|document| format!("{document:#}"))
    ];
    let texts = prop_oneof![3 => vec(text.clone(), 1), 1 => vec(text, 2..4)];
    (texts, 0..3, documents()).prop_map(|(texts, form, other)| {
        let mut result = json!({"content": texts.iter().map(|text| text_block(text)).collect::<Value>()});
        match form {
            1 => result["structuredContent"] = json!({"result": texts[0]}),
            2 => result["structuredContent"] = json!({"rows": other, "more": false}),
            _ => {}
        }
        (result, texts)
    })
}

/// Asserts the guarantees for one result and one budget.
fn assert_guarantees(result: &Value, texts: &[String], max_tokens: usize, max_chars: usize) {
    let home = Home::new();
    let mut proxy = StdioProxy::start(
        &home,
        &["--max-tokens", &max_tokens.to_string(), "--max-chars", &max_chars.to_string()],
    );
    let view = proxy.call_returning(result);
    let fits = |texts: &[String]| {
        texts.iter().map(|text| tokens(text)).sum::<usize>() <= max_tokens
            && texts.concat().chars().count() <= max_chars
    };
    let structured = result.get("structuredContent");
    if fits(texts) && structured.is_none_or(|value| fits(&[value.to_string()])) {
        assert_eq!(view.value, *result, "untouched when it fits");
        return;
    }
    let view = view.assert_within(max_tokens, max_chars).assert_says(&["[freeboard] "]);
    assert_eq!(
        structured.is_some(),
        view.value["structuredContent"]["freeboard"] == view.notice,
        "never silent, in either field"
    );

    let mut stored = String::new();
    for handle in view.handles() {
        let original = String::from_utf8(home.stored_bytes(&handle)).unwrap();
        if !original.is_empty() {
            let pages = proxy.read_all_pages(&handle, json!({"lines": "1-"}));
            assert!(
                pages
                    .into_iter()
                    .map(|page| page.assert_within(max_tokens, max_chars).data)
                    .collect::<String>()
                    == original,
                "Next gives all back"
            );
        }
        stored += &original;
    }
    assert!(texts.iter().all(|text| stored.contains(text)), "never lost");
    if !view.data.is_empty() {
        view.json();
    }

    let mut unfollowed: VecDeque<_> =
        view.suggestions().into_iter().map(|call| (call, view.text())).collect();
    for _ in 0..25 {
        let Some((call, source)) = unfollowed.pop_front() else { break };
        let answer = proxy.call_read_tool(&call).assert_within(max_tokens, max_chars);
        assert!(
            answer.value["isError"] != true && answer.text() != source,
            "suggested calls work: {call} gave {}",
            answer.text()
        );
        if call.get("offset").is_some()
            && ["lines", "grep", "search"].iter().all(|key| call.get(key).is_none())
            && !answer.data.is_empty()
        {
            answer.json();
        }
        unfollowed.extend(answer.suggestions().into_iter().map(|call| (call, answer.text())));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_time: 3000, ..Default::default() })]

    #[test]
    fn the_guarantees_hold_for_random_results_and_budgets(
        (result, texts) in results(),
        max_tokens in prop_oneof![Just(200), 200..1500usize],
        max_chars in prop_oneof![Just(800), 800..9000usize],
    ) {
        assert_guarantees(&result, &texts, max_tokens, max_chars);
    }
}
