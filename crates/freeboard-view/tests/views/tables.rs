//! Delimited tables and YAML: which lines are rows, and what a first view shows.

use freeboard_tokens::{Budget, Tokenizer};
use freeboard_view::Query;

use crate::support::{answer, assert_has, first_view, lines, part, view_of};

/// The notice and the data for a plain path.
pub(crate) fn at(text: &str, path: &str) -> (String, String) {
    let view = answer(text, &Query { jq: Some(path.into()), ..Query::default() }).expect(path);
    (view.notice.unwrap_or_default(), view.data.expect(path).as_str().into())
}

fn scores() -> String {
    lines(4000, |id| format!("user{id},Rome,{}", id % 90))
}

#[test]
fn a_word_among_numbers_does_not_make_a_header() {
    for word in ["pending", "TBD", "<0.5", "(50.00)"] {
        let text = format!("name,city,score\nAlice,Paris,{word}\n{}", scores());
        assert_eq!(at(&text, ".[0]").1, format!(r#"{{"name":"Alice","city":"Paris","score":"{word}"}}"#));
        assert_eq!(at(&format!("name,city,score\n,Paris,{word}\n{}", scores()), ".[0].city").1, "Paris");
        assert_eq!(at(&format!("user9,Rome,{word}\n{}", scores()), ".[0].column_3").1, word);
    }
    let rows = lines(4000, |id| format!("user{id},{id},{}", id % 90));
    assert_eq!(at(&format!("name,a,b\nAlice,pending,TBD\n{rows}"), ".[0].name").1, "Alice");
}

#[test]
fn titles_and_units_are_no_rows_and_every_answer_says_so() {
    let rows = lines(4000, |id| format!("n{id},{},{}", id % 7, id % 5));
    let (notice, row) = at(&format!("Made by Bo, March 3, 2024\nname,a,b\n,kg,m\n{rows}"), ".[1]");
    assert_eq!(row, r#"{"name":"n1","a":1,"b":1}"#);
    assert_has(&notice, &["not a row: ,kg,m"]);
    for (header, key) in [("name,2024,2023", "2023"), ("name,2024-01,2024-02", "2024-02"), (",0,1", "1")] {
        assert_eq!(
            at(&format!("{header}\n{rows}"), &format!(".[3][\"{key}\"]")),
            (String::new(), "3".into())
        );
    }
}

#[test]
fn a_long_footer_leaves_room_for_the_answer_in_a_small_budget() {
    let text = format!("name,city,score\n{}{}\n", scores(), "鑫龘齉".repeat(100));
    let query = Query { jq: Some(".[0].name".into()), ..Query::default() };
    let budget = Budget::new(200, 800, Tokenizer::default()).unwrap();
    let view = view_of(&part(text.as_bytes()), &query, &budget).unwrap();
    assert_has(&view.notice.unwrap(), &["not a row: 鑫龘齉"]);
    assert_eq!(view.data.unwrap().as_str(), "user0");
}

#[test]
fn a_last_row_is_left_out_only_on_proof() {
    let table = format!("name,city,score\n{}", scores());
    for name in ["Sumit", "Sumi", "Sum Ting", "Totally", "Total Wine", "Total"] {
        assert_eq!(at(&format!("{table}{name},,5\n"), ".[-1].name"), (String::new(), name.into()));
    }
    let sum: usize = (0..4000).map(|id| id % 90).sum();
    for footer in [format!("Total,all,{sum}"), format!(",,{sum}"), "Error: connection lost".into()] {
        let (notice, name) = at(&format!("{table}{footer}\n"), ".[-1].name");
        assert_eq!(name, "user3999");
        assert_has(&notice, &[&footer]);
    }
}

#[test]
fn a_view_is_brief_and_has_the_odd_rows_and_both_ends() {
    let row = |id: usize| match id {
        900 => "query timed out".into(),
        1700 => "1700,disputed,5".into(),
        _ => format!("{id},{},{}", ["paid", "open"][id % 2], id % 90),
    };
    let view = first_view(format!("id,state,amount\n{}", lines(3000, row)));
    let parts =
        ["2: 0,paid,0", "3001: 2999,open,29", "1702 (state disputed ×1)", "line 902: query timed out"];
    assert_has(&view, &parts);
    assert!(Tokenizer::default().count(&view) < 550, "{view}");
}

#[test]
fn a_wide_table_has_every_name_within_a_thousand_tokens() {
    let row = |cell: &dyn Fn(usize) -> String| Vec::from_iter((0..70).map(cell)).join(",");
    let rows = lines(500, |id| row(&|column| format!("{}.5", id * column)));
    let view = first_view(format!("{}\n{rows}", row(&|column| format!("measure_{column}"))));
    assert!((0..70).all(|column| view.contains(&format!("measure_{column}"))), "{view}");
    assert!(Tokenizer::default().count(&view) <= 1000, "{view}");
}

#[test]
fn yaml_with_flow_lists_is_no_table() {
    assert_eq!(at(&lines(4000, |id| format!("- [{id}, 2, 3]")), ".[7]").1, "[7,2,3]");
    assert_eq!(at(&lines(4000, |id| format!("k{id}: [{id}, 2, 3]")), ".k7").1, "[7,2,3]");
    assert_eq!(at(&lines(4000, |id| format!("- {{a: {id}, b: 2, c: 3}}")), ".[7].a").1, "7");
}

#[test]
fn a_long_flow_collection_is_read_in_pieces_with_the_same_result() {
    let items = lines(9000, |id| format!("    {{id: {id}, a: \"x], \\\"\", b: [it's, 'c'', ]']}}, # [,"));
    let text = format!("a: &x {{k: [[\n{items}    ]], z: 1}}\nb: |\n  [ open\nc: *x\n");
    assert_eq!(at(&text, ".a.k[0][-1]").1, r#"{"id":8999,"a":"x], \"","b":["it's","c', ]"]}"#);
    assert_eq!(at(&text, ".b").1, "[ open\n");
    assert_eq!(at(&text, ".c.z").1, "1");

    let many = "1, ".repeat(40_000);
    assert_eq!(at(&format!("a: &x 5\nb: [{many}*x]\n"), ".b[40000]").1, "5");
    assert_eq!(at(&format!("a: \"x\n  [{many}\"\nb: 2\n"), ".b").1, "2");
    assert!(!first_view(format!("a:\n  - [{many}")).contains("YAML"));
}
