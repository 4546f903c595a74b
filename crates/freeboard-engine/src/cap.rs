//! Decides whether a result fits, and makes its first view if it does not. Storage is the caller's to give.

use std::thread;

use freeboard_view::{
    CallSyntax, Document, Measure, Part, RunStatus, StorageStatus, View, ViewError, ViewOptions,
};

use crate::{Policy, ResultPart, ToolResult};

/// From this size on, storing on a second thread saves more than it costs.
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
    let Some((main, others)) = parts.split_first() else { return Ok(CapOutcome::Unchanged) };
    let measure = |view: &View| result.measure(view);
    store_and_view(main, others, result.status(), policy, call_syntax, store, Some(&measure))
        .map(CapOutcome::Capped)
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
    part: &ResultPart,
    policy: &Policy,
    call_syntax: &CallSyntax,
    store: StoreParts,
) -> Result<Capped, ViewError> {
    store_and_view(part, &[], None, policy, call_syntax, store, None)
}

fn store_and_view(
    main: &ResultPart,
    others: &[ResultPart],
    status: Option<RunStatus>,
    policy: &Policy,
    call_syntax: &CallSyntax,
    store: StoreParts,
    measure: Option<Measure>,
) -> Result<Capped, ViewError> {
    let all_parts = || std::iter::once(main).chain(others);
    let contents: Vec<&[u8]> = all_parts().map(|part| &*part.bytes).collect();
    let documents: Vec<_> = contents.iter().map(|bytes| Document::new(bytes).with_status(status)).collect();
    let store_all = || policy.store_if_allowed(&contents, store);
    let statuses = thread::scope(|scope| {
        let is_large = main.bytes.len() >= PARALLEL_LEN;
        let storing = is_large.then(|| thread::Builder::new().spawn_scoped(scope, store_all).ok()).flatten();
        for document in &documents {
            document.analyze();
        }
        storing.and_then(|thread| thread.join().ok()).unwrap_or_else(store_all)
    });
    let parts: Vec<_> = all_parts()
        .zip(documents)
        .zip(statuses)
        .map(|((part, document), storage)| Part { label: part.label.clone(), document, storage })
        .collect();
    let options = ViewOptions { budget: &policy.budget, call_syntax, measure };
    let view = freeboard_view::first_view(&parts[0], &parts[1..], &options)?;
    Ok(Capped { view, handle: parts[0].storage.handle().map(String::from) })
}
