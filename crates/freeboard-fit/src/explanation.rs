//! The table of `freeboard fit --explain`: the size and the fate of each part.

use std::fmt::{self, Write};

use freeboard_util::format::{thousands, truncate};

use crate::conversation::{PieceKind, Role};
use crate::cut::{Cut, Fate};
use crate::report::Report;
use crate::sizes::RequestSizer;

pub(crate) fn table(sizer: &RequestSizer, cut: &Cut, report: &Report) -> String {
    let conversation = sizer.conversation;
    let (whole, _) = sizer.measure(&Cut::default());
    let mut table = format!("{:>5}  {:>9}  {:>9}  {:<8} part\n", "item", "tokens", "sent", "fate");
    let mut row = |item: &dyn fmt::Display, tokens: usize, sent: usize, fate: &str, part: &str| {
        writeln!(table, "{item:>5}  {:>9}  {:>9}  {fate:<8} {part}", thousands(tokens), thousands(sent)).ok();
    };
    let preamble = conversation.preamble.iter().map(|piece| sizer.estimator.piece(piece).tokens).sum();
    for (tokens, part) in
        [(preamble, "system prompt"), (whole.tools, "tools"), (whole.deferred_tools, "deferred tools")]
    {
        if tokens > 0 {
            row(&"", tokens, tokens, "kept", part);
        }
    }
    for (index, item) in conversation.items.iter().enumerate() {
        for (_, notice) in cut.insertions().filter(|(before, _)| *before == index) {
            row(&"", 0, sizer.estimator.text(&notice.text), "added", "notice");
        }
        for (position, piece) in conversation.pieces(index..index + 1) {
            let fate = cut.fate(conversation, position, piece);
            let word = match fate {
                Fate::Kept => "kept",
                Fate::Replaced(replacement) if replacement.is_view => "view",
                Fate::Replaced(_) => "stub",
                Fate::Dropped => "removed",
            };
            let part = match (&piece.kind, item.role) {
                (PieceKind::Text(_), Role::System) => "system text".into(),
                (PieceKind::Text(_), Role::User) => "user text".into(),
                (PieceKind::Text(_), _) => "assistant text".into(),
                (PieceKind::Call(call), _) => {
                    let name = call.name.and_then(|name| name.text()).unwrap_or_default();
                    format!("call of {}", truncate(&name, 80).replace(char::is_control, " "))
                }
                (PieceKind::Result(_), _) => format!("result of {}", piece.source()),
                (PieceKind::Media(_), _) => piece.source(),
                (PieceKind::Thinking, _) => "thinking".into(),
                (PieceKind::Hosted(_) | PieceKind::Fixed | PieceKind::Unknown, _) => "other".into(),
            };
            row(
                &index,
                sizer.cost(position, piece, Fate::Kept).tokens,
                sizer.cost(position, piece, fate).tokens,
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
        writeln!(table, "The response's token limit is lowered to {}.", thousands(limit)).ok();
    }
    table
}
