//! Splits an AWS event stream into JSON events like those of other streams. The client checks the checksums.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freeboard_json::{Json, Kind, Splice, quote};
use freeboard_util::text::decode_lossy;

/// The length of the message, that of its headers, and a checksum.
const PRELUDE_LEN: usize = 12;
const CHECKSUM_LEN: usize = 4;

/// Takes the stream in chunks of any size.
#[derive(Default)]
pub(crate) struct EventStreamParser {
    held: Vec<u8>,
}

impl EventStreamParser {
    /// The events that `chunk` completes. `None` if this is no event stream.
    pub(crate) fn read(&mut self, chunk: &[u8]) -> Option<Vec<Vec<u8>>> {
        self.held.extend_from_slice(chunk);
        let mut events = Vec::new();
        let mut rest = &self.held[..];
        while let Some((message, after)) = length_at(rest, 0).and_then(|len| rest.split_at_checked(len)) {
            events.push(event_of(message)?);
            rest = after;
        }
        let used = self.held.len() - rest.len();
        self.held.drain(..used);
        Some(events)
    }

    pub(crate) fn held_len(&self) -> usize {
        self.held.len()
    }
}

fn length_at(bytes: &[u8], at: usize) -> Option<usize> {
    u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?).try_into().ok()
}

fn event_of(message: &[u8]) -> Option<Vec<u8>> {
    let content = message.get(PRELUDE_LEN..message.len().checked_sub(CHECKSUM_LEN)?)?;
    let (headers, payload) = content.split_at_checked(length_at(message, 4)?)?;
    let header = |name: &str| quote(&decode_lossy(text_header(headers, name).unwrap_or_default()));
    let event = match text_header(headers, ":message-type")? {
        b"exception" => {
            let payload = quote(&decode_lossy(payload));
            format!(r#"{{"error":{{"type":{},"message":{payload}}}}}"#, header(":exception-type")).into()
        }
        b"error" => format!(
            r#"{{"error":{{"type":{},"message":{}}}}}"#,
            header(":error-code"),
            header(":error-message")
        )
        .into(),
        _ => named_event(&header(":event-type"), payload).unwrap_or_default(),
    };
    Some(event)
}

/// InvokeModel wraps each of the model's own events in base64. Converse names its events in a header.
fn named_event(quoted_name: &str, payload: &[u8]) -> Option<Vec<u8>> {
    let json = Json::parse(payload).ok()?;
    let event = Some(json.root()).filter(|event| event.kind() == Kind::Object)?;
    if let Some(wrapped) = event.get("bytes") {
        return BASE64_STANDARD.decode(wrapped.bytes()?).ok();
    }
    let mut splice = Splice::new(event);
    splice.set(event, "type", quoted_name);
    Some(splice.finish())
}

fn text_header<'a>(mut headers: &'a [u8], wanted: &str) -> Option<&'a [u8]> {
    loop {
        let (&name_len, rest) = headers.split_first()?;
        let (name, rest) = rest.split_at_checked(name_len.into())?;
        let (value, rest) = match rest.split_first()? {
            // By the type of the value: booleans, integers, a time, a UUID, and bytes or text after their length.
            (0 | 1, rest) => rest.split_at_checked(0)?,
            (kind @ 2..=5, rest) => rest.split_at_checked(1 << (kind - 2))?,
            (8, rest) => rest.split_at_checked(8)?,
            (9, rest) => rest.split_at_checked(16)?,
            (6 | 7, rest) => {
                let (len, rest) = rest.split_first_chunk()?;
                rest.split_at_checked(u16::from_be_bytes(*len).into())?
            }
            _ => return None,
        };
        if name == wanted.as_bytes() {
            return Some(value);
        }
        headers = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(headers: &[(&str, &str)], payload: &str) -> Vec<u8> {
        let mut head = b"\x01n\x04\0\0\0\x07".to_vec();
        for (name, value) in headers {
            head.extend(
                [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()].concat(),
            );
        }
        let lengths = [16 + head.len() + payload.len(), head.len(), 0].map(|len| (len as u32).to_be_bytes());
        [lengths.as_flattened(), &head, payload.as_bytes(), &[0; 4]].concat()
    }

    #[test]
    fn events_come_whole_however_the_stream_is_split() {
        let stream = [
            message(&[(":message-type", "event"), (":event-type", "messageStart")], "{}"),
            message(&[(":message-type", "event"), (":event-type", "chunk")], r#"{"bytes":"WzFd"}"#),
            message(&[(":exception-type", "x"), (":message-type", "exception")], "no"),
        ]
        .concat();
        for len in 1..stream.len() {
            let mut parser = EventStreamParser::default();
            let events: Vec<_> = stream.chunks(len).flat_map(|chunk| parser.read(chunk).unwrap()).collect();
            let expected = [r#"{"type":"messageStart"}"#, "[1]", r#"{"error":{"type":"x","message":"no"}}"#];
            assert_eq!(events, expected.map(str::as_bytes));
        }
    }

    #[test]
    fn no_damage_makes_it_panic_or_loop() {
        let whole = message(&[(":message-type", "event")], "{}");
        for (at, byte) in (0..whole.len()).flat_map(|at| [0, 5, 255].map(|byte| (at, byte))) {
            let mut damaged = whole.clone();
            damaged[at] = byte;
            EventStreamParser::default().read(&damaged);
        }
        assert_eq!(EventStreamParser::default().read(&[0; 16]), None);
    }
}
