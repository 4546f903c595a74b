//! Server-sent events, read from chunks of any size and written again.

/// No field of the format has a longer name, even behind a byte-order mark.
const MAX_NAME_LEN: usize = 16;

/// The fields between two blank lines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// The `event` field, which names its type.
    pub kind: Option<Vec<u8>>,
    /// Where to resume after it.
    pub id: Option<Vec<u8>>,
    /// The milliseconds to wait before resuming.
    pub retry: Option<Vec<u8>>,
    /// Its `data` lines, with a line break between each two.
    pub data: Option<Vec<u8>>,
}

impl Event {
    /// An event with only `data`.
    pub fn from_data(data: Vec<u8>) -> Self {
        Self { data: Some(data), ..Self::default() }
    }

    /// Whether it is of the usual kind, which carries messages.
    pub fn is_message(&self) -> bool {
        self.kind.as_deref().is_none_or(|kind| kind.is_empty() || kind == b"message")
    }

    /// The event in its wire format.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut written = Vec::with_capacity(self.len() + 32);
        for (name, value) in
            [("event: ", &self.kind), ("id: ", &self.id), ("retry: ", &self.retry), ("data: ", &self.data)]
        {
            let Some(value) = value else { continue };
            let mut start = 0;
            for end in memchr::memchr2_iter(b'\n', b'\r', value).chain([value.len()]) {
                written.extend_from_slice(name.as_bytes());
                written.extend_from_slice(&value[start..end]);
                written.push(b'\n');
                start = end + 1;
            }
        }
        written.push(b'\n');
        written
    }

    fn len(&self) -> usize {
        [&self.kind, &self.id, &self.retry, &self.data].into_iter().flatten().map(Vec::len).sum()
    }
}

#[derive(Clone, Copy, Debug)]
enum Field {
    Kind,
    Id,
    Retry,
    Data,
    Ignored,
}

/// An incremental parser of an event stream. It copies a value once, straight into its event.
#[derive(Debug, Default)]
pub struct Parser {
    event: Event,
    /// The line so far, until its colon.
    name: Vec<u8>,
    /// What the rest of the line is, after its colon.
    field: Option<Field>,
    is_at_value: bool,
    is_after_return: bool,
    is_past_first_line: bool,
    takes_errors: bool,
}

impl Parser {
    /// Takes a field named `error` for data, which is how older llama.cpp servers send one.
    pub fn taking_errors() -> Self {
        Self { takes_errors: true, ..Self::default() }
    }

    /// Reads from the start of `bytes` until an event ends or they do, and leaves the rest in them.
    pub fn read(&mut self, bytes: &mut &[u8]) -> Option<Event> {
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.is_after_return) && first == b'\n' {
                *bytes = &bytes[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) else {
                self.extend_line(std::mem::take(bytes));
                return None;
            };
            self.extend_line(&bytes[..end]);
            self.is_after_return = bytes[end] == b'\r';
            *bytes = &bytes[end + 1..];
            if let Some(event) = self.end_line() {
                return Some(event);
            }
        }
        None
    }

    /// The bytes held of the event that has not ended yet.
    pub fn held_len(&self) -> usize {
        self.event.len()
    }

    /// Takes the incomplete event at the end of a stream.
    pub fn unfinished(&mut self) -> Event {
        self.field = None;
        self.name.clear();
        std::mem::take(&mut self.event)
    }

    fn extend_line(&mut self, mut part: &[u8]) {
        if self.field.is_none() {
            let colon = memchr::memchr(b':', part);
            let name = &part[..colon.unwrap_or(part.len())];
            self.name.extend(name.iter().take(MAX_NAME_LEN - self.name.len()));
            let Some(colon) = colon else { return };
            self.start_value();
            part = &part[colon + 1..];
        }
        if !part.is_empty() && std::mem::take(&mut self.is_at_value) {
            part = part.strip_prefix(b" ").unwrap_or(part);
        }
        let value = match self.field {
            Some(Field::Kind) => &mut self.event.kind,
            Some(Field::Id) => &mut self.event.id,
            Some(Field::Retry) => &mut self.event.retry,
            Some(Field::Data) => &mut self.event.data,
            Some(Field::Ignored) | None => return,
        };
        value.get_or_insert_default().extend_from_slice(part);
    }

    fn start_value(&mut self) {
        let name = if self.is_past_first_line { &self.name } else { freeboard_json::without_bom(&self.name) };
        let (field, value) = match name {
            b"event" => (Field::Kind, &mut self.event.kind),
            b"id" => (Field::Id, &mut self.event.id),
            b"retry" => (Field::Retry, &mut self.event.retry),
            b"data" => (Field::Data, &mut self.event.data),
            b"error" if self.takes_errors => (Field::Data, &mut self.event.data),
            _ => (Field::Ignored, &mut None),
        };
        match (field, value) {
            (Field::Data, Some(earlier)) => earlier.push(b'\n'),
            (_, value) => *value = Some(Vec::new()),
        }
        self.field = Some(field);
        self.is_at_value = true;
    }

    fn end_line(&mut self) -> Option<Event> {
        let is_blank = self.field.is_none() && self.name.is_empty();
        if self.field.is_none() {
            self.start_value();
        }
        self.field = None;
        self.is_past_first_line = true;
        self.name.clear();
        (is_blank && self.event != Event::default()).then(|| std::mem::take(&mut self.event))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(stream: &[u8], chunk_len: usize) -> Vec<Event> {
        let mut parser = Parser::default();
        let mut events = Vec::new();
        for mut chunk in stream.chunks(chunk_len) {
            events.extend(std::iter::from_fn(|| parser.read(&mut chunk)));
        }
        events
    }

    #[test]
    fn every_line_end_and_every_split_give_the_same_events() {
        let stream = "\u{feff}id: 1\r\ndata\r\n\r\n: hello\n\nevent:x\rdata:  a\rdatum: b\rdata:c:d\r\rretry: 5\n\ndata: torn";
        let expected = [
            Event { id: Some(b"1".into()), ..Event::from_data(Vec::new()) },
            Event { kind: Some(b"x".into()), ..Event::from_data(b" a\nc:d".into()) },
            Event { retry: Some(b"5".into()), ..Event::default() },
        ];
        for chunk_len in 1..=stream.len() {
            assert_eq!(parsed(stream.as_bytes(), chunk_len), expected);
        }
        assert_eq!(parsed(&expected.each_ref().map(Event::to_bytes).concat(), 7), expected);
    }
}
