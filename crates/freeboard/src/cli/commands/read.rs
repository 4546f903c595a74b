//! `freeboard read`

use std::env;
use std::num::NonZeroUsize;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use freeboard_engine::ReadError;
use freeboard_store::Store;
use freeboard_view::{GrepOutput, Lines, Query};

use crate::failure::{Failure, Outcome};
use crate::settings::Settings;
use crate::{console, setup};

/// What the agents that `install` gives an allow rule set for their commands.
const AGENT_VARIABLES: [&str; 3] = ["CLAUDECODE", "GEMINI_CLI", "OPENCODE"];

pub(super) fn define(command: Command) -> Command {
    let query = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).allow_hyphen_values(true).conflicts_with("raw").help(help)
    };
    command.about("Query a stored result").args([
        Arg::new("handle")
            .value_name("HANDLE")
            .required(true)
            .help("The result's handle, from its [freeboard] notice"),
        query(
            "jq",
            "FILTER",
            "A jq filter. Values come as compact JSON, one a line; a lone string as plain text",
        ),
        query(
            "lines",
            "RANGE",
            "A line range, such as 120-180 or 120-, counted from 1: of the stored bytes, or of the string \
             that --jq chose",
        )
        .value_parser(|text: &str| text.parse::<Lines>()),
        query(
            "grep",
            "REGEX",
            "Search with a regular expression. Matches come with their line number or JSON path",
        ),
        query(
            "context",
            "N",
            "Lines of context on each side of a match [default: a few, if there are few matches]",
        )
        .value_parser(value_parser!(usize))
        .requires("grep"),
        query("output", "FORM", "With --grep: count, or matches for the matching text alone")
            .value_parser(|text: &str| text.parse::<GrepOutput>())
            .requires("grep"),
        query(
            "search",
            "WORDS",
            "Search by keywords: the records, lines or passages that match best come first",
        ),
        query("max-depth", "N", "Show the structure of JSON, to this depth")
            .value_parser(value_parser!(NonZeroUsize)),
        query("limit", "N", "Maximum number of items, lines or matches, or of keys at the top of a map")
            .value_parser(value_parser!(NonZeroUsize)),
        query("offset", "N", "Where a page starts, from 0").value_parser(value_parser!(usize)),
        Arg::new("raw")
            .long("raw")
            .action(ArgAction::SetTrue)
            .help("Print the stored bytes, with no size limit"),
    ])
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let engine = setup::engine_for_shell(settings)?;
    refuse_new_bucket_of_agent(settings, engine.store())?;
    let handle = arguments.get_one::<String>("handle").map_or("", String::as_str);
    let failed = |error: ReadError| match &error {
        ReadError::Query(cause) => Failure::of_view(cause, engine.explain(&error, handle)),
        _ => Failure::new(engine.explain(&error, handle)),
    };
    if arguments.get_flag("raw") {
        return console::print(engine.read_raw(handle).map_err(failed)?.content);
    }
    let query = Query {
        jq: arguments.get_one("jq").cloned(),
        lines: arguments.get_one("lines").copied(),
        grep: arguments.get_one("grep").cloned(),
        context: arguments.get_one("context").copied(),
        output: arguments.get_one("output").copied(),
        search: arguments.get_one("search").cloned(),
        max_depth: arguments.get_one("max-depth").copied(),
        limit: arguments.get_one("limit").copied(),
        offset: arguments.get_one("offset").copied(),
    };
    let view = engine.read(handle, &query, Some(&console::measure)).map_err(failed)?;
    engine.store().stats().flush();
    console::print(console::printed(&view))
}

/// Agents run this command without asking, so it must not be a way to send words to a bucket of the model's choice.
fn refuse_new_bucket_of_agent(settings: &Settings, store: &Store) -> Outcome<()> {
    let is_in_agent = AGENT_VARIABLES.iter().any(|name| env::var_os(name).is_some());
    let is_by_flag = settings.flags_for_read.iter().any(|(name, _)| matches!(*name, "store" | "config"));
    // Each bucket has a cache folder of its own.
    let was_used = store.root().is_dir();
    let is_users_choice = env::var("FREEBOARD_STORE").ok() == settings.store_bucket;
    if is_in_agent && is_by_flag && settings.store_bucket.is_some() && !was_used && !is_users_choice {
        return Err(Failure::new(
            "in an agent's shell, a flag cannot name a bucket that this machine has not used. Set FREEBOARD_STORE to it.",
        ));
    }
    Ok(())
}
