//! A render from start to end.

use freeboard_tokens::Counter;

use crate::tree::{EntryId, EntryKind, ROOT, State, Tree, sum};
use crate::{Dropped, Nodes, Reason, RenderError, Rendered, Role, Window, assembly, pruning, sizing, wire};

/// Sizes `prompt`, then prunes it until it fits `window` beside the tools and the reply.
///
/// Takes time in proportion to `n log n` for `n` nodes. To render one prompt for several windows, clone it.
pub fn render<'a>(
    prompt: impl Into<Nodes<'a>>,
    window: &Window,
    counter: &'a impl Counter,
) -> Result<Rendered, RenderError> {
    render_nodes(prompt.into(), window, counter)
}

fn render_nodes<'a>(
    prompt: Nodes<'a>,
    window: &Window,
    counter: &'a dyn Counter,
) -> Result<Rendered, RenderError> {
    let tools = window.tools.iter().map(|tool| counter.count(&wire::openai_tool(tool).to_string()));
    let tools = sum(tools.chain([window.overhead.request]));
    let reply = window.reply;
    let room = window.tokens.checked_sub(sum([tools, reply]));
    let room = room.ok_or(RenderError::NoRoom { window: window.tokens, reply, tools })?;

    let mut tree = Tree::new(counter, window.overhead);
    let limits = sizing::size(&mut tree, prompt, room)?;
    let used = pruning::prune(&mut tree, &limits, room)?;

    let messages = assembly::messages(&tree, ROOT);
    if messages.iter().all(|message| message.role == Role::System) {
        return Err(RenderError::NoMessage { room });
    }
    let reserves = tree.shown(ROOT).filter(|&id| matches!(tree[id].kind, EntryKind::Reserve { .. }));
    let reserved = sum(reserves.map(|id| tree.own_tokens(id)));
    let mut dropped = Vec::new();
    list_dropped(&tree, ROOT, &mut dropped);
    Ok(Rendered {
        messages,
        tokens: tools + used.saturating_sub(reserved),
        reserved,
        dropped,
        window: window.clone(),
    })
}

fn list_dropped(tree: &Tree, id: EntryId, dropped: &mut Vec<Dropped>) {
    let (named, tokens, reason) = match (tree[id].state, &tree[id].kind) {
        (State::Waiting, _) => return,
        (State::Dropped(reason), _) => (id, whole_tokens(tree, id), reason),
        (_, EntryKind::Text { whole, kept, .. }) if *kept < whole.len() => {
            (tree[id].parent.unwrap_or(id), tree.counter.count(&whole[*kept..]), Reason::Shortened)
        }
        _ => {
            for &child in &tree[id].children {
                list_dropped(tree, child, dropped);
            }
            return;
        }
    };
    dropped.push(Dropped { path: tree.path(named), label: tree[named].label.clone(), tokens, reason });
}

/// What `id` would take if nothing in it were pruned.
fn whole_tokens(tree: &Tree, id: EntryId) -> usize {
    let entry = &tree[id];
    let own_tokens = match &entry.kind {
        EntryKind::Text { whole, kept, .. } if *kept < whole.len() => tree.counter.count(whole),
        _ => tree.own_tokens(id),
    };
    let shown_at_first = if matches!(entry.kind, EntryKind::First { .. }) { 1 } else { usize::MAX };
    sum(entry
        .children
        .iter()
        .take(shown_at_first)
        .map(|&child| whole_tokens(tree, child))
        .chain([own_tokens]))
}
