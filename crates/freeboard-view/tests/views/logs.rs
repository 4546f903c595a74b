//! The first view of a build or a test run, and failures within other shapes.

use freeboard_tokens::{Budget, Tokenizer};
use freeboard_view::{Document, Part, Query, RunStatus};

use crate::support::{assert_has, first_view, lines, part, view_of};

const WORDS: [&str; 11] =
    ["cart", "order", "token", "price", "stock", "route", "cache", "queue", "refund", "parcel", "export"];

/// A name that differs from its neighbours by its words, and not by a number.
fn name(index: usize) -> String {
    [index, index / 11, index / 121].map(|place| WORDS[place % 11]).join("_")
}

fn go_passes(count: usize) -> String {
    lines(count, |index| format!("=== RUN   Test_{0}Error\n--- PASS: Test_{0}Error (0.00s)", name(index)))
}

fn jest_passes(count: usize) -> String {
    lines(count, |index| format!("PASS src/{}.test.js\n  ✓ does not fail on an error (2 ms)", name(index)))
}

fn view_with_status(text: &str, status: RunStatus) -> String {
    let document = Document::new(text.as_bytes()).with_status(Some(status));
    view_of(&Part { document, ..part(b"") }, &Query::default(), &Budget::default())
        .expect("a view fits")
        .texts()
        .collect()
}

#[track_caller]
fn assert_in_order(view: &str, parts: &[&str]) {
    let mut rest = view;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { panic!("no {part:?} in its place in:\n{view}") };
        rest = after;
    }
}

#[track_caller]
fn assert_lacks(view: &str, parts: &[&str]) {
    for part in parts {
        assert!(!view.contains(part), "{part:?} in:\n{view}");
    }
}

const JEST_FAILURE: &str = "FAIL src/rates.test.js
  ● rates › rounds half up

    expect(received).toBe(expected)

    Expected: 1001
    Received: 1000

      at round (src/rates.js:12:5)
";

#[test]
fn the_verdict_comes_first_and_a_failure_is_one_block_in_its_own_order() {
    let view = first_view(format!(
        "{0}{JEST_FAILURE}{0}Tests: 1 failed, 1200 passed, 1201 total\n",
        jest_passes(600)
    ));
    let block = "1201: FAIL src/rates.test.js\n1202:   ● rates › rounds half up\n    expect(received).toBe(expected)\n    Expected: 1001\n    Received: 1000\n      at round (src/rates.js:12:5)\n";
    assert_in_order(&view, &["--- verdict ---\n2410: Tests: 1 failed, 1200 passed", block]);
    assert!(view.len() < 1500, "{view}");
}

#[test]
fn what_a_ci_system_adds_changes_nothing() {
    let log = format!("{0}{JEST_FAILURE}{0}Tests: 1 failed, 1200 passed, 1201 total\n", jest_passes(600));
    let from_verdict =
        |view: String| view[view.find("--- verdict").expect("there is a verdict")..].to_owned();
    let plain = from_verdict(first_view(&log));
    let decorations = [
        ("2026-03-01T10:00:00.1234567Z ", ""),
        ("test (20)\tRun tests\t2026-03-01T10:00:00.1234567Z ", "\r"),
        ("[2026-03-01T10:00:00.123Z] ", ""),
        ("2026-03-01T10:00:00.123456Z 01O ", ""),
        ("10:00:00 ", ""),
        ("#12 3.456 ", ""),
        ("\x1b[31m", "\x1b[0m"),
        ("^[[31;1m", "^[[0m"),
        ("travis_time:end:0a:start=1\r\x1b[0K", ""),
        (" 10%\r 55%\r\x1b[K", ""),
    ];
    for (before, after) in decorations {
        // A redraw with nothing after it leaves the old text on the screen.
        let decorate = |line: &str| {
            if line.is_empty() && before.contains('%') {
                "\n".into()
            } else {
                format!("{before}{line}{after}\n")
            }
        };
        assert_eq!(
            from_verdict(first_view(String::from_iter(log.lines().map(decorate)))),
            plain,
            "{before:?}"
        );
    }
}

#[test]
fn a_message_above_its_test_is_shown_even_behind_other_subtests() {
    let failure = "=== RUN   TestTotal\n=== RUN   TestTotal/vat\n    total_test.go:58: Round(10.005) = 10.00, want 10.01\n=== RUN   TestTotal/empty\n--- FAIL: TestTotal (0.00s)\n    --- FAIL: TestTotal/vat (0.00s)\n    --- PASS: TestTotal/empty (0.00s)\n";
    let view = first_view(format!("{0}{failure}{0}FAIL\nFAIL\tshop/total\t0.4s\n", go_passes(400)));
    assert_in_order(
        &view,
        &[
            "FAIL\tshop/total",
            "total_test.go:58: Round(10.005) = 10.00, want 10.01",
            "--- FAIL: TestTotal/vat",
        ],
    );
}

#[test]
fn each_cause_of_a_chain_has_the_innermost_frame_of_the_users_code() {
    let library = lines(30, |index| {
        format!(
            "  File \"/venv/lib/site-packages/web/{0}.py\", line 9, in {0}\n    return call(request)",
            name(index)
        )
    });
    let trace = format!(
        "Traceback (most recent call last):\n  File \"/src/shop/rates.py\", line 64, in lookup\n    return table[code]\n{library}KeyError: 'XAF'\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n{library}shop.errors.PricingError: no price\n"
    );
    let noise = lines(900, |index| format!("2026-03-01 10:00:00,120 INFO shop: served {}", name(index)));
    let view = first_view(format!("{noise}{trace}{noise}"));
    assert_in_order(
        &view,
        &["rates.py\", line 64", "return table[code]", "KeyError: 'XAF'", "PricingError: no price"],
    );
}

#[test]
fn a_finding_comes_with_its_file_in_any_language() {
    let warnings = lines(900, |index| {
        format!("/src/{}.js\n  3:7  warning  Unexpected console statement  no-console\n", name(index))
    });
    let finding = "/src/pay.js\n  1:1  warning  Unexpected console statement  no-console\n  9:5  error    'total' is not defined  no-undef\n\n";
    assert_in_order(
        &first_view(format!("{warnings}{finding}{warnings}")),
        &["/src/pay.js", "'total' is not defined"],
    );

    let commands = lines(700, |index| format!("gcc -O2 -c src/{0}.c -o build/{0}.o", name(index)));
    for finding in [
        "src/uart.c:88:5: Fehler: »BAUD« nicht deklariert",
        "src/uart.c:88:5: 错误：‘BAUD’未声明",
        "order/merge.go:41:9: undefined: mergeLines",
    ] {
        let view = first_view(format!("{commands}src/io.c:3:1: Warnung: ungenutzt\n{finding}\n{commands}"));
        assert_has(&view, &[&format!("702: {finding}"), "1 error line and 1 warning line"]);
    }
}

#[test]
fn many_failures_of_one_cause_are_one_block_with_a_count_and_names() {
    let failure = |test: &str, cause: &str| {
        format!("______ test_{test} ______\n\n    def test_{test}():\n>       connect()\nE       {cause}\n")
    };
    let same = lines(200, |index| failure(&name(index), "ConnectionError: the pool is closed"));
    let view = first_view(format!(
        "{same}{}=== 201 failed, 9 passed in 3.1s ===\n",
        failure("vat", "assert 2378 == 2379")
    ));
    assert_has(
        &view,
        &[
            "1 (200 failures like this): ______ test_cart_cart_cart",
            "the others: test_order_cart_cart; test_token_cart_cart",
            "test_vat",
            "assert 2378 == 2379",
        ],
    );
    assert!(view.matches("the pool is closed").count() <= 2, "{view}");
}

#[test]
fn a_noisy_error_early_in_a_job_is_not_its_cause() {
    let stamped = |text: String| {
        String::from_iter(text.lines().map(|line| format!("2026-03-01T10:00:00.1234567Z {line}\n")))
    };
    let noise =
        lines(800, |index| format!("error: cannot fetch the mirror {}", name(index).replace('_', " ")));
    let cleanup = lines(60, |index| format!("[command]/usr/bin/git config --unset {}", name(index)));
    let view = first_view(stamped(format!(
        "##[group]Run ./warm-cache\necho \"error: never printed\"\n##[endgroup]\n{noise}##[group]Run ./check-format\n##[endgroup]\nThese files are not formatted\nsrc/pay.js\n##[error]Process completed with exit code 1.\n{cleanup}"
    )));
    assert_in_order(
        &view,
        &[
            "likeliest cause",
            "exit code 1.",
            "Run ./check-format\nThese files are not formatted\nsrc/pay.js\n",
        ],
    );
    assert_lacks(&view, &["never printed", "##[group]", "2026-03-01"]);
    assert!(view.matches("cannot fetch").count() < 10, "{view}");
}

#[test]
fn a_job_that_ends_without_a_verdict_may_have_failed_before_its_last_step() {
    let dump = lines(3000, |index| format!("the report of {} goes on", name(index)));
    let view = first_view(format!(
        "##[group]Run ./check\n##[endgroup]\nError: unit tests failed\n  the index lacks testApp\n##[group]Run cat report\n##[endgroup]\n{dump}"
    ));
    assert_has(&view, &["Error: unit tests failed\n  the index lacks testApp\n"]);
}

#[test]
fn a_run_that_passed_is_brief_and_claims_no_error() {
    let warnings = lines(40, |index| format!("cpu.c:{index}:17: warning: unused variable"));
    let view = first_view(format!("{warnings}{}PASS\nok  \tshop/cart\t0.1s\n", go_passes(1200)));
    assert_has(
        &view,
        &["it has 40 warning lines.", "ok  \tshop/cart", "1 (×40): cpu.c:0:17: warning: unused variable"],
    );
    assert_lacks(&view, &["error line"]);
    assert!(Tokenizer::default().count(&view) <= 400, "{view}");
}

#[test]
fn lines_that_differ_in_a_status_or_a_code_are_different_lines() {
    for (usual, odd) in [
        ("HTTP 429", "HTTP 401"),
        ("status=503", "status=500"),
        ("code E0308", "code E0277"),
        ("errno 111", "errno 110"),
    ] {
        let line = |index: usize| match index {
            700 => format!("ERROR the gateway answered {odd}"),
            _ if index % 25 == 3 => format!("ERROR the gateway answered {usual}"),
            _ => format!("INFO served {} in {index} ms", name(index)),
        };
        assert_has(
            &first_view(lines(1500, line)),
            &[
                "61 error lines",
                &format!("701: ERROR the gateway answered {odd}"),
                "4 (×60, also at 29, 54, …, 1479)",
            ],
        );
    }
}

#[test]
fn the_odd_one_out_is_shown() {
    let created = lines(140, |index| {
        format!(
            "  # aws_queue.{0} will be created\n  + resource \"aws_queue\" \"{0}\" {{\n      + arn = (known after apply)\n      + id  = (known after apply)\n    }}\n",
            name(index)
        )
    });
    let replaced = "  # aws_db.main must be replaced\n-/+ resource \"aws_db\" \"main\" {\n      ~ encrypted = false -> true # forces replacement\n    }\n\n";
    let view =
        first_view(format!("{created}{replaced}{created}Plan: 281 to add, 0 to change, 1 to destroy.\n"));
    assert_in_order(&view, &["1 to destroy", "aws_db.main must be replaced", "forces replacement"]);
}

#[test]
fn a_run_is_not_taken_for_what_its_lines_look_like() {
    let tap = |index: usize| {
        format!("# Subtest: {0}\nok {index} - {0}\n  ---\n  duration_ms: 0.2\n  ...", name(index))
    };
    let failure = "not ok 600 - rounds\n  ---\n  error: '1000 == 1001'\n  ...\n";
    let view = first_view(format!(
        "TAP version 13\n{0}{failure}{0}# tests 1201\n# pass 1200\n# fail 1\n",
        lines(600, tap)
    ));
    assert_in_order(&view, &["It is a log", "# fail 1", "not ok 600 - rounds", "1000 == 1001"]);

    let targets = lines(700, |index| format!("  Target {0}:\n    Copying\n      {0}.dll", name(index)));
    let view =
        first_view(format!("{targets}      a.cs(3,9): error CS0103: no such name\n{targets}Build FAILED.\n"));
    assert_in_order(&view, &["Build FAILED.", "error CS0103: no such name"]);
}

#[test]
fn no_shape_hides_a_failure_or_the_end() {
    let shapes = [
        (lines(700, |index| format!("## Part {index}\n\nSome words.\n")), "Markdown"),
        (lines(700, |index| format!("fn f{index}() {{\n    run();\n}}")), "source code"),
        (lines(700, |index| format!("a{index}\n  b\n    c\n      d")), "indented tree"),
        (lines(700, |index| format!("--- a/{index}\n+++ b/{index}\n@@ -1 +1 @@\n-old\n+new")), "diff"),
    ];
    for (half, shape) in shapes {
        let view = first_view(format!("{half}fatal: the remote end hung up\n{half}the very end\n"));
        assert_has(&view, &[shape, "fatal: the remote end hung up", "the very end"]);
    }
}

#[test]
fn source_code_and_prose_that_speak_of_errors_have_no_failures() {
    let code = lines(700, |index| {
        format!(
            "def f{index}():\n    # ERROR: never here\n    try:\n        run()\n    except ValueError:\n        print(\"error: bad, 3 failed\")\n"
        )
    });
    let prose = lines(700, |index| {
        format!(
            "## Part {index}\n\nError handling is what fails most.\n\n```\nerror: expected a name\n2 passed, 1 failed\n```\n"
        )
    });
    for (text, shape) in [(code, "source code"), (prose, "Markdown")] {
        let view = first_view(text);
        assert_has(&view, &[shape]);
        assert_lacks(&view, &["report errors", "verdict"]);
    }
}

#[test]
fn a_log_within_json_is_shown_as_a_log() {
    let log = format!("{0}{JEST_FAILURE}{0}", jest_passes(600));
    let quoted = freeboard_json::quote(&log);
    let items = Vec::from_iter(log.lines().map(freeboard_json::quote)).join(",");
    let forms = [
        (format!(r#"{{"job":4711,"log":{quoted}}}"#), ".log"),
        (format!(r#"{{"job":4711,"jobs":[{{"text":{quoted}}}]}}"#), ".jobs[0].text"),
        (format!(r#"{{"job":4711,"lines":[{items}]}}"#), ".lines | join("),
    ];
    for (json, filter) in forms {
        assert_has(
            &first_view(json),
            &["4711", "1201: FAIL src/rates.test.js", "Received: 1000", &format!(r#""jq":"{filter}"#)],
        );
    }
}

#[test]
fn a_failure_in_json_lines_is_shown() {
    let event = |index: usize| match index {
        777 => r#"{"type":"test","name":"rounds","event":"failed","message":"1000 is not 1001"}"#.into(),
        _ => format!(r#"{{"type":"test","name":"{}","event":"ok"}}"#, name(index)),
    };
    assert_has(&first_view(lines(2000, event)), &["2,000 records", "778: {", "1000 is not 1001"]);

    let output = format!("{0}    a_test.go:5: got 3, want 4\n--- FAIL: TestSum (0.00s)\n{0}", go_passes(400));
    let record = |line: &str| {
        format!("{{\"Action\":\"output\",\"Output\":{}}}\n", freeboard_json::quote(&format!("{line}\n")))
    };
    assert_in_order(
        &first_view(String::from_iter(output.lines().map(record))),
        &["801:     a_test.go:5: got 3, want 4", "--- FAIL: TestSum"],
    );
}

#[test]
fn every_cause_in_a_junit_report_is_shown_however_many_tests_failed() {
    let case = |index: usize| {
        let failure = match index {
            1500 => {
                "<failure message=\"expected 5 > 4\">AssertionError\n\tat org.junit.Assert.fail(Assert.java:89)\n\tat shop.CartTest.sum(CartTest.java:31)</failure>"
            }
            _ if index.is_multiple_of(4) => "<error message=\"pool closed\"/>",
            _ => "",
        };
        format!("<testcase name=\"{}\">{failure}</testcase>", name(index))
    };
    let view = first_view(format!("<testsuite>\n{}</testsuite>\n", lines(2000, case)));
    assert_has(
        &view,
        &[
            "pool closed",
            "(499 like this. The others: stock_cart_cart;",
            "expected 5 > 4",
            "CartTest.java:31",
        ],
    );
    assert_lacks(view.split_once("--- failures").unwrap().1, &["Assert.java"]);
}

#[test]
fn a_known_status_is_told_and_decides_how_much_is_shown() {
    let text =
        lines(3000, |index| format!("step {} is under way", name(index))) + "the lock is held by another\n";
    assert_has(
        &view_with_status(&text, RunStatus::Exited(3)),
        &["\nExit status 3.\n", "It is a log", "the lock is held by another"],
    );
    assert_has(
        &view_with_status(&text, RunStatus::ToolError),
        &["The tool marked it as an error.", "the lock is held"],
    );
    assert_has(&view_with_status(&go_passes(900), RunStatus::Signalled(9)), &["killed by signal 9"]);
}
