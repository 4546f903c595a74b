//! Adds up a request, as a cut leaves it.

use std::fmt;

use freeboard_util::format::thousands;

use crate::conversation::{Conversation, Kind, Piece, Place, Role};
use crate::cost::Cost;
use crate::cut::{Cut, Fate};
use crate::meter::Meter;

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
        let Self {
            system,
            tools,
            deferred_tools,
            messages,
            calls,
            results,
            media,
            thinking,
            other,
            overhead,
        } = *self;
        let names =
            "system tools deferred_tools messages calls results media thinking other overhead".split(' ');
        names.zip([system, tools, deferred_tools, messages, calls, results, media, thinking, other, overhead])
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
            Kind::Text(_) => &mut self.messages,
            Kind::Call(_) => &mut self.calls,
            Kind::Result(_) => &mut self.results,
            Kind::Media(_) => &mut self.media,
            Kind::Thinking => &mut self.thinking,
            Kind::Hosted(_) | Kind::Fixed => &mut self.other,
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

/// A conversation and what counts it.
pub(crate) struct Scales<'a> {
    pub(crate) conversation: &'a Conversation<'a>,
    pub(crate) meter: &'a Meter<'a>,
    /// What no cut changes.
    fixed: Sizes,
}

impl<'a> Scales<'a> {
    pub(crate) fn new(
        conversation: &'a Conversation<'a>,
        meter: &'a Meter<'a>,
        counts_unloaded: bool,
    ) -> Self {
        let system = conversation.preamble.iter().map(|piece| meter.piece(piece).tokens).sum();
        let hidden = if conversation.tools.is_empty() { 0 } else { meter.rates.with_tools };
        let mut fixed = Sizes { system, overhead: 3 + hidden, ..Sizes::default() };
        for tool in &conversation.tools {
            if !tool.is_deferred || conversation.loaded.contains(&tool.name) {
                fixed.tools += meter.tool(tool);
            } else if counts_unloaded {
                fixed.deferred_tools += meter.tool(tool);
            }
        }
        Self { conversation, meter, fixed }
    }

    /// What a piece costs if it meets `fate`.
    pub(crate) fn cost(&self, place: Place, piece: &Piece, fate: Fate) -> Cost {
        let cost = match fate {
            Fate::Kept => self.meter.piece(piece),
            Fate::Swapped(swap) => self.meter.notice(&swap.notice.text),
            Fate::Dropped => Cost::default(),
        };
        if place.0 < self.conversation.compacted_until { Cost { tokens: 0, ..cost } } else { cost }
    }

    pub(crate) fn cost_in(&self, cut: &Cut, place: Place, piece: &Piece) -> Cost {
        self.cost(place, piece, cut.fate(self.conversation, place, piece))
    }

    /// What an item costs besides its pieces.
    pub(crate) fn frame(&self, index: usize) -> Cost {
        let item = &self.conversation.items[index];
        let tokens = if index < self.conversation.compacted_until { 0 } else { self.meter.rates.per_item };
        Cost {
            tokens,
            bytes: item.value.raw().len().saturating_sub(item.pieces.iter().map(Piece::len).sum()),
            images: 0,
        }
    }

    /// The cost leaves out the tools that are not loaded.
    pub(crate) fn weigh(&self, cut: &Cut) -> (Sizes, Cost) {
        self.weigh_until(cut, self.conversation.items.len())
    }

    /// The same of a request that stops before the item `end`.
    pub(crate) fn weigh_until(&self, cut: &Cut, end: usize) -> (Sizes, Cost) {
        let (conversation, mut sizes) = (self.conversation, self.fixed);
        let items_len: usize = conversation.items.iter().map(|item| item.value.raw().len()).sum();
        let mut total = Cost { bytes: conversation.root.raw().len() - items_len, ..Cost::default() };
        for (index, item) in
            conversation.items[..end].iter().enumerate().filter(|(index, _)| cut.keeps(conversation, *index))
        {
            sizes.overhead += self.frame(index).tokens;
            total = total + self.frame(index);
            for (place, piece) in conversation.pieces(index..index + 1) {
                let cost = self.cost_in(cut, place, piece);
                *sizes.part_for(item.role, piece) += cost.tokens;
                total = total + cost;
            }
        }
        for (_, notice) in cut.insertions().filter(|(before, _)| *before <= end) {
            sizes.overhead += self.meter.rates.per_item;
            sizes.messages += self.meter.text(&notice.text);
            total = total + self.meter.notice(&notice.text);
        }
        (sizes, Cost { tokens: sizes.loaded(), ..total })
    }
}
