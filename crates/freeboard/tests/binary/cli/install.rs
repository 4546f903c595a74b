//! `freeboard install`, `uninstall` and `doctor` on the config files of MCP clients.

#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{FREEBOARD, Home, MockServer, Output, StdioProxy, assert_contains, numbered_lines};

const CURSOR: &str = ".cursor/mcp.json";

/// Client config files by path. Each has one server that runs `srv`.
const FILES: [(&str, &str); 13] = [
    (
        ".claude.json",
        r#"{"n":9007199254740993,"cut":"\ud83d","projects":{"/a":{"mcpServers":{"s":{"type":"stdio","command":"srv","args":[],"env":{}}}}}}"#,
    ),
    (
        ".config/Claude/claude_desktop_config.json",
        "\u{feff}{\r\n\t\"mcpServers\": {\r\n\t\t\"s\": {\r\n\t\t\t\"command\": \"srv\"\r\n\t\t}\r\n\t}\r\n}",
    ),
    (".codex/config.toml", "# mine\n[mcp_servers.s]\n  command = 'srv' # why\n[mcp_servers.s.env]\nA = 'b'"),
    (
        ".gemini/settings.json",
        r#"{"mcpServers": {"far": {"type": "ws", "url": "ws://localhost/"}, "s": {"args": ["--", "é"], "command": "s\u0072v"}}}"#,
    ),
    (
        ".config/opencode/opencode.jsonc",
        "{\"mcp\": {\"s\": {\"type\": \"local\", \"command\": [ // the program\n  \"srv\",\n]}}}",
    ),
    (CURSOR, "{\"mcpServers\": {\"s\": {\"command\": \"srv\", \"args\": [\n    \"a\",\n    \"b\"\n  ]}}}\n"),
    (
        ".config/Code/User/mcp.json",
        r#"{"servers": {"s": {"command": "srv", "args": ["${input:a}"]}}, "inputs": []}"#,
    ),
    (".config/Code/User/profiles/1/mcp.json", r#"{"servers": {"s": {"command": "srv" /* none */, }}}"#),
    (".codeium/windsurf/mcp_config.json", r#"{"mcpServers": {"s": {"command": "srv", "args": [ ]}}}"#),
    (
        ".config/zed/settings.json",
        "// dark\n{\"context_servers\": {\"s\": {\"command\": {\"path\": \"srv\", \"args\": []}}, \"x\": {\"settings\": {}}},}",
    ),
    (".codex/config.toml", "mcp_servers = { s = { command = \"srv\" } }\r\n"),
    (".codex/config.toml", "[mcp_servers]\r\ns.command = \"srv\"\r\ns.cwd = \"/\"\r\n"),
    (".codex/config.toml", "[mcp_servers.s]\ncommand = \"srv\"\nargs = [\n  \"a\", # first\n]\n"),
];

fn read(home: &Home, name: &str) -> String {
    fs::read_to_string(home.path(name)).unwrap()
}

fn entry(home: &Home, name: &str, server: &str) -> Value {
    serde_json::from_str::<Value>(&read(home, name)).unwrap()["mcpServers"][server].take()
}

fn write_servers(home: &Home, name: &str, servers: Value) {
    home.write(name, json!({"mcpServers": servers}).to_string());
}

#[test]
fn install_is_idempotent_and_uninstall_restores_the_bytes_for_every_client() {
    for (name, text) in FILES {
        let home = Home::new();
        home.write(name, text);
        let install =
            [&["install", "--yes"][..], if name.contains("codex") { &["--client", "codex"] } else { &[] }]
                .concat();
        let stdout = home.run(&install, "").assert_success().stdout;
        let store = home.path("store");
        assert_contains(
            &stdout,
            &[
                "- srv",
                &format!("+ {FREEBOARD} mcp --client="),
                &format!("--store {} -- srv", store.display()),
            ],
        );
        let wrapped = read(&home, name);
        assert_eq!(
            wrapped.matches('\n').count() == wrapped.matches("\r\n").count(),
            !text.replace("\r\n", "").contains('\n')
        );
        assert_contains(
            &home.run(&install, "").assert_success().stdout,
            &["wrapped already", "Nothing to change"],
        );
        assert_eq!(read(&home, name), wrapped);
        home.run(&["uninstall", "--yes"], "").assert_success();
        assert_eq!(read(&home, name), text, "{wrapped}");
    }
}

#[test]
fn a_lone_surrogate_elsewhere_in_the_file_changes_no_name_or_command() {
    let home = Home::new();
    let servers = r#"{"\ud83d\ude00\ud55c": {"command": "C:\\udd00\\\ud83d\ude00"}}"#;
    home.write(CURSOR, format!(r#"{{"cut": "\uD83D", "mcpServers": {servers}}}"#));
    home.run(&["install", "--yes", "--server", "😀한"], "").assert_success();
    let wrapped: Value = serde_json::from_str(&read(&home, CURSOR).replace(r"\uD83D", "")).unwrap();
    let arguments = wrapped["mcpServers"]["😀한"]["args"].as_array().unwrap();
    assert_eq!(arguments.last().unwrap(), r"C:\udd00\😀");
}

#[test]
fn each_clients_output_limit_applies_and_codex_is_skipped_unless_named() {
    let home = Home::new();
    for (name, text) in [FILES[2], FILES[3], FILES[6]] {
        home.write(name, text);
    }
    home.write(".config/freeboard/config.toml", "max_chars = 90000");
    let stdout = home.run(&["install", "--yes"], "").assert_success().stdout;
    assert_contains(
        &stdout,
        &[
            "--client codex wraps it",
            "far: skipped, since it is not reached over HTTP",
            "--client=gemini",
            "--client=vscode",
        ],
    );
    assert_eq!(read(&home, FILES[2].0), FILES[2].1);

    home.write(".config/freeboard/config.toml", "[tools.fetch]\nmax_chars = 90000");
    StdioProxy::start(&home, &["--client=vscode"])
        .call_returning_text(numbered_lines(900))
        .assert_within(10_000, 8000)
        .assert_says(&["8,000 characters"]);
}

#[test]
fn install_asks_for_confirmation_and_prints_no_secret() {
    let home = Home::new();
    let arguments = [
        "--api-key",
        "hunter2",
        "--token=hunter2",
        "postgres://me:hunter2@db/x",
        "https://a.example/mcp?k=hunter2",
        "-e",
        "PG=hunter2",
        "Authorization: Bearer hunter2",
        r#"{"password":"hunter2"}"#,
        "hunter2hunter2hunter2",
        "--port",
        "8080",
    ];
    write_servers(
        &home,
        CURSOR,
        json!({"s": {"command": "srv", "args": arguments, "env": {"KEY": "hunter2"}}}),
    );
    let before = read(&home, CURSOR);
    for (flags, answer, status) in [(&["--dry-run", "--yes"][..], "", 0), (&[], "n\n", 0), (&[], "", 2)] {
        let output = home.run(&[&["install"], flags].concat(), answer);
        assert_contains(&output.stdout, &["-- srv *** (12 arguments)"]);
        assert!(!output.stdout.contains("hunter2"), "{}", output.stdout);
        assert_eq!(
            (output.status, read(&home, CURSOR), home.files(".local")),
            (Some(status), before.clone(), Vec::new())
        );
    }
    home.run(&["install"], "y\n").assert_success();
    assert_eq!(entry(&home, CURSOR, "s")["command"], FREEBOARD);
}

#[test]
fn uninstall_keeps_later_edits_and_manually_wrapped_servers() {
    let home = Home::new();
    let by_hand = json!({"command": "freeboard", "args": ["mcp", "--name=a", "--", "old"]});
    write_servers(
        &home,
        CURSOR,
        json!({"a": {"command": "a"}, "b": {"command": "b", "args": ["1"]}, "hand": by_hand}),
    );
    home.run(&["install", "--yes", "--server", "bb"], "").assert_usage_error(&["Did you mean \"b\""]);
    home.run(&["install", "--yes", "--server", "b"], "").assert_success();
    assert_eq!(entry(&home, CURSOR, "a"), json!({"command": "a"}));

    let mut edited = entry(&home, CURSOR, "b");
    edited["args"].as_array_mut().unwrap().push("2".into());
    home.write(CURSOR, format!("{:#}", json!({"mcpServers": {"b": edited, "hand": by_hand}, "new": true})));
    home.run(&["uninstall", "--yes"], "").assert_success();
    let expected =
        json!({"mcpServers": {"b": {"command": "b", "args": ["1", "2"]}, "hand": by_hand}, "new": true});
    assert_eq!(read(&home, CURSOR), format!("{expected:#}"));
}

#[test]
fn symlinks_and_permissions_are_kept_and_a_broken_file_blocks_no_other() {
    let home = Home::new();
    let target = home.write("dotfiles/cursor.json", FILES[5].1);
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(home.path(".cursor")).unwrap();
    symlink(&target, home.path(CURSOR)).unwrap();
    let broken = [
        (".gemini/settings.json", "{\n\"key\": \"hunter2\" \"a\": 1}"),
        (".codex/config.toml", "key = hunter2"),
    ];
    for (name, text) in broken {
        home.write(name, text);
    }

    let output = home.run(&["install", "--yes"], "");
    assert_contains(&output.stderr, &["~/.gemini/settings.json cannot be read", "line 2", "config.toml"]);
    assert!(
        !output.stderr.contains("hunter2") && broken.iter().all(|(name, text)| read(&home, name) == *text)
    );
    assert_eq!(
        (output.status, &entry(&home, "dotfiles/cursor.json", "s")["command"]),
        (Some(1), &json!(FREEBOARD))
    );
    assert!(home.path(CURSOR).is_symlink());
    let mode = |name: &str| fs::metadata(home.path(name)).unwrap().permissions().mode() & 0o777;
    let backup = format!(".local/{}", home.files(".local")[0]);
    assert_eq!((mode(CURSOR), mode(&backup), read(&home, &backup).as_str()), (0o640, 0o600, FILES[5].1));
}

#[test]
fn a_project_file_gets_no_machine_specific_path() {
    let home = Home::new();
    write_servers(&home, "repo/.mcp.json", json!({"s": {"command": "srv"}}));
    write_servers(&home, CURSOR, json!({"s": {"command": "srv"}}));
    Output::run(
        home.command(FREEBOARD).current_dir(home.path("repo")).args(["install", "--yes", "--project"]),
        b"",
    )
    .assert_success();
    assert!(
        entry(&home, "repo/.mcp.json", "s")["command"] == "freeboard"
            && !read(&home, "repo/.mcp.json").contains('/')
    );
    assert_eq!(entry(&home, CURSOR, "s")["command"], "srv");
}

#[test]
fn install_copies_the_binary_out_of_a_cache_and_doctor_reports_problems() {
    let home = Home::new();
    let server = MockServer::start(vec![json!({"name": "a"}), json!({"name": "b"})], |_, _| Value::Null);
    let [_, program, address] = server.command_args();
    let servers = json!({
        "good": {"command": program, "args": ["${WHERE:-unset}"]},
        "asks": {"command": program, "env": {"KEY": "${input:key}"}},
        "typo": {"command": "no-such-server"},
        "loud": {"command": "sh", "args": ["-c", "echo $0 $KEY >&2", "hunter2"], "env": {"KEY": "hunter3"}},
    });
    write_servers(&home, CURSOR, servers);
    let cached = home.path(".npm/_npx/1/freeboard");
    // A copy made by this process could still be open in another test's child when it is run.
    home.shell(&format!("mkdir -p .npm/_npx/1 && cp '{FREEBOARD}' '{}'", cached.display())).assert_success();
    Output::run(home.command(cached.to_str().unwrap()).args(["install", "--yes"]), b"").assert_success();
    fs::remove_file(cached).unwrap();

    let doctor = |flags: &[&str]| {
        Output::run(home.command(FREEBOARD).env("WHERE", address).arg("doctor").args(flags), b"")
    };
    let output = doctor(&[]);
    let parts = [
        "ok   store",
        "ok   Cursor, good: 2 tools and freeboard_read",
        "asks: not tried",
        "FAIL Cursor, typo",
        "cannot start no-such-server",
    ];
    assert_contains(&output.stdout, &parts);
    assert_contains(&output.stdout, &["stderr: *** ***"]);
    assert_eq!(output.status, Some(1));

    fs::remove_dir_all(home.path(".local/share")).unwrap();
    assert_contains(&doctor(&["--server", "good"]).stdout, &["was not found. Run `freeboard install` again"]);
    home.run(&["install", "--yes"], "").assert_success();
    doctor(&["--server", "good"]).assert_success();
    assert_contains(
        &doctor(&["--server", "good", "--store", "/dev/null/x"]).stdout,
        &["FAIL store", "--store"],
    );
    home.write(".config/freeboard/config.toml", "max_token = 5");
    assert_contains(&doctor(&["--server", "asks"]).stdout, &["FAIL settings", "max_tokens", "ok   store"]);
    home.run(&["uninstall", "--yes"], "").assert_success();
    assert_eq!(entry(&home, CURSOR, "typo"), json!({"command": "no-such-server"}));
}

#[test]
fn a_change_that_would_alter_a_command_is_not_made() {
    let home = Home::new();
    let text = "mcp_servers = { a.command = \"srv\" }";
    home.write(".codex/config.toml", text);
    let output = home.run(&["install", "--yes", "--client", "codex"], "");
    assert_contains(&output.stderr, &["a table of its own"]);
    assert_eq!((output.status, read(&home, ".codex/config.toml").as_str()), (Some(1), text));
}
