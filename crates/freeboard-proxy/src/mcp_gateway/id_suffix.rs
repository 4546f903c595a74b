//! What a later request needs known travels with the client, in an id that it sends back. So no replica keeps it.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};

const SEPARATOR: &str = "~freeboard~";

/// `id` with `suffix` after it.
pub(crate) fn append(id: &[u8], suffix: &[u8]) -> Vec<u8> {
    [id, SEPARATOR.as_bytes(), BASE64_URL_SAFE_NO_PAD.encode(suffix).as_bytes()].concat()
}

/// Takes the suffix off the header `name`. A header that was a suffix alone goes.
pub(crate) fn take(headers: &mut HeaderMap, name: &HeaderName) -> Option<Vec<u8>> {
    let value = headers.get(name)?.as_bytes();
    let at = value.windows(SEPARATOR.len()).rposition(|part| part == SEPARATOR.as_bytes())?;
    let id = HeaderValue::from_bytes(&value[..at]).ok()?;
    let suffix = BASE64_URL_SAFE_NO_PAD.decode(&value[at + SEPARATOR.len()..]).ok()?;
    if id.is_empty() {
        headers.remove(name);
    } else {
        headers.insert(name, id);
    }
    Some(suffix)
}
