//! The table of `freeboard fit --explain`: the size and the fate of each part.

use std::fmt::{self, Write};

use freeboard_util::format::{thousands, truncate};

use crate::Report;
use crate::conversation::{Kind, Role};
use crate::cut::{Cut, Fate};
use crate::notices::source;
use crate::sizes::Scales;

pub(crate) fn table(scales: &Scales, cut: &Cut, report: &Report) -> String {
    let (conversation, whole) = (scales.conversation, scales.weigh(&Cut::default()).0);
    let mut table = format!("{:>5}  {:>9}  {:>9}  {:<8} part\n", "item", "tokens", "sent", "fate");
    let mut row = |item: &dyn fmt::Display, tokens: usize, sent: usize, fate: &str, part: &str| {
        writeln!(table, "{item:>5}  {:>9}  {:>9}  {fate:<8} {part}", thousands(tokens), thousands(sent)).ok();
    };
    let preamble = conversation.preamble.iter().map(|piece| scales.meter.piece(piece).tokens).sum();
    for (tokens, part) in
        [(preamble, "system prompt"), (whole.tools, "tools"), (whole.deferred_tools, "deferred tools")]
    {
        if tokens > 0 {
            row(&"", tokens, tokens, "kept", part);
        }
    }
    for (index, item) in conversation.items.iter().enumerate() {
        for (_, notice) in cut.insertions().filter(|(before, _)| *before == index) {
            row(&"", 0, scales.meter.text(&notice.text), "added", "notice");
        }
        for (place, piece) in conversation.pieces(index..index + 1) {
            let fate = cut.fate(conversation, place, piece);
            let word = match fate {
                Fate::Kept => "kept",
                Fate::Swapped(swap) if swap.is_view => "view",
                Fate::Swapped(_) => "stub",
                Fate::Dropped => "removed",
            };
            let part = match (&piece.kind, item.role) {
                (Kind::Text(_), Role::System) => "system text".into(),
                (Kind::Text(_), Role::User) => "user text".into(),
                (Kind::Text(_), _) => "assistant text".into(),
                (Kind::Call(call), _) => {
                    let name = call.name.and_then(|name| name.text()).unwrap_or_default();
                    format!("call of {}", truncate(&name, 80).replace(char::is_control, " "))
                }
                (Kind::Result(_), _) => format!("result of {}", source(piece)),
                (Kind::Media(_), _) => source(piece),
                (Kind::Thinking, _) => "thinking".into(),
                (Kind::Hosted(_) | Kind::Fixed, _) => "other".into(),
            };
            row(
                &index,
                scales.cost(place, piece, Fate::Kept).tokens,
                scales.cost(place, piece, fate).tokens,
                word,
                &part,
            );
        }
    }
    row(&"", whole.overhead, report.sizes.overhead, "", "the provider's overhead");
    let budget =
        report.budget.map_or("no known budget".into(), |budget| format!("a budget of {}", thousands(budget)));
    row(&"", whole.total(), report.sizes.total(), "", &format!("in all, for {budget}"));
    if let Some(limit) = report.reply_limit {
        writeln!(table, "The reply's limit is lowered to {}.", thousands(limit)).ok();
    }
    table
}
