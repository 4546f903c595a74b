//! The words of a line, and hashes that say which lines are alike.

/// Lines that agree this far are alike, and no rule looks further.
pub(super) const MAX_JUDGED_LEN: usize = 1000;

const LOWER: u8 = 1;
const UPPER: u8 = 2;
const DIGIT: u8 = 4;
/// An underscore, or a byte of a character beyond ASCII.
const OTHER: u8 = 8;

const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' => LOWER,
            b'A'..=b'Z' => UPPER,
            b'0'..=b'9' => DIGIT,
            b'_' | 0x80.. => OTHER,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// A run of letters, digits and underscores, with the line around it.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    line: &'a [u8],
    pub(super) start: usize,
    pub(super) end: usize,
    classes: u8,
    hash: u64,
}

impl<'a> Word<'a> {
    pub(super) fn text(self) -> &'a [u8] {
        &self.line[self.start..self.end]
    }

    pub(super) fn before(self) -> &'a [u8] {
        &self.line[..self.start]
    }

    pub(super) fn after(self) -> &'a [u8] {
        &self.line[self.end..]
    }

    pub(super) fn is_number(self) -> bool {
        self.classes == DIGIT
    }

    pub(super) fn is_letters(self) -> bool {
        self.classes & (DIGIT | OTHER) == 0
    }

    pub(super) fn is_uppercase(self) -> bool {
        self.classes == UPPER
    }

    /// Whether it is part of a path, a flag or a dotted name, and so no word of a sentence.
    pub(super) fn is_in_name(self) -> bool {
        let is_word_byte = |byte: &u8| CLASSES[usize::from(*byte)] != 0;
        match (self.before(), self.after()) {
            ([.., b'/' | b'\\' | b'$' | b'@'] | [.., b':', b':'], _)
            | (_, [b'/' | b'\\', ..] | [b':', b':', ..]) => true,
            ([.., letter, b'.' | b'-'], _) if is_word_byte(letter) => true,
            ([.., b' ', b'-'] | [.., b' ', b'-', b'-'], _) => true,
            (_, [b'.' | b'-', letter, ..]) => is_word_byte(letter),
            _ => false,
        }
    }

    /// The word before this one, if only a little lies between them.
    pub(super) fn previous(self) -> &'a [u8] {
        let before = self.before();
        let gap = before.iter().rev().take_while(|&&byte| CLASSES[usize::from(byte)] == 0).count();
        let before = &before[..before.len() - gap];
        let len = before.iter().rev().take(24).take_while(|byte| byte.is_ascii_alphanumeric()).count();
        if gap <= 4 { &before[before.len() - len..] } else { &[] }
    }

    /// Whether it is the status of an HTTP response, as logs write that.
    pub(super) fn is_http_status(self) -> bool {
        if !self.is_number() || !matches!(self.text(), [b'1'..=b'5', _, _]) {
            return false;
        }
        match (self.before(), self.after()) {
            (_, [b'.' | b',' | b':', b'0'..=b'9', ..]) => false,
            ([.., b'"', b' '], [] | [b' ', ..]) | ([.., b'|', b' '], [b' ', b'|', ..]) => true,
            (before, _) if before.ends_with(b"HTTP/1.1 ") || before.ends_with(b"HTTP/2 ") => true,
            _ => is_one_of(self.previous(), &["status", "statuscode", "code", "http", "response"]),
        }
    }

    /// Whether it is a status or an error code, which tells one line from another as a count or a time does not.
    fn is_code(self) -> bool {
        const CODE_WORDS: [&str; 8] =
            ["code", "errno", "exit", "rc", "signal", "sqlstate", "status", "statuscode"];
        let text = self.text();
        match self.classes {
            // `E0308`, `TS2345`. A letter and a date start each line of glog.
            classes if classes == UPPER | DIGIT => {
                text.len() <= 8
                    && text[0].is_ascii_uppercase()
                    && (self.start > 0 || self.after().starts_with(b":"))
            }
            DIGIT if text.len() <= 5 => match (self.before(), text, self.after()) {
                // `ORA-00600:`
                ([.., b'A'..=b'Z', b'-'], _, [b':' | b']', ..]) => true,
                // `401 Unauthorized`
                ([.., b' '], [b'4' | b'5', _, _], [b' ', b'A'..=b'Z', b'a'..=b'z', ..]) => true,
                ([.., b'.' | b'-' | b'/'], ..) | ([.., b'0'..=b'9', b':'], ..) => false,
                (_, [b'4' | b'5', _, _], _)
                    if is_one_of(self.previous(), &["with", "returned", "error", "got"]) =>
                {
                    true
                }
                _ => is_one_of(self.previous(), &CODE_WORDS) || self.is_http_status(),
            },
            _ => false,
        }
    }
}

/// Whether `word` is one of `lowercase`, in any case.
#[inline]
pub(super) fn is_one_of(word: &[u8], lowercase: &[&str]) -> bool {
    lowercase.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(word))
}

#[inline]
pub(super) fn words(line: &[u8]) -> impl Iterator<Item = Word<'_>> {
    let line = &line[..line.len().min(MAX_JUDGED_LEN)];
    let mut at = 0;
    std::iter::from_fn(move || {
        while CLASSES[usize::from(*line.get(at)?)] == 0 {
            at += 1;
        }
        let start = at;
        let mut classes = 0;
        let mut hash = 0u64;
        while let Some(&byte) = line.get(at)
            && let class @ 1.. = CLASSES[usize::from(byte)]
        {
            classes |= class;
            hash = hash.rotate_left(7) ^ u64::from(byte);
            at += 1;
        }
        Some(Word { line, start, end: at, classes, hash })
    })
}

#[inline]
pub(super) fn mix(hash: u64, more: u64) -> u64 {
    (hash.rotate_left(23) ^ more).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The same for lines that differ only in words with digits: times, counts and ids, but not statuses or codes.
pub(crate) fn signature(line: &[u8]) -> u64 {
    words(line).fold(0, |hash, word| {
        mix(hash, if word.classes & DIGIT == 0 || word.is_code() { word.hash } else { 1 })
    })
}

/// The same for lines that have the same words, digits included.
pub(super) fn exact_signature(line: &[u8]) -> u64 {
    words(line).filter(|word| !word.text().starts_with(b"0x")).fold(0, |hash, word| mix(hash, word.hash))
}

/// What is left of a line without its names and numbers. Lines that one `printf` wrote have the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Template {
    pub(super) whole: u64,
    /// Of its indentation and its first marks or word alone. Lines that share this play the same role.
    pub(super) opening: u64,
}

/// Builds a [`Template`] word by word, so that other rules can share the pass.
pub(super) struct TemplateBuilder {
    template: Template,
    has_opening: bool,
}

impl TemplateBuilder {
    #[inline]
    pub(super) fn new(line: &[u8]) -> Self {
        let text = line.trim_ascii_start();
        let marks = &text[..text.iter().take(4).take_while(|byte| byte.is_ascii_punctuation()).count()];
        // Only marks that stand by themselves are a sign, as in a diff or a plan. Others open a name or a tag.
        let sign = if text.get(marks.len()).is_none_or(|&next| next == b' ') { marks } else { &[] };
        let sign = sign.iter().fold(0, |hash, &byte| mix(hash, byte.into()));
        let is_indented = text.len() < line.len();
        Self {
            template: Template { whole: sign, opening: mix(sign, is_indented.into()) },
            has_opening: sign != 0,
        }
    }

    #[inline]
    pub(super) fn add(&mut self, word: Word) {
        let is_plain = match word.classes {
            LOWER | UPPER | OTHER => true,
            // A capital within a word makes it a name.
            classes if classes == LOWER | UPPER => word.text()[1..].iter().all(u8::is_ascii_lowercase),
            _ => {
                if word.is_code() {
                    self.template.whole = mix(self.template.whole, word.hash);
                }
                return;
            }
        };
        if is_plain && !word.is_in_name() && !matches!(word.before().last(), Some(b'"' | b'\'' | b'`')) {
            self.template.whole = mix(self.template.whole, word.hash);
            if !self.has_opening {
                self.has_opening = true;
                self.template.opening = mix(self.template.opening, word.hash);
            }
        }
    }

    pub(super) fn finish(self) -> Template {
        self.template
    }
}
