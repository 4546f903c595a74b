//! Decides whether a result fits, and makes its first view if it does not. Storage is the caller's to give.

use std::thread;

use freeboard_view::{CallSyntax, Document, Part, StorageStatus, TokenCount, View, ViewError, ViewOptions};

use crate::{Policy, ResultPart, TextResult, ToolResult};

/// From this size on, storing and counting on a second thread saves more than it costs.
const PARALLEL_LEN: usize = 128 << 10;

/// Stores the parts of one result, and says for each what became of it.
pub type StoreParts<'a> = &'a (dyn Fn(&[&[u8]]) -> Vec<StorageStatus> + Sync);

/// What the engine decided for a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CapOutcome {
    /// It fits, or its tool is exempt: the bytes that came in go out.
    Unchanged,
    /// A view goes out in its place.
    Capped(Capped),
}

/// The replacement for a result that was over its budget.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capped {
    /// What the model gets.
    pub view: View,
    /// The handle of the main part, if it was stored.
    pub handle: Option<String>,
    /// The length of the main part in bytes.
    pub main_len: usize,
}

/// Brings `result` within the budget of `policy`.
///
/// A store that fails does not fail this: the view then says that the rest was not kept.
pub fn cap(
    result: &impl ToolResult,
    policy: &Policy,
    call_syntax: &CallSyntax,
    store: StoreParts,
) -> Result<CapOutcome, ViewError> {
    let Some(oversized_field) = oversized_field(result, policy) else { return Ok(CapOutcome::Unchanged) };
    let parts = result.parts(oversized_field);
    if parts.is_empty() {
        return Ok(CapOutcome::Unchanged);
    }
    store_and_view(result, &parts, policy, call_syntax, store).map(CapOutcome::Capped)
}

fn oversized_field(result: &impl ToolResult, policy: &Policy) -> Option<usize> {
    if !result.is_complete() {
        return Some(0);
    }
    if policy.is_exempt {
        return None;
    }
    let budget = &policy.budget;
    result.fields(budget.max_len()).position(|field| !field.is_some_and(|texts| budget.holds(&texts)))
}

/// The second half of [`cap`], for content that has to shrink because the context window is full.
pub fn first_view(
    part: ResultPart,
    is_file_read: bool,
    policy: &Policy,
    call_syntax: &CallSyntax,
    store: StoreParts,
) -> Result<Capped, ViewError> {
    let result = TextResult::new(vec![part]).with_file_read(is_file_read);
    store_and_view(&result, &result.parts(0), policy, call_syntax, store)
}

/// `parts` are those of `result`, and there is at least one.
fn store_and_view(
    result: &impl ToolResult,
    parts: &[ResultPart],
    policy: &Policy,
    call_syntax: &CallSyntax,
    store: StoreParts,
) -> Result<Capped, ViewError> {
    let contents: Vec<&[u8]> = parts.iter().map(|part| &*part.bytes).collect();
    let document =
        |bytes| Document::new(bytes).with_status(result.status()).with_file_read(result.is_file_read());
    let mut documents: Vec<_> = contents.iter().copied().map(document).collect();
    let store_all = || policy.store_if_allowed(&contents, store);
    let store_and_count = || (store_all(), Some(TokenCount::of(contents[0], policy.budget.tokenizer())));
    let (statuses, token_count) = thread::scope(|scope| {
        let is_large = contents[0].len() >= PARALLEL_LEN;
        let helper =
            is_large.then(|| thread::Builder::new().spawn_scoped(scope, store_and_count).ok()).flatten();
        for document in &documents {
            document.analyze();
        }
        helper.and_then(|thread| thread.join().ok()).unwrap_or_else(|| (store_all(), None))
    });
    documents[0].set_token_count(token_count);
    let parts: Vec<_> = parts
        .iter()
        .zip(documents)
        .zip(statuses)
        .map(|((part, document), storage)| Part { label: part.label.clone(), document, storage })
        .collect();
    let measure = |view: &View| result.measure(view);
    let options = ViewOptions { budget: &policy.budget, call_syntax, measure: Some(&measure) };
    let view = freeboard_view::first_view(&parts[0], &parts[1..], &options)?;
    Ok(Capped { view, handle: parts[0].storage.handle().map(String::from), main_len: contents[0].len() })
}
