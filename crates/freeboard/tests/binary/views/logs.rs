//! Views of logs and test output.

use serde_json::json;

use super::checked_view;
use crate::support::boundary::assert_view_says_up_to;
use crate::support::{Home, StdioProxy, assert_contains, numbered_lines};

#[test]
fn a_rare_error_is_shown_before_a_thousand_repeated_ones() {
    let line = |index: usize| match index {
        30_000 => "\x1b[31mERROR\x1b[0m lost the lease:\n    quota is used up".into(),
        41_000 => "disk sdb was remounted".into(),
        _ if index % 50 == 7 => format!("ERROR retry {index} of job a{index:x}9"),
        _ if index % 1000 == 1 => format!("WARN slow query, {index} ms"),
        _ => format!("INFO served /items/{index} with 0 errors"),
    };
    let log: String = (0..50_000)
        .map(|index| format!("2026-03-01 10:{:02}:{:02} {}\n", index / 60 % 60, index % 60, line(index)))
        .collect();
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let parts = [
        "1,001 error lines and 50 warning lines",
        "30001: 2026-03-01 10:20:00 ERROR lost the lease:\n    quota is used up\n",
        "8 (×1,000, also at 58, 108, …, 49959)",
        "41002: 2026-03-01 10:23:20 disk sdb was remounted",
        " of this form): 2026-03-01 10:00:00 INFO served /items/0 with 0 errors",
        "done 100%\n",
    ];
    let view = checked_view(&mut proxy, &format!("{log}done 10%\rdone 55%\rdone 100%\n"), &parts);
    assert!(!view.notice.contains('\x1b'));
    assert_contains(&proxy.read(&view.handle(), json!({"lines": "30001"})).data, &["\x1b[31m"]);
    let found = proxy.read(&view.handle(), json!({"search": "which disk was remounted?"}));
    assert!(found.data.starts_with("41002: "), "{}", found.data);
}

#[test]
fn test_output_shows_failures_and_not_passes() {
    let passed: String =
        (0..3000).map(|index| format!("test errors::FAIL_is_handled_{index} ... ok\n")).collect();
    let output = format!(
        "{passed}test parser::nested ... FAILED\nthread 'x' panicked at src/a.rs:7:1:\nleft != right\n{passed}"
    );
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    checked_view(
        &mut proxy,
        &output,
        &["2 error lines", "3001: test parser::nested ... FAILED", "a.rs:7:1:\nleft != right\n"],
    );
}

#[test]
fn a_log_that_is_not_stored_still_shows_its_error() {
    let home = Home::new();
    home.write("config.toml", "[tools.fetch]\nstore = false");
    let mut proxy = StdioProxy::start(&home, &["--config", "config.toml"]);
    let view = proxy
        .call_returning_text(format!("{0}fatal: the end is near\n{0}", numbered_lines(9000)))
        .assert_capped();
    assert!(
        view.assert_says(&["9001: fatal: the end is near", "not kept", "this is line 300\n"])
            .suggestions()
            .is_empty()
    );
}

#[test]
fn an_error_is_found_however_it_is_marked_and_whatever_is_around_it() {
    let usual = |index: usize| format!("10:00:00 INFO GET /a status=200 ORA-00001: took {index} ms\n");
    let log: String = (0..3000).map(usual).collect();
    let records = "{\"msg\":\"served\"}\n".repeat(3000);
    let stack =
        "Exception in thread main\n    at a.b(C.java:1)\n        at a.c(C.java:2)\n  at a.d(C.java:3)\n"
            .repeat(900);
    let warnings = "warning: unused\n --> a.rs:1:5\n  |\n1 |     let a;\n  |         ^ here\n  |\n  = note: on by default\n\n".repeat(900);
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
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
        proxy.call_returning_text(format!("{around}{error}\n{around}")).assert_says(&[error]);
    }
}

#[test]
fn an_http_status_is_an_error_from_500() {
    assert_view_says_up_to(499, "Here are its start and its end", |status| {
        let line = |index: usize| {
            let status = if index == 700 { status } else { 200 };
            format!("10.0.0.1 - - [01/Mar/2026:10:00:00 +0000] \"GET /a/{index} HTTP/1.1\" {status} 12\n")
        };
        (0..1500).map(line).collect()
    });
}

#[test]
fn a_result_that_is_marked_as_an_error_says_so() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let text = numbered_lines(9000) + "the lock is held by another\n";
    let result = json!({"content": [{"type": "text", "text": text}], "isError": true});
    proxy
        .call_returning(&result)
        .assert_says(&["The tool marked it as an error.", "the lock is held by another"]);
}

#[cfg(unix)]
#[test]
fn a_failure_on_stderr_has_the_budget_and_the_exit_status_is_told() {
    let home = Home::new();
    home.write("out", (0..9000).map(|index| format!("test case_{index} ... ok\n")).collect::<String>());
    home.write(
        "err",
        (0..40)
            .map(|index| format!("src/a.c:{index}:1: error: no member named field_{}\n", "x".repeat(index)))
            .collect::<String>(),
    );
    let output = home.run(&["run", "--", "sh", "-c", "cat out; cat err >&2; exit 3"], "");
    assert_contains(&output.stdout, &["\nExit status 3.\n", "src/a.c:0:1: error", "src/a.c:39:1: error"]);
}
