//! Adds an entry to a list or a table in a config file, and takes it out again byte for byte.
//!
//! A list or table that we had to create must go with its last entry, and one that was there and empty must stay.
//! So we write white space after the opening bracket of the first kind, and none in the second.

use freeboard_json::quote;
use serde_json::{Value, json};

use crate::install::document::{Node, NodeValue, ParseError};
use crate::install::edit::{spacing_before, without_member};
use crate::install::{ConfigFile, apply};

/// Why an entry cannot be added.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EntryError {
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error("{0} is not of the type that its client expects")]
    WrongType(String),
}

/// An item of a list, or with a key a member of a table.
pub(crate) struct Entry<'a> {
    pub(crate) key: Option<&'a str>,
    pub(crate) value: Value,
}

/// `file` with `entry` at the end of what `keys` lead to. What is missing on the way is created.
pub(crate) fn with_entry(file: &ConfigFile, keys: &[&str], entry: Entry) -> Result<ConfigFile, EntryError> {
    let root = file.parse()?;
    let depth = (0..=keys.len()).rev().find(|&depth| root.at(&keys[..depth]).is_some()).unwrap_or(0);
    let in_container = |entry: Entry| match entry.key {
        Some(key) => json!({key: entry.value}),
        None => json!([entry.value]),
    };
    let entry =
        keys[depth..].iter().rfold(entry, |inner, key| Entry { key: Some(key), value: in_container(inner) });
    if root.span.is_empty() {
        let text =
            if file.exists { in_container(entry).to_string() } else { format!("{:#}", in_container(entry)) };
        return Ok(file.with_text(format!("{}{text}\n", file.text)));
    }
    let container = root.at(&keys[..depth]).unwrap_or(&root);
    match (&container.value, entry.key) {
        (NodeValue::Table(_), Some(_)) | (NodeValue::List(_), None) => Ok(appended(file, container, &entry)),
        _ if depth == 0 => Err(EntryError::WrongType("its content".into())),
        _ => Err(EntryError::WrongType(keys[..depth].join("."))),
    }
}

/// `file` with `entry` at the end of `container`, spaced as the entries before it are.
pub(crate) fn appended(file: &ConfigFile, container: &Node, entry: &Entry) -> ConfigFile {
    let text = &file.text;
    let (at, comma, spacing) = match container.children().last() {
        Some(last) => (last.span.end, ",", spacing_before(text, last.key_at)),
        None => (container.span.start + 1, "", ""),
    };
    let pretty = format!("{:#}", entry.value);
    let value = if spacing.contains('\n') {
        pretty.replace('\n', spacing)
    } else {
        Vec::from_iter(pretty.lines().map(str::trim_start)).join(" ")
    };
    let key = entry.key.map(|key| format!("{}: ", quote(key))).unwrap_or_default();
    file.with_text(apply(text, vec![(at..at, format!("{comma}{spacing}{key}{value}"))]))
}

/// `file` without `entry`, nor what [`with_entry`] created for it. That may leave no text at all.
pub(crate) fn without_entry(file: &ConfigFile, root: &Node, entry: &Node) -> ConfigFile {
    let holds_entry = |node: &&Node| node.span.start <= entry.span.start && entry.span.end <= node.span.end;
    let mut path = Vec::from_iter(std::iter::successors(Some(root), |node| {
        node.children().find(holds_entry).filter(|_| node.span != entry.span)
    }));
    let was_created = |node: &Node| {
        node.children().count() == 1 && file.text[node.span.start + 1..].starts_with(char::is_whitespace)
    };
    let is_whole_file = file.text.trim().len() == root.span.len() && !file.path.is_symlink();
    while let [.., parent, _] = path[..]
        && was_created(parent)
        && (path.len() > 2 || is_whole_file)
    {
        path.pop();
    }
    file.with_text(match path[..] {
        [_, .., outermost] => apply(&file.text, vec![without_member(file, outermost)]),
        _ => String::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_come_out_again_in_either_order_and_leave_the_very_bytes() {
        let texts = [
            "",
            "{}",
            "{\n}\n",
            r#"{"a":{}}"#,
            r#"{"a": {"b": [ ]}}"#,
            "{\r\n\t\"a\": {\r\n\t\t\"b\": [\r\n\t\t\t1, // one\r\n\t\t],\r\n\t},\r\n}",
            "// mine\n{\n  \"z\": 1 /* last */\n}\n",
        ];
        for (text, order) in texts.iter().flat_map(|text| [(text, ["x", "y"]), (text, ["y", "x"])]) {
            let mut file = ConfigFile::missing("settings.json".as_ref()).with_text(text.to_string());
            for name in ["x", "y"] {
                file = with_entry(&file, &["a", "b"], Entry { key: None, value: json!({"name": name}) })
                    .unwrap();
            }
            for name in order {
                let root = file.parse().unwrap();
                let mut items = root.at(&["a", "b"]).unwrap().children();
                let item = items.find(|item| item.to_json() == json!({"name": name})).unwrap();
                file = without_entry(&file, &root, item);
            }
            assert_eq!(file.text, *text);
        }
    }
}
