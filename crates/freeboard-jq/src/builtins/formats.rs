//! The formats, whose names start with `@`.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use freeboard_util::text::into_text;
use jaq_core::native::{Fun, bome};
use jaq_json::Num;

use super::{Data, function, one};
use crate::value::{Result, Value};

type Escapes = &'static [(char, &'static str)];

const CSV: Escapes = &[('"', "\"\"")];
const TSV: Escapes = &[('\\', "\\\\"), ('\t', "\\t"), ('\n', "\\n"), ('\r', "\\r")];
const HTML: Escapes = &[('<', "&lt;"), ('>', "&gt;"), ('&', "&amp;"), ('\'', "&apos;"), ('"', "&quot;")];

pub(super) fn all() -> Vec<Fun<Data>> {
    vec![
        function("@csv", 0, |call| bome(row(&call.1, ',', "\"", CSV))),
        function("@tsv", 0, |call| bome(row(&call.1, '\t', "", TSV))),
        function("@html", 0, |call| {
            let mut html = String::new();
            push_escaped(&call.1.to_text(), HTML, &mut html);
            one(html)
        }),
        function("@base64d", 0, |call| bome(decode_base64(&call.1))),
    ]
}

fn row(cells: &Value, separator: char, quote: &str, escapes: Escapes) -> Result {
    let mut row = String::new();
    for (index, cell) in cells.items()?.iter().enumerate() {
        if index > 0 {
            row.push(separator);
        }
        match cell {
            Value::Null => {}
            Value::Number(Num::Float(float)) if float.is_nan() => {}
            Value::Bool(_) | Value::Number(_) => row.push_str(&cell.to_text()),
            Value::String(text) => {
                row.push_str(quote);
                push_escaped(text, escapes, &mut row);
                row.push_str(quote);
            }
            Value::Array(_) | Value::Object(_) => return Err(cell.error("is not valid in a row")),
        }
    }
    Ok(row.into())
}

fn push_escaped(text: &str, escapes: Escapes, out: &mut String) {
    out.reserve(text.len());
    for character in text.chars() {
        match escapes.iter().find(|(special, _)| *special == character) {
            Some((_, escaped)) => out.push_str(escaped),
            None => out.push(character),
        }
    }
}

/// As in jq, the data ends at the first `=`, and need not be padded.
fn decode_base64(input: &Value) -> Result {
    const CONFIG: GeneralPurposeConfig = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    const LENIENT: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::STANDARD, CONFIG);
    let text = input.to_text();
    match LENIENT.decode(text.split('=').next().unwrap_or_default()) {
        Ok(bytes) => Ok(into_text(bytes.into()).into_owned().into()),
        Err(base64::DecodeError::InvalidLength(_)) => Err(input.error("trailing base64 byte found")),
        Err(_) => Err(input.error("is not valid base64 data")),
    }
}
