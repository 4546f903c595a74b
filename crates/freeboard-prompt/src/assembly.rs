//! Joins what is shown of a message into its parts. Counting and output both use it, so they cannot differ.

use std::borrow::Cow;

use crate::tree::{EntryId, EntryKind, LineBreak, Tree, sum};
use crate::{Message, Part};

enum Segment<'t> {
    /// With its entry, if it is the whole of one, whose count is then used again.
    Text(Cow<'t, str>, Option<EntryId>),
    Other(EntryId),
}

/// Whether a message has anything to say. One that has not is neither sent nor counted.
pub(crate) fn is_sent(tree: &Tree, message: EntryId) -> bool {
    let has_content = |id: EntryId| match tree[id].kind {
        EntryKind::Text { .. } => tree[id].counts_as_content,
        EntryKind::Attachment(..) | EntryKind::Call(_) => true,
        _ => tree[id].answered_call().is_some(),
    };
    tree.shown(message).any(has_content)
}

pub(crate) fn count(tree: &Tree, message: EntryId) -> usize {
    if !is_sent(tree, message) {
        return 0;
    }
    let segments = segments(tree, message).into_iter().map(|segment| match segment {
        Segment::Text(_, Some(id)) | Segment::Other(id) => tree.own_tokens(id),
        Segment::Text(text, None) => tree.counter.count(&text),
    });
    sum(segments.chain([tree.own_tokens(message)]))
}

/// The messages that are sent, of those that are shown below `top`.
pub(crate) fn messages(tree: &Tree, top: EntryId) -> Vec<Message> {
    let mut messages = Vec::<Message>::new();
    for id in tree.shown(top) {
        let EntryKind::Message { role, call_id, speaker } = &tree[id].kind else { continue };
        let mut parts = Vec::new();
        let mut tool_calls = Vec::new();
        for segment in segments(tree, id) {
            match segment {
                Segment::Text(text, _) => parts.push(Part::Text(text.into_owned())),
                Segment::Other(id) => match &tree[id].kind {
                    EntryKind::Call(call) => tool_calls.push(call.clone()),
                    EntryKind::Attachment(part, _) => parts.push(part.clone()),
                    _ => end_prefix(&mut parts),
                },
            }
        }
        if is_sent(tree, id) {
            let speaker = speaker.clone();
            let tool_call_id = call_id.clone();
            messages.push(Message { role: *role, speaker, parts, tool_calls, tool_call_id });
        } else if let Some(last) = messages.last_mut().filter(|_| parts.contains(&Part::CacheBreakpoint)) {
            // The same prefix ends there.
            end_prefix(&mut last.parts);
        }
    }
    messages
}

fn end_prefix(parts: &mut Vec<Part>) {
    if parts.last() != Some(&Part::CacheBreakpoint) {
        parts.push(Part::CacheBreakpoint);
    }
}

fn segments<'t>(tree: &'t Tree, message: EntryId) -> Vec<Segment<'t>> {
    let mut segments = Vec::new();
    gather(tree, message, false, &mut segments);
    segments
}

fn gather<'t>(tree: &'t Tree, parent: EntryId, mut follows_bare_text: bool, segments: &mut Vec<Segment<'t>>) {
    for &id in tree[parent].children.iter().filter(|&&id| tree[id].is_shown()) {
        match &tree[id].kind {
            EntryKind::Text { whole, kept, line_break } => {
                let starts_line = *line_break == LineBreak::Always
                    || (*line_break == LineBreak::UnlessAfterBareText && !follows_bare_text);
                follows_bare_text = true;
                let Some(Segment::Text(text, only)) = segments.last_mut() else {
                    segments.push(Segment::Text(whole[..*kept].into(), Some(id)));
                    continue;
                };
                if starts_line && !text.is_empty() && !text.ends_with('\n') {
                    text.to_mut().push('\n');
                }
                text.to_mut().push_str(&whole[..*kept]);
                *only = None;
            }
            EntryKind::Reserve { .. } => {}
            _ if tree[id].is_leaf() => segments.push(Segment::Other(id)),
            _ => {
                gather(tree, id, follows_bare_text, segments);
                follows_bare_text = false;
            }
        }
    }
}
