//! Starts a child process for a jq program, and reads its reply.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;

use freeboard_json::Json;
use freeboard_json::jq::{Jq, JqInput, JqOutcome};
use freeboard_util::text::decode_lossy;

use crate::error::RunError;
use crate::protocol::{self, EXIT_FAILED, EXIT_OUT_OF_MEMORY, JobLimits};

/// Starts a child for each program, with an empty environment.
#[derive(Clone, Debug)]
pub struct Runner {
    executable: PathBuf,
}

impl Runner {
    /// `executable` is `freeboard`, or another program that calls [`serve`](crate::serve) when its first argument
    /// is [`CHILD_ARGUMENT`](crate::CHILD_ARGUMENT).
    pub fn new(executable: impl Into<PathBuf>) -> Self {
        Self { executable: executable.into() }
    }

    fn try_run(&self, program: &str, input: JqInput) -> Result<JqOutcome, RunError> {
        let limits = JobLimits::for_input(protocol::input_bytes(input).len());
        let mut command = Command::new(&self.executable);
        command
            .args([crate::CHILD_ARGUMENT, protocol::VERSION])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn()?;
        let (mut stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
        #[cfg(target_os = "linux")]
        rustix::pipe::fcntl_setpipe_size(&stdin, 1 << 20).ok();
        let (done, finished) = mpsc::channel();
        let output = thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, move || {
                // The child reads all before it writes, and lives only as long as its input stays open.
                protocol::send(&mut stdin, program, input).ok();
                let mut output = Vec::new();
                stdout.take(2 * limits.output as u64).read_to_end(&mut output).ok();
                done.send((output, stdin)).ok();
            })?;
            let output = finished.recv_timeout(limits.time).ok();
            if output.is_none() {
                child.kill()?;
            }
            io::Result::Ok(output)
        });
        let status = child.wait()?;
        let Some((mut output, _stdin)) = output? else {
            return Err(RunError::Timeout { seconds: limits.time.as_secs() });
        };
        let absent = take_absent_key(&mut output);
        let outputs = match status.code().and_then(|code| u8::try_from(code).ok()) {
            Some(0) => Ok(output),
            Some(EXIT_FAILED) => Err(RunError::Program(decode_lossy(&output).into_owned())),
            Some(EXIT_OUT_OF_MEMORY) => Err(RunError::MemoryLimit { max_bytes: limits.memory }),
            Some(protocol::EXIT_UNKNOWN_VERSION) => Err(RunError::Version(self.executable.clone())),
            Some(1) => Err(RunError::Startup),
            _ => Err(RunError::Crash(status)),
        };
        Ok(JqOutcome { outputs: outputs.map_err(Into::into), absent })
    }
}

impl Jq for Runner {
    fn run(&self, program: &str, input: JqInput) -> JqOutcome {
        self.try_run(program, input)
            .unwrap_or_else(|error| JqOutcome { outputs: Err(error.into()), absent: None })
    }
}

/// Takes the first line off a reply: the key that was found nowhere, and the keys that were there instead.
fn take_absent_key(reply: &mut Vec<u8>) -> Option<(String, Vec<String>)> {
    let line_end = reply.iter().position(|&byte| byte == b'\n')?;
    let line: Vec<u8> = reply.drain(..=line_end).collect();
    let json = Json::parse(&line).ok()?;
    let mut keys = json.root().items().filter_map(|key| Some(key.text()?.into_owned()));
    Some((keys.next()?, keys.collect()))
}
