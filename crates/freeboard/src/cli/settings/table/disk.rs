//! The settings of the store and of output folders.

use super::{Arity, Setting};

const STORING: &[&str] =
    &["mcp", "llm", "fit", "cap", "run", "read", "hook", "store", "prune", "install", "doctor", "stats"];

pub(super) static SETTINGS: &[Setting] = &[
    Setting {
        name: "store",
        arity: Arity::One("DIR"),
        default: None,
        commands: STORING,
        help: "Where full tool results are stored: a folder or s3://BUCKET/PREFIX. By default, freeboard in \
             the user's cache folder",
        apply: |settings, value| match value.bucket() {
            Some(url) => {
                settings.store_bucket = Some(url);
                Ok(())
            }
            None => value.path().map(|path| settings.store = Some(path)),
        },
    },
    Setting {
        name: "store-max-size",
        arity: Arity::One("SIZE"),
        default: Some("1GiB"),
        commands: STORING,
        help: "Maximum disk space for the store. The least recently read results are removed first. A bucket \
             has no default",
        apply: |settings, value| value.size().map(|size| settings.store_max_size = size),
    },
    Setting {
        name: "store-max-age",
        arity: Arity::One("TIME"),
        default: None,
        commands: STORING,
        help: "Remove a stored result that is not used for this long, such as 8h or 7d. Allow for your \
             longest job",
        apply: |settings, value| value.duration().map(|age| settings.store_max_age = Some(age)),
    },
    Setting {
        name: "store-cache",
        arity: Arity::One("DIR"),
        default: None,
        commands: STORING,
        help: "Where a store in a bucket is cached. By default, in the user's cache folder",
        apply: |settings, value| value.path().map(|path| settings.store_cache = Some(path)),
    },
    Setting {
        name: "store-cache-size",
        arity: Arity::One("SIZE"),
        default: Some("1GiB"),
        commands: STORING,
        help: "Maximum disk space for a bucket's cache",
        apply: |settings, value| value.size().map(|size| settings.store_cache_size = size),
    },
    Setting {
        name: "output-dir",
        arity: Arity::Many("DIR"),
        default: None,
        commands: &["mcp"],
        help: "A folder that the server writes to. After each tool call its oldest files are removed",
        apply: |settings, value| value.path().map(|path| settings.output.folders.push(path)),
    },
    Setting {
        name: "output-max-size",
        arity: Arity::One("SIZE"),
        default: None,
        commands: &["mcp"],
        help: "Maximum total size of the files in each output folder. Allow for several calls' worth",
        apply: |settings, value| value.size().map(|size| settings.output.max_size = Some(size)),
    },
    Setting {
        name: "pin",
        arity: Arity::Many("GLOB"),
        default: None,
        commands: &["mcp", "prune"],
        help: "Files that count toward the limit but are never removed, such as a running log",
        apply: |settings, value| {
            settings.output.pins.push(value.text().into());
            Ok(())
        },
    },
    Setting {
        name: "adopt",
        arity: Arity::Switch,
        default: None,
        commands: &["mcp"],
        help: "From now on, count and remove the files that an output folder had before it was first watched",
        apply: |settings, value| value.switch().map(|adopt| settings.output.adopt = adopt),
    },
    Setting {
        name: "state-dir",
        arity: Arity::One("DIR"),
        default: None,
        commands: &["mcp", "sweep", "prune", "install", "uninstall", "login", "logout"],
        help: "Where logins and backups are kept, and processes tell each other which files to keep. By \
             default, ~/.local/state/freeboard",
        apply: |settings, value| value.path().map(|path| settings.state = Some(path)),
    },
];
