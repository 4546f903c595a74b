//! `freeboard llm`

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::process::{self, ExitCode};

use clap::{ArgMatches, Command};
use freeboard_fit::{Fitter, StoreArchive};
use freeboard_proxy::llm::{MAX_BODY_LEN, ModelUpstream, Proxy};
use freeboard_store::stats::Counter;

use crate::agents::Agent;
use crate::failure::{Failure, Outcome, exit_code};
use crate::listener::Listener;
use crate::settings::Settings;
use crate::{child, console, log, setup};

const DEFAULT_PORT: u16 = 7373;

pub(super) fn define(command: Command) -> Command {
    command
        .about(
            "Proxy a model's API, and make every request fit the context window by truncation or compaction",
        )
        .override_usage(
            "freeboard llm --upstream URL [SETTINGS]\n       freeboard llm [SETTINGS] -- <COMMAND>...",
        )
        .arg(console::command_argument(
            "An agent to run behind it, such as claude, codex, gemini or opencode",
        ))
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    freeboard_jq::give_back_when_idle(true);
    let mut agent = console::command(arguments).map(|command| Agent::new(&command, settings.chosen_store()));
    let url =
        settings.upstream.clone().map(Ok).or_else(|| agent.as_ref()?.upstream()).ok_or_else(|| {
            Failure::new("name the provider with --upstream, such as https://api.anthropic.com")
        })??;
    let source = if settings.upstream.is_some() { "--upstream" } else { "the agent's base URL" };
    let upstream = ModelUpstream::parse(&url).map_err(|error| Failure::new(format!("{source}: {error}")))?;

    let default_address = SocketAddr::from(([127, 0, 0, 1], if agent.is_some() { 0 } else { DEFAULT_PORT }));
    if agent.is_some() && settings.serving.token_file.is_some() {
        return Err(Failure::new(
            "an agent that freeboard starts sends no token. Leave out --token-file, or start the proxy and \
             the agent separately.",
        ));
    }
    let store = settings.store()?.with_stats("llm");
    let mut fit_settings = setup::fit_settings(settings)?;
    let listener = Listener {
        address: settings.listen.unwrap_or(default_address),
        usual_max_body_len: MAX_BODY_LEN,
        upstream: Some((upstream.host(), upstream.port())),
        drains: agent.is_none(),
        stats: store.stats(),
    };
    let (http_server, address) = listener.open(settings)?;
    match &agent {
        Some(agent) => {
            fit_settings.shell = Some(setup::shell_call_syntax(&settings.for_shell_of(agent.client())))
        }
        None => tracing::info!("listening on http://{address}, in front of {upstream}"),
    }
    let command = agent.as_mut().map(|agent| agent.through_proxy(address, &upstream)).transpose()?;
    setup::expire_in_background(store.clone());
    let stats = store.stats().clone();
    let shown_upstream = upstream.to_string();
    let proxy = Proxy::new(upstream, Fitter::new(fit_settings), StoreArchive::new(store))
        .with_stats(stats.clone())
        .with_summaries(settings.fitting.summarizes.then_some(settings.fitting.summary_timeout));
    let status = match command {
        Some(command) => {
            std::thread::spawn(move || proxy.serve(http_server));
            let status = if io::stderr().is_terminal() {
                log::deferred(|| wait_for(command))
            } else {
                wait_for(command)
            };
            if status.is_ok() && stats.total(Counter::Requests) == 0 {
                tracing::warn!(
                    "no request for a model response came through the proxy in front of {shown_upstream}. \
                     If the agent made any, its own settings sent them elsewhere: set its base URL to that \
                     of a `freeboard llm --upstream URL`"
                );
            }
            status
        }
        None => {
            proxy.serve(http_server);
            Ok(ExitCode::SUCCESS)
        }
    };
    stats.flush();
    status
}

fn wait_for(agent: &mut process::Command) -> Outcome<ExitCode> {
    let status = agent.spawn().and_then(|mut running| {
        child::forward_signals(&running)?;
        running.wait()
    });
    status.map(exit_code).map_err(|error| console::cannot_start(agent.get_program(), &error))
}
