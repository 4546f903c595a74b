//! The one provider that requests go to.

use std::fmt;
use std::sync::{Once, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::header::{CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, EXPECT, HOST};
use hyper::{HeaderMap, Method, Response};
use reqwest::{Body, Client, Url};

use super::aws::{ClientSignature, find_keys};
use super::decompress::Decompressor;
use crate::http::{client_for, error_text};
use crate::mcp_client::Address;

/// The most that is read of an error, and for how long, to take a key out of it.
const MAX_ERROR_LEN: usize = 16 << 20;
const ERROR_TIMEOUT: Duration = Duration::from_secs(30);

/// These concern one connection, and are not passed on.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// A provider's base URL, and the connections to it. It is shown without what may be a key in its path.
pub struct ModelUpstream {
    url: Url,
    /// Made on first use, since that reads the system's certificates.
    client: OnceLock<Result<Client, UpstreamError>>,
    other_keys_warning: Once,
}

/// A URL cannot serve as the upstream.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadUpstream {
    /// It does not parse, or has another scheme.
    #[error("it is not an http or https URL. {URL_HINT}")]
    NotHttp,
    /// It has a query, a fragment or credentials.
    #[error("it must have no query and no credentials, which come from the client. {URL_HINT}")]
    NotABaseUrl,
}

const URL_HINT: &str =
    "Give the provider's base URL, such as https://api.anthropic.com or http://127.0.0.1:8080";

/// Why a request got no response. Its text names neither the URL nor a header.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum UpstreamError {
    /// No HTTP client could be built.
    #[error("{0}")]
    Client(String),
    /// The connection failed.
    #[error("{0}")]
    Transport(String),
    /// The keys or the request cannot make a signature for AWS.
    #[error("the request cannot be signed for AWS: {0}")]
    Signing(String),
}

impl ModelUpstream {
    /// The error does not quote `url`, which may hold a key.
    pub fn parse(url: &str) -> Result<Self, BadUpstream> {
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(BadUpstream::NotHttp)?;
        if url.query().is_some()
            || url.fragment().is_some()
            || !url.username().is_empty()
            || url.password().is_some()
        {
            return Err(BadUpstream::NotABaseUrl);
        }
        Ok(Self { url, client: OnceLock::new(), other_keys_warning: Once::new() })
    }

    /// The URL, without a slash at its end. It may hold a key.
    pub fn as_str(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// Its host's name.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// Its port, given or implied.
    pub fn port(&self) -> Option<u16> {
        self.url.port_or_known_default()
    }

    /// Its path, which is empty or starts with a slash.
    pub fn path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    /// Where a request for `path` goes. A version such as `/v1` that both have is not doubled.
    pub(crate) fn url_of(&self, path: &str) -> String {
        let version = path.split_inclusive('/').nth(1).map_or("", |first| first.trim_end_matches('/'));
        let shared = Some(format!("/{version}"))
            .filter(|shared| version.starts_with("v1") && self.path().ends_with(shared));
        let slash = if path.starts_with('/') { "" } else { "/" };
        format!("{}{slash}{}", self.as_str(), &path[shared.map_or(0, |shared| shared.len())..])
    }

    /// The server's own root, which has the routes that are no part of an API.
    pub(crate) fn root(&self) -> &str {
        self.as_str().trim_end_matches("/v1")
    }

    /// The URL of `path`, without its query and without what may be a key.
    pub(crate) fn shown_url_of(&self, path: &str) -> String {
        let url = Url::parse(&self.url_of(path)).unwrap_or_else(|_| self.url.clone());
        Address(url.into()).to_string().trim_end_matches('/').into()
    }

    /// Sends a request without the headers that concern only the connection that it came on.
    pub(crate) async fn send(
        &self,
        method: Method,
        url: &str,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Result<Response<Body>, UpstreamError> {
        let mut headers = end_to_end(headers);
        let has_length = headers.remove(CONTENT_LENGTH).is_some();
        headers.remove(HOST);
        headers.remove(EXPECT);
        self.sign_again(&method, url, &mut headers, &body)?;
        let request = self.client()?.request(method, url).headers(headers);
        let request = match body.is_empty() {
            true if has_length => request.header(CONTENT_LENGTH, 0),
            true => request,
            false => request.body(body),
        };
        let response = request.send().await.map_err(|error| UpstreamError::Transport(error_text(error)))?;
        self.without_keys(response.into()).await
    }

    /// Without keys the request goes as it came, since the upstream may be a gateway that needs no valid signature.
    fn sign_again(
        &self,
        method: &Method,
        url: &str,
        headers: &mut HeaderMap,
        body: &[u8],
    ) -> Result<(), UpstreamError> {
        let Some(signature) = ClientSignature::of(headers) else { return Ok(()) };
        let Ok(keys) = find_keys() else { return Ok(()) };
        if keys.access_key_id() != signature.key_id {
            self.other_keys_warning.call_once(|| {
                tracing::warn!(
                    "the client signs with other AWS keys than freeboard has, and its requests go out with \
                     freeboard's. If that is the wrong account, start freeboard with the client's AWS_PROFILE"
                );
            });
        }
        // What is signed must be spelt as it will be sent.
        let url = Url::parse(url).map_err(|error| UpstreamError::Signing(error.to_string()))?;
        signature
            .replace(keys, method, url.as_str(), headers, body)
            .map_err(|error| UpstreamError::Signing(error.to_string()))
    }

    /// An error may quote the path that it was asked at, and the client has not been given the key in that.
    async fn without_keys(&self, response: Response<Body>) -> Result<Response<Body>, UpstreamError> {
        if response.status().as_u16() < 400 {
            return Ok(response);
        }
        let shown = self.to_string();
        let keys: Vec<_> = self.path().split('/').filter(|part| !shown.contains(part)).collect();
        let decompressor = Decompressor::new(response.headers(), MAX_ERROR_LEN).filter(|_| !keys.is_empty());
        let Some(mut decompressor) = decompressor else { return Ok(response) };
        let (mut head, body) = response.into_parts();
        let body = tokio::time::timeout(ERROR_TIMEOUT, Limited::new(body, MAX_ERROR_LEN).collect()).await;
        let body = body.ok().and_then(|body| decompressor.decompress(&body.ok()?.to_bytes()).ok());
        let mut body = body
            .ok_or_else(|| UpstreamError::Transport(format!("its error, {}, cannot be read", head.status)))?;
        for key in keys {
            for start in Vec::from_iter(memchr::memmem::find_iter(&body, key)) {
                body[start..start + key.len()].fill(b'*');
            }
        }
        if head.headers.remove(CONTENT_ENCODING).is_some() {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        Ok(Response::from_parts(head, body.into()))
    }

    fn client(&self) -> Result<&Client, UpstreamError> {
        // A redirect is for the client to follow: its key must go nowhere else on our account.
        let build = || {
            client_for(&self.url, reqwest::redirect::Policy::none())
                .map_err(|error| UpstreamError::Client(error_text(error)))
        };
        self.client.get_or_init(build).as_ref().map_err(UpstreamError::clone)
    }
}

impl fmt::Display for ModelUpstream {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.shown_url_of("/"))
    }
}

impl fmt::Debug for ModelUpstream {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// `headers` without those that concern one connection.
pub(crate) fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let named = headers
        .get_all(CONNECTION)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|names| names.split(','));
    let mut kept = headers.clone();
    for name in HOP_BY_HOP.into_iter().chain(named) {
        kept.remove(name.trim());
    }
    kept
}
