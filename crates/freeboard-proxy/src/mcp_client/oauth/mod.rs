//! freeboard as the OAuth client of a server. The protocol is the official SDK's; the tokens are kept here.

mod callback;
mod keeper;
mod login;
mod logins;

use std::error::Error;

pub(crate) use keeper::Keeper;
pub use login::{Login, Prompt, log_in, log_out};
pub use logins::Logins;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationMetadata, AuthorizationMetadataSource, WWWAuthenticateParams,
};

use crate::mcp_client::Address;

/// The scopes that a refusal asks for.
pub(crate) fn lacking_scopes(challenge: &str, url: &Url) -> Option<String> {
    let challenge = WWWAuthenticateParams::parse(challenge, url);
    challenge.scope.clone().filter(|_| challenge.is_insufficient_scope())
}

/// Finds the authorization server of `address`.
async fn discover(
    address: &Address,
    challenge: Option<&str>,
) -> Result<(AuthorizationManager, AuthorizationMetadata), String> {
    // A company's authorization server often has a private address. Link-local ones stay refused.
    let mut manager =
        AuthorizationManager::new_allowing_private_addresses(address.resource()).await.map_err(described)?;
    let found = manager.resolve_metadata_from_challenge(challenge).await.map_err(described)?;
    if found.source == AuthorizationMetadataSource::LegacyEndpointFallback && challenge.is_none() {
        return Err("it asks for no login, and names no authorization server".into());
    }
    let metadata = found.metadata;
    if ![&metadata.authorization_endpoint, &metadata.token_endpoint].into_iter().all(|url| is_safe(url)) {
        return Err("its authorization server does not use HTTPS".into());
    }
    manager.set_metadata(metadata.clone());
    Ok((manager, metadata))
}

/// Whether a secret that is sent there stays one.
fn is_safe(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| {
        url.scheme() == "https"
            || (url.scheme() == "http" && url.host_str().is_some_and(crate::http::is_loopback))
    })
}

/// Its words may be a stranger's, and go to a terminal.
fn described(error: impl Error) -> String {
    let words = crate::http::with_causes(&error).replace(char::is_control, " ");
    freeboard_util::format::truncate(&words, 500).into()
}
