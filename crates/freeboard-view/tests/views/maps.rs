use std::num::NonZeroUsize;

use freeboard_tokens::Tokenizer;
use freeboard_view::Query;

use crate::support::{answer, assert_has, first_view};

fn array(count: usize, record: impl Fn(usize) -> String) -> String {
    format!("[{}]", Vec::from_iter((0..count).map(record)).join(","))
}

fn account(number: usize) -> String {
    let links = ["avatar", "events", "followers", "gists", "repos", "stars"];
    let links = links.map(|name| format!(r#""{name}_url":"https://example.org/{name}/{number}""#)).join(",");
    format!(r#"{{"login":"user{number}","node_id":"U_{number:08x}","type":"User","karma":{number},{links}}}"#)
}

fn ticket(number: usize) -> String {
    let state = if number == 1700 { "disputed" } else { ["paid", "open"][number % 2] };
    let flags = String::from_iter((0..12).map(|flag| format!(r#""has_option_{flag}":false,"#)));
    let (author, owner) = (account(number % 90), account(number % 7));
    format!(
        r#"{{"title":"ticket {number}","state":"{state}","lat":{number},{flags}"author":{author},"owner":{owner}}}"#
    )
}

#[test]
fn a_brief_map_has_the_fields_the_cursor_and_where_the_rare_value_is() {
    let json = format!(r#"{{"tickets":{},"paging":{{"next_cursor":"c_81f2"}}}}"#, array(3000, ticket));
    let view = first_view(&json);
    assert_has(
        &view,
        &[
            "| .tickets | array of 3,000 objects |",
            r#""disputed" ×1; "disputed" in .tickets[1700] |"#,
            "has_option_0",
            "has_option_11",
            "| .tickets[].owner | fields as in .tickets[].author |",
            "c_81f2",
            r#"The full map: freeboard_read {"handle":"HANDLE","max_depth":3}"#,
        ],
    );
    assert!(
        !view.contains("example.org") && !view.contains("U_0") && !view.contains("sum 4,498,500"),
        "{view}"
    );
    assert!(Tokenizer::default().count(&view) <= 550, "{view}");

    let full = answer(&json, &Query { max_depth: NonZeroUsize::new(3), ..Query::default() }).unwrap();
    assert_has(
        &full.notice.unwrap(),
        &["| .tickets[].has_option_3 | always false |", "| .tickets[].owner.node_id |"],
    );
}

#[test]
fn no_map_is_over_1000_tokens_however_wide_the_records() {
    for name in ["measurement_", "測定された値"] {
        let record = |number| {
            let fields =
                Vec::from_iter((0..190).map(|field| format!(r#""{name}{field}":{}"#, number * field)));
            format!("{{{}}}", fields.join(","))
        };
        let view = first_view(array(60, record));
        assert_has(&view, &[&format!("{name}0"), " more"]);
        assert!(Tokenizer::default().count(&view) <= 1000, "{view}");
    }
}

#[test]
fn the_few_records_with_another_status_are_each_named() {
    let pod = |number: usize| {
        let phase = if number % 12 == 5 { "Pending" } else { "Running" };
        format!(r#"{{"note":"{}","status":{{"phase":"{phase}"}}}}"#, "word ".repeat(200))
    };
    assert_has(&first_view(array(58, pod)), &[r#""Pending" in .[5] .[17] .[29] .[41] .[53] |"#]);
}

#[test]
fn times_are_compared_as_instants() {
    let range = |odd: [&str; 2]| {
        let time = |number: usize| match odd.get(number.wrapping_sub(100)) {
            Some(odd) => format!(r#"{{"at":"{odd}"}}"#),
            None => format!(r#"{{"at":"2026-01-01T20:{:02}:00Z"}}"#, number % 60),
        };
        first_view(array(4000, time))
    };
    for [earliest, latest] in [
        ["2026-01-02T01:00:00+09:00", "2026-01-01T19:00:00-08:00"],
        ["2026-01-02 01:00:00 +0900", "2026-01-01T20:59:00.5Z"],
    ] {
        assert_has(&range([earliest, latest]), &[&format!(r#""{earliest}" to "{latest}""#)]);
    }
    assert!(!range(["2026-01-01T21:00:00"; 2]).contains("\" to \""));
}

#[test]
fn a_spelling_or_an_overwritten_key_changes_no_figure() {
    let spellings = [r#"{"città":"Zürich"}"#, r#"{"citt\u00e0":"Z\u00fcrich"}"#];
    let view = first_view(array(4000, |number| spellings[number % 2].into()));
    assert_has(&view, &[r#"| always "Zürich" |"#]);
    assert_eq!(view.matches("| .[]").count(), 1, "{view}");

    let view = first_view(array(4000, |number| format!(r#"{{"n":-1,"m":0,"\u006e":{number}}}"#)));
    assert_has(&view, &["| .[].n | integer, 0 to 3999, sum 7,998,000 |"]);
}
