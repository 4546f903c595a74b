//! `freeboard install` and `uninstall` on the entries of remote servers.

#![cfg(target_os = "linux")]

use std::fs;

use serde_json::{Value, json};

use crate::support::http::{MockProvider, respond};
use crate::support::json_rpc::response;
use crate::support::{Home, assert_contains};

const CLAUDE: &str = ".claude.json";
const CODEX: &str = ".codex/config.toml";
const OPENCODE: &str = ".config/opencode/opencode.json";

const FILES: [(&str, &str); 11] = [
    (
        CLAUDE,
        r#"{"mcpServers":{"s":{"type":"http","url":"URL","headers":{"Authorization":"Bearer hunter2","X-Team":"${TEAM}"}}}}"#,
    ),
    (CLAUDE, "{\"mcpServers\": {\"s\": {\r\n  \"url\": \"URL\",\r\n  \"type\": \"sse\"\r\n}}}"),
    (
        ".gemini/settings.json",
        r#"{"mcpServers": {"s": {"headers": {"X-Key": "hunter2"}, "httpUrl": "URL", "trust": true}}}"#,
    ),
    (".codeium/windsurf/mcp_config.json", r#"{"mcpServers": {"s": {"serverUrl": "URL" /* why */, }}}"#),
    (
        ".config/zed/settings.json",
        "{\"context_servers\": {\"s\": {\"url\": \"URL\", \"headers\": {\n\t\"A\": \"hunter2\", // a,\n}}}}",
    ),
    (OPENCODE, r#"{"mcp": {"s": {"type": "remote", "url": "URL", "headers": {"A": "{env:A}"}}}}"#),
    (OPENCODE, r#"{"mcp": {"s": {"type": "remote", "url": "URL"}}}"#),
    (CODEX, "[mcp_servers.s]\nurl = 'URL' # a,\nbearer_token_env_var = 'TOKEN'\n"),
    (CODEX, "[mcp_servers.s]\r\nurl = \"URL\"\r\n[mcp_servers.s.http_headers]\r\nX-Key = \"hunter2\"\r\n"),
    (CODEX, "[mcp_servers.s]\nurl = \"URL\"\nhttp_headers = { \"X-Key\" = \"hunter2\" }"),
    (CODEX, "mcp_servers = { s = { url = \"URL\" } }"),
];

#[test]
fn every_entry_format_is_wrapped_without_printing_secrets_and_restored() {
    let server = MockProvider::start(&[], |_, stream| respond(stream, 200, "", ""));
    for ((name, text), query) in FILES.iter().flat_map(|file| [(file, ""), (file, "?key=hunter2")]) {
        let home = Home::new();
        let text = text.replace("URL", &format!("{}/mcp{query}", server.url));
        let path = home.write(name, &text);
        let install =
            [&["install", "--yes"][..], if *name == CODEX { &["--client", "codex"] } else { &[] }].concat();
        let stdout = home.run(&install, "").assert_success().stdout;
        assert_contains(&stdout, &["--url", "Wrote"]);
        assert!(!stdout.contains("hunter2") && !stdout.contains("login"), "{stdout}");
        let wrapped = fs::read_to_string(&path).unwrap();
        assert_contains(&home.run(&install, "").assert_success().stdout, &["wrapped already"]);
        home.run(&["uninstall", "--yes"], "").assert_success();
        assert_eq!(fs::read_to_string(&path).unwrap(), text, "{wrapped}");
    }
}

#[test]
fn the_wrapped_entry_reaches_the_server_with_its_headers_and_a_login_is_announced() {
    let server =
        MockProvider::start(&[], |request, stream| match (request.header("x-key"), request.path()) {
            (Some("hunter2"), "/mcp?k=1") if request.json()["id"].is_null() => respond(stream, 202, "", ""),
            (Some("hunter2"), "/mcp?k=1") => {
                respond(
                    stream,
                    200,
                    "",
                    response(&request.json()["id"], &json!({"tools": [{"name": "t"}]})).to_string(),
                );
            }
            _ => respond(stream, 401, "www-authenticate: Bearer\r\n", ""),
        });
    let home = Home::new();
    let url = &server.url;
    let servers = json!({
        "keyed": {"type": "http", "url": format!("{url}/mcp?k=1"), "headers": {"X-Key": "hunter2"}},
        "locked": {"type": "http", "url": format!("{url}/locked"), "headers": {"X-Team": "${TEAM:-a}"}},
        "special": {"type": "http", "url": url, "oauth": {"clientId": "a"}},
    });
    let path = home.write(CLAUDE, json!({"mcpServers": servers}).to_string());
    let stdout = home.run(&["install", "--yes"], "").assert_success().stdout;
    assert_contains(
        &stdout,
        &[&format!("Run: freeboard login {url}/locked\n"), "special: skipped, since it has login settings"],
    );
    assert_eq!(stdout.matches("freeboard login").count(), 1);
    assert_contains(
        &home.run(&["doctor"], "").stdout,
        &["keyed: 1 tool and freeboard_read", "FAIL Claude Code, locked", "freeboard login"],
    );

    // A client may rewrite its file with the keys in another order.
    let mut rewritten: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    rewritten.sort_all_objects();
    fs::write(&path, format!("{rewritten:#}")).unwrap();
    home.run(&["uninstall", "--yes"], "").assert_success();
    assert_eq!(serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap()["mcpServers"], servers);
}
