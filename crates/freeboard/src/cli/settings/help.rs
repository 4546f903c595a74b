//! The table of settings as flags with their help, and as a table in the manual.

use std::ffi::OsString;

use clap::{Arg, ArgAction, value_parser};

use super::table::{self, Arity, Setting};

const HEADING: &str = "Settings";

/// The flags of the settings that `command` has.
pub(crate) fn flags_of(command: &str) -> impl Iterator<Item = Arg> {
    let config = Arg::new("config")
        .long("config")
        .value_name("FILE")
        .value_parser(value_parser!(OsString))
        .help("The TOML file of settings [default: freeboard/config.toml in the user's config folder] [env: FREEBOARD_CONFIG]");
    let flags = table::settings().filter(move |setting| setting.commands.contains(&command)).map(|setting| {
        let default = setting.default.map(|default| format!(" [default: {default}]")).unwrap_or_default();
        let flag = Arg::new(setting.name).long(setting.name).value_parser(value_parser!(OsString));
        let flag = flag.help(format!("{}{default} [env: {}]", help_text(setting), setting.variable()));
        match setting.arity {
            Arity::One(value) => {
                flag.value_name(value).allow_negative_numbers(true).overrides_with(setting.name)
            }
            Arity::Many(value) => flag.value_name(value).action(ArgAction::Append),
            Arity::Switch => {
                flag.num_args(0..=1).require_equals(true).value_name("BOOL").default_missing_value("true")
            }
        }
    });
    flags.chain([config]).map(|flag| flag.help_heading(HEADING).global(true))
}

/// The table of settings, for the manual.
pub(crate) fn as_markdown() -> String {
    let row = |setting: &Setting| {
        let value = match setting.arity {
            Arity::One(value) | Arity::Many(value) => format!(" {value}"),
            Arity::Switch => String::new(),
        };
        format!(
            "| `--{}{value}` | {} | {} | {} |\n",
            setting.name,
            setting.default.unwrap_or_default(),
            help_text(setting),
            setting.commands.join(", ")
        )
    };
    format!(
        "| Setting | Default | | Commands |\n|---|---|---|---|\n{}",
        String::from_iter(table::settings().map(row))
    )
}

fn help_text(setting: &Setting) -> String {
    let repeats = if let Arity::Many(_) = setting.arity { ". May be repeated" } else { "" };
    format!("{}{repeats}", setting.help)
}
