//! Groups items into turns, so that no cut can separate a call from its result.

use std::collections::HashMap;

use freeboard_json::Value;

use crate::conversation::{Conversation, PieceKind, Role, Turn};
use crate::providers::Provider;

/// Sets the conversation's turns. Also gives each result its call, and each piece of a result its tool.
pub(crate) fn group(provider: &dyn Provider, conversation: &mut Conversation) {
    let mut turns = Vec::<Turn>::new();
    let mut calls = HashMap::new();
    let mut previous_known = None::<usize>;
    let mut has_reasoning = false;
    for index in 0..conversation.items.len() {
        let items = &conversation.items;
        let item = &items[index];
        let role = item.role;
        let continues_reply = || {
            previous_known.map(|previous| &items[previous]).is_some_and(|previous| {
                previous.role == Role::Assistant && provider.continues_reply(item, previous, has_reasoning)
            })
        };
        if role == Role::Assistant && !continues_reply() {
            turns.push(Turn { items: index..index, is_anchored: false });
            has_reasoning = false;
        }
        has_reasoning |= item.is_reasoning();
        // A reasoning item is refused without the item after it, and that item without it.
        let mut is_anchored = role == Role::Unknown && index > 0 && items[index - 1].is_reasoning();
        if role != Role::Unknown {
            previous_known = Some(index);
        }

        // The earliest item with a call that this one answers.
        let mut earliest_call = index;
        let mut tool = None;
        for piece in &mut conversation.items[index].pieces {
            let find_call = |id: Option<Value>| calls.get(&*id?.bytes()?).copied();
            match &mut piece.kind {
                PieceKind::Call(call) => {
                    if let Some(id) = call.id.and_then(Value::bytes) {
                        calls.insert(id, (index, *call));
                    }
                }
                PieceKind::Result(result) => {
                    if let Some((call_item, call)) = find_call(result.call.id) {
                        earliest_call = earliest_call.min(call_item);
                        result.call = call;
                    }
                    tool = result.call.name;
                }
                PieceKind::Hosted(id) => {
                    if let Some((call_item, _)) = find_call(*id) {
                        earliest_call = earliest_call.min(call_item);
                    }
                }
                PieceKind::Fixed => is_anchored |= role == Role::Assistant || piece.result.is_some(),
                _ => {}
            }
            // The other blocks of a result follow its text.
            piece.tool = piece.result.and(tool);
        }
        add_to_turn(&mut turns, index, earliest_call, is_anchored);
    }
    conversation.turns = turns;

    let is_from_user = |&index: &usize| {
        conversation.items[index].pieces.iter().any(|piece| conversation.is_from_user(index, piece))
    };
    let first_user_item = (0..conversation.items.len()).find(is_from_user);
    let last_user_item = (0..conversation.items.len()).rfind(is_from_user);
    conversation.first_user_item = first_user_item;
    conversation.last_user_item = last_user_item;
}

/// Adds the item `index` to the last turn, which is first merged with all back to that of `earliest_call`.
fn add_to_turn(turns: &mut Vec<Turn>, index: usize, earliest_call: usize, mut is_anchored: bool) {
    let turn_of_call = turns.partition_point(|turn| turn.items.start <= earliest_call).checked_sub(1);
    if turn_of_call.is_some_and(|turn| turns[turn].is_anchored) {
        // A call that stays anyway, as a running one does, holds its late result but not the turns between.
        is_anchored = true;
    } else {
        while let Some(later) = turns.pop_if(|turn| turn.items.start > earliest_call) {
            is_anchored |= later.is_anchored;
        }
    }
    if let Some(turn) = turns.last_mut() {
        turn.items.end = index + 1;
        turn.is_anchored |= is_anchored;
    }
}
