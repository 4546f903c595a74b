//! `freeboard fit`

use clap::{Arg, ArgAction, ArgMatches, Command};
use freeboard_fit::{Api, FitContext, Fitter, NotARequest, StoreArchive, Target, api_names};

use crate::console::{self, Input};
use crate::failure::{Failure, Outcome};
use crate::settings::Settings;
use crate::setup;

pub(super) fn define(command: Command) -> Command {
    let explain = Arg::new("explain").long("explain").action(ArgAction::SetTrue);
    command
        .about("Print a model API request, truncated to fit the context window")
        .arg(console::file_argument())
        .args(target_arguments())
        .arg(
            explain
                .help("Also write the size of each item in the request, and what was done to it, to stderr"),
        )
}

/// `--api` and `--model`, which `count` takes too.
pub(super) fn target_arguments() -> [Arg; 2] {
    let api = Arg::new("api").long("api").value_name("API").value_parser(str::parse::<Api>);
    [
        api.help(format!("{} [default: detected]", api_names())),
        Arg::new("model")
            .long("model")
            .value_name("NAME")
            .help("The model, if not the one that the request names"),
    ]
}

pub(super) fn target(arguments: &ArgMatches) -> Target {
    Target {
        api: arguments.get_one("api").copied(),
        model: arguments.get_one("model").cloned(),
        ..Target::default()
    }
}

pub(super) fn not_a_request(error: NotARequest) -> Failure {
    Failure::new(format!("{error}. Give the JSON body of a request to a model."))
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let fitter = Fitter::new(setup::fit_settings(settings)?);
    let body = Input::of(arguments).read_text()?;
    let target = Target { explains: arguments.get_flag("explain"), ..target(arguments) };
    let store = settings.store()?;
    let stats = store.clone().with_stats("fit").stats().clone();
    let context = FitContext { archive: &StoreArchive::new(store), summarizer: None };
    let fitted = fitter.fit(&body, &target, None, context).map_err(not_a_request)?;
    for result in &fitted.new_results {
        stats.add_result(&result.tool, result.chars_in, result.chars_out);
    }
    stats.flush();
    if let Some(table) = &fitted.explanation {
        console::print_aside(table);
    }
    if let Some(overflow) = fitted.overflow {
        return Err(Failure::cannot_fit(overflow.message));
    }
    if fitted.report.budget.is_none() {
        let model = target
            .model
            .or_else(|| Fitter::model_in(&body))
            .map_or("the model".into(), |name| format!("{name:?}"));
        tracing::warn!(
            "the context window of {model} is not known, so the request is not truncated. Set it with \
             --window"
        );
    }
    if fitted.body.is_some() {
        tracing::info!("cut: {}", fitted.report);
    }
    console::print(fitted.body.map_or(body, |cut| [cut, b"\n".into()].concat()))
}
