//! Logging in and out.

use std::time::Duration;

use crate::http::{block_on, client_for};
use hyper::header::CONTENT_TYPE;
use reqwest::Url;
use reqwest::redirect::Policy;
use rmcp::transport::auth::{AuthorizationRequest, AuthorizationSession, OAuthClientConfig};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::logins::Grant;
use super::{Logins, callback, described, discover, is_safe};
use crate::mcp_client::{Address, Remote};

const TIME_TO_LOG_IN: Duration = Duration::from_secs(600);
const TIME_TO_REVOKE: Duration = Duration::from_secs(10);
/// For the browser's page to go out before the program ends.
const MOMENT: Duration = Duration::from_millis(100);

/// What the user asks for.
#[derive(Default)]
pub struct Login {
    /// Beside those that the server names.
    pub scopes: Vec<String>,
    /// Without one, freeboard registers itself.
    pub client_id: Option<String>,
    /// Of that client.
    pub client_secret: Option<String>,
    /// Of the redirect; 0 is any.
    pub port: u16,
}

/// Takes the user to an address. The function that it gets takes an address that the user has pasted back.
pub type Prompt<'a> = &'a dyn Fn(&str, Box<dyn Fn(&str) + Send>);

/// Returns when the tokens are stored.
pub fn log_in(remote: &Remote, logins: &Logins, login: Login, prompt: Prompt) -> Result<(), String> {
    let (address, file) = (remote.address(), logins.file_of(remote.address()));
    if !is_safe(&address.resource()) {
        return Err("it does not use HTTPS, so anyone on the way could read the token".into());
    }
    block_on(async {
        let (sender, mut arrivals) = mpsc::unbounded_channel();
        let redirect_uri = callback::listen(login.port, sender.clone()).await?.to_string();
        let challenge = remote
            .challenge()
            .await
            .map_err(|fault| fault.notice.replace(freeboard_util::NOTICE_PREFIX, ""))?;
        let earlier = file.read().filter(|_| !login.scopes.is_empty()).map(|grant| grant.scopes);
        let login = Login { scopes: [earlier.unwrap_or_default(), login.scopes].concat(), ..login };
        let (session, grant) =
            begin(address, login, Grant { challenge, redirect_uri, ..Grant::default() }).await?;
        let paste = move |text: &str| drop(Url::parse(text.trim()).map(|url| sender.send((url, None))));
        prompt(&session.auth_url, Box::new(paste));

        let state = Url::parse(&session.auth_url).ok().and_then(|url| parameter(&url, "state"));
        let arrival = async {
            // Any page can make a browser visit the callback, but only ours knows the state.
            loop {
                match arrivals.recv().await {
                    Some((url, _)) if parameter(&url, "state") != state => {}
                    arrival => return arrival,
                }
            }
        };
        let (url, browser) =
            timeout(TIME_TO_LOG_IN, arrival).await.ok().flatten().ok_or("no answer came in ten minutes")?;
        let outcome = async {
            if let Some(error) = parameter(&url, "error") {
                return Err(format!(
                    "the login was refused: {:?}",
                    parameter(&url, "error_description").unwrap_or(error)
                ));
            }
            let tokens = session.handle_callback_url(url.as_str()).await.map_err(described)?;
            let (_lock, scopes) = (file.lock().await?, session.auth_manager.get_current_scopes().await);
            file.write(&Grant { scopes, ..grant }.with_tokens(&tokens))
        };
        let outcome = outcome.await;
        let told = outcome.as_ref().map_or_else(
            |cause| format!("freeboard is not logged in: {cause}"),
            |()| "freeboard is logged in. You can close this page.".into(),
        );
        browser.map(|browser| browser.send(told));
        sleep(MOMENT).await;
        outcome
    })
}

/// Finds the authorization server, and registers there if need be.
async fn begin(
    address: &Address,
    login: Login,
    grant: Grant,
) -> Result<(AuthorizationSession, Grant), String> {
    let (mut manager, metadata) = discover(address, grant.challenge.as_deref()).await?;
    let mut scopes = manager.select_initial_scopes(&[]).await;
    scopes.extend(login.scopes.iter().flat_map(|scopes| scopes.split_whitespace()).map(String::from));
    scopes.sort();
    scopes.dedup();
    let client = match login.client_id {
        Some(id) => login
            .client_secret
            .into_iter()
            .fold(OAuthClientConfig::new(id, &grant.redirect_uri), OAuthClientConfig::with_client_secret),
        None => {
            let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
            manager.register_client("freeboard", &grant.redirect_uri, &scopes).await.map_err(|error| {
                format!(
                    "{}. If its owner registers clients by hand, give the id with --client-id",
                    described(error)
                )
            })?
        }
    };
    let request = AuthorizationRequest::new(&grant.redirect_uri)
        .with_scopes(scopes)
        .with_preregistered_client(&client.client_id);
    let request = client.client_secret.iter().fold(request, AuthorizationRequest::with_client_secret);
    let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| described(error))?;
    let revocation = metadata.additional_fields.get("revocation_endpoint").and_then(|url| url.as_str());
    let grant = Grant {
        url: address.resource(),
        revocation_endpoint: revocation.filter(|url| is_safe(url)).map(String::from),
        issuer: metadata.issuer.unwrap_or(metadata.token_endpoint),
        client_id: client.client_id,
        client_secret: client.client_secret,
        ..grant
    };
    Ok((session, grant))
}

/// `None` if there was no login. Else whether the server has confirmed that the tokens are revoked.
pub fn log_out(address: &Address, logins: &Logins) -> Result<Option<bool>, String> {
    let file = logins.file_of(address);
    block_on(async {
        let (_lock, grant) = (file.lock().await?, file.read());
        file.remove()?;
        let Some(grant) = grant else { return Ok(None) };
        let mut is_revoked = true;
        for token in grant.refresh_token.iter().chain([&grant.access_token]) {
            is_revoked &= revoke(&grant, token).await.is_some();
        }
        Ok(Some(is_revoked))
    })
}

async fn revoke(grant: &Grant, token: &str) -> Option<()> {
    let endpoint = Url::parse(grant.revocation_endpoint.as_ref()?).ok()?;
    let (client, mut form) = (client_for(&endpoint, Policy::none()).ok()?, endpoint.clone());
    form.query_pairs_mut().clear().append_pair("token", token).append_pair("client_id", &grant.client_id);
    form.query_pairs_mut().extend_pairs(grant.client_secret.iter().map(|secret| ("client_secret", secret)));
    let request = client
        .post(endpoint)
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .timeout(TIME_TO_REVOKE);
    request.body(form.query()?.to_owned()).send().await.ok()?.status().is_success().then_some(())
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(own, _)| own == name).map(|(_, value)| value.into())
}
