//! Estimates what a provider will count for each part of a request.

use freeboard_json::{Kind, Token, Value, tokens, unescape};
use freeboard_tokens::{Family, Model, Tokenizer};
use freeboard_util::text::decode_lossy;

use crate::conversation::{MediaKind, Piece, PieceKind, ToolDefinition};
use crate::cost::Cost;
use crate::media::{embedded_tokens, media_tokens};
use crate::memo::{Memo, MemoKey};
use crate::providers::{is_cache_marker, is_opaque_key};

/// Shorter text is counted faster than it is looked up.
const MIN_MEMOIZED_LEN: usize = 48;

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

/// Estimates the tokens that one model counts.
pub(crate) struct TokenEstimator<'a> {
    pub(crate) model: Model,
    pub(crate) tokenizer: Tokenizer,
    pub(crate) rates: Rates,
    /// Whether the tokenizer is the model's own.
    pub(crate) is_exact: bool,
    memo: &'a Memo<usize>,
}

impl<'a> TokenEstimator<'a> {
    /// `custom` is the model's tokenizer, if the user has it.
    pub(crate) fn new(model: Model, custom: Option<&Tokenizer>, memo: &'a Memo<usize>) -> Self {
        let mut rates = match model.family() {
            Family::OpenAi if model.is_from(Family::OpenAi, 5, 0) => GPT_5,
            Family::OpenAi => EXACT,
            Family::Claude if model.is_from(Family::Claude, 4, 7) => CLAUDE_4_7,
            Family::Claude => CLAUDE,
            Family::Gemini => GEMINI,
            Family::Other => OTHER,
        };
        if custom.is_some() || model.has_cl100k() {
            rates = Rates { id: 5, ratio: 1.0, per_digit: 0.0, per_foreign_byte: 0.0, ..rates };
        }
        let built_in = if model.has_cl100k() { Tokenizer::Cl100k } else { Tokenizer::O200k };
        let is_exact = custom.is_some() || model.family() == Family::OpenAi;
        Self { model, tokenizer: custom.cloned().unwrap_or(built_in), rates, is_exact, memo }
    }

    pub(crate) fn text(&self, text: &str) -> usize {
        self.memoized(b't', text.as_bytes(), || self.count(text.as_bytes()))
    }

    /// What text of ours costs, as a block or as a message.
    pub(crate) fn notice(&self, text: &str) -> Cost {
        let escapes = text
            .bytes()
            .map(|byte| 5 * usize::from(byte < b' ') + usize::from((byte == b'"') | (byte == b'\\')));
        Cost { tokens: self.text(text), bytes: text.len() + escapes.sum::<usize>() + 128, images: 0 }
    }

    pub(crate) fn piece(&self, piece: &Piece) -> Cost {
        let tokens = *piece.tokens.get_or_init(|| match &piece.kind {
            PieceKind::Text(text) => self.value(*text),
            PieceKind::Call(call) => {
                self.rates.per_call
                    + [call.name, call.arguments]
                        .into_iter()
                        .flatten()
                        .map(|value| self.value(value))
                        .sum::<usize>()
            }
            PieceKind::Result(result) => result.texts.iter().map(|&(_, text)| self.value(text)).sum(),
            PieceKind::Media(media) if matches!(media.kind, MediaKind::Pdf | MediaKind::Recording) => {
                self.memoized(b'd', piece.block.raw(), || media_tokens(media, &self.model))
            }
            PieceKind::Media(media) if media.kind != MediaKind::Text => media_tokens(media, &self.model),
            PieceKind::Hosted(_) if piece.block.escaped().is_some_and(is_opaque) => {
                opaque_tokens(piece.block.raw())
            }
            _ => self.value(piece.block),
        });
        let is_image = matches!(piece.kind, PieceKind::Media(media) if media.kind == MediaKind::Image);
        Cost { tokens, bytes: piece.len(), images: is_image.into() }
    }

    pub(crate) fn tool(&self, tool: &ToolDefinition) -> usize {
        // Gemini writes out each reference where it stands.
        let is_expanded = self.model.family() == Family::Gemini
            && memchr::memmem::find(tool.definition.raw(), b"\"$ref\"").is_some();
        self.rates.per_tool + self.value(tool.definition) * if is_expanded { 2 } else { 1 }
    }

    /// A string as what it says, and anything else as compact JSON whose strings are not escaped.
    fn value(&self, value: Value) -> usize {
        self.memoized(b'v', value.raw(), || {
            if value.kind() == Kind::String {
                return self.count(&value.bytes().unwrap_or_default());
            }
            let mut text = Vec::new();
            let mut opaque = 0;
            let mut previous: &[u8] = b"";
            for token in tokens(value.raw()) {
                match token {
                    Token::Punctuation(mark) => text.push(mark),
                    Token::Literal(word) => text.extend_from_slice(word),
                    Token::String(escaped) if let Some(tokens) = embedded_tokens(escaped, &self.model) => {
                        opaque += tokens
                    }
                    Token::String(escaped) if is_opaque(escaped) && is_opaque_key(previous) => {
                        opaque += opaque_tokens(escaped);
                    }
                    Token::String(escaped) if is_cache_marker(escaped) => {}
                    Token::String(escaped) => {
                        previous = escaped;
                        text.push(b'"');
                        text.extend_from_slice(&unescape(escaped));
                        text.push(b'"');
                    }
                }
            }
            opaque + self.count(&text)
        })
    }

    /// `tag` tells apart the ways in which the same `bytes` are counted.
    fn memoized(&self, tag: u8, bytes: &[u8], count: impl FnOnce() -> usize) -> usize {
        if bytes.len() < MIN_MEMOIZED_LEN {
            count()
        } else {
            self.memo.get_or_insert_with(MemoKey::new([tag, self.rates.id], bytes), count)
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

/// Whether a string looks like base64 that only its provider can read.
fn is_opaque(escaped: &[u8]) -> bool {
    escaped.len() >= 40
        && escaped.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_\\".contains(byte))
}

/// Base64 of text that has four bytes a token. No reasoning is longer than the cap, though a picture can be.
fn opaque_tokens(base64: &[u8]) -> usize {
    (base64.len() * 3 / 16).min(32_000)
}
