//! Output folders: opens them as the settings say, and logs what happens to them.

use std::path::Path;

use freeboard_store::output_dirs::{OutputDir, OutputDirError, PruneEvent, Watch};
use freeboard_store::stats::UsageStats;
use freeboard_util::format::pluralize;

use crate::failure::{Failure, Outcome};
use crate::settings::{Settings, human_size};

pub(crate) fn open(path: &Path, max_size: u64, pins: &[String], settings: &Settings) -> Outcome<OutputDir> {
    let folder = OutputDir::new(path, max_size, pins, &settings.state_folder()?).map_err(Failure::new)?;
    Ok(match settings.store() {
        Ok(store) => folder.excluding(&store),
        Err(_) => folder,
    })
}

/// Starts to watch the folders that the server writes to, if there are any.
pub(crate) fn watch(settings: &Settings, stats: UsageStats) -> Outcome<Option<Watch>> {
    let mut folders = Vec::<(OutputDir, bool)>::new();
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
    if folders.is_empty() {
        return Ok(None);
    }
    let on_event = move |event: PruneEvent| {
        if let PruneEvent::Removed(_, len) = event {
            stats.add_eviction("output folders", len);
        }
        log_event(event);
    };
    match Watch::start(folders, on_event) {
        Ok(watch) => Ok(Some(watch)),
        // A disk that is full or read-only must not keep the server from working.
        Err(error @ OutputDirError::NoState { .. }) => {
            tracing::error!(
                "{error}. Output folders are NOT kept within their budget. Name another place with --state-dir."
            );
            Ok(None)
        }
        Err(error) => Err(Failure::new(error)),
    }
}

pub(crate) fn log_event(event: PruneEvent) {
    match event {
        PruneEvent::Removed(path, len) => {
            tracing::info!("removed {} ({})", printable_path(path), human_size(len))
        }
        PruneEvent::Failed(path, error) => {
            tracing::error!("cannot free disk space at {}: {error}", printable_path(path))
        }
        PruneEvent::StillOver(path, len) => tracing::warn!(
            "{} stays over its budget, at {}: what is left is pinned, belongs to a recent call or cannot be removed",
            printable_path(path),
            human_size(len)
        ),
        PruneEvent::Unadopted(path, files, len) => tracing::warn!(
            "{} had {} ({}) before freeboard first watched it. Those are neither counted nor removed; use \
             --adopt to include them",
            printable_path(path),
            pluralize(files, "file"),
            human_size(len)
        ),
        PruneEvent::Repository(git) => {
            tracing::warn!(
                "{} has appeared, so nothing beside it is counted or removed",
                printable_path(git)
            );
        }
    }
}

/// `path` without control characters. A tool chose the name, and it must not pose as further lines of the log.
pub(crate) fn printable_path(path: &Path) -> String {
    path.to_string_lossy().replace(char::is_control, "\u{fffd}")
}
