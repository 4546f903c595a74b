//! The edits that wrap a command, and those that take them back.
//!
//! Uninstalling must restore a file byte for byte. A server that had no `args` and one that had `"args": []` have the
//! same words once wrapped, and a marker of ours would be one more argument or key that clients may reject. So the
//! difference is recorded in the white space between our words, which no client reads.

use freeboard_json::quote;

use crate::install::document::Node;
use crate::install::edit::{Edit, new_member, spacing_before};
use crate::install::{ConfigFile, Stdio};

/// Between our words in a list that [`wrap`] created, which [`unwrap`] removes whole.
const CREATED_LIST_SEPARATOR: &str = ", ";
/// Between our words in a list that was there and empty, which [`unwrap`] leaves in place.
const EMPTY_LIST_SEPARATOR: &str = ",";

/// Puts `program` and `wrapper_words` before the server's.
pub(crate) fn wrap(file: &ConfigFile, server: &Stdio, program: &str, wrapper_words: &[String]) -> Vec<Edit> {
    let text = &file.text;
    let command = &server.command;
    let mut words = Vec::from_iter(wrapper_words.iter().map(String::as_str).chain(["--"]).map(quote));
    if command.items().is_some() {
        words.insert(0, quote(program));
        return vec![prepend_items(text, command, &words)];
    }
    words.push(text[command.span.clone()].into());
    let arguments = match &server.arguments {
        Some(list) => prepend_items(text, list, &words),
        None => {
            let (at, lead) = new_member(file, command, "args");
            (at..at, format!("{lead}[{}]", words.join(CREATED_LIST_SEPARATOR)))
        }
    };
    vec![(command.span.clone(), quote(program)), arguments]
}

/// Takes away what [`wrap`] added.
pub(crate) fn unwrap(file: &ConfigFile, server: &Stdio) -> Vec<Edit> {
    let text = &file.text;
    let command = &server.command;
    let Some(wrapper_len) = server.wrapper_len() else { return Vec::new() };
    // The end of an item with its comma and the space after that, but not with a comment.
    let end_with_comma = |last: &Node| {
        let after = &text[last.span.end..];
        text.len() - after.trim_start().strip_prefix(',').map_or(after, str::trim_start).len()
    };
    let Some((list, items)) = server.arguments.as_ref().and_then(|list| Some((list, list.items()?))) else {
        let words = command.items().unwrap_or_default();
        return vec![(words[0].span.start..end_with_comma(&words[wrapper_len - 1]), String::new())];
    };
    let original = &items[wrapper_len - 1];
    let (at, lead) = new_member(file, command, "args");
    let was_list_created = items.len() == wrapper_len
        && text.get(at..list.span.start) == Some(&lead)
        && text[items[0].span.end..items[1].span.start] == *CREATED_LIST_SEPARATOR;
    let removed =
        if was_list_created { at..list.span.end } else { items[0].span.start..end_with_comma(original) };
    vec![(command.span.clone(), text[original.span.clone()].into()), (removed, String::new())]
}

/// Puts `words` at the start of `list`, spaced as the list's own items are.
fn prepend_items(text: &str, list: &Node, words: &[String]) -> Edit {
    let Some(first) = list.items().and_then(<[Node]>::first).map(|first| first.span.start) else {
        return (list.span.start + 1..list.span.start + 1, words.join(EMPTY_LIST_SEPARATOR));
    };
    let separator = format!(",{}", spacing_before(text, first));
    (first..first, words.join(&separator) + &separator)
}
