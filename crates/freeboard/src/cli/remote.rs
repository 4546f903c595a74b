//! The flags that name a remote server. They are no settings, since those would reach every server that is wrapped.

use std::fmt::Display;
use std::{env, fs};

use clap::{Arg, ArgAction, ArgMatches};
use freeboard_proxy::http::{install_crypto_provider, trust_certificates};
use freeboard_proxy::mcp_client::oauth::LoginStore;
use freeboard_proxy::mcp_client::{Address, AddressError, InvalidHeader, Remote};

use crate::failure::{Failure, Outcome};
use crate::settings::Settings;

pub(crate) fn arguments() -> [Arg; 2] {
    let url = Arg::new("url").long("url").value_name("URL").conflicts_with("command");
    [
        url.help("A remote server. env:VARIABLE takes the URL from the environment"),
        header_argument().requires("url").conflicts_with("command"),
    ]
}

pub(crate) fn header_argument() -> Arg {
    Arg::new("header")
        .long("header")
        .value_name("HEADER")
        .action(ArgAction::Append)
        .help("Sent with each request: 'NAME: TEXT' with each ${VARIABLE} filled in, or NAME=VARIABLE. May be repeated")
}

/// Why the value of `--url` or `--header` cannot be used. It quotes nothing but the names of a header and a variable.
#[derive(Debug, thiserror::Error)]
enum FlagError {
    #[error("write it as 'NAME: TEXT' or NAME=VARIABLE")]
    MalformedHeader,
    #[error("a ${{ has no }} after it")]
    UnclosedVariable,
    /// It has the variable's name, unless that may be a secret.
    #[error(
        "the variable {} is not set, or is empty. Set it in the environment that freeboard is started in",
        .0.as_deref().unwrap_or("that it names")
    )]
    UnsetVariable(Option<String>),
    #[error("for {0}, {1}")]
    InHeader(String, Box<Self>),
    #[error(transparent)]
    Header(#[from] InvalidHeader),
    #[error(transparent)]
    Address(#[from] AddressError),
}

/// The server that the argument `url` names, if it is given.
pub(crate) fn from_arguments(arguments: &ArgMatches, settings: &Settings) -> Outcome<Option<Remote>> {
    let Some(url) = arguments.get_one::<String>("url") else { return Ok(None) };
    let given = arguments.try_get_many::<String>("header").ok().flatten().into_iter().flatten();
    let bad_header = |error: FlagError| Failure::new(format!("--header: {error}"));
    let headers: Vec<_> =
        given.map(|given| parse_header(given)).collect::<Result<_, _>>().map_err(bad_header)?;
    let remote = Remote::new(address(url)?, &headers, login_store(settings).ok().as_ref());
    remote.map(Some).map_err(|error| bad_header(error.into()))
}

/// Prepares TLS for every connection of this process, with the certificates of `--ca-file` if that is given.
pub(crate) fn set_up_tls(settings: &Settings) -> Outcome<()> {
    install_crypto_provider();
    let Some(path) = &settings.ca_file else { return Ok(()) };
    let failure = |cause: &dyn Display| Failure::new(format!("--ca-file {}: {cause}", path.display()));
    trust_certificates(&fs::read(path).map_err(|error| failure(&error))?).map_err(|error| failure(&error))
}

/// `url` may be `env:VARIABLE`.
pub(crate) fn address(url: &str) -> Outcome<Address> {
    let url = url.strip_prefix("env:").map_or_else(|| Ok(url.into()), variable);
    url.and_then(|url| Ok(Address::parse(&url)?)).map_err(|cause| Failure::new(format!("the URL: {cause}")))
}

pub(crate) fn login_store(settings: &Settings) -> Outcome<LoginStore> {
    Ok(LoginStore(settings.state_folder()?.join("v1").join("logins")))
}

/// The name and the value of a `--header`.
fn parse_header(given: &str) -> Result<(String, String), FlagError> {
    let (name, rest) = given.split_once([':', '=']).ok_or(FlagError::MalformedHeader)?;
    let value = if given[name.len()..].starts_with(':') {
        expand_variables(rest)
    } else if rest.trim_matches(['=', ' ']).is_empty() {
        // A secret in base64, given by mistake, would pass for a name.
        return Err(FlagError::MalformedHeader);
    } else {
        variable(rest.trim())
    };
    let name = name.trim();
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    match value {
        Ok(value) => Ok((name.into(), value)),
        Err(error) if is_name => Err(FlagError::InHeader(name.into(), error.into())),
        Err(error) => Err(error),
    }
}

fn expand_variables(text: &str) -> Result<String, FlagError> {
    let mut parts = text.split("${");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, after) = part.split_once('}').ok_or(FlagError::UnclosedVariable)?;
        expanded += &(variable(name)? + after);
    }
    Ok(expanded)
}

fn variable(name: &str) -> Result<String, FlagError> {
    let value = if name.is_empty() || name.contains('=') { None } else { env::var(name).ok() };
    // What is no name in capitals may be the secret itself, given by mistake.
    let is_name = name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    value
        .filter(|value| !value.trim().is_empty())
        .ok_or_else(|| FlagError::UnsetVariable(is_name.then(|| name.into())))
}
