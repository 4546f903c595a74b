//! Paths, processes and `install` on Windows, with the few variables that an MCP client passes on.

#![cfg(windows)]

use std::fs;
use std::io::Read;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{
    FREEBOARD, Home, MockServer, Output, StdioProxy, TEST_TIMEOUT, assert_contains, numbered_lines,
    read_only_tool, scripted_server, text_result,
};

/// A batch file that starts the scripted server, as `npx.cmd` starts Node.
fn write_launcher(home: &Home) {
    home.write("launch.cmd", format!("@\"{}\" %1\r\n", scripted_server()));
}

#[test]
fn a_batch_file_is_found_without_its_extension() {
    let home = Home::new();
    write_launcher(&home);
    let mut proxy = StdioProxy::spawn_scripted(home.command(FREEBOARD).args(["mcp", "--", r".\launch"]));
    let lines = numbered_lines(9000);
    let capped = proxy.call_tool_returning("fetch", &text_result(&lines)).assert_capped();
    assert_eq!(home.stored_bytes(&capped.handle()), lines.as_bytes());
    assert!(proxy.disconnect().success());
}

#[test]
fn killing_freeboard_ends_the_process_that_its_server_started() {
    let home = Home::new();
    write_launcher(&home);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let mut proxy = StdioProxy::spawn(home.command(FREEBOARD).args(["mcp", "--", r".\launch", &address]));
    let (mut server, _) = listener.accept().unwrap();
    // From now on it ignores the end of its input. The line that it logs shows that it has read that.
    std::io::Write::write_all(&mut server, b"!stall\n!log stalled\n").unwrap();
    crate::support::eventually(|| proxy.log().contains("stalled"));
    proxy.process.kill().unwrap();
    server.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
    let end = server.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(end, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
}

#[test]
fn run_keeps_the_exit_status_and_stores_the_bytes() {
    let home = Home::new();
    let lines = numbered_lines(9000).replace('\n', "\r\n");
    home.write("lines", &lines);
    home.write("fail.cmd", "@type lines\r\n@exit /b 7\r\n");
    let output = home.run(&["run", "--", r".\fail"], "");
    assert_eq!(output.status, Some(7), "{}", output.stderr);
    assert_eq!(home.stored_bytes(output.handle()), lines.as_bytes());
}

#[test]
fn the_store_and_the_settings_are_in_the_users_folders() {
    let home = Home::new();
    home.write("AppData/Roaming/freeboard/config.toml", "max_tokens = 3000\r\n");
    let mut cap = home.command(FREEBOARD);
    let output = Output::run(cap.env_remove("FREEBOARD_STORE").arg("cap"), numbered_lines(9000).as_bytes());
    assert_contains(&output.stdout, &["the limit is 3,000 tokens"]);
    assert!(
        home.files("AppData/Local").iter().any(|name| name.ends_with(output.handle())),
        "{:?}",
        home.files("")
    );
}

#[test]
fn install_wraps_each_clients_server_and_uninstall_restores_the_bytes() {
    let server = MockServer::start(vec![read_only_tool("fetch")], |_, _| text_result("Done."));
    let [_, program, address] = server.command_args();
    let entry = json!({"s": {"command": program, "args": [address]}});
    for (name, table) in [
        (".claude.json", "mcpServers"),
        (".cursor/mcp.json", "mcpServers"),
        (".gemini/settings.json", "mcpServers"),
        ("AppData/Roaming/Claude/claude_desktop_config.json", "mcpServers"),
        ("AppData/Roaming/Code/User/mcp.json", "servers"),
        ("AppData/Roaming/Zed/settings.json", "context_servers"),
    ] {
        let home = Home::new();
        let text = format!("{:#}\n", json!({table: entry})).replace('\n', "\r\n");
        let path = home.write(name, &text);
        home.run(&["install", "--yes"], "").assert_success();
        let wrapped: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let command = wrapped[table]["s"]["command"].as_str().unwrap();
        assert_eq!(fs::canonicalize(command).unwrap(), fs::canonicalize(FREEBOARD).unwrap(), "{name}");
        assert!(!command.starts_with(r"\\?\"), "few clients can start {command}");
        assert_contains(&home.run(&["install", "--yes"], "").assert_success().stdout, &["Nothing to change"]);
        home.run(&["doctor"], "").assert_success();
        home.run(&["uninstall", "--yes"], "").assert_success();
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}
