//! Finds transcripts, and reads their bytes.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use super::ReplayError;
use super::opencode_database::Database;
use crate::clients::shown;
use crate::failure::{Failure, Outcome};
use crate::install::UserFolders;

/// OpenCode takes a second to start, so it is asked for this many sessions at once.
const SESSIONS_PER_QUERY: usize = 20;

/// Where one transcript is.
pub(crate) enum Source {
    /// A file that the user has named, or `-` for standard input.
    Named(PathBuf),
    /// A file in a folder.
    Found(PathBuf),
    /// The id of a session, in OpenCode's database.
    OpenCode(Rc<Database>, String),
}

type Dated = (Option<SystemTime>, Source);

impl Source {
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Named(path) if path.as_os_str() == "-" => "standard input".into(),
            Self::Named(path) | Self::Found(path) => shown(path),
            Self::OpenCode(_, id) => id.clone(),
        }
    }
}

/// The transcripts of the agents that we know, the oldest first. What cannot be listed goes into `notes`.
pub(crate) fn in_home(user: &UserFolders, notes: &mut Vec<String>) -> Vec<Source> {
    let mut found = Vec::new();
    let is_claudes = |path: &Path| path.extension().is_some_and(|extension| extension == "jsonl");
    walk(&user.claude().join("projects"), is_claudes, &mut found, notes);
    let is_codexes =
        |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("rollout-"));
    for folder in ["sessions", "archived_sessions"] {
        walk(&user.codex().join(folder), is_codexes, &mut found, notes);
    }
    for project in fs::read_dir(user.gemini().join("tmp")).into_iter().flatten().flatten() {
        walk(&project.path().join("chats"), is_json, &mut found, notes);
    }
    if let Some(database) = Database::of(user).map(Rc::new) {
        match database.sessions() {
            Ok(sessions) => found.extend(sessions.into_iter().map(|(id, updated)| {
                let time = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(updated));
                (time, Source::OpenCode(database.clone(), id))
            })),
            Err(error) => notes.push(format!("Skipped OpenCode's sessions: {error}")),
        }
    }
    oldest_first(found)
}

/// The files that `paths` name and those in the folders that they name, the oldest first.
pub(crate) fn at(paths: &[PathBuf], notes: &mut Vec<String>) -> Outcome<Vec<Source>> {
    let mut found = Vec::new();
    for path in paths {
        match fs::metadata(path) {
            _ if path.as_os_str() == "-" => found.push((None, Source::Named(path.clone()))),
            Ok(metadata) if metadata.is_dir() => walk(path, is_json, &mut found, notes),
            Ok(metadata) => found.push((metadata.modified().ok(), Source::Named(path.clone()))),
            Err(error) => return Err(Failure::new(format!("cannot read {}: {error}", shown(path)))),
        }
    }
    Ok(oldest_first(found))
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json" || extension == "jsonl")
}

fn oldest_first(mut found: Vec<Dated>) -> Vec<Source> {
    found.sort_by_cached_key(|(time, source)| (*time, source.name()));
    found.into_iter().map(|(_, source)| source).collect()
}

/// Links to folders are not followed, since they can form a loop.
fn walk(root: &Path, is_wanted: impl Fn(&Path) -> bool, found: &mut Vec<Dated>, notes: &mut Vec<String>) {
    let mut unread = Vec::from_iter(root.is_dir().then(|| root.to_owned()));
    while let Some(folder) = unread.pop() {
        let entries = fs::read_dir(&folder)
            .inspect_err(|error| notes.push(format!("Skipped {}: {error}.", shown(&folder))));
        for entry in entries.into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                unread.push(path);
            } else if is_wanted(&path) && path.is_file() {
                found.push((path.metadata().and_then(|file| file.modified()).ok(), Source::Found(path)));
            }
        }
    }
}

/// Reads sources in their order.
pub(crate) struct Loader<'a> {
    sources: &'a [Source],
    /// The sessions of OpenCode that came with an earlier one, by id.
    fetched: HashMap<String, String>,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(sources: &'a [Source]) -> Self {
        Self { sources, fetched: HashMap::new() }
    }

    pub(crate) fn load(&mut self, index: usize) -> Result<Vec<u8>, ReplayError> {
        match &self.sources[index] {
            Source::Named(path) if path.as_os_str() == "-" => {
                let mut bytes = Vec::new();
                io::stdin().read_to_end(&mut bytes)?;
                Ok(bytes)
            }
            Source::Named(path) | Source::Found(path) => Ok(fs::read(path)?),
            Source::OpenCode(database, id) => {
                if !self.fetched.contains_key(id) {
                    let ids = self.sources[index..].iter().filter_map(|source| match source {
                        Source::OpenCode(_, id) => Some(id.as_str()),
                        _ => None,
                    });
                    self.fetched = database.export(&Vec::from_iter(ids.take(SESSIONS_PER_QUERY)))?;
                }
                Ok(self.fetched.remove(id).unwrap_or_default().into_bytes())
            }
        }
    }
}
