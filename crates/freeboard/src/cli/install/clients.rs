//! The clients, where each keeps its servers, and how much of a result it lets through.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// Upper bounds for a budget, by the names of the settings.
pub(crate) type Limits = &'static [(&'static str, usize)];

/// A program that starts MCP servers, has a shell tool, or both.
#[derive(Debug)]
pub(crate) struct KnownClient {
    /// Its name for `--client`.
    pub(crate) id: &'static str,
    /// Its name as its makers write it.
    pub(crate) title: &'static str,
    /// The budget within which it cuts no result of an MCP server again.
    pub(crate) limits: Limits,
    pub(crate) shell: ShellLimits,
    /// If it is wrapped only when `--client` names it, the reason.
    pub(crate) caution: Option<&'static str>,
    /// The keys that lead to a table of servers. `*` is any.
    pub(crate) tables: &'static [&'static [&'static str]],
    user_files: fn(&UserFolders) -> Vec<PathBuf>,
    project_files: &'static [&'static str],
}

/// The budget within which a client cuts no command's output again.
#[derive(Debug)]
pub(crate) struct ShellLimits {
    pub(crate) limits: Limits,
    /// These hold too if the command has failed.
    pub(crate) on_failure: Limits,
}

impl ShellLimits {
    const fn new(limits: Limits) -> Self {
        Self { limits, on_failure: &[] }
    }
}

/// Where a user's files are.
#[derive(Debug)]
pub(crate) struct UserFolders {
    /// The home folder.
    pub(crate) home: PathBuf,
    /// Reads a variable of the environment.
    pub(crate) variable: fn(&str) -> Option<OsString>,
}

const MCP_SERVERS_TABLE: &[&[&str]] = &[&["mcpServers"]];
/// For a model that it does not know, it keeps 12,000 bytes of the result as JSON.
const CODEX_LIMITS: Limits = &[("max-bytes", 9000), ("max-tokens", 2500)];
/// It cuts at 51,200 bytes or 2,000 lines.
const OPENCODE_LIMITS: Limits = &[("max-bytes", 48_000), ("max-lines", 1900)];
/// It moves a text of over 8,192 characters to a file.
const VSCODE_LIMITS: Limits = &[("max-chars", 8000)];
/// It moves a result of over 20 KiB to a file.
const COPILOT_LIMITS: Limits = &[("max-bytes", 19_000)];

/// Every client that is known.
pub(crate) static CLIENTS: [KnownClient; 10] = [
    KnownClient {
        id: "claude-code",
        title: "Claude Code",
        // It moves a result of 50,000 characters to a file, and refuses one of 25,000 of its own tokens.
        limits: &[("max-chars", 45_000), ("max-tokens", 15_000)],
        // It cuts a command's output at 30,000 bytes, and at 10,000 characters if the command has failed.
        shell: ShellLimits { limits: &[("max-bytes", 29_000)], on_failure: &[("max-chars", 9900)] },
        caution: None,
        tables: &[&["mcpServers"], &["projects", "*", "mcpServers"]],
        user_files: |user| vec![user.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json")],
        project_files: &[".mcp.json"],
    },
    KnownClient {
        id: "claude-desktop",
        title: "Claude Desktop",
        limits: &[("max-chars", 140_000)],
        shell: ShellLimits::new(&[]),
        caution: None,
        tables: MCP_SERVERS_TABLE,
        user_files: |user| {
            // The build from Microsoft's store has a copy of its own.
            let packages = fs::read_dir(user.folder("LOCALAPPDATA", "AppData/Local").join("Packages"))
                .into_iter()
                .flatten()
                .flatten();
            let claude = packages.filter(|entry| entry.file_name().to_string_lossy().starts_with("Claude_"));
            let folders =
                claude.map(|entry| entry.path().join("LocalCache/Roaming")).chain([user.applications()]);
            folders.map(|folder| folder.join("Claude/claude_desktop_config.json")).collect()
        },
        project_files: &[],
    },
    KnownClient {
        id: "codex",
        title: "Codex",
        limits: CODEX_LIMITS,
        shell: ShellLimits::new(CODEX_LIMITS),
        caution: Some("it hands results to scripts, which want them whole"),
        tables: &[&["mcp_servers"]],
        user_files: |user| vec![user.codex().join("config.toml")],
        project_files: &[".codex/config.toml"],
    },
    KnownClient {
        id: "gemini",
        title: "Gemini CLI",
        // It cuts at 40,000 characters or 64 KiB, its own wrapping included.
        limits: &[("max-chars", 36_000), ("max-bytes", 60_000)],
        // A view reaches it through read_file, which takes 2,000 lines.
        shell: ShellLimits::new(&[("max-chars", 36_000), ("max-bytes", 60_000), ("max-lines", 1900)]),
        caution: None,
        tables: MCP_SERVERS_TABLE,
        user_files: |user| vec![user.gemini().join("settings.json")],
        project_files: &[".gemini/settings.json"],
    },
    KnownClient {
        id: "opencode",
        title: "OpenCode",
        limits: OPENCODE_LIMITS,
        shell: ShellLimits::new(OPENCODE_LIMITS),
        caution: None,
        tables: &[&["mcp"]],
        user_files: |user| {
            let folders = [user.opencode()].into_iter().chain(user.path("OPENCODE_CONFIG_DIR"));
            folders
                .flat_map(|folder| {
                    ["config.json", "opencode.json", "opencode.jsonc"].map(|name| folder.join(name))
                })
                .chain(user.path("OPENCODE_CONFIG"))
                .collect()
        },
        project_files: &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
        ],
    },
    KnownClient {
        id: "copilot",
        title: "Copilot CLI",
        limits: COPILOT_LIMITS,
        shell: ShellLimits::new(COPILOT_LIMITS),
        caution: None,
        // VS Code reads its servers too, and has the lower cut-off.
        tables: &[],
        user_files: |_| Vec::new(),
        project_files: &[],
    },
    KnownClient {
        id: "cursor",
        title: "Cursor",
        limits: &[],
        shell: ShellLimits::new(&[]),
        caution: None,
        tables: MCP_SERVERS_TABLE,
        user_files: |user| vec![user.home.join(".cursor/mcp.json")],
        project_files: &[".cursor/mcp.json"],
    },
    KnownClient {
        id: "vscode",
        title: "VS Code",
        limits: VSCODE_LIMITS,
        shell: ShellLimits::new(VSCODE_LIMITS),
        caution: None,
        tables: &[&["servers"], &["mcpServers"]],
        user_files: |user| {
            let editions =
                ["Code", "Code - Insiders"].map(|name| user.applications().join(name).join("User"));
            let profiles = editions
                .iter()
                .flat_map(|edition| fs::read_dir(edition.join("profiles")).into_iter().flatten().flatten());
            let mut files = Vec::from_iter(
                profiles
                    .map(|entry| entry.path())
                    .chain(editions.clone())
                    .map(|folder| folder.join("mcp.json")),
            );
            files.sort();
            files.into_iter().chain([user.copilot_servers()]).collect()
        },
        project_files: &[".vscode/mcp.json"],
    },
    KnownClient {
        id: "windsurf",
        title: "Windsurf",
        limits: &[],
        shell: ShellLimits::new(&[]),
        caution: None,
        tables: MCP_SERVERS_TABLE,
        user_files: |user| {
            let old = user.home.join(".codeium");
            let new = user.config_or_app_data().join("devin");
            vec![
                old.join("windsurf/mcp_config.json"),
                old.join("mcp_config.json"),
                new.join("mcp_config.json"),
                new.join("config.json"),
            ]
        },
        project_files: &[".devin/mcp_config.json", ".devin/config.json"],
    },
    KnownClient {
        id: "zed",
        title: "Zed",
        limits: &[],
        shell: ShellLimits::new(&[]),
        caution: None,
        tables: &[&["context_servers"]],
        user_files: |user| {
            vec![
                user.config_or_app_data()
                    .join(if cfg!(windows) { "Zed" } else { "zed" })
                    .join("settings.json"),
            ]
        },
        project_files: &[".zed/settings.json"],
    },
];

impl KnownClient {
    /// The client whose id is `id`, which must be one of theirs.
    pub(crate) fn named(id: &str) -> &'static Self {
        CLIENTS.iter().find(|client| client.id == id).expect("the id is a constant")
    }

    /// Whether a server gets only a few of the user's variables, as from the official SDKs.
    pub(crate) fn strips_environment(&self) -> bool {
        matches!(self.id, "claude-desktop" | "codex")
    }

    /// Whether a command is one list of all its words.
    pub(crate) fn has_command_list(&self) -> bool {
        self.id == "opencode"
    }

    /// The key of a server's variables.
    pub(crate) fn variables_key(&self) -> &'static str {
        if self.has_command_list() { "environment" } else { "env" }
    }

    /// The files that it may have: the shared ones of a `project`, or else the user's own.
    pub(crate) fn files(&self, user: &UserFolders, project: Option<&Path>) -> Vec<PathBuf> {
        let user_files = (self.user_files)(user);
        let Some(project) = project else { return user_files };
        // In the home folder, some of these are the user's own.
        self.project_files
            .iter()
            .map(|file| project.join(file))
            .filter(|file| !user_files.contains(file))
            .collect()
    }
}

impl UserFolders {
    pub(crate) fn claude(&self) -> PathBuf {
        self.folder("CLAUDE_CONFIG_DIR", ".claude")
    }

    pub(crate) fn codex(&self) -> PathBuf {
        self.folder("CODEX_HOME", ".codex")
    }

    pub(crate) fn copilot(&self) -> PathBuf {
        self.folder("COPILOT_HOME", ".copilot")
    }

    pub(crate) fn copilot_servers(&self) -> PathBuf {
        self.copilot().join("mcp-config.json")
    }

    pub(crate) fn gemini(&self) -> PathBuf {
        self.folder("GEMINI_CLI_HOME", "").join(".gemini")
    }

    pub(crate) fn opencode(&self) -> PathBuf {
        self.config().join("opencode")
    }

    fn path(&self, variable: &str) -> Option<PathBuf> {
        (self.variable)(variable).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    pub(crate) fn folder(&self, variable: &str, in_home: &str) -> PathBuf {
        self.path(variable).unwrap_or_else(|| self.home.join(in_home))
    }

    fn config(&self) -> PathBuf {
        self.folder("XDG_CONFIG_HOME", ".config")
    }

    fn config_or_app_data(&self) -> PathBuf {
        if cfg!(windows) { self.folder("APPDATA", "AppData/Roaming") } else { self.config() }
    }

    /// Where desktop programs keep their settings.
    fn applications(&self) -> PathBuf {
        if cfg!(target_os = "macos") {
            self.home.join("Library/Application Support")
        } else {
            self.config_or_app_data()
        }
    }
}
