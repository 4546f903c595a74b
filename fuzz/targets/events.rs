//! The event stream, against a reading of the whole at once as the HTML standard describes it.

#![no_main]

// The crate around it would bring a whole HTTP stack.
#[allow(dead_code)]
#[path = "../../crates/freeboard-proxy/src/http/events.rs"]
mod events;

use events::{Event, Parser};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&piece_len, stream)) = input.split_first() else { return };
    let events = in_pieces(stream, usize::from(piece_len) + 1);
    assert_eq!(events, at_once(stream));
    assert_eq!(
        in_pieces(&Vec::from_iter(events.iter().flat_map(Event::to_bytes)), usize::MAX),
        events,
        "lost on its way"
    );
});

fn in_pieces(stream: &[u8], piece_len: usize) -> Vec<Event> {
    let mut parser = Parser::default();
    let mut events = Vec::new();
    for mut piece in stream.chunks(piece_len) {
        events.extend(std::iter::from_fn(|| parser.read(&mut piece)));
    }
    events
}

fn at_once(stream: &[u8]) -> Vec<Event> {
    // One character for each byte, so that the methods of text serve.
    let text = String::from_iter(freeboard_json::without_bom(stream).iter().copied().map(char::from));
    let mut events = Vec::new();
    let mut event = Event::default();
    for line in text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .split_inclusive('\n')
        .filter_map(|it| it.strip_suffix('\n'))
    {
        let (name, value) = line.split_once(':').unwrap_or((line, ""));
        let value =
            Vec::from_iter(value.strip_prefix(' ').unwrap_or(value).chars().map(|character| character as u8));
        match name {
            "event" => event.kind = Some(value),
            "id" => event.id = Some(value),
            "retry" => event.retry = Some(value),
            "data" => {
                event.data = Some(event.data.map_or(value.clone(), |earlier| [earlier, value].join(&b'\n')))
            }
            _ if line.is_empty() && event != Event::default() => events.push(std::mem::take(&mut event)),
            _ => {}
        }
    }
    events
}
