//! Writes a request as a cut leaves it. All that the cut does not touch keeps its bytes.

pub(crate) mod layout;
pub(crate) mod positions;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use freeboard_json::{Kind, Splice, Value, array, quote};

use crate::conversation::{Conversation, Item, Piece, PieceKind, ResultText, Role};
use crate::cut::{Cut, Fate};
use crate::providers::{Provider, cache_marker, citations, content_to_replace};
use layout::Layout;

/// The body to send, with its reply limit lowered to `reply_limit` if that is given.
pub(crate) fn request(
    provider: &dyn Provider,
    conversation: &Conversation,
    cut: &Cut,
    reply_limit: Option<usize>,
) -> Vec<u8> {
    let mut splice = Splice::new(conversation.root);
    if *cut != Cut::default() {
        let mut items = lay_out(provider, conversation, cut, conversation.items.len()).finish();
        // A string in the place of the list is one message, and stays a string.
        let list = match conversation.list.kind() {
            Kind::String => items.swap_remove(0).0.into(),
            _ => array(items.into_iter().map(|(item, _)| item)),
        };
        splice.replace(conversation.list, list);
    }
    if let Some(limit) = reply_limit {
        provider.lower_reply_limit(conversation, limit, &mut splice);
    }
    splice.finish()
}

/// What is sent of the items before `end`.
pub(crate) fn lay_out<'a, 'p>(
    provider: &'p dyn Provider,
    conversation: &Conversation<'a>,
    cut: &'p Cut,
    end: usize,
) -> Layout<'a, 'p> {
    let mut sent = Layout::new(provider, !cut.is_first_release);
    let mut moved_marker = None;
    for index in 0..=end {
        for (_, notice) in cut.insertions().filter(|(before, _)| *before == index) {
            sent.push_notice(&notice.text, moved_marker.take().as_deref());
        }
        let Some(current) = conversation.items[..end].get(index) else { break };
        let fates: Vec<_> = conversation
            .pieces(index..index + 1)
            .map(|(position, piece)| (piece, cut.fate(conversation, position, piece)))
            .collect();
        track_marker(&mut moved_marker, current, &fates);
        let precedes_notice = || index > 0 && cut.insertions().any(|(before, _)| index < before);
        if !cut.keeps(conversation, index) {
            sent.skip(current);
        } else if current.role == Role::System && provider.moves_system_messages() && precedes_notice() {
            sent.hold_system_message(index, current.value);
        } else {
            sent.push(index, current, &fates, item(provider, cut, index, current, &fates));
        }
    }
    sent
}

/// The last cache marker on what is dropped moves to our notice, unless a later one stays before that.
fn track_marker(moved: &mut Option<String>, item: &Item, fates: &[(&Piece, Fate)]) {
    if moved.is_none() && fates.iter().all(|(_, fate)| *fate != Fate::Dropped) {
        return;
    }
    for (piece, fate) in fates {
        if let Some(marker) = [piece.block, piece.entry(), item.value].into_iter().find_map(cache_marker) {
            *moved = (*fate == Fate::Dropped).then_some(marker);
        }
    }
}

/// An item with its pieces replaced or left out as `fates` say.
pub(crate) fn item<'a>(
    provider: &dyn Provider,
    cut: &Cut,
    index: usize,
    item: &Item<'a>,
    fates: &[(&Piece<'a>, Fate)],
) -> Cow<'a, [u8]> {
    let mut splice = Splice::new(item.value);
    let mut removed = HashSet::new();
    let content = item.content.filter(|content| content.kind() == Kind::Array);
    for &(piece, fate) in fates {
        let text = match fate {
            Fate::Kept => {
                if let Some(citations) = (index < cut.citations_end).then(|| citations(piece)).flatten() {
                    splice.retain(piece.block, |member| member.span() != citations.span());
                }
                continue;
            }
            Fate::Replaced(replacement) => &replacement.notice.text,
            Fate::Dropped => {
                removed.insert(piece.entry().span());
                continue;
            }
        };
        match &piece.kind {
            PieceKind::Text(string) => splice.replace(*string, quote(text)),
            PieceKind::Result(result) => replace_result(provider, result, text, &mut splice, &mut removed),
            _ if piece.result.is_some() && !provider.allows_text_in_results() => {
                removed.insert(piece.block.span());
                if let Some(content) = content {
                    splice.push(content, provider.text_block(text, None));
                }
            }
            _ if !cut.is_first_release
                && let Some(inner) = content_to_replace(piece) =>
            {
                splice.replace(inner, format!("[{}]", provider.text_block(text, None)));
            }
            _ => splice.replace(piece.block, provider.text_block(text, cache_marker(piece.block).as_deref())),
        }
    }
    if !removed.is_empty() {
        let result_lists = fates.iter().filter_map(|(piece, fate)| match &piece.kind {
            PieceKind::Result(result) if *fate != Fate::Dropped => result.list,
            _ => None,
        });
        let is_kept = |entry: Value| !removed.contains(&entry.span());
        for list in result_lists.filter(|list| list.kind() == Kind::Array).chain(content) {
            splice.retain(list, is_kept);
        }
        if provider.has_pieces_as_members() {
            splice.retain(item.value, is_kept);
        }
    }
    if splice.is_empty() { item.value.raw().into() } else { splice.finish().into() }
}

/// Puts `text` in a result's first block of text, which takes over the cache marker of those that go.
fn replace_result<'a>(
    provider: &dyn Provider,
    result: &ResultText<'a>,
    text: &str,
    splice: &mut Splice<'a>,
    removed: &mut HashSet<Range<usize>>,
) {
    let Some((&(first, output), rest)) = result.texts.split_first() else { return };
    splice.replace(output, provider.tool_output(output, text));
    removed.extend(rest.iter().map(|(block, _)| block.span()));
    if let Some(marker) = rest.iter().rev().find_map(|(block, _)| cache_marker(*block))
        && first.kind() == Kind::Object
        && cache_marker(first).is_none()
    {
        splice.push(first, marker);
    }
}
