//! A temporary home directory, and commands run in it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::Value;

pub(crate) const FREEBOARD: &str = env!("CARGO_BIN_EXE_freeboard");

/// A temporary directory that is the home and the working directory, with the store in `store`.
pub(crate) struct Home(tempfile::TempDir);

/// The outcome of a finished process.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) status: Option<i32>,
    pub(crate) stdout_bytes: Vec<u8>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Home {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Writes a file of `len` bytes whose mtime is `days` ago.
    pub(crate) fn write_aged(&self, name: &str, len: usize, days: u64) {
        let file = fs::File::options().write(true).open(self.write(name, vec![b'x'; len])).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
    }

    /// The files below `dir`, sorted.
    pub(crate) fn files(&self, dir: &str) -> Vec<String> {
        let mut found = Vec::new();
        let mut unread = vec![self.path(dir)];
        while let Some(next) = unread.pop() {
            for entry in fs::read_dir(next).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    unread.push(entry.path());
                } else {
                    found.push(
                        entry
                            .path()
                            .strip_prefix(self.path(dir))
                            .unwrap()
                            .to_string_lossy()
                            .replace('\\', "/"),
                    );
                }
            }
        }
        found.sort();
        found
    }

    /// The disk space that the store takes, its directories included.
    #[cfg(unix)]
    pub(crate) fn store_disk_usage(&self) -> u64 {
        use std::os::unix::fs::MetadataExt;
        let paths = self.files("store").into_iter().chain(["", "v1", "v1/content"].map(String::from));
        paths
            .filter_map(|name| self.path("store").join(name).metadata().ok())
            .map(|found| found.blocks() * 512)
            .sum()
    }

    /// A command for `program`, with freeboard on its `PATH` and none of the real user's environment.
    pub(crate) fn command(&self, program: &str) -> Command {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let dirs =
            [Path::new(FREEBOARD).parent().unwrap().into()].into_iter().chain(std::env::split_paths(&path));
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::join_paths(dirs).unwrap()).current_dir(self.0.path());
        command.envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
        command
            .env("HOME", self.0.path())
            .env("USERPROFILE", self.0.path())
            .env("APPDATA", self.path("AppData/Roaming"))
            .env("LOCALAPPDATA", self.path("AppData/Local"))
            .env("FREEBOARD_STORE", self.path("store"));
        command
    }

    pub(crate) fn run(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Output {
        Output::run(self.command(FREEBOARD).args(arguments), stdin.as_ref())
    }

    #[cfg(unix)]
    pub(crate) fn shell(&self, script: &str) -> Output {
        Output::run(self.command("sh").args(["-c", script]), b"")
    }

    /// The bytes stored under `handle`.
    #[track_caller]
    pub(crate) fn stored_bytes(&self, handle: &str) -> Vec<u8> {
        self.run(&["read", handle, "--raw"], "").assert_success().stdout_bytes
    }
}

impl Output {
    /// Runs `command` to its end with this input.
    pub(crate) fn run(command: &mut Command, stdin: &[u8]) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || input.write_all(stdin).ok());
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            stdout_bytes: output.stdout,
        }
    }

    #[track_caller]
    pub(crate) fn assert_success(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    /// Asserts exit code 2, an empty stdout, and a stderr that contains all of `parts`.
    #[track_caller]
    pub(crate) fn assert_usage_error(self, parts: &[&str]) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(2), ""), "{}", self.stderr);
        super::assert_contains(&self.stderr, parts);
    }

    /// Standard output, parsed as one JSON value.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not JSON: {}{}", self.stdout, self.stderr))
    }

    /// The `freeboard read` commands that the view suggests.
    pub(crate) fn suggestions(&self) -> Vec<&str> {
        self.stdout.lines().filter_map(|line| Some(&line[line.find(": freeboard read ")? + 2..])).collect()
    }

    /// The handle in the first suggested command.
    #[track_caller]
    pub(crate) fn handle(&self) -> &str {
        self.suggestions().first().expect("a suggested command").split(' ').nth(2).unwrap()
    }
}
