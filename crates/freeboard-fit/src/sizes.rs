//! Adds up a request, as a cut leaves it.

use std::fmt;

use freeboard_util::format::thousands;
use freeboard_util::text::decode_lossy;

use crate::conversation::{Conversation, Piece, PieceKind, Position, Role};
use crate::cost::Cost;
use crate::cut::{Cut, Fate};
use crate::estimator::TokenEstimator;
use crate::providers::{Api, content_to_replace};
use crate::write::layout;

/// The estimated tokens of a request, by part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sizes {
    /// The system prompt, and the schema of the reply.
    pub system: usize,
    /// The definitions of the tools that the model sees.
    pub tools: usize,
    /// Those of the deferred tools that are not loaded, unless they are set not to count.
    pub deferred_tools: usize,
    /// What the user and the assistant wrote.
    pub messages: usize,
    /// Tool calls with their arguments.
    pub calls: usize,
    /// The text of tool results.
    pub results: usize,
    /// Images, documents and recordings.
    pub media: usize,
    /// Thinking and reasoning.
    pub thinking: usize,
    /// Items and blocks of other kinds.
    pub other: usize,
    /// What the provider adds around all that.
    pub overhead: usize,
}

impl Sizes {
    /// Each part with the name of its field.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, usize)> + use<> {
        [
            ("system", self.system),
            ("tools", self.tools),
            ("deferred_tools", self.deferred_tools),
            ("messages", self.messages),
            ("calls", self.calls),
            ("results", self.results),
            ("media", self.media),
            ("thinking", self.thinking),
            ("other", self.other),
            ("overhead", self.overhead),
        ]
        .into_iter()
    }

    /// The sum of the parts.
    pub fn total(&self) -> usize {
        self.parts().map(|(_, tokens)| tokens).sum()
    }

    /// What the provider counts.
    pub(crate) fn loaded(&self) -> usize {
        self.total() - self.deferred_tools
    }

    fn part_for(&mut self, role: Role, piece: &Piece) -> &mut usize {
        match piece.kind {
            _ if role == Role::System => &mut self.system,
            PieceKind::Text(_) => &mut self.messages,
            PieceKind::Call(_) => &mut self.calls,
            PieceKind::Result(_) => &mut self.results,
            PieceKind::Media(_) => &mut self.media,
            PieceKind::Thinking => &mut self.thinking,
            PieceKind::Hosted(_) | PieceKind::Fixed | PieceKind::Unknown => &mut self.other,
        }
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let parts = self.parts().filter(|(_, tokens)| *tokens > 0);
        let parts = parts.map(|(name, tokens)| format!("{} {}", name.replace('_', " "), thousands(tokens)));
        formatter.write_str(&Vec::from_iter(parts).join(", "))
    }
}

/// Measures one request under any cut.
pub(crate) struct RequestSizer<'a> {
    pub(crate) api: Api,
    pub(crate) conversation: &'a Conversation<'a>,
    pub(crate) estimator: &'a TokenEstimator<'a>,
    /// What no cut changes.
    fixed: Sizes,
}

impl<'a> RequestSizer<'a> {
    pub(crate) fn new(
        api: Api,
        conversation: &'a Conversation<'a>,
        estimator: &'a TokenEstimator<'a>,
        counts_unloaded: bool,
    ) -> Self {
        let system = conversation.preamble.iter().map(|piece| estimator.piece(piece).tokens).sum();
        let hidden = if conversation.tools.is_empty() { 0 } else { estimator.rates.with_tools };
        let mut fixed = Sizes { system, overhead: 3 + hidden, ..Sizes::default() };
        for tool in &conversation.tools {
            if !tool.is_deferred || conversation.loaded_tools.contains(&tool.name) {
                fixed.tools += estimator.tool(tool);
            } else if counts_unloaded {
                fixed.deferred_tools += estimator.tool(tool);
            }
        }
        Self { api, conversation, estimator, fixed }
    }

    /// What a piece costs if it meets `fate`.
    pub(crate) fn cost(&self, position: Position, piece: &Piece, fate: Fate) -> Cost {
        let cost = match fate {
            Fate::Kept => self.estimator.piece(piece),
            Fate::Replaced(replacement) => {
                self.estimator.notice(&replacement.notice.text) + self.frame_cost(piece)
            }
            Fate::Dropped => Cost::default(),
        };
        if piece.is_hidden || position.0 < self.conversation.compacted_until {
            Cost { tokens: 0, ..cost }
        } else {
            cost
        }
    }

    /// What stays around the stub of a piece that must keep its type, such as a search result's title.
    fn frame_cost(&self, piece: &Piece) -> Cost {
        let Some(content) = content_to_replace(piece) else { return Cost::default() };
        let block = piece.block.raw();
        let start = content.span().start - piece.block.span().start;
        let frame =
            [&block[..start], br#"[{"type":"text","text":""}]"#, &block[start + content.raw().len()..]]
                .concat();
        self.estimator.notice(&decode_lossy(&frame))
    }

    pub(crate) fn cost_in(&self, cut: &Cut, position: Position, piece: &Piece) -> Cost {
        self.cost(position, piece, cut.fate(self.conversation, position, piece))
    }

    /// What an item costs besides its pieces.
    pub(crate) fn item_overhead(&self, index: usize) -> Cost {
        let item = &self.conversation.items[index];
        let is_hidden = !item.pieces.is_empty() && item.pieces.iter().all(|piece| piece.is_hidden);
        let tokens = if is_hidden || index < self.conversation.compacted_until {
            0
        } else {
            self.estimator.rates.per_item
        };
        Cost {
            tokens,
            bytes: item.value.raw().len().saturating_sub(item.pieces.iter().map(Piece::len).sum()),
            images: 0,
        }
    }

    /// The sizes and the cost of the request as `cut` leaves it. The cost leaves out the tools that are not loaded.
    pub(crate) fn measure(&self, cut: &Cut) -> (Sizes, Cost) {
        self.measure_until(cut, self.conversation.items.len())
    }

    /// [`Self::measure`] for a request that stops before the item `end`.
    pub(crate) fn measure_until(&self, cut: &Cut, end: usize) -> (Sizes, Cost) {
        let conversation = self.conversation;
        let mut sizes = self.fixed;
        let items_len: usize = conversation.items.iter().map(|item| item.value.raw().len()).sum();
        let mut total = Cost { bytes: conversation.root.raw().len() - items_len, ..Cost::default() };
        for (index, item) in
            conversation.items[..end].iter().enumerate().filter(|(index, _)| cut.keeps(conversation, *index))
        {
            sizes.overhead += self.item_overhead(index).tokens;
            total = total + self.item_overhead(index);
            for (position, piece) in conversation.pieces(index..index + 1) {
                let cost = self.cost_in(cut, position, piece);
                *sizes.part_for(item.role, piece) += cost.tokens;
                total = total + cost;
            }
        }
        for (_, notice) in cut.insertions().filter(|(before, _)| *before <= end) {
            sizes.overhead += self.estimator.rates.per_item;
            sizes.messages += self.estimator.text(&notice.text);
            total = total + self.estimator.notice(&notice.text);
        }
        for _ in 0..layout::max_fillers(self.api.provider(), conversation, cut) {
            sizes.overhead += self.estimator.rates.per_item;
            sizes.messages += self.estimator.text(layout::FILLER);
            total = total + self.estimator.notice(layout::FILLER);
        }
        (sizes, Cost { tokens: sizes.loaded(), ..total })
    }
}
