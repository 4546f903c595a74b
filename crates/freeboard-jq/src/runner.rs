//! The parent's side.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;

use freeboard_json::Json;
use freeboard_json::jq::{Jq, JqInput, JqOutcome};
use freeboard_util::format::thousands;
use freeboard_util::text::decode_lossy;

use crate::job::{self, EXIT_FAILED, EXIT_OUT_OF_MEMORY, Limits};

/// Starts a child for each program, with an empty environment.
#[derive(Clone, Debug)]
pub struct Runner {
    executable: PathBuf,
}

impl Runner {
    /// `executable` is `freeboard`, or another program that calls [`serve`](crate::serve) when its one argument
    /// is [`CHILD_ARGUMENT`](crate::CHILD_ARGUMENT).
    pub fn new(executable: impl Into<PathBuf>) -> Self {
        Self { executable: executable.into() }
    }

    fn try_run(&self, program: &str, input: JqInput) -> io::Result<JqOutcome> {
        let limits = Limits::for_input(job::bytes_of(input).len());
        let mut command = Command::new(&self.executable);
        command
            .arg(crate::CHILD_ARGUMENT)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn()?;
        let (mut stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        #[cfg(target_os = "linux")]
        rustix::pipe::fcntl_setpipe_size(&stdin, 1 << 20).ok();
        let (done, finished) = mpsc::channel();
        let output = thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, move || {
                // The child reads all before it writes, and lives only as long as its input stays open.
                job::send(&mut stdin, program, input).ok();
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
            let seconds = limits.time.as_secs();
            return Ok(failed(format!(
                "The jq filter was stopped after {seconds} seconds. Make it do less."
            )));
        };
        let first_line = Vec::from_iter(
            output.drain(..output.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1)),
        );
        let keys =
            |json: Json| json.root().items().filter_map(|key| Some(key.text()?.into_owned())).collect();
        let mut keys: Vec<_> = Json::parse(&first_line).map(keys).unwrap_or_default();
        let absent = (!keys.is_empty()).then(|| (keys.remove(0), keys));
        let outputs = match status.code().and_then(|code| u8::try_from(code).ok()) {
            Some(0) => Ok(output),
            Some(EXIT_FAILED) => Err(decode_lossy(&output).into_owned()),
            Some(EXIT_OUT_OF_MEMORY) => Err(format!(
                "The jq filter was stopped at {} MiB of memory. Make it build less.",
                thousands(limits.memory >> 20)
            )),
            Some(1) => Err(
                "jq could not start, most likely for lack of memory. Plain paths, lines and grep still work."
                    .into(),
            ),
            _ => Err(format!("The jq filter crashed ({status}), most likely by recursing without end.")),
        };
        Ok(JqOutcome { outputs, absent })
    }
}

impl Jq for Runner {
    fn run(&self, program: &str, input: JqInput) -> JqOutcome {
        self.try_run(program, input).unwrap_or_else(|error| {
            failed(format!("jq could not be started: {error}. Plain paths, lines and grep still work."))
        })
    }
}

fn failed(cause: String) -> JqOutcome {
    JqOutcome { outputs: Err(cause), absent: None }
}
