//! Logging in and out.

use std::time::Duration;

use hyper::header::CONTENT_TYPE;
use reqwest::Url;
use reqwest::redirect::Policy;
use rmcp::transport::auth::{AuthorizationRequest, AuthorizationSession, OAuthClientConfig};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::login_store::Grant;
use super::{LoginStore, OAuthError, callback, discover, is_secure};
use crate::http::{block_on, client_for};
use crate::mcp_client::{Address, Remote};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(600);
const REVOKE_TIMEOUT: Duration = Duration::from_secs(10);
/// For the browser's page to go out before the program ends.
const PAGE_DELAY: Duration = Duration::from_millis(100);

/// What the user asks for.
#[derive(Default)]
pub struct LoginOptions {
    /// Scopes to ask for, beside those that the server names.
    pub scopes: Vec<String>,
    /// A client that is registered already. Without one, freeboard registers itself.
    pub client_id: Option<String>,
    /// The secret of that client.
    pub client_secret: Option<String>,
    /// The port of the redirect; 0 is any free one.
    pub port: u16,
}

/// Takes the user to an address. The function that it gets takes an address that the user has pasted back.
pub type Prompt<'a> = &'a dyn Fn(&str, Box<dyn Fn(&str) + Send>);

/// Takes the user through the authorization, and returns when the tokens are stored.
pub fn log_in(
    remote: &Remote,
    logins: &LoginStore,
    login: LoginOptions,
    prompt: Prompt,
) -> Result<(), OAuthError> {
    let address = remote.address();
    let file = logins.file_of(address);
    if !is_secure(&address.resource()) {
        return Err(OAuthError::InsecureServer);
    }
    block_on(async {
        let (sender, mut redirects) = mpsc::unbounded_channel();
        let redirect_uri = callback::listen(login.port, sender.clone()).await?.to_string();
        let challenge = remote.challenge().await.map_err(|error| OAuthError::Probe(error.into()))?;
        let earlier = file.read().filter(|_| !login.scopes.is_empty()).map(|grant| grant.scopes);
        let login = LoginOptions { scopes: [earlier.unwrap_or_default(), login.scopes].concat(), ..login };
        let (session, grant) =
            begin(address, login, Grant { challenge, redirect_uri, ..Grant::default() }).await?;
        let paste = move |text: &str| {
            if let Ok(url) = Url::parse(text.trim()) {
                sender.send((url, None)).ok();
            }
        };
        prompt(&session.auth_url, Box::new(paste));

        let state = Url::parse(&session.auth_url).ok().and_then(|url| parameter(&url, "state"));
        let redirect = async {
            // Any page can make a browser visit the callback, but only ours knows the state.
            loop {
                match redirects.recv().await {
                    Some((url, _)) if parameter(&url, "state") != state => {}
                    redirect => return redirect,
                }
            }
        };
        let (url, browser) =
            timeout(LOGIN_TIMEOUT, redirect).await.ok().flatten().ok_or(OAuthError::TimedOut)?;
        let outcome = async {
            if let Some(error) = parameter(&url, "error") {
                return Err(OAuthError::Denied(parameter(&url, "error_description").unwrap_or(error)));
            }
            let tokens = session.handle_callback_url(url.as_str()).await.map_err(OAuthError::protocol)?;
            let _lock = file.lock().await?;
            let scopes = session.auth_manager.get_current_scopes().await;
            file.write(&Grant { scopes, ..grant }.with_tokens(&tokens))
        };
        let outcome = outcome.await;
        if let Some(browser) = browser {
            let page = match &outcome {
                Ok(()) => "freeboard is logged in. You can close this page.".into(),
                Err(cause) => format!("freeboard is not logged in: {cause}"),
            };
            browser.send(page).ok();
        }
        sleep(PAGE_DELAY).await;
        outcome
    })
}

/// Finds the authorization server, and registers there if need be.
async fn begin(
    address: &Address,
    login: LoginOptions,
    grant: Grant,
) -> Result<(AuthorizationSession, Grant), OAuthError> {
    let (mut manager, metadata) = discover(address, grant.challenge.as_deref()).await?;
    let mut scopes = manager.select_initial_scopes(&[]).await;
    scopes.extend(login.scopes.iter().flat_map(|scopes| scopes.split_whitespace()).map(String::from));
    scopes.sort();
    scopes.dedup();
    let client = match login.client_id {
        Some(id) => {
            let mut client = OAuthClientConfig::new(id, &grant.redirect_uri);
            client.client_secret = login.client_secret;
            client
        }
        None => {
            let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
            let registered = manager.register_client("freeboard", &grant.redirect_uri, &scopes).await;
            registered.map_err(|error| OAuthError::Registration(OAuthError::protocol(error).into()))?
        }
    };
    let mut request = AuthorizationRequest::new(&grant.redirect_uri)
        .with_scopes(scopes)
        .with_preregistered_client(&client.client_id);
    if let Some(secret) = &client.client_secret {
        request = request.with_client_secret(secret);
    }
    let session = AuthorizationSession::new(manager, request)
        .await
        .map_err(|(_, error)| OAuthError::protocol(error))?;
    let revocation = metadata.additional_fields.get("revocation_endpoint").and_then(|url| url.as_str());
    let grant = Grant {
        url: address.resource(),
        revocation_endpoint: revocation.filter(|url| is_secure(url)).map(String::from),
        issuer: metadata.issuer.unwrap_or(metadata.token_endpoint),
        client_id: client.client_id,
        client_secret: client.client_secret,
        ..grant
    };
    Ok((session, grant))
}

/// What came of logging out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logout {
    /// There was no login.
    NotLoggedIn,
    /// The server has confirmed that the tokens are revoked.
    Revoked,
    /// The tokens are gone from here, and may still be valid.
    NotRevoked,
}

/// Removes the login to `address`, and asks the server to revoke its tokens.
pub fn log_out(address: &Address, logins: &LoginStore) -> Result<Logout, OAuthError> {
    let file = logins.file_of(address);
    block_on(async {
        let _lock = file.lock().await?;
        let grant = file.read();
        file.remove()?;
        let Some(grant) = grant else { return Ok(Logout::NotLoggedIn) };
        let mut is_revoked = true;
        for token in grant.refresh_token.iter().chain([&grant.access_token]) {
            is_revoked &= revoke(&grant, token).await.is_some();
        }
        Ok(if is_revoked { Logout::Revoked } else { Logout::NotRevoked })
    })
}

async fn revoke(grant: &Grant, token: &str) -> Option<()> {
    let endpoint = Url::parse(grant.revocation_endpoint.as_ref()?).ok()?;
    let client = client_for(&endpoint, Policy::none()).ok()?;
    let mut form = endpoint.clone();
    form.query_pairs_mut().clear().append_pair("token", token).append_pair("client_id", &grant.client_id);
    form.query_pairs_mut().extend_pairs(grant.client_secret.iter().map(|secret| ("client_secret", secret)));
    let request = client
        .post(endpoint)
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .timeout(REVOKE_TIMEOUT);
    request.body(form.query()?.to_owned()).send().await.ok()?.status().is_success().then_some(())
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
}
