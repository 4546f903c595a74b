//! Turns the entry of a remote server into one of a command, and back. Each part is renamed where it stands.
//!
//! Headers become variables, which every client fills in as it did the headers, and which no other user can read.

use freeboard_json::quote;

use crate::install::document::{Node, Syntax};
use crate::install::edit::{Edit, key_span, new_member, without_member};
use crate::install::{Client, ConfigFile, Stdio};

/// Has the key of the URL and the type, which `unwrap` needs.
pub(crate) const WAS_FLAG: &str = "--was=";
pub(crate) const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];
const TYPES: [&str; 6] = ["http", "sse", "streamable-http", "streamableHttp", "streamable_http", "remote"];
/// These make the client log in or make headers in a way of its own. Even `oauth: false` counts: it has no name
/// in a command's entry, where OpenCode refuses a key that it does not know.
const OWN_LOGINS: [&str; 8] = [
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
const KEY_LEN: usize = 24;

/// A server that has a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Remote {
    /// As it is written, with any variables of its client.
    pub(crate) url: String,
    /// Their names, and their values as they are written.
    pub(crate) headers: Vec<(String, String)>,
    /// The variable that holds its bearer token.
    pub(crate) bearer_variable: Option<String>,
}

impl Remote {
    /// The error says why `entry` cannot be wrapped.
    pub(crate) fn of(file: &ConfigFile, entry: &Node) -> Result<Self, &'static str> {
        let urls = Vec::from_iter(URL_KEYS.iter().filter_map(|key| entry.get(key)));
        let has = |keys: &[&str]| keys.iter().any(|key| entry.get(key).is_some());
        let url = urls.first().and_then(|url| url.text()).filter(|_| urls.len() == 1);
        let url = url
            .filter(|_| !has(&["command", "args", "env", "environment", "env_vars"]))
            .ok_or("it is remote, and has more than a URL")?;
        if entry.get("type").is_some_and(|kind| kind.text().is_none_or(|kind| !TYPES.contains(&kind)))
            || url.starts_with("ws")
        {
            return Err("it is not reached over HTTP");
        }
        if has(&OWN_LOGINS) {
            return Err("it has login settings that only its client knows");
        }
        let table = entry.get(headers_key(file));
        let header = |(name, value): &(String, Node)| {
            (file.text[key_span(&file.text, value)] == *name)
                .then(|| Some((name.clone(), value.text()?.into())))?
        };
        let headers: Option<Vec<_>> = table.into_iter().flat_map(Node::members).map(header).collect();
        let headers = headers.ok_or("one of its headers is not a plain name with a text")?;
        let remote = Self {
            url: url.into(),
            headers,
            bearer_variable: entry.get(BEARER_KEY).and_then(Node::text).map(String::from),
        };
        if remote.has_secret_url() && table.is_some() && remote.headers.is_empty() {
            return Err("its table of headers is empty. Take that out, and run this again");
        }
        Ok(remote)
    }

    /// The one that `install` has wrapped as `stdio`.
    pub(crate) fn behind(stdio: &Stdio) -> Option<Self> {
        let variable = |name: &str| {
            stdio.environment.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone())
        };
        let url = stdio.values_of("--url").next().filter(|_| stdio.was().is_some())?;
        let headers = stdio.values_of("--header").filter_map(|given| given.split_once('='));
        let bearer =
            |given: &str| Some(given.strip_prefix(BEARER_HEADER[0])?.strip_suffix(BEARER_HEADER[1])?.into());
        Some(Self {
            url: url.strip_prefix("env:").map_or(Some(url.into()), variable)?,
            headers: headers.map(|(name, own)| Some((name.into(), variable(own)?))).collect::<Option<_>>()?,
            bearer_variable: stdio.values_of("--header").find_map(bearer),
        })
    }

    /// Whether the URL may hold a key, which must stay off the command line and the screen.
    pub(crate) fn has_secret_url(&self) -> bool {
        self.url.contains(['?', '@', '$', '{'])
            || self.url.split('/').skip(3).any(|part| part.len() >= KEY_LEN)
    }
}

pub(crate) fn wrap(
    file: &ConfigFile,
    client: &Client,
    entry: &Node,
    remote: &Remote,
    program: &str,
    own: &[String],
) -> Vec<Edit> {
    let Some((url_key, url)) = URL_KEYS.iter().find_map(|key| Some((key, entry.get(key)?))) else {
        return Vec::new();
    };
    let (text, kind, table) = (&file.text, entry.get("type"), entry.get(headers_key(file)));
    let renamed = |member: &Node, key: &str| (key_span(text, member), key.to_owned());
    let mut edits = vec![renamed(url, "command")];
    edits.extend(
        kind.map(|kind| (inside(kind), if client.has_one_list() { "local" } else { "stdio" }.into())),
    );
    edits.extend(table.map(|table| renamed(table, client.variables_key())));

    let was = format!("{WAS_FLAG}{url_key},{}", kind.and_then(Node::text).unwrap_or_default());
    let mut words = Vec::from_iter(own.iter().chain([&was]).map(|word| quote(word)));
    for (name, value) in table.into_iter().flat_map(Node::members) {
        let variable = format!("MCP_HEADER_{}", name.to_uppercase().replace('-', "_"));
        words.extend([quote("--header"), quote(&format!("{name}={variable}"))]);
        edits.push(renamed(value, &variable));
    }
    if let Some((member, name)) = entry.get(BEARER_KEY).zip(remote.bearer_variable.as_ref()) {
        words.extend([quote("--header"), quote(&BEARER_HEADER.join(name))]);
        edits.extend([
            renamed(member, "env_vars"),
            (member.span.clone(), format!("[{}]", &text[member.span.clone()])),
        ]);
    }
    let (written, mut after) = (&text[url.span.clone()], String::new());
    words.extend([
        quote("--url"),
        if remote.has_secret_url() { quote(&format!("env:{URL_VARIABLE}")) } else { written.into() },
    ]);
    let (at, before_arguments) = new_member(file, url, "args");
    if client.has_one_list() {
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

pub(crate) fn unwrap(file: &ConfigFile, client: &Client, entry: &Node, stdio: &Stdio) -> Option<Vec<Edit>> {
    let (text, (url_key, kind)) = (&file.text, stdio.was()?.split_once(',')?);
    let renamed = |member: &Node, key: &str| (key_span(text, member), key.to_owned());
    let (list, table) =
        (stdio.arguments.as_ref().unwrap_or(&stdio.command), entry.get(client.variables_key()));
    let word = list.items()?.iter().skip_while(|word| word.text() != Some("--url")).nth(1)?;
    let secret = word.text()?.strip_prefix("env:").and_then(|name| table?.get(name));
    let mut edits = vec![
        renamed(&stdio.command, url_key),
        (stdio.command.span.clone(), text[secret.unwrap_or(word).span.clone()].into()),
    ];
    edits.extend(stdio.arguments.iter().map(|list| without_member(file, list)));
    edits.extend(
        entry
            .get("type")
            .map(|own| if kind.is_empty() { without_member(file, own) } else { (inside(own), kind.into()) }),
    );
    match table {
        Some(table) if secret.is_some() && table.members().len() == 1 => {
            edits.push(without_member(file, table))
        }
        Some(table) => {
            edits.extend(
                secret
                    .map(|secret| without_member(file, secret))
                    .into_iter()
                    .chain([renamed(table, headers_key(file))]),
            );
            for (name, variable) in stdio.values_of("--header").filter_map(|given| given.split_once('=')) {
                edits.push(renamed(table.get(variable)?, name));
            }
        }
        None => {}
    }
    if let Some(list) = entry.get("env_vars") {
        edits.extend([
            renamed(list, BEARER_KEY),
            (list.span.clone(), text[list.items()?.first()?.span.clone()].into()),
        ]);
    }
    Some(edits)
}

fn headers_key(file: &ConfigFile) -> &'static str {
    if file.syntax() == Syntax::Toml { "http_headers" } else { "headers" }
}

/// What is between the quotes of a string.
fn inside(string: &Node) -> std::ops::Range<usize> {
    string.span.start + 1..string.span.end - 1
}
