//! Plain paths such as `.items[3].name`: reading, following and writing them.

use std::borrow::Cow;

use freeboard_json::{Cursor, Kind, Value, compact, unescape};
use freeboard_util::text::{decode_lossy, into_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step<'a> {
    /// Still escaped.
    Key(&'a [u8]),
    /// From the end if it is negative.
    Index(i64),
    /// `[]`
    Each,
}

/// The steps of `filter`, if it is one path to one value and no more.
pub(crate) fn plain(filter: &str) -> Option<Vec<Step<'_>>> {
    let (steps, rest) = leading(filter)?;
    (rest.trim().is_empty() && !steps.contains(&Step::Each)).then_some(steps)
}

/// The path that `filter` starts with, and what follows it.
pub(crate) fn leading(filter: &str) -> Option<(Vec<Step<'_>>, &str)> {
    let mut steps = Vec::new();
    let mut rest = filter.trim_start();
    if !rest.starts_with('.') {
        return None;
    }
    while let Some((step, after)) = first_step(rest) {
        steps.push(step);
        rest = after;
    }
    let rest = if steps.is_empty() { &rest[1..] } else { rest };
    Some((steps, rest))
}

fn first_step(text: &str) -> Option<(Step<'_>, &str)> {
    let after_dot = text.strip_prefix('.');
    if let Some(inside) = after_dot.unwrap_or(text).strip_prefix('[') {
        let inside = inside.trim_start();
        let (step, rest) = quoted_key(inside).or_else(|| {
            let (number, rest) = inside.split_at(inside.find(|c: char| c != '-' && !c.is_ascii_digit())?);
            Some((if number.is_empty() { Step::Each } else { Step::Index(number.parse().ok()?) }, rest))
        })?;
        return Some((step, rest.trim_start().strip_prefix(']')?));
    }
    let text = after_dot?;
    let name = identifier(text.as_bytes());
    if name.is_empty() { quoted_key(text) } else { Some((Step::Key(name), &text[name.len()..])) }
}

fn quoted_key(text: &str) -> Option<(Step<'_>, &str)> {
    let key = Cursor::new(text.as_bytes()).string().ok().filter(|_| text.starts_with('"'))?;
    Some((Step::Key(key), &text[key.len() + 2..]))
}

/// The name that `text` starts with; may be empty.
pub(crate) fn identifier(text: &[u8]) -> &[u8] {
    let len = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    if text.first().is_some_and(u8::is_ascii_digit) { &[] } else { &text[..len] }
}

pub(crate) fn follow<'a>(root: Value<'a>, steps: &[Step]) -> Option<Value<'a>> {
    steps.iter().try_fold(root, |value, step| step.take(value))
}

impl Step<'_> {
    /// The one value that this step leads to from `value`.
    pub(crate) fn take(self, value: Value) -> Option<Value> {
        match self {
            Self::Key(key) => {
                // A key that is not UTF-8 is shown with U+FFFD, and so is asked for with that.
                let key = unescape(key);
                let shown = |own| into_text(unescape(own));
                value
                    .get(&key)
                    .or_else(|| Some(value.members().find(|(own, _)| shown(own).as_bytes() == &*key)?.1))
            }
            Self::Index(index) if value.kind() == Kind::Array => {
                let from_start =
                    if index < 0 { index.checked_add(value.items().count() as i64)? } else { index };
                value.item(usize::try_from(from_start).ok()?)
            }
            Self::Index(_) | Self::Each => None,
        }
    }

    /// As it follows another step.
    pub(crate) fn written(self) -> String {
        /// No path with a longer key would fit a notice, and writing it out could take gigabytes.
        const MAX_KEY_LEN: usize = 4096;
        match self {
            Self::Key(key) if key.len() > MAX_KEY_LEN => {
                format!("[\"{}…\"]", decode_lossy(&key[..MAX_KEY_LEN]))
            }
            Self::Key(key) if !key.is_empty() && identifier(key) == key => {
                format!(".{}", decode_lossy(key))
            }
            // A bar would end a cell of the map's table.
            Self::Key(key) => format!("[{}]", compact(&[b"\"", key, b"\""].concat()).replace('|', "\\u007c")),
            Self::Index(index) => format!("[{index}]"),
            Self::Each => "[]".into(),
        }
    }
}

pub(crate) fn written(steps: &[Step]) -> String {
    steps.iter().map(|step| step.written()).collect()
}

/// Written steps as a filter, which has to start with a dot.
pub(crate) fn as_filter(steps: &str) -> Cow<'_, str> {
    if steps.starts_with('.') { steps.into() } else { format!(".{steps}").into() }
}

/// The filter for `key`, still escaped, below the filter `path`; without a key, for each entry.
pub fn path_below(path: &str, key: Option<&[u8]>) -> String {
    as_filter(&format!("{path}{}", key.map_or(Step::Each, Step::Key).written())).into_owned()
}

/// What chose the value that is being shown. Paths within that value follow it.
#[derive(Clone, Debug, Default)]
pub(crate) struct BasePath {
    /// A filter that is more than a path.
    filter: Option<String>,
    /// Written steps, after the filter if there is one.
    steps: String,
}

impl BasePath {
    pub(crate) fn path(steps: &[Step]) -> Self {
        Self { filter: None, steps: written(steps) }
    }

    pub(crate) fn filter(filter: &str) -> Self {
        // A comment would swallow what is put after it.
        let ending = if filter.contains('#') { "\n" } else { "" };
        Self { filter: Some(format!("{}{ending}", filter.trim())), steps: String::new() }
    }

    /// The array of all outputs of `filter`.
    pub(crate) fn all_of(filter: &str) -> Self {
        Self { filter: Self::filter(filter).filter.map(|filter| format!("[{filter}]")), steps: String::new() }
    }

    pub(crate) fn then(&self, step: Step) -> Self {
        Self { filter: self.filter.clone(), steps: format!("{}{}", self.steps, step.written()) }
    }

    /// The path to show for `steps` below the base. It leaves out a filter, which may be long.
    pub(crate) fn shown(&self, steps: &str) -> String {
        as_filter(&format!("{}{steps}", self.steps)).into_owned()
    }

    /// The whole filter that leads to `steps` below the base.
    pub(crate) fn leading_to(&self, steps: &str) -> String {
        match (&self.filter, self.shown(steps)) {
            (Some(filter), path) if path == "." => filter.clone(),
            (Some(filter), path) => format!("{filter} | {path}"),
            (None, path) => path,
        }
    }

    /// Whether shown paths need a filter before them.
    pub(crate) fn is_filtered(&self) -> bool {
        self.filter.is_some()
    }
}
