//! `freeboard cap` and `freeboard read` in a shell pipeline.

use serde_json::json;

use crate::support::{FREEBOARD, Home, Output, assert_contains, numbered_lines, order, orders, tokens};

#[test]
fn input_that_fits_passes_through_unchanged() {
    let home = Home::new();
    for input in [&b""[..], b"no line break", b"caf\xe9\r\n\0"] {
        assert_eq!(home.run(&["cap"], input).assert_success().stdout_bytes, input);
    }
    assert!(!home.path("store").exists());
}

#[test]
fn bytes_that_are_not_utf8_are_stored_as_they_are_and_shown_with_a_note() {
    let home = Home::new();
    let input = b"caf\xe9 au lait\n".repeat(9000);
    let view = home.run(&["cap"], &input).assert_success();
    assert_contains(
        str::from_utf8(&view.stdout_bytes).unwrap(),
        &["117,000 bytes in 9,000 lines", "not UTF-8", "caf\u{fffd} au lait"],
    );
    assert_eq!(home.stored_bytes(view.handle()), input);
    assert_contains(
        &home.run(&["read", view.handle(), "--lines", "2"], "").stdout,
        &["not UTF-8", "caf\u{fffd} au lait\n"],
    );
}

#[test]
fn read_prints_bare_data_that_a_script_can_parse() {
    let home = Home::new();
    let view = home.run(&["cap"], format!("\u{feff}{}\r\n", orders(2000)));
    assert_eq!(
        home.run(&["read", view.handle(), "--jq", ".page.orders[-1]"], "").stdout,
        format!("{}\n", order(1999))
    );
    home.run(&["read", view.handle(), "--jq", ".curser"], "")
        .assert_usage_error(&["Nearest: \"cursor\"", "freeboard read"]);
}

#[cfg(unix)]
#[test]
fn suggested_commands_run_in_a_shell_with_the_same_store_and_budget() {
    let home = Home::new();
    let document = json!({"it's $(touch planted) `x` \"q\"\n": orders(500)["page"]["orders"]});
    let view = home
        .run(&["cap", "--store", "my store", "--max-tokens", "600"], document.to_string())
        .assert_success();
    assert!(view.suggestions().len() >= 2);
    for command in view.suggestions() {
        let answer = home.shell(&format!("cd / && {command}")).assert_success();
        assert!(answer.stdout.contains("open") && tokens(&answer.stdout) <= 600, "{command}");
    }
    assert!(!home.path("planted").exists());
}

#[cfg(unix)]
#[test]
fn suggested_commands_use_the_full_path_when_freeboard_is_not_on_the_path() {
    let home = Home::new();
    let view = Output::run(
        home.command(FREEBOARD).env("PATH", "/nowhere").arg("cap"),
        numbered_lines(9000).as_bytes(),
    );
    let command = view.stdout.lines().find_map(|line| line.strip_prefix("Next: ")).unwrap();
    home.shell(&format!("PATH=/nowhere; {command}")).assert_success();
}

#[cfg(unix)]
#[test]
fn suggested_commands_work_on_keys_that_are_not_utf8() {
    let home = Home::new();
    let text = orders(3000).to_string().replace("orders", "ord?rs").replace("state", "st?te");
    let latin: Vec<_> = text.bytes().map(|byte| if byte == b'?' { 0xe4 } else { byte }).collect();
    let view = home.run(&["cap"], latin).assert_success();
    let answers: String =
        view.suggestions().iter().map(|command| home.shell(command).assert_success().stdout).collect();
    assert_contains(&answers, &["parcel 0 sent", r#""n":1500"#]);
}

#[test]
fn a_lone_byte_order_mark_gets_a_view_with_a_valid_suggestion() {
    let home = Home::new();
    let store = freeboard_store::Store::new(home.path("store"), 1 << 20);
    let handle = store.put(&[b"\xfe\xff"], &freeboard_store::Origin::new("tool", "")).remove(0).unwrap();
    assert_contains(
        &home.run(&["read", handle.as_str()], "").assert_success().stdout,
        &["2 bytes", "--lines 1-"],
    );
}
