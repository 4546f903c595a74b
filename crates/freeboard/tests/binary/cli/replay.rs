//! `freeboard replay`. A transcript is checked against `freeboard count` of the requests that it stands for.

use serde_json::{Value, json};

use crate::support::{Home, Output, assert_contains};

const MODEL: &str = "gpt-4o";

fn log(name: &str, lines: usize) -> String {
    (0..lines).map(|line| format!("{name} wrote row {line}\n")).collect()
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn replay(input: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    Home::new().run(&[&["replay", "-", "--format", "json"], flags].concat(), input).assert_success().json()
}

fn figure(report: &Value, key: &str) -> u64 {
    report[key].as_u64().unwrap()
}

fn notes(report: &Value) -> String {
    Vec::from_iter(report["notes"].as_array().unwrap().iter().map(|note| note.as_str().unwrap())).join("\n")
}

fn count(request: &Value, api: &str) -> u64 {
    let output = Home::new().run(&["count", "--request", "--api", api], request.to_string());
    figure(&output.assert_success().json(), "total")
}

/// Asserts that `transcript` stands for these requests. One without tools is played with an empty shell tool.
#[track_caller]
fn assert_requests(transcript: &str, (api, key): (&str, &str), requests: &[&[&Value]]) -> Value {
    let tools = json!([{"name": "shell", "description": ""}]);
    let sizes = requests.iter().map(|list| count(&json!({"model": MODEL, "tools": tools, key: list}), api));
    let report = replay(transcript, &[]);
    assert_eq!(
        (figure(&report, "requests"), figure(&report, "tokens_before")),
        (requests.len() as u64, sizes.sum())
    );
    report
}

/// The name and the number of results of each tool or command.
fn rows(report: &Value, key: &str) -> Vec<(String, u64)> {
    let rows = report[key].as_array().unwrap().iter();
    rows.map(|row| (row["name"].as_str().unwrap().into(), figure(row, "results"))).collect()
}

/// A request of Chat Completions, with a turn for each command and its output.
fn chat(turns: &[(&str, String)]) -> Value {
    let mut messages = vec![json!({"role": "user", "content": "Fix the build."})];
    for (id, (command, output)) in turns.iter().enumerate() {
        let function = json!({"name": "bash", "arguments": json!({"command": command}).to_string()});
        messages
            .push(json!({"role": "assistant", "tool_calls": [{"id": id.to_string(), "function": function}]}));
        messages.push(json!({"role": "tool", "tool_call_id": id.to_string(), "content": output}));
    }
    json!({"model": MODEL, "messages": messages})
}

fn builds(turns: usize) -> Vec<(&'static str, String)> {
    (0..turns).map(|turn| ("make", log(&format!("build {turn}"), 60))).collect()
}

#[test]
fn a_request_that_fits_is_the_sum_of_its_starts_and_is_billed_by_the_cache() {
    let turns = builds(2);
    for (model, write_price) in [(MODEL, 1.0), ("claude-sonnet-4-5", 1.25)] {
        let request = |len: usize| json!({"model": model, "messages": chat(&turns[..len])["messages"]});
        let [first, second, third] = [0, 1, 2].map(|len| count(&request(len), "chat"));
        let billed = (third as f64 * write_price + (first + second) as f64 * 0.1).round() as u64;
        let report = replay(request(2).to_string(), &[]);
        let keys =
            ["requests", "cuts", "capped", "tokens_before", "tokens_after", "billed_before", "billed_after"];
        let tokens = first + second + third;
        assert_eq!(keys.map(|key| figure(&report, key)), [3, 0, 0, tokens, tokens, billed, billed]);
    }
}

#[test]
fn cuts_are_those_that_fit_makes_turn_by_turn() {
    let (home, turns) = (Home::new(), builds(24));
    let (mut cuts, mut tokens) = (0, 0);
    for len in 0..=turns.len() {
        let fitted = home.run(&["fit", "--window", "5000"], chat(&turns[..len]).to_string()).assert_success();
        cuts += u64::from(fitted.stderr.contains("new=1"));
        tokens += count(&fitted.json(), "chat");
    }
    let report = replay(chat(&turns).to_string(), &["--window", "5000"]);
    // Handles differ from store to store, and so do their tokens.
    assert!(cuts > 2 && figure(&report, "cuts").abs_diff(cuts) <= 1, "{cuts} {report}");
    assert!(figure(&report, "tokens_after").abs_diff(tokens) < tokens / 20, "{tokens} {report}");
}

#[test]
fn it_says_when_cuts_cost_more_and_when_nothing_fits() {
    let request = chat(&builds(10)).to_string();
    let report = replay(&request, &["--window", "5500", "--reserve", "1000"]);
    assert_eq!(["cuts", "most_stubs", "turns_removed"].map(|key| figure(&report, key)), [1, 6, 0]);
    assert!(figure(&report, "tokens_after") < figure(&report, "tokens_before"));
    assert!(figure(&report, "billed_after") > figure(&report, "billed_before"));
    let text = |flags: &[&str]| {
        Home::new().run(&[&["replay", "-"], flags].concat(), &request).assert_success().stdout
    };
    let said =
        ["Cut: 1 time", "would have cost more", "cannot know what the agent would have done differently"];
    assert_contains(&text(&["--window", "5500", "--reserve", "1000"]), &said);
    assert_contains(&text(&["--window", "8"]), &["Too large even after a cut: 11 requests"]);
    assert_contains(
        &text(&["--model", "house"]),
        &["The window of \"house\" is not known. Give it with --window."],
    );
}

#[test]
fn results_are_capped_by_the_settings_and_add_up_by_command() {
    let request = chat(&[
        ("cd 'my app' && RUST_LOG=1 timeout 60 cargo test -q 2>&1 | tail", log("test", 3000)),
        ("bash -lc \"/usr/bin/git diff secret.txt\"", log("diff", 300)),
        ("# again\ncargo test", log("test", 3)),
        ("python3 -m pytest <<'END'\nit's\nEND", log("py", 1)),
    ]);
    let report = replay(request.to_string(), &[]);
    assert_eq!(rows(&report, "tools"), [("bash".into(), 4)]);
    assert_eq!(
        rows(&report, "commands"),
        [("cargo test".into(), 2), ("git diff".into(), 1), ("python3 -m pytest".into(), 1)]
    );
    let tests = &report["commands"][0];
    let tokens = Home::new().run(&["count"], log("test", 3000)).stdout;
    assert_eq!((figure(tests, "capped"), figure(tests, "largest")), (1, tokens.trim().parse().unwrap()));
    let saved = figure(tests, "tokens_before") - figure(tests, "tokens_after");
    assert_eq!(figure(&report, "tokens_before") - figure(&report, "tokens_after"), 4 * saved);
    for (flags, capped) in [(&["--max-tokens", "500"][..], 2), (&["--no-cap"], 0), (&["--exempt", "bash"], 0)]
    {
        assert_eq!(figure(&replay(request.to_string(), flags), "capped"), capped, "{flags:?}");
    }
}

fn says(role: &str, text: &str) -> Value {
    json!({"role": role, "content": [{"type": "text", "text": text}]})
}

fn tool_use(id: &str, command: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}})
}

fn tool_result(id: &str, text: &str) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": text})
}

/// A row of Claude Code. It is the user's unless it is part of a `reply`.
fn row(id: &str, parent: Option<&str>, reply: Option<&str>, block: &Value) -> Value {
    let kind = if reply.is_some() { "assistant" } else { "user" };
    json!({"parentUuid": parent, "uuid": id, "type": kind, "message": {"id": reply, "model": MODEL, "content": [block]}})
}

/// Two parallel calls, and a last reply.
fn claude_code_rows() -> Vec<Value> {
    vec![
        row("1", None, None, &json!({"type": "text", "text": "Grüße, fix it."})),
        row("2", Some("1"), Some("a"), &tool_use("x", "make")),
        row("3", Some("2"), Some("a"), &tool_use("y", "ls")),
        row("4", Some("2"), None, &tool_result("x", &log("make", 50))),
        row("5", Some("3"), None, &tool_result("y", &log("ls", 20))),
        row("6", Some("5"), Some("b"), &json!({"type": "text", "text": "Fixed."})),
    ]
}

#[test]
fn claude_code_with_parallel_calls_a_rewind_a_subagent_and_a_compaction() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let aside = |mut row: Value| {
        row["isSidechain"] = true.into();
        row
    };
    let preserved = json!({"preservedMessages": {"anchorUuid": "14", "uuids": ["2", "3", "4", "5"]}});
    let mut records = claude_code_rows();
    records.extend([
        row("7", Some("6"), None, &text("Now the wrong thing, at some length.")),
        row("8", Some("7"), Some("c"), &text("Done.")),
        aside(row("9", None, None, &text("Look around."))),
        aside(row("10", Some("9"), Some("d"), &text("Seen."))),
        row("11", Some("6"), None, &text("Now the docs.")),
        row("12", Some("11"), Some("e"), &text("Done.")),
        json!({"parentUuid": null, "uuid": "13", "type": "system", "compactMetadata": preserved}),
        row("14", Some("13"), None, &text("So far, so good.")),
        row("15", Some("14"), Some("f"), &text("Done.")),
        json!({"parentUuid": "15", "uuid": "16", "type": "assistant", "message": {"model": "<synthetic>"}}),
    ]);
    let (task, fixed) = (says("user", "Grüße, fix it."), says("assistant", "Fixed."));
    let calls = json!({"role": "assistant", "content": [tool_use("x", "make"), tool_use("y", "ls")]});
    let results = json!({"role": "user", "content": [tool_result("x", &log("make", 50)), tool_result("y", &log("ls", 20))]});
    let requests: [&[&Value]; 6] = [
        &[&task],
        &[&task, &calls, &results],
        &[&task, &calls, &results, &fixed, &says("user", "Now the wrong thing, at some length.")],
        &[&says("user", "Look around.")],
        &[&task, &calls, &results, &fixed, &says("user", "Now the docs.")],
        &[&says("user", "So far, so good."), &calls, &results],
    ];
    let report = assert_requests(&lines(&records), ("anthropic", "messages"), &requests);
    assert_eq!(rows(&report, "commands"), [("make".into(), 1), ("ls".into(), 1)]);
}

fn codex_item(item: &Value) -> Value {
    json!({"type": "response_item", "payload": item})
}

#[test]
fn codex_with_a_rollback_and_a_compaction() {
    let started = json!({"type": "event_msg", "payload": {"type": "task_started"}});
    let call = json!({"type": "function_call", "call_id": "x", "name": "shell", "arguments": r#"{"command":["bash","-lc","npm test"]}"#});
    let output = json!({"type": "function_call_output", "call_id": "x", "output": log("npm", 30)});
    let [task, wrong, right, summary] =
        ["Fix it.", "Do the wrong thing.", "Go on.", "So far."].map(|text| says("user", text));
    let reply = says("assistant", "Yes.");
    let mut records = vec![json!({"type": "turn_context", "payload": {"model": MODEL}}), started.clone()];
    records.extend([&task, &reply, &call, &output, &reply].map(codex_item));
    records.extend([started, codex_item(&wrong), codex_item(&reply)]);
    records.push(json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}));
    records.extend([&right, &call, &output, &says("assistant", "So far.")].map(codex_item));
    records.push(json!({"type": "compacted", "payload": {"message": "So far.", "replacement_history": [task, summary]}}));
    records.push(codex_item(&reply));
    let requests: [&[&Value]; 5] = [
        &[&task],
        &[&task, &reply, &call, &output],
        &[&task, &reply, &call, &output, &reply, &wrong],
        &[&task, &reply, &call, &output, &reply, &right],
        &[&task, &summary],
    ];
    let report = assert_requests(&lines(&records), ("responses", "input"), &requests);
    assert_eq!(rows(&report, "commands"), [("npm test".into(), 1)]);

    let request = json!({"model": MODEL, "input": [task, reply, call, output]});
    assert_eq!(figure(&replay(request.to_string(), &[]), "requests"), 2);
}

#[test]
fn gemini_cli_as_changes_and_as_one_document() {
    let call = json!({"id": "x", "name": "run_shell_command", "args": {"command": "ls"}});
    let response = json!({"functionResponse": {"id": "x", "name": "run_shell_command", "response": {"output": log("ls", 30)}}});
    let user = |id: &str, content: Value| json!({"id": id, "type": "user", "content": content});
    let reply = |id: &str| json!({"id": id, "type": "gemini", "content": "Yes.", "model": MODEL});
    let mut calling = reply("2");
    calling["toolCalls"] = json!([call]);
    calling["toolCalls"][0]["result"] = json!([response]);
    let content = |role: &str, parts: Value| json!({"role": role, "parts": parts});
    let [task, summary] =
        ["Fix it.", "So far, so good."].map(|text| content("user", json!([{"text": text}])));
    let calls = content("model", json!([{"text": "Yes."}, {"functionCall": call}]));
    let results = content("user", json!([response]));

    let document = json!({"projectHash": "p", "messages": [user("1", json!("Fix it.")), calling, {"id": "i", "type": "info", "content": "Hello"}, reply("4")]});
    let requests: [&[&Value]; 4] =
        [&[&task], &[&task, &calls, &results], &[&summary, &calls, &results], &[&summary]];
    assert_requests(&format!("{document:#}"), ("gemini", "contents"), &requests[..2]);
    let records = [
        json!({"projectHash": "p"}),
        user("1", json!([{"text": "Fix it."}])),
        reply("2"),
        calling,
        user("3", json!([response])),
        reply("4"),
        user("5", json!([{"text": "So far, so good."}])),
        json!({"$patch": {"removeIds": ["1", "4"], "orderIds": ["5", "2", "3"]}}),
        reply("6"),
        json!({"$rewindTo": "2"}),
        reply("7"),
    ];
    let report = assert_requests(&lines(&records), ("gemini", "contents"), &requests);
    assert_eq!(rows(&report, "commands"), [("ls".into(), 1)]);

    let request = json!({"contents": [task, calls, results]});
    assert_eq!(rows(&replay(request.to_string(), &[]), "tools"), [("run_shell_command".into(), 1)]);
}

#[test]
fn opencode_with_a_cleared_result_and_a_compaction() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let user = |part: Value| json!({"info": {"role": "user"}, "parts": [part]});
    let reply = |time: u32, part: Value| json!({"info": {"role": "assistant", "modelID": MODEL, "time": {"created": time}}, "parts": [part]});
    let state = json!({"input": {"command": "ls"}, "output": log("ls", 30), "time": {"compacted": 25}});
    let messages = [
        user(text("Fix it.")),
        reply(10, json!({"type": "tool", "tool": "Bash", "callID": "x", "state": state})),
        reply(20, text("Yes.")),
        user(text("Go on.")),
        reply(30, text("Yes.")),
        user(json!({"type": "compaction"})),
        json!({"info": {"role": "assistant", "summary": true}, "parts": [text("So far.")]}),
        user(text("Go on.")),
        reply(50, text("Yes.")),
    ];
    let (task, more, yes) = (says("user", "Fix it."), says("user", "Go on."), says("assistant", "Yes."));
    let call = json!({"role": "assistant", "content": [tool_use("x", "ls")]});
    let result = |text: &str| json!({"role": "user", "content": [tool_result("x", text)]});
    let requests: [&[&Value]; 4] = [
        &[&task],
        &[&task, &call, &result(&log("ls", 30))],
        &[&task, &call, &result("[This old result was cleared]"), &yes, &more],
        &[&says("user", "Sum up the work so far."), &says("assistant", "So far."), &more],
    ];
    let export = json!({"info": {"id": "ses_1"}, "messages": messages});
    let report = assert_requests(&format!("{export:#}"), ("anthropic", "messages"), &requests);
    assert_eq!(rows(&report, "commands"), [("ls".into(), 1)]);
}

#[test]
fn a_prompt_that_is_not_written_down_takes_its_size_from_the_providers_count() {
    let mut records = claude_code_rows();
    records.truncate(2);
    assert_contains(
        &notes(&replay(lines(&records), &[])),
        &["tools of 1 request are not in the transcripts"],
    );
    records[1]["message"]["usage"] = json!({"input_tokens": 2000, "cache_read_input_tokens": 7000});
    for model in [MODEL, "claude-sonnet-4-5"] {
        let report = replay(lines(&records), &["--model", model]);
        assert!(figure(&report, "tokens_before").abs_diff(9000) < 20, "{report}");
        assert_contains(&notes(&report), &["lacks the system prompt", "it is 9,000"]);
    }
}

#[test]
fn the_way_a_file_was_saved_changes_nothing_and_damage_is_noted() {
    for text in [lines(&claude_code_rows()), format!("{:#}\n", chat(&builds(2)))] {
        let plain = replay(&text, &[]);
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(replay(&marked, &[]), plain);
        assert_eq!(replay(Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes)), &[]), plain);
    }
    let whole = lines(&claude_code_rows());
    assert_eq!(replay(json!(claude_code_rows()).to_string(), &[]), replay(&whole, &[]));
    let damaged = whole.replacen('\n', "\n\0\0\0\n\n", 1) + r#"{"parentUuid":"6","mess"#;
    let report = replay(damaged, &[]);
    assert_eq!(report["tokens_before"], replay(&whole, &[])["tokens_before"]);
    assert_contains(&notes(&report), &["Skipped 2 damaged lines of standard input: line 2, line 9."]);

    // The rows after a lost one still have all before it.
    let report = replay(whole.replace(r#""uuid":"5""#, "\"uuid\":"), &[]);
    assert_eq!((figure(&report, "requests"), rows(&report, "commands")), (2, vec![("make".into(), 1)]));
}

#[test]
fn what_cannot_be_replayed_is_refused_with_the_cause() {
    let home = Home::new();
    let run = |input: &[u8]| home.run(&["replay", "-"], input);
    run(b" \n").assert_usage_error(&["standard input", "empty"]);
    run(b"\x28\xb5\x2f\xfd").assert_usage_error(&["compressed", "Decompress"]);
    run(b"{\"a\":1}").assert_usage_error(&["not a transcript of Claude Code", "no list of messages"]);
    run(&chat(&builds(1)).to_string().as_bytes()[..200]).assert_usage_error(&["whole JSON body"]);
    run(b"{\"messages\":[]}").assert_usage_error(&["found no request"]);
    home.run(&["replay", "gone.json"], "").assert_usage_error(&["cannot read gone.json"]);
    home.run(&["replay"], "").assert_usage_error(&["found no session", "Name a transcript"]);
}

#[test]
fn it_finds_the_agents_transcripts_counts_a_copy_once_and_writes_nothing() {
    let home = Home::new();
    let mut resumed = claude_code_rows();
    home.write(".claude/projects/app/a.jsonl", lines(&resumed));
    resumed.push(row("7", Some("6"), None, &json!({"type": "text", "text": "More."})));
    resumed.push(row("8", Some("7"), Some("c"), &json!({"type": "text", "text": "Done."})));
    home.write(".claude/projects/app/b.jsonl", lines(&resumed));
    home.write(".claude/projects/app/notes.jsonl", "{}\n");
    home.write(
        ".codex/sessions/2026/rollout-c.jsonl",
        lines(&[says("user", "Go."), says("assistant", "Yes.")].each_ref().map(codex_item)),
    );
    home.write(
        ".gemini/tmp/app/chats/session-d.jsonl",
        lines(&[json!({"id": "1", "type": "gemini", "model": MODEL})]),
    );
    home.write(".local/share/opencode/opencode.db", "");
    let files = home.files("");
    let run = |flags: &[&str]| {
        let mut command = home.command(env!("CARGO_BIN_EXE_freeboard"));
        command.env("PATH", "").args(["replay", "--format", "json", "--max-tokens", "200"]).args(flags);
        let output = Output::run(&mut command, b"").assert_success();
        assert_eq!(output.stderr, "");
        output.json()
    };
    let report = run(&[]);
    assert_eq!(["requests", "results", "capped"].map(|key| figure(&report, key)), [5, 2, 1]);
    let skipped = [
        "notes.jsonl: it is not a transcript",
        "Skipped OpenCode's sessions",
        "not on the PATH",
        "opencode export",
    ];
    assert_contains(&notes(&report), &skipped);
    assert_eq!(run(&["--last", "1"])["sessions"][0]["agent"], "Gemini CLI");
    assert_eq!(figure(&run(&[".claude"]), "requests"), 3);
    assert_eq!(home.files(""), files);
}

#[test]
fn the_page_has_a_chart_and_names_stay_text() {
    let request = chat(&builds(12)).to_string().replace("bash", "<script>\\u001b[2Jbash");
    let run = |format| {
        Home::new()
            .run(&["replay", "-", "--window", "4000", "--format", format], &request)
            .assert_success()
            .stdout
    };
    let page = run("html");
    assert_contains(&page, &["&lt;script&gt;", "cannot know", "request 13"]);
    let points =
        page.split("points=\"").skip(1).map(|rest| rest.split('"').next().unwrap().split(' ').count());
    assert_eq!(Vec::from_iter(points), [13; 3]);
    assert!(!page.contains("<script") && !run("table").contains('\u{1b}'));
}
