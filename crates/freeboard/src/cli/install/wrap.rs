//! The edits that wrap a command, and those that take them back.

use freeboard_json::quote;

use crate::install::document::Node;
use crate::install::edit::{Edit, new_member, spacing_before};
use crate::install::{ConfigFile, Stdio};

/// What parts our words. The difference tells `unwrap` whether the list was there before.
const IN_A_NEW_LIST: &str = ", ";
const IN_AN_EMPTY_LIST: &str = ",";

/// Puts `program` and our `own` words before the server's.
pub(crate) fn wrap(file: &ConfigFile, server: &Stdio, program: &str, own: &[String]) -> Vec<Edit> {
    let (text, command) = (&file.text, &server.command);
    let mut words = Vec::from_iter(own.iter().map(String::as_str).chain(["--"]).map(quote));
    if command.items().is_some() {
        words.insert(0, quote(program));
        return vec![prepended(text, command, &words)];
    }
    words.push(text[command.span.clone()].into());
    let arguments = match &server.arguments {
        Some(list) => prepended(text, list, &words),
        None => {
            let (at, lead) = new_member(file, command, "args");
            (at..at, format!("{lead}[{}]", words.join(IN_A_NEW_LIST)))
        }
    };
    vec![(command.span.clone(), quote(program)), arguments]
}

/// Takes away what [`wrap`] added.
pub(crate) fn unwrap(file: &ConfigFile, server: &Stdio) -> Vec<Edit> {
    let (text, command) = (&file.text, &server.command);
    let Some(own_words) = server.own_words() else { return Vec::new() };
    // With its comma and the space after that, but not with a comment.
    let through = |last: &Node| {
        let after = &text[last.span.end..];
        text.len() - after.trim_start().strip_prefix(',').map_or(after, str::trim_start).len()
    };
    let Some((list, items)) = server.arguments.as_ref().and_then(|list| Some((list, list.items()?))) else {
        let words = command.items().unwrap_or_default();
        return vec![(words[0].span.start..through(&words[own_words - 1]), String::new())];
    };
    let (original, (at, lead)) = (&items[own_words - 1], new_member(file, command, "args"));
    let is_our_list = items.len() == own_words
        && text.get(at..list.span.start) == Some(&lead)
        && text[items[0].span.end..items[1].span.start] == *IN_A_NEW_LIST;
    let removed = if is_our_list { at..list.span.end } else { items[0].span.start..through(original) };
    vec![(command.span.clone(), text[original.span.clone()].into()), (removed, String::new())]
}

/// Spaced as the list's own items are.
fn prepended(text: &str, list: &Node, words: &[String]) -> Edit {
    let Some(first) = list.items().and_then(<[Node]>::first).map(|first| first.span.start) else {
        return (list.span.start + 1..list.span.start + 1, words.join(IN_AN_EMPTY_LIST));
    };
    let separator = format!(",{}", spacing_before(text, first));
    (first..first, words.join(&separator) + &separator)
}
