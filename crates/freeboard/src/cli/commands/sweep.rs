//! `freeboard sweep`

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use freeboard_engine::Engine;
use freeboard_proxy::mcp_client::HttpConnector;
use freeboard_store::Store;
use freeboard_view::{CallSyntax, READ_TOOL};

use crate::console::{self, Input};
use crate::failure::{FINDINGS, Failure, Outcome};
use crate::report::one_line;
use crate::settings::Settings;
use crate::sweep::{Auditor, Baseline, Plan, Sweep, report};
use crate::{remote, setup};

type Format = fn(&Sweep) -> String;

const FORMATS: [(&str, Format); 4] = [
    ("table", report::table),
    ("json", report::json),
    ("markdown", report::markdown),
    ("html", report::html),
];

pub(super) fn define(command: Command) -> Command {
    let file = |name: &'static str| {
        Arg::new(name).long(name).value_name("FILE").value_parser(value_parser!(PathBuf))
    };
    let switch = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
    command
        .about("Call a server's tools, measure what they cost, and find what is wrong with their results")
        .override_usage(
            "freeboard sweep [OPTIONS] -- <COMMAND>...\n       freeboard sweep [OPTIONS] --url URL",
        )
        .arg(console::command_argument("The server").required_unless_present("url"))
        .args(remote::arguments())
        .arg(file("plan").help("The calls to make and what to expect of them, in TOML"))
        .arg(
            switch("init")
                .help("Write a plan to fill in, to the file of --plan or else to stdout, and call nothing"),
        )
        .arg(switch("all").help("Also call the tools that are not marked read-only. They may change things"))
        .arg(
            file("baseline")
                .help("An earlier report in JSON. Growth of more than 10% is reported as a finding"),
        )
        .arg(
            Arg::new("format")
                .long("format")
                .value_parser(FORMATS.map(|(name, _)| name))
                .value_name("FORMAT")
                .help("The format of the report")
                .default_value("table"),
        )
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let scratch = tempfile::tempdir()
        .map_err(|error| Failure::new(format!("cannot make a temporary folder: {error}")))?;
    let jq = setup::jq_runner();
    let store = Store::new(scratch.path(), u64::MAX / 2);
    let remote = remote::from_arguments(arguments, settings)?
        .map(|remote| Box::new(HttpConnector(remote.into())) as _);
    let server =
        remote.or_else(|| console::server(arguments)).ok_or_else(|| Failure::new("name a server"))?;
    let auditor = Auditor {
        server: &*server,
        policies: settings.policies()?,
        engine: &|policies| {
            Engine::new(policies, store.clone(), jq.clone(), CallSyntax::Tool(READ_TOOL.into()))
        },
        jq: &jq,
        timeout: settings.timeout,
        calls_all: arguments.get_flag("all"),
        progress: &|number, count, tool| show_progress(&format!("[{number}/{count}] {}", one_line(tool, 60))),
    };
    let plan = arguments.get_one::<PathBuf>("plan");
    if arguments.get_flag("init") {
        let tools = crate::sweep::list_tools(auditor.server, settings.timeout).map_err(Failure::new)?;
        return write_plan(&crate::sweep::template(&tools), plan);
    }
    let plan = plan.map(|path| read(path, Plan::parse)).transpose()?.unwrap_or_default();
    let baseline =
        arguments.get_one::<PathBuf>("baseline").map(|path| read(path, Baseline::parse)).transpose()?;

    let swept = auditor.sweep(&plan, &baseline.unwrap_or_default());
    show_progress("");
    let sweep = swept.map_err(|cause| Failure::new(one_line(&cause.to_string(), 3000)))?;
    let chosen = FORMATS
        .iter()
        .find(|(name, _)| arguments.get_one::<String>("format").is_some_and(|given| given == name));
    let (name, format) = chosen.unwrap_or(&FORMATS[0]);
    console::print(format(&sweep))?;
    if sweep.called == 0 {
        return Err(Failure::new(format!(
            "called 0 of {}; the report gives the reason for each. Only tools that are marked read-only and \
             need no arguments are called by default. A plan (--init --plan FILE) gives arguments, and \
             --all calls unmarked tools too.",
            sweep.listed
        )));
    }
    if *name != "table" {
        tracing::info!("{}", report::summary(&sweep));
    }
    Ok(if sweep.has_findings() { FINDINGS.into() } else { ExitCode::SUCCESS })
}

fn read<T, E: Display>(path: &Path, parse: fn(&str) -> Result<T, E>) -> Outcome<T> {
    let invalid = |cause: &dyn Display| Failure::new(format!("{}: {cause}", path.display()));
    let bytes = Input { path: Some(path.into()) }.read_text()?;
    let text = str::from_utf8(freeboard_json::without_bom(&bytes))
        .map_err(|_| invalid(&"it is not Unicode text. Save it as UTF-8"))?;
    parse(text).map_err(|error| invalid(&error))
}

fn write_plan(plan: &str, path: Option<&PathBuf>) -> Outcome {
    let Some(path) = path else { return console::print(plan) };
    File::create_new(path).and_then(|mut file| file.write_all(plan.as_bytes())).map_err(|error| {
        Failure::new(format!(
            "cannot write {}: {error}. A plan is never overwritten, so name a new file.",
            path.display()
        ))
    })?;
    tracing::info!("wrote {}. Fill it in, and run this again without --init.", path.display());
    Ok(ExitCode::SUCCESS)
}

/// On a terminal each line takes the place of the last, and an empty one clears it.
fn show_progress(line: &str) {
    if io::stderr().is_terminal() {
        console::print_aside(&format!("\r\x1b[K{line}"));
    } else if !line.is_empty() {
        console::print_aside(&format!("{line}\n"));
    }
}
