use freeboard_view::{Data, Query, ViewError};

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
