//! Views of XML, HTML and Markdown.

use serde_json::json;

use super::checked_view;
use crate::support::{Home, StdioProxy, assert_contains};

#[test]
fn xml_shows_its_paths_and_outliers_and_expands_no_entity() {
    let case = |index: usize| {
        let failure = if index == 1500 { "<failure>&secret; is not 5</failure>" } else { "" };
        format!("<case name=\"t{index}\" time=\"{}\">{failure}</case>\n", index % 4)
    };
    let cases: String = (0..3000).map(case).collect();
    let xml = format!("<!DOCTYPE s [<!ENTITY secret SYSTEM \"secret.txt\">]>\n<suite>\n{cases}</suite>\n");
    let home = Home::new();
    home.write("secret.txt", "hunter2");
    let mut proxy = StdioProxy::start(&home, &[]);
    let parts = [
        "3: /suite/case ×3,000",
        "@time 0 ×750",
        "1503: <case name=\"t1500\" time=\"0\"> <failure>&secret; is not 5",
    ];
    assert!(!checked_view(&mut proxy, &xml, &parts).notice.contains("hunter2"));
    proxy.call_returning_text(xml.replace("</suite>", "</other>")).assert_says(&["its start and its end"]);
}

#[test]
fn html_is_read_as_text() {
    let part = |index: usize| {
        format!(
            "<h2>Part <i>{index}</i></h2>\n<div><p>Fish &amp; chips no.\n{index} <a href=\"/p{index}\">more</a></p></div>"
        )
    };
    let parts: String = (0..1500).map(part).collect();
    let page = format!(
        "<!doctype html><title>The  menu</title><style>p {{}}</style><script>a = '<p>x'</script><nav><li>Home</nav><main>{parts}"
    );
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let view = checked_view(
        &mut proxy,
        &page,
        &["titled: The menu", "3-6: ## Part 0", "5: Fish & chips no. 0 more (/p0)"],
    );
    assert!(!view.notice.contains(['<', '>']));
    assert!(proxy.call_read_tool(&view.next().unwrap()).data.contains("## Part 200\n\nFish & chips"));
    assert_contains(&proxy.read(&view.handle(), json!({"search": "chips 1234"})).data, &["in ## Part 1234"]);
    assert!(proxy.read(&view.handle(), json!({"lines": "1"})).data.starts_with("<!doctype html>"));
}

#[test]
fn markdown_has_an_outline_and_is_searched_in_any_script() {
    let filler = "Some words that say little.\n\n```sh\n# not a heading\n```\n\n".repeat(100);
    let facts = ["The keeper trims wicks daily.", "灯台守は毎朝ランプの芯を切る。", "守塔人每天修剪灯芯。"];
    let chapter =
        |index: usize| format!("## Chapter {index}\n\n{filler}{}\n\n", facts.get(index).unwrap_or(&""));
    let book = format!("Guide\n=====\n\n{}", (0..12).map(chapter).collect::<String>());
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let view = checked_view(&mut proxy, &book, &["13 headings", "1-7251: # Guide", "4-607: ## Chapter 0"]);
    for (index, words) in ["who is trimming a wick", "ランプの芯", "谁修剪灯芯"].into_iter().enumerate()
    {
        let best = proxy.read(&view.handle(), json!({"search": words, "limit": 1})).data;
        assert_contains(&best, &[facts[index], &format!("in ## Chapter {index}")]);
    }
    proxy.read(&view.handle(), json!({"search": "zebra"})).assert_says(&["None of"]);
    proxy.read(&view.handle(), json!({"search": "?!"})).assert_error(&["no words"]);
}

#[test]
fn a_heading_with_a_rule_under_it_is_one_heading() {
    let chapter = format!("## Part\n---\n{}\n", "Some words that say little.\n".repeat(900));
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    checked_view(&mut proxy, &format!("# Book\n\n{}", chapter.repeat(3)), &["4 headings", "3-905: ## Part"]);
}
