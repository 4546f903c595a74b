//! What `install` writes so that an agent calls `freeboard hook` after its shell tool, and may read what it stores.

use std::path::PathBuf;

use freeboard_json::quote;
use freeboard_util::format::shell_quote;
use serde_json::{Value, json};

use crate::install::document::Node;
use crate::install::plan::{OwnItems, Plan, PlanError};
use crate::install::read_access::{describe_rule, gemini_rule};
use crate::install::{ConfigFile, KnownClient, UserFolders, read_server};

/// These words mark the commands that are ours.
pub(crate) const HOOK_MARK: &str = " hook --client ";
/// An agent takes a hook's failure for a verdict on the tool's result, so a freeboard that is gone must not show.
const IGNORE_FAILURE: &str = " 2>/dev/null || true";

const OPENCODE_PLUGIN: &str = include_str!("opencode_plugin.js");
/// The line of the plugin that gets the command.
const PLUGIN_SETTINGS: &str = "const SETTINGS = ";

/// An agent whose shell tool has a hook that runs after its permission check.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HookedAgent {
    ClaudeCode,
    Gemini,
    OpenCode,
    Copilot,
}

/// How an agent is to call freeboard.
pub(crate) struct HookCommand {
    /// The program, `hook`, and its flags.
    pub(crate) words: Vec<String>,
    /// How views spell `freeboard read`.
    pub(crate) read_command: String,
}

impl HookedAgent {
    pub(crate) const ALL: [Self; 4] = [Self::ClaudeCode, Self::Gemini, Self::OpenCode, Self::Copilot];

    /// The agent that `client` is, if it can be hooked.
    pub(crate) fn of(client: Option<&KnownClient>) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| client.is_some_and(|client| client.id == agent.client().id))
    }

    pub(crate) fn client(self) -> &'static KnownClient {
        KnownClient::named(match self {
            Self::ClaudeCode => "claude-code",
            Self::Gemini => "gemini",
            Self::OpenCode => "opencode",
            Self::Copilot => "copilot",
        })
    }

    /// Whether it has been run by this user. Each makes its folder then.
    pub(crate) fn is_present(self, user: &UserFolders) -> bool {
        match self {
            Self::ClaudeCode => user.claude().is_dir() || self.client().files(user, None)[0].exists(),
            Self::Gemini => user.gemini().is_dir(),
            Self::OpenCode => user.opencode().is_dir(),
            Self::Copilot => user.copilot().is_dir(),
        }
    }

    /// Whether its views suggest the read tool, and not `freeboard read`.
    pub(crate) fn has_read_server(self) -> bool {
        self == Self::Copilot
    }

    /// The file that names the hook.
    pub(crate) fn hook_file(self, user: &UserFolders) -> PathBuf {
        match self {
            Self::ClaudeCode => user.claude().join("settings.json"),
            Self::Gemini => user.gemini().join("settings.json"),
            Self::OpenCode => user.opencode().join("plugins/freeboard.js"),
            Self::Copilot => user.copilot().join("hooks/freeboard.json"),
        }
    }

    /// The setting by which the user has turned all hooks off, if they have.
    pub(crate) fn disabling_setting(self, user: &UserFolders) -> Option<&'static str> {
        let is_set = |folder: PathBuf, pointer: &str, value: bool| {
            ConfigFile::json_at(&folder.join("settings.json")).pointer(pointer) == Some(&value.into())
        };
        match self {
            Self::ClaudeCode => is_set(user.claude(), "/disableAllHooks", true).then_some("disableAllHooks"),
            Self::Gemini => {
                is_set(user.gemini(), "/hooksConfig/enabled", false).then_some("hooksConfig.enabled")
            }
            Self::OpenCode => None,
            Self::Copilot => is_set(user.copilot(), "/disableAllHooks", true).then_some("disableAllHooks"),
        }
    }

    /// The program and arguments of the hook that is installed.
    pub(crate) fn installed_words(self, user: &UserFolders) -> Option<Vec<String>> {
        let file = ConfigFile::read(&self.hook_file(user)).ok()??;
        if self == Self::OpenCode {
            let settings = file.text.lines().find_map(|line| line.strip_prefix(PLUGIN_SETTINGS))?;
            let mut settings: Value = serde_json::from_str(settings.trim_end_matches(';')).ok()?;
            return serde_json::from_value(settings["hook"].take()).ok();
        }
        let root = file.parse().ok()?;
        let command = own_command(root.get("hooks")?)?;
        shlex::split(command.strip_suffix(IGNORE_FAILURE).or_else(|| in_powershell(command))?)
    }

    /// Makes `command` its hook, or with `None` removes the hook.
    pub(crate) fn set_hook(
        self,
        plan: &mut Plan,
        user: &UserFolders,
        command: Option<&HookCommand>,
    ) -> Result<(), PlanError> {
        let client = self.client();
        let file = plan.file(client, &self.hook_file(user))?;
        let mut set_event = |event: &str, matcher: Option<&str>, line: Option<String>| {
            let group = |line: String| match matcher {
                Some(matcher) => json!({"matcher": matcher, "hooks": [{"type": "command", "command": line}]}),
                None => json!({"hooks": [{"type": "command", "command": line}]}),
            };
            let describe = |part: &Value| {
                let hook = part.pointer("/hooks/0").unwrap_or(part);
                format!("{event} hook: {}", hook["command"].as_str().unwrap_or_default())
            };
            let wanted = Vec::from_iter(line.map(group));
            file.set_items(&OwnItems {
                keys: &["hooks", event],
                wanted,
                own_part: own_hook,
                describe: &describe,
            })
        };
        match self {
            Self::ClaudeCode => {
                let line = command.map(HookCommand::for_posix_shell);
                set_event("SessionStart", None, line.clone())?;
                set_event("PostToolUse", Some("Bash|Grep|WebFetch"), line)?;
                file.set_items(&OwnItems {
                    keys: &["permissions", "allow"],
                    wanted: Vec::from_iter(
                        command.map(|command| format!("Bash({}:*)", command.read_command).into()),
                    ),
                    own_part: |item| is_read_rule(item.text()?).then_some(item),
                    describe: &describe_rule,
                })
            }
            Self::Gemini => {
                let spell =
                    if cfg!(windows) { HookCommand::for_powershell } else { HookCommand::for_posix_shell };
                set_event(
                    "AfterTool",
                    Some("^(run_shell_command|web_fetch|grep_search)$"),
                    command.map(spell),
                )?;
                let read = command.map(|command| &command.read_command);
                let rule = |read: &String| {
                    gemini_rule(&format!("toolName = \"run_shell_command\"\ncommandPrefix = {}", quote(read)))
                };
                plan.file(client, &user.gemini().join("policies/freeboard-shell.toml"))?.set_text(
                    read.map(rule).unwrap_or_default(),
                    &Vec::from_iter(read.map(|read| format!("allow {read}"))),
                );
                Ok(())
            }
            Self::OpenCode => {
                let (text, lines) = command.map(opencode_plugin).unwrap_or_default();
                file.set_text(text, &lines);
                Ok(())
            }
            Self::Copilot => {
                // First, so that a failure adds no hook that suggests a missing tool.
                let outcome = read_server::set(plan, user, command);
                let (text, lines) = command.map(copilot_hooks).unwrap_or_default();
                if outcome.is_ok() || command.is_none() {
                    plan.file(client, &self.hook_file(user))?.set_text(text, &lines);
                }
                outcome
            }
        }
    }
}

impl HookCommand {
    fn line(&self) -> String {
        Vec::from_iter(self.words.iter().map(|word| shell_quote(word))).join(" ")
    }

    fn for_posix_shell(&self) -> String {
        format!("{}{IGNORE_FAILURE}", self.line())
    }

    fn for_powershell(&self) -> String {
        format!("try {{ & {} }} catch {{}}; exit 0", self.line().replace(r"'\''", "''"))
    }
}

fn in_powershell(command: &str) -> Option<&str> {
    command.strip_prefix("try { & ")?.strip_suffix(" } catch {}; exit 0")
}

/// The plugin's text, and lines that describe it.
fn opencode_plugin(command: &HookCommand) -> (String, Vec<String>) {
    let settings = json!({"hook": command.words, "read": command.read_command});
    let line = |line: &str| {
        if line.starts_with(PLUGIN_SETTINGS) {
            format!("{PLUGIN_SETTINGS}{settings};\n")
        } else {
            format!("{line}\n")
        }
    };
    let description =
        vec![format!("plugin that runs: {}", command.line()), format!("allow {} *", command.read_command)];
    (OPENCODE_PLUGIN.lines().map(line).collect(), description)
}

/// The file of hooks, and lines that describe it.
fn copilot_hooks(command: &HookCommand) -> (String, Vec<String>) {
    let hook = json!({
        "type": "command",
        "matcher": "bash|powershell|read_bash|read_powershell|web_fetch",
        "bash": command.for_posix_shell(),
        "powershell": command.for_powershell(),
    });
    let description = format!("postToolUse hook: {}", command.line());
    (format!("{:#}\n", json!({"version": 1, "hooks": {"postToolUse": [hook]}})), vec![description])
}

/// The first command of ours below `node`.
fn own_command(node: &Node) -> Option<&str> {
    let is_own = |text: &&str| text.contains(HOOK_MARK) && text.contains("freeboard");
    node.text().filter(is_own).or_else(|| node.children().find_map(own_command))
}

/// A group of hooks if it is all ours, or else our hook in it.
fn own_hook(group: &Node) -> Option<&Node> {
    let hooks = group.get("hooks")?.items()?;
    let own = hooks.iter().find(|hook| own_command(hook).is_some())?;
    Some(if hooks.len() == 1 { group } else { own })
}

fn is_read_rule(rule: &str) -> bool {
    let program = rule.strip_prefix("Bash(").and_then(|rest| rest.strip_suffix(" read:*)"));
    program
        .is_some_and(|program| program.trim_end_matches('\'').trim_end_matches(".exe").ends_with("freeboard"))
}
