//! Groups items into turns, so that no cut can separate a call from its result.

use std::collections::{HashMap, HashSet};

use freeboard_json::Value;

use crate::conversation::{Conversation, Item, KnownAs, Piece, PieceKind, Pin, Role, Turn};
use crate::providers::Provider;

/// Whose knowledge of the kinds of blocks and items to go by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rules {
    Current,
    FirstRelease,
}

/// Sets the conversation's turns. Also gives each result its call, and each piece of a result its tool.
pub(crate) fn group(provider: &dyn Provider, conversation: &mut Conversation) {
    pair_results(&mut conversation.items);
    conversation.turns = turns(provider, &conversation.items, Rules::Current);
    let is_from_user = |&index: &usize| {
        conversation.items[index].pieces.iter().any(|piece| conversation.is_from_user(index, piece))
    };
    let first_user_item = (0..conversation.items.len()).find(is_from_user);
    let last_user_item = (0..conversation.items.len()).rfind(is_from_user);
    conversation.first_user_item = first_user_item;
    conversation.last_user_item = last_user_item;
}

fn pair_results(items: &mut [Item]) {
    let mut calls = HashMap::new();
    // Some APIs give calls no id. Their results follow in the same order.
    let mut without_id = Vec::new();
    for item in items {
        let mut tool = None;
        let mut is_hidden = false;
        if item.role == Role::Assistant {
            without_id.clear();
        }
        for piece in &mut item.pieces {
            match &mut piece.kind {
                PieceKind::Call(call) => match call.id.and_then(Value::bytes) {
                    Some(id) => drop(calls.insert(id, (*call, piece.is_hidden))),
                    None => without_id.push(*call),
                },
                PieceKind::Result(result) => {
                    let by_id = result.call.id.and_then(|id| calls.get(&*id.bytes()?).copied());
                    let by_name = || {
                        let name = result.call.tool_name();
                        let at = without_id
                            .iter()
                            .take(64)
                            .position(|call| name.is_empty() || call.tool_name() == name)?;
                        Some((without_id.remove(at), false))
                    };
                    (result.call, is_hidden) = by_id.or_else(by_name).unwrap_or((result.call, false));
                    tool = result.call.name;
                }
                _ => {}
            }
            // The other blocks of a result follow its text.
            piece.tool = piece.result.and(tool);
            piece.is_hidden |= piece.result.is_some() && is_hidden;
        }
    }
}

pub(crate) fn turns(provider: &dyn Provider, items: &[Item], rules: Rules) -> Vec<Turn> {
    let is_current = rules == Rules::Current;
    let role_of = |item: &Item| if !is_current && item.was_unknown() { Role::Unknown } else { item.role };
    let running = if is_current { running_calls(items) } else { HashSet::new() };
    let mut turns = Vec::<Turn>::new();
    let mut calls = HashMap::new();
    let mut previous_known = None::<&Item>;
    let mut has_reasoning = false;
    for (index, item) in items.iter().enumerate() {
        let role = role_of(item);
        let continues_reply = previous_known.is_some_and(|previous| {
            previous.role == Role::Assistant && provider.continues_reply(item, previous, has_reasoning)
        });
        if role == Role::Assistant && !continues_reply {
            turns.push(Turn { items: index..index, pin: Pin::None });
            has_reasoning = false;
        }
        has_reasoning |= item.is_reasoning();
        // A reasoning item is refused without the item after it, and that item without it.
        let stays =
            role == Role::Unknown && (!is_current || item.pieces.iter().all(|piece| piece.result.is_none()));
        let mut pin =
            if stays && index > 0 && items[index - 1].is_reasoning() { Pin::Required } else { Pin::None };
        if role != Role::Unknown {
            previous_known = Some(item);
        }

        // The earliest item with a call that this one answers.
        let mut earliest_call = index;
        for piece in
            item.pieces.iter().filter(|piece| is_current || piece.first_release != KnownAs::UnknownItem)
        {
            if role == Role::Assistant || piece.result.is_some() {
                pin = pin.max(pin_of(piece, rules));
            }
            if let PieceKind::Call(call) = &piece.kind
                && let Some(id) = call.id.and_then(Value::bytes)
            {
                pin = pin.max(if running.contains(&*id) { Pin::Required } else { Pin::None });
                calls.insert(id, index);
            }
            let answered =
                answered_call(piece).filter(|_| is_current || piece.first_release == KnownAs::Same);
            for id in
                answered.into_iter().chain(piece.depends_on.filter(|_| is_current)).filter_map(Value::bytes)
            {
                earliest_call = calls.get(&*id).map_or(earliest_call, |&call| earliest_call.min(call));
            }
        }
        add_to_turn(&mut turns, index, earliest_call, pin);
    }
    turns
}

/// How strongly a piece of a reply or of a result holds its turn.
fn pin_of(piece: &Piece, rules: Rules) -> Pin {
    match (&piece.kind, rules) {
        (PieceKind::Unknown, Rules::Current) => Pin::UnknownKind,
        (PieceKind::Fixed | PieceKind::Unknown, _) => Pin::Required,
        (_, Rules::FirstRelease) if piece.first_release == KnownAs::UnknownBlock => Pin::Required,
        _ => Pin::None,
    }
}

/// The id of the call that `piece` is the result of.
fn answered_call<'a>(piece: &Piece<'a>) -> Option<Value<'a>> {
    match &piece.kind {
        PieceKind::Result(result) => result.call.id,
        PieceKind::Hosted(id) => *id,
        _ => None,
    }
}

/// The ids of the calls whose results are still to come.
fn running_calls(items: &[Item]) -> HashSet<Vec<u8>> {
    let mut running = HashSet::new();
    for piece in items.iter().flat_map(|item| &item.pieces) {
        let answered = match &piece.kind {
            PieceKind::Call(call) if piece.may_run_on => {
                running.extend(call.id.and_then(Value::bytes).map(Vec::from));
                None
            }
            PieceKind::Unknown => piece.depends_on,
            _ => answered_call(piece),
        };
        if let Some(id) = answered.filter(|_| !running.is_empty()).and_then(Value::bytes) {
            running.remove(&*id);
        }
    }
    running
}

/// Adds the item `index` to the last turn, which is first merged with all back to that of `earliest_call`.
fn add_to_turn(turns: &mut Vec<Turn>, index: usize, earliest_call: usize, mut pin: Pin) {
    let turn_of_call = turns.partition_point(|turn| turn.items.start <= earliest_call).checked_sub(1);
    if turn_of_call.is_some_and(|turn| turns[turn].pin == Pin::Required) {
        // A call that stays anyway, as a running one does, holds its late result but not the turns between.
        pin = Pin::Required;
    } else {
        while let Some(later) = turns.pop_if(|turn| turn.items.start > earliest_call) {
            pin = pin.max(later.pin);
        }
    }
    if let Some(turn) = turns.last_mut() {
        turn.items.end = index + 1;
        turn.pin = turn.pin.max(pin);
    }
}
