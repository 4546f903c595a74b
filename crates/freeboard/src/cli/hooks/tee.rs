//! Runs OpenCode's shell, passes its output on as it comes, and keeps a copy.
//!
//! OpenCode stops reading when the shell has ended, so its own copy often lacks the end of a quick, large output.

use std::env;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};

use crate::failure::exit_code;

/// The first argument, which the file of the copy and then the command follow.
const COMMAND_NAME: &str = "__tee";
/// No shorter output is truncated, whether by bytes or by lines, so none needs a file.
const MIN_COPIED_LEN: usize = 2000;

/// Does the work and returns the command's exit status, if this process was started for it. It reads no settings.
pub(crate) fn serve() -> Option<ExitCode> {
    let mut words = env::args_os().skip(1);
    words.next().filter(|word| word == COMMAND_NAME)?;
    let copy = OutputCopy { path: words.next()?.into(), start: Vec::new(), file: None };
    let program = words.next()?;
    let arguments = Vec::from_iter(words);
    let command = || {
        let mut command = Command::new(&program);
        command.args(&arguments);
        command
    };
    Some(run(command(), copy).unwrap_or_else(|_| {
        let error = command().exec();
        writeln!(io::stderr(), "{}: {error}", program.display()).ok();
        127.into()
    }))
}

/// Fails only if the command has not been started.
fn run(mut command: Command, mut copy: OutputCopy) -> io::Result<ExitCode> {
    let (mut output, to_output) = io::pipe()?;
    let (ended, running) = io::pipe()?;
    let mut child = command.stderr(to_output.try_clone()?).stdout(to_output).spawn()?;
    drop(command);
    crate::child::forward_signals(&child).ok();
    let waiter = thread::spawn(move || {
        let _running = running;
        child.wait()
    });
    let mut buffer = vec![0; 64 << 10];
    while !has_ended(&output, &ended) {
        match output.read(&mut buffer) {
            Ok(len @ 1..) => copy.pass_on(&buffer[..len]),
            _ => break,
        }
    }
    let status = waiter.join().ok().and_then(Result::ok);
    let mut rest = Vec::new();
    let rest_len = rustix::io::ioctl_fionread(&output).unwrap_or(0);
    (&output).take(rest_len).read_to_end(&mut rest).ok();
    copy.pass_on(&rest);
    // What it has left running in the background must not die of a closed pipe.
    let mut state = [PollFd::new(&output, PollFlags::IN)];
    if poll(&mut state, Some(&Default::default())).is_ok() && !state[0].revents().contains(PollFlags::HUP) {
        Command::new("cat").stdin(output).spawn().ok();
    }
    Ok(status.map_or(ExitCode::FAILURE, exit_code))
}

/// Waits until there is output, or the command has ended.
fn has_ended(output: &PipeReader, ended: &PipeReader) -> bool {
    let mut states = [PollFd::new(output, PollFlags::IN), PollFd::new(ended, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut states, None)).is_ok() && !states[1].revents().is_empty()
}

struct OutputCopy {
    path: PathBuf,
    /// The output, until there is enough of it for a file.
    start: Vec<u8>,
    file: Option<io::Result<File>>,
}

impl OutputCopy {
    fn pass_on(&mut self, bytes: &[u8]) {
        let written = match &mut self.file {
            Some(Ok(file)) => file.write_all(bytes),
            Some(Err(_)) => Ok(()),
            None => {
                self.start.extend_from_slice(bytes);
                if self.start.len() < MIN_COPIED_LEN { Ok(()) } else { self.create_file() }
            }
        };
        if let Err(error) = written {
            // A part must not be taken for the whole.
            std::fs::remove_file(&self.path).ok();
            self.file = Some(Err(error));
        }
        crate::console::print(bytes).ok();
    }

    fn create_file(&mut self) -> io::Result<()> {
        let mut file = freeboard_util::fs::private().write(true).create_new(true).open(&self.path)?;
        file.write_all(&self.start)?;
        self.file = Some(Ok(file));
        Ok(())
    }
}
