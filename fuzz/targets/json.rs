//! The JSON scanner, against `serde_json`.

#![no_main]

use freeboard_json::{Json, Splice, compact, quote, without_bom};
use serde_json::Value;
use serde_json::value::RawValue;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let ours = Json::parse(input);
    let Ok(text) = str::from_utf8(without_bom(input)) else { return };
    assert_eq!(ours.is_ok(), serde_json::from_str::<&RawValue>(text).is_ok());
    let Ok(ours) = ours else { return };
    let root = ours.root();
    let mut splice = Splice::new(ours.root());
    assert_eq!(Splice::new(root).finish(), text.trim_ascii().as_bytes(), "untouched");
    assert!(serde_json::from_str::<&RawValue>(&compact(root.raw())).is_ok(), "well-formed");

    let Ok(theirs) = serde_json::from_str::<Value>(text) else { return };
    assert_same(root, &theirs);
    assert_eq!(serde_json::from_str::<Value>(&compact(root.raw())).unwrap(), theirs);
    if let Value::Array(items) = theirs {
        splice.retain(root, |item| item.raw().len() % 2 == 0);
        let kept = items.into_iter().zip(root.items()).filter(|(_, own)| own.raw().len() % 2 == 0);
        assert_eq!(
            serde_json::from_slice::<Value>(&splice.finish()).unwrap(),
            Value::from_iter(kept.map(|it| it.0))
        );
    }
});

fn assert_same(ours: freeboard_json::Value, theirs: &Value) {
    match theirs {
        Value::Array(items) => {
            assert_eq!(ours.items().count(), items.len());
            ours.items().zip(items).for_each(|(ours, theirs)| assert_same(ours, theirs));
        }
        Value::Object(members) => {
            members.iter().for_each(|(key, theirs)| assert_same(ours.get(key).unwrap(), theirs))
        }
        Value::String(text) => {
            assert_eq!(ours.text().unwrap(), *text);
            assert_eq!(freeboard_json::char_count(ours.escaped().unwrap()), text.chars().count());
            assert_eq!(quote(text), theirs.to_string());
        }
        _ => assert_eq!(serde_json::from_slice::<Value>(ours.raw()).unwrap(), *theirs),
    }
}
