//! Why a remote server gave no answer, in words that name the way out.

use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::format::shell_quote;
use hyper::StatusCode;

use super::Address;
use super::oauth::OAuthError;

/// This is untrue of a call that was still waiting for its session, so `RestoreFailed` leaves it out of its cause.
const MAY_HAVE_RUN: &str = " The call may have run, and was not repeated.";

/// A request to a remote server has no response that can be passed on.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RemoteError {
    /// No connection could be made, for this reason.
    #[error("{0} cannot be reached: {1}. Nothing was sent. Check the URL, or try again.")]
    Unreachable(Address, String),
    /// The connection broke after the request had gone out, or a stream ended too soon.
    #[error(
        "The connection to {0} was lost before it responded ({1}).{MAY_HAVE_RUN} The next one connects again."
    )]
    ConnectionLost(Address, String),
    /// The user's own `Authorization` header got a 401.
    #[error(
        "{0} rejected the Authorization header (401): authentication failed. Check the value of --header."
    )]
    HeaderRefused(Address),
    /// There is no login, or the server does not take it.
    #[error("{} requires authentication: a login, or a token in --header (401). Run: {}", .0, .0.login_command(""))]
    LoginNeeded(Address),
    /// The login lacks these scopes.
    #[error(
        "The login to {} lacks an OAuth scope. Run: {}",
        .0,
        .0.login_command(&format!(" --scope {}", shell_quote(.1)))
    )]
    ScopeMissing(Address, String),
    /// The login's token could not be refreshed.
    #[error("The login to {} cannot be used: {}. Try again, or run: {}", .0, .1, .0.login_command(""))]
    LoginUnusable(Address, OAuthError),
    /// The server redirects to this place, which is not followed.
    #[error(
        "{} redirects to {} ({}). That is not followed, since it leaves the origin or changes the request. If you \
         trust it, give it as --url.",
        .0,
        .1,
        .2.as_u16()
    )]
    Redirected(Address, String, StatusCode),
    /// The response has this status, which is no success, and a body that starts with these words.
    #[error("{} answered HTTP {}{}{}", .0, .1, if .2.is_empty() { "." } else { ": " }, .2)]
    HttpStatus(Address, StatusCode, String),
    /// A message is over the size limit.
    #[error(
        "The server sent a message of over {} MiB, which is the limit. It was not kept. Ask for less at a time.",
        MAX_MESSAGE_LEN >> 20
    )]
    TooLong,
    /// The response is not JSON.
    #[error(
        "The response from {0} is not JSON. Its start is on stderr. Check that this is the URL of an MCP \
         server."
    )]
    NotJson(Address),
    /// The response holds no message.
    #[error("The response from {0} is not a JSON-RPC message.")]
    NotJsonRpc(Address),
    /// A server of HTTP+SSE names an endpoint at another origin.
    #[error("{0} wants its messages sent to another origin, and freeboard never sends credentials to one.")]
    ForeignEndpoint(Address),
    /// The client's `initialize` got no response in time.
    #[error("{0} did not answer initialize in time. Try again.")]
    InitializeTimedOut(Address),
    /// A session that the server had forgotten could not be opened again, for this reason.
    #[error("The call was not sent, since no session could be opened: {}", .0.replace(MAY_HAVE_RUN, ""))]
    RestoreFailed(String),
    /// Opening such a session again took too long.
    #[error("The call was not sent, since the server did not open a session in time.")]
    RestoreTimedOut,
}

impl RemoteError {
    /// Whether the stream that it ended may be resumed.
    pub(crate) fn is_connection_lost(&self) -> bool {
        matches!(self, Self::ConnectionLost(..))
    }
}
