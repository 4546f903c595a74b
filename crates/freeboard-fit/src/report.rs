//! What a fit did, for people and for a response header.

use std::fmt;

use crate::conversation::{Conversation, Piece, PieceKind, Position};
use crate::cut::Cut;
use crate::sizes::Sizes;

/// What became of a request.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The model's window, if it is known.
    pub window: Option<usize>,
    /// The most tokens that the prompt may take, if that is known.
    pub budget: Option<usize>,
    /// The tokens of what is sent, corrected by what the provider has counted before.
    pub tokens: usize,
    /// The same by part, without that correction.
    pub sizes: Sizes,
    /// The results, images and documents that are stubs.
    pub stubs: usize,
    /// The results and messages that are views.
    pub views: usize,
    /// The turns that are gone.
    pub turns: usize,
    /// How many of those a summary covers.
    pub summarized: usize,
    /// The thinking blocks that are left out.
    pub thinking: usize,
    /// The reply's limit, if it was lowered.
    pub reply_limit: Option<usize>,
    /// Whether the cut was made for this request, and is not only repeated.
    pub is_new: bool,
}

impl Report {
    pub(crate) fn of(conversation: &Conversation, cut: &Cut) -> Self {
        let views = cut.replacements().iter().filter(|replacement| replacement.is_view).count();
        let dropped = cut.dropped_turns.as_ref();
        let summarized =
            dropped.and_then(|dropped| Some(dropped.count(conversation, dropped.summary.as_ref()?.end)));
        let without_thinking =
            conversation.pieces(0..cut.thinking.as_ref().map_or(0, |thinking| thinking.end));
        Self {
            stubs: cut.replacements().len() - views,
            views,
            turns: dropped.map_or(0, |dropped| dropped.count(conversation, dropped.end)),
            summarized: summarized.unwrap_or(0),
            thinking: without_thinking.filter(|(_, piece)| matches!(piece.kind, PieceKind::Thinking)).count(),
            ..Self::default()
        }
    }
}

/// The size of one tool result, for the usage counters.
#[derive(Clone, Debug)]
pub struct ResultSize {
    /// The tool's name.
    pub tool: String,
    /// Its characters as it came.
    pub chars_in: usize,
    /// Those of what replaced it, if anything did.
    pub chars_out: Option<usize>,
}

impl ResultSize {
    /// A result comes again with every request, and is in the newest turn only once.
    pub(crate) fn of_newest(conversation: &Conversation, cut: &Cut) -> Vec<Self> {
        let newest = conversation.pieces(conversation.newest_start()..conversation.items.len());
        let results = newest.filter(|(_, piece)| matches!(piece.kind, PieceKind::Result(_)));
        let size = |(position, piece): (Position, &Piece)| Self {
            tool: piece.source(),
            chars_in: bytecount::num_chars(&piece.content()),
            chars_out: cut
                .replacement_at(position)
                .map(|replacement| replacement.notice.text.chars().count()),
        };
        results.map(size).collect()
    }
}

/// As `new=1, stubs=3, views=0, turns=0, thinking=0, tokens=9000, budget=16000`.
impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { stubs, views, turns, thinking, tokens, .. } = self;
        let new = u8::from(self.is_new);
        write!(
            formatter,
            "new={new}, stubs={stubs}, views={views}, turns={turns}, thinking={thinking}, tokens={tokens}"
        )?;
        if let Some(budget) = self.budget {
            write!(formatter, ", budget={budget}")?;
        }
        if let Some(reply_limit) = self.reply_limit {
            write!(formatter, ", reply={reply_limit}")?;
        }
        if self.summarized > 0 {
            write!(formatter, ", summarized={}", self.summarized)?;
        }
        Ok(())
    }
}
