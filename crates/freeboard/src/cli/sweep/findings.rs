//! What is wrong with a result, judged by itself.

use std::borrow::Cow;
use std::sync::LazyLock;

use freeboard_json::{Cursor, Value, without_bom};
use freeboard_util::format::{thousands, truncate};
use freeboard_util::text::decode_lossy;
use regex::Regex;

use crate::sweep::row::{Finding, FindingKind};
use crate::sweep::{measure, validate};

pub(crate) fn of_result(
    result: Value,
    texts: &[Cow<str>],
    output_schema: &serde_json::Value,
    expected: &[String],
) -> Vec<Finding> {
    let structured = result.field("structuredContent");
    let structured_text = structured.map(|structured| decode_lossy(structured.raw()));
    let all = || texts.iter().chain(&structured_text);
    let missing = expected.iter().filter(|expected| !all().any(|text| text.contains(expected.as_str())));
    let mut findings =
        Vec::from_iter(missing.map(|missing| FindingKind::MissingExpected.finding(format!("{missing:?}"))));

    let unfinished = result.get("resultType").and_then(Value::text).filter(|kind| kind != "complete");
    if result.get("isError").is_some_and(|flag| flag.raw() == b"true") || unfinished.is_some() {
        let message = unfinished.map_or(texts.concat(), |kind| format!("it is not complete, but {kind}"));
        findings.push(FindingKind::Error.finding(truncate(message.trim(), 300)));
        return findings;
    }
    let is_text = |block: Value| measure::text_of(block).is_some();
    let has_only_text =
        structured.is_none() && result.get("content").into_iter().flat_map(Value::items).all(is_text);
    if has_only_text && texts.iter().all(|text| text.trim().is_empty()) {
        findings.push(FindingKind::Empty.finding("it has no content but white space"));
    }
    findings.extend(
        all().find_map(|text| suspicious(text)).map(|around| FindingKind::SuspiciousText.finding(around)),
    );
    let severed = texts.iter().find_map(|text| severed_at(text));
    findings.extend(severed.map(|at| {
        FindingKind::InvalidJson.finding(format!("it starts as JSON and breaks at byte {}", thousands(at)))
    }));
    if output_schema.is_object() {
        let error = structured
            .map_or(Some("it has an output schema and no structured content".into()), |structured| {
                validate::violations(output_schema.to_string().as_bytes(), structured.raw())
            });
        findings.extend(error.map(|error| FindingKind::SchemaMismatch.finding(error)));
    }
    findings
}

/// The words around the first place where JavaScript or Python has printed something in place of a value.
fn suspicious(text: &str) -> Option<String> {
    // Python's default for an object, and the rows or columns that pandas leaves out of a table or a series.
    static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
        let object = r"<[\w.<> ]+ at 0x[0-9a-fA-F]{6,}>";
        let elided = r"(?s)\s\.\.\. .*?(\[\d+ rows x \d+ columns\]|Length: \d+, dtype)|\s\.\.\.(\n|\\n).*?\[\d+ rows x \d+ columns\]";
        Regex::new(&format!("{object}|{elided}")).expect("it is tested")
    });
    let as_value = |word: &str| {
        text.match_indices(word)
            .find(|(at, _)| is_value(&text[..*at], &text[at + word.len()..]))
            .map(|(at, _)| at)
    };
    let at = text
        .find("[object Object]")
        .or_else(|| PYTHON.find(text).map(|found| found.start()))
        .or_else(|| ["undefined", "NaN", "nan"].into_iter().find_map(as_value))?;
    Some(
        text[text.floor_char_boundary(at.saturating_sub(30))..text.ceil_char_boundary(at + 40)].trim().into(),
    )
}

/// Whether a word between `before` and `after` stands alone where a value would, and is not part of a sentence or
/// of code.
fn is_value(before: &str, after: &str) -> bool {
    static OPENS: LazyLock<Regex> = LazyLock::new(|| {
        let opening = r#"(^\s*([-*#]+ |\d+\. )?|[:/\[$>\t]|^\|.*\||^\||  |[^=!]= ?|,|\b(?i:found|of|for|showing|total)|\w \()[ "'*]*$"#;
        Regex::new(opening).expect("it is tested")
    });
    static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
        let ending = r#"^[ "'*]*($|[,;:)\]}|/&(\[<\t]|\.( |$)|- |-NaN|undefined|NaN|(ms|s|[kKMG]B|results?|items?|of \d+)\b)|^  "#;
        Regex::new(ending).expect("it is tested")
    });
    // In JSON text, a line ends with an escape.
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(400))..];
    let after = &after[..after.floor_char_boundary(100)];
    let (earlier, line) = before.rsplit_once('\n').or(before.rsplit_once("\\n")).unwrap_or(("", before));
    let rest = after.split(['\n', '\r']).next().and_then(|rest| rest.split("\\n").next()).unwrap_or_default();
    let is_code = line.matches('`').count() % 2 == 1
        || line.ends_with("null/")
        || (line.ends_with(", ") && !rest.starts_with([']', '}']))
        || (line.ends_with([':', ',', '=']) && !line.contains('"') && rest.starts_with([';', ')']));
    let is_wrapped = line.is_empty() && rest.starts_with('.') && earlier.ends_with(char::is_alphabetic);
    let is_measure = rest.starts_with(['%', '°']) && !line.ends_with(char::is_alphanumeric);
    !is_code && !is_wrapped && (is_measure || (OPENS.is_match(line) && CLOSES.is_match(rest)))
}

/// Where JSON or JSON Lines, which may come after a line of words or a fence, breaks off within a value.
fn severed_at(text: &str) -> Option<usize> {
    let bytes = without_bom(text.as_bytes());
    let mut starts = (0..bytes.len().min(1000)).filter(|&at| at == 0 || bytes[at - 1] == b'\n').take(4);
    let mut start = starts.find(|&at| matches!(bytes[at..].trim_ascii_start(), [b'{' | b'[', ..]))?;
    loop {
        let rest = &bytes[start..];
        let opening = Vec::from_iter(rest.iter().filter(|byte| !byte.is_ascii_whitespace()).take(2).copied());
        let is_record = matches!(opening[..], [b'{', b'"'] | [b'[', b'{' | b'"']);
        let mut cursor = Cursor::new(rest);
        match cursor.value() {
            Ok(_) if is_record => start += cursor.position(),
            // What only looks like JSON, such as a link, a log line or Python's dictionaries, closes its brackets.
            Err(error) if opening.first() == Some(&b'[') || is_record => {
                let count = |marks: &[u8]| rest.iter().filter(|byte| marks.contains(byte)).count();
                let is_open =
                    error.offset >= rest.trim_ascii_end().len() || (is_record && count(b"[{") > count(b"]}"));
                return is_open.then_some(start + error.offset);
            }
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_value_is_told_from_a_word_in_prose() {
        let values = [
            "Owner: undefined",
            r#"{"a":"undefined"}"#,
            "| x | NaN |",
            "- **undefined** (id 4)",
            "/users/undefined/x",
            "up NaN% today",
            "id=undefined&b",
            "took: NaN ms",
            "1. **undefined** (R-1)",
            "Name: undefined - Homo sapiens",
            "Found undefined results",
            "Page 1 of NaN",
            "Date: NaN-NaN-NaN",
            "p = NaN",
            "<td>undefined</td>",
            "a\tundefined\tb",
            "Owner: <shop.models.User object at 0x7f3a2c1b9d50>",
            "[<generator object rows at 0x10a2b3c40>]",
            "{'price': nan, 'id': 4}",
            "Mean: nan",
            "0    1  ...  9\n..  ..  ... ..\n\n[900 rows x 40 columns]",
            "1     7\n     ... \n899   3\nName: n, Length: 900, dtype: int64",
        ];
        assert_eq!(values.map(|text| suspicious(text).is_some()), [true; 22]);
        let prose = [
            "It is undefined.",
            "Note: undefined behaviour",
            "null, undefined, or 0",
            "if (x === undefined)",
            "isNaN(x)",
            "NaN is not a number",
            "undefined symbols: 3",
            "type Name = string | undefined",
            "It will be `undefined`.",
            "call(undefined, 1)",
            "The result is\nundefined.",
            "Fruit: banana, finance: nano",
            "Wait ... it has [3 rows]",
            "0  1\n1  2\n\n[2 rows x 1 columns]",
        ];
        assert_eq!(prose.map(suspicious), [const { None }; 14]);
    }

    #[test]
    fn only_json_that_breaks_within_a_value_is_severed() {
        assert_eq!(["[1, 2, 3", "Results:\n```json\n[{\"a\": 1\n```"].map(severed_at), [Some(8), Some(26)]);
        assert_eq!(
            [r#"{"a": [1, 2"#, "{\"a\":1}\n{\"a\":", r#"[{"a": 1}, ... (more)"#].map(severed_at),
            [Some(11), Some(13), Some(11)]
        );
        assert_eq!(
            [
                "[{'a': 1}]",
                "[\"a\" b](c)",
                "[12:00] up",
                "[a](b)",
                "{\"a\":1}\n{\"a\":2}\n",
                "{\"a\":1} is all",
                "{name}",
                ""
            ]
            .map(severed_at),
            [None; 8]
        );
    }
}
