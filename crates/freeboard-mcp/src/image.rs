//! Scales an image down, in its own format, to what providers accept.

use std::io::Cursor;

use image::codecs::gif::GifEncoder;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::codecs::webp::WebPEncoder;
use image::imageops::{self, FilterType::Triangle};
use image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageError, ImageFormat, ImageReader,
    RgbaImage,
};

/// An image of more pixels is not opened. One of a few kilobytes can claim billions.
const MAX_PIXELS: u64 = 100_000_000;

const JPEG_QUALITY: u8 = 85;

/// Why an image cannot be scaled.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ScaleError {
    /// Its header claims too many pixels to open.
    #[error("it has over {} million pixels, and was not opened", MAX_PIXELS / 1_000_000)]
    TooManyPixels,
    /// It is damaged, or uses a part of its format that is not supported.
    #[error("it cannot be decoded")]
    Undecodable(#[from] ImageError),
    /// Not even one pixel fits the limit in bytes.
    #[error("no size of it fits")]
    BudgetTooSmall,
}

/// A smaller image. Of an animation it is the first frame.
#[derive(Debug)]
pub(crate) struct Scaled {
    /// In the format of the original.
    pub(crate) bytes: Vec<u8>,
    /// The width and height of the original, turned upright.
    pub(crate) from: (u32, u32),
    /// The width and height of the scaled image.
    pub(crate) to: (u32, u32),
}

/// Whether `start` is that of a PNG, JPEG, GIF or WebP file.
pub(crate) fn is_scalable(start: &[u8]) -> bool {
    image::guess_format(start).is_ok_and(|format| format.reading_enabled())
}

/// The largest version of an image, whose header claims `size`, that is within both limits.
pub(crate) fn scale(
    bytes: &[u8],
    size: (usize, usize),
    max_side: u32,
    max_len: usize,
) -> Result<Scaled, ScaleError> {
    let too_many = |width: u64, height: u64| width.saturating_mul(height) > MAX_PIXELS;
    if too_many(size.0 as u64, size.1 as u64) {
        return Err(ScaleError::TooManyPixels);
    }
    let format = image::guess_format(bytes)?;
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    if too_many(decoder.dimensions().0.into(), decoder.dimensions().1.into()) {
        return Err(ScaleError::TooManyPixels);
    }
    // The new file has no EXIF block to say which way is up.
    let orientation = decoder.orientation()?;
    let mut original = DynamicImage::from_decoder(decoder)?;
    original.apply_orientation(orientation);
    let original = original.into_rgba8();
    let from = original.dimensions();
    let mut factor = (f64::from(max_side) / f64::from(from.0.max(from.1))).min(1.0);
    loop {
        let side = |side: u32| ((f64::from(side) * factor).round() as u32).max(1);
        let to = (side(from.0), side(from.1));
        // Averaging whole pixels needs no large buffer, and is as sharp where many become one.
        let smaller = if factor < 0.5 {
            imageops::thumbnail(&original, to.0, to.1)
        } else {
            imageops::resize(&original, to.0, to.1, Triangle)
        };
        let bytes = encode(smaller, format)?;
        if bytes.len() <= max_len {
            return Ok(Scaled { bytes, from, to });
        } else if to == (1, 1) {
            return Err(ScaleError::BudgetTooSmall);
        }
        factor *= (max_len as f64 / bytes.len() as f64).sqrt() * 0.96;
    }
}

fn encode(image: RgbaImage, format: ImageFormat) -> Result<Vec<u8>, ImageError> {
    let (width, height) = image.dimensions();
    let mut bytes = Vec::new();
    let (pixels, colours) = if format == ImageFormat::Jpeg || image.pixels().all(|pixel| pixel[3] == u8::MAX)
    {
        (image.pixels().flat_map(|pixel| [pixel[0], pixel[1], pixel[2]]).collect(), ExtendedColorType::Rgb8)
    } else {
        (image.into_raw(), ExtendedColorType::Rgba8)
    };
    match format {
        ImageFormat::Jpeg => JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY)
            .write_image(&pixels, width, height, colours),
        ImageFormat::Gif => {
            GifEncoder::new_with_speed(&mut bytes, 20).encode(&pixels, width, height, colours)
        }
        ImageFormat::WebP => {
            WebPEncoder::new_lossless(&mut bytes).write_image(&pixels, width, height, colours)
        }
        _ => PngEncoder::new_with_quality(&mut bytes, CompressionType::Default, FilterType::Adaptive)
            .write_image(&pixels, width, height, colours),
    }?;
    Ok(bytes)
}
