//! `freeboard mcp`

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Arg, ArgMatches, Command};
use freeboard_mcp::stdio::{self, Behind};
use freeboard_mcp::{Catalog, Filter, Relay};
use freeboard_proxy::mcp_client::{Dial, Remote};
use freeboard_proxy::mcp_gateway::Gateway;
use freeboard_store::stats::UsageStats;

use crate::failure::{Failure, Outcome, exit_code};
use crate::listener::Listener;
use crate::log::warn;
use crate::settings::{Given, Settings};
use crate::{console, folders, remote, setup};

const USUAL_MAX_BODY_LEN: usize = 16 << 20;

pub(super) fn define(command: Command) -> Command {
    command
        .about("Wrap an MCP server: cap every result, and let the model query the rest")
        .override_usage("freeboard mcp [SETTINGS] [--listen ADDR] -- [COMMAND]...\n       freeboard mcp [SETTINGS] [--listen ADDR] --url URL")
        .arg(console::command_argument("The server. Without one or a URL, freeboard_read is served alone"))
        .args(remote::arguments())
        .arg(Arg::new("listen").long("listen").value_name("ADDR").help("Serve over HTTP at /mcp on this address, not on stdio"))
        // It tells `uninstall` how the entry of a remote server was written.
        .arg(Arg::new("was").long("was").hide(true))
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    freeboard_jq::give_back_when_idle(arguments.contains_id("listen"));
    let (command, remote) = (console::command(arguments), remote::named(arguments, settings)?);
    let program = command.as_ref().map(|server| server.get_program().to_owned()).unwrap_or_default();
    let file_name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    let store =
        settings.store()?.with_stats(remote.as_ref().map_or(&file_name, |it| it.address().authority().0));
    let stats = store.stats().clone();
    settings.name.iter().for_each(|name| stats.set_server_name(name));
    setup::expire_in_background(store.clone());
    let relay = Relay::new(setup::engine_for_model(settings, store)?, command.is_some() || remote.is_some());
    let relay = relay.listing(catalog(settings)?).remote(remote.is_some());
    let watch = folders::watch(settings, stats.clone())?.map(Arc::new);
    let relay = relay.watching(watch.clone());

    let on_stdio = |relay, behind| {
        let status = stdio::serve(relay, behind).map_err(|error| console::cannot_start(&program, &error))?;
        Ok(status.map_or(ExitCode::SUCCESS, exit_code))
    };
    let outcome = match remote {
        remote if arguments.contains_id("listen") => listen(relay, remote, arguments, settings, &stats),
        Some(remote) => on_stdio(relay, Behind::Remote(Box::new(Dial(remote.into())))),
        None => on_stdio(relay, command.map_or(Behind::Nothing, Behind::Command)),
    };
    watch.inspect(|watch| watch.finish());
    stats.flush();
    outcome
}

fn listen(
    relay: Relay,
    remote: Option<Remote>,
    arguments: &ArgMatches,
    settings: &Settings,
    stats: &UsageStats,
) -> Outcome {
    use freeboard_proxy::mcp_gateway::Behind;
    let wanted = Given::here(arguments.get_one::<String>("listen").map_or("", String::as_str)).address();
    let listener = Listener {
        address: wanted.map_err(|cause| Failure::new(format!("--listen: {cause}")))?,
        usual_max_body_len: USUAL_MAX_BODY_LEN,
        upstream: remote.as_ref().map(|remote| remote.address().authority()),
        drains: true,
        stats,
    };
    let (http_server, address) = listener.open(settings)?;
    let (name, behind) = match (remote, console::server(arguments)) {
        (Some(remote), _) => (remote.address().to_string(), Behind::Remote(remote.into())),
        // It is started only for a session, and a mistake should show now.
        (None, Some(server)) => match which::which(server.name()) {
            Ok(_) => (server.name(), Behind::Command(server)),
            Err(error) => {
                return Err(console::cannot_start(server.name().as_ref(), &std::io::Error::other(error)));
            }
        },
        (None, None) => ("the store alone".into(), Behind::Nothing),
    };
    warn(format!("listening on http://{address}/mcp, in front of {name}"));
    Gateway::serve(relay, behind, settings.serving.sessions, http_server);
    Ok(ExitCode::SUCCESS)
}

fn catalog(settings: &Settings) -> Outcome<Catalog> {
    let listing = &settings.listing;
    if listing.calls_through && listing.max_tokens.is_none() {
        return Err(Failure::new("--call-through needs a budget. Give one with --max-catalog-tokens."));
    }
    let filter = Filter::new(&listing.allowed, &listing.denied);
    let filter = filter.map_err(|error| Failure::new(format!("--allow-tool or --deny-tool: {error}")))?;
    Ok(Catalog::new(filter, listing.max_tokens, listing.calls_through))
}
