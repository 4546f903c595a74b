//! What a running watch needs kept, where every pass of every process sees it.
//!
//! A lease is a file of terms, and a file that its holder keeps locked. When the holder ends or is killed, the
//! lock goes, and the next pass removes both.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Folder;
use super::mentions::Key;
use super::pins::Pins;
use crate::files::{self, Moment};

const MAGIC: u64 = u64::from_le_bytes(*b"fblease1");
const HEADER_LEN: usize = 64;

/// How long a pass waits for a holder to say which files its response names.
const PATIENCE: Duration = Duration::from_secs(2);

/// When files that are to be kept have changed. `Moment::MAX` is never.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Terms {
    /// The start of the earliest call that is in flight or overlapped one that is.
    pub(super) busy_since: Moment,
    /// From the start of the earliest call that overlapped the latest, to the end of the latest.
    pub(super) latest: (Moment, Moment),
    /// How many responses are going out whose files are not yet listed.
    pub(super) unlisted: u64,
}

impl Default for Terms {
    fn default() -> Self {
        Self { busy_since: Moment::MAX, latest: (Moment::MAX, Moment::MAX), unlisted: 0 }
    }
}

/// The file of terms: this header, the folder and its pins, then the keys of the named files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Header {
    terms: Terms,
    /// Changes whenever the keys do.
    generation: u64,
    description_len: u64,
    key_count: u64,
}

impl Header {
    fn bytes(&self) -> [[u8; 8]; HEADER_LEN / 8] {
        let Terms { busy_since, latest: (start, end), unlisted } = self.terms;
        let [busy_since, start, end] = [busy_since, start, end].map(Moment::cast_unsigned);
        [MAGIC, busy_since, start, end, unlisted, self.generation, self.description_len, self.key_count]
            .map(u64::to_le_bytes)
    }

    fn read(file: &mut File) -> Option<Self> {
        let mut words = [[0; 8]; HEADER_LEN / 8];
        file.rewind().and_then(|()| file.read_exact(words.as_flattened_mut())).ok()?;
        let [magic, busy_since, start, end, unlisted, generation, description_len, key_count] =
            words.map(u64::from_le_bytes);
        let terms = Terms {
            busy_since: busy_since.cast_signed(),
            latest: (start.cast_signed(), end.cast_signed()),
            unlisted,
        };
        (magic == MAGIC).then_some(Self { terms, generation, description_len, key_count })
    }
}

/// Our own lease on one folder.
#[derive(Debug)]
pub(super) struct Lease {
    path: PathBuf,
    file: File,
    _alive: File,
    header: Header,
    /// The keys could not be written, so nothing may be removed.
    is_incomplete: bool,
}

impl Lease {
    pub(super) fn take(folder: &Folder) -> io::Result<Self> {
        let leases = folder.state.join("leases");
        files::create_private_folder(&leases)?;
        let path = leases
            .join(format!("{:016x}", getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?));
        let description =
            [&[folder.path.to_string_lossy().into_owned()], &folder.pins.globs[..]].concat().join("\0");
        let header = Header { description_len: description.len() as u64, ..Header::default() };
        let mut file = files::private().open(&path)?;
        file.write_all(&[header.bytes().as_flattened(), description.as_bytes()].concat())?;
        // It gets its name only once it is locked, or a pass could take its holder for dead.
        let alive = files::lock(&path.with_extension("new"))?;
        fs::rename(path.with_extension("new"), path.with_extension("alive"))?;
        Ok(Self { path, file, _alive: alive, header, is_incomplete: false })
    }

    /// Whether somebody has removed the state folder.
    pub(super) fn is_lost(&self) -> bool {
        !self.path.with_extension("alive").exists()
    }

    /// One write, over bytes that are there: a few microseconds, on a full disk too.
    pub(super) fn publish(&mut self, terms: Terms) {
        self.header.terms = Terms { unlisted: terms.unlisted + u64::from(self.is_incomplete), ..terms };
        self.file.rewind().and_then(|()| self.file.write_all(self.header.bytes().as_flattened())).ok();
    }

    /// Call while the published terms have a response unlisted, and publish afterwards.
    pub(super) fn list(&mut self, named: &HashSet<Key>) {
        let bytes: Vec<u8> = named.iter().flat_map(|key| key.0.to_le_bytes()).collect();
        let start = SeekFrom::Start(HEADER_LEN as u64 + self.header.description_len);
        self.is_incomplete = self.file.seek(start).and_then(|_| self.file.write_all(&bytes)).is_err();
        self.header.key_count = if self.is_incomplete { 0 } else { named.len() as u64 };
        self.header.generation += 1;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

fn remove(lease: &Path) {
    fs::remove_file(lease).ok();
    fs::remove_file(lease.with_extension("alive")).ok();
}

/// A file, as leases judge it.
pub(super) struct Subject<'a> {
    pub(super) path: &'a Path,
    /// When it last changed or arrived.
    pub(super) changed: Moment,
    /// When it came to be, if the file system says.
    pub(super) born: Option<Moment>,
}

/// The leases of all running watches, ours included, as one pass sees them.
pub(super) struct Leases<'a> {
    folder: &'a Folder,
    known: HashMap<PathBuf, Held>,
}

struct Held {
    file: File,
    header: Header,
    folder: PathBuf,
    pins: Pins,
    named: HashSet<Key>,
    /// Its holder did not list its files in time, so all are kept.
    is_stuck: bool,
}

impl<'a> Leases<'a> {
    pub(super) fn on(folder: &'a Folder) -> Self {
        Self { folder, known: HashMap::new() }
    }

    /// Reads what has changed. Call it just before each removal.
    pub(super) fn refresh(&mut self) {
        let mut current = HashMap::new();
        for entry in fs::read_dir(self.folder.state.join("leases")).into_iter().flatten().flatten() {
            let (alive, lease) = (entry.path(), entry.path().with_extension(""));
            if alive.extension().is_none_or(|extension| extension != "alive") {
                continue;
            }
            if File::open(&alive).is_ok_and(|file| file.try_lock_shared().is_ok()) {
                remove(&lease);
            } else if let Some(mut held) = self.known.remove(&lease).or_else(|| Held::open(&lease)) {
                if held.folder.starts_with(&self.folder.path) || self.folder.path.starts_with(&held.folder) {
                    held.refresh();
                }
                current.insert(lease, held);
            }
        }
        self.known = current;
    }

    pub(super) fn protect(&self, file: &Subject) -> bool {
        self.known.values().any(|held| {
            let (Ok(inside), Terms { busy_since, latest: (start, end), .. }) =
                (file.path.strip_prefix(&held.folder), held.header.terms)
            else {
                return false;
            };
            // A download can go on after its call has ended, so only a file's birth can put it outside.
            let is_of_latest = file.changed >= start && file.born.is_none_or(|born| born <= end);
            held.is_stuck
                || is_of_latest
                || file.changed >= busy_since
                || held.pins.hold(inside)
                || held.named.contains(&Key::of_path(inside))
        })
    }

    /// Whether a call that may write into `folder` is in flight.
    pub(super) fn is_busy_in(&self, folder: &Path) -> bool {
        self.known
            .values()
            .any(|held| held.header.terms.busy_since != Moment::MAX && folder.starts_with(&held.folder))
    }
}

impl Held {
    fn open(path: &Path) -> Option<Self> {
        let (mut file, mut description) = (File::open(path).ok()?, String::new());
        let header = Header::read(&mut file)?;
        Read::by_ref(&mut file).take(header.description_len).read_to_string(&mut description).ok()?;
        let mut parts = description.split('\0').map(String::from);
        let (folder, pins) = (parts.next()?.into(), Pins::from_globs(parts.collect()).ok()?);
        Some(Self { file, header: Header::default(), folder, pins, named: HashSet::new(), is_stuck: false })
    }

    fn refresh(&mut self) {
        let started = Instant::now();
        while self.read_settled().is_none() {
            if self.is_stuck || started.elapsed() > PATIENCE {
                return self.is_stuck = true;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        self.is_stuck = false;
    }

    /// `None` if the holder is writing keys, or began to meanwhile.
    fn read_settled(&mut self) -> Option<()> {
        let header = Header::read(&mut self.file).filter(|header| header.terms.unlisted == 0)?;
        if header.generation != self.header.generation {
            let mut bytes = Vec::new();
            self.file.seek(SeekFrom::Start(HEADER_LEN as u64 + header.description_len)).ok()?;
            Read::by_ref(&mut self.file)
                .take(header.key_count.saturating_mul(8))
                .read_to_end(&mut bytes)
                .ok()?;
            Header::read(&mut self.file)
                .filter(|again| again.terms.unlisted == 0 && again.generation == header.generation)?;
            self.named = bytes.as_chunks().0.iter().map(|key| Key(u64::from_le_bytes(*key))).collect();
        }
        self.header = header;
        Some(())
    }
}
