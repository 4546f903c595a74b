//! One stored file: a line that describes the content, then the content.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Mutex;
use std::time::SystemTime;

use freeboard_util::format::truncate;
use freeboard_util::text::decode_lossy;

use crate::Handle;

const MAGIC: &str = "freeboard-content-1";
const MAX_HEADER_LEN: u64 = 1024;

/// The call that made a result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    name: String,
    arguments: String,
}

impl Origin {
    /// Both parts are truncated, and kept to one line.
    pub fn new(name: &str, arguments: &str) -> Self {
        let one_line = |text, max_len| truncate(text, max_len).replace(char::is_control, " ");
        Self { name: one_line(name, 128), arguments: one_line(arguments, 200) }
    }

    /// The tool, method, file or program.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it was called with; may be empty.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }
}

/// Content that has been checked against its hash.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stored {
    /// Exactly what was put.
    pub content: Vec<u8>,
    /// The first call that made it.
    pub origin: Origin,
    /// The time that its file was given when it was read.
    pub(crate) last_used: Mutex<Option<SystemTime>>,
}

/// The first line of the file. Its own hash ends it.
pub(crate) fn header(handle: Handle, digest: &blake3::Hash, origin: &Origin) -> String {
    let fields = format!("{MAGIC}\t{handle}\t{digest}\t{}\t{}", origin.name, origin.arguments);
    format!("{fields}\t{}\n", &blake3::hash(fields.as_bytes()).to_hex()[..8])
}

fn parse_header(line: &[u8], handle: Handle) -> Option<(blake3::Hash, Origin)> {
    let text = decode_lossy(line);
    let [_, _, digest, name, arguments, _] = text.split('\t').collect::<Vec<_>>()[..] else { return None };
    let digest = blake3::Hash::from_hex(digest).ok()?;
    let origin = Origin { name: name.into(), arguments: arguments.into() };
    (header(handle, &digest, &origin) == text).then_some((digest, origin))
}

/// What is in a file that has been read whole. `None` if it is damaged.
pub(crate) fn unpack(mut file: Vec<u8>, handle: Handle) -> Option<Stored> {
    let line_len = file.iter().take(MAX_HEADER_LEN as usize).position(|&byte| byte == b'\n')? + 1;
    let (digest, origin) = parse_header(&file[..line_len], handle)?;
    file.drain(..line_len);
    (blake3::hash(&file) == digest).then_some(Stored { content: file, origin, last_used: Mutex::default() })
}

/// A stored file whose first line is intact.
pub(crate) struct Object<'a> {
    rest: BufReader<&'a File>,
    digest: blake3::Hash,
    pub(crate) origin: Origin,
    pub(crate) content_len: u64,
}

impl<'a> Object<'a> {
    /// `None` if the first line is damaged or belongs to another handle.
    pub(crate) fn open(file: &'a File, handle: Handle) -> io::Result<Option<Self>> {
        let mut rest = BufReader::with_capacity(MAX_HEADER_LEN as usize, file);
        let mut line = Vec::new();
        rest.by_ref().take(MAX_HEADER_LEN).read_until(b'\n', &mut line)?;
        let content_len = file.metadata()?.len().saturating_sub(line.len() as u64);
        Ok(parse_header(&line, handle).map(|(digest, origin)| Self { rest, digest, origin, content_len }))
    }

    /// `None` if the content is damaged.
    pub(crate) fn read(mut self) -> io::Result<Option<Stored>> {
        let mut content = Vec::new();
        content.try_reserve_exact(usize::try_from(self.content_len).unwrap_or(usize::MAX))?;
        self.rest.read_to_end(&mut content)?;
        Ok((blake3::hash(&content) == self.digest).then_some(Stored {
            content,
            origin: self.origin,
            last_used: Mutex::default(),
        }))
    }

    /// Whether it holds `content`, found out without holding a second copy.
    pub(crate) fn has_content(mut self, content: &[u8]) -> bool {
        let mut buffer = vec![0; 1 << 16];
        self.content_len == content.len() as u64
            && content.chunks(buffer.len()).all(|expected| {
                let read = &mut buffer[..expected.len()];
                self.rest.read_exact(read).is_ok() && read == expected
            })
    }
}
