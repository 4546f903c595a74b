//! The `freeboard` program.

mod agents;
mod capture;
mod child;
mod clients;
mod commands;
mod console;
mod failure;
mod folders;
mod hooks;
mod install;
mod listener;
mod log;
mod remote;
mod replay;
mod report;
mod settings;
mod setup;
mod sweep;

use std::process::ExitCode;

use crate::settings::Settings;

#[global_allocator]
static ALLOCATOR: freeboard_jq::Metered = freeboard_jq::Metered;

fn main() -> ExitCode {
    if let Some(status) = freeboard::cap::serve_jq() {
        return status;
    }
    #[cfg(unix)]
    if let Some(status) = hooks::tee::serve() {
        return status;
    }
    // Past a limit on file size, a write should fail as it does on a full disk, not end the process.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default()).ok();
    #[cfg(windows)]
    console::restore_program_extensions();
    // Only the command that is run needs its flags, which saves each start some work.
    let named = std::env::args_os().nth(1).and_then(|first| commands::find(first.to_str()?));
    let matches = commands::program(|name| named.is_none_or(|named| named.name == name)).get_matches();
    let (name, arguments) = matches.subcommand().expect("clap requires a subcommand");
    let command = commands::find(name).expect("clap knows no other subcommands");
    let settings = Settings::load(command.name, arguments);
    log::init(settings.as_ref().map(|settings| settings.serving.log_format).unwrap_or_default());
    let outcome = settings.and_then(|settings| {
        remote::set_up_tls(&settings)?;
        let run = || (command.run)(arguments, &settings);
        if command.is_proxy() { log::non_blocking(run) } else { run() }
    });
    outcome.unwrap_or_else(|failure| failure.report())
}
