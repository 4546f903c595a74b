//! Plain text, which any content can be read as.

pub(crate) mod base64;
pub(crate) mod display;
pub(crate) mod ends;
pub(crate) mod excerpt;
pub(crate) mod file_type;
pub(crate) mod lines;

pub(crate) const NOT_UTF8: &str = "Bytes that are not UTF-8 are shown as \u{fffd}.\n";

/// One line, without its end.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line<'a> {
    /// From 1.
    pub(crate) number: usize,
    pub(crate) start: usize,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Line<'a> {
    /// The line of this `number` that starts at `start`, and where the next one starts.
    #[inline]
    pub(crate) fn at(text: &'a [u8], start: usize, number: usize) -> (Self, usize) {
        let end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |len| start + len);
        let bytes = &text[start..end];
        (Self { number, start, bytes: bytes.strip_suffix(b"\r").unwrap_or(bytes) }, end + 1)
    }

    /// The lines after this one.
    pub(crate) fn following(self, text: &'a [u8]) -> impl Iterator<Item = Self> + Clone {
        lines_from(text, Self::at(text, self.start, 0).1, self.number + 1)
    }

    /// The lines before this one, the nearest first.
    pub(crate) fn preceding(self, text: &'a [u8]) -> impl Iterator<Item = Self> {
        let before = |line: &Self| {
            Some(Self::at(text, line_start(text, line.start.checked_sub(1)?), line.number - 1).0)
        };
        std::iter::successors(Some(self), before).skip(1)
    }

    pub(crate) fn is_blank(self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }
}

pub(crate) fn numbered(text: &[u8]) -> impl Iterator<Item = Line<'_>> + Clone {
    lines_from(text, 0, 1)
}

pub(crate) fn lines_from(
    text: &[u8],
    mut start: usize,
    first: usize,
) -> impl Iterator<Item = Line<'_>> + Clone {
    (first..).map_while(move |number| {
        let line;
        (line, start) = (start < text.len()).then(|| Line::at(text, start, number))?;
        Some(line)
    })
}

/// Whether blank lines divide it, or its lines are too long to be records.
pub(crate) fn has_paragraphs(text: &[u8]) -> bool {
    let start = head(text, 64 << 10);
    numbered(start).filter(|line| line.is_blank() || line.bytes.len() > 1000).count() * 50
        >= line_count(start)
}

/// A last line counts whether or not a line break ends it.
pub(crate) fn line_count(bytes: &[u8]) -> usize {
    line_breaks(bytes) + usize::from(bytes.last().is_some_and(|&last| last != b'\n'))
}

pub(crate) fn line_breaks(bytes: &[u8]) -> usize {
    bytecount::count(bytes, b'\n')
}

/// Where the line that holds `at` starts.
pub(crate) fn line_start(bytes: &[u8], at: usize) -> usize {
    memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |line_break| line_break + 1)
}

/// Where the text goes on after `count` lines, or its end.
pub(crate) fn after_lines(bytes: &[u8], count: usize) -> usize {
    let Some(last) = count.checked_sub(1) else { return 0 };
    memchr::memchr_iter(b'\n', bytes).nth(last).map_or(bytes.len(), |line_break| line_break + 1)
}

/// At most the first `max_len` bytes, in whole characters.
pub(crate) fn head(bytes: &[u8], max_len: usize) -> &[u8] {
    &bytes[..freeboard_util::text::char_start(bytes, max_len)]
}
