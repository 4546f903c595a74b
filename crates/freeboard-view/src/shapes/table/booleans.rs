//! Columns of `True` and `False`. They are text, and jq takes any text for true.

use freeboard_json::quote;
use regex::Regex;

use super::Table;

/// The words for true and for false.
const SPELLINGS: [[&str; 2]; 4] = [["true", "false"], ["yes", "no"], ["t", "f"], ["y", "n"]];

/// How one filter sees such columns.
#[derive(Default)]
pub(super) struct Booleans {
    /// The columns that it tests as booleans, and so is given as booleans.
    pub(super) columns: Vec<usize>,
    pub(super) notes: String,
}

/// The JSON for a cell of such a column.
pub(super) fn written(cell: &[u8]) -> &'static [u8] {
    match cell.trim_ascii().first() {
        None => b"null",
        Some(b't' | b'T' | b'y' | b'Y') => b"true",
        Some(_) => b"false",
    }
}

impl Table<'_> {
    pub(super) fn booleans_for(&self, filter: &str) -> Booleans {
        let mut booleans = Booleans::default();
        for (index, name) in self.layout.names.iter().enumerate().filter(|(_, name)| filter.contains(*name)) {
            let Some(values) = self.boolean_values(index) else { continue };
            let key = format!(r#"\.(?:{}\b|\[?{}\]?)\??"#, regex::escape(name), regex::escape(&quote(name)));
            let has = |pattern: &str| Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(filter));
            let as_text = format!(
                r#"{key}\s*(?:[!=]=\s*"|\|\s*(?:ascii_|test|tostring|startswith|IN))|"\s*[!=]=\s*{key}"#
            );
            let as_boolean = format!(
                r"(?x) (?:\b(?:select|any|all)\s*\( | \b(?:if|elif|and|or)\b | ;) [\s(]* {key} \s* (?:\) | then\b | and\b | or\b)
                | {key} \s* (?:[!=]=\s*(?:true|false)\b | \|\s*not\b | and\b | or\b) | \b(?:true|false)\s*[!=]=\s*{key}"
            );
            let as_boolean = as_boolean.replace(&key, &format!("(?-x:{key})"));
            let is_spelt_right = values.iter().any(|value| filter.contains(value));
            let name = quote(name);
            let values = values.join(" and ");
            match (has(&as_boolean), has(&as_text)) {
                (true, false) => {
                    booleans.columns.push(index);
                    booleans.notes +=
                        &format!("The column {name} holds {values}, which this filter saw as booleans.\n");
                }
                (false, true) if is_spelt_right => {}
                _ if has(&key) => {
                    booleans.notes += &format!(
                        "The column {name} holds the strings {values}. Compare with those: any string is true to jq.\n"
                    );
                }
                _ => {}
            }
        }
        booleans
    }

    /// The values of a column as JSON, if they are all words for true and false.
    fn boolean_values(&self, index: usize) -> Option<Vec<&str>> {
        let distinct = &self.columns[index].distinct;
        let values = distinct.by_count().into_iter().map(|(value, _)| str::from_utf8(value).ok());
        let values: Vec<&str> = values.collect::<Option<_>>()?;
        let is_one_of = |words: &[&str; 2], value: &str| {
            words.iter().any(|word| value.trim_matches(['"', ' ']).eq_ignore_ascii_case(word))
        };
        let is_boolean = SPELLINGS.iter().any(|words| values.iter().all(|value| is_one_of(words, value)));
        (is_boolean && !values.is_empty() && !distinct.overflowed).then_some(values)
    }
}
