//! `freeboard run`

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{self, ExitStatus};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use clap::{ArgMatches, Command};
use freeboard_engine::{CapOutcome, ResultPart, TextResult};
use freeboard_store::Origin;
use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::format::{pluralize, shell_quote, truncate};
use freeboard_view::RunStatus;

use super::cap;
use crate::failure::{Failure, Outcome, exit_code};
use crate::settings::Settings;
use crate::{console, setup};

pub(super) fn define(command: Command) -> Command {
    command
        .about("Run a command and print its output as the model would get it. Keeps its exit status")
        .override_usage("freeboard run [SETTINGS] -- <COMMAND>...")
        .arg(console::command_argument("The program and its arguments").required(true))
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let engine = setup::engine_for_shell(settings)?;
    let command = console::command(arguments).ok_or_else(|| Failure::new("name a command after --"))?;
    let program = command.get_program().to_owned();
    let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<_> =
        command.get_args().map(|word| shell_quote(&word.to_string_lossy()).into_owned()).collect();
    let origin = Origin::new(&name, &words.join(" "));
    let policy = engine.policies().of(&name);

    let (status, [stdout, stderr]) =
        capture(command).map_err(|error| console::cannot_start(&program, &error))?;
    let name = truncate(origin.name(), 60);
    let mut parts =
        vec![stdout.part(&format!("{name} printed")), stderr.part(&format!("To stderr, {name} printed"))];
    parts.sort_by_key(|part| std::cmp::Reverse(part.bytes.len()));
    parts.retain(|part| !part.bytes.is_empty());
    let result = TextResult::new(parts)
        .with_status(run_status(status))
        .with_complete(stdout.dropped + stderr.dropped == 0);
    match cap::cap_for_shell(&engine, result, &origin, policy)? {
        CapOutcome::Unchanged => {
            console::print(&stdout.kept)?;
            io::stderr().write_all(&stderr.kept).ok();
        }
        CapOutcome::Capped(capped) => drop(console::print(console::printed(&capped.view))?),
    }
    Ok(exit_code(status))
}

fn run_status(status: ExitStatus) -> Option<RunStatus> {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return Some(RunStatus::Signalled(signal));
    }
    status.code().map(RunStatus::Exited)
}

/// One stream of the command.
#[derive(Default)]
struct CapturedStream {
    kept: Vec<u8>,
    /// The bytes past the limit on a result.
    dropped: usize,
}

impl CapturedStream {
    fn part(&self, label: &str) -> ResultPart<'_> {
        let label = match self.dropped {
            0 => label.into(),
            dropped => format!(
                "{label} over {} MiB, with the last {} not kept. Before that came",
                MAX_MESSAGE_LEN >> 20,
                pluralize(dropped, "byte")
            ),
        };
        ResultPart { label, bytes: (&self.kept).into() }
    }
}

/// Runs `command` to its end. Returns its stdout and its stderr.
fn capture(mut command: process::Command) -> io::Result<(ExitStatus, [CapturedStream; 2])> {
    let (stdout, to_stdout) = io::pipe()?;
    let (stderr, to_stderr) = io::pipe()?;
    // Where both streams would end up together, one pipe keeps their order.
    command
        .stderr(if streams_are_joined() { to_stdout.try_clone()? } else { to_stderr.try_clone()? })
        .stdout(to_stdout);
    let mut child = command.spawn()?;
    drop((command, to_stderr));
    // An agent ends a command that takes too long with a signal, and then still wants its output so far.
    let was_interrupted = crate::child::forward_signals(&child)?;

    let (ended, endings) = mpsc::channel::<()>();
    let outputs = [stdout, stderr].map(|mut pipe| {
        let output = Arc::new(Mutex::new(CapturedStream::default()));
        let ended = ended.clone();
        let shared = Arc::clone(&output);
        thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(len @ 1..) = pipe.read(&mut buffer) {
                let mut output = shared.lock().unwrap_or_else(PoisonError::into_inner);
                let room = len.min(MAX_MESSAGE_LEN - output.kept.len());
                output.kept.extend_from_slice(&buffer[..room]);
                output.dropped += len - room;
            }
            drop(ended);
        });
        output
    });
    drop(ended);
    let status = child.wait()?;
    // Its children may hold the pipes open. Like a shell, wait for them, unless told to stop.
    while endings.recv_timeout(Duration::from_millis(200)) == Err(mpsc::RecvTimeoutError::Timeout)
        && !was_interrupted.load(Ordering::Relaxed)
    {}
    Ok((
        status,
        outputs.map(|output| std::mem::take(&mut *output.lock().unwrap_or_else(PoisonError::into_inner))),
    ))
}

fn streams_are_joined() -> bool {
    #[cfg(unix)]
    {
        let identity = |found: rustix::fs::Stat| (found.st_dev, found.st_ino);
        rustix::fs::fstat(io::stdout()).map(identity) == rustix::fs::fstat(io::stderr()).map(identity)
    }
    #[cfg(not(unix))]
    io::IsTerminal::is_terminal(&io::stdout())
}
