//! The flags that name a remote server. They are no settings, since those would reach every server that is wrapped.

use std::env;

use clap::{Arg, ArgAction, ArgMatches};
use freeboard_proxy::mcp_client::oauth::Logins;
use freeboard_proxy::mcp_client::{Address, Remote};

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

/// The server that the argument `url` names, if it is given.
pub(crate) fn named(arguments: &ArgMatches, settings: &Settings) -> Outcome<Option<Remote>> {
    let Some(url) = arguments.get_one::<String>("url") else { return Ok(None) };
    let given = arguments.try_get_many::<String>("header").ok().flatten().into_iter().flatten();
    let of_header = |cause| Failure::new(format!("--header: {cause}"));
    let headers: Vec<_> = given.map(|given| header(given)).collect::<Result<_, _>>().map_err(of_header)?;
    Remote::new(address(url)?, &headers, logins(settings).ok().as_ref()).map(Some).map_err(of_header)
}

pub(crate) fn address(url: &str) -> Outcome<Address> {
    let url = url.strip_prefix("env:").map_or_else(|| Ok(url.into()), variable);
    url.and_then(|url| Ok(Address::parse(&url)?)).map_err(|cause| Failure::new(format!("the URL: {cause}")))
}

pub(crate) fn logins(settings: &Settings) -> Outcome<Logins> {
    Ok(Logins(settings.state_folder()?.join("v1").join("logins")))
}

/// The error quotes nothing but the names of the header and of a variable.
fn header(given: &str) -> Result<(String, String), String> {
    let malformed = "write it as 'NAME: TEXT' or NAME=VARIABLE";
    let (name, rest) = given.split_once([':', '=']).ok_or(malformed)?;
    let value = match given[name.len()..].starts_with(':') {
        true => filled_in(rest),
        // A secret in base64, given by mistake, would pass for a name.
        false if rest.trim_matches(['=', ' ']).is_empty() => return Err(malformed.into()),
        false => variable(rest.trim()),
    };
    let name = name.trim();
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    Ok((name.into(), value.map_err(|cause| if is_name { format!("for {name}, {cause}") } else { cause })?))
}

fn filled_in(text: &str) -> Result<String, String> {
    let mut parts = text.split("${");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, after) = part.split_once('}').ok_or("a ${ has no } after it")?;
        filled += &(variable(name)? + after);
    }
    Ok(filled)
}

fn variable(name: &str) -> Result<String, String> {
    // What is no name in capitals may be the secret itself, given by mistake.
    let is_name = name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    let value = Some(name)
        .filter(|name| !name.is_empty() && !name.contains('='))
        .and_then(|name| env::var(name).ok());
    value.filter(|value| !value.trim().is_empty()).ok_or_else(|| {
        let name = if is_name { name } else { "that it names" };
        format!("the variable {name} is not set, or is empty. Set it in the environment that freeboard is started in")
    })
}
