//! `freeboard login` and `freeboard logout`

use std::io::{self, BufRead};
use std::process::{self, Stdio};
use std::{env, thread};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use freeboard_proxy::mcp_client::oauth::{self, LoginOptions, Logout};

use crate::failure::{Failure, Outcome};
use crate::settings::Settings;
use crate::{console, remote};

pub(super) fn define_login(command: Command) -> Command {
    let flag = |name: &'static str| Arg::new(name).long(name);
    command.about("Log in to a remote MCP server that uses OAuth authentication").arg(url_argument()).args([
        flag("scope")
            .value_name("SCOPE")
            .action(ArgAction::Append)
            .help("Also request this OAuth scope. May be repeated"),
        flag("client-id").value_name("ID").help(
            "The ID of an OAuth client that is already registered. Put its secret in \
             FREEBOARD_CLIENT_SECRET",
        ),
        flag("callback-port")
            .value_name("PORT")
            .value_parser(value_parser!(u16))
            .help("The port of http://127.0.0.1:PORT/callback, if not any free one"),
        flag("no-browser").action(ArgAction::SetTrue).help("Only print the address to open"),
        remote::header_argument(),
    ])
}

pub(super) fn define_logout(command: Command) -> Command {
    command
        .about("Log out of a remote MCP server: delete its saved tokens and revoke them")
        .arg(url_argument())
}

fn url_argument() -> Arg {
    Arg::new("url").value_name("URL").required(true).help("The server, as for mcp --url")
}

pub(super) fn login(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let server =
        remote::from_arguments(arguments, settings)?.ok_or_else(|| Failure::new("name the server's URL"))?;
    let options = LoginOptions {
        scopes: arguments.get_many("scope").into_iter().flatten().cloned().collect(),
        client_id: arguments.get_one("client-id").cloned(),
        client_secret: env::var("FREEBOARD_CLIENT_SECRET").ok().filter(|secret| !secret.is_empty()),
        port: arguments.get_one("callback-port").copied().unwrap_or(0),
    };
    let prompt = |url: &str, paste: Box<dyn Fn(&str) + Send>| {
        console::print_aside(&format!(
            "Log in at this address:\n\n{url}\n\nIf the browser is on another machine, paste the address of its last page here.\n"
        ));
        if !arguments.get_flag("no-browser") {
            open_browser(url);
        }
        thread::spawn(move || {
            for line in io::stdin().lock().lines().map_while(Result::ok) {
                paste(&line);
            }
        });
    };
    let address = server.address();
    oauth::log_in(&server, &remote::login_store(settings)?, options, &prompt)
        .map_err(|cause| Failure::new(format!("cannot log in to {address}: {cause}")))?;
    console::print(format!("Logged in to {address}.\n"))
}

pub(super) fn logout(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let address = remote::address(arguments.get_one::<String>("url").map_or("", String::as_str))?;
    console::print(match oauth::log_out(&address, &remote::login_store(settings)?).map_err(Failure::new)? {
        Logout::NotLoggedIn => format!("There was no login to {address}.\n"),
        Logout::Revoked => format!("Logged out of {address}.\n"),
        Logout::NotRevoked => format!(
            "Logged out of {address}. The local tokens were deleted, but the server did not revoke them.\n"
        ),
    })
}

/// The address has been printed, so a failure needs no word.
fn open_browser(url: &str) {
    match env::var_os("BROWSER").filter(|browser| !browser.is_empty()) {
        Some(browser) => {
            process::Command::new(browser).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).spawn().ok();
        }
        None => {
            open::that_detached(url).ok();
        }
    }
}
