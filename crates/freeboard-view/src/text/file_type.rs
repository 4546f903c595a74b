//! Tells the type of a file by its first bytes.

use super::head;

/// The offset of a magic number, its bytes, and the type that it shows.
type Signature = (usize, &'static [u8], &'static str);

/// These may be a cursor as well as a file.
const COMPRESSED: [Signature; 2] =
    [(0, b"\x1f\x8b\x08", "gzip data"), (0, b"\x28\xb5\x2f\xfd", "Zstandard data")];

const FILES: [Signature; 19] = [
    (0, b"\x89PNG\r\n", "a PNG image"),
    (0, b"\xff\xd8\xff", "a JPEG image"),
    (0, b"GIF87a", "a GIF image"),
    (0, b"GIF89a", "a GIF image"),
    (8, b"WEBPVP8", "a WebP image"),
    (8, b"WAVEfmt", "a WAV sound"),
    (0, b"ID3\x03", "an MP3 sound"),
    (0, b"ID3\x04", "an MP3 sound"),
    (0, b"OggS\0", "an Ogg stream"),
    (0, b"\0\0\0\x18ftyp", "an MP4 file"),
    (0, b"\0\0\0\x20ftyp", "an MP4 file"),
    (0, b"%PDF-", "a PDF document"),
    (0, b"PK\x03\x04", "a ZIP archive or Office document"),
    (257, b"ustar\0", "a tar archive"),
    (0, b"\x7fELF", "an ELF program"),
    (0, b"\0asm", "a WebAssembly module"),
    (0, b"SQLite format 3\0", "an SQLite database"),
    (0, b"PAR1\x15", "a Parquet file"),
    (0, b"wOF2\0", "a font"),
];

fn signature(bytes: &[u8]) -> Option<&'static str> {
    signature_among(&FILES, bytes).or_else(|| signature_among(&COMPRESSED, bytes))
}

fn signature_among(known: &[Signature], bytes: &[u8]) -> Option<&'static str> {
    let has = |at: usize, magic: &[u8]| bytes.get(at..).is_some_and(|rest| rest.starts_with(magic));
    known.iter().find(|(at, magic, _)| has(*at, magic)).map(|(_, _, kind)| *kind)
}

pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    let start = head(bytes, 8192);
    let controls = start.iter().filter(|byte| matches!(byte, 0..=6 | 0x0e..=0x1a | 0x1c..=0x1d)).count();
    signature(bytes).is_some() || controls * 25 > start.len()
}

/// Names the type of the file that starts with `bytes`, such as "a PNG image of 8×8 pixels".
pub(crate) fn describe(bytes: &[u8]) -> String {
    let is_text = || !is_binary(bytes) && str::from_utf8(head(bytes, bytes.len().saturating_sub(4))).is_ok();
    match (signature(bytes), imagesize::blob_size(bytes)) {
        (Some(kind), Ok(size)) => format!("{kind} of {}×{} pixels", size.width, size.height),
        (Some(kind), _) => kind.into(),
        (None, _) if is_text() => "text".into(),
        (None, _) => "binary data".into(),
    }
}

/// Whether `bytes` start a file of a known type. Compressed data does not count, since a cursor can be that.
pub(super) fn is_known_file(bytes: &[u8]) -> bool {
    signature_among(&FILES, bytes).is_some()
}
