//! Sends one request to the server, with the credentials that belong to it.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::sync::lock;
use hyper::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue, LOCATION, USER_AGENT, WWW_AUTHENTICATE,
};
use hyper::{HeaderMap, Method, StatusCode};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Request, Response, Url};

use crate::http::{MemoryBudget, client_for, error_text};
use crate::mcp_client::oauth::{self, LoginStore, TokenProvider};
use crate::mcp_client::{Address, ParamHeaders, RemoteError};
use crate::mcp_headers::EVENT_STREAM;

const MAX_REDIRECTS: usize = 5;
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// A header that the user gave cannot be sent. The error never quotes its value.
#[derive(Debug, thiserror::Error)]
pub enum InvalidHeader {
    /// Its name has a character that no name may have.
    #[error("a header's name may have only letters, digits and hyphens")]
    Name,
    /// The value of this header has one.
    #[error("the value of {0} has a line break or another control character")]
    Value(HeaderName),
}

/// One server, and the connections to it.
pub struct Remote {
    address: Address,
    headers: HeaderMap,
    /// `None` if the user gives a header in its place.
    login: Option<Arc<TokenProvider>>,
    /// Built when it is first needed. It owns the pool of idle connections.
    client: Mutex<Option<Result<Client, RemoteError>>>,
    pub(crate) memory: MemoryBudget,
    /// What has been learnt from its lists of tools.
    pub(crate) param_headers: ParamHeaders,
}

impl Remote {
    /// `headers` go with every request.
    pub fn new(
        address: Address,
        headers: &[(String, String)],
        logins: Option<&LoginStore>,
    ) -> Result<Self, InvalidHeader> {
        let mut fixed_headers = HeaderMap::new();
        for (name, value) in headers {
            let name = HeaderName::try_from(name).map_err(|_| InvalidHeader::Name)?;
            let mut value = HeaderValue::from_bytes(value.trim().as_bytes())
                .map_err(|_| InvalidHeader::Value(name.clone()))?;
            value.set_sensitive(true);
            fixed_headers.append(name, value);
        }
        let logins = logins.filter(|_| !fixed_headers.contains_key(AUTHORIZATION));
        let login = logins.map(|logins| Arc::new(TokenProvider::new(logins, &address)));
        Ok(Self {
            address,
            headers: fixed_headers,
            login,
            client: Mutex::default(),
            memory: MemoryBudget::new(MAX_MESSAGE_LEN),
            param_headers: ParamHeaders::default(),
        })
    }

    /// Its responses share `memory`.
    #[must_use]
    pub(crate) fn with_memory(self, memory: MemoryBudget) -> Self {
        Self { memory, ..self }
    }

    /// The server's URL.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Gives any response but a redirect or a demand for a login.
    pub(crate) async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, RemoteError> {
        self.send_to(&self.address.0, method, headers, body).await
    }

    /// `url` has the server's origin.
    pub(crate) async fn send_to(
        &self,
        url: &Url,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, RemoteError> {
        let mut request = self.request(url, method, headers, body);
        let token = self.token(None).await?;
        let spare = token.as_ref().and_then(|_| request.try_clone());
        request.headers_mut().extend(token.clone().map(|token| (AUTHORIZATION, token)));
        let mut response = self.execute(request).await?;
        // The server has not acted on a request whose token it refused.
        if let Some(mut again) = spare.filter(|_| response.status() == StatusCode::UNAUTHORIZED)
            && let Some(token) = self.token(token).await?
        {
            again.headers_mut().insert(AUTHORIZATION, token);
            response = self.execute(again).await?;
        }
        let Some(rejection) = self.rejection(&response) else { return Ok(response) };
        if let Some(login) = &self.login {
            login.invalidate();
        }
        Err(rejection)
    }

    /// What the server demands of a request without a token, if it demands one.
    pub(crate) async fn challenge(&self) -> Result<Option<String>, RemoteError> {
        let ping = Bytes::from_static(br#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#);
        for (method, body) in [(Method::POST, ping), (Method::GET, Bytes::new())] {
            let mut request = self.request(&self.address.0, method, HeaderMap::new(), body);
            *request.timeout_mut() = Some(PROBE_TIMEOUT);
            let response = self.execute(request).await?;
            match response.status() {
                StatusCode::UNAUTHORIZED => return Ok(Some(challenge_in(&response).into())),
                // A server of HTTP+SSE takes only a GET here.
                StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => {}
                _ => break,
            }
        }
        Ok(None)
    }

    /// Whether it would refuse us for want of a login.
    pub async fn needs_login(&self) -> Result<bool, RemoteError> {
        Ok(self.login.as_ref().is_some_and(|login| !login.exists()) && self.challenge().await?.is_some())
    }

    fn request(&self, url: &Url, method: Method, headers: HeaderMap, body: Bytes) -> Request {
        let is_post = method == Method::POST;
        let mut request = Request::new(method, url.clone());
        *request.headers_mut() = headers;
        let defaults = [
            Some((ACCEPT, if is_post { "application/json, text/event-stream" } else { EVENT_STREAM })),
            Some((USER_AGENT, concat!("freeboard/", env!("CARGO_PKG_VERSION")))),
            is_post.then_some((CONTENT_TYPE, "application/json")),
        ];
        for (name, value) in defaults.into_iter().flatten() {
            request.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
        }
        request.headers_mut().extend(self.headers.clone());
        *request.body_mut() = is_post.then(|| body.into());
        request
    }

    async fn token(&self, refused: Option<HeaderValue>) -> Result<Option<HeaderValue>, RemoteError> {
        let Some(login) = &self.login else { return Ok(None) };
        login.token(refused).await.map_err(|cause| RemoteError::LoginUnusable(self.address.clone(), cause))
    }

    async fn execute(&self, request: Request) -> Result<Response, RemoteError> {
        let build = || {
            client_for(&self.address.0, Policy::custom(within_origin))
                .map_err(|error| self.unreachable(error_text(error)))
        };
        let client = lock(&self.client).get_or_insert_with(build).clone()?;
        client.execute(request).await.map_err(|error| {
            if error.is_connect() {
                self.unreachable(error_text(error))
            } else {
                self.lost(&error_text(error))
            }
        })
    }

    /// Makes later requests use new connections. Those in progress keep theirs.
    pub(crate) fn discard_idle_connections(&self) {
        lock(&self.client).take();
    }

    /// The error for a response that is a redirect or a demand for a login.
    fn rejection(&self, response: &Response) -> Option<RemoteError> {
        let address = || self.address.clone();
        match response.status() {
            StatusCode::UNAUTHORIZED if self.login.is_none() => Some(RemoteError::HeaderRefused(address())),
            StatusCode::UNAUTHORIZED => Some(RemoteError::LoginNeeded(address())),
            StatusCode::FORBIDDEN if self.login.is_some() => {
                let scopes = oauth::missing_scopes(challenge_in(response), &self.address.0)?;
                Some(RemoteError::ScopeMissing(address(), scopes))
            }
            status if status.is_redirection() => {
                let location = response.headers().get(LOCATION).and_then(|location| location.to_str().ok());
                let target = location.and_then(|location| response.url().join(location).ok());
                let target = target.map_or("nowhere".into(), |url| Address(url.into()).to_string());
                Some(RemoteError::Redirected(address(), target, status))
            }
            _ => None,
        }
    }

    fn unreachable(&self, cause: impl Display) -> RemoteError {
        RemoteError::Unreachable(self.address.clone(), cause.to_string())
    }

    /// The error for a connection that broke, or a stream that ended too soon.
    pub(crate) fn lost(&self, cause: &str) -> RemoteError {
        RemoteError::ConnectionLost(self.address.clone(), cause.into())
    }
}

fn challenge_in(response: &Response) -> &str {
    let challenges =
        || response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    challenges().find(|challenge| challenge.to_lowercase().contains("bearer")).unwrap_or_default()
}

/// Any header may be a credential, so none may follow a redirect to another origin.
fn within_origin(attempt: Attempt) -> reqwest::redirect::Action {
    let keeps_request =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
    if keeps_request && stays && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}
