//! Finds out which call a message belongs to when it cannot be parsed: it is too large to hold, or broken.

use crate::message::Id;

/// No id or key that matters is longer.
const MAX_WORD_LEN: usize = 512;
const MAX_MESSAGES: usize = 10_000;

/// Reads a message or a batch in pieces, and keeps only the ids. Some servers write the id last.
#[derive(Debug, Default)]
pub struct Sniffer {
    depth: usize,
    /// The depth of a message's own members: 1, or 2 in a batch.
    member_depth: usize,
    in_string: bool,
    is_escaped: bool,
    /// The text since the last colon or comma among those members.
    word: Vec<u8>,
    reads_id: bool,
    current: Envelope,
    found: Vec<Envelope>,
}

#[derive(Debug, Default)]
pub(crate) struct Envelope {
    pub(crate) id: Option<Id>,
    pub(crate) has_method: bool,
    pub(crate) has_version: bool,
}

impl Sniffer {
    /// The ids of the requests that a line which is not JSON was meant to answer.
    pub fn response_ids_in(line: &[u8]) -> Vec<Id> {
        let mut sniffer = Self::default();
        // A log line may quote a message; only one that starts as a message is taken for one.
        if line.trim_ascii_start().starts_with(b"{") || line.starts_with(b"[{") {
            sniffer.feed(line);
        }
        let responses =
            sniffer.finish().into_iter().filter(|envelope| envelope.has_version && !envelope.has_method);
        responses.filter_map(|envelope| envelope.id).collect()
    }

    /// Reads the next bytes.
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let was_in_string = self.in_string;
            self.in_string ^= byte == b'"' && !self.is_escaped && self.depth > 0;
            self.is_escaped = was_in_string && byte == b'\\' && !self.is_escaped;
            let is_text = was_in_string || !self.take_punctuation(byte);
            if is_text && self.depth == self.member_depth && self.word.len() <= MAX_WORD_LEN {
                self.word.push(byte);
            }
        }
    }

    /// Returns whether `byte` is punctuation.
    fn take_punctuation(&mut self, byte: u8) -> bool {
        let is_member_level = self.depth == self.member_depth;
        match byte {
            b'{' | b'[' => {
                if self.depth == 0 {
                    self.member_depth = if byte == b'[' { 2 } else { 1 };
                    self.word.clear();
                }
                self.depth += 1;
            }
            b'}' | b']' => {
                if is_member_level {
                    self.end_message();
                }
                self.depth = self.depth.saturating_sub(1);
            }
            b':' if is_member_level => {
                let key = self.word.trim_ascii();
                self.reads_id = key == b"\"id\"";
                self.current.has_method |= key == b"\"method\"";
                self.current.has_version |= key == b"\"jsonrpc\"";
                self.word.clear();
            }
            b',' if is_member_level => self.end_member(),
            _ => return false,
        }
        true
    }

    fn end_member(&mut self) {
        if std::mem::take(&mut self.reads_id) && freeboard_json::Json::parse(&self.word).is_ok() {
            self.current.id = Some(Id::of(&self.word));
        }
        self.word.clear();
    }

    fn end_message(&mut self) {
        self.end_member();
        let envelope = std::mem::take(&mut self.current);
        if envelope.id.is_some() && self.found.len() < MAX_MESSAGES {
            self.found.push(envelope);
        }
    }

    pub(crate) fn finish(mut self) -> Vec<Envelope> {
        self.end_message();
        self.found
    }
}
