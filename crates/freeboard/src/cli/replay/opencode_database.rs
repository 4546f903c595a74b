//! OpenCode's sessions are in SQLite, so OpenCode itself is asked for them.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use freeboard_json::{Json, Value, quote};
use freeboard_util::text::decode_lossy;

use super::ReplayError;
use super::json::{number, text};
use crate::install::UserFolders;
use crate::report::one_line;

/// These keep it off the network.
const SWITCHES: [&str; 3] =
    ["OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_DEFAULT_PLUGINS", "OPENCODE_DISABLE_MODELS_FETCH"];

pub(crate) struct Database {
    folder: PathBuf,
    program: Option<PathBuf>,
}

impl Database {
    /// `None` if OpenCode has no database there.
    pub(super) fn of(user: &UserFolders) -> Option<Self> {
        let folder = user.folder("XDG_DATA_HOME", ".local/share").join("opencode");
        let of_installer =
            || which::which_in("opencode", Some(user.home.join(".opencode/bin")), &folder).ok();
        // A relative entry of the PATH would let the current folder choose the program.
        let absolute = env::var_os("PATH").and_then(|path| {
            env::join_paths(env::split_paths(&path).filter(|entry| entry.is_absolute())).ok()
        });
        let program = which::which_in("opencode", absolute, &folder).ok().or_else(of_installer);
        folder.join("opencode.db").exists().then_some(Self { folder, program })
    }

    /// The id of each session, and when it was last written, in milliseconds since 1970.
    pub(super) fn sessions(&self) -> Result<Vec<(String, u64)>, ReplayError> {
        let mut sessions = Vec::new();
        self.query("select id, time_updated from session", |row| {
            sessions.push((text(row, &["id"]).into_owned(), number(row, &["time_updated"]).unwrap_or(0)));
        })?;
        // An id goes into a query, and onto the terminal.
        sessions.retain(|(id, _)| {
            id.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
        });
        Ok(sessions)
    }

    /// Each of these sessions in the form of `opencode export`, by id.
    pub(super) fn export(&self, ids: &[&str]) -> Result<HashMap<String, String>, ReplayError> {
        // What is removed is for the screen, and often larger than the rest.
        let query = format!(
            "select m.session_id as session, json_set(json_remove(m.data, '$.summary.diffs'), '$.id', m.id) as info, \
             (select json_group_array(json_remove(p.data, '$.state.metadata')) from \
             (select data from part where message_id = m.id order by id) p) as parts \
             from message m where m.session_id in ('{}') order by m.time_created, m.id",
            ids.join("','")
        );
        let mut messages =
            HashMap::<String, Vec<String>>::from_iter(ids.iter().map(|&id| (id.into(), Vec::new())));
        self.query(&query, |row| {
            let message = format!(r#"{{"info":{},"parts":{}}}"#, text(row, &["info"]), text(row, &["parts"]));
            messages.entry(text(row, &["session"]).into()).or_default().push(message);
        })?;
        let export = |(id, messages): (String, Vec<String>)| {
            let session =
                format!(r#"{{"info":{{"id":{}}},"messages":[{}]}}"#, quote(&id), messages.join(","));
            (id, session)
        };
        Ok(messages.into_iter().map(export).collect())
    }

    fn query(&self, query: &str, on_row: impl FnMut(Value)) -> Result<(), ReplayError> {
        let failed =
            |cause: &str| ReplayError::OpenCode(format!("`opencode db` failed: {}", one_line(cause, 200)));
        let program = self.program.as_ref().ok_or_else(|| {
            ReplayError::OpenCode("only `opencode` reads its database, and it is not on the PATH".into())
        })?;
        let output = Command::new(program)
            .args(["db", query, "--format", "json", "--pure"])
            .envs(SWITCHES.map(|name| (name, "1")))
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| failed(&error.to_string()))?;
        if !output.status.success() {
            return Err(failed(&format!("{} {}", output.status, decode_lossy(&output.stderr))));
        }
        let json = Json::parse(&output.stdout).map_err(|error| failed(&format!("its output is {error}")))?;
        json.root().items().for_each(on_row);
        Ok(())
    }
}
