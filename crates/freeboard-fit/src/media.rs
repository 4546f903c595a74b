//! What images, documents and recordings cost. Their base64 is never counted as text.

use std::io::Read;

use flate2::bufread::ZlibDecoder;
use freeboard_json::Value;
use freeboard_tokens::{Family, Model, Tokenizer};
use freeboard_view::from_base64;

use crate::conversation::{Media, MediaKind};

/// Assumed for an image whose pixels cannot be seen, such as one at a URL: about the most that any provider charges for.
const ASSUMED_PIXELS: (usize, usize) = (2048, 2048);
/// Assumed for a document that cannot be seen.
const ASSUMED_PAGES: usize = 5;
const ASSUMED_RECORDING_TOKENS: usize = 10_000;
/// Gemini's rates. Video has one frame a second, and its sound.
const SOUND_TOKENS_PER_SECOND: f64 = 32.0;
const VIDEO_TOKENS_PER_SECOND: f64 = 300.0;

pub(crate) fn media_tokens(media: &Media, model: &Model) -> usize {
    let detail = media.detail.and_then(Value::text).unwrap_or_default().to_lowercase();
    match media.kind {
        MediaKind::Image => image_tokens(media.pixels().unwrap_or(ASSUMED_PIXELS), &detail, model),
        MediaKind::Pdf | MediaKind::Text => document_tokens(media.decoded(usize::MAX), model),
        MediaKind::Recording => {
            media.decoded(usize::MAX).map_or(ASSUMED_RECORDING_TOKENS, |bytes| recording_tokens(&bytes))
        }
    }
}

/// What the JSON string `escaped` costs if it holds an image or a recording, within a block of any other kind.
pub(crate) fn embedded_tokens(escaped: &[u8], model: &Model) -> Option<usize> {
    let starts = |openings: &[&str]| {
        escaped.len() > 1000 && openings.iter().any(|start| escaped.starts_with(start.as_bytes()))
    };
    if starts(&["data:image", "iVBORw0KGgo", "/9j/", r"\/9j\/"]) {
        let size = from_base64(escaped, 1 << 20).and_then(|bytes| imagesize::blob_size(&bytes).ok());
        let side = |side: usize| side.clamp(1, 1 << 20);
        Some(image_tokens(
            size.map_or(ASSUMED_PIXELS, |size| (side(size.width), side(size.height))),
            "",
            model,
        ))
    } else if starts(&["data:video", "data:audio"]) {
        from_base64(escaped, usize::MAX).map(|bytes| recording_tokens(&bytes))
    } else {
        None
    }
}

/// By its length in time. Where its header does not give that, a low bit rate is assumed.
fn recording_tokens(bytes: &[u8]) -> usize {
    let number = |at: usize| bytes.get(at..at + 4).and_then(|digits| <[u8; 4]>::try_from(digits).ok());
    let has = |mark: &[u8]| memchr::memmem::find(bytes, mark);
    let is_mp4 = bytes.get(4..8) == Some(b"ftyp");
    let in_mp4 = || {
        let header = has(b"mvhd").filter(|_| is_mp4)?;
        // The second version of the header has times of 64 bits.
        let (scale, length) = if *bytes.get(header + 4)? == 0 { (16, 20) } else { (24, 32) };
        Some(
            f64::from(u32::from_be_bytes(number(header + length)?))
                / f64::from(u32::from_be_bytes(number(header + scale)?)),
        )
    };
    let in_wav = || {
        Some(
            bytes.len() as f64
                / f64::from(u32::from_le_bytes(number(28).filter(|_| bytes.get(8..12) == Some(b"WAVE"))?)),
        )
    };
    let stated = in_mp4().or_else(in_wav).filter(|seconds| seconds.is_normal());
    let is_video = is_mp4 && has(b"\0\0\0\0vide").is_some();
    match stated {
        Some(seconds) => {
            (seconds.min(1e6) * if is_video { VIDEO_TOKENS_PER_SECOND } else { SOUND_TOKENS_PER_SECOND })
                as usize
                + 32
        }
        // Sound at 64 kbit/s costs about as much for each byte as video at 600 kbit/s.
        None => bytes.len() / 250 + 32,
    }
}

fn image_tokens(pixels: (usize, usize), detail: &str, model: &Model) -> usize {
    match model.family() {
        Family::Claude if model.is_from(Family::Claude, 4, 7) => {
            patches(shrunk_to(pixels, 2576), 28).min(4784)
        }
        Family::Claude => patches(shrunk_to(pixels, 1568), 28).min(1568),
        Family::Gemini if model.is_from(Family::Gemini, 3, 0) => {
            let levels = [("ultra", 2240), ("low", 280), ("medium", 560)];
            levels.iter().find(|(level, _)| detail.contains(level)).map_or(1120, |(_, tokens)| *tokens)
        }
        Family::Gemini if pixels.0.max(pixels.1) <= 384 => 258,
        // A tile is two thirds of the short side, and at most 768 pixels.
        Family::Gemini => {
            258 * patches(shrunk_to(pixels, 3072), (pixels.0.min(pixels.1) * 2 / 3).clamp(256, 768))
        }
        Family::OpenAi => openai_image_tokens(pixels, detail, model),
        Family::Other => patches(pixels, 28).min(4784),
    }
}

fn openai_image_tokens(pixels: (usize, usize), detail: &str, model: &Model) -> usize {
    let is_small = (model.is_called("mini") || model.is_called("nano")) && !model.is_called("4o");
    if is_small || model.is_from(Family::OpenAi, 5, 2) {
        let (max_patches, multiplier) = match detail {
            _ if is_small => (1536, if model.is_called("nano") { 2.46 } else { 1.62 }),
            "low" => (256, 1.2),
            "high" => (2500, 1.2),
            _ if model.is_from(Family::OpenAi, 5, 6) => (30_000, 1.2),
            _ => (10_000, 1.2),
        };
        return (patches(pixels, 32).min(max_patches) as f64 * multiplier).ceil() as usize;
    }
    // gpt-4o-mini is billed for 33 times as many, but takes no more of the window.
    let (width, height) = shrunk_to(pixels, 2048);
    let tiles = patches(scaled((width, height), 768.0 / width.min(height) as f64), 512);
    85 + if detail == "low" { 0 } else { 170 * tiles }
}

fn shrunk_to(pixels: (usize, usize), max_side: usize) -> (usize, usize) {
    scaled(pixels, max_side as f64 / pixels.0.max(pixels.1) as f64)
}

/// Scales down by `factor`, and never up.
fn scaled((width, height): (usize, usize), factor: f64) -> (usize, usize) {
    let side = |side: usize| ((side as f64 * factor.min(1.0)).round() as usize).max(1);
    (side(width), side(height))
}

fn patches((width, height): (usize, usize), side: usize) -> usize {
    width.div_ceil(side) * height.div_ceil(side)
}

/// A page costs its text and its picture.
fn document_tokens(bytes: Option<Vec<u8>>, model: &Model) -> usize {
    let per_page = if model.family() == Family::Gemini { 1300 } else { 3000 };
    let Some(bytes) = bytes else { return ASSUMED_PAGES * per_page };
    if let Some(text) = str::from_utf8(&bytes).ok().filter(|text| !text.starts_with("%PDF")) {
        return Tokenizer::O200k.count(text) * 5 / 4;
    }
    let pages = pages_in(&bytes) + object_streams(&bytes).map(|objects| pages_in(&objects)).sum::<usize>();
    // An encrypted file shows no pages.
    per_page * if pages > 0 { pages } else { bytes.len().div_ceil(8000) }
}

fn pages_in(objects: &[u8]) -> usize {
    let is_page = |at: &usize| {
        let name = objects[at + "/Type".len()..].trim_ascii_start();
        name.strip_prefix(b"/Page").is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphabetic))
    };
    memchr::memmem::find_iter(objects, b"/Type").filter(is_page).count()
}

/// Most files keep their pages' objects in compressed streams. This unpacks at most 64 MiB of those.
fn object_streams(pdf: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut bytes_left: u64 = 64 << 20;
    memchr::memmem::find_iter(pdf, b"/ObjStm").take(10_000).filter_map(move |at| {
        let start =
            at + memchr::memmem::find(&pdf[at..pdf.len().min(at + 1000)], b"stream")? + "stream".len();
        let mut objects = Vec::new();
        ZlibDecoder::new(pdf[start..].trim_ascii_start()).take(bytes_left).read_to_end(&mut objects).ok();
        bytes_left -= objects.len() as u64;
        Some(objects)
    })
}
