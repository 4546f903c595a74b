//! The subcommands.

mod cap;
mod count;
mod demo;
mod doctor;
mod fit;
mod generate;
mod hook;
mod install;
mod llm;
mod login;
mod mcp;
mod prune;
mod read;
mod render;
mod replay;
mod run;
mod stats;
mod store;
mod sweep;

use clap::{ArgMatches, Command};

use crate::failure::Outcome;
use crate::settings::{self, Settings};

pub(crate) struct Subcommand {
    pub(crate) name: &'static str,
    /// Adds its help and its own arguments.
    pub(crate) define: fn(Command) -> Command,
    pub(crate) run: fn(&ArgMatches, &Settings) -> Outcome,
}

impl Subcommand {
    /// Whether it serves others for as long as they need it, and so must never wait for a reader of its log.
    pub(crate) fn is_proxy(&self) -> bool {
        matches!(self.name, "mcp" | "llm")
    }
}

static COMMANDS: &[Subcommand] = &[
    Subcommand { name: "install", define: install::define_install, run: install::install },
    Subcommand { name: "uninstall", define: install::define_uninstall, run: install::uninstall },
    Subcommand { name: "doctor", define: doctor::define, run: doctor::run },
    Subcommand { name: "stats", define: stats::define, run: stats::run },
    Subcommand { name: "mcp", define: mcp::define, run: mcp::run },
    Subcommand { name: "login", define: login::define_login, run: login::login },
    Subcommand { name: "logout", define: login::define_logout, run: login::logout },
    Subcommand { name: "llm", define: llm::define, run: llm::run },
    Subcommand { name: "cap", define: cap::define, run: cap::run },
    Subcommand { name: "run", define: run::define, run: run::run },
    Subcommand { name: "read", define: read::define, run: read::run },
    Subcommand { name: "hook", define: hook::define, run: hook::run },
    Subcommand { name: "fit", define: fit::define, run: fit::run },
    Subcommand { name: "count", define: count::define, run: count::run },
    Subcommand { name: "replay", define: replay::define, run: replay::run },
    Subcommand { name: "render", define: render::define, run: render::run },
    Subcommand { name: "sweep", define: sweep::define, run: sweep::run },
    Subcommand { name: "store", define: store::define, run: store::run },
    Subcommand { name: "prune", define: prune::define, run: prune::run },
    Subcommand { name: "demo", define: demo::define, run: demo::run },
    Subcommand { name: "generate", define: generate::define, run: generate::run },
];

pub(crate) fn find(name: &str) -> Option<&'static Subcommand> {
    COMMANDS.iter().find(|command| command.name == name)
}

/// The command line, with the subcommands whose names are `wanted`.
pub(crate) fn program(wanted: impl Fn(&str) -> bool) -> Command {
    let defined = |command: &Subcommand| {
        (command.define)(Command::new(command.name)).args(settings::flags_of(command.name))
    };
    Command::new("freeboard")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommands(COMMANDS.iter().filter(|command| wanted(command.name)).map(defined))
        .subcommand_required(true)
        .arg_required_else_help(true)
}
