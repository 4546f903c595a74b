//! Finds the files that a response names, as hashes, so that other processes learn them and none of its text.
//!
//! Nothing marks where a path starts or ends in prose, so every likely reading is kept. One that is no file's
//! path protects nothing.

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use freeboard_util::text::decode_lossy;

/// Bounds the memory that one response can take.
const MAX_KEYS: usize = 1 << 20;
const MAX_PATH_LEN: usize = 1024;
/// The most words in a file's name.
const MAX_WORDS: usize = 12;
/// In a text up to this long any word may be a name; in a longer one, only a word with an extension.
const SHORT_TEXT_LEN: usize = 16 << 10;

/// A hash (FNV-1a) of a path from the top of a folder. It is stored, so it must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PathKey(pub(super) u64);

impl PathKey {
    const TOP: Self = Self(0xcbf2_9ce4_8422_2325);

    pub(super) fn of_path(path: &Path) -> Self {
        path.iter().fold(Self::TOP, |key, name| key.join(name.as_encoded_bytes()))
    }

    /// Either slash separates the names.
    fn of_text(path: &[u8]) -> Self {
        path.split(is_slash).filter(|name| !matches!(name, [] | [b'.'])).fold(Self::TOP, Self::join)
    }

    /// The key of `name` within this folder.
    pub(super) fn join(self, name: &[u8]) -> Self {
        Self(
            name.iter()
                .chain(b"/")
                .fold(self.0, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)),
        )
    }
}

/// The paths that one response may mean, from the top of one folder.
pub(super) struct Mentions<'a> {
    /// The folder's own name, in each spelling.
    names: Vec<&'a [u8]>,
    pub(super) keys: HashSet<PathKey>,
}

impl<'a> Mentions<'a> {
    pub(super) fn new(spellings: [&'a Path; 2]) -> Self {
        let mut names: Vec<_> =
            spellings.iter().filter_map(|path| Some(path.file_name()?.as_encoded_bytes())).collect();
        names.dedup();
        Self { names, keys: HashSet::new() }
    }

    pub(super) fn find_in(&mut self, text: &[u8]) {
        let decoded = (memchr::memchr(b'%', text).is_some()).then(|| percent_decoded(text));
        for text in std::iter::once(text).chain(decoded.as_deref()) {
            self.find_after_folder_name(text);
            self.find_relative_paths(text);
        }
        // Other scripts have their own quotes and stops, and some put no space before a name.
        if !text.is_ascii() {
            let text = decode_lossy(text);
            self.find_relative_paths(
                text.replace(|character: char| !character.is_ascii() && !character.is_alphanumeric(), "\n")
                    .as_bytes(),
            );
            self.find_relative_paths(text.replace(|character: char| !character.is_ascii(), "\n").as_bytes());
        }
    }

    /// What follows the folder's name, in an absolute path, a link or a path from anywhere else.
    fn find_after_folder_name(&mut self, text: &[u8]) {
        for name in &self.names {
            for at in memchr::memmem::find_iter(text, name).map(|at| at + name.len()) {
                let rest = &text[at..text.len().min(at + MAX_PATH_LEN)];
                if rest.first().is_some_and(is_slash) && self.keys.len() < MAX_KEYS {
                    let line = rest.split(|&byte| byte == b'\n').next().unwrap_or(rest);
                    let may_end = |&end: &usize| {
                        line.get(end)
                            .is_none_or(|&next| is_boundary(next) || b".\\".contains(&next) || next >= 0xc0)
                    };
                    self.keys.extend(
                        (2..=line.len())
                            .filter(may_end)
                            .take(4 * MAX_WORDS)
                            .map(|end| PathKey::of_text(&line[..end])),
                    );
                }
            }
        }
    }

    /// Words, and runs of words that end in an extension.
    fn find_relative_paths(&mut self, text: &[u8]) {
        let is_short = text.len() <= SHORT_TEXT_LEN;
        let mut starts = VecDeque::new();
        let mut at = 0;
        for word in text.split(|&byte| is_boundary(byte)) {
            let start = at;
            let name = word.strip_suffix(b".").unwrap_or(word);
            at += word.len() + 1;
            if name.is_empty() || name.len() > MAX_PATH_LEN || self.keys.len() >= MAX_KEYS / 2 {
                continue;
            }
            starts.truncate(MAX_WORDS - 1);
            starts.push_front(start);
            let end = start + name.len();
            let words = if has_extension(name) { MAX_WORDS } else { usize::from(is_short) };
            let is_one_name = |&&start: &&usize| {
                end - start <= 255.max(name.len())
                    && !text[start..end].iter().any(|byte| b"\n\"".contains(byte))
            };
            self.keys.extend(
                starts
                    .iter()
                    .take(words)
                    .take_while(is_one_name)
                    .map(|&start| PathKey::of_text(&text[start..end])),
            );
        }
    }
}

fn is_slash(byte: &u8) -> bool {
    matches!(byte, b'/' | b'\\')
}

fn is_boundary(byte: u8) -> bool {
    matches!(byte, 0..=b' ' | b'"' | b'\'' | b'`' | b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>')
        || matches!(byte, b',' | b';' | b':' | b'|' | b'*' | b'=' | b'?' | b'#' | b'!')
}

fn has_extension(name: &[u8]) -> bool {
    let extension =
        name.iter().rev().take(12).position(|&byte| byte == b'.').map(|len| &name[name.len() - len..]);
    extension.is_some_and(|extension| {
        extension.iter().all(u8::is_ascii_alphanumeric) && extension.iter().any(u8::is_ascii_alphabetic)
    })
}

fn percent_decoded(text: &[u8]) -> Vec<u8> {
    let mut parts = text.split(|&byte| byte == b'%');
    let mut decoded = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        let byte = part.get(..2).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        decoded.push(byte.unwrap_or(b'%'));
        decoded.extend_from_slice(&part[if byte.is_some() { 2 } else { 0 }..]);
    }
    decoded
}
