//! A cut by position, for callers who fit a copy of their messages and then change the originals.

use freeboard_json::{Kind, Value};
use serde::Serialize;

use super::layout::{FILLER, Origin};
use crate::conversation::{Conversation, PieceKind, Role};
use crate::cut::{Cut, Fate};
use crate::providers::{Provider, citations};

/// One message of a fitted request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SentMessage {
    /// `system`, `user` or `assistant`, if it has one. A tool's result counts as the user's.
    pub role: Option<&'static str>,
    /// Its content is that of all these, in order. User messages are joined so that roles still alternate.
    pub sources: Vec<Source>,
}

/// Where the content of a [`SentMessage`] comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Source {
    /// A message of the request that came.
    #[non_exhaustive]
    Message {
        /// Its place in the list.
        index: usize,
        /// What is replaced or removed in it.
        edits: Vec<Edit>,
        /// All its thinking is left out.
        drops_thinking: bool,
        /// The citations of its texts are left out.
        drops_citations: bool,
    },
    /// A notice of freeboard's.
    #[non_exhaustive]
    Notice {
        /// What it says.
        text: String,
    },
}

/// A change to one block of a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Edit {
    /// The block's index in each list that leads to it from the message. Content that is a string has none.
    pub path: Vec<usize>,
    /// What takes its place. Without one it is removed.
    pub text: Option<String>,
}

pub(crate) fn sent_messages(
    provider: &dyn Provider,
    conversation: &Conversation,
    cut: &Cut,
) -> Vec<SentMessage> {
    let source = |origin: &Origin| match *origin {
        Origin::Item(index) => changes_to(conversation, cut, index),
        Origin::Notice(text) => Source::Notice { text: text.into() },
        Origin::Filler => Source::Notice { text: FILLER.into() },
    };
    let role = |origin: &Origin| match *origin {
        Origin::Item(index) => match conversation.items[index].role {
            Role::System => Some("system"),
            Role::User => Some("user"),
            Role::Assistant => Some("assistant"),
            Role::Unknown => None,
        },
        Origin::Notice(_) => Some("user"),
        Origin::Filler => Some("assistant"),
    };
    let messages = super::lay_out(provider, conversation, cut, conversation.items.len()).finish();
    let sent = |(_, origins): (_, Vec<Origin>)| SentMessage {
        role: origins.first().and_then(role),
        sources: origins.iter().map(source).collect(),
    };
    messages.into_iter().map(sent).collect()
}

fn changes_to(conversation: &Conversation, cut: &Cut, index: usize) -> Source {
    let message = conversation.items[index].value;
    let mut edits = Vec::new();
    let mut edit = |block, text: Option<&str>| {
        edits.push(Edit { path: path(message, block), text: text.map(Into::into) })
    };
    let (mut drops_thinking, mut drops_citations) = (false, false);
    for (position, piece) in conversation.pieces(index..index + 1) {
        match (cut.fate(conversation, position, piece), &piece.kind) {
            (Fate::Kept, _) => drops_citations |= index < cut.citations_end && citations(piece).is_some(),
            (Fate::Dropped, PieceKind::Thinking) => drops_thinking = true,
            (Fate::Dropped, _) => edit(piece.entry(), None),
            (Fate::Replaced(replacement), PieceKind::Result(result)) => {
                for (at, &(block, _)) in result.texts.iter().enumerate() {
                    edit(block, (at == 0).then_some(&*replacement.notice.text));
                }
            }
            (Fate::Replaced(replacement), _) => edit(piece.block, Some(&replacement.notice.text)),
        }
    }
    edits.dedup();
    Source::Message { index, edits, drops_thinking, drops_citations }
}

/// The indexes in the arrays between `outer` and `inner`.
fn path(mut outer: Value, inner: Value) -> Vec<usize> {
    let mut path = Vec::new();
    let holds = |(_, (_, value)): &(usize, (&[u8], Value))| value.span().contains(&inner.span().start);
    while let Some((index, (_, next))) = outer.entries().enumerate().find(holds) {
        path.extend((outer.kind() == Kind::Array).then_some(index));
        outer = next;
    }
    path
}
