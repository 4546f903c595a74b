//! The limits up to which each format is recognized.

use serde_json::{Value, json};

use crate::support::boundary::{assert_view_says_up_to, padded_to, run_limited};
use crate::support::{Home, assert_contains, numbered_lines};

fn joined(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

#[test]
fn a_table_may_have_30_lines_of_title() {
    let rows = joined(6000, |id| format!("{id},{}\n", id % 7));
    assert_view_says_up_to(30, "a table of 6,000 rows", |lines| {
        joined(lines, |index| format!("Remark {}\n", "x".repeat(index + 1))) + "id,amount\n" + &rows
    });
}

#[test]
fn the_delimiter_is_detected_from_the_first_200_rows() {
    // Both delimiters split all rows but one evenly. The last sampled row is ignored, as it may be truncated.
    for (uneven, name) in [(199, "a"), (200, "a,b")] {
        let row =
            |index: usize| format!("x{index},y;z,w;{index}{}\n", if index + 2 == uneven { ";v" } else { "" });
        let home = Home::new();
        let view = run_limited(&home, &["cap"], format!("a,b;c,d;e\n{}", joined(6000, row)));
        let first = run_limited(&home, &["read", view.handle(), "--jq", ".[0]"], "").stdout;
        assert_contains(&first, &[&format!(r#"{{"{name}":"#)]);
    }
}

#[test]
fn a_table_may_have_5000_columns() {
    assert_view_says_up_to(5000, "It is a table of 6 rows", |columns| {
        let names: Vec<_> = (0..columns).map(|index| format!("c{index}")).collect();
        names.join(",") + "\n" + &(vec!["1"; columns].join(",") + "\n").repeat(6)
    });
}

#[test]
fn a_table_may_have_one_uneven_row_in_seven() {
    assert_view_says_up_to(1000, "It is a table", |uneven| {
        let row = |id: usize| match id {
            _ if id + uneven >= 7000 => format!("{id},pear\n"),
            _ => format!("{id},pear,{}\n", id % 7),
        };
        format!("id,name,amount\n{}", joined(7000, row))
    });
}

#[test]
fn a_column_is_numeric_if_nine_in_ten_of_its_cells_are() {
    let home = Home::new();
    for (numbers, first) in [(5400, r#"{"id":0,"amount":5}"#), (5399, r#"{"id":0,"amount":"5"}"#)] {
        let rows = joined(6000, |id| format!("{id},{}\n", if id < numbers { "5" } else { "soon" }));
        let view = run_limited(&home, &["cap"], format!("id,amount\n{rows}"));
        assert_eq!(run_limited(&home, &["read", view.handle(), "--jq", ".[0]"], "").stdout.trim_end(), first);
    }
}

#[test]
fn json_in_a_string_is_read_if_its_wrapper_has_up_to_1400_bytes() {
    let body = Value::from(Value::from_iter((0..5000).map(|id| json!({"id": id}))).to_string());
    assert_view_says_up_to(1400, "It is JSON within a string", |len| {
        padded_to(r#"{"note":""#, "so on ", r#"","body":"#, len - 1) + &format!("{body}}}")
    });
}

#[test]
fn a_lone_value_is_shown_up_to_400_bytes() {
    assert_view_says_up_to(400, "the end\"", |len| {
        format!(
            r#"{{"rows":{},"cursor":{}}}"#,
            Value::from_iter(0..20_000),
            padded_to("\"", "go on ", "the end\"", len)
        )
    });
}

#[test]
fn base64_is_described_from_200_characters() {
    let encoded = "QUJDeHl6".repeat(30);
    assert_view_says_up_to(199, "QUJDeHl6", |len| {
        format!("key {} end\n{}", &encoded[..len], numbered_lines(3000))
    });
}

#[test]
fn yaml_may_have_200_levels() {
    let rows = joined(2000, |id| format!("  - id: {id}\n    name: pear\n"));
    assert_view_says_up_to(200, "It is YAML", |levels| {
        format!("rows:\n{rows}deep: {}{}\n", "[".repeat(levels - 1), "]".repeat(levels - 1))
    });
}

#[test]
fn anchors_and_aliases_may_add_1_mib_and_as_much_again_as_the_input() {
    // The limit is about 1,110,000 bytes, and the anchor and each alias take 10,010.
    let home = Home::new();
    let words = |count: usize| "word ".repeat(count);
    for (aliases, last) in [(109, "object"), (110, "string")] {
        let rows = "  - copy: *b\n".repeat(aliases);
        let text = format!("memo: {}\nbase: &b\n  text: {}\nrows:\n{rows}", words(10_000), words(2000));
        let view = run_limited(&home, &["cap"], text);
        assert_eq!(view.stdout.contains("Aliases grow too large"), last == "string");
        let kind = run_limited(&home, &["read", view.handle(), "--jq", ".rows[-1].copy | type"], "");
        assert_eq!(kind.stdout.trim_end(), last);
    }
}

#[test]
fn xml_may_have_200_levels() {
    assert_view_says_up_to(200, "It is XML", |levels| {
        let opening = "<a>".repeat(levels);
        let closing = "</a>".repeat(levels);
        format!("<?xml version=\"1.0\"?>\n{opening}{}{closing}", numbered_lines(3000))
    });
}

#[test]
fn xml_may_have_5000_paths() {
    assert_view_says_up_to(5000, "It is XML", |paths| {
        let elements = joined(paths - 1, |index| format!("<e{index}>x</e{index}>\n"));
        format!("<?xml version=\"1.0\"?>\n<all>\n{elements}</all>")
    });
}
