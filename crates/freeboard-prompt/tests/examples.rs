//! Small prompts whose renders are known.

#![allow(clippy::unwrap_used, reason = "in a test, a panic is the report")]

use std::cell::Cell;
use std::sync::Mutex;

use freeboard_prompt::*;
use serde_json::json;

fn chars(text: &str) -> usize {
    text.chars().count()
}

fn bare(tokens: usize) -> Window {
    Window::new(tokens, 0, []).message_overhead(0).call_overhead(0).request_overhead(0)
}

fn shown(prompt: impl Into<Nodes<'static>>, tokens: usize) -> Result<String, RenderError> {
    let rendered = render(prompt, &bare(tokens), &chars)?;
    let message = |message: &Message| {
        let calls = message.tool_calls.iter().map(|call| format!("<{}>", call.id));
        message.text().replace('\n', " ") + &String::from_iter(calls)
    };
    Ok(Vec::from_iter(rendered.messages().iter().map(message)).join("|"))
}

/// Each different render, as the budget falls to nothing.
fn stages<const LEN: usize>(prompt: [Node<'static>; LEN]) -> Vec<String> {
    let mut stages = Vec::from_iter((0..300).rev().filter_map(|tokens| shown(prompt.clone(), tokens).ok()));
    stages.dedup();
    stages
}

fn ranked(name: &'static str, priority: i32) -> Node<'static> {
    text(name).priority(priority)
}

#[test]
fn priorities_are_local_and_equal_siblings_interleave() {
    let two = |first, second| {
        [
            user([ranked("A", 100), ranked("B", 0)]).priority(first),
            user([ranked("C", 200), ranked("D", 20)]).priority(second),
        ]
    };
    assert_eq!(stages(two(1, 2)), ["A B|C D", "A|C D", "C D", "C"]);
    assert_eq!(stages(two(1, 1)), ["A B|C D", "A|C D", "A|C", "C"]);
}

#[test]
fn groups_hide_their_children_unless_they_pass_priority() {
    let with = |inner: Node<'static>| [user([inner.priority(1), ranked("B", 5)])];
    let children = || [ranked("A", 9), ranked("C", 2)];
    assert_eq!(stages(with(group(children()))), ["A C B", "A B", "B"]);
    assert_eq!(stages(with(group(children()).pass_priority())), ["A C B", "A B", "A"]);
    assert_eq!(stages(with(chunk(children()))), ["A C B", "B"]);
}

#[test]
fn lists_lose_one_end_first() {
    assert_eq!(stages([user(ascending(["a", "b", "c"]))]), ["a b c", "b c", "c"]);
    assert_eq!(stages([user(descending(["a", "b", "c"]))]), ["a b c", "a b", "a"]);
}

#[test]
fn links_cascade() {
    let both = group(text("b").keep_with("y")).keep_with("x");
    let prompt = [user([ranked("a", 1).keep_with("x"), both, text("c").keep_with("y"), text("d")])];
    assert_eq!(stages(prompt.clone()), ["a b c d", "d"]);
    let rendered = render(prompt, &bare(1), &chars).unwrap();
    let reasons = Vec::from_iter(rendered.dropped().iter().map(|dropped| (&*dropped.path, dropped.reason)));
    let expected = [(0, Reason::Window), (1, Reason::Link), (2, Reason::Link)];
    let paths = expected.map(|(index, reason)| (format!("tree[0].children[{index}]"), reason));
    assert_eq!(reasons, Vec::from_iter(paths.iter().map(|(path, reason)| (&**path, *reason))));
}

#[test]
fn if_empty_chooses_once() {
    assert_eq!(stages([user(if_empty(" ", "none"))]), ["none"]);
    assert_eq!(stages([user(if_empty("something", "none"))]), ["something"]);
}

#[test]
fn flex_offers_room_in_order() {
    let offers = Mutex::new(Vec::new());
    let using = |tokens: usize| {
        let offers = &offers;
        sized(move |room| {
            offers.lock().unwrap().push(room.tokens());
            "x".repeat(tokens)
        })
    };
    let prompt = user("thirteen long").with([
        using(0).flex_grow(1).flex_reserve(7),
        using(0).flex_grow(2).flex_reserve_one_in(4),
        using(0),
        using(0).flex_basis(2),
        using(20),
    ]);
    render(prompt, &bare(100), &chars).unwrap();
    assert_eq!(*offers.lock().unwrap(), [14, 29, 14, 66, 73]);
}

#[test]
fn text_ends_at_the_last_break_that_fits() {
    let with = |breaks| stages([user(breakable("añ, b  c, d", breaks))]);
    assert_eq!(with(Break::on(", ")), ["añ, b  c, d", "añ, b  c", "añ"]);
    assert_eq!(with(Break::on_whitespace()), ["añ, b  c, d", "añ, b  c,", "añ, b", "añ,"]);
    assert_eq!(with(Break::at([99, 2, 1, 3])), ["añ, b  c, d", "añ", "a"]);
    let rendered = render(user(breakable("one two", Break::on(" "))), &bare(5), &chars).unwrap();
    assert_eq!((rendered.dropped()[0].reason, rendered.dropped()[0].tokens), (Reason::Shortened, 4));
}

#[test]
fn an_expandable_takes_what_is_left() {
    let prompt = [user(expandable(|room| "x".repeat(room.tokens()))), user("ab")];
    assert_eq!(shown(prompt, 10).unwrap(), "xxxxxxxx|ab");
}

#[test]
fn an_expandable_that_grew_for_a_limit_is_made_again_for_the_window() {
    let prompt =
        |max| user([limit(max, [group(""), expandable(|room| "x".repeat(room.tokens()))]), "a".into()]);
    assert_eq!(shown(prompt(20), 20).unwrap(), "x".repeat(19) + "a");
}

#[test]
fn a_limit_holds_even_inside_a_stand_in() {
    let short = limit(4, descending(["a", "b", "c", "d"]));
    assert_eq!(stages([user(first([text("the long one"), short]))]), ["the long one", "a b", "a"]);
}

#[test]
fn alternatives_that_pass_their_priorities_compete_with_their_neighbours() {
    let file = first([ranked("whole", 1), text(" "), ranked("stub", 9)]).pass_priority();
    assert_eq!(stages([user([file, ranked("note", 5)])]), ["whole note", "stub note", "stub"]);
}

#[test]
fn a_call_stays_while_any_result_can_stand_in() {
    let results = first([tool_result("a", "a long result"), tool_result("a", "stub")]).priority(1);
    let prompt = [user("q").pin(), assistant("so").with(tool_call("a", "f", "")), results];
    assert_eq!(stages(prompt), ["q|so<a>|a long result", "q|so<a>|stub", "q|so", "q"]);
}

#[test]
fn a_blank_result_stays_and_an_id_may_come_again() {
    let turn = |result| [assistant(tool_call("a", "f", "")), tool_result("a", result)];
    let prompt = [user("q").pin(), group(turn("old")).priority(1), group(turn(""))];
    assert_eq!(stages(prompt), ["q|<a>|old|<a>|", "q|<a>|", "q"]);
}

#[test]
fn a_pin_keeps_what_it_cannot_stand_without() {
    let prompt = [
        assistant("aside").with([tool_call("a", "f", ""), tool_call("b", "f", "")]).priority(0),
        tool_result("a", chunk([text("r").pin(), text("s").keep_with("k")])),
        tool_result("b", "other"),
        user([text("linked").keep_with("k"), text("free")]),
    ];
    assert_eq!(stages(prompt.clone()).last().unwrap(), "<a>|r s|linked");
    let Err(RenderError::PinnedTooLarge { needed, room, parts, .. }) = shown(prompt, 9) else { panic!() };
    assert_eq!((needed, room), (10, 9));
    assert_eq!(parts, [("tree[3]".into(), 6), ("tree[1]".into(), 3), ("tree[0]".into(), 1)]);
}

#[test]
fn no_budget_gives_a_prompt_without_a_message() {
    let prompt = [system("rules").priority(9), user("a question")];
    for tokens in 0..20 {
        let expected = match tokens {
            ..10 => None,
            10..15 => Some("a question"),
            _ => Some("rules|a question"),
        };
        assert_eq!(shown(prompt.clone(), tokens).ok().as_deref(), expected);
    }
    assert!(matches!(shown([system("rules"), user(" ")], 99), Err(RenderError::NoMessage { .. })));
    assert!(matches!(shown(user(cache_breakpoint()), 99), Err(RenderError::NoMessage { .. })));
}

#[test]
fn a_breakpoint_protects_what_is_before_it_for_as_long_as_it_is_there() {
    let cached = || user("b").with(cache_breakpoint()).priority(5);
    let prompt = [user("a").priority(1), cached(), user("c").priority(3)];
    assert_eq!(stages(prompt.clone()), ["a|b|c", "a|b"]);
    let Err(RenderError::CachedTooLarge { path, .. }) = shown(prompt, 1) else { panic!() };
    assert_eq!(path, "tree[1].children[1]");
    assert_eq!(
        stages([user("a").priority(1), chunk(cached()).priority(2), user("c")]),
        ["a|b|c", "a|c", "c"]
    );
}

#[test]
fn reserved_room_goes_with_its_holder_or_by_its_own_priority() {
    let prompt = [reserve(4), user("old").with(reserve(2)).priority(1), user("new"), reserve(5).priority(2)];
    let sizes = |tokens| {
        render(prompt.clone(), &bare(tokens), &chars)
            .map(|rendered| (rendered.tokens(), rendered.reserved()))
            .ok()
    };
    assert_eq!([17, 16, 11, 6].map(sizes), [Some((6, 11)), Some((3, 9)), Some((3, 4)), None]);
}

#[test]
fn tools_and_the_reply_come_out_of_the_window() {
    let tool = Tool::new("f", "d", json!({}));
    let window = |tokens| Window::new(tokens, 50, [tool.clone()]);
    let rendered = render(user("hello"), &window(500), &chars).unwrap();
    let tool_len = rendered.to_openai("m")["tools"][0].to_string().len();
    assert_eq!(rendered.tokens(), tool_len + 3 + 4 + 5);
    assert!(render(user("hello"), &window(rendered.tokens() + 50), &chars).is_ok());
    assert!(render(user("hello"), &window(rendered.tokens() + 49), &chars).is_err());
    assert!(matches!(render(user("hello"), &window(60), &chars), Err(RenderError::NoRoom { reply: 50, .. })));
}

#[test]
fn each_provider_gets_its_own_json() {
    let prompt = [
        system("rules").with(cache_breakpoint()),
        user([text("see"), image("data:image/png;base64,AAAA", 85)]).speaker("ann"),
        assistant([tool_call("a", "f", r#"{"x":1}"#), cache_breakpoint()]),
        tool_result("a", ""),
        user("go on"),
    ];
    let rendered = render(prompt, &Window::new(900, 70, [Tool::new("f", "d", json!({}))]), &chars).unwrap();
    let call = json!({"id": "a", "type": "function", "function": {"name": "f", "arguments": r#"{"x":1}"#}});
    let picture = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
    let openai = json!({"model": "m", "max_completion_tokens": 70,
        "tools": [{"type": "function", "function": {"name": "f", "description": "d", "parameters": {}}}],
        "messages": [
            {"role": "system", "content": "rules"},
            {"role": "user", "name": "ann", "content": [{"type": "text", "text": "see"}, picture]},
            {"role": "assistant", "content": null, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": ""},
            {"role": "user", "content": "go on"}]});
    assert_eq!(rendered.to_openai("m"), openai);

    let mark = json!({"type": "ephemeral"});
    let source = json!({"type": "base64", "media_type": "image/png", "data": "AAAA"});
    let anthropic = json!({"model": "m", "max_tokens": 70,
        "tools": [{"name": "f", "description": "d", "input_schema": {}}],
        "system": [{"type": "text", "text": "rules", "cache_control": mark}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "see"}, {"type": "image", "source": source}]},
            {"role": "assistant", "content": [
                {"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}, "cache_control": mark}]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": []}, {"type": "text", "text": "go on"}]}]});
    assert_eq!(rendered.to_anthropic("m"), anthropic);
}

#[test]
fn anthropic_gets_the_last_four_breakpoints() {
    let prompt = Nodes::from_iter((0..6).map(|index| user(index.to_string()).with(cache_breakpoint())));
    let body = render(prompt, &bare(99), &chars).unwrap().to_anthropic("m");
    let marked = body["messages"][0]["content"]
        .as_array()
        .unwrap()
        .iter()
        .map(|block| block.get("cache_control").is_some());
    assert_eq!(Vec::from_iter(marked), [false, false, true, true, true, true]);
}

#[test]
fn a_wrong_tree_is_refused_with_the_place() {
    let cases = [
        (group("loose"), "tree[1].children[0]"),
        (user(group(user("x"))), "tree[1].children[0].children[0]"),
        (user(tool_call("a", "f", "")), "tree[1].children[0]"),
        (assistant(tool_call("a", "f", "")), "tree[1]"),
        (tool_result("a", "r"), "tree[1]"),
        (user(if_empty("", group(cache_breakpoint()))), "tree[1].children[0].alt[0].children[0]"),
        (user("x").priority(f64::NAN), "tree[1]"),
    ];
    for (node, expected) in cases {
        let Err(RenderError::Invalid { path, .. }) = shown([user("q"), node], 99) else {
            panic!("{expected}")
        };
        assert_eq!(path, expected);
    }
}

#[test]
fn depth_has_a_limit() {
    let nested = |depth, wrap: fn(Node<'static>) -> Node<'static>| {
        user((2..depth).fold(text("x"), |inner, _| wrap(inner)))
    };
    for wrap in [group, |inner| if_empty(inner, "none")] as [fn(Node<'static>) -> Node<'static>; 2] {
        assert_eq!(shown(nested(MAX_DEPTH, wrap), 9).unwrap(), "x");
        for depth in [MAX_DEPTH + 1, 200_000] {
            assert!(shown(nested(depth, wrap), 9).unwrap_err().to_string().contains("100 deep"));
        }
    }
}

#[test]
fn a_message_of_many_pieces_is_not_counted_once_for_each() {
    let pluralize = Cell::new(0);
    let counter = |text: &str| {
        pluralize.set(pluralize.get() + text.len());
        text.len()
    };
    let prompt = user(ascending(vec!["a line of some thirty characters"; 20_000]));
    assert_eq!(render(prompt, &bare(330_000), &counter).unwrap().tokens(), 329_999);
    assert!(pluralize.get() < 8 * 660_000, "{}", pluralize.get());
}
