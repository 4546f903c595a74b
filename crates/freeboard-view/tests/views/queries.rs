use freeboard_view::{Data, GrepOutput, Query, ViewError};

use crate::support::{answer, assert_has, lines};

const ORDERS: &str = r#"{"orders": [{"id": 9007199254740993, "note": "left at the gate"}, {"id": 2}]}"#;

fn jq(filter: &str) -> Query {
    Query { jq: Some(filter.into()), ..Query::default() }
}

#[test]
fn a_path_gives_its_value_as_it_is_spelt() {
    let view = answer(ORDERS, &jq(".orders[0].id")).unwrap();
    assert_eq!((view.notice, view.data), (None, Some(Data::Json("9007199254740993".into()))));
}

#[test]
fn a_misspelt_key_is_an_error_that_names_the_right_one() {
    let Err(ViewError::BadQuery(message)) = answer(ORDERS, &jq(".order[0]")) else { panic!("no error") };
    assert_has(&message, &[r#"No key "order""#, r#""orders""#]);
}

#[test]
fn grep_gives_paths_in_json_and_line_numbers_in_text() {
    let grep = Query { grep: Some("gate".into()), context: Some(0), ..Query::default() };
    assert_eq!(answer(ORDERS, &grep).unwrap().data.unwrap().as_str(), ".orders[0].note: left at the gate\n");
    assert_eq!(answer("one\nthe gate\nthree\n", &grep).unwrap().data.unwrap().as_str(), "2: the gate\n");
}

#[test]
fn pages_of_lines_add_up_to_the_text() {
    let text = lines(20_000, |number| format!("line {number}"));
    let mut joined = String::new();
    while joined.len() < text.len() {
        let first = joined.lines().count() + 1;
        let view =
            answer(&text, &Query { lines: format!("{first}-").parse().ok(), ..Query::default() }).unwrap();
        joined += view.data.unwrap().as_str();
        let next = format!(
            r#"Next: freeboard_read {{"handle":"HANDLE","lines":"{}-"}}"#,
            joined.lines().count() + 1
        );
        assert_eq!(view.notice.unwrap().contains(&next), joined.len() < text.len());
    }
    assert_eq!(joined, text);
}

fn grep(content: &str, pattern: &str, output: Option<GrepOutput>) -> String {
    let query = Query { grep: Some(pattern.into()), output, ..Query::default() };
    answer(content, &query).expect("the pattern is valid").texts().collect()
}

#[test]
fn grep_gives_a_count_or_the_matching_text_alone() {
    let text = lines(900, |number| format!("job {number} got E0{} and E0{}", number % 3, number % 2));
    assert_eq!(
        grep(&text, r"E\d+", Some(GrepOutput::Count)),
        "[freeboard] 1,800 matches in 900 of 900 lines.\n"
    );
    let matches = grep(&text, r"E\d+", Some(GrepOutput::Matches));
    assert!(matches.ends_with("lines.\n1 (×750): E00\n2 (×750): E01\n3 (×300): E02\n"), "{matches}");
    assert_has(&grep(ORDERS, "g.te", Some(GrepOutput::Matches)), &["1 match in", ".orders[0].note: gate\n"]);
}

#[test]
fn grep_shows_equal_lines_once_and_leads_to_each() {
    let text = lines(900, |number| ["retry: busy", "fine", "retry: gone"][number % 3].into());
    let folded = grep(&text, "retry", None);
    assert_has(
        &folded,
        &["600 matches", r#""grep":"retry","offset":0}"#, "\n1 (×300): retry: busy\n3 (×300): retry: gone\n"],
    );
    let each = Query { grep: Some("retry".into()), offset: Some(0), ..Query::default() };
    assert_eq!(answer(&text, &each).unwrap().data.unwrap().as_str().lines().count(), 600);
}

#[test]
fn grep_counts_every_match_in_a_long_line() {
    let line = format!("{} {}", "gate 1234; ".repeat(2345), "7".repeat(5000));
    assert_has(&grep(&line, "gate", None), &["2,345 matches in 1 line."]);
    assert_has(&grep(&line, r"\d+", Some(GrepOutput::Count)), &["2,346 matches"]);
}

#[test]
fn search_finds_other_forms_of_a_word() {
    let forms = [
        ("warnings", "warning"),
        ("connection", "connected"),
        ("dying", "dies"),
        ("possibility", "possible"),
    ];
    for (asked, written) in forms {
        let text = lines(50, |number| format!("line {number} {}", if number == 30 { written } else { "x" }));
        let view = answer(&text, &Query { search: Some(asked.into()), ..Query::default() }).unwrap();
        assert_has(&view.texts().collect::<String>(), &[&format!("line 30 {written}")]);
    }
}
