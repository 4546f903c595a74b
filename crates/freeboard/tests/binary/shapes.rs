//! The first view of each shape but JSON and tables, and the queries that understand it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::*;

/// Its view is short, says all of `parts`, is the same with Windows' marks, and suggests only calls that work.
#[track_caller]
fn viewed(proxy: &mut Proxy, text: &str, parts: &[&str]) -> Reply {
    proxy.text(format!("\u{feff}{}", text.replace('\n', "\r\n"))).says(parts);
    let view = proxy.text(text).capped().says(parts);
    assert!(view.text().len() <= 8000 && !view.advice().is_empty(), "{}", view.text());
    for call in view.advice() {
        let answer = proxy.follow(&call).succeeded().within(10_000, 40_000);
        assert!(!answer.data.is_empty() || answer.notice.contains("| path |"), "{call}");
    }
    view
}

fn with_proxy(test: impl FnOnce(&mut Proxy)) {
    let home = Home::new();
    test(&mut Proxy::start(&home, &[]));
}

#[test]
fn a_log_shows_its_one_error_before_a_thousand_others() {
    let line = |at: usize| match at {
        30_000 => "\x1b[31mERROR\x1b[0m lost the lease:\n    quota is used up".into(),
        41_000 => "disk sdb was remounted".into(),
        _ if at % 50 == 7 => format!("ERROR retry {at} of job a{at:x}9"),
        _ if at % 1000 == 1 => format!("WARN slow query, {at} ms"),
        _ => format!("INFO served /items/{at} with 0 errors"),
    };
    let log = String::from_iter(
        (0..50_000).map(|at| format!("2026-03-01 10:{:02}:{:02} {}\n", at / 60 % 60, at % 60, line(at))),
    );
    with_proxy(|proxy| {
        let parts = [
            "1,001 error lines and 50 warning lines",
            "rarest first ---\n30001: 2026-03-01 10:20:00 ERROR lost the lease:\n30002-     quota is used up\n8 (×1,000, also at 58, 108, …, 49959)",
            "41002: 2026-03-01 10:23:20 disk sdb was remounted",
            "lines of the same form]",
            "50002: done 100%\n",
        ];
        let view = viewed(proxy, &format!("{log}done 10%\rdone 55%\rdone 100%\n"), &parts);
        assert!(!view.notice.contains('\x1b'));
        assert_has(&proxy.read(&view.handle(), json!({"lines": "30001"})).data, &["\x1b[31m"]);
        let found = proxy.read(&view.handle(), json!({"search": "which disk was remounted?"}));
        assert!(found.data.starts_with("41002: "), "{}", found.data);
    });
}

#[test]
fn the_output_of_tests_shows_what_failed_and_not_what_passed() {
    let passed = String::from_iter((0..3000).map(|at| format!("test errors::FAIL_is_handled_{at} ... ok\n")));
    let output = format!(
        "{passed}test parser::nested ... FAILED\nthread 'x' panicked at src/a.rs:7:1:\nleft != right\n{passed}"
    );
    with_proxy(|proxy| {
        drop(viewed(
            proxy,
            &output,
            &["2 error lines", "3001: test parser::nested ... FAILED", "3003- left != right"],
        ))
    });
}

#[test]
fn json_lines_are_an_array_and_a_torn_last_line_is_noted() {
    let record =
        |at: usize| json!({"level": if at == 777 { "error" } else { "info" }, "msg": format!("event {at}")});
    let lines = String::from_iter((0..3000).map(|at| format!("{}\n", record(at))));
    with_proxy(|proxy| {
        let view = viewed(
            proxy,
            &format!("{lines}{{\"level\":\"in"),
            &["3,000 records", "last line, 3,001, is torn", ".[].level"],
        );
        assert_eq!(
            proxy.read(&view.handle(), json!({"jq": "[length, .[5]]"})).json(),
            json!([3000, record(5)])
        );
        assert_eq!(proxy.follow(&view.advice()[2]).json(), json!([record(777)]));
        assert!(proxy.read(&view.handle(), json!({"search": "event 1234"})).data.starts_with(".[1234]: {"));
    });
}

#[test]
fn json_is_found_in_a_sentence_a_fence_or_a_string() {
    let inner = orders(2000).to_string();
    let forms = [
        (
            format!("Found [2] pages {{of 9}}: {inner} Ask for more."),
            &["Found [2] pages", "Ask for more."][..],
        ),
        (format!("Result:\n```json\n{:#}\n```\n", orders(2000)), &["from line 3"]),
        (json!(inner).to_string(), &["within a string"]),
        (json!({"status": 200, "body": inner}).to_string(), &["status", "200"]),
    ];
    with_proxy(|proxy| {
        for (text, words) in &forms {
            let view = viewed(proxy, text, words).says(&[".page.orders[].state"]);
            assert_eq!(proxy.read(&view.handle(), json!({"jq": ".page.orders[9]"})).json(), order(9));
        }
        let wrapped = proxy.text(&forms[3].0).handle();
        assert_eq!(proxy.read(&wrapped, json!({"jq": ".status"})).data, "200");
        assert_eq!(proxy.read(&wrapped, json!({"jq": ".body | fromjson | .cursor"})).data, "after_9");
        let severed = proxy.text(format!("Result: {{\"all\": {inner}, \"more\": [1, 2")).notice;
        assert!(!severed.contains("jq sees"), "{severed}");
    });
}

#[test]
fn yaml_is_json_with_its_aliases_expanded_within_a_limit() {
    let service = |at: usize| {
        format!("  web{at}:\n    <<: *base\n    port: {at}\n    zip: 007\n    run: |\n      a\n      b\n")
    };
    let document = format!(
        "# hosts\nbase: &base {{port: 1, on: true, none: ~}}\nservices:\n{}",
        String::from_iter((0..2000).map(service))
    );
    with_proxy(|proxy| {
        let view = viewed(proxy, &document, &["It is YAML", ".services", "2,000"]);
        let expected = json!({"port": 9, "zip": "007", "run": "a\nb\n", "on": true, "none": null});
        assert_eq!(proxy.read(&view.handle(), json!({"jq": ".services.web9"})).json(), expected);
        let two = viewed(proxy, &format!("{document}---\nsigned: [+5, +.5, +-5, + 49]\n"), &["2 documents"]);
        assert_eq!(
            proxy.read(&two.handle(), json!({"jq": ".[1].signed"})).json(),
            json!([5, 0.5, "+-5", "+ 49"])
        );

        let level = |at: usize| format!("l{}: &l{0} [{}]\n", at + 1, format!("*l{at},").repeat(9));
        let bomb = format!("{document}l0: &l0 [lol]\n{}", String::from_iter((0..30).map(level)));
        proxy.text(bomb).capped().says(&["not expanded"]);
        assert!(!proxy.text(format!("{document}  bad: [\n")).notice.contains("YAML"));
    });
}

#[test]
fn xml_shows_its_paths_and_its_exceptions_and_expands_no_entity() {
    let case = |at: usize| {
        let failure = if at == 1500 { "<failure>&secret; is not 5</failure>" } else { "" };
        format!("<case name=\"t{at}\" time=\"{}\">{failure}</case>\n", at % 4)
    };
    let cases = String::from_iter((0..3000).map(case));
    let xml = format!("<!DOCTYPE s [<!ENTITY secret SYSTEM \"secret.txt\">]>\n<suite>\n{cases}</suite>\n");
    let home = Home::new();
    home.write("secret.txt", "hunter2");
    let mut proxy = Proxy::start(&home, &[]);
    let parts = [
        "3: /suite/case ×3,000",
        "@time 0 ×750",
        "1503: <case name=\"t1500\" time=\"0\"> <failure>&secret; is not 5",
    ];
    assert!(!viewed(&mut proxy, &xml, &parts).notice.contains("hunter2"));
    proxy.text(xml.replace("</suite>", "</other>")).says(&["its start and its end"]);
}

#[test]
fn html_is_read_as_text() {
    let part = |at: usize| {
        format!(
            "<h2>Part <i>{at}</i></h2>\n<div><p>Fish &amp; chips no.\n{at} <a href=\"/p{at}\">more</a></p></div>"
        )
    };
    let parts = String::from_iter((0..1500).map(part));
    let page = format!(
        "<!doctype html><title>The  menu</title><style>p {{}}</style><script>a = '<p>x'</script><nav><li>Home</nav><main>{parts}"
    );
    with_proxy(|proxy| {
        let view =
            viewed(proxy, &page, &["titled: The menu", "3-6: ## Part 0", "5: Fish & chips no. 0 more (/p0)"]);
        assert!(!view.notice.contains(['<', '>']));
        assert!(proxy.follow(&view.next().unwrap()).data.contains("## Part 200\n\nFish & chips"));
        assert_has(&proxy.read(&view.handle(), json!({"search": "chips 1234"})).data, &["in ## Part 1234"]);
        assert!(proxy.read(&view.handle(), json!({"lines": "1"})).data.starts_with("<!doctype html>"));
    });
}

#[test]
fn markdown_has_an_outline_and_is_searched_in_any_script() {
    let filler = "Some words that say little.\n\n```sh\n# not a heading\n```\n\n".repeat(100);
    let facts = ["The keeper trims wicks daily.", "灯台守は毎朝ランプの芯を切る。", "守塔人每天修剪灯芯。"];
    let chapter = |at: usize| format!("## Chapter {at}\n\n{filler}{}\n\n", facts.get(at).unwrap_or(&""));
    let book = format!("Guide\n=====\n\n{}", String::from_iter((0..12).map(chapter)));
    with_proxy(|proxy| {
        let view = viewed(proxy, &book, &["13 headings", "1-7251: # Guide", "4-607: ## Chapter 0"]);
        for (at, words) in ["who is trimming a wick", "ランプの芯", "谁修剪灯芯"].into_iter().enumerate()
        {
            let best = proxy.read(&view.handle(), json!({"search": words, "limit": 1})).data;
            assert_has(&best, &[facts[at], &format!("in ## Chapter {at}")]);
        }
        proxy.read(&view.handle(), json!({"search": "zebra"})).says(&["None of"]);
        proxy.read(&view.handle(), json!({"search": "?!"})).failed(&["no words"]);
    });
}

#[test]
fn a_heading_with_a_rule_under_it_is_one_heading() {
    let chapter = format!("## Part\n---\n{}\n", "Some words that say little.\n".repeat(900));
    with_proxy(|proxy| {
        drop(viewed(proxy, &format!("# Book\n\n{}", chapter.repeat(3)), &["4 headings", "3-905: ## Part"]))
    });
}

#[test]
fn source_code_has_its_definitions_with_their_lines() {
    let languages = [
        (
            "class A#:\n    def go(self):\n        x = f(1)\n        return x\n\n",
            "6-9: class A1:",
            "7-9:   def go(self):",
        ),
        ("impl A# {\n    pub fn go() {\n        f();\n    }\n}\n", "6-10: impl A1", "7-9:   pub fn go()"),
        ("static int\ngo#(int a)\n{\n    if (a) {\n    }\n}\n", "8-12: go1(int a)", "2-6: go0(int a)"),
        (
            "export const go# = async (a) => {\n  run(a, () => {\n  });\n};\n",
            "5-8: export const go1",
            "1-4: export",
        ),
    ];
    with_proxy(|proxy| {
        for (unit, outer, inner) in languages {
            let source = String::from_iter((0..1500).map(|at| unit.replace('#', &at.to_string())));
            viewed(proxy, &source, &["source code", outer]);
            let long = source[..source.match_indices('\n').nth(59).unwrap().0 + 1].to_owned();
            viewed(proxy, &(long + &"// the same remark;\n".repeat(3000)), &[outer, inner]);
        }
    });
}

#[test]
fn a_diff_lists_its_files() {
    let hunk = format!(
        "@@ -1,902 +1,901 @@\n{}--- a removed comment\n-b\n+++ an added one\n",
        " the same as before\n".repeat(900)
    );
    let changed =
        |name: &str| format!("diff --git a/{name} b/{name}\nindex 1..2\n--- a/{name}\n+++ b/{name}\n{hunk}");
    let others = "diff --git a/old b/new name\nrename from old\nrename to new name\ndiff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n";
    let diff =
        format!("commit 1\n{}{}{}{others}", changed("a.sql"), changed("src/b c.sql"), changed("c.sql"));
    let parts = [
        "5 files: 3 lines added, 7 removed",
        "910-1817: src/b c.sql +1 -2",
        "new name +0 -0, renamed from old",
        "gone +0 -1, deleted",
    ];
    with_proxy(|proxy| drop(viewed(proxy, &diff, &parts)));
}

#[test]
fn a_tree_shows_its_top_and_a_match_its_ancestors() {
    let row = |at: usize| {
        format!(
            "    - row [ref=r{at}]:\n      - cell \"item {at}\" [ref=c{at}]\n      - button \"Buy\" [ref=b{at}]\n"
        )
    };
    let tree = format!(
        "- main [ref=m]:\n  - table [ref=t]:\n{}  - textbox \"Find\" [ref=f]\n",
        String::from_iter((0..1000).map(row))
    );
    with_proxy(|proxy| {
        let parts =
            ["2-3002:  - table [ref=t]: (1,000 children)", "3003:  - textbox \"Find\"", "button ×1,000"];
        let view = viewed(proxy, &tree, &parts);
        for query in [json!({"grep": "item 700\"", "context": 1}), json!({"search": "item 700", "limit": 1})]
        {
            let found = proxy.read(&view.handle(), query).data;
            assert!(
                found.starts_with(
                    "1- - main [ref=m]:\n2-   - table [ref=t]:\n2103-     - row [ref=r700]:\n2104: "
                ),
                "{found}"
            );
        }
    });
}

#[test]
fn base64_and_binary_are_described_and_not_shown() {
    let file = [
        &b"%PDF-1.7\n"[..],
        &Vec::from_iter((0..60_000u32).map(|at| (at.wrapping_mul(2_654_435_761) >> 13) as u8)),
    ]
    .concat();
    let base64 = STANDARD.encode(&file);
    let wrapped =
        Vec::from_iter(base64.as_bytes().chunks(76).map(|line| str::from_utf8(line).unwrap())).join("\n");
    with_proxy(|proxy| {
        for text in [
            base64.clone(),
            format!("Attached:\n{wrapped}\nRegards\n"),
            format!("url=data:application/pdf;base64,{base64} ends here"),
            json!({"name": "a.pdf", "content": wrapped}).to_string(),
            json!(Vec::from_iter(wrapped.split_inclusive('\n'))).to_string(),
            json!([{"data": base64}, {"data": base64}]).to_string(),
            format!("<mail><part>{base64}</part></mail>"),
        ] {
            let notice = proxy.text(&text).capped().says(&["base64", "of a PDF document"]).notice;
            assert!(!notice.contains(&base64[..24]) && notice.len() < 1500, "{notice}");
        }
    });
    let shown = Home::new().run(&["cap"], &file).succeeded().stdout;
    assert_has(&shown, &["60,009 bytes", "It is a PDF document"]);
    assert!(!shown.contains('\u{fffd}'));
}

#[test]
fn grep_gives_context_once_and_counts_what_it_leaves_out() {
    with_proxy(|proxy| {
        let handle = proxy.text(numbered_lines(9000)).handle();
        let mut numbers = |query: Value| {
            let data = proxy.read(&handle, query).data;
            Vec::from_iter(data.lines().map(|line| line.split(' ').next().unwrap())).join(" ")
        };
        assert_eq!(numbers(json!({"grep": "line 2$"})), "1- 2: 3- 4- 5-");
        assert_eq!(
            numbers(json!({"grep": "line (50|52|60)$", "context": 1})),
            "49- 50: 51- 52: 53- 59- 60: 61-"
        );
        assert_eq!(numbers(json!({"grep": "line 9000", "context": 0})), "9000:");
        assert_eq!(numbers(json!({"grep": "line 70$", "lines": "69-71"})), "69- 70: 71-");
        proxy.read(&handle, json!({"grep": "0$", "limit": 10})).says(&["of 900; 890 more follow"]);
    });
}

#[test]
fn a_log_that_is_not_stored_still_shows_its_error() {
    let home = Home::new();
    home.write("config.toml", "[tools.fetch]\nstore = false");
    let mut proxy = Proxy::start(&home, &["--config", "config.toml"]);
    let view = proxy.text(format!("{0}fatal: the end is near\n{0}", numbered_lines(9000))).capped();
    assert!(
        view.says(&["9001: fatal: the end is near", "not kept", "this is line 300\n"]).advice().is_empty()
    );
}

#[test]
fn an_error_is_found_however_it_is_marked_and_whatever_is_around_it() {
    let usual = |at: usize| format!("10:00:00 INFO GET /a status=200 ORA-00001: took {at} ms\n");
    let (log, records) = (String::from_iter((0..3000).map(usual)), "{\"msg\":\"served\"}\n".repeat(3000));
    let stack =
        "Exception in thread main\n    at a.b(C.java:1)\n        at a.c(C.java:2)\n  at a.d(C.java:3)\n"
            .repeat(900);
    let warnings = "warning: unused\n --> a.rs:1:5\n  |\n1 |     let a;\n  |         ^ here\n  |\n  = note: on by default\n\n".repeat(900);
    with_proxy(|proxy| {
        for (around, error) in [
            (&log, "10:00:00 GET /a status=503 took 7 ms"),
            (&log, "[core:error] the pool is gone"),
            (&log, "sh: gcc: not found"),
            (&log, "ERROR the check PASSED too late"),
            (&records, "panic: the pool is gone"),
            (&records, "{\"msg\":\"ERROR the pool is gone\"}"),
            (&warnings, "error[E0308]: mismatched types"),
            (&stack, "Caused by: java.io.IOException: disk"),
        ] {
            proxy.text(format!("{around}{error}\n{around}")).says(&["rarest", error]);
        }
    });
}

#[test]
fn comments_are_not_headings_and_numbered_code_is_code() {
    let unit = |at: usize| {
        format!(
            "# Does a thing,\n# and another.\ndef go{at}(a):\n    \"\"\"Words\n\n    and more words\n    \"\"\"\n    return a\n\n"
        )
    };
    let python = String::from_iter((0..900).map(unit));
    let numbered =
        String::from_iter(python.lines().zip(1..).map(|(line, number)| format!("{number:6}\t{line}\n")));
    with_proxy(|proxy| {
        [python, numbered]
            .iter()
            .for_each(|text| drop(viewed(proxy, text, &["900 definitions", "12-17: def go1(a):"])))
    });
}
