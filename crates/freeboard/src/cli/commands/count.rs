//! `freeboard count`

use std::borrow::Cow;

use clap::{Arg, ArgAction, ArgMatches, Command};
use freeboard_fit::{Counted, Fitter};
use freeboard_util::text::decode_lossy;

use super::fit;
use crate::console::{self, Input};
use crate::failure::Outcome;
use crate::settings::Settings;
use crate::setup;

pub(super) fn define(command: Command) -> Command {
    let request = Arg::new("request").long("request").action(ArgAction::SetTrue);
    command
        .about("Print the number of tokens in a file or standard input")
        .arg(console::file_argument())
        .arg(
            request
                .help("Count the tokens of a model API request, and print the total and a breakdown as JSON"),
        )
        .args(fit::target_arguments().map(|argument| argument.requires("request")))
}

fn count_request(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let body = Input::of(arguments).read_text()?;
    let fitter = Fitter::new(setup::fit_settings(settings)?);
    let Counted { api, sizes, reply_limit } =
        fitter.count(&body, &fit::target(arguments)).map_err(fit::not_a_request)?;
    let parts = String::from_iter(sizes.parts().map(|(name, tokens)| format!(r#","{name}":{tokens}"#)));
    let reply_limit = reply_limit.map_or("null".into(), |limit| limit.to_string());
    console::print(format!(
        "{{\"total\":{}{parts},\"reply_limit\":{reply_limit},\"api\":\"{api}\"}}\n",
        sizes.total()
    ))
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    if arguments.get_flag("request") {
        return count_request(arguments, settings);
    }
    let bytes = Input::of(arguments).read()?;
    let text = decode_lossy(&bytes);
    if let Cow::Owned(_) = text {
        tracing::info!("bytes that are not UTF-8 were counted as \u{fffd}");
    }
    console::print(format!("{}\n", settings.tokenizer.count(&text)))
}
