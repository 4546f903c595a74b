//! Authentication, and protection from DNS rebinding and cross-origin requests.
//!
//! A web page can make a browser call any port, but not with a Host and Origin of its choice.

use hyper::header::{HOST, HeaderValue, ORIGIN};
use hyper::{HeaderMap, Uri};

use crate::http::client::{address_in, is_loopback};

/// Why a request is taken for one from a web page that may not call.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OriginError {
    #[error(
        "The Host header is not this machine's. Call 127.0.0.1 or localhost, or allow the name with --allow-host."
    )]
    Host,
    #[error("The Origin header is not this machine's. Allow it with --allow-origin.")]
    Origin,
}

/// The tokens, hosts and origins that a server accepts.
#[derive(Clone, Debug, Default)]
pub struct AccessControl {
    /// Hashes are compared in constant time.
    tokens: Vec<blake3::Hash>,
    hosts: Vec<String>,
    origins: Vec<String>,
    /// The server listens beyond loopback.
    pub(crate) is_open: bool,
}

impl AccessControl {
    /// Without `tokens`, none is needed. `hosts` and `origins` are allowed beside this machine's own.
    pub fn new(tokens: &[&str], hosts: &[String], origins: &[String]) -> Self {
        Self {
            tokens: tokens.iter().map(|token| blake3::hash(token.as_bytes())).collect(),
            hosts: hosts.iter().map(|host| host_in(host.as_bytes()).unwrap_or(host.clone())).collect(),
            origins: origins.iter().map(|origin| origin.trim_end_matches('/').into()).collect(),
            is_open: false,
        }
    }

    /// Checks the Host and Origin headers.
    pub(crate) fn check_origin(&self, headers: &HeaderMap) -> Result<(), OriginError> {
        let is_our_host = |value: &HeaderValue| {
            host_in(value.as_bytes()).is_some_and(|host| {
                is_loopback(&host)
                    || (self.is_open && address_in(&host).is_some())
                    || self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(&host))
            })
        };
        let is_our_origin = |value: &HeaderValue| {
            host_in(value.as_bytes()).is_some_and(|host| is_loopback(&host))
                || self
                    .origins
                    .iter()
                    .any(|allowed| allowed.as_bytes().eq_ignore_ascii_case(value.as_bytes()))
        };
        if !headers.contains_key(HOST) || !headers.get_all(HOST).iter().all(is_our_host) {
            return Err(OriginError::Host);
        }
        if !headers.get_all(ORIGIN).iter().all(is_our_origin) {
            return Err(OriginError::Origin);
        }
        Ok(())
    }

    /// Whether `header` has a known token, with or without `Bearer`, or none is needed.
    pub(crate) fn is_authorized(&self, header: Option<&HeaderValue>) -> bool {
        let is_known = |header: &HeaderValue| {
            let token = match header.as_bytes().split_at_checked("bearer ".len()) {
                Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"bearer ") => token,
                _ => header.as_bytes(),
            };
            self.tokens.contains(&blake3::hash(token.trim_ascii()))
        };
        self.tokens.is_empty() || header.is_some_and(is_known)
    }
}

fn host_in(value: &[u8]) -> Option<String> {
    Some(Uri::try_from(value).ok()?.host()?.into())
}
