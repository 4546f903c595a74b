//! Views of YAML.

use serde_json::json;

use super::checked_view;
use crate::support::{Home, StdioProxy};

#[test]
fn yaml_is_read_as_json_with_its_aliases_expanded_within_a_limit() {
    let service = |index: usize| {
        format!(
            "  web{index}:\n    <<: *base\n    port: {index}\n    zip: 007\n    run: |\n      a\n      b\n"
        )
    };
    let document = format!(
        "# hosts\nbase: &base {{port: 1, on: true, none: ~}}\nservices:\n{}",
        (0..2000).map(service).collect::<String>()
    );
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let view = checked_view(&mut proxy, &document, &["It is YAML", ".services", "2,000"]);
    let expected = json!({"port": 9, "zip": "007", "run": "a\nb\n", "on": true, "none": null});
    assert_eq!(proxy.read(&view.handle(), json!({"jq": ".services.web9"})).json(), expected);
    let two =
        checked_view(&mut proxy, &format!("{document}---\nsigned: [+5, +.5, +-5, + 49]\n"), &["2 documents"]);
    assert_eq!(
        proxy.read(&two.handle(), json!({"jq": ".[1].signed"})).json(),
        json!([5, 0.5, "+-5", "+ 49"])
    );

    let level = |index: usize| format!("l{}: &l{0} [{}]\n", index + 1, format!("*l{index},").repeat(9));
    let bomb = format!("{document}l0: &l0 [lol]\n{}", (0..30).map(level).collect::<String>());
    proxy.call_returning_text(bomb).assert_capped().assert_says(&["not expanded"]);
    assert!(!proxy.call_returning_text(format!("{document}  bad: [\n")).notice.contains("YAML"));
}
