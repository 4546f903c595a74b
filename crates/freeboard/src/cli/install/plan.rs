//! The changes to a number of files, made in memory so that they can be shown before they are written.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::install::document::Node;
use crate::install::entries::{Entry, EntryError, with_entry, without_entry};
use crate::install::{ConfigFile, KnownClient, ParseError};

/// Why a file is left as it is.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PlanError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error(transparent)]
    Entry(#[from] EntryError),
    #[error("another MCP server is named {0}. Rename it, and run this again")]
    NameTaken(&'static str),
    #[error("in {}, {}", .0.display(), .1)]
    InOtherFile(PathBuf, Box<Self>),
}

/// One file as it is, and as it is to be.
pub(crate) struct FileChange {
    pub(crate) client: &'static KnownClient,
    pub(crate) old: ConfigFile,
    pub(crate) new: ConfigFile,
    /// Lines for the user.
    pub(crate) description: String,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) files: Vec<FileChange>,
}

/// The entries of one list in a JSON file that are freeboard's.
pub(crate) struct OwnItems<'a> {
    pub(crate) keys: &'a [&'a str],
    /// Those that it should have.
    pub(crate) wanted: Vec<Value>,
    /// The part of an item that is ours, if any is.
    pub(crate) own_part: fn(&Node) -> Option<&Node>,
    /// Words such a part for the user.
    pub(crate) describe: &'a dyn Fn(&Value) -> String,
}

impl Plan {
    /// The change to the file at `path`, which need not exist.
    pub(crate) fn file(&mut self, client: &'static KnownClient, path: &Path) -> io::Result<&mut FileChange> {
        if let Some(known) = self.files.iter().position(|change| change.old.path == path) {
            return Ok(&mut self.files[known]);
        }
        let old = ConfigFile::read(path)?.unwrap_or_else(|| ConfigFile::missing(path));
        Ok(self.add(client, old))
    }

    pub(crate) fn add(&mut self, client: &'static KnownClient, old: ConfigFile) -> &mut FileChange {
        let index = self.files.len();
        self.files.push(FileChange { client, new: old.clone(), old, description: String::new() });
        &mut self.files[index]
    }

    /// The files that would change.
    pub(crate) fn changes(&self) -> impl Iterator<Item = &FileChange> {
        self.files.iter().filter(|change| change.new.text != change.old.text)
    }
}

impl FileChange {
    /// Takes `new` as the file's text, and tells the user `what` was added or removed.
    pub(crate) fn record(&mut self, new: ConfigFile, is_added: bool, what: &str) -> Result<(), ParseError> {
        new.parse()?;
        self.new = new;
        self.describe(is_added, what);
        Ok(())
    }

    fn describe(&mut self, is_added: bool, what: &str) {
        let sign = if is_added { '+' } else { '-' };
        self.description += &format!("  {sign} {}\n", what.replace(char::is_control, " "));
    }

    /// For a file that is all ours. An empty `text` removes it.
    pub(crate) fn set_text(&mut self, text: String, lines: &[String]) {
        if text != self.new.text {
            if text.is_empty() {
                self.describe(false, "the whole file");
            }
            lines.iter().for_each(|line| self.describe(true, line));
            self.new = self.new.with_text(text);
        }
    }

    /// Removes our items that are not wanted, and adds the wanted ones that are missing.
    pub(crate) fn set_items(&mut self, items: &OwnItems) -> Result<(), PlanError> {
        let listed = |root: &Node| root.at(items.keys).and_then(Node::items).unwrap_or_default().to_vec();
        loop {
            let root = self.new.parse()?;
            let listed = listed(&root);
            let mut own = listed.iter().filter_map(items.own_part);
            let Some(unwanted) = own.rfind(|part| !items.wanted.contains(&part.to_json())) else { break };
            self.record(
                without_entry(&self.new, &root, unwanted),
                false,
                &(items.describe)(&unwanted.to_json()),
            )?;
        }
        let present = Vec::from_iter(listed(&self.new.parse()?).iter().map(Node::to_json));
        for value in items.wanted.iter().filter(|value| !present.contains(value)) {
            let new = with_entry(&self.new, items.keys, Entry { key: None, value: value.clone() })?;
            self.record(new, true, &(items.describe)(value))?;
        }
        Ok(())
    }
}
