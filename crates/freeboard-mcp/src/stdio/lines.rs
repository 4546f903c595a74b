//! One message a line, up to the limit on its size.

use std::borrow::Cow;
use std::io::{BufRead, ErrorKind};

use freeboard_util::MAX_MESSAGE_LEN;

use crate::{Line, Sniffer};

/// `None` at the end of the stream. `make_room` is told the length so far after each read.
pub(super) fn read(stream: &mut impl BufRead, make_room: impl Fn(usize)) -> Option<Line> {
    let (mut piece, mut goes_on) = (Vec::new(), true);
    while goes_on {
        let left = MAX_MESSAGE_LEN + "\r\n".len() - piece.len();
        goes_on = read_more(stream, &mut piece, left);
        make_room(piece.len());
    }
    if piece.strip_suffix(b"\n").map_or(piece.len(), |line| line.strip_suffix(b"\r").unwrap_or(line).len())
        <= MAX_MESSAGE_LEN
    {
        return (!piece.is_empty()).then_some(Line::Whole(piece));
    }
    let (mut sniffer, mut len, mut goes_on) = (Sniffer::default(), 0, !piece.ends_with(b"\n"));
    loop {
        sniffer.feed(&piece);
        len += piece.len();
        if !goes_on {
            return Some(Line::TooLong(sniffer, len - usize::from(piece.ends_with(b"\n"))));
        }
        piece = Vec::new();
        goes_on = read_more(stream, &mut piece, usize::MAX);
    }
}

/// Adds up to `max_len` bytes to `line`, and returns whether it goes on. `read_until` is slower at finding the end.
fn read_more(stream: &mut impl BufRead, line: &mut Vec<u8>, max_len: usize) -> bool {
    let waiting = match stream.fill_buf() {
        Ok(waiting) => &waiting[..waiting.len().min(max_len)],
        Err(error) => return error.kind() == ErrorKind::Interrupted,
    };
    let end = memchr::memchr(b'\n', waiting);
    let len = end.map_or(waiting.len(), |end| end + 1);
    line.extend_from_slice(&waiting[..len]);
    stream.consume(len);
    len > 0 && end.is_none()
}

/// `line` with a line break at its end, so that one write sends both.
pub(super) fn ended(line: &[u8]) -> Cow<'_, [u8]> {
    if line.ends_with(b"\n") { line.into() } else { [line, b"\n"].concat().into() }
}
