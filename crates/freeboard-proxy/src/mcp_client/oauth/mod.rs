//! freeboard as the OAuth client of a server. The protocol is the official SDK's; the tokens are kept here.

mod callback;
mod error;
mod login;
mod login_store;
mod token_provider;

pub use error::OAuthError;
pub use login::{LoginOptions, Logout, Prompt, log_in, log_out};
pub use login_store::LoginStore;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationMetadata, AuthorizationMetadataSource, WWWAuthenticateParams,
};
pub(crate) use token_provider::TokenProvider;

use crate::mcp_client::Address;

/// The scopes that a refusal asks for.
pub(crate) fn missing_scopes(challenge: &str, url: &Url) -> Option<String> {
    let challenge = WWWAuthenticateParams::parse(challenge, url);
    challenge.scope.clone().filter(|_| challenge.is_insufficient_scope())
}

/// Finds the authorization server of `address`.
async fn discover(
    address: &Address,
    challenge: Option<&str>,
) -> Result<(AuthorizationManager, AuthorizationMetadata), OAuthError> {
    // A company's authorization server often has a private address. Link-local ones stay refused.
    let mut manager = AuthorizationManager::new_allowing_private_addresses(address.resource())
        .await
        .map_err(OAuthError::protocol)?;
    let found = manager.resolve_metadata_from_challenge(challenge).await.map_err(OAuthError::protocol)?;
    if found.source == AuthorizationMetadataSource::LegacyEndpointFallback && challenge.is_none() {
        return Err(OAuthError::NoAuthorizationServer);
    }
    let metadata = found.metadata;
    if ![&metadata.authorization_endpoint, &metadata.token_endpoint].into_iter().all(|url| is_secure(url)) {
        return Err(OAuthError::InsecureAuthorizationServer);
    }
    manager.set_metadata(metadata.clone());
    Ok((manager, metadata))
}

/// Whether a secret that is sent there stays one.
fn is_secure(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| {
        url.scheme() == "https"
            || (url.scheme() == "http" && url.host_str().is_some_and(crate::http::is_loopback))
    })
}
