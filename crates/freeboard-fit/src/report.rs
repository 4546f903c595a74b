//! What a fit did, for people and for a response header.

use std::fmt;

use crate::conversation::Kind;
use crate::cut::Cut;
use crate::sizes::{Scales, Sizes};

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
    pub(crate) fn of(scales: &Scales, cut: &Cut) -> Self {
        let (conversation, views) =
            (scales.conversation, cut.swaps().iter().filter(|swap| swap.is_view).count());
        let gap_end = cut.gap.as_ref().map_or(0, |gap| gap.end);
        let unthought = conversation.pieces(0..cut.thinking.as_ref().map_or(0, |thinking| thinking.end));
        Self {
            stubs: cut.swaps().len() - views,
            views,
            turns: conversation.removable_turns(gap_end),
            summarized: conversation
                .removable_turns(cut.gap.iter().flat_map(|gap| &gap.summary).map(|it| it.end).sum()),
            thinking: unthought.filter(|(_, piece)| matches!(piece.kind, Kind::Thinking)).count(),
            ..Self::default()
        }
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
        [
            ("budget", self.budget),
            ("reply", self.reply_limit),
            ("summarized", Some(self.summarized).filter(|&turns| turns > 0)),
        ]
        .iter()
        .try_for_each(|(name, value)| value.map_or(Ok(()), |value| write!(formatter, ", {name}={value}")))
    }
}
