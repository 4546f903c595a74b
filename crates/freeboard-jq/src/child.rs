//! The child process, which runs one program within its limits.

use std::io::{self, Read, Write};
use std::process::{self, ExitCode};
use std::thread;

use crate::error::ProgramError;
use crate::protocol::{self, EXIT_FAILED, JobLimits};
use crate::{interpreter, json, lookups, memory};

/// jaq recurses on the nesting of both the program and the data. Pages that are never touched cost nothing.
const STACK_SIZE: usize = 256 << 20;

/// Runs the one job that a [`Runner`](crate::Runner) sends to standard input.
pub fn serve() -> ExitCode {
    if std::env::args_os().nth(2).is_some_and(|version| version != protocol::VERSION) {
        return protocol::EXIT_UNKNOWN_VERSION.into();
    }
    forbid_core_dumps();
    memory::grow_in_large_steps();
    let Ok((program, input)) = protocol::receive(&mut io::stdin()) else { return ExitCode::FAILURE };
    let limits = JobLimits::for_input(protocol::input_bytes(input).len());
    let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
        memory::limit_to(limits.memory);
        let outcome = std::panic::catch_unwind(|| interpreter::run(program, input, limits.output));
        let (output, status) = match outcome.unwrap_or(Err(ProgramError::Panic)) {
            Ok(outputs) => (outputs, 0),
            Err(error) => (error.to_string(), EXIT_FAILED),
        };
        process::exit(if reply(&output).is_ok() { status.into() } else { 1 })
    });
    // The input ends when the parent dies, and the child must not outlive it.
    if worker.is_ok() {
        io::stdin().read_exact(&mut [0]).ok();
    }
    ExitCode::FAILURE
}

fn reply(output: &str) -> io::Result<()> {
    let mut absent = String::new();
    json::write(&lookups::absent(), &mut absent, usize::MAX);
    absent.push('\n');
    let mut stdout = io::stdout();
    stdout.write_all(absent.as_bytes())?;
    stdout.write_all(output.as_bytes())?;
    stdout.flush()
}

fn forbid_core_dumps() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    }
}
