//! A command's input and output.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use clap::{Arg, ArgMatches, value_parser};
use freeboard_mcp::{Connector, Program};
use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::text::decode_utf16;
use freeboard_view::{Data, View};

use crate::failure::{Failure, Outcome};

pub(crate) fn file_argument() -> Arg {
    Arg::new("file")
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("Read this, not standard input")
}

pub(crate) fn command_argument(help: &'static str) -> Arg {
    Arg::new("command")
        .value_name("COMMAND")
        .num_args(1..)
        .trailing_var_arg(true)
        .value_parser(value_parser!(OsString))
        .help(help)
}

/// MCP clients start a server without `PATHEXT`, and without it neither `npx.cmd` nor `node.exe` is found by name.
#[cfg(windows)]
#[expect(unsafe_code, reason = "setting a variable is unsafe only on other systems")]
pub(crate) fn restore_program_extensions() {
    if std::env::var_os("PATHEXT").is_none() {
        // SAFETY: Windows locks the environment for each access.
        unsafe { std::env::set_var("PATHEXT", ".COM;.EXE;.BAT;.CMD") };
    }
}

/// The program and arguments of [`command_argument`].
pub(crate) fn command(arguments: &ArgMatches) -> Option<Command> {
    let mut words = arguments.get_many::<OsString>("command")?;
    let program = words.next()?;
    // On Windows `npx` is `npx.cmd`, which the system does not find by itself.
    let found = cfg!(windows).then(|| which::which(program).ok()).flatten();
    let mut command = Command::new(found.as_ref().map_or(&**program, |path| path.as_os_str()));
    command.args(words);
    Some(command)
}

/// [`command`], for a server that may be started many times.
pub(crate) fn server(arguments: &ArgMatches) -> Option<Box<dyn Connector>> {
    Some(Box::new(Program::like(&command(arguments)?)))
}

/// The failure for a `program` that could not be spawned, with advice.
pub(crate) fn cannot_start(program: &std::ffi::OsStr, error: &io::Error) -> Failure {
    let advice = if program.to_string_lossy().contains(" -") {
        "Give the program and each of its arguments separately, not in one quoted string."
    } else {
        "Check that it is installed and on PATH, or give its full path."
    };
    Failure::new(format!("cannot start {}: {error}. {advice}", program.display()))
}

/// The file of [`file_argument`], or standard input.
pub(crate) struct Input {
    pub(crate) path: Option<PathBuf>,
}

impl Input {
    pub(crate) fn of(arguments: &ArgMatches) -> Self {
        Self { path: arguments.get_one::<PathBuf>("file").filter(|path| path.as_os_str() != "-").cloned() }
    }

    pub(crate) fn open(&self) -> Outcome<Box<dyn BufRead>> {
        match &self.path {
            Some(path) => {
                Ok(Box::new(BufReader::new(File::open(path).map_err(|error| self.unreadable(&error))?)))
            }
            None => Ok(Box::new(io::stdin().lock())),
        }
    }

    /// Reads all of the input, up to the limit on a message.
    pub(crate) fn read(&self) -> Outcome<Vec<u8>> {
        let known_len =
            self.path.as_ref().and_then(|path| path.metadata().ok()).map_or(0, |found| found.len());
        let mut bytes = Vec::new();
        if known_len <= MAX_MESSAGE_LEN as u64 {
            bytes.reserve_exact(known_len as usize);
            self.open()?
                .take(MAX_MESSAGE_LEN as u64 + 1)
                .read_to_end(&mut bytes)
                .map_err(|error| self.unreadable(&error))?;
        }
        if known_len.max(bytes.len() as u64) > MAX_MESSAGE_LEN as u64 {
            let limit = MAX_MESSAGE_LEN >> 20;
            return Err(Failure::new(format!(
                "{} is over the limit of {limit} MiB. Pipe a part of it, with head, tail or grep.",
                self.name()
            )));
        }
        Ok(bytes)
    }

    /// As [`Self::read`], but UTF-16, which PowerShell writes, comes as UTF-8.
    pub(crate) fn read_text(&self) -> Outcome<Vec<u8>> {
        let bytes = self.read()?;
        Ok(decode_utf16(&bytes).map_or(bytes, String::into_bytes))
    }

    pub(crate) fn unreadable(&self, error: &io::Error) -> Failure {
        Failure::new(format!("cannot read {}: {error}", self.name()))
    }

    fn name(&self) -> String {
        self.path.as_ref().map_or("the input".into(), |path| path.display().to_string())
    }
}

/// Writes to stdout. A reader that has left, as `head` does, is no failure.
pub(crate) fn print(bytes: impl AsRef<[u8]>) -> Outcome {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write the output: {error}")))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Writes to stderr what is for people and goes with the output.
pub(crate) fn print_aside(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}

/// The text of a view for stdout. It stays verbatim, unless a prompt would follow it on the same line.
pub(crate) fn printed(view: &View) -> String {
    let mut text: String = view.texts().collect();
    if !text.ends_with('\n') && (matches!(view.data, Some(Data::Json(_))) || io::stdout().is_terminal()) {
        text.push('\n');
    }
    text
}

/// The texts of a view that count against the budget.
pub(crate) fn measure(view: &View) -> Vec<Vec<String>> {
    vec![vec![printed(view)]]
}
