//! Groups items into turns, so that no cut can part a call from its result.

use std::collections::HashMap;

use freeboard_json::Value;

use crate::Api;
use crate::conversation::{Conversation, Item, Kind, Role, Turn};

/// Also gives each result its call, and each piece of a result its tool.
pub(crate) fn group(conversation: &mut Conversation) {
    let (mut turns, mut calls) = (Vec::<Turn>::new(), HashMap::new());
    let (mut previous, mut has_thought) = (None::<usize>, false);
    for index in 0..conversation.items.len() {
        let items = &conversation.items;
        let (item, before) = (&items[index], previous.map(|previous| &items[previous]));
        if item.role == Role::Assistant && !continues(conversation.api, item, before, has_thought) {
            turns.push(Turn { items: index..index, is_anchored: false });
            has_thought = false;
        }
        has_thought |= is_thought(item);
        // Responses refuses a reasoning item without the item after it, and that item without it.
        let mut is_anchored = item.role == Role::Unknown && index > 0 && is_thought(&items[index - 1]);
        previous = if item.role == Role::Unknown { previous } else { Some(index) };

        let (role, mut reach, mut tool) = (item.role, index, None);
        for piece in &mut conversation.items[index].pieces {
            let made = |id: Option<Value>| calls.get(&*id?.bytes()?).copied();
            match &mut piece.kind {
                Kind::Call(call) => {
                    calls.extend(call.id.and_then(Value::bytes).map(|id| (id, (index, *call))))
                }
                Kind::Result(result) => {
                    if let Some((at, call)) = made(result.call.id) {
                        (reach, result.call) = (reach.min(at), call);
                    }
                    tool = result.call.name;
                }
                Kind::Hosted(id) => reach = made(*id).map_or(reach, |(at, _)| reach.min(at)),
                Kind::Fixed => is_anchored |= role == Role::Assistant || piece.result.is_some(),
                _ => {}
            }
            // The other blocks of a result follow its text.
            piece.tool = piece.result.and(tool);
        }
        // A call that stays anyway, as a running one does, holds its late result but not the turns between.
        let of_the_call = turns.partition_point(|turn| turn.items.start <= reach).checked_sub(1);
        if of_the_call.is_some_and(|turn| turns[turn].is_anchored) {
            (is_anchored, reach) = (true, index);
        }
        while let Some(later) = turns.pop_if(|turn| turn.items.start > reach) {
            is_anchored |= later.is_anchored;
        }
        if let Some(turn) = turns.last_mut() {
            turn.items.end = index + 1;
            turn.is_anchored |= is_anchored;
        }
    }
    conversation.turns = turns;
    let from_user =
        conversation.all_pieces().filter(|((item, _), piece)| conversation.is_from_user(*item, piece));
    let from_user = Vec::from_iter(from_user.map(|((item, _), _)| item));
    conversation.first_and_latest_from_user = [from_user.first().copied(), from_user.last().copied()];
}

/// Whether an assistant's item is part of the same reply as the one `before` it.
fn continues(api: Api, item: &Item, before: Option<&Item>, has_thought: bool) -> bool {
    let Some(before) = before.filter(|before| before.role == Role::Assistant) else { return false };
    if api != Api::Responses {
        return before.pieces.iter().all(|piece| matches!(piece.kind, Kind::Thinking));
    }
    let is_message = |item: &Item| item.content.is_some();
    !(is_message(before) && (is_thought(item) || (is_message(item) && !has_thought)))
}

fn is_thought(item: &Item) -> bool {
    item.content.is_none() && item.pieces.iter().any(|piece| matches!(piece.kind, Kind::Thinking))
}
