//! One message a line, up to the limit on its size.

use std::borrow::Cow;
use std::io::{BufRead, ErrorKind};

use freeboard_util::MAX_MESSAGE_LEN;

use crate::{Line, Sniffer};

/// `None` at the end of the stream. `reserve` is told the length so far after each read.
pub(crate) fn read(stream: &mut impl BufRead, reserve: impl Fn(usize)) -> Option<Line> {
    let mut piece = Vec::new();
    let mut has_more = true;
    while has_more {
        let left = MAX_MESSAGE_LEN + "\r\n".len() - piece.len();
        has_more = read_more(stream, &mut piece, left);
        reserve(piece.len());
    }
    if piece.strip_suffix(b"\n").map_or(piece.len(), |line| line.strip_suffix(b"\r").unwrap_or(line).len())
        <= MAX_MESSAGE_LEN
    {
        return (!piece.is_empty()).then_some(Line::Whole(piece));
    }
    let mut sniffer = Sniffer::default();
    let mut len = 0;
    let mut has_more = !piece.ends_with(b"\n");
    loop {
        sniffer.feed(&piece);
        len += piece.len();
        if !has_more {
            return Some(Line::TooLong(sniffer, len - usize::from(piece.ends_with(b"\n"))));
        }
        piece = Vec::new();
        has_more = read_more(stream, &mut piece, usize::MAX);
    }
}

/// Adds up to `max_len` bytes to `line`, and returns whether it goes on. `read_until` is slower at finding the end.
fn read_more(stream: &mut impl BufRead, line: &mut Vec<u8>, max_len: usize) -> bool {
    let buffered = match stream.fill_buf() {
        Ok(buffered) => &buffered[..buffered.len().min(max_len)],
        Err(error) => return error.kind() == ErrorKind::Interrupted,
    };
    let end = memchr::memchr(b'\n', buffered);
    let len = end.map_or(buffered.len(), |end| end + 1);
    line.extend_from_slice(&buffered[..len]);
    stream.consume(len);
    len > 0 && end.is_none()
}

/// `line` with a line break at its end, so that one write sends both.
pub(crate) fn terminated(line: &[u8]) -> Cow<'_, [u8]> {
    if line.ends_with(b"\n") { line.into() } else { [line, b"\n"].concat().into() }
}
