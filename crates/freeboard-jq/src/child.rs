//! The child's side.

use std::io::{self, Read, Write};
use std::process::{self, ExitCode};
use std::thread;

use crate::job::{self, EXIT_FAILED, Limits};
use crate::{engine, lookups, memory, values};

/// jaq recurses on the nesting of both the program and the data. Pages that are never touched cost nothing.
const STACK_SIZE: usize = 256 << 20;

/// Runs the one job that a [`Runner`](crate::Runner) sends to standard input.
pub fn serve() -> ExitCode {
    forbid_core_dumps();
    memory::grow_in_large_steps();
    let Ok((program, input)) = job::receive(&mut io::stdin()) else { return ExitCode::FAILURE };
    let limits = Limits::for_input(job::bytes_of(input).len());
    let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
        memory::limit_to(limits.memory);
        let (output, status) = match std::panic::catch_unwind(|| engine::run(program, input, limits.output)) {
            Ok(Ok(outputs)) => (outputs, 0),
            Ok(Err(message)) => (message.into_bytes(), EXIT_FAILED),
            Err(_) => (b"The jq filter asked for more than jq can do.".to_vec(), EXIT_FAILED),
        };
        let (mut absent, mut stdout) = (Vec::new(), io::stdout());
        values::write(&lookups::absent(), &mut absent);
        absent.push(b'\n');
        let written =
            [absent, output].iter().try_for_each(|part| stdout.write_all(part)).and_then(|()| stdout.flush());
        process::exit(if written.is_ok() { status.into() } else { 1 })
    });
    // The input ends when the parent dies, and the child must not outlive it.
    if worker.is_ok() {
        io::stdin().read_exact(&mut [0]).ok();
    }
    ExitCode::FAILURE
}

fn forbid_core_dumps() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    }
}
