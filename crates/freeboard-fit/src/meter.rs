//! Estimates what a provider will count for each part of a request.

use freeboard_json::{Kind as Type, Token, Value, tokens, unescape};
use freeboard_tokens::{Family, Model, Tokenizer};
use freeboard_util::text::decode_lossy;

use crate::adapters::MARKERS;
use crate::conversation::{Form, Kind, Piece, Tool};
use crate::cost::Cost;
use crate::memo::Memo;

/// Shorter text is counted faster than it is looked up.
const WORTH_REMEMBERING: usize = 48;

/// How a family's counts compare with o200k's, and what its provider adds. Fitted to counts that providers have
/// reported, so that few requests are counted low.
#[derive(Clone, Copy)]
pub(crate) struct Rates {
    /// Names these rates in the memo.
    id: u8,
    pub(crate) ratio: f64,
    /// Added for each digit, by tokenizers that take digits one at a time.
    per_digit: f64,
    /// Added for each byte that continues a character: o200k is better than most outside English.
    per_foreign_byte: f64,
    pub(crate) per_item: usize,
    per_call: usize,
    per_tool: usize,
    /// The hidden prompt that tools bring.
    pub(crate) with_tools: usize,
}

const EXACT: Rates = Rates {
    id: 0,
    ratio: 1.0,
    per_digit: 0.0,
    per_foreign_byte: 0.0,
    per_item: 4,
    per_call: 12,
    per_tool: 0,
    with_tools: 12,
};
const GPT_5: Rates = Rates { with_tools: 200, ..EXACT };
const CLAUDE: Rates =
    Rates { id: 1, ratio: 1.2, per_foreign_byte: 0.2, per_call: 62, per_tool: 20, with_tools: 620, ..EXACT };
const CLAUDE_4_7: Rates = Rates { id: 2, ratio: 1.56, with_tools: 800, ..CLAUDE };
const GEMINI: Rates = Rates { id: 3, ratio: 1.21, per_digit: 0.4, ..EXACT };
const OTHER: Rates =
    Rates { id: 4, per_foreign_byte: 0.2, per_item: 6, per_call: 20, with_tools: 150, ..GEMINI };

pub(crate) struct Meter<'a> {
    pub(crate) model: Model,
    pub(crate) tokenizer: Tokenizer,
    pub(crate) rates: Rates,
    /// Whether the tokenizer is the model's own.
    pub(crate) is_exact: bool,
    memo: &'a Memo<usize>,
}

impl<'a> Meter<'a> {
    /// `own` is the model's tokenizer, if the user has it.
    pub(crate) fn new(model: Model, own: Option<&Tokenizer>, memo: &'a Memo<usize>) -> Self {
        let mut rates = match model.family() {
            Family::OpenAi if model.is_from(Family::OpenAi, 5, 0) => GPT_5,
            Family::OpenAi => EXACT,
            Family::Claude if model.is_from(Family::Claude, 4, 7) => CLAUDE_4_7,
            Family::Claude => CLAUDE,
            Family::Gemini => GEMINI,
            Family::Other => OTHER,
        };
        if own.is_some() || model.has_cl100k() {
            rates = Rates { id: 5, ratio: 1.0, per_digit: 0.0, per_foreign_byte: 0.0, ..rates };
        }
        let usual = if model.has_cl100k() { Tokenizer::Cl100k } else { Tokenizer::O200k };
        let is_exact = own.is_some() || model.family() == Family::OpenAi;
        Self { model, tokenizer: own.cloned().unwrap_or(usual), rates, is_exact, memo }
    }

    pub(crate) fn text(&self, text: &str) -> usize {
        self.remembered(b't', text.as_bytes(), || self.count(text.as_bytes()))
    }

    /// What text of ours costs, as a block or as a message.
    pub(crate) fn notice(&self, text: &str) -> Cost {
        let escapes =
            text.bytes().map(|byte| if byte < b' ' { 5 } else { usize::from(b"\"\\".contains(&byte)) });
        Cost { tokens: self.text(text), bytes: text.len() + escapes.sum::<usize>() + 128, images: 0 }
    }

    pub(crate) fn piece(&self, piece: &Piece) -> Cost {
        let tokens = *piece.tokens.get_or_init(|| match &piece.kind {
            Kind::Text(text) => self.value(*text),
            Kind::Call(call) => {
                self.rates.per_call
                    + [call.name, call.arguments]
                        .into_iter()
                        .flatten()
                        .map(|it| self.value(it))
                        .sum::<usize>()
            }
            Kind::Result(result) => result.texts.iter().map(|&(_, text)| self.value(text)).sum(),
            Kind::Media(media) if media.form == Form::Pdf => {
                self.remembered(b'd', piece.block.raw(), || media.tokens(&self.model))
            }
            Kind::Media(media) if media.form != Form::Prose => media.tokens(&self.model),
            Kind::Hosted(_) if piece.block.escaped().is_some_and(is_sealed) => {
                sealed_tokens(piece.block.raw())
            }
            _ => self.value(piece.block),
        });
        let is_image = matches!(piece.kind, Kind::Media(media) if media.form == Form::Image);
        Cost { tokens, bytes: piece.len(), images: is_image.into() }
    }

    pub(crate) fn tool(&self, tool: &Tool) -> usize {
        // Gemini writes out each reference where it stands.
        let is_expanded = self.model.family() == Family::Gemini
            && memchr::memmem::find(tool.definition.raw(), b"\"$ref\"").is_some();
        self.rates.per_tool + self.value(tool.definition) * if is_expanded { 2 } else { 1 }
    }

    /// A string as what it says, and anything else as compact JSON whose strings are not escaped.
    fn value(&self, value: Value) -> usize {
        self.remembered(b'v', value.raw(), || {
            if value.kind() == Type::String {
                return self.count(&value.bytes().unwrap_or_default());
            }
            let (mut text, mut sealed, mut last): (_, _, &[u8]) = (Vec::new(), 0, b"");
            for token in tokens(value.raw()) {
                match token {
                    Token::Mark(mark) => text.push(mark),
                    Token::Word(word) => text.extend_from_slice(word),
                    Token::String(escaped) if SEALED_KEYS.contains(&last) && is_sealed(escaped) => {
                        sealed += sealed_tokens(escaped)
                    }
                    Token::String(escaped) if MARKERS.iter().any(|marker| marker.as_bytes() == escaped) => {}
                    Token::String(escaped) => {
                        last = escaped;
                        [b"\"", &*unescape(escaped), b"\""]
                            .iter()
                            .for_each(|part| text.extend_from_slice(part));
                    }
                }
            }
            sealed + self.count(&text)
        })
    }

    fn remembered(&self, form: u8, bytes: &[u8], count: impl FnOnce() -> usize) -> usize {
        if bytes.len() < WORTH_REMEMBERING {
            count()
        } else {
            self.memo.get([form, self.rates.id], bytes, count)
        }
    }

    fn count(&self, text: &[u8]) -> usize {
        let Rates { ratio, per_digit, per_foreign_byte, .. } = self.rates;
        let digits = text.iter().filter(|byte| byte.is_ascii_digit()).count();
        let foreign = text.len() - bytecount::num_chars(text);
        let tokens = self.tokenizer.count(&decode_lossy(text));
        (tokens as f64 * ratio + digits as f64 * per_digit + foreign as f64 * per_foreign_byte).ceil()
            as usize
    }
}

/// Under these keys providers hand back text that only they can read.
const SEALED_KEYS: [&[u8]; 7] = [
    b"signature",
    b"data",
    b"encrypted_content",
    b"encrypted_index",
    b"thoughtSignature",
    b"thought_signature",
    b"result",
];

fn is_sealed(escaped: &[u8]) -> bool {
    escaped.len() >= 40
        && escaped.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_\\".contains(byte))
}

/// Base64 of text that has four bytes a token. No reasoning is longer than the cap, though a picture can be.
fn sealed_tokens(base64: &[u8]) -> usize {
    (base64.len() * 3 / 16).min(32_000)
}
