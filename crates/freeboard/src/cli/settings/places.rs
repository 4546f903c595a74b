//! Where the store and the state are.

use std::path::{Path, PathBuf};
use std::{env, fs};

use etcetera::BaseStrategy;
use freeboard_store::{S3, Store};
use freeboard_util::fs::create_private_folder;

use super::Settings;
use crate::failure::{Failure, Outcome};

impl Settings {
    /// Where logins, backups and leases are kept.
    ///
    /// The default goes by the home folder alone. Clients strip `XDG_STATE_HOME` from a server's environment and
    /// a shell does not, and both must arrive at one place.
    pub(crate) fn state_folder(&self) -> Outcome<PathBuf> {
        let default = || Some(user_folders()?.home_dir().join(".local").join("state").join("freeboard"));
        self.state.clone().or_else(default).ok_or_else(|| {
            Failure::new("there is no home folder to keep state in. Name a folder with --state-dir.")
        })
    }

    /// The folder or the bucket of the store, unless it is the default one.
    pub(crate) fn chosen_store(&self) -> Option<PathBuf> {
        self.store_bucket.clone().map(PathBuf::from).or(self.store.clone())
    }

    /// The same settings, or if the store cannot be written, as in a sandbox, with one in the temporary folder.
    pub(crate) fn with_writable_store(&self) -> Self {
        let can_write =
            |root: &Path| fs::create_dir_all(root).and_then(|()| tempfile::tempfile_in(root)).is_ok();
        let mut settings = self.clone();
        if self.store_bucket.is_none()
            && !self.store().is_ok_and(|store| can_write(store.root()))
            && let Some(root) = temporary_store()
        {
            settings.flags_for_read.retain(|(name, _)| *name != "store");
            settings.flags_for_read.push(("store", root.display().to_string()));
            settings.store = Some(root);
        }
        settings
    }

    pub(crate) fn store(&self) -> Outcome<Store> {
        let default = freeboard::Store::default_folder;
        let no_home = |flag| {
            Failure::new(format!("there is no home folder to keep the store in. Name one with {flag}."))
        };
        let Some(url) = &self.store_bucket else {
            let root = self.store.clone().or_else(default).ok_or_else(|| no_home("--store"))?;
            return Ok(Store::new(root, self.store_max_size).with_max_age(self.store_max_age));
        };
        let bucket = S3::new(url).map_err(|cause| Failure::new(format!("--store: {cause}")))?;
        let caches = self.store_cache.clone().or_else(default).ok_or_else(|| no_home("--store-cache"))?;
        // One process that lacks the setting must not shrink a team's bucket to the default.
        let max_size = if self.has_store_max_size { self.store_max_size } else { u64::MAX };
        // A cache for each bucket, or one would serve another's content.
        let root = caches.join(format!("s3-{}", &blake3::hash(bucket.identity().as_bytes()).to_hex()[..16]));
        Ok(Store::new(root, self.store_cache_size)
            .with_max_age(self.store_max_age)
            .with_bucket(bucket, max_size))
    }
}

/// `None` if someone else has put a folder or a link in its place.
fn temporary_store() -> Option<PathBuf> {
    #[cfg(unix)]
    let user = rustix::process::geteuid().as_raw();
    #[cfg(not(unix))]
    let user = "store";
    let root = std::path::absolute(env::temp_dir()).ok()?.join(format!("freeboard-{user}"));
    create_private_folder(&root).ok()?;
    let found = fs::symlink_metadata(&root).ok()?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&found) != user {
        return None;
    }
    found.is_dir().then_some(root)
}

pub(crate) fn home_folder() -> Outcome<PathBuf> {
    let home = user_folders().map(|folders| folders.home_dir().into());
    home.ok_or_else(|| Failure::new("there is no home folder. Set HOME."))
}

/// `None` unless they are absolute: nothing may be found by way of the current folder.
pub(super) fn user_folders() -> Option<impl BaseStrategy> {
    etcetera::choose_base_strategy().ok().filter(|folders| Path::is_absolute(folders.home_dir()))
}
