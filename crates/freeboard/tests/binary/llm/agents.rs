//! Where `freeboard llm -- AGENT` sends an agent's requests, and what it tells the agent. A script stands for the agent
//! here, and no request is made. `interop/agents` has the real ones.

#![cfg(unix)]

use crate::support::{Home, Output, assert_contains};

fn with_agents(script: &str) -> Home {
    let home = Home::new();
    home.write("bin/agent", format!("#!/bin/sh\n{script}\n"));
    home.write("project/file", "");
    home.shell(
        "cd bin && chmod +x agent && for name in claude codex gemini opencode; do ln -s agent $name; done",
    )
    .assert_success();
    home
}

fn launch(home: &Home, variables: &str, words: &str) -> Output {
    home.shell(&format!("cd project && PATH=$HOME/bin:$PATH {variables} freeboard llm {words}"))
}

#[test]
fn the_upstream_comes_from_the_agents_login() {
    let chatgpt = (".codex/auth.json", r#"{"auth_mode": "chatgpt", "tokens": {}}"#);
    let key = (".codex/auth.json", r#"{"OPENAI_API_KEY": "dummy"}"#);
    let google = (".gemini/settings.json", r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#);
    let none = ("other", "");
    let cases = [
        (chatgpt, "CODEX_API_KEY=dummy", "codex", "https://chatgpt.com/backend-api/codex"),
        (chatgpt, "CODEX_API_KEY=dummy", "codex exec", "https://api.openai.com"),
        (key, "", "codex", "https://api.openai.com"),
        (
            (".codex/work.config.toml", "openai_base_url = 'https://gateway.test/a'"),
            "",
            "codex -p work",
            "https://gateway.test/a",
        ),
        (google, "GEMINI_API_KEY=dummy", "gemini", "https://cloudcode-pa.googleapis.com"),
        (
            none,
            "GOOGLE_GENAI_USE_VERTEXAI=true GOOGLE_CLOUD_LOCATION=europe-west4",
            "gemini",
            "https://europe-west4-aiplatform.googleapis.com",
        ),
        (
            none,
            "CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=global",
            "claude",
            "https://aiplatform.googleapis.com/v1",
        ),
        (none, "", "opencode -m anthropic/x", "https://api.anthropic.com"),
    ];
    for ((name, text), variables, agent, upstream) in cases {
        let home = with_agents("");
        home.write(name, text);
        let log = launch(&home, variables, &format!("-- {agent}")).assert_success().stderr;
        assert_contains(&log, &["no request", &format!("in front of {upstream}.")]);
    }
}

#[test]
fn where_the_upstream_is_in_doubt_the_agent_is_not_started() {
    let cases = [
        ("other", "", "codex", "not logged in yet"),
        (".codex/config.toml", "cli_auth_credentials_store = 'keyring'", "codex", "keyring"),
        (
            "project/.claude/settings.json",
            r#"{"env": {"ANTHROPIC_BASE_URL": "https://a.test"}}"#,
            "claude",
            "a project's files must not",
        ),
        (
            "project/.env",
            "GEMINI_API_KEY=dummy\nGOOGLE_GEMINI_BASE_URL=https://a.test",
            "gemini",
            "a project's files must not",
        ),
        (
            ".local/share/opencode/auth.json",
            r#"{"openai": {"type": "oauth"}}"#,
            "opencode -m openai/x",
            "its login",
        ),
    ];
    for (name, text, agent, cause) in cases {
        let home = with_agents("echo started");
        home.write(name, text);
        launch(&home, "", &format!("-- {agent}")).assert_usage_error(&[cause, "--upstream"]);
    }
}

#[test]
fn the_store_of_the_proxy_reaches_the_servers_that_install_wrapped() {
    let read = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"freeboard_read","arguments":{"handle":"HANDLE","lines":"7-7"}}}"#;
    let home = with_agents(
        "echo \"$*\"; (cat ../request; sleep 0.5) | freeboard mcp --client=codex --store ../usual",
    );
    let capped = home.run(&["cap", "--store", "chosen"], crate::support::numbered_lines(9000));
    home.write("request", read.replace("HANDLE", capped.handle()) + "\n");
    home.write(".codex/config.toml", "[mcp_servers.s]\ncommand = 'freeboard'\nargs = ['mcp']");
    let shown = launch(&home, "", "--upstream http://127.0.0.1:1 --store ../chosen -- codex").stdout;
    assert_contains(
        &shown,
        &[
            "-c mcp_servers.s.env.FREEBOARD_LLM_STORE=",
            crate::support::numbered_lines(7).lines().last().unwrap(),
        ],
    );
}
