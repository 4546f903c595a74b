//! The first way to ask: the real messages as they were last sent, so that the provider's cache serves them.

use freeboard_json::{Splice, array};
use freeboard_prompt::{opaque, render, reserve, user};

use super::job::{SummaryJob, instruction};
use crate::conversation::{PieceKind, Role};
use crate::cut::Cut;
use crate::json::blocks;
use crate::providers::cache_marker;
use crate::write;

/// The body of the request. `None` if it does not fit, or could not give a summary of all before `end`.
pub(super) fn request(job: &SummaryJob, sent: &Cut, end: usize, max_tokens: usize) -> Option<Vec<u8>> {
    if !can_replay(job, sent, end) {
        return None;
    }
    let SummaryJob { sizer, model, .. } = job;
    let conversation = sizer.conversation;
    let provider = sizer.api.provider();
    // A system message just before the instruction would be out of its place.
    let end = conversation.items[..end].iter().rposition(|item| item.role != Role::System)? + 1;
    let (sizes, cost) = sizer.measure_until(sent, end);
    let all_tools: usize = conversation.tools.iter().map(|tool| sizer.estimator.tool(tool)).sum();
    let ratio = (model.estimator.rates.ratio / sizer.estimator.rates.ratio).max(1.0);
    let converted = |tokens: usize| (tokens as f64 * ratio).ceil() as usize;

    let reply_tokens = provider.thinking_budget(conversation.root).saturating_add(max_tokens);
    let history = opaque(serde_json::Value::Null, converted(sizes.loaded() - sizes.tools));
    let prompt = [reserve(converted(all_tools)), user(history).pin(), user(instruction(max_tokens)).pin()];
    let window = job.prompt_window(job.max_prompt(&model.window, reply_tokens)?);
    let rendered = render(prompt, &window, &|text: &str| model.estimator.text(text)).ok()?;

    // A provider looks for a cached prefix only from a marker backwards.
    let later_blocks = conversation.items[end..].iter().flat_map(|item| blocks(item.content));
    let marker = later_blocks.filter_map(cache_marker).last();
    let instruction = provider.user_message(&rendered.messages().last()?.text(), marker.as_deref());
    let mut layout = write::lay_out(provider, conversation, sent, end);
    layout.push_instruction(instruction);
    let items = layout.finish().into_iter().map(|(message, _)| message);

    let mut splice = Splice::new(conversation.root);
    provider.redirect_for_summary(conversation.root, model.name, &mut splice);
    splice.replace(conversation.list, array(items));
    let limit = job.reply_limit(&model.window, rendered.tokens() + rendered.reserved(), reply_tokens);
    match conversation.reply_limit {
        Some(old) => splice.replace(old, limit.to_string()),
        None => provider.add_reply_limit(conversation.root, &model.estimator.model, limit, &mut splice),
    }
    let body = splice.finish();
    let is_within = |amount: usize, limit: Option<usize>| limit.is_none_or(|limit| amount <= limit);
    (is_within(body.len(), model.window.bytes) && is_within(cost.images, model.window.images)).then_some(body)
}

fn can_replay(job: &SummaryJob, sent: &Cut, end: usize) -> bool {
    let conversation = job.sizer.conversation;
    let is_all_covered = sent
        .dropped_turns
        .as_ref()
        .is_none_or(|dropped| dropped.summary.as_ref().is_some_and(|summary| summary.end >= dropped.end));
    let has_reply_schema = conversation.preamble.iter().any(|piece| matches!(piece.kind, PieceKind::Fixed));
    is_all_covered
        && !has_reply_schema
        && !job.sizer.api.provider().forbids_prose(conversation.root)
        && job.model.estimator.model.family() == job.sizer.estimator.model.family()
        // A summary is stored, so its model must not be told what may not be.
        && conversation.pieces(0..end).all(|(_, piece)| job.settings.may_store(piece))
}
