//! `freeboard cap`

use clap::{ArgMatches, Command};
use freeboard_engine::{CapOutcome, Engine, Policy, ResultPart, TextResult};
use freeboard_store::Origin;
use freeboard_util::format::truncate;

use crate::console::{self, Input};
use crate::failure::{Failure, Outcome};
use crate::settings::Settings;
use crate::setup;

pub(super) fn define(command: Command) -> Command {
    command.about("Print a file or standard input as the model would get it").arg(console::file_argument())
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let engine = setup::engine_for_shell(&with_usable_store(settings))?;
    let input = Input::of(arguments);
    let bytes = input.read()?;
    let path = input.path.as_ref().map(|path| path.to_string_lossy());
    let name = input.path.as_ref().and_then(|path| path.file_name()).map(|name| name.to_string_lossy());
    let name = truncate(name.as_deref().unwrap_or("The input"), 60).replace(char::is_control, " ");
    let result = TextResult::new(vec![ResultPart { label: format!("{name} has"), bytes: (&bytes).into() }])
        .with_measure(&console::measure);
    let origin = Origin::new("cap", path.as_deref().unwrap_or("of standard input"));
    match cap_for_shell(&engine, &result, &origin, &engine.policies().default)? {
        CapOutcome::Unchanged => console::print(&bytes),
        CapOutcome::Capped(capped) => console::print(console::printed(&capped.view)),
    }
}

/// A store that the user has named is never exchanged for one that can be written.
pub(super) fn with_usable_store(settings: &Settings) -> Settings {
    if settings.chosen_store().is_some() { settings.clone() } else { settings.with_writable_store() }
}

pub(super) fn cap_for_shell(
    engine: &Engine,
    result: &TextResult,
    origin: &Origin,
    policy: &Policy,
) -> Outcome<CapOutcome> {
    let outcome = engine.cap(result, origin, policy);
    outcome.map_err(|error| Failure::of_view(&error, format!("{error} Raise --max-tokens and --max-chars.")))
}
