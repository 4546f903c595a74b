//! What a running watch needs kept, where every pass of every process sees it.
//!
//! A lease is a file that says what is protected, and a file that its holder keeps locked. When the holder ends or is
//! killed, the lock goes, and the next pass removes both.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use freeboard_util::fs::{create_private_folder, private};

use super::OutputDir;
use super::mentions::PathKey;
use super::pins::Pins;
use crate::metadata::Timestamp;

const MAGIC: u64 = u64::from_le_bytes(*b"fblease1");
const HEADER_LEN: usize = 64;

/// How long a pass waits for a holder to say which files its response names.
const LISTING_TIMEOUT: Duration = Duration::from_secs(2);

/// The periods in which a file must have changed to be protected. `Timestamp::MAX` is never.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Protection {
    /// The start of the earliest call that is in flight or overlapped one that is.
    pub(super) busy_since: Timestamp,
    /// From the start of the earliest call that overlapped the latest, to the end of the latest.
    pub(super) latest: (Timestamp, Timestamp),
    /// How many responses are going out whose files are not yet listed.
    pub(super) unlisted: u64,
}

impl Default for Protection {
    fn default() -> Self {
        Self { busy_since: Timestamp::MAX, latest: (Timestamp::MAX, Timestamp::MAX), unlisted: 0 }
    }
}

/// The lease file: this header, the folder and its pins, then the keys of the named files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Header {
    protection: Protection,
    /// Changes whenever the keys do.
    generation: u64,
    description_len: u64,
    key_count: u64,
}

impl Header {
    fn bytes(&self) -> [[u8; 8]; HEADER_LEN / 8] {
        let Protection { busy_since, latest: (start, end), unlisted } = self.protection;
        let [busy_since, start, end] = [busy_since, start, end].map(Timestamp::cast_unsigned);
        [MAGIC, busy_since, start, end, unlisted, self.generation, self.description_len, self.key_count]
            .map(u64::to_le_bytes)
    }

    fn read(file: &mut File) -> Option<Self> {
        let mut words = [[0; 8]; HEADER_LEN / 8];
        file.rewind().and_then(|()| file.read_exact(words.as_flattened_mut())).ok()?;
        let [magic, busy_since, start, end, unlisted, generation, description_len, key_count] =
            words.map(u64::from_le_bytes);
        let protection = Protection {
            busy_since: busy_since.cast_signed(),
            latest: (start.cast_signed(), end.cast_signed()),
            unlisted,
        };
        (magic == MAGIC).then_some(Self { protection, generation, description_len, key_count })
    }
}

/// Our own lease on one folder.
#[derive(Debug)]
pub(super) struct OutputLease {
    path: PathBuf,
    file: File,
    _alive: File,
    header: Header,
    /// The keys could not be written, so nothing may be removed.
    is_incomplete: bool,
}

impl OutputLease {
    pub(super) fn take(folder: &OutputDir) -> io::Result<Self> {
        let leases = folder.state.join("leases");
        create_private_folder(&leases)?;
        let path = leases
            .join(format!("{:016x}", getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?));
        let description =
            [&[folder.path.to_string_lossy().into_owned()], &folder.pins.globs[..]].concat().join("\0");
        let header = Header { description_len: description.len() as u64, ..Header::default() };
        let mut file = private().open(&path)?;
        file.write_all(&[header.bytes().as_flattened(), description.as_bytes()].concat())?;
        // It gets its name only once it is locked, or a pass could take its holder for dead.
        let alive = freeboard_util::fs::lock(&path.with_extension("new"))?;
        fs::rename(path.with_extension("new"), path.with_extension("alive"))?;
        Ok(Self { path, file, _alive: alive, header, is_incomplete: false })
    }

    /// Whether somebody has removed the state folder.
    pub(super) fn is_lost(&self) -> bool {
        !self.path.with_extension("alive").exists()
    }

    /// Tells other processes of `protection`. It is one write, over bytes that are there: a few microseconds, on a full
    /// disk too.
    pub(super) fn publish(&mut self, protection: Protection) {
        self.header.protection =
            Protection { unlisted: protection.unlisted + u64::from(self.is_incomplete), ..protection };
        self.file.rewind().and_then(|()| self.file.write_all(self.header.bytes().as_flattened())).ok();
    }

    /// Writes the keys of the files that the latest response names.
    /// Call while the published protection has a response unlisted, and publish afterwards.
    pub(super) fn write_named(&mut self, named: &HashSet<PathKey>) {
        let bytes: Vec<u8> = named.iter().flat_map(|key| key.0.to_le_bytes()).collect();
        let start = SeekFrom::Start(HEADER_LEN as u64 + self.header.description_len);
        self.is_incomplete = self.file.seek(start).and_then(|_| self.file.write_all(&bytes)).is_err();
        self.header.key_count = if self.is_incomplete { 0 } else { named.len() as u64 };
        self.header.generation += 1;
    }
}

impl Drop for OutputLease {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

fn remove(lease: &Path) {
    fs::remove_file(lease).ok();
    fs::remove_file(lease.with_extension("alive")).ok();
}

/// What a lease needs to know of a file to say whether it is protected.
pub(super) struct FileTimes<'a> {
    pub(super) path: &'a Path,
    /// When it last changed or arrived.
    pub(super) changed: Timestamp,
    /// When it came to be, if the file system says.
    pub(super) created: Option<Timestamp>,
}

/// The leases of all running watches, ours included, as one pass sees them.
pub(super) struct ActiveLeases<'a> {
    folder: &'a OutputDir,
    known: HashMap<PathBuf, LeaseReader>,
}

/// The lease of any process, as it was last read.
struct LeaseReader {
    file: File,
    header: Header,
    folder: PathBuf,
    pins: Pins,
    named: HashSet<PathKey>,
    /// Its holder did not list its files in time, so all are kept.
    is_stuck: bool,
}

impl<'a> ActiveLeases<'a> {
    pub(super) fn new(folder: &'a OutputDir) -> Self {
        Self { folder, known: HashMap::new() }
    }

    /// Reads what has changed. Call it just before each removal.
    pub(super) fn refresh(&mut self) {
        let mut current = HashMap::new();
        for entry in fs::read_dir(self.folder.state.join("leases")).into_iter().flatten().flatten() {
            let alive = entry.path();
            let lease = entry.path().with_extension("");
            if alive.extension().is_none_or(|extension| extension != "alive") {
                continue;
            }
            if File::open(&alive).is_ok_and(|file| file.try_lock_shared().is_ok()) {
                remove(&lease);
            } else if let Some(mut reader) = self.known.remove(&lease).or_else(|| LeaseReader::open(&lease)) {
                if reader.folder.starts_with(&self.folder.path)
                    || self.folder.path.starts_with(&reader.folder)
                {
                    reader.refresh();
                }
                current.insert(lease, reader);
            }
        }
        self.known = current;
    }

    pub(super) fn protects(&self, file: &FileTimes) -> bool {
        self.known.values().any(|reader| {
            let Ok(inside) = file.path.strip_prefix(&reader.folder) else { return false };
            let Protection { busy_since, latest: (start, end), .. } = reader.header.protection;
            // A download can go on after its call has ended, so only a file's birth can put it outside.
            let is_of_latest = file.changed >= start && file.created.is_none_or(|created| created <= end);
            reader.is_stuck
                || is_of_latest
                || file.changed >= busy_since
                || reader.pins.matches(inside)
                || reader.named.contains(&PathKey::of_path(inside))
        })
    }

    /// Whether a call that may write into `folder` is in flight.
    pub(super) fn is_busy_in(&self, folder: &Path) -> bool {
        self.known.values().any(|reader| {
            reader.header.protection.busy_since != Timestamp::MAX && folder.starts_with(&reader.folder)
        })
    }
}

impl LeaseReader {
    fn open(path: &Path) -> Option<Self> {
        let mut file = File::open(path).ok()?;
        let mut description = String::new();
        let header = Header::read(&mut file)?;
        Read::by_ref(&mut file).take(header.description_len).read_to_string(&mut description).ok()?;
        let mut parts = description.split('\0').map(String::from);
        let folder = parts.next()?.into();
        let pins = Pins::from_globs(parts.collect()).ok()?;
        Some(Self { file, header: Header::default(), folder, pins, named: HashSet::new(), is_stuck: false })
    }

    /// Polls, since the holder is another process, which has no portable way to signal this one.
    fn refresh(&mut self) {
        let started = Instant::now();
        while self.read_settled().is_none() {
            if self.is_stuck || started.elapsed() > LISTING_TIMEOUT {
                self.is_stuck = true;
                return;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        self.is_stuck = false;
    }

    /// `None` if the holder is writing keys, or began to meanwhile.
    fn read_settled(&mut self) -> Option<()> {
        let header = Header::read(&mut self.file).filter(|header| header.protection.unlisted == 0)?;
        if header.generation != self.header.generation {
            let mut bytes = Vec::new();
            self.file.seek(SeekFrom::Start(HEADER_LEN as u64 + header.description_len)).ok()?;
            Read::by_ref(&mut self.file)
                .take(header.key_count.saturating_mul(8))
                .read_to_end(&mut bytes)
                .ok()?;
            Header::read(&mut self.file)
                .filter(|again| again.protection.unlisted == 0 && again.generation == header.generation)?;
            self.named = bytes.as_chunks().0.iter().map(|key| PathKey(u64::from_le_bytes(*key))).collect();
        }
        self.header = header;
        Some(())
    }
}
