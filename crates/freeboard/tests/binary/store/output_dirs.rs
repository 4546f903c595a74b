//! `--output-dir`: keeping a server's output directory within a budget.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::support::{
    FREEBOARD, Home, StdioProxy, assert_contains, eventually, numbered_lines, text_block, text_result,
    wait_for_mtime_tick,
};

/// Starts a proxy that keeps the directory `out` within `max_size`.
fn start_pruning_proxy(home: &Home, max_size: &str, flags: &[&str]) -> StdioProxy {
    StdioProxy::start(home, &[&["--output-dir", "out", "--output-max-size", max_size], flags].concat())
}

/// One call, in which the server writes files of 1,000 bytes.
fn download(home: &Home, proxy: &mut StdioProxy, names: &[&str]) {
    wait_for_mtime_tick();
    let id = proxy.begin_call("download");
    for name in names {
        home.write_aged(&format!("out/{name}"), 1000, 0);
    }
    // Elsewhere the clock that stamps files cannot be read, so the next listing is dated a tick early.
    if !cfg!(target_os = "linux") {
        wait_for_mtime_tick();
    }
    proxy.answer(id, "result", &text_result("Saved."));
}

/// Waits for pruning, and asserts that exactly `names` are left.
#[track_caller]
fn assert_pruned_to(home: &Home, names: &[&str]) {
    eventually(|| home.files("out").len() <= names.len());
    wait_for_mtime_tick();
    assert_eq!(home.files("out"), names);
}

/// Asserts that exactly `names` survive when another process prunes to a budget of one byte.
#[track_caller]
fn assert_protected(home: &Home, names: &[&str]) {
    home.run(&["prune", "out", "--max-size", "1", "--store", "another"], "").assert_success();
    assert_eq!(home.files("out"), names);
}

#[test]
fn the_oldest_files_are_removed_after_each_response_and_logged() {
    let home = Home::new();
    let mut proxy = start_pruning_proxy(&home, "3KB", &[]);
    for name in ["a/0", "b/1", "a/2", "b/3", "b/4"] {
        download(&home, &mut proxy, &[name]);
    }
    assert_pruned_to(&home, &["a/2", "b/3", "b/4"]);
    let id = proxy.begin_call("download");
    home.write_aged("out/5", 1000, 0);
    proxy.answer(id, "error", &json!({"code": 1, "message": "failed halfway"}));
    assert!(proxy.disconnect().success());
    assert_eq!(home.files("out"), ["5", "b/3", "b/4"], "the last pass ends before exit");
    assert!(!home.path("out/a").exists());
    eventually(|| proxy.log().matches("freeboard: removed ").count() == 3);
}

#[test]
fn files_of_the_latest_call_are_kept_whatever_their_mtime() {
    let home = Home::new();
    home.write_aged("staged/archive/old", 1000, 400);
    home.write_aged("staged/moved", 1000, 400);
    let mut proxy = start_pruning_proxy(&home, "1500", &[]);
    download(&home, &mut proxy, &["earlier", "rewritten"]);
    wait_for_mtime_tick();
    let id = proxy.begin_call("unpack");
    home.write_aged("out/backdated", 1000, 400);
    home.write_aged("out/rewritten", 1000, 400);
    for name in ["archive", "moved"] {
        std::fs::rename(home.path("staged").join(name), home.path("out").join(name)).unwrap();
    }
    proxy.answer(id, "result", &text_result("Unpacked."));
    assert_pruned_to(&home, &["archive/old", "backdated", "moved", "rewritten"]);
    // A read does not reach the server, so the latest call stays the same.
    proxy.call_read_tool(&json!({}));
    assert_protected(&home, &["archive/old", "backdated", "moved", "rewritten"]);
    download(&home, &mut proxy, &["next"]);
    assert_pruned_to(&home, &["next"]);
    assert_eq!(proxy.log().matches("stays over its budget").count(), 1);
}

#[test]
fn in_flight_and_overlapping_calls_keep_their_files() {
    let home = Home::new();
    let mut proxy = start_pruning_proxy(&home, "1000", &[]);
    download(&home, &mut proxy, &["before"]);
    wait_for_mtime_tick();
    let first = proxy.begin_call("slow");
    home.write_aged("out/first", 1000, 9);
    wait_for_mtime_tick();
    let second = proxy.begin_call("slow");
    home.write_aged("out/second", 1000, 9);
    assert_protected(&home, &["before", "first", "second"]);
    proxy.answer(first, "result", &text_result("Done."));
    assert_pruned_to(&home, &["first", "second"]);
    proxy.answer(second, "result", &text_result("Done."));
    assert_protected(&home, &["first", "second"]);
    download(&home, &mut proxy, &["after"]);
    assert_pruned_to(&home, &["after"]);
}

#[test]
fn a_task_is_in_flight_until_its_result_is_fetched() {
    let home = Home::new();
    let mut proxy = start_pruning_proxy(&home, "1000", &[]);
    proxy.exchange("tools/call", json!({"name": "render"}), &json!({"task": {"taskId": "t"}}));
    wait_for_mtime_tick();
    home.write_aged("out/frame", 1000, 9);
    download(&home, &mut proxy, &["meanwhile"]);
    proxy.exchange("tasks/get", json!({"taskId": "t"}), &json!({"taskId": "t", "status": "completed"}));
    proxy.exchange("tasks/result", json!({"taskId": "t"}), &text_result("Rendered."));
    assert_protected(&home, &["frame", "meanwhile"]);
    download(&home, &mut proxy, &["after"]);
    assert_pruned_to(&home, &["after"]);
}

#[test]
fn files_named_in_the_latest_response_are_kept() {
    let home = Home::new();
    let mut proxy = start_pruning_proxy(&home, "1", &[]);
    let named =
        ["absolute", "bare.png", "in capped text.pdf", "run2/shot.png", "uri é.txt", "windows/file", "写真"];
    download(&home, &mut proxy, &[&named[..], &["run1/shot.png", "shot.png", "unnamed"]].concat());
    wait_for_mtime_tick();
    let text = format!(
        "{}Saved to {}. See [it](../../out/run2/shot.png), `bare.png` and in capped text.pdf, out\\windows\\file, out/写真。\n{0}",
        numbered_lines(9000),
        home.path("out/absolute").display()
    );
    proxy.call_returning(&json!({"content": [text_block(&text), {"type": "resource_link", "name": "n", "uri": "file:///mnt/out/uri%20%C3%A9.txt"}]}));
    assert_pruned_to(&home, &named);
    assert_protected(&home, &named);
}

#[test]
fn another_process_respects_pins_and_calls_until_their_owner_exits() {
    let home = Home::new();
    let mut one = start_pruning_proxy(&home, "1", &["--pin", "*.log"]);
    let mut two = start_pruning_proxy(&home, "1", &[]);
    download(&home, &mut one, &["run.log", "stale"]);
    download(&home, &mut one, &["ones"]);
    download(&home, &mut two, &["twos"]);
    assert_pruned_to(&home, &["ones", "run.log", "twos"]);
    wait_for_mtime_tick();
    home.write_aged("out/of no call", 1000, 0);
    assert_protected(&home, &["ones", "run.log", "twos"]);
    one.process.kill().unwrap();
    one.process.wait().unwrap();
    assert_protected(&home, &["twos"]);
    assert_eq!(home.files(".local/state/freeboard/v1/leases").len(), 2, "the dead one's lease is collected");
}

#[test]
fn two_processes_do_not_evict_twice() {
    let home = Home::new();
    let mut proxies = [0, 1].map(|_| start_pruning_proxy(&home, "100KB", &[]));
    for number in 0..600 {
        home.write_aged(&format!("out/{number:03}"), 1000, 600 - number);
    }
    wait_for_mtime_tick();
    let ids = proxies.each_mut().map(|proxy| proxy.begin_call("look"));
    for (proxy, id) in proxies.iter_mut().zip(ids) {
        proxy.server_send(json!({"jsonrpc": "2.0", "id": id, "result": text_result("Seen.")}));
    }
    for proxy in &mut proxies {
        proxy.client_receive();
        proxy.disconnect();
    }
    assert_eq!(home.files("out"), (500..600).map(|number| number.to_string()).collect::<Vec<_>>());
}

#[test]
fn preexisting_files_are_kept_until_adopted() {
    let home = Home::new();
    home.write_aged("out/notes", 9000, 9);
    let mut proxy = start_pruning_proxy(&home, "2000", &[]);
    eventually(|| proxy.log().contains("had 1 file (8.8 KiB)") && proxy.log().contains("--adopt"));
    // As an editor saves it.
    home.write_aged("draft", 9000, 8);
    std::fs::rename(home.path("draft"), home.path("out/notes")).unwrap();
    download(&home, &mut proxy, &["a", "b"]);
    proxy.disconnect();
    assert_eq!(home.files("out"), ["a", "b", "notes"]);

    home.write_aged("out/a", 1000, 1);
    home.write_aged("out/between watches", 1000, 5);
    download(&home, &mut start_pruning_proxy(&home, "2000", &[]), &["c"]);
    assert_eq!(home.files("out"), ["b", "c", "notes"]);

    start_pruning_proxy(&home, "2000", &["--adopt"]).disconnect();
    download(&home, &mut start_pruning_proxy(&home, "2000", &[]), &[]);
    assert_eq!(home.files("out"), ["b", "c"]);
}

#[test]
fn a_directory_replaced_at_the_same_path_counts_as_new() {
    let home = Home::new();
    start_pruning_proxy(&home, "1", &[]).disconnect();
    home.write_aged("mine/notes", 1000, 9);
    std::fs::rename(home.path("out"), home.path("was-out")).unwrap();
    std::fs::rename(home.path("mine"), home.path("out")).unwrap();
    download(&home, &mut start_pruning_proxy(&home, "1", &[]), &[]);
    assert_eq!(home.files("out"), ["notes"]);
}

#[test]
fn pruning_recovers_when_its_state_or_directory_is_deleted() {
    let home = Home::new();
    home.write_aged("out/notes", 1000, 9);
    let mut proxy = start_pruning_proxy(&home, "1", &[]);
    download(&home, &mut proxy, &["old", "clone/.git/HEAD", "clone/source"]);
    eventually(|| proxy.log().contains("stays over"));
    std::fs::remove_dir_all(home.path(".local")).unwrap();
    download(&home, &mut proxy, &["new"]);
    assert_pruned_to(&home, &["clone/.git/HEAD", "clone/source", "new", "notes"]);

    std::fs::remove_dir_all(home.path("out")).unwrap();
    download(&home, &mut proxy, &["one"]);
    download(&home, &mut proxy, &["two"]);
    assert_pruned_to(&home, &["two"]);
}

#[test]
fn the_config_file_sets_several_directories() {
    let home = Home::new();
    home.write("etc/c.toml", "[[output]]\ndir = '../out/a'\nmax_size = '2KB'\n[[output]]\ndir = '~/out/b'\nmax_size = 1\npin = ['1']\n");
    let mut proxy = StdioProxy::start(&home, &["--config", "etc/c.toml"]);
    for number in 1..=3 {
        download(&home, &mut proxy, &[&format!("a/{number}"), &format!("b/{number}")]);
    }
    assert_pruned_to(&home, &["a/2", "a/3", "b/1", "b/3"]);
}

#[test]
fn output_dir_and_output_max_size_require_each_other() {
    let home = Home::new();
    home.run(&["mcp", "--output-max-size", "1MB"], "").assert_usage_error(&["needs a folder"]);
    home.run(&["mcp", "--output-dir", "out"], "").assert_usage_error(&["needs a budget"]);
    home.run(&["mcp", "--output-dir", "out", "--output-max-size", "0"], "")
        .assert_usage_error(&["size of 0"]);
}

#[test]
fn without_a_state_directory_calls_work_and_nothing_is_removed() {
    let home = Home::new();
    home.write("file", "");
    let mut proxy = start_pruning_proxy(&home, "1", &["--state-dir", "file/state"]);
    download(&home, &mut proxy, &["one"]);
    download(&home, &mut proxy, &["two"]);
    proxy.disconnect();
    assert_eq!(home.files("out"), ["one", "two"]);
    assert_contains(&proxy.log(), &["NOT kept within their budget", "--state-dir"]);
}

#[test]
fn a_preexisting_file_is_kept_after_being_renamed_and_replaced() {
    let home = Home::new();
    home.write_aged("out/mine/thesis", 900, 9);
    let mut proxy = start_pruning_proxy(&home, "1000", &[]);
    download(&home, &mut proxy, &["0"]);
    std::fs::rename(home.path("out/mine"), home.path("out/moved")).unwrap();
    download(&home, &mut proxy, &["1"]);
    assert_pruned_to(&home, &["1", "moved/thesis"]);
    home.write_aged("saved", 900, 9);
    std::fs::rename(home.path("saved"), home.path("out/moved/thesis")).unwrap();
    download(&home, &mut proxy, &["2"]);
    download(&home, &mut proxy, &["3"]);
    assert_pruned_to(&home, &["3", "moved/thesis"]);
}

/// Replaces the file `from` as an editor does, and then renames it.
fn save_and_rename(home: &Home, from: &str, to: &str) {
    home.write_aged("out/draft", 900, 9);
    std::fs::rename(home.path("out/draft"), home.path("out").join(from)).unwrap();
    std::fs::rename(home.path("out").join(from), home.path("out").join(to)).unwrap();
}

#[test]
fn a_file_that_is_saved_and_renamed_between_calls_or_watches_stays_protected() {
    let home = Home::new();
    home.write_aged("out/notes", 900, 9);
    let mut proxy = start_pruning_proxy(&home, "1000", &[]);
    download(&home, &mut proxy, &["0"]);
    wait_for_mtime_tick();
    save_and_rename(&home, "notes", "second");
    let id = proxy.begin_call("download");
    home.write_aged("out/1", 1000, 0);
    proxy.answer(id, "result", &text_result("Saved."));
    download(&home, &mut proxy, &["2"]);
    assert_pruned_to(&home, &["2", "second"]);
    proxy.disconnect();

    wait_for_mtime_tick();
    save_and_rename(&home, "second", "third");
    download(&home, &mut start_pruning_proxy(&home, "1000", &[]), &["3"]);
    assert_eq!(home.files("out"), ["3", "third"]);
}

#[test]
fn other_files_inherit_no_protection() {
    let home = Home::new();
    home.write_aged("out/notes", 900, 9);
    let mut proxy = start_pruning_proxy(&home, "1000", &[]);
    save_and_rename(&home, "notes", "notes");
    home.write_aged("out/while none vanished", 1000, 5);
    download(&home, &mut proxy, &["0"]);
    assert_pruned_to(&home, &["0", "notes"]);

    std::fs::remove_file(home.path("out/notes")).unwrap();
    download(&home, &mut proxy, &["during a call"]);
    assert_pruned_to(&home, &["during a call"]);
    home.write_aged("out/long after", 1000, 5);
    download(&home, &mut proxy, &["1"]);
    assert_pruned_to(&home, &["1"]);
}

#[test]
fn an_unfetched_task_does_not_protect_later_files() {
    let home = Home::new();
    let mut proxy = start_pruning_proxy(&home, "1000", &[]);
    proxy.exchange("tools/call", json!({"name": "render"}), &json!({"task": {"taskId": "t"}}));
    proxy.exchange("tasks/get", json!({"taskId": "t"}), &json!({"taskId": "t", "status": "completed"}));
    for name in ["1", "2", "3", "4", "5"] {
        download(&home, &mut proxy, &[name]);
    }
    assert_pruned_to(&home, &["5"]);
}

#[test]
fn a_file_name_is_recognized_between_non_ascii_punctuation() {
    let home = Home::new();
    let mut proxy = start_pruning_proxy(&home, "1", &[]);
    download(&home, &mut proxy, &["a.png", "b.png", "other.png", "写真.png"]);
    wait_for_mtime_tick();
    proxy.call_returning_text("Saved “a.png”. 已保存到b.png。「写真.png」");
    assert_pruned_to(&home, &["a.png", "b.png", "写真.png"]);
}

#[cfg(unix)]
#[test]
fn an_unread_stderr_blocks_neither_pruning_nor_exit() {
    let home = Home::new();
    for index in 0..3000 {
        home.write_aged(&format!("out/a-rather-long-name-{index}"), 10, 9);
    }
    wait_for_mtime_tick();
    let server = r#"read line; echo '{"jsonrpc":"2.0","id":1,"result":{"content":[]}}'; cat"#;
    let mut command = home.command(FREEBOARD);
    command.args([
        "mcp",
        "--output-dir",
        "out",
        "--output-max-size",
        "10",
        "--adopt",
        "--",
        "sh",
        "-c",
        server,
    ]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    writeln!(
        child.stdin.take().unwrap(),
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"t"}}}}"#
    )
    .unwrap();
    eventually(|| child.try_wait().unwrap().is_some());
    assert_eq!(home.files("out").len(), 1);
}
