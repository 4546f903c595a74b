//! The stored form of all that has been cut from one conversation.
//!
//! Each cut stores one segment, with what it has removed and the handle of the segment before. What is stored by
//! itself is named by its handle. So nothing is stored twice, and the newest handle leads to everything.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use freeboard_view::TranscriptPart;

/// The name of the call under which segments are stored.
pub const SOURCE: &str = "earlier turns";
const MAGIC: &str = "freeboard-transcript-1\t";
const EVICTED: &str = "(This is no longer stored: the disk budget needed the room.)";

/// One message, call or result that was removed.
#[derive(Debug)]
pub struct Entry<'a> {
    /// Its place in the conversation.
    pub position: (usize, usize),
    /// What it is, in one line.
    pub title: String,
    /// What it held.
    pub content: Content<'a>,
}

/// Where an entry's content is.
#[derive(Debug)]
pub enum Content<'a> {
    /// In the segment.
    Inline(Cow<'a, [u8]>),
    /// Under this handle.
    Stored(String),
}

/// The segment that adds `entries` to the one whose handle is `previous`.
pub fn segment<'a>(previous: Option<&str>, entries: impl IntoIterator<Item = Entry<'a>>) -> Vec<u8> {
    let mut segment = format!("{MAGIC}{}\n", previous.unwrap_or_default()).into_bytes();
    for Entry { position: (item, piece), title, content } in entries {
        let (bytes, handle) = match &content {
            Content::Inline(bytes) => (&bytes[..], ""),
            Content::Stored(handle) => (&[][..], handle.as_str()),
        };
        let title = title.replace(char::is_control, " ");
        segment.extend(format!("{item}\t{piece}\t{}\t{handle}\t{title}\n", bytes.len()).bytes());
        segment.extend_from_slice(bytes);
        segment.push(b'\n');
    }
    segment
}

/// All segments as one text, in the order of the conversation.
#[derive(Debug, Default)]
pub struct Transcript {
    /// Each part's title, and then its content.
    pub text: Vec<u8>,
    /// Where the parts are.
    pub parts: Vec<TranscriptPart>,
}

impl Transcript {
    /// `None` if `newest` is no segment. `fetch` gives the content that has a handle.
    pub fn expand(newest: &[u8], fetch: &dyn Fn(&str) -> Option<Vec<u8>>) -> Option<Self> {
        let (mut previous, newest_entries) = parse(newest)?;
        let mut entries = BTreeMap::new();
        let mut add = |new: Vec<Entry>| {
            for Entry { position, title, content } in new {
                entries.entry(position).or_insert_with(|| match content {
                    Content::Inline(bytes) => (title, bytes.into_owned()),
                    Content::Stored(handle) => (title, fetch(&handle).unwrap_or(EVICTED.into())),
                });
            }
        };
        add(newest_entries);
        let mut seen = HashSet::new();
        let mut transcript = Self::default();
        while let Some(handle) = previous.take().filter(|handle| seen.insert(handle.clone())) {
            match fetch(&handle).as_deref().and_then(parse) {
                Some((earlier, more)) => {
                    previous = earlier;
                    add(more);
                }
                None => transcript.push("what earlier cuts removed", EVICTED.as_bytes()),
            }
        }
        for (title, content) in entries.values() {
            transcript.push(title, content);
        }
        Some(transcript)
    }

    fn push(&mut self, title: &str, content: &[u8]) {
        let first_line = self.parts.last().map_or(1, |part| part.last_line + 1);
        let start = self.text.len();
        self.text.extend(format!("=== {title} ===\n").bytes());
        self.text.extend_from_slice(content);
        if !self.text.ends_with(b"\n") {
            self.text.push(b'\n');
        }
        let lines = self.text[start..].iter().filter(|&&byte| byte == b'\n').count();
        self.parts.push(TranscriptPart {
            title: title.into(),
            first_line,
            last_line: first_line + lines - 1,
        });
    }
}

/// The handle of the segment before, and the entries.
fn parse(segment: &[u8]) -> Option<(Option<String>, Vec<Entry<'_>>)> {
    fn line(bytes: &[u8]) -> Option<(&str, &[u8])> {
        let end = bytes.iter().position(|&byte| byte == b'\n')?;
        Some((str::from_utf8(&bytes[..end]).ok()?, &bytes[end + 1..]))
    }
    let (previous, mut rest) = line(segment.strip_prefix(MAGIC.as_bytes())?)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (fields, after) = line(rest)?;
        let [item, piece, len, handle, title] = Vec::from_iter(fields.splitn(5, '\t'))[..] else {
            return None;
        };
        let (bytes, after) = after.split_at_checked(len.parse().ok()?)?;
        let content =
            if handle.is_empty() { Content::Inline(bytes.into()) } else { Content::Stored(handle.into()) };
        entries.push(Entry {
            position: (item.parse().ok()?, piece.parse().ok()?),
            title: title.into(),
            content,
        });
        rest = after.strip_prefix(b"\n")?;
    }
    Some((Some(previous.to_owned()).filter(|handle| !handle.is_empty()), entries))
}
