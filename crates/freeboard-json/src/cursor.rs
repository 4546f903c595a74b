//! The one scanner: reads a document front to back, checking it on the way.

use std::ops::Range;

use crate::strings::closing_quote;

/// The bytes are not JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not valid JSON at byte {offset}")]
pub struct SyntaxError {
    /// The offset of the error, from 0. A truncated document has it at its end.
    pub offset: usize,
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "JSON's own names")]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl Kind {
    /// The type of the value that starts with `byte`, if that value is valid.
    #[inline]
    pub(crate) fn of(byte: u8) -> Self {
        match byte {
            b'"' => Self::String,
            b'{' => Self::Object,
            b'[' => Self::Array,
            b't' | b'f' => Self::Bool,
            b'n' => Self::Null,
            _ => Self::Number,
        }
    }

    /// What jq's `type` calls it.
    pub fn name(self) -> &'static str {
        ["null", "boolean", "number", "string", "array", "object"][self as usize]
    }

    /// Whether it is an array or an object.
    pub fn is_container(self) -> bool {
        matches!(self, Self::Array | Self::Object)
    }
}

/// `bytes` without the byte-order mark that Windows programs put first.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// A position in a document. Each method reads one part and the white space after it.
#[derive(Clone, Debug)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    end_of_last: usize,
}

impl<'a> Cursor<'a> {
    /// A cursor on the first value of `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::at(bytes, 0)
    }

    pub(crate) fn at(bytes: &'a [u8], at: usize) -> Self {
        let mut cursor = Self { bytes, at, end_of_last: at };
        cursor.advance_to(at);
        cursor
    }

    /// Where the next part starts.
    #[inline]
    pub fn position(&self) -> usize {
        self.at
    }

    /// The bytes from `start` to the end of the last part read.
    #[inline]
    pub fn since(&self, start: usize) -> &'a [u8] {
        &self.bytes[start..self.end_of_last]
    }

    /// The type of the next value, going by its first byte.
    #[inline]
    pub fn kind(&self) -> Kind {
        Kind::of(self.peek())
    }

    /// Fails unless all has been read.
    pub fn finish(&self) -> Result<(), SyntaxError> {
        if self.at == self.bytes.len() { Ok(()) } else { Err(self.error()) }
    }

    /// Steps into the array or object that is next. Returns false, having stepped out again, if it is empty.
    #[inline]
    pub fn enter(&mut self, kind: Kind) -> bool {
        self.advance_to(self.at + 1);
        !self.eat(closing_byte(kind))
    }

    /// After an entry of an array or object: returns whether another follows, and else steps out.
    #[inline(always)]
    pub fn more(&mut self, kind: Kind) -> Result<bool, SyntaxError> {
        if self.eat(b',') {
            Ok(true)
        } else if self.eat(closing_byte(kind)) {
            Ok(false)
        } else {
            Err(self.error())
        }
    }

    /// Reads a key and its colon. Returns the key without its quotes, still escaped.
    #[inline(always)]
    pub fn key(&mut self) -> Result<&'a [u8], SyntaxError> {
        let key = self.string()?;
        if self.eat(b':') { Ok(key) } else { Err(self.error()) }
    }

    /// Reads a string. Returns it without its quotes, still escaped.
    #[inline(always)]
    pub fn string(&mut self) -> Result<&'a [u8], SyntaxError> {
        if self.peek() != b'"' {
            return Err(self.error());
        }
        let start = self.at + 1;
        let end = closing_quote(self.bytes, start).map_err(|offset| SyntaxError { offset })?;
        self.advance_to(end + 1);
        Ok(&self.bytes[start..end])
    }

    /// Reads a value that is not an array or object, and returns it as it is written.
    #[inline(always)]
    pub fn scalar(&mut self) -> Result<&'a [u8], SyntaxError> {
        let start = self.at;
        match &self.bytes[start..] {
            [b'"', ..] => drop(self.string()?),
            [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => self.advance_to(start + 4),
            [b'f', b'a', b'l', b's', b'e', ..] => self.advance_to(start + 5),
            _ => self.number()?,
        }
        Ok(self.since(start))
    }

    /// Reads any value, nested to any depth, and returns it as it is written.
    pub fn value(&mut self) -> Result<&'a [u8], SyntaxError> {
        self.visit_values::<0>(|_, _, _| {})
    }

    /// As [`Self::value`], telling `on_value` the span of each value in the top `LEVELS` levels as it ends, where its
    /// container starts, and how many entries of that have ended with it.
    #[inline]
    pub(crate) fn visit_values<const LEVELS: usize>(
        &mut self,
        mut on_value: impl FnMut(Range<usize>, usize, usize),
    ) -> Result<&'a [u8], SyntaxError> {
        let start = self.at;
        let mut open = Nesting::default();
        let mut starts = [0; LEVELS];
        let mut counts = [0; LEVELS];
        loop {
            if let Some(start) = starts.get_mut(open.depth) {
                *start = self.at;
            }
            let kind = self.kind();
            if !kind.is_container() {
                self.scalar()?;
            } else if self.enter(kind) {
                open.push(kind);
                if let Some(count) = counts.get_mut(open.depth) {
                    *count = 0;
                }
                self.key_if_in(kind)?;
                continue;
            }
            loop {
                if let Some(&start) = starts.get(open.depth) {
                    counts[open.depth] += 1;
                    on_value(
                        start..self.end_of_last,
                        starts[open.depth.saturating_sub(1)],
                        counts[open.depth],
                    );
                }
                let Some(kind) = open.innermost() else { return Ok(self.since(start)) };
                if self.more(kind)? {
                    self.key_if_in(kind)?;
                    break;
                }
                open.pop();
            }
        }
    }

    #[inline]
    fn key_if_in(&mut self, kind: Kind) -> Result<(), SyntaxError> {
        if kind == Kind::Object { self.key().map(drop) } else { Ok(()) }
    }

    #[inline]
    fn number(&mut self) -> Result<(), SyntaxError> {
        let byte = |at: usize| self.bytes.get(at).copied().unwrap_or(0);
        let digits =
            |at: usize| match self.bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
                0 => Err(SyntaxError { offset: at }),
                count => Ok(at + count),
            };
        let mut at = self.at + usize::from(self.peek() == b'-');
        at = if byte(at) == b'0' { at + 1 } else { digits(at)? };
        if byte(at) == b'.' {
            at = digits(at + 1)?;
        }
        if matches!(byte(at), b'e' | b'E') {
            at = digits(at + 1 + usize::from(matches!(byte(at + 1), b'+' | b'-')))?;
        }
        self.advance_to(at);
        Ok(())
    }

    #[inline]
    pub(crate) fn peek(&self) -> u8 {
        self.bytes.get(self.at).copied().unwrap_or(0)
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance_to(self.at + 1);
        }
        found
    }

    /// Ends the current part at `end`, and passes over the white space there.
    #[inline]
    pub(crate) fn advance_to(&mut self, end: usize) {
        let mut at = end;
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.bytes.get(at) {
            at += 1;
        }
        self.at = at;
        self.end_of_last = end;
    }

    fn error(&self) -> SyntaxError {
        SyntaxError { offset: self.at }
    }
}

#[inline]
fn closing_byte(kind: Kind) -> u8 {
    if kind == Kind::Object { b'}' } else { b']' }
}

/// The open containers, at one bit each.
#[derive(Default)]
struct Nesting {
    depth: usize,
    inner: u64,
    outer: Vec<u64>,
}

impl Nesting {
    #[inline]
    fn push(&mut self, kind: Kind) {
        if self.depth > 0 && self.depth.is_multiple_of(64) {
            self.outer.push(self.inner);
        }
        self.inner = self.inner << 1 | u64::from(kind == Kind::Object);
        self.depth += 1;
    }

    #[inline]
    fn pop(&mut self) {
        self.depth -= 1;
        self.inner =
            if self.depth.is_multiple_of(64) { self.outer.pop().unwrap_or(0) } else { self.inner >> 1 };
    }

    #[inline]
    fn innermost(&self) -> Option<Kind> {
        (self.depth > 0).then_some(if self.inner & 1 == 1 { Kind::Object } else { Kind::Array })
    }
}
