//! Builds the engine and the fitter from the settings.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use freeboard_engine::Engine;
use freeboard_fit::FitSettings;
use freeboard_jq::Runner;
use freeboard_store::Store;
use freeboard_tokens::Tokenizer;
use freeboard_util::format::shell_quote;
use freeboard_view::{CallSyntax, READ_TOOL};

use crate::failure::{Failure, Outcome};
use crate::settings::Settings;

/// An engine whose views suggest calls of the read tool.
pub(crate) fn engine_for_model(settings: &Settings, store: Store) -> Outcome<Engine> {
    let engine = engine(settings, store, CallSyntax::Tool(READ_TOOL.into()))?;
    // With a bucket, preloading costs a request, and another replica may get the read.
    Ok(if engine.store().bucket_max_size().is_some() { engine } else { engine.with_preloading() })
}

/// An engine whose views suggest shell commands.
pub(crate) fn engine_for_shell(settings: &Settings) -> Outcome<Engine> {
    engine_for_commands(settings, shell_call_syntax(settings))
}

/// An engine for the output of commands, which `stats` counts under their client.
pub(crate) fn engine_for_commands(settings: &Settings, call_syntax: CallSyntax) -> Outcome<Engine> {
    let store = settings.store()?.with_stats(settings.client.map_or("shell", |client| client.id));
    engine(settings, store, call_syntax)
}

/// Spells reads as shell commands that find the same program, store and budget.
pub(crate) fn shell_call_syntax(settings: &Settings) -> CallSyntax {
    CallSyntax::Shell { command: read_command(&own_executable(), true), flags: flags_for_shell(settings) }
}

/// The flags that a later command needs too, quoted, each after a space.
pub(crate) fn flags_for_shell(settings: &Settings) -> String {
    settings.flags_for_read.iter().map(|(name, value)| format!(" --{name} {}", shell_quote(value))).collect()
}

/// `freeboard read`, with the whole path of `program` unless `may_use_path` and the PATH has one.
pub(crate) fn read_command(program: &Path, may_use_path: bool) -> String {
    let is_on_path = may_use_path && which::which("freeboard").is_ok();
    let program = if is_on_path { Path::new("freeboard") } else { program };
    format!("{} read", shell_quote(&program.to_string_lossy()))
}

fn engine(settings: &Settings, store: Store, call_syntax: CallSyntax) -> Outcome<Engine> {
    Ok(Engine::new(settings.policies()?, store, jq_runner(), call_syntax))
}

/// Runs jq programs in a child of this same program.
pub(crate) fn jq_runner() -> Runner {
    // This name still reaches the running program after an upgrade has replaced its file.
    let running =
        Some(PathBuf::from("/proc/self/exe")).filter(|link| cfg!(target_os = "linux") && link.exists());
    Runner::new(running.unwrap_or_else(own_executable))
}

pub(crate) fn own_executable() -> PathBuf {
    env::current_exe().unwrap_or_else(|_| "freeboard".into())
}

/// Results must age out even while no call comes, and a bucket's budget is kept by nothing else.
pub(crate) fn expire_in_background(store: Store) {
    let interval = match (store.bucket_max_size(), store.max_age()) {
        (Some(_), _) => Duration::from_secs(1),
        (None, Some(max_age)) => (max_age / 4).clamp(Duration::from_millis(100), Duration::from_secs(60)),
        (None, None) => return,
    };
    thread::spawn(move || {
        loop {
            store.expire().ok();
            thread::sleep(interval);
        }
    });
}

/// The settings for `fit`, `count` and `llm`.
pub(crate) fn fit_settings(settings: &Settings) -> Outcome<FitSettings> {
    let policies = settings.policies()?;
    let fitting = &settings.fitting;
    if let Some((window, reserve)) = fitting.window.zip(fitting.reserve)
        && reserve >= window
    {
        return Err(Failure::new(format!(
            "--reserve {reserve} leaves nothing of --window {window}. Lower --reserve."
        )));
    }
    Ok(FitSettings {
        window: fitting.window,
        reserve: fitting.reserve,
        compact_at: fitting.compact_at,
        max_bytes: fitting.max_bytes,
        max_images: fitting.max_images,
        counts_only_loaded: fitting.counts_only_loaded,
        // A built-in tokenizer is no better a guess at a model's own than the estimate is.
        tokenizer: matches!(settings.tokenizer, Tokenizer::Loaded(_)).then(|| settings.tokenizer.clone()),
        shell: None,
        jq: Some(jq_runner()),
        policies,
        caps_results: fitting.caps_results,
        summary_model: fitting.summary_model.clone().filter(|_| fitting.summarizes),
    })
}
