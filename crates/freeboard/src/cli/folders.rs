//! Output folders: opens them as the settings say, and words what happens to them.

use std::path::Path;

use freeboard_store::output_dirs::{Event, Folder, FolderError, Watch};
use freeboard_store::stats::{Counter, UsageStats};
use freeboard_util::format::pluralize;

use crate::failure::{Failure, Outcome};
use crate::log::{self, warn};
use crate::settings::{Settings, human_size};

pub(crate) fn open(path: &Path, max_size: u64, pins: &[String], settings: &Settings) -> Outcome<Folder> {
    let folder = Folder::new(path, max_size, pins, &settings.state_folder()?).map_err(Failure::new)?;
    Ok(settings.store().iter().fold(folder, Folder::apart_from))
}

/// Starts to watch the folders that the server writes to, if there are any.
pub(crate) fn watch(settings: &Settings, stats: UsageStats) -> Outcome<Option<Watch>> {
    let mut folders = Vec::<(Folder, bool)>::new();
    for output in settings.outputs()? {
        for path in &output.folders {
            // If this fails, opening it says why.
            std::fs::create_dir_all(path).ok();
            let folder = open(path, output.max_size.unwrap_or(u64::MAX), &output.pins, settings)?;
            if !folders.iter().any(|(known, _)| known.path() == folder.path()) {
                folders.push((folder, output.adopt));
            }
        }
    }
    let tell = move |event: Event| {
        if let Event::Removed(_, len) = event {
            stats.add("output folders", &[(Counter::EvictedFiles, 1), (Counter::EvictedBytes, len as usize)]);
        }
        log::later(told(event));
    };
    match (!folders.is_empty()).then(|| Watch::start(folders, tell)).transpose() {
        // A disk that is full or read-only must not keep the server from working.
        Err(error @ FolderError::NoState { .. }) => {
            warn(format!(
                "{error}. Output folders are NOT kept within their budget. Name another place with --state-dir."
            ));
            Ok(None)
        }
        started => started.map_err(Failure::new),
    }
}

pub(crate) fn told(event: Event) -> String {
    match event {
        Event::Removed(path, len) => format!("removed {} ({})", shown(path), human_size(len)),
        Event::Failed(path, error) => format!("cannot make room at {}: {error}", shown(path)),
        Event::StillOver(path, len) => format!(
            "warning: {} stays over its budget, at {}: what is left is pinned, belongs to a recent call or cannot be removed",
            shown(path),
            human_size(len)
        ),
        Event::Unadopted(path, files, len) => format!(
            "warning: {} had {} ({}) before freeboard first watched it. Those are neither counted nor removed; --adopt takes them in",
            shown(path),
            pluralize(files, "file"),
            human_size(len)
        ),
        Event::Repository(git) => {
            format!("warning: {} has appeared, so nothing beside it is counted or removed", shown(git))
        }
    }
}

/// A tool chose the name, and it must not pose as further lines of the log.
pub(crate) fn shown(path: &Path) -> String {
    path.to_string_lossy().replace(char::is_control, "\u{fffd}")
}
