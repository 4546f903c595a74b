//! Gives the token for each request, and refreshes it in turn with other processes.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use freeboard_util::sync::lock;
use hyper::header::HeaderValue;
use rmcp::transport::auth::{AuthError, CredentialStore, InMemoryCredentialStore, OAuthClientConfig};

use super::login_store::{Grant, LoginFile};
use super::{LoginStore, OAuthError, discover};
use crate::mcp_client::Address;

/// The file is read again after this long, so that a login or a logout needs no restart.
const CACHE_TTL: Duration = Duration::from_secs(1);

/// After a failure, no token is refreshed ahead of time for this long, so that calls do not each wait for that.
const REFRESH_BACKOFF: Duration = Duration::from_secs(10);

pub(crate) struct TokenProvider {
    address: Address,
    file: LoginFile,
    cached: Mutex<Option<(Instant, Option<HeaderValue>)>>,
    /// So that one task of this process waits for the file's lock, and not all.
    /// It holds the last failure to refresh.
    refresh_lock: tokio::sync::Mutex<Option<(Instant, OAuthError)>>,
}

impl TokenProvider {
    pub(crate) fn new(logins: &LoginStore, address: &Address) -> Self {
        Self {
            address: address.clone(),
            file: logins.file_of(address),
            cached: Mutex::default(),
            refresh_lock: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn exists(&self) -> bool {
        self.file.read().is_some()
    }

    /// The user is being told to log in, and the next request must see whether they have.
    pub(crate) fn invalidate(&self) {
        lock(&self.cached).take();
    }

    /// The value of `Authorization`. After one was `refused`, another or none.
    pub(crate) async fn token(
        self: &Arc<Self>,
        refused: Option<HeaderValue>,
    ) -> Result<Option<HeaderValue>, OAuthError> {
        let recent =
            lock(&self.cached).clone().filter(|(at, _)| refused.is_none() && at.elapsed() < CACHE_TTL);
        if let Some((_, token)) = recent {
            return Ok(token);
        }
        // In a task of its own: a refresh that is dropped halfway has spent the token and kept nothing.
        let provider = Arc::clone(self);
        tokio::spawn(async move { provider.reload(refused).await }).await.map_err(OAuthError::protocol)?
    }

    async fn reload(&self, refused: Option<HeaderValue>) -> Result<Option<HeaderValue>, OAuthError> {
        let is_refused = |grant: &Grant| refused.is_some() && header(grant) == refused;
        let is_stale = |grant: &Grant| grant.is_due() || is_refused(grant);
        let asked = Instant::now();
        let mut failure = self.refresh_lock.lock().await;
        let mut grant = self.file.read();
        // A call that cannot go without a new token takes only the failure of a try that it has waited for.
        failure
            .take_if(|(at, _)| if refused.is_some() { *at < asked } else { at.elapsed() >= REFRESH_BACKOFF });
        if grant.as_ref().is_some_and(is_stale) {
            let _lock = self.file.lock().await?;
            grant = match self.file.read() {
                Some(stale) if is_stale(&stale) => {
                    match self.refresh_unless_failed(&mut failure, stale.clone()).await {
                        Ok(fresh) => self.file.write(&fresh).map(|()| Some(fresh))?,
                        // It is refreshed ahead of time, so it may well still work.
                        Err(_) if !is_refused(&stale) => Some(stale),
                        Err(cause) => return Err(cause),
                    }
                }
                // Another process has done it meanwhile.
                other => other,
            };
        }
        let token = grant.as_ref().and_then(header);
        *lock(&self.cached) = Some((Instant::now(), token.clone()));
        Ok(token.filter(|token| Some(token) != refused.as_ref()))
    }

    async fn refresh_unless_failed(
        &self,
        failure: &mut Option<(Instant, OAuthError)>,
        grant: Grant,
    ) -> Result<Grant, OAuthError> {
        if let Some((_, cause)) = failure {
            return Err(cause.clone());
        }
        self.refresh(grant).await.inspect_err(|cause| *failure = Some((Instant::now(), cause.clone())))
    }

    /// `grant` with new tokens, or without its refresh token if that is no good any more.
    async fn refresh(&self, grant: Grant) -> Result<Grant, OAuthError> {
        if grant.refresh_token.is_none() {
            return Ok(grant);
        }
        let (mut manager, _) = discover(&self.address, grant.challenge.as_deref()).await?;
        let store = InMemoryCredentialStore::new();
        let mut client = OAuthClientConfig::new(&grant.client_id, &grant.redirect_uri);
        store.save(grant.credentials()).await.map_err(OAuthError::protocol)?;
        client.client_secret.clone_from(&grant.client_secret);
        manager.set_credential_store(store);
        manager.configure_client(client).map_err(OAuthError::protocol)?;
        // It sends nothing if the server now names another issuer than the one that gave the token.
        match manager.refresh_token().await {
            Ok(tokens) => Ok(grant.with_tokens(&tokens)),
            Err(AuthError::TokenRefreshRejected(_)) => Ok(Grant { refresh_token: None, ..grant }),
            Err(error) => Err(OAuthError::protocol(error)),
        }
    }
}

fn header(grant: &Grant) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", grant.access_token)).ok()?;
    value.set_sensitive(true);
    Some(value)
}
