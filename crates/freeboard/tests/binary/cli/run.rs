//! `freeboard run`, which caps the output of a command.

#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::support::{FREEBOARD, Home, assert_contains, numbered_lines};

#[test]
fn run_keeps_the_exit_code_and_caps_both_streams() {
    let home = Home::new();
    let run = |script: &str| home.run(&["run", "--", "sh", "-c", script], "input");
    let small = run("cat; echo warning >&2; exit 5");
    assert_eq!((small.status, small.stdout.as_str(), small.stderr.as_str()), (Some(5), "input", "warning\n"));
    assert_eq!(run("kill -9 $$").status, Some(137));

    home.write("lines", numbered_lines(9000));
    let large = run("echo done; cat lines >&2; exit 1");
    assert_eq!((large.status, large.stderr.as_str()), (Some(1), ""));
    assert_contains(
        &large.stdout,
        &["To stderr, sh printed 160,893 characters", "sh printed this, in full:\ndone\n"],
    );

    let joined = home.shell("freeboard run -- sh -c 'echo first >&2; cat lines; echo last >&2' 2>&1");
    assert_eq!(
        home.stored_bytes(joined.handle()),
        format!("first\n{}last\n", numbered_lines(9000)).as_bytes()
    );
    home.run(&["run", "--", "no-such-program"], "").assert_usage_error(&["cannot start no-such-program"]);
}

#[test]
fn run_prints_the_output_so_far_on_sigterm() {
    let output =
        Home::new().run(&["run", "--", "sh", "-c", "echo so far; sleep 0.5; kill $PPID; exec sleep 100"], "");
    assert_eq!((output.status, output.stdout.as_str()), (Some(143), "so far\n"));
}

#[test]
fn live_output_comes_before_the_command_ends_and_outlasts_a_kill() {
    let home = Home::new();
    let mut run = home.command(FREEBOARD);
    run.args(["run", "--live", "--", "sh", "-c", "echo ready; read answer"]);
    let mut child = run.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(line, "ready\n");
}

#[test]
fn live_output_and_its_view_share_one_budget() {
    let home = Home::new();
    home.write("lines", numbered_lines(9000));
    let script = "head -n 100 lines; sleep 0.4; cat lines; sleep 0.4; echo 'error: it broke'; exit 1";
    let output = home.run(&["run", "--live", "--client", "claude-code", "--", "sh", "-c", script], "");
    assert!(
        output.stdout.starts_with(&numbered_lines(100)) && output.stdout.len() <= 9900,
        "{}",
        output.stdout
    );
    assert_contains(&output.stdout, &["The rest is held back", "error: it broke"]);
    assert_eq!(home.stored_bytes(output.handle()).len(), numbered_lines(100).len() + 160_893 + 16);

    let small = home.run(&["run", "--live", "--", "sh", "-c", "echo a; echo b >&2; sleep 0.3; echo c"], "");
    assert_eq!((small.stdout.as_str(), small.stderr.as_str()), ("a\nc\n", "b\n"));
}

#[test]
fn a_clients_cut_off_depends_on_the_exit_status_and_both_calls_are_counted() {
    let home = Home::new();
    home.write("lines", numbered_lines(900));
    let run =
        |script: &str| home.run(&["run", "--client", "claude-code", "--", "sh", "-c", script], "").stdout;
    assert_eq!(run("cat lines"), numbered_lines(900));
    assert!(run("cat lines; false").starts_with("[freeboard]"));
    let row = &home.run(&["stats", "--format", "json"], "").json()["tools"][0];
    assert_eq!(
        json!([row["server"], row["name"], row["calls"], row["capped"]]),
        json!(["claude-code", "sh", 2, 1])
    );
}
