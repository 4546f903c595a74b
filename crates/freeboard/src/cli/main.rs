//! The `freeboard` program.

mod agents;
mod cases;
mod child;
mod clients;
mod commands;
mod console;
mod failure;
mod folders;
mod install;
mod listener;
mod log;
mod remote;
mod report;
mod settings;
mod setup;
mod sweep;

use std::process::ExitCode;

use crate::commands::COMMANDS;
use crate::settings::Settings;

#[global_allocator]
static ALLOCATOR: freeboard_jq::Metered = freeboard_jq::Metered;

fn main() -> ExitCode {
    if let Some(status) = freeboard::cap::serve_jq() {
        return status;
    }
    // Past a limit on file size, a write should fail as it does on a full disk, not end the process.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default()).ok();
    // Only the command that is run needs its flags, which saves each start some work.
    let named =
        std::env::args_os().nth(1).filter(|first| COMMANDS.iter().any(|command| first == command.name));
    let matches = commands::program(|name| named.as_ref().is_none_or(|named| named == name)).get_matches();
    let chosen =
        matches.subcommand().and_then(|(name, own)| Some((COMMANDS.iter().find(|it| it.name == name)?, own)));
    let (command, arguments) = chosen.expect("clap requires a subcommand");
    let outcome = Settings::load(command.name, arguments).and_then(|settings| {
        log::init();
        log::write_as_json(settings.serving.logs_json);
        (command.run)(arguments, &settings)
    });
    log::flush();
    outcome.unwrap_or_else(|failure| failure.report())
}
