//! The one provider that requests go to.

use std::sync::OnceLock;

use bytes::Bytes;
use hyper::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST};
use hyper::{HeaderMap, Method, Response};
use reqwest::{Body, Client, Url};

use crate::http::{client_for, error_text};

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

/// A provider's base URL, and the connections to it.
#[derive(Debug)]
pub struct ModelUpstream {
    url: Url,
    /// Made on first use, since that reads the system's certificates.
    client: OnceLock<Result<Client, UpstreamError>>,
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
        Ok(Self { url, client: OnceLock::new() })
    }

    /// The URL, without a slash at its end.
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
        let request = self.client()?.request(method, url).headers(headers);
        let request = match body.is_empty() {
            true if has_length => request.header(CONTENT_LENGTH, 0),
            true => request,
            false => request.body(body),
        };
        request.send().await.map(Into::into).map_err(|error| UpstreamError::Transport(error_text(error)))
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
