//! `freeboard mcp`

use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Arg, ArgMatches, Command};
use freeboard_mcp::{Catalog, Connector, Executor, Filter, Program, Relay, ServerKind, Upstream, stdio};
use freeboard_proxy::mcp_client::{HttpConnector, Remote};
use freeboard_proxy::mcp_gateway::Gateway;
use freeboard_store::stats::UsageStats;

use crate::failure::{Failure, Outcome, exit_code};
use crate::listener::Listener;
use crate::settings::{RawValue, Settings};
use crate::{console, folders, remote, setup};

const DEFAULT_MAX_BODY_LEN: usize = 16 << 20;

pub(super) fn define(command: Command) -> Command {
    command
        .about("Proxy an MCP server: limit the size of every tool result, and let the model query the rest")
        .override_usage("freeboard mcp [SETTINGS] [--listen ADDR] -- [COMMAND]...\n       freeboard mcp [SETTINGS] [--listen ADDR] --url URL")
        .arg(console::command_argument("The server's command. Without it or --url, only freeboard_read is served"))
        .args(remote::arguments())
        .arg(Arg::new("listen").long("listen").value_name("ADDR").help("Serve over HTTP at /mcp on this address, not on stdio"))
        // It tells `uninstall` how the entry of a remote server was written.
        .arg(Arg::new("was").long("was").hide(true))
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    freeboard_jq::give_back_when_idle(arguments.contains_id("listen"));
    let command = console::command(arguments);
    let (upstream, server_kind) = match (remote::from_arguments(arguments, settings)?, &command) {
        (Some(remote), _) => (Upstream::Remote(remote), ServerKind::Remote),
        (None, Some(command)) => (Upstream::Command(Program::like(command)), ServerKind::Local),
        (None, None) => (Upstream::None, ServerKind::None),
    };
    let program = command.as_ref().map(|server| server.get_program().to_owned()).unwrap_or_default();
    let file_name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    let store = settings.store()?.with_stats(authority(&upstream).map_or(&file_name, |(host, _)| host));
    let stats = store.stats().clone();
    if let Some(name) = &settings.name {
        stats.set_server_name(name);
    }
    setup::expire_in_background(store.clone());
    let engine = setup::engine_for_model(settings, store)?;
    let catalog = catalog(settings)?;
    let watch = folders::watch(settings, stats.clone())?.map(Arc::new);
    let executor = Executor::new(engine, watch.clone());
    let relay = executor.relay(server_kind).with_catalog(catalog);

    let outcome = if arguments.contains_id("listen") {
        listen(relay, executor, upstream, arguments, settings, &stats)
    } else {
        match stdio::serve(relay, executor, upstream.map_remote(|remote| HttpConnector(remote.into()))) {
            Ok(status) => Ok(status.map_or(ExitCode::SUCCESS, exit_code)),
            Err(error) => Err(console::cannot_start(&program, &error)),
        }
    };
    if let Some(watch) = watch {
        watch.finish();
    }
    stats.flush();
    outcome
}

/// The host and the port of a remote server.
fn authority(upstream: &Upstream<Remote>) -> Option<(&str, Option<u16>)> {
    match upstream {
        Upstream::Remote(remote) => Some(remote.address().authority()),
        Upstream::None | Upstream::Command(_) => None,
    }
}

fn listen(
    relay: Relay,
    executor: Executor,
    upstream: Upstream<Remote>,
    arguments: &ArgMatches,
    settings: &Settings,
    stats: &UsageStats,
) -> Outcome {
    let wanted = RawValue::here(arguments.get_one::<String>("listen").map_or("", String::as_str)).address();
    let listener = Listener {
        address: wanted.map_err(|cause| Failure::new(format!("--listen: {cause}")))?,
        usual_max_body_len: DEFAULT_MAX_BODY_LEN,
        upstream: authority(&upstream),
        drains: true,
        stats,
    };
    let (http_server, address) = listener.open(settings)?;
    let name = match &upstream {
        Upstream::None => "the store alone".into(),
        Upstream::Command(program) => {
            let name = program.name();
            // It is started only for a session, and a mistake should show now.
            which::which(&name)
                .map_err(|error| console::cannot_start(name.as_ref(), &io::Error::other(error)))?;
            name
        }
        Upstream::Remote(remote) => remote.address().to_string(),
    };
    tracing::info!("listening on http://{address}/mcp, in front of {name}");
    Gateway::serve(relay, executor, upstream, settings.serving.sessions, http_server);
    Ok(ExitCode::SUCCESS)
}

fn catalog(settings: &Settings) -> Outcome<Catalog> {
    let catalog = &settings.catalog;
    if catalog.calls_through && catalog.max_tokens.is_none() {
        return Err(Failure::new("--call-through needs a budget. Give one with --max-catalog-tokens."));
    }
    let filter = Filter::new(&catalog.allowed, &catalog.denied);
    let filter = filter.map_err(|error| Failure::new(format!("--allow-tool or --deny-tool: {error}")))?;
    Ok(Catalog::new(filter, catalog.max_tokens, catalog.calls_through))
}
