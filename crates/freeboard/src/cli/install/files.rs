//! Reading and replacing a config file, its backups, and a copy of the program that stays.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use freeboard_util::fs::if_present;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::install::document::{Node, ParseError, Syntax};

const BOM: &str = "\u{feff}";

/// A config file as it was read.
#[derive(Clone, Debug)]
pub(crate) struct ConfigFile {
    /// As the client knows it. It may be a symbolic link.
    pub(crate) path: PathBuf,
    /// Without a byte-order mark.
    pub(crate) text: String,
    has_bom: bool,
    pub(crate) exists: bool,
}

/// The folder in which files are kept as they were.
#[derive(Debug)]
pub(crate) struct Backups(pub(crate) PathBuf);

impl ConfigFile {
    /// `None` if there is no such file.
    pub(crate) fn read(path: &Path) -> io::Result<Option<Self>> {
        let Some(text) = if_present(fs::read_to_string(path))? else { return Ok(None) };
        let (has_bom, text) = text.strip_prefix(BOM).map_or((false, &*text), |rest| (true, rest));
        Ok(Some(Self { path: path.into(), text: text.into(), has_bom, exists: true }))
    }

    /// A file that is not there yet.
    pub(crate) fn missing(path: &Path) -> Self {
        Self { path: path.into(), text: String::new(), has_bom: false, exists: false }
    }

    /// The contents of the file at `path`, or null if it cannot be read.
    pub(crate) fn json_at(path: &Path) -> Value {
        let root = Self::read(path).ok().flatten().and_then(|file| file.parse().ok());
        root.map_or(Value::Null, |root| root.to_json())
    }

    pub(crate) fn parse(&self) -> Result<Node, ParseError> {
        Node::parse(&self.text, self.syntax())
    }

    /// The same file with other contents.
    #[must_use]
    pub(crate) fn with_text(&self, text: String) -> Self {
        Self { text, path: self.path.clone(), has_bom: self.has_bom, exists: self.exists }
    }

    pub(crate) fn syntax(&self) -> Syntax {
        if self.path.extension().is_some_and(|extension| extension == "toml") {
            Syntax::Toml
        } else {
            Syntax::Json
        }
    }

    fn bytes(&self) -> Vec<u8> {
        [if self.has_bom { BOM } else { "" }, &self.text].concat().into()
    }

    /// Writes `new` in its place, all or nothing, or removes it if `new` is empty. Returns the path of its backup.
    ///
    /// `is_original` says that freeboard has no part in the file yet.
    pub(crate) fn replace(
        &self,
        new: &Self,
        is_original: bool,
        backups: &Backups,
    ) -> io::Result<Option<PathBuf>> {
        if !self.exists {
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            write_temporary(&self.path, |file| file.write_all(&new.bytes()))?
                .persist_noclobber(&self.path)?;
            return Ok(None);
        }
        let target = fs::canonicalize(&self.path)?;
        let old = fs::metadata(&target)?;
        if old.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        let backup = backups.path(&self.path, is_original);
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&backups.0)?;
        write_temporary(&backup, |file| file.write_all(&self.bytes()))?.persist(&backup)?;
        let replacement = write_temporary(&target, |file| {
            file.write_all(&new.bytes())?;
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Under sudo, the file must stay its user's.
                fchown(&*file, Some(old.uid()), Some(old.gid())).ok();
            }
            file.set_permissions(old.permissions())
        })?;
        // A client that is running may write its file at any time.
        if fs::read(&target)? != self.bytes() {
            return Err(io::Error::other("it changed while freeboard was running. Run this again"));
        }
        if new.text.is_empty() && !self.path.is_symlink() {
            // This temporary file would keep the folder from being removed.
            drop(replacement);
            fs::remove_file(&target)?;
            // Its folder was most likely made for it, if nothing else is there.
            target.parent().map(fs::remove_dir);
        } else {
            replacement.persist(&target)?;
        }
        Ok(Some(backup))
    }
}

impl Backups {
    fn path(&self, file: &Path, is_original: bool) -> PathBuf {
        let hash = blake3::hash(file.as_os_str().as_encoded_bytes()).to_hex();
        let which = if is_original { "original" } else { "previous" };
        let name = file.file_name().unwrap_or_default();
        self.0.join(format!("{}-{which}-{}", &hash[..12], name.display()))
    }
}

/// Writes a private file beside `path`, and syncs it to the disk.
fn write_temporary(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    write(file.as_file_mut())?;
    file.as_file().sync_all().map(|()| file)
}

/// Copies the `program` to `path`, unless that has it already. A copy that is running goes on undisturbed.
pub(crate) fn stable_copy(program: &Path, path: &Path) -> io::Result<()> {
    let bytes = fs::read(program)?;
    if fs::read(path).is_ok_and(|existing| existing == bytes) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let copy = write_temporary(path, |file| {
        file.write_all(&bytes).and_then(|()| file.set_permissions(fs::metadata(program)?.permissions()))
    })?;
    Ok(copy.persist(path).map(drop)?)
}
