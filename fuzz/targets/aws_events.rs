//! Bedrock's event stream, which must give the same events however it is split.

#![no_main]

// The crate around it would bring a whole HTTP stack.
#[path = "../../crates/freeboard-proxy/src/llm/aws/event_stream.rs"]
mod event_stream;

use event_stream::EventStreamParser;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&piece_len, stream)) = input.split_first() else { return };
    assert_eq!(in_pieces(stream, usize::from(piece_len) + 1), in_pieces(stream, usize::MAX));
});

/// The events, and how many bytes are left over.
fn in_pieces(stream: &[u8], piece_len: usize) -> Option<(Vec<Vec<u8>>, usize)> {
    let mut parser = EventStreamParser::default();
    let events: Option<Vec<_>> = stream.chunks(piece_len).map(|piece| parser.read(piece)).collect();
    Some((events?.concat(), parser.held_len()))
}
