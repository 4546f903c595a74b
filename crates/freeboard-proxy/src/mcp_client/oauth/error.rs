//! Why a login cannot be made, refreshed or removed.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use freeboard_util::format::truncate;

use crate::http::{is_untrusted, with_causes};
use crate::mcp_client::RemoteError;

/// A step of OAuth failed. Each text follows a clause that names the server.
#[derive(Clone, Debug, thiserror::Error)]
pub enum OAuthError {
    /// The server's URL is plain HTTP, and not on loopback.
    #[error("it does not use HTTPS, so anyone on the way could read the token")]
    InsecureServer,
    /// The same is true of its authorization server.
    #[error("its authorization server does not use HTTPS")]
    InsecureAuthorizationServer,
    /// There is nowhere to log in.
    #[error("it does not ask for authentication, and names no authorization server")]
    NoAuthorizationServer,
    /// The server could not be asked what it demands.
    #[error(transparent)]
    Probe(Box<RemoteError>),
    /// The port of the redirect is not free.
    #[error("cannot listen on port {0}: {1}. Choose another with --callback-port")]
    CallbackPort(u16, Arc<io::Error>),
    /// freeboard could not register itself as a client.
    #[error("{0}. If its owner registers clients by hand, give the id with --client-id")]
    Registration(Box<Self>),
    /// The user did not come back from the browser.
    #[error("the login timed out after ten minutes")]
    TimedOut,
    /// The authorization server sent the browser back with this error.
    #[error("the login was refused: {0:?}")]
    Denied(String),
    /// The file that holds the login cannot be locked, written or removed.
    #[error("{} cannot be written: {}", .0.display(), .1)]
    Storage(PathBuf, Arc<io::Error>),
    /// Any other failure, in the words of the library that speaks the protocol.
    #[error("{0}")]
    Protocol(String),
}

impl OAuthError {
    /// The words of `error` may be a stranger's, and go to a terminal.
    pub(super) fn protocol(error: impl Error) -> Self {
        let text = with_causes(&error).replace(char::is_control, " ");
        // The library makes its own connections, which `--ca-file` does not reach.
        let advice = if is_untrusted(&text) {
            ". A login needs the server's CA among the system's certificates"
        } else {
            ""
        };
        Self::Protocol(format!("{}{advice}", truncate(&text, 500)))
    }
}
