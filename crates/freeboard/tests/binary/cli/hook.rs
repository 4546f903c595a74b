//! `freeboard hook`, called as each agent calls it. `interop/agents` has the real agents do that.

#![cfg(target_os = "linux")]

use std::fs;

use serde_json::{Value, json};

use crate::support::{FREEBOARD, Home, Output, assert_contains, numbered_lines};

fn call(home: &Home, client: &str, payload: Value) -> Output {
    home.run(&["hook", "--client", client], payload.to_string()).assert_success()
}

fn failed_run() -> String {
    let passes = String::from_iter((0..3000).map(|number| format!("test case_{number} ... ok\n")));
    format!("{passes}error: the total is 1000, not 1001\n{passes}")
}

/// Runs `command` as Claude Code does after our `SessionStart` hook. Returns its status and what Claude Code reads.
fn run_in_claude_code(home: &Home, command: &str) -> (Option<i32>, String) {
    let start = r#"echo '{"hook_event_name":"SessionStart"}' | CLAUDE_ENV_FILE=env.sh freeboard hook --client claude-code"#;
    home.write("env.sh", "");
    home.shell(start).assert_success();
    let script =
        format!("{}\neval '{command}' && pwd -P > cwd", fs::read_to_string(home.path("env.sh")).unwrap());
    let path = home.write("claude-0/project/session/tasks/a.output", "");
    let output = fs::File::options().append(true).open(&path).unwrap();
    let status = home
        .command("bash")
        .args(["-c", &script])
        .stderr(output.try_clone().unwrap())
        .stdout(output)
        .status();
    (status.unwrap().code(), fs::read_to_string(path).unwrap())
}

#[test]
fn a_failure_in_claude_code_becomes_a_view_exactly_where_it_would_be_truncated() {
    let home = Home::new();
    home.write("log", failed_run());
    let (status, view) = run_in_claude_code(&home, "sh -c \"cat log; exit 3\"");
    assert_eq!(status, Some(3));
    assert_contains(&view, &["[freeboard] ", "Exit status 3.", "not 1001", " --client claude-code\n"]);
    let handle = view.split("freeboard read ").nth(1).unwrap().split(' ').next().unwrap();
    assert_eq!(home.stored_bytes(handle), failed_run().as_bytes());

    for (chars, is_view) in [(10_000, false), (10_001, true)] {
        home.write("log", "é".repeat(chars));
        assert_eq!(run_in_claude_code(&home, "cat log; false").1.starts_with("[freeboard]"), is_view);
    }
    assert_eq!(run_in_claude_code(&home, "cat log; grep -c nothing log").1, "é".repeat(10_001) + "0\n");
    assert_eq!(run_in_claude_code(&home, "set -x; exit 4"), (Some(4), "++ exit 4\n".into()));
    run_in_claude_code(&home, "exec >> own; cat log; false");
    assert_eq!(fs::read_to_string(home.path("own")).unwrap(), "é".repeat(10_001));
}

#[test]
fn output_of_which_claude_code_saved_only_the_start_is_said_to_be_incomplete() {
    let home = Home::new();
    let path = home.write("saved", numbered_lines(9000));
    let response =
        json!({"stdout": "", "isImage": false, "persistedOutputPath": path, "persistedOutputSize": 161_893});
    let payload = json!({"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "make"}, "tool_response": response});
    let output = &call(&home, "claude-code", payload).json()["hookSpecificOutput"]["updatedToolOutput"];
    assert_eq!(Vec::from_iter(output.as_object().unwrap().keys()), ["stdout", "isImage"]);
    assert_contains(
        output["stdout"].as_str().unwrap(),
        &["its last 1,000 bytes are gone", "Also saved to: "],
    );
}

#[test]
fn gemini_gets_its_own_frame_around_a_view_with_no_line_that_it_would_cut() {
    let home = Home::new();
    let rows = json!(Vec::from_iter((0..1300).map(|id| json!({"id": id, "a": [1]}))));
    let content = format!(
        "<untrusted_context>\nOutput: {rows:#}\nExit Code: 2\nProcess Group PGID: 7\n</untrusted_context>"
    );
    let payload = json!({
        "session_id": "../s",
        "cwd": home.path("project"),
        "transcript_path": home.path(".gemini/tmp/project/chats/s.json"),
        "tool_name": "run_shell_command",
        "tool_input": {"command": "curl x"},
        "tool_response": {"llmContent": content},
    });
    let reply = call(&home, "gemini", payload.clone()).json();
    let path = reply["hookSpecificOutput"]["tailToolCallRequest"]["args"]["file_path"].as_str().unwrap();
    assert!(path.contains("/project/tool-outputs/session----s/"), "{path}");
    let view = fs::read_to_string(path).unwrap();
    assert!(
        view.starts_with("<untrusted_context>\n[freeboard] ") && view.lines().all(|line| line.len() <= 2000)
    );
    let (untrusted, calls) =
        view.split_once("\nExit Code: 2\nProcess Group PGID: 7\n</untrusted_context>\n").unwrap();
    assert!(
        !untrusted.contains("freeboard read") && calls.lines().all(|line| line.contains(": freeboard read "))
    );
    assert_contains(&view, &["1,300 objects", "Exit status 2."]);

    for tools in [json!({"core": ["run_shell_command"]}), json!({"exclude": ["read_file"]})] {
        home.write("project/.gemini/settings.json", json!({"tools": tools}).to_string());
        assert_eq!(call(&home, "gemini", payload.clone()).stdout, "");
    }
}

#[test]
fn a_printed_source_file_gets_its_first_page_and_a_generated_one_an_outline() {
    let home = Home::new();
    let source =
        String::from_iter((0..3000).map(|number| format!("fn step_{number}() {{\n    run({number});\n}}\n")));
    let path = home.write("saved", &source);
    let view = |command: &str| {
        call(
            &home,
            "opencode",
            json!({"tool": "bash", "command": command, "path": path, "exit": 0, "output": ""}),
        )
        .stdout
    };
    assert_contains(&view("cat main.rs"), &["Lines 1-", "\nNext: ", &source[..10_000]]);
    assert_contains(&view("cargo expand"), &["It is source code"]);
}

#[test]
fn a_notice_that_a_command_printed_does_not_make_the_hook_read_a_file() {
    let home = Home::new();
    for (name, is_read) in [("1-copilot-tool-output-1.txt", true), ("secret.txt", false)] {
        let notice = format!(
            "Output too large to read at once (1 MB). Saved to: {}\n",
            home.write(name, failed_run()).display()
        );
        let payload = json!({"toolName": "bash", "toolResult": {"textResultForLlm": notice}});
        assert_eq!(call(&home, "copilot", payload).stdout.contains("not 1001"), is_read);
    }
}

#[test]
fn copilot_is_told_to_use_the_read_tool_unless_that_has_another_store() {
    let view = |home: &Home| {
        let saved = home.write("1-copilot-tool-output-1.txt", failed_run());
        let notice = format!("Output too large to read at once (1 MB). Saved to: {}\n", saved.display());
        let payload = json!({"toolName": "bash", "toolResult": {"textResultForLlm": notice}});
        let mut hook = home.command(FREEBOARD);
        hook.args(["hook", "--client", "copilot"]).env("TMPDIR", home.path("tmp"));
        Output::run(&mut hook, payload.to_string().as_bytes()).stdout
    };
    let home = Home::new();
    home.write("tmp/file", "");
    assert_contains(&view(&home), &["freeboard_read"]);
    let home = Home::new();
    home.write("tmp/file", "");
    home.write("store", "a file, so no folder can be made here");
    assert_contains(&view(&home), &["freeboard read ", " --store "]);
}

#[test]
fn a_store_that_cannot_be_written_gives_way_to_one_in_the_temporary_folder() {
    let home = Home::new();
    home.write("store", "a file, so no folder can be made here");
    let payload = json!({"tool": "bash", "path": home.write("saved", failed_run()), "output": ""});
    let mut hook = home.command(FREEBOARD);
    hook.args(["hook", "--client", "opencode"]).env("TMPDIR", home.path("tmp"));
    let view = Output::run(&mut hook, payload.to_string().as_bytes());
    assert_contains(&home.shell(view.suggestions()[0]).assert_success().stdout, &["... ok"]);
}

#[test]
fn a_read_that_needs_no_approval_neither_quotes_a_file_nor_reaches_a_new_bucket() {
    let home = Home::new();
    home.write(".env", "TOKEN=open sesame\n");
    let read = "CLAUDECODE=1 freeboard read aaaaaaaaaaaaaaaaaaaa";
    assert!(!home.shell(&format!("{read} --config .env")).stderr.contains("sesame"));
    let keys = "AWS_ACCESS_KEY_ID=dummy AWS_SECRET_ACCESS_KEY=dummy AWS_ENDPOINT_URL=http://127.0.0.1:1";
    home.shell(&format!("{keys} {read} --store s3://other/words")).assert_usage_error(&["FREEBOARD_STORE"]);
}
