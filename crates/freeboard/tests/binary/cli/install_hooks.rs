//! What `install` writes for the agents' shell tools and for the read tool, and how `uninstall` and `doctor` treat that.

#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::support::{FREEBOARD, Home, assert_contains};

const CLAUDE: &str = ".claude/settings.json";
const GEMINI: &str = ".gemini/settings.json";
const COPILOT_HOOKS: &str = ".copilot/hooks/freeboard.json";
const COPILOT_SERVERS: &str = ".copilot/mcp-config.json";

fn json_of(home: &Home, name: &str) -> Value {
    serde_json::from_slice(&fs::read(home.path(name)).unwrap()).unwrap()
}

fn config_files(home: &Home) -> BTreeMap<String, String> {
    let names =
        home.files("").into_iter().filter(|name| !name.starts_with(".local") && !name.starts_with("store"));
    names.map(|name| (name.clone(), fs::read_to_string(home.path(&name)).unwrap())).collect()
}

/// Installs twice and uninstalls, and returns the files as they were in between.
#[track_caller]
fn round_trip(files: &[(&str, &str)], flags: &[&str]) -> BTreeMap<String, String> {
    let home = Home::new();
    for (name, text) in files {
        home.write(name, text);
    }
    let before = config_files(&home);
    let install = [&["install", "--yes"], flags].concat();
    home.run(&install, "").assert_success();
    let installed = config_files(&home);
    assert_contains(&home.run(&install, "").assert_success().stdout, &["Nothing to change"]);
    home.run(&["uninstall", "--yes"], "").assert_success();
    assert_eq!(config_files(&home), before, "{installed:#?}");
    for folder in [".copilot/hooks", ".gemini/policies", ".config/opencode/plugins"] {
        assert!(!home.path(folder).exists(), "{folder} is left");
    }
    installed
}

#[test]
fn each_agent_is_hooked_however_its_file_is_written_and_gets_its_bytes_back() {
    let own = r#"{"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "lint"}]}]}, "permissions": {"allow": []}}"#;
    for text in [
        "{}",
        "{\n  \"model\": \"m\"\n}\n",
        "\u{feff}{\r\n\t\"hooks\": {},\r\n\t\"permissions\": { }\r\n}",
        own,
    ] {
        let installed = round_trip(&[(CLAUDE, text), (GEMINI, text)], &[]);
        assert_contains(
            &installed[CLAUDE],
            &["SessionStart", "hook --client claude-code", "Bash(freeboard read:*)"],
        );
        assert_contains(&installed[GEMINI], &["AfterTool", "hook --client gemini"]);
        assert_contains(
            &installed[".gemini/policies/freeboard-shell.toml"],
            &["commandPrefix = \"freeboard read\""],
        );
    }
    let created = round_trip(&[], &["--client", "claude-code,gemini,opencode,copilot"]);
    assert_eq!(created.len(), 6, "{created:#?}");
}

#[test]
fn the_read_tool_is_let_through_each_clients_lists_and_rules() {
    let gemini = r#"{"mcpServers": {"s": {"command": "srv", "includeTools": ["a"]}}}"#;
    let codex = "[mcp_servers.s]\ncommand = 'srv'\nenabled_tools = [\n  'a',\n]\ndefault_tools_approval_mode = 'prompt' # ask\n";
    let opencode = r#"{"mcp": {"s": {"type": "local", "command": ["srv"]}}, "permission": {"s_*": "ask"}}"#;
    let files = [
        (".claude.json", r#"{"mcpServers": {"my.shop": {"command": "srv"}}}"#),
        (GEMINI, gemini),
        (".codex/config.toml", codex),
        (".config/opencode/opencode.json", opencode),
    ];
    let installed = round_trip(&files, &["--only", "mcp", "--client", "claude-code,gemini,codex,opencode"]);
    assert!(installed.values().all(|text| !text.contains(" hook ")));
    assert_contains(&installed[CLAUDE], &["\"mcp__my_shop__freeboard_read\""]);
    assert_contains(&installed[GEMINI], &[r#"["a", "freeboard_read"]"#]);
    assert_contains(&installed[".gemini/policies/freeboard-mcp.toml"], &["mcpName = \"s\""]);
    assert_contains(
        &installed[".codex/config.toml"],
        &["'a',\n  \"freeboard_read\",\n", "# ask\ntools.freeboard_read.approval_mode = \"approve\"\n"],
    );
    assert_contains(
        &installed[".config/opencode/opencode.json"],
        &[r#""s_*": "ask", "s_freeboard_read": "allow""#],
    );
    assert!(!round_trip(&files[1..2], &["--only", "shell"])[GEMINI].contains("--client="));
}

#[test]
fn copilot_gets_a_read_server_beside_its_own_servers() {
    let own = "{\n  \"mcpServers\": {\n    \"s\": {\"command\": \"srv\", \"args\": []}\n  }\n}\n";
    for text in ["{}", r#"{"mcpServers": {}}"#, own] {
        let installed = round_trip(&[(COPILOT_SERVERS, text)], &[]);
        let servers = &serde_json::from_str::<Value>(&installed[COPILOT_SERVERS]).unwrap()["mcpServers"];
        assert_eq!(servers["freeboard-shell"]["command"], FREEBOARD);
        assert_eq!(servers["s"]["command"] == FREEBOARD, text == own);
    }
    let only_mcp = round_trip(&[(COPILOT_SERVERS, own)], &["--only", "mcp"]);
    assert!(!only_mcp[COPILOT_SERVERS].contains("freeboard-shell"));
}

#[test]
fn the_read_server_of_copilot_is_checked_with_its_hook_and_follows_its_settings() {
    let home = Home::new();
    home.run(&["install", "--yes", "--client", "copilot"], "").assert_success();
    let doctor = home.run(&["doctor"], "").assert_success().stdout;
    assert_contains(&doctor, &["which suggests `freeboard_read`", "No MCP server is configured"]);

    home.run(&["install", "--yes", "--max-tokens", "3000"], "").assert_success();
    let servers = json_of(&home, COPILOT_SERVERS)["mcpServers"].take();
    assert_eq!(servers.as_object().unwrap().len(), 1);
    assert_contains(
        &servers["freeboard-shell"]["args"].to_string(),
        &[r#""--max-tokens","3000""#, "--store"],
    );

    home.write(COPILOT_SERVERS, "{}");
    let doctor = home.run(&["doctor"], "");
    assert_eq!(doctor.status, Some(1));
    assert_contains(&doctor.stdout, &["out of date in ~/.copilot/mcp-config.json"]);
}

#[test]
fn copilot_is_not_hooked_if_its_read_server_cannot_be_added() {
    let taken = r#"{"mcpServers": {"freeboard-shell": {"command": "mine"}}}"#;
    for (text, cause) in [(taken, "another MCP server is named freeboard-shell"), ("{,", "line 1")] {
        let home = Home::new();
        home.write(COPILOT_SERVERS, text);
        let install = home.run(&["install", "--yes", "--only", "shell"], "");
        assert_eq!(install.status, Some(1));
        assert_contains(&install.stderr, &[COPILOT_SERVERS, cause]);
        assert!(!home.path(COPILOT_HOOKS).exists());
        assert_eq!(fs::read_to_string(home.path(COPILOT_SERVERS)).unwrap(), text);
    }
}

#[test]
fn a_hook_that_the_user_put_beside_ours_stays() {
    let home = Home::new();
    home.run(&["install", "--yes", "--client", "claude-code"], "").assert_success();
    let mut settings = json_of(&home, CLAUDE);
    let own = json!({"type": "command", "command": "lint"});
    settings["hooks"]["PostToolUse"][0]["hooks"].as_array_mut().unwrap().push(own.clone());
    home.write(CLAUDE, format!("{settings:#}"));
    home.run(&["uninstall", "--yes"], "").assert_success();
    assert_eq!(
        json_of(&home, CLAUDE),
        json!({"hooks": {"PostToolUse": [{"matcher": "Bash|Grep|WebFetch", "hooks": [own]}]}})
    );
}

#[test]
fn doctor_finds_what_keeps_a_hook_or_the_read_tool_from_working() {
    let home = Home::new();
    home.write(".codex/config.toml", "");
    home.write(CLAUDE, "{}");
    assert_contains(&home.run(&["doctor"], "").assert_success().stdout, &["Not hooked: Claude Code"]);
    let shown = home.run(&["install", "--yes"], "").assert_success().stdout;
    assert_contains(&shown, &["+ allow Bash(freeboard read:*)", "Codex: its shell is not hooked"]);
    assert_contains(&home.run(&["doctor"], "").assert_success().stdout, &["ok   Claude Code, shell"]);

    let installed = fs::read_to_string(home.path(CLAUDE)).unwrap();
    let problems = [
        (installed.replace(FREEBOARD, "/gone/freeboard"), "/gone/freeboard was not found"),
        (installed.replace("Bash(freeboard read:*)", "Read"), "its allow rule is missing"),
        (installed.replacen('{', "{\"disableAllHooks\": true,", 1), "turned off by disableAllHooks"),
    ];
    for (text, problem) in problems {
        home.write(CLAUDE, text);
        let doctor = home.run(&["doctor"], "");
        assert_eq!(doctor.status, Some(1));
        assert_contains(&doctor.stdout, &[problem]);
    }
    let server = json!({"command": "freeboard", "args": ["mcp"], "includeTools": ["a"]});
    home.write(GEMINI, json!({"mcpServers": {"s": server}}).to_string());
    assert_contains(&home.run(&["doctor"], "").stdout, &["its includeTools hides freeboard_read"]);
}

#[test]
fn settings_of_an_unexpected_form_are_named_and_left() {
    let home = Home::new();
    home.write(CLAUDE, r#"{"hooks": []}"#);
    let install = home.run(&["install", "--yes"], "");
    assert_eq!((install.status, json_of(&home, CLAUDE)), (Some(1), json!({"hooks": []})));
    assert_contains(&install.stderr, &["settings.json", "hooks is not of the type"]);
    home.run(&["install", "--only", "shell", "--project"], "").assert_usage_error(&["Leave out --project"]);
}

#[test]
fn the_plugin_has_the_hooks_that_install_writes() {
    let home = Home::new();
    let mut install = home.command(FREEBOARD);
    install
        .env_remove("FREEBOARD_STORE")
        .args(["install", "--yes", "--client", "claude-code"])
        .output()
        .unwrap();
    let written = json_of(&home, CLAUDE)["hooks"].to_string().replace(FREEBOARD, "freeboard");
    let plugin: Value =
        serde_json::from_str(include_str!("../../../../../packaging/claude-plugin/hooks/hooks.json"))
            .unwrap();
    assert_eq!(written, plugin["hooks"].to_string());
}
