//! The servers in a config file.

use std::path::Path;

use freeboard_json::quote;

use crate::install::document::{Node, NodeValue, ParseError};
use crate::install::remote::{self, URL_KEYS, WAS_FLAG};
use crate::install::{ConfigFile, Edit, KnownClient, RemoteEntry, wrap};

/// These two, in this order and this spelling, mark the entries that `install` has wrapped.
const CLIENT_FLAG: &str = "--client=";
const NAME_FLAG: &str = "--name=";

/// One server's entry in a config file.
#[derive(Clone, Debug)]
pub(crate) struct ServerEntry {
    /// Its key.
    pub(crate) name: String,
    /// The project that it is for, in a file that has many.
    pub(crate) scope: Option<String>,
    /// How it is reached, or else why it cannot be wrapped.
    pub(crate) target: Result<EntryTarget, UnsupportedEntry>,
    pub(super) entry: Node,
}

/// Why an entry cannot be wrapped.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum UnsupportedEntry {
    #[error("it is remote, and has more than a URL")]
    RemoteWithCommand,
    #[error("it is not reached over HTTP")]
    NotHttp,
    #[error("it has login settings that only its client knows")]
    ClientLogin,
    #[error("one of its headers is not a plain name with a string value")]
    UnusualHeader,
    #[error("its table of headers is empty. Remove it, and run this again")]
    EmptyHeaders,
    #[error("it runs on another machine")]
    OnOtherMachine,
    #[error("it has no command")]
    NoCommand,
    #[error("its args are not a list")]
    ArgsNotList,
    #[error("its command is empty, or one of its arguments is not a string")]
    InvalidCommand,
}

/// How a server is reached.
#[derive(Clone, Debug)]
pub(crate) enum EntryTarget {
    /// Its client starts it.
    Stdio(Stdio),
    /// Its client calls it.
    Remote(RemoteEntry),
}

/// A server that is a command.
#[derive(Clone, Debug)]
pub(crate) struct Stdio {
    /// The program and its arguments.
    pub(crate) words: Vec<String>,
    /// What is added to its environment.
    pub(crate) environment: Vec<(String, String)>,
    /// Where it is started.
    pub(crate) folder: Option<String>,
    /// The client does not start it.
    pub(crate) is_disabled: bool,
    /// The client runs it in a sandbox or a debugger.
    pub(crate) is_special: bool,
    /// Its client reads more of its environment from a file.
    pub(crate) has_variables_file: bool,
    /// A string, or a list of all the words.
    pub(crate) command: Node,
    pub(crate) arguments: Option<Node>,
}

/// Finds the servers in `file`, in the tables where `client` keeps them.
pub(crate) fn servers(file: &ConfigFile, client: &KnownClient) -> Result<Vec<ServerEntry>, ParseError> {
    let root = file.parse()?;
    let mut servers = Vec::new();
    for keys in client.tables {
        let tables = keys.iter().fold(vec![(None, &root)], |tables, key| {
            let inner = tables.into_iter().flat_map(|(scope, table): (Option<&String>, &Node)| {
                let members = table.members().iter().filter(move |(name, _)| name == key || *key == "*");
                members.map(move |(name, member)| (if *key == "*" { Some(name) } else { scope }, member))
            });
            inner.collect()
        });
        for (scope, table) in tables {
            let entries =
                table.members().iter().filter(|(_, entry)| matches!(entry.value, NodeValue::Table(_)));
            servers.extend(entries.map(|(name, entry)| ServerEntry {
                name: name.clone(),
                scope: scope.cloned(),
                target: target(file, entry),
                entry: entry.clone(),
            }));
        }
    }
    Ok(servers)
}

fn target(file: &ConfigFile, entry: &Node) -> Result<EntryTarget, UnsupportedEntry> {
    let has_url = URL_KEYS.iter().filter_map(|key| entry.get(key)?.text()).any(|url| !url.is_empty());
    if has_url {
        RemoteEntry::of(file, entry).map(EntryTarget::Remote)
    } else {
        stdio(entry).map(EntryTarget::Stdio)
    }
}

fn stdio(entry: &Node) -> Result<Stdio, UnsupportedEntry> {
    // Zed once had a table in the place of the command.
    let nested = entry.get("command").and_then(|table| Some((table, table.get("path")?)));
    let found = nested.or_else(|| Some((entry, entry.get("command")?)));
    let is_remote =
        entry.get("experimental_environment").and_then(Node::text).is_some_and(|place| place != "local")
            || entry.get("remote").is_some_and(|node| node.is(true));
    if is_remote {
        return Err(UnsupportedEntry::OnOtherMachine);
    }
    let (table, command) = found.ok_or(UnsupportedEntry::NoCommand)?;
    // VS Code debugs only node and python, and its sandbox would keep freeboard from the store.
    let is_special = entry.get("sandboxEnabled").is_some_and(|node| node.is(true))
        || entry.get("dev").is_some_and(|node| node.get("debug").is_some());
    let arguments = table.get("args").filter(|_| command.items().is_none());
    let listed = arguments.map_or(Some(&[][..]), Node::items).ok_or(UnsupportedEntry::ArgsNotList)?;
    let words = command.items().unwrap_or(std::slice::from_ref(command)).iter().chain(listed);
    let words: Option<Vec<_>> = words.map(|word| word.text().map(String::from)).collect();
    let words = words.filter(|words| words.first().is_some_and(|program| !program.trim().is_empty()));
    let variables = ["env", "environment"].iter().filter_map(|key| table.get(key)).flat_map(Node::members);
    Ok(Stdio {
        words: words.ok_or(UnsupportedEntry::InvalidCommand)?,
        environment: variables
            .filter_map(|(name, value)| Some((name.clone(), value.text()?.into())))
            .collect(),
        folder: entry.get("cwd").and_then(Node::text).map(String::from),
        is_disabled: entry.get("disabled").is_some_and(|node| node.is(true))
            || entry.get("enabled").is_some_and(|node| node.is(false)),
        is_special,
        has_variables_file: entry.get("envFile").is_some(),
        command: command.clone(),
        arguments: arguments.cloned(),
    })
}

impl ServerEntry {
    /// Its command, if it has one.
    pub(crate) fn stdio(&self) -> Option<&Stdio> {
        if let Ok(EntryTarget::Stdio(stdio)) = &self.target { Some(stdio) } else { None }
    }

    /// Its URL and headers, whether it is wrapped or not.
    pub(crate) fn remote(&self) -> Option<RemoteEntry> {
        match self.target.as_ref().ok()? {
            EntryTarget::Stdio(stdio) => RemoteEntry::behind(stdio),
            EntryTarget::Remote(remote) => Some(remote.clone()),
        }
    }

    /// Whether `install` has wrapped it.
    pub(crate) fn is_wrapped(&self) -> bool {
        self.stdio().is_some_and(|stdio| stdio.wrapper_len().is_some() || stdio.original_form().is_some())
    }

    /// Whether `other` reaches the same server in the same way, wrapped or not.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let sorted = |server: &Self| {
            let mut remote = server.remote()?;
            remote.headers.sort();
            Some(remote)
        };
        match sorted(self) {
            Some(remote) => Some(remote) == sorted(other),
            None => self.stdio().map(Stdio::server_words) == other.stdio().map(Stdio::server_words),
        }
    }

    /// Puts `program`, `mcp` and `flags` in front of it. If they are there already, only the program changes.
    pub(crate) fn wrap(
        &self,
        file: &ConfigFile,
        client: &KnownClient,
        program: &str,
        flags: &[String],
    ) -> Vec<Edit> {
        let marks =
            ["mcp".into(), format!("{CLIENT_FLAG}{}", client.id), format!("{NAME_FLAG}{}", self.name)];
        let wrapper_words = [&marks, flags].concat();
        match &self.target {
            Ok(EntryTarget::Stdio(Stdio { command, .. })) if self.is_wrapped() => {
                vec![(command.items().map_or(command, |words| &words[0]).span.clone(), quote(program))]
            }
            Ok(EntryTarget::Stdio(stdio)) => wrap::wrap(file, stdio, program, &wrapper_words),
            Ok(EntryTarget::Remote(target)) => {
                remote::wrap(file, client, &self.entry, target, program, &wrapper_words)
            }
            Err(_) => Vec::new(),
        }
    }

    /// Takes away what [`Self::wrap`] added. `None` if that has been changed beyond recognition.
    pub(crate) fn unwrap(&self, file: &ConfigFile, client: &KnownClient) -> Option<Vec<Edit>> {
        let stdio = self.stdio()?;
        if stdio.original_form().is_some() {
            remote::unwrap(file, client, &self.entry, stdio)
        } else {
            Some(wrap::unwrap(file, stdio))
        }
    }
}

impl Stdio {
    /// Whether it runs `freeboard mcp`, by whatever route.
    pub(crate) fn is_behind_freeboard(&self) -> bool {
        self.words.windows(2).any(|pair| is_freeboard(&pair[0]) && pair[1] == "mcp")
    }

    /// If `install` wrapped it: how many words come before the server's own.
    pub(crate) fn wrapper_len(&self) -> Option<usize> {
        let len = self.words.iter().position(|word| word == "--").filter(|_| self.is_marked())? + 1;
        (len < self.words.len()).then_some(len)
    }

    fn is_marked(&self) -> bool {
        let [program, mcp, client, name, ..] = &self.words[..] else { return false };
        is_freeboard(program)
            && mcp == "mcp"
            && client.starts_with(CLIENT_FLAG)
            && name.starts_with(NAME_FLAG)
    }

    /// If `install` made it of a remote server's entry: how that was written.
    pub(crate) fn original_form(&self) -> Option<&str> {
        let mut wrapper_words = self.words.iter().take_while(|word| *word != "--");
        wrapper_words.find_map(|word| word.strip_prefix(WAS_FLAG)).filter(|_| self.is_marked())
    }

    pub(crate) fn values_of(&self, flag: &'static str) -> impl Iterator<Item = &str> {
        self.words.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_str())
    }

    /// The server's own program and arguments.
    pub(crate) fn server_words(&self) -> &[String] {
        &self.words[self.wrapper_len().unwrap_or(0)..]
    }

    /// Whether its command is a whole command line in one string, which only its client knows how to split.
    pub(crate) fn is_one_string(&self) -> bool {
        let program = &self.words[0];
        let first = program.split(' ').next().unwrap_or_default();
        let is_path_with_spaces =
            first.contains(['/', '\\', '$']) && !program.contains(" -") && !Path::new(first).is_file();
        first != program && !is_path_with_spaces && !Path::new(program).exists()
    }
}

fn is_freeboard(program: &str) -> bool {
    program.rsplit(['/', '\\']).next().is_some_and(|name| name.starts_with("freeboard"))
}
