//! The one place where bytes become text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

/// Decodes UTF-8, with U+FFFD for invalid bytes. Valid text is not copied.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode_without_bom_handling(bytes).0
}

/// [`decode_lossy`] for bytes that may be owned, whose buffer is then reused.
pub fn into_text(bytes: Cow<'_, [u8]>) -> Cow<'_, str> {
    match bytes {
        Cow::Borrowed(bytes) => decode_lossy(bytes),
        Cow::Owned(bytes) => {
            String::from_utf8(bytes).unwrap_or_else(|error| decode_lossy(error.as_bytes()).into()).into()
        }
    }
}

/// Decodes UTF-16. `None` unless `bytes` start with its byte-order mark and are valid.
pub fn decode_utf16(bytes: &[u8]) -> Option<String> {
    let (encoding, bom_len) = Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding != UTF_8)?;
    encoding.decode_without_bom_handling_and_without_replacement(&bytes[bom_len..]).map(Cow::into_owned)
}

/// Decodes a table's cell: as UTF-8 if it is valid, and else as Windows-1252, which spreadsheets on Windows write.
pub fn decode_or_windows_1252(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::Borrowed)
}

/// Whether `bytes` are valid UTF-8.
pub fn is_utf8(bytes: &[u8]) -> bool {
    simdutf8::basic::from_utf8(bytes).is_ok()
}

/// The nearest offset at or before `at` that does not split a character.
pub fn char_start(bytes: &[u8], at: usize) -> usize {
    let at = at.min(bytes.len());
    let is_start = |&offset: &usize| bytes.get(offset).is_none_or(|byte| byte & 0xc0 != 0x80);
    (at.saturating_sub(3)..=at).rev().find(is_start).unwrap_or(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_utf8_is_replaced_and_a_byte_order_mark_is_kept() {
        assert_eq!(decode_lossy(b"\xef\xbb\xbfa\xff\xe2\x82b"), "\u{feff}a\u{fffd}\u{fffd}b");
        assert_eq!(into_text(b"a\xed\xa0\x80".to_vec().into()), "a\u{fffd}\u{fffd}\u{fffd}");
    }

    #[test]
    fn utf16_needs_its_mark_and_valid_units() {
        assert_eq!(decode_utf16(b"\xff\xfe\xe9\0").as_deref(), Some("é"));
        assert_eq!(decode_utf16(b"\xfe\xff\0\xe9").as_deref(), Some("é"));
        for other in [&b"\xe9\0"[..], b"\xef\xbb\xbfa", b"\xff\xfea", b"\xff\xfe\0\xd8"] {
            assert_eq!(decode_utf16(other), None);
        }
    }

    #[test]
    fn a_cell_that_is_not_utf8_is_windows_1252() {
        assert_eq!(decode_or_windows_1252(b"\x80 caf\xe9"), "€ café");
        assert_eq!(decode_or_windows_1252("€ café".as_bytes()), "€ café");
    }
}
