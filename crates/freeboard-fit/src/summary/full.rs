//! The first way to ask: the real messages as they were last sent, so that the provider's cache serves them.

use freeboard_json::{Splice, quote};
use freeboard_prompt::{Window, opaque, render, reserve, user};

use super::{Scribe, instruction};
use crate::adapters::{self, blocks, field, gemini, marker_of, nested, number, word};
use crate::conversation::{Conversation, Kind, Role};
use crate::cut::Cut;
use crate::{Api, write};

/// One summary is wanted, whole and now. None of these affects a cache.
const LEFT_OUT: [&str; 6] = ["stream", "stream_options", "background", "n", "stop", "stop_sequences"];

/// `None` if it does not fit, or could not give a summary of all before `end`.
pub(super) fn request(scribe: &Scribe, sent: &Cut, end: usize, max_tokens: usize) -> Option<Vec<u8>> {
    let (scales, conversation) = (scribe.scales, scribe.scales.conversation);
    let has_unread_turns =
        sent.gap.as_ref().is_some_and(|gap| gap.summary.as_ref().is_none_or(|it| it.end < gap.end));
    // A summary is stored, so it must not be told what may not be.
    let has_unstored = conversation.pieces(0..end).any(|(_, it)| !scribe.fitter.may_store(it));
    if has_unread_turns
        || forbids_prose(conversation)
        || has_unstored
        || scribe.meter.model.family() != scales.meter.model.family()
    {
        return None;
    }
    // A system message just before the instruction would be out of its place.
    let end = conversation.items[..end].iter().rposition(|item| item.role != Role::System)? + 1;
    let (sizes, cost) = scales.weigh_until(sent, end);
    let all_tools: usize = conversation.tools.iter().map(|tool| scales.meter.tool(tool)).sum();
    let in_its_tokens = |tokens: usize| {
        (tokens as f64 * (scribe.meter.rates.ratio / scales.meter.rates.ratio).max(1.0)).ceil() as usize
    };

    let thinking = nested(conversation.root, &["thinking", "budget_tokens"]).and_then(number).unwrap_or(0);
    let reply = thinking.saturating_add(max_tokens);
    let (room, words) = (scribe.room(&scribe.window, reply)?, instruction(max_tokens));
    let history = opaque(serde_json::Value::Null, in_its_tokens(sizes.loaded() - sizes.tools));
    let prompt = [reserve(in_its_tokens(all_tools)), user(history).pin(), user(words.as_str()).pin()];
    let window = Window::new(room, 0, []).message_overhead(scribe.meter.rates.per_item);
    let rendered = render(prompt, &window, &|text: &str| scribe.meter.text(text)).ok()?;

    // Anthropic looks for a cached prefix only from a marker backwards.
    let later = conversation.items[end..].iter().flat_map(|item| blocks(item.content)).map(marker_of);
    let marker = later.filter(|marker| !marker.is_empty()).last().unwrap_or_default();
    let mut items = write::items(conversation, sent, end);
    items.push(
        adapters::user_message(conversation.api, &rendered.messages().last()?.text(), &marker)
            .into_bytes()
            .into(),
    );

    let (root, mut splice) = (conversation.root, Splice::new(conversation.root));
    let left_out = Vec::from_iter(LEFT_OUT.iter().filter_map(|key| Some(root.get(key)?.span())));
    splice.retain(root, |value| !left_out.contains(&value.span()));
    splice.replace(conversation.list, write::array(&items));
    root.get("model").inspect(|&model| splice.replace(model, quote(scribe.model)));
    let limit = scribe.reply_limit(&scribe.window, rendered.tokens() + rendered.reserved(), reply);
    set_reply_limit(conversation, scribe, limit, &mut splice);
    let body = splice.finish();
    let is_within = |amount: usize, limit: Option<usize>| limit.is_none_or(|limit| amount <= limit);
    (is_within(body.len(), scribe.window.bytes) && is_within(cost.images, scribe.window.images))
        .then_some(body)
}

/// Whether the request forces a reply in JSON, or a tool call.
fn forbids_prose(conversation: &Conversation) -> bool {
    let root = conversation.root;
    let choice = field(root, "tool_choice").map(|choice| choice.text().unwrap_or(word(choice, "type")));
    let gemini_sets = |keys: &[&str], setting: &str| {
        let own = keys.iter().try_fold(root, |object, key| gemini::get(object, key));
        own.and_then(|own| own.text()).is_some_and(|own| own.eq_ignore_ascii_case(setting))
    };
    conversation.preamble.iter().any(|piece| matches!(piece.kind, Kind::Fixed))
        || choice.is_some_and(|choice| ["required", "any", "tool", "function", "custom"].contains(&&*choice))
        || gemini_sets(&["toolConfig", "functionCallingConfig", "mode"], "any")
        || gemini_sets(&["generationConfig", "responseMimeType"], "application/json")
}

fn set_reply_limit<'a>(
    conversation: &Conversation<'a>,
    scribe: &Scribe,
    limit: usize,
    splice: &mut Splice<'a>,
) {
    let (root, key) = (conversation.root, adapters::reply_key(conversation.api, &scribe.meter.model));
    match (conversation.reply_limit, gemini::get(root, "generationConfig")) {
        (Some(old), _) => splice.replace(old, limit.to_string()),
        (None, Some(config)) if config.kind() == freeboard_json::Kind::Object => {
            splice.set(config, key, limit.to_string())
        }
        (None, _) if conversation.api == Api::Gemini => {
            splice.set(root, "generationConfig", format!(r#"{{"{key}":{limit}}}"#))
        }
        (None, _) => splice.set(root, key, limit.to_string()),
    }
}
