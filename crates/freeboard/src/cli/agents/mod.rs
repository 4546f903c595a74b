//! Finds where an agent sends its requests, and points it at the proxy instead, without touching its files.
//!
//! A key must reach the host that it was meant for and no other. So where an agent's settings leave a doubt, or the
//! current folder has a say in them, the user is asked for `--upstream`.

mod claude_code;
mod codex;
mod gemini;
mod opencode;

use std::env;
use std::ffi::OsString;
use std::fmt::Display;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use freeboard_proxy::llm::ModelUpstream;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::clients::{shown, user_folders};
use crate::failure::{Failure, Outcome};
use crate::install::{KnownClient, UserFolders};
use crate::settings::LLM_STORE_VARIABLE;

/// A company with a model API, and how its SDKs are told where that is.
struct Vendor {
    base_url_variable: &'static str,
    host: &'static str,
}

const ANTHROPIC: Vendor = Vendor { base_url_variable: "ANTHROPIC_BASE_URL", host: "api.anthropic.com" };
const OPENAI: Vendor = Vendor { base_url_variable: "OPENAI_BASE_URL", host: "api.openai.com" };
const GOOGLE: Vendor =
    Vendor { base_url_variable: "GOOGLE_GEMINI_BASE_URL", host: "generativelanguage.googleapis.com" };

/// An agent with settings of its own.
struct KnownAgent {
    program: &'static str,
    /// Its name for `npx`.
    package: &'static str,
    client: &'static str,
    /// Where it would send its requests without us.
    upstream: fn(&Agent) -> Outcome<String>,
    point_at_proxy: fn(&mut Agent, &ProxyUrl) -> Outcome<()>,
}

static AGENTS: [KnownAgent; 4] = [
    KnownAgent {
        program: "claude",
        package: "@anthropic-ai/claude-code",
        client: "claude-code",
        upstream: claude_code::upstream,
        point_at_proxy: claude_code::point_at_proxy,
    },
    KnownAgent {
        program: "codex",
        package: "@openai/codex",
        client: "codex",
        upstream: codex::upstream,
        point_at_proxy: codex::point_at_proxy,
    },
    KnownAgent {
        program: "gemini",
        package: "@google/gemini-cli",
        client: "gemini",
        upstream: gemini::upstream,
        point_at_proxy: gemini::point_at_proxy,
    },
    KnownAgent {
        program: "opencode",
        package: "opencode-ai",
        client: "opencode",
        upstream: opencode::upstream,
        point_at_proxy: opencode::point_at_proxy,
    },
];

/// A program to run behind the proxy.
pub(crate) struct Agent {
    known: Option<&'static KnownAgent>,
    /// Up to the word that names the agent.
    command: Command,
    /// The agent's own arguments.
    arguments: Vec<OsString>,
    /// The store of the proxy, if it is not the default one.
    store: Option<PathBuf>,
    /// Settings that the agent reads while it runs.
    settings_file: Option<NamedTempFile>,
}

/// Where the proxy listens, and what it is in front of.
struct ProxyUrl<'a> {
    address: SocketAddr,
    upstream: &'a ModelUpstream,
}

impl Agent {
    pub(crate) fn new(given: &Command, store: Option<PathBuf>) -> Self {
        let mut arguments = Vec::from_iter(given.get_args().map(OsString::from));
        let mut command = Command::new(given.get_program());
        let name =
            Path::new(given.get_program()).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let mut known = AGENTS.iter().find(|agent| agent.program == name);
        if ["npx", "bunx", "pnpx"].contains(&&*name)
            && let Some(at) = arguments.iter().position(|word| !word.to_string_lossy().starts_with('-'))
        {
            let word = arguments[at].to_string_lossy();
            let package =
                word.rsplit_once('@').filter(|(name, _)| !name.is_empty()).map_or(&*word, |(name, _)| name);
            known = AGENTS.iter().find(|agent| agent.package == package);
            command.args(arguments.drain(..=at));
        }
        Self { known, command, arguments, store, settings_file: None }
    }

    pub(crate) fn client(&self) -> Option<&'static KnownClient> {
        self.known.map(|agent| KnownClient::named(agent.client))
    }

    /// Where it would send its requests without us. `None` for a program that we do not know.
    pub(crate) fn upstream(&self) -> Option<Outcome<String>> {
        self.known.map(|agent| (agent.upstream)(self))
    }

    /// The command that sends to the proxy at `address` what it would send to `upstream`.
    pub(crate) fn through_proxy(
        &mut self,
        address: SocketAddr,
        upstream: &ModelUpstream,
    ) -> Outcome<&mut Command> {
        let proxy = ProxyUrl { address, upstream };
        match self.known {
            Some(agent) => (agent.point_at_proxy)(self, &proxy)?,
            None => self.point_sdks_at(&proxy),
        }
        if let Some(store) = &self.store {
            self.command.env("FREEBOARD_STORE", store).env(LLM_STORE_VARIABLE, store);
        }
        // A proxy that is set for the way out cannot reach this machine's loopback.
        for (name, other) in [("no_proxy", "NO_PROXY"), ("NO_PROXY", "no_proxy")] {
            self.command.env(name, with_exemption(variable(name).or_else(|| variable(other)), address));
        }
        Ok(self.command.args(std::mem::take(&mut self.arguments)))
    }

    /// One provider's key must not go to another, so a vendor's own host gets only that vendor's variable.
    fn point_sdks_at(&mut self, proxy: &ProxyUrl) {
        let vendors =
            [(ANTHROPIC, proxy.root()), (OPENAI, proxy.with_version("/v1")), (GOOGLE, proxy.root())];
        let is_any_vendors = vendors.iter().any(|(vendor, _)| vendor.host == proxy.upstream.host());
        for (vendor, url) in vendors {
            if !is_any_vendors || vendor.host == proxy.upstream.host() {
                self.command.env(vendor.base_url_variable, url);
            }
        }
    }

    /// The values of the flag that has one of `names`, each with the range of the arguments that spell it.
    fn flag_values(&self, names: &[&str]) -> Vec<(std::ops::Range<usize>, String)> {
        let words = self.arguments.iter().map(|word| word.to_string_lossy()).take_while(|word| word != "--");
        let words = Vec::from_iter(words);
        let value_at = |at: usize| match words[at].split_once('=') {
            Some((name, value)) if names.contains(&name) => Some((at..at + 1, value.into())),
            _ if names.contains(&&*words[at]) => Some((at..at + 2, words.get(at + 1)?.to_string())),
            _ => None,
        };
        (0..words.len()).filter_map(value_at).collect()
    }

    fn flag_value(&self, names: &[&str]) -> Option<String> {
        self.flag_values(names).pop().map(|(_, value)| value)
    }

    fn has_switch(&self, name: &str) -> bool {
        self.arguments.iter().take_while(|word| *word != "--").any(|word| word == name)
    }
}

impl ProxyUrl<'_> {
    /// The proxy puts the upstream's own path before each request's.
    fn root(&self) -> String {
        format!("http://{}", self.address)
    }

    /// For a client whose base URL ends in `version`, unless the upstream's has that already.
    fn with_version(&self, version: &str) -> String {
        let path = self.upstream.path();
        let has_version = path.split('/').any(|part| part.starts_with("v1")) || path.ends_with("/codex");
        format!("{}{}", self.root(), if has_version { "" } else { version })
    }

    /// Like [`Self::with_version`], but a base URL from the agent's settings is complete as it is.
    fn in_place_of(&self, configured: Option<&str>, version: &str) -> String {
        let is_same = configured
            .and_then(|url| ModelUpstream::parse(url).ok())
            .is_some_and(|url| url.as_str() == self.upstream.as_str());
        if is_same { self.root() } else { self.with_version(version) }
    }
}

/// `list`, a value of `no_proxy`, with `address` in it. A star stands for every host only if it is alone.
fn with_exemption(list: Option<String>, address: SocketAddr) -> String {
    match list {
        Some(list) if list.trim() == "*" => list,
        Some(list) => format!("{list},{}", address.ip()),
        None => address.ip().to_string(),
    }
}

/// An empty variable counts as one that is not set.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Without a home folder, an agent has no settings of the user's either.
fn user() -> UserFolders {
    user_folders().unwrap_or(UserFolders { home: "/nonexistent".into(), variable: |name| env::var_os(name) })
}

/// The current folder and those above it, short of the home folder.
fn project_folders() -> Vec<PathBuf> {
    let current = env::current_dir().unwrap_or_default();
    let home = user().home;
    let home = home.canonicalize().unwrap_or(home);
    current.ancestors().take_while(|folder| *folder != home).map(PathBuf::from).collect()
}

fn cannot_tell(cause: impl Display) -> Failure {
    Failure::new(format!(
        "cannot tell where the agent sends its requests: {cause}. Name the provider's URL with --upstream."
    ))
}

fn chosen_by_project(file: &Path) -> Failure {
    cannot_tell(format!(
        "{} can change that, and a project's files must not choose where API keys are sent",
        shown(file)
    ))
}

/// The member that `keys` lead to. What is on the way becomes an object.
fn slot<'a>(root: &'a mut Value, keys: &[&str]) -> &'a mut Value {
    keys.iter().fold(root, |object, key| {
        if !object.is_object() {
            *object = json!({});
        }
        &mut object[key]
    })
}

/// The host of Vertex AI in `region`.
fn vertex_url(region: &str) -> String {
    match region {
        "global" => "https://aiplatform.googleapis.com".into(),
        "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com"),
        _ => format!("https://{region}-aiplatform.googleapis.com"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_that_is_listened_on_is_exempt_from_a_proxy() {
        let exempt = |list: Option<&str>| with_exemption(list.map(String::from), "[::1]:7".parse().unwrap());
        assert_eq!([exempt(None), exempt(Some("a")), exempt(Some("*"))], ["::1", "a,::1", "*"]);
    }
}
