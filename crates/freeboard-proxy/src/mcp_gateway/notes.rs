//! What a later request needs known travels with the client, in an id that it sends back. So no replica keeps it.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};

const MARK: &str = "~freeboard~";

/// `id` with `note` after it.
pub(crate) fn added(id: &[u8], note: &[u8]) -> Vec<u8> {
    [id, MARK.as_bytes(), BASE64_URL_SAFE_NO_PAD.encode(note).as_bytes()].concat()
}

/// Takes the note off the header `name`. A header that was a note alone goes.
pub(crate) fn take(headers: &mut HeaderMap, name: &HeaderName) -> Option<Vec<u8>> {
    let noted = headers.get(name)?.as_bytes();
    let at = noted.windows(MARK.len()).rposition(|part| part == MARK.as_bytes())?;
    let (id, note) = (
        HeaderValue::from_bytes(&noted[..at]).ok()?,
        BASE64_URL_SAFE_NO_PAD.decode(&noted[at + MARK.len()..]).ok()?,
    );
    if id.is_empty() {
        headers.remove(name)
    } else {
        headers.insert(name, id)
    };
    Some(note)
}
