//! Decompresses compressed bodies, a chunk at a time.

use std::io::{self, Write};

use hyper::HeaderMap;
use hyper::header::CONTENT_ENCODING;

/// Takes the chunks of a body, and returns them decompressed.
pub(crate) enum Decompressor {
    Plain(BoundedBuffer),
    Gzip(Box<flate2::write::MultiGzDecoder<BoundedBuffer>>),
    Deflate(Box<flate2::write::ZlibDecoder<BoundedBuffer>>),
    Zstd(zstd::stream::write::Decoder<'static, BoundedBuffer>),
    Brotli(Box<brotli_decompressor::DecompressorWriter<BoundedBuffer>>),
}

/// Refuses to grow past its limit, which stops a small body that expands to a huge one.
pub(crate) struct BoundedBuffer {
    bytes: Vec<u8>,
    max_len: usize,
}

pub(crate) fn is_compressed(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_ENCODING).is_some_and(|name| name != "identity")
}

impl Decompressor {
    /// `None` for an encoding that we do not know. One chunk may expand to `max_len` bytes.
    pub(crate) fn new(headers: &HeaderMap, max_len: usize) -> Option<Self> {
        let buffer = BoundedBuffer { bytes: Vec::new(), max_len };
        let name =
            headers.get(CONTENT_ENCODING).map(|name| name.as_bytes().trim_ascii().to_ascii_lowercase());
        Some(match name.as_deref().unwrap_or(b"identity") {
            b"identity" => Self::Plain(buffer),
            b"gzip" | b"x-gzip" => Self::Gzip(flate2::write::MultiGzDecoder::new(buffer).into()),
            b"deflate" => Self::Deflate(flate2::write::ZlibDecoder::new(buffer).into()),
            b"zstd" => Self::Zstd(zstd::stream::write::Decoder::new(buffer).ok()?),
            b"br" => Self::Brotli(brotli_decompressor::DecompressorWriter::new(buffer, 32 << 10).into()),
            _ => return None,
        })
    }

    /// Fails with [`io::ErrorKind::FileTooLarge`] past the limit.
    pub(crate) fn decompress(&mut self, chunk: &[u8]) -> io::Result<Vec<u8>> {
        let feed = |writer: &mut dyn Write| writer.write_all(chunk).and_then(|()| writer.flush());
        let buffer = match self {
            Self::Plain(buffer) => feed(buffer).map(|()| buffer),
            Self::Gzip(decoder) => feed(decoder).map(|()| decoder.get_mut()),
            Self::Deflate(decoder) => feed(decoder).map(|()| decoder.get_mut()),
            Self::Zstd(decoder) => feed(decoder).map(|()| decoder.get_mut()),
            Self::Brotli(decoder) => feed(decoder).map(|()| decoder.get_mut()),
        };
        Ok(std::mem::take(&mut buffer?.bytes))
    }
}

impl Write for BoundedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > self.max_len {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
