//! Turns the entry of a remote server into one of a command, and back. Each part is renamed where it stands.
//!
//! Headers become variables, which every client fills in as it did the headers, and which no other user can read.

use freeboard_json::quote;

use crate::install::document::{Node, Syntax};
use crate::install::edit::{Edit, key_span, new_member, without_member};
use crate::install::{ConfigFile, KnownClient, Stdio, UnsupportedEntry};

/// This flag records the key of the entry's URL and its type, which `unwrap` needs.
pub(crate) const WAS_FLAG: &str = "--was=";
pub(crate) const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];
const TYPES: [&str; 6] = ["http", "sse", "streamable-http", "streamableHttp", "streamable_http", "remote"];
/// These make the client log in or make headers in a way of its own. Even `oauth: false` counts: it has no name
/// in a command's entry, where OpenCode refuses a key that it does not know.
const CLIENT_LOGIN_KEYS: [&str; 8] = [
    "oauth",
    "auth",
    "authProviderType",
    "oauth_resource",
    "scopes",
    "headersHelper",
    "env_http_headers",
    "bearer_token",
];
const URL_VARIABLE: &str = "MCP_URL";
const BEARER_KEY: &str = "bearer_token_env_var";
const BEARER_HEADER: [&str; 2] = ["Authorization: Bearer ${", "}"];
/// A part of a path that is this long may be a key.
const MIN_SECRET_LEN: usize = 24;

/// A server that has a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RemoteEntry {
    /// As it is written, with any variables of its client.
    pub(crate) url: String,
    /// Their names, and their values as they are written.
    pub(crate) headers: Vec<(String, String)>,
    /// The variable that holds its bearer token.
    pub(crate) bearer_variable: Option<String>,
}

impl RemoteEntry {
    /// Reads the entry of a remote server that is not wrapped.
    pub(crate) fn of(file: &ConfigFile, entry: &Node) -> Result<Self, UnsupportedEntry> {
        let urls = Vec::from_iter(URL_KEYS.iter().filter_map(|key| entry.get(key)));
        let has = |keys: &[&str]| keys.iter().any(|key| entry.get(key).is_some());
        let url = urls.first().and_then(|url| url.text()).filter(|_| urls.len() == 1);
        let url = url
            .filter(|_| !has(&["command", "args", "env", "environment", "env_vars"]))
            .ok_or(UnsupportedEntry::RemoteWithCommand)?;
        if entry.get("type").is_some_and(|kind| kind.text().is_none_or(|kind| !TYPES.contains(&kind)))
            || url.starts_with("ws")
        {
            return Err(UnsupportedEntry::NotHttp);
        }
        if has(&CLIENT_LOGIN_KEYS) {
            return Err(UnsupportedEntry::ClientLogin);
        }
        let table = entry.get(headers_key(file));
        let header = |(name, value): &(String, Node)| {
            let is_plain_name = file.text[key_span(&file.text, value)] == *name;
            Some((name.clone(), value.text().filter(|_| is_plain_name)?.into()))
        };
        let headers: Option<Vec<_>> = table.into_iter().flat_map(Node::members).map(header).collect();
        let headers = headers.ok_or(UnsupportedEntry::UnusualHeader)?;
        let remote = Self {
            url: url.into(),
            headers,
            bearer_variable: entry.get(BEARER_KEY).and_then(Node::text).map(String::from),
        };
        if remote.has_secret_url() && table.is_some() && remote.headers.is_empty() {
            return Err(UnsupportedEntry::EmptyHeaders);
        }
        Ok(remote)
    }

    /// The remote server that `install` has wrapped as `stdio`.
    pub(crate) fn behind(stdio: &Stdio) -> Option<Self> {
        let variable = |name: &str| {
            stdio.environment.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone())
        };
        let url = stdio.values_of("--url").next().filter(|_| stdio.original_form().is_some())?;
        let headers = stdio.values_of("--header").filter_map(|given| given.split_once('='));
        let bearer =
            |given: &str| Some(given.strip_prefix(BEARER_HEADER[0])?.strip_suffix(BEARER_HEADER[1])?.into());
        Some(Self {
            url: url.strip_prefix("env:").map_or(Some(url.into()), variable)?,
            headers: headers
                .map(|(name, variable_name)| Some((name.into(), variable(variable_name)?)))
                .collect::<Option<_>>()?,
            bearer_variable: stdio.values_of("--header").find_map(bearer),
        })
    }

    /// Whether the URL may hold a key, which must stay off the command line and the screen.
    pub(crate) fn has_secret_url(&self) -> bool {
        self.url.contains(['?', '@', '$', '{'])
            || self.url.split('/').skip(3).any(|part| part.len() >= MIN_SECRET_LEN)
    }
}

/// The edits that turn `entry` into a command, `program` with `wrapper_words`, which reaches the same URL.
pub(crate) fn wrap(
    file: &ConfigFile,
    client: &KnownClient,
    entry: &Node,
    remote: &RemoteEntry,
    program: &str,
    wrapper_words: &[String],
) -> Vec<Edit> {
    let Some((url_key, url)) = URL_KEYS.iter().find_map(|key| Some((key, entry.get(key)?))) else {
        return Vec::new();
    };
    let text = &file.text;
    let kind = entry.get("type");
    let table = entry.get(headers_key(file));
    let rename_key = |member: &Node, key: &str| (key_span(text, member), key.to_owned());
    let mut edits = vec![rename_key(url, "command")];
    if let Some(kind) = kind {
        edits.push((unquoted_span(kind), if client.has_command_list() { "local" } else { "stdio" }.into()));
    }
    if let Some(table) = table {
        edits.push(rename_key(table, client.variables_key()));
    }

    let was_flag = format!("{WAS_FLAG}{url_key},{}", kind.and_then(Node::text).unwrap_or_default());
    let mut words = Vec::from_iter(wrapper_words.iter().chain([&was_flag]).map(|word| quote(word)));
    for (name, value) in table.into_iter().flat_map(Node::members) {
        let variable = format!("MCP_HEADER_{}", name.to_uppercase().replace('-', "_"));
        words.extend([quote("--header"), quote(&format!("{name}={variable}"))]);
        edits.push(rename_key(value, &variable));
    }
    if let Some((member, name)) = entry.get(BEARER_KEY).zip(remote.bearer_variable.as_ref()) {
        words.extend([quote("--header"), quote(&BEARER_HEADER.join(name))]);
        edits.extend([
            rename_key(member, "env_vars"),
            (member.span.clone(), format!("[{}]", &text[member.span.clone()])),
        ]);
    }
    let written = &text[url.span.clone()];
    let mut after = String::new();
    words.extend([
        quote("--url"),
        if remote.has_secret_url() { quote(&format!("env:{URL_VARIABLE}")) } else { written.into() },
    ]);
    let (at, before_arguments) = new_member(file, url, "args");
    if client.has_command_list() {
        edits.push((url.span.clone(), format!("[{}, {}]", quote(program), words.join(", "))));
    } else {
        edits.push((url.span.clone(), quote(program)));
        after = format!("{before_arguments}[{}]", words.join(", "));
    }
    match table
        .and_then(|table| table.members().iter().map(|(_, value)| value).max_by_key(|value| value.key_at))
    {
        _ if !remote.has_secret_url() => {}
        Some(last) => {
            let (at, lead) = new_member(file, last, URL_VARIABLE);
            edits.push((at..at, lead + written));
        }
        None => {
            let key = if file.syntax() == Syntax::Json {
                format!("{}:", quote(URL_VARIABLE))
            } else {
                format!("{URL_VARIABLE} =")
            };
            after += &format!("{}{{{key} {written}}}", new_member(file, url, client.variables_key()).1);
        }
    }
    edits.push((at..at, after));
    edits
}

/// The edits that undo [`wrap`]. `None` if the entry has been changed beyond recognition.
pub(crate) fn unwrap(
    file: &ConfigFile,
    client: &KnownClient,
    entry: &Node,
    stdio: &Stdio,
) -> Option<Vec<Edit>> {
    let text = &file.text;
    let (url_key, kind) = stdio.original_form()?.split_once(',')?;
    let rename_key = |member: &Node, key: &str| (key_span(text, member), key.to_owned());
    let list = stdio.arguments.as_ref().unwrap_or(&stdio.command);
    let table = entry.get(client.variables_key());
    let word = list.items()?.iter().skip_while(|word| word.text() != Some("--url")).nth(1)?;
    let secret = word.text()?.strip_prefix("env:").and_then(|name| table?.get(name));
    let mut edits = vec![
        rename_key(&stdio.command, url_key),
        (stdio.command.span.clone(), text[secret.unwrap_or(word).span.clone()].into()),
    ];
    if let Some(arguments) = &stdio.arguments {
        edits.push(without_member(file, arguments));
    }
    if let Some(member) = entry.get("type") {
        edits.push(if kind.is_empty() {
            without_member(file, member)
        } else {
            (unquoted_span(member), kind.into())
        });
    }
    match table {
        Some(table) if secret.is_some() && table.members().len() == 1 => {
            edits.push(without_member(file, table))
        }
        Some(table) => {
            if let Some(secret) = secret {
                edits.push(without_member(file, secret));
            }
            edits.push(rename_key(table, headers_key(file)));
            for (name, variable) in stdio.values_of("--header").filter_map(|given| given.split_once('=')) {
                edits.push(rename_key(table.get(variable)?, name));
            }
        }
        None => {}
    }
    if let Some(list) = entry.get("env_vars") {
        edits.extend([
            rename_key(list, BEARER_KEY),
            (list.span.clone(), text[list.items()?.first()?.span.clone()].into()),
        ]);
    }
    Some(edits)
}

fn headers_key(file: &ConfigFile) -> &'static str {
    if file.syntax() == Syntax::Toml { "http_headers" } else { "headers" }
}

/// What is between the quotes of a string.
fn unquoted_span(string: &Node) -> std::ops::Range<usize> {
    string.span.start + 1..string.span.end - 1
}
