//! The limits up to which a result is read by its shape, each tried on both sides.

use serde_json::{Value, json};

use super::capped::*;
use crate::support::*;

fn joined(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

#[test]
fn a_table_may_have_30_lines_of_title() {
    let rows = joined(6000, |id| format!("{id},{}\n", id % 7));
    said_up_to(30, "a table of 6,000 rows", |lines| {
        joined(lines, |at| format!("Remark {}\n", "x".repeat(at + 1))) + "id,amount\n" + &rows
    });
}

#[test]
fn the_delimiter_is_told_from_the_first_200_rows() {
    // Both part these evenly, but for one row. The last of the sample is not judged, since it may be cut short.
    for (uneven, name) in [(199, "a"), (200, "a,b")] {
        let row = |at: usize| format!("x{at},y;z,w;{at}{}\n", if at + 2 == uneven { ";v" } else { "" });
        let home = Home::new();
        let view = run(&home, &["cap"], format!("a,b;c,d;e\n{}", joined(6000, row)));
        let first = run(&home, &["read", view.handle(), "--jq", ".[0]"], "").stdout;
        assert_has(&first, &[&format!(r#"{{"{name}":"#)]);
    }
}

#[test]
fn a_table_may_have_5000_columns() {
    said_up_to(5000, "It is a table of 6 rows", |columns| {
        let names = Vec::from_iter((0..columns).map(|at| format!("c{at}")));
        names.join(",") + "\n" + &(vec!["1"; columns].join(",") + "\n").repeat(6)
    });
}

#[test]
fn a_table_may_have_one_uneven_row_in_seven() {
    said_up_to(1000, "It is a table", |uneven| {
        let row = |id: usize| match id {
            _ if id + uneven >= 7000 => format!("{id},pear\n"),
            _ => format!("{id},pear,{}\n", id % 7),
        };
        format!("id,name,amount\n{}", joined(7000, row))
    });
}

#[test]
fn a_column_is_numbers_if_nine_in_ten_of_its_cells_are() {
    let home = Home::new();
    for (numbers, first) in [(5400, r#"{"id":0,"amount":5}"#), (5399, r#"{"id":0,"amount":"5"}"#)] {
        let rows = joined(6000, |id| format!("{id},{}\n", if id < numbers { "5" } else { "soon" }));
        let view = run(&home, &["cap"], format!("id,amount\n{rows}"));
        assert_eq!(run(&home, &["read", view.handle(), "--jq", ".[0]"], "").stdout.trim_end(), first);
    }
}

#[test]
fn a_status_is_an_error_from_500() {
    said_up_to(499, "it has 0 error lines", |status| {
        joined(1500, |at| {
            let status = if at == 700 { status } else { 200 };
            format!("10.0.0.1 - - [01/Mar/2026:10:00:00 +0000] \"GET /a/{at} HTTP/1.1\" {status} 12\n")
        })
    });
}

#[test]
fn json_in_a_string_is_read_if_its_wrapper_has_up_to_1400_bytes() {
    let body = Value::from(Value::from_iter((0..5000).map(|id| json!({"id": id}))).to_string());
    said_up_to(1400, "It is JSON within a string", |len| {
        filled(r#"{"note":""#, "so on ", r#"","body":"#, len - 1) + &format!("{body}}}")
    });
}

#[test]
fn a_lone_value_is_shown_up_to_400_bytes() {
    said_up_to(400, "the end\"", |len| {
        format!(
            r#"{{"rows":{},"cursor":{}}}"#,
            Value::from_iter(0..20_000),
            filled("\"", "go on ", "the end\"", len)
        )
    });
}

#[test]
fn base64_is_described_from_200_characters() {
    let encoded = "QUJDeHl6".repeat(30);
    said_up_to(199, "QUJDeHl6", |len| format!("key {} end\n{}", &encoded[..len], numbered_lines(3000)));
}

#[test]
fn yaml_may_have_200_levels() {
    let rows = joined(2000, |id| format!("  - id: {id}\n    name: pear\n"));
    said_up_to(200, "It is YAML", |levels| {
        format!("rows:\n{rows}deep: {}{}\n", "[".repeat(levels - 1), "]".repeat(levels - 1))
    });
}

#[test]
fn anchors_and_aliases_may_add_1_mib_and_as_much_again_as_the_input() {
    // There is room for about 1,110,000 bytes, and the anchor and each alias take 10,010.
    let (home, words) = (Home::new(), |count: usize| "word ".repeat(count));
    for (aliases, last) in [(109, "object"), (110, "string")] {
        let rows = "  - copy: *b\n".repeat(aliases);
        let text = format!("memo: {}\nbase: &b\n  text: {}\nrows:\n{rows}", words(10_000), words(2000));
        let view = run(&home, &["cap"], text);
        assert_eq!(view.stdout.contains("Aliases grow too large"), last == "string");
        let kind = run(&home, &["read", view.handle(), "--jq", ".rows[-1].copy | type"], "");
        assert_eq!(kind.stdout.trim_end(), last);
    }
}

#[test]
fn xml_may_have_200_levels() {
    said_up_to(200, "It is XML", |levels| {
        let (opening, closing) = ("<a>".repeat(levels), "</a>".repeat(levels));
        format!("<?xml version=\"1.0\"?>\n{opening}{}{closing}", numbered_lines(3000))
    });
}

#[test]
fn xml_may_have_5000_paths() {
    said_up_to(5000, "It is XML", |paths| {
        let elements = joined(paths - 1, |at| format!("<e{at}>x</e{at}>\n"));
        format!("<?xml version=\"1.0\"?>\n<all>\n{elements}</all>")
    });
}
