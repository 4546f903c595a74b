//! The client's credentials: sent along with our own questions to the server, and stored only as a hash.

use freeboard_fit::is_provider_header;
use hyper::HeaderMap;
use hyper::header::HeaderValue;
use hyper::http::request::Parts;

use super::aws::ClientSignature;

/// The headers that say whose request it is. Learned limits are stored under a hash of them in this order.
const KEY_HEADERS: [&str; 6] =
    ["authorization", "x-api-key", "x-goog-api-key", "api-key", "openai-organization", "openai-project"];

/// What a request has that identifies its account.
#[derive(Clone)]
pub(crate) struct Credentials {
    /// The headers that a question to the server needs, and no others.
    pub(crate) headers: HeaderMap,
    /// A query with the client's key, or nothing.
    pub(crate) query: String,
    pub(crate) hash: [u8; 32],
    /// They are a signature for AWS, which holds for this one request.
    pub(crate) is_signed: bool,
}

impl Credentials {
    pub(crate) fn of(request: &Parts) -> Self {
        let key =
            request.uri.query().and_then(|query| query.split('&').find(|pair| pair.starts_with("key=")));
        let mut hasher = blake3::Hasher::new();
        let mut in_headers = KEY_HEADERS.map(|name| request.headers.get(name).map(HeaderValue::as_bytes));
        let signature = ClientSignature::of(&request.headers);
        if let Some(signature) = &signature {
            in_headers[0] = Some(signature.key_id.as_bytes());
        }
        for secret in in_headers.into_iter().chain([key.map(str::as_bytes)]) {
            hasher.update(secret.unwrap_or_default()).update(b"\n");
        }
        let is_needed = |name: &str| KEY_HEADERS.contains(&name) || is_provider_header(name);
        let needed = request.headers.iter().filter(|(name, _)| is_needed(name.as_str()));
        Self {
            headers: needed.map(|(name, value)| (name.clone(), value.clone())).collect(),
            query: key.map(|key| format!("?{key}")).unwrap_or_default(),
            hash: hasher.finalize().into(),
            is_signed: signature.is_some(),
        }
    }

    /// What limits are learnt under. Each `deployment` of an account has its own.
    pub(crate) fn hash_for(&self, deployment: Option<&str>) -> [u8; 32] {
        deployment.map_or(self.hash, |path| blake3::keyed_hash(&self.hash, path.as_bytes()).into())
    }
}
