//! `freeboard run`, which caps the output of a command.

#![cfg(unix)]

use crate::support::{Home, assert_contains, numbered_lines};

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
