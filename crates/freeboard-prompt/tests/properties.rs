//! What holds for every render, on random trees.

#![allow(clippy::unwrap_used, reason = "in a test, a panic is the report")]

use freeboard_prompt::*;
use freeboard_tokens::Tokenizer;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const PINNED: &str = "PINNED";

fn with_options(node: impl Strategy<Value = Node<'static>>) -> impl Strategy<Value = Node<'static>> {
    (node, 0..6, 0..8, 0..24u8, 0..8).prop_map(|(mut node, priority, passes, link, grow)| {
        node = if priority < 4 { node.priority(priority) } else { node };
        node = if passes == 0 { node.pass_priority() } else { node };
        node = if link < 3 { node.keep_with(link.to_string()) } else { node };
        if grow == 0 { node.flex_grow(1).flex_reserve(5) } else { node }
    })
}

fn container(child: impl Strategy<Value = Node<'static>>) -> impl Strategy<Value = Node<'static>> {
    with_options((0..6, vec(child, 0..4), 5..80usize).prop_map(|(kind, children, max)| match kind {
        0 => chunk(children),
        1 => first(children),
        2 => limit(max, children),
        3 => ascending(children),
        _ => group(children),
    }))
}

fn content() -> impl Strategy<Value = Node<'static>> {
    let leaf = (0..9, "[a-z \n]{0,40}").prop_map(|(kind, words)| match kind {
        0 => breakable(words, Break::on_whitespace()),
        1 => expandable(|room| "more ".repeat(room.tokens() / 2)),
        2 => reserve(words.len()),
        3 => image("u", 7),
        4 => if_empty(words, "none"),
        5 | 6 => words.into(),
        _ => text(words),
    });
    with_options(leaf).prop_recursive(3, 12, 3, container)
}

fn turn() -> impl Strategy<Value = Node<'static>> {
    let message = |make: fn(Vec<Node<'static>>) -> Node<'static>| {
        let parts = (vec(content(), 0..4), 0..20);
        with_options(parts.prop_map(move |(parts, cached)| {
            make(parts).with(Vec::from_iter((cached == 0).then(cache_breakpoint)))
        }))
    };
    let call = message(|parts| assistant(parts).with([tool_call("a", "f", "{}"), tool_call("b", "g", "")]));
    let exchange = (call, message(|parts| tool_result("a", parts)), message(|parts| tool_result("b", parts)));
    let exchange = exchange.prop_map(|(call, a, b)| group([call, first([a, tool_result("a", "stub")]), b]));
    prop_oneof![message(system), message(user), message(assistant), with_options(exchange)]
}

fn true_count(message: &Message) -> usize {
    let count = |text: &str| Tokenizer::O200k.count(text);
    let parts = message.parts.iter().map(|part| match part {
        Part::Text(text) => count(text),
        Part::Image(_) => 7,
        _ => 0,
    });
    let calls = message.tool_calls.iter().map(|call| 8 + count(&call.name) + count(&call.arguments));
    4 + parts.chain(calls).sum::<usize>()
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_render_fits_is_counted_truly_and_is_well_formed(
        mut turns in vec(turn(), 1..7),
        pinned_among in proptest::option::of((0..7usize, content())),
        tokens in 0..400usize,
    ) {
        if let Some((at, other)) = pinned_among.clone() {
            turns.insert(at.min(turns.len()), user([other, text(PINNED).priority(0).pin()]).priority(0));
        }
        let rendered = match render(turns, &Window::new(tokens + 13, 10, []), &Tokenizer::O200k) {
            Ok(rendered) => rendered,
            Err(RenderError::NoMessage { .. }) if pinned_among.is_none() => return Ok(()),
            Err(RenderError::PinnedTooLarge { needed, room, .. } | RenderError::CachedTooLarge { needed, room, .. })
                if needed > room => return Ok(()),
            Err(error) => panic!("{error}"),
        };
        let messages = rendered.messages();
        prop_assert_eq!(rendered.tokens(), 3 + messages.iter().map(true_count).sum::<usize>());
        prop_assert!(rendered.tokens() + rendered.reserved() <= tokens + 3);
        prop_assert!(messages.iter().any(|message| message.role != Role::System));
        prop_assert_eq!(messages.iter().any(|message| message.text().contains(PINNED)), pinned_among.is_some());

        let mut open = Vec::new();
        for message in messages {
            if let Some(id) = &message.tool_call_id {
                prop_assert_eq!(open.pop(), Some(id));
                continue;
            }
            prop_assert!(open.is_empty());
            open.extend(message.tool_calls.iter().rev().map(|call| &call.id));
            let has_image = message.parts.iter().any(|part| matches!(part, Part::Image(_)));
            prop_assert!(has_image || !open.is_empty() || !message.text().trim().is_empty());
        }
        prop_assert!(open.is_empty());
    }
}
