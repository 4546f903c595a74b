//! A server's URL, and how it is shown.

use std::fmt;

use freeboard_util::format::shell_quote;
use reqwest::Url;

/// A part of a path that is this long may be a key.
const KEY_LEN: usize = 24;

/// Why a text is no server's URL. It does not quote the text, which may hold a secret.
#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    /// It has a user name or a password.
    #[error("it has credentials in it. Give them with --header")]
    HasCredentials,
    /// It is no URL, or has another scheme.
    #[error("it is not an http or https URL. Give one such as https://example.com/mcp")]
    NotHttp,
}

/// A server's URL. It is shown without what may be a key: its query, and the long parts of its path.
#[derive(Clone, PartialEq, Eq)]
pub struct Address(pub(crate) Box<Url>);

impl Address {
    /// Takes an http or https URL without credentials.
    pub fn parse(url: &str) -> Result<Self, AddressError> {
        match Url::parse(url.trim()) {
            Ok(url) if !url.username().is_empty() || url.password().is_some() => {
                Err(AddressError::HasCredentials)
            }
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url.into())),
            _ => Err(AddressError::NotHttp),
        }
    }

    /// Its host and its port.
    pub fn authority(&self) -> (&str, Option<u16>) {
        (self.0.host_str().unwrap_or_default(), self.0.port_or_known_default())
    }

    /// What a login is for.
    pub(crate) fn resource(&self) -> String {
        format!("{}{}", self.0.origin().ascii_serialization(), self.0.path())
    }

    /// The command that logs in to it, with `flags`.
    pub fn login_command(&self, flags: &str) -> String {
        if self.to_string() == self.resource() {
            format!("freeboard login {}{flags}", shell_quote(&self.resource()))
        } else {
            format!("freeboard login URL{flags}, with the server's whole URL")
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let parts = self.0.path().split('/').map(|part| if part.len() >= KEY_LEN { "***" } else { part });
        write!(formatter, "{}{}", self.0.origin().ascii_serialization(), Vec::from_iter(parts).join("/"))
    }
}
