//! The scanner against `serde_json`.

use freeboard_json::{Json, Splice, char_count, compact, quote, unescape};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

/// Long enough to cross blocks, and thick with escapes.
const CONTENTS: &str =
    r#"(a{1,70}|\\\\|\\\\|\\"|\\n|\\/|\\t|\\u00e9|\\u000a|\\u0022|\\ud83d\\ude00|é|中| ){0,60}"#;

/// With only the escapes that are undone a block at a time.
const USUAL_CONTENTS: &str = r#"(n{1,9}|u|\\\\|\\"|\\n|é){0,150}"#;

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i16>().prop_map(|n| json!(f64::from(n) / 8.0)),
        any::<String>().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((".{0,5}", inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

fn assert_same_tree(ours: freeboard_json::Value, theirs: &Value) {
    assert_eq!(compact(ours.raw()), theirs.to_string());
    match theirs {
        Value::Array(items) => {
            assert_eq!(ours.items().count(), items.len());
            for (ours, theirs) in ours.items().zip(items) {
                assert_same_tree(ours, theirs);
            }
        }
        Value::Object(members) => {
            assert_eq!(ours.members().count(), members.len());
            for (key, theirs) in members {
                assert_same_tree(ours.get(key).expect("a key"), theirs);
            }
        }
        _ => assert_eq!(ours.text().as_deref(), theirs.as_str()),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn values_are_found_and_compacted(value in values()) {
        let pretty = serde_json::to_string_pretty(&value).unwrap();
        assert_same_tree(Json::parse(pretty.as_bytes()).unwrap().root(), &value);
    }

    #[test]
    fn strings_unescape_like_serde_json(contents in prop_oneof![CONTENTS, USUAL_CONTENTS]) {
        let written = format!("\"{contents}\"");
        let text: String = serde_json::from_str(&written).unwrap();
        prop_assert!(Json::parse(written.as_bytes()).is_ok());
        prop_assert_eq!(&*unescape(contents.as_bytes()), text.as_bytes());
        prop_assert_eq!(char_count(contents.as_bytes()), text.chars().count());
        prop_assert_eq!(quote(&text), json!(text).to_string());
        prop_assert_eq!(compact(written.as_bytes()), json!(text).to_string());
    }

    #[test]
    fn damaged_json_is_rejected_like_serde_json(
        value in values(),
        contents in CONTENTS,
        at in any::<prop::sample::Index>(),
        damage in r#"[\[\]{}",:\\ \n0-9eE.+\-ux]{0,2}"#,
        is_truncated in any::<bool>(),
    ) {
        let mut text: Vec<char> = format!("[{value},\"{contents}\"]").chars().collect();
        let at = at.index(text.len());
        text.splice(at..if is_truncated { text.len() } else { at + 1 }, damage.chars());
        let text = String::from_iter(text);
        prop_assert_eq!(Json::parse(text.as_bytes()).is_ok(), serde_json::from_str::<IgnoredAny>(&text).is_ok());
    }
}

#[test]
fn nesting_has_no_limit() {
    let deep = "[{\"a\":[".repeat(300_000) + &"]}]".repeat(300_000);
    assert!(Json::parse(deep.as_bytes()).is_ok());
    assert!(Json::parse(deep.replacen("]}]", "]]}", 1).as_bytes()).is_err());
}

#[test]
fn indexed_values_are_skipped_correctly() {
    let value = json!({"a": "x".repeat(5000), "b": [vec![7; 3000], vec![8]], "c": 1});
    assert_same_tree(Json::parse(value.to_string().as_bytes()).unwrap().root(), &value);
}

#[test]
fn an_item_is_found_by_its_position_in_any_array() {
    let rows = |len: usize| Value::from_iter((0..len).map(|at| json!({"at": [at, len]})));
    let value = json!([
        rows(255),
        rows(256),
        [rows(257)],
        rows(700),
        Value::from_iter((0..300).map(|at| (at.to_string(), at)))
    ]);
    let text = format!("{value:#}");
    let json = Json::parse(text.as_bytes()).unwrap();
    for array in json.root().items().chain(json.root().item(2).unwrap().item(0)) {
        for position in 0..702 {
            assert_eq!(
                array.item(position).map(|item| item.span()),
                array.items().nth(position).map(|item| item.span())
            );
        }
    }
}

#[test]
fn what_other_parsers_change_is_kept() {
    let written = r#"[123456789012345678901234567890,1e2,1.10,"\ud83d",{"a":1,"a":2}]"#;
    assert_eq!(compact(written.as_bytes()), written);
    assert_eq!(*unescape(br"\ud83d!"), *b"\xed\xa0\xbd!");
}

#[test]
fn a_splice_changes_only_its_parts() {
    let json = Json::parse(b"\xef\xbb\xbf { \"a\" : [ ], \"b\": {}, \"c\": 1.0 }\n").unwrap();
    let root = json.root();
    let mut splice = Splice::new(root);
    splice.set(root, "d", "4");
    splice.set(root, "c", "3");
    splice.push(root.get("a").unwrap(), "1");
    splice.push(root.get("a").unwrap(), "2");
    splice.set(root.get("b").unwrap(), "k", "null");
    assert_eq!(splice.finish(), br#"{ "a" : [ 1,2], "b": {"k":null}, "c": 3 ,"d":4}"#);
}
