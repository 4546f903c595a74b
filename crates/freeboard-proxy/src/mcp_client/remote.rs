//! Sends one request to the server, with the credentials that belong to it.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use freeboard_util::MAX_MESSAGE_LEN;
use hyper::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue, LOCATION, USER_AGENT, WWW_AUTHENTICATE,
};
use hyper::{HeaderMap, Method, StatusCode};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Request, Response, Url};

use crate::http::{MemoryBudget, client_for, describe};
use crate::mcp_client::oauth::{self, Keeper, Logins};
use crate::mcp_client::{Address, Mirrors};

const MAX_REDIRECTS: usize = 5;
const TIME_TO_PROBE: Duration = Duration::from_secs(5);

/// Why there is no answer, as a notice that names the way out.
#[derive(Clone, Debug)]
pub struct Fault {
    /// For the client.
    pub notice: String,
    /// The connection broke after the request had gone out.
    pub is_lost: bool,
}

impl Fault {
    /// One after which nothing can be resumed.
    pub fn new(notice: impl fmt::Display) -> Self {
        Self { notice: format!("[freeboard] {notice}"), is_lost: false }
    }
}

/// One server, and the connections to it.
pub struct Remote {
    address: Address,
    headers: HeaderMap,
    /// `None` if the user gives a header in its place.
    login: Option<Arc<Keeper>>,
    client: OnceLock<Result<Client, String>>,
    pub(crate) memory: MemoryBudget,
    /// What has been learnt from its lists of tools.
    pub mirrors: Mirrors,
}

impl Remote {
    /// `headers` go with every request. The error names a header that cannot be sent, and not its value.
    pub fn new(
        address: Address,
        headers: &[(String, String)],
        logins: Option<&Logins>,
    ) -> Result<Self, String> {
        let mut own = HeaderMap::new();
        for (name, value) in headers {
            let name = HeaderName::try_from(name)
                .map_err(|_| "a header's name may have only letters, digits and hyphens")?;
            let mut value = HeaderValue::from_bytes(value.trim().as_bytes())
                .map_err(|_| format!("the value of {name} has a line break or another control character"))?;
            value.set_sensitive(true);
            own.append(name, value);
        }
        let logins = logins.filter(|_| !own.contains_key(AUTHORIZATION));
        let login = logins.map(|logins| Arc::new(Keeper::new(logins, &address)));
        let (memory, client, mirrors) =
            (MemoryBudget::new(MAX_MESSAGE_LEN), OnceLock::new(), Mirrors::default());
        Ok(Self { address, headers: own, login, client, memory, mirrors })
    }

    /// Its responses share `memory`.
    #[must_use]
    pub fn within(self, memory: MemoryBudget) -> Self {
        Self { memory, ..self }
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Gives any response but a redirect or a demand for a login.
    pub async fn send(&self, method: Method, headers: HeaderMap, body: Bytes) -> Result<Response, Fault> {
        self.send_to(&self.address.0, method, headers, body).await
    }

    /// `url` has the server's origin.
    pub(crate) async fn send_to(
        &self,
        url: &Url,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, Fault> {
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
        let Some(objection) = self.objection(&response) else { return Ok(response) };
        self.login.iter().for_each(|login| login.doubt());
        Err(objection)
    }

    /// What the server demands of a request without a token, if it demands one.
    pub(crate) async fn challenge(&self) -> Result<Option<String>, Fault> {
        let ping = Bytes::from_static(br#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#);
        for (method, body) in [(Method::POST, ping), (Method::GET, Bytes::new())] {
            let mut request = self.request(&self.address.0, method, HeaderMap::new(), body);
            *request.timeout_mut() = Some(TIME_TO_PROBE);
            let response = self.execute(request).await?;
            match response.status() {
                StatusCode::UNAUTHORIZED => return Ok(Some(challenge_in(&response).into())),
                // A server of the oldest kind takes only a GET here.
                StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => {}
                _ => break,
            }
        }
        Ok(None)
    }

    /// Whether it would refuse us for want of a login.
    pub async fn needs_login(&self) -> Result<bool, Fault> {
        Ok(self.login.as_ref().is_some_and(|login| !login.exists()) && self.challenge().await?.is_some())
    }

    fn request(&self, url: &Url, method: Method, headers: HeaderMap, body: Bytes) -> Request {
        let (is_post, mut request) = (method == Method::POST, Request::new(method, url.clone()));
        *request.headers_mut() = headers;
        let usual = [
            Some((
                ACCEPT,
                if is_post { "application/json, text/event-stream" } else { crate::mcp_client::EVENT_STREAM },
            )),
            Some((USER_AGENT, concat!("freeboard/", env!("CARGO_PKG_VERSION")))),
            is_post.then_some((CONTENT_TYPE, "application/json")),
        ];
        for (name, value) in usual.into_iter().flatten() {
            request.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
        }
        request.headers_mut().extend(self.headers.clone());
        *request.body_mut() = is_post.then(|| body.into());
        request
    }

    async fn token(&self, refused: Option<HeaderValue>) -> Result<Option<HeaderValue>, Fault> {
        let Some(login) = &self.login else { return Ok(None) };
        login.token(refused).await.map_err(|cause| {
            let (address, command) = (&self.address, self.address.login_command(""));
            Fault::new(format!(
                "The login to {address} cannot be used: {cause}. Try again, or run: {command}"
            ))
        })
    }

    async fn execute(&self, request: Request) -> Result<Response, Fault> {
        let client = self.client.get_or_init(|| client_for(&self.address.0, Policy::custom(within_origin)));
        let client = client.as_ref().map_err(|cause| self.unreachable(cause))?;
        client.execute(request).await.map_err(|error| match error.is_connect() {
            true => self.unreachable(&describe(error)),
            false => self.lost(&describe(error)),
        })
    }

    fn objection(&self, response: &Response) -> Option<Fault> {
        let (address, status) = (&self.address, response.status());
        Some(Fault::new(match status {
            StatusCode::UNAUTHORIZED if self.login.is_none() => {
                format!("{address} refuses the Authorization header (401). Check the value of --header.")
            }
            StatusCode::UNAUTHORIZED => {
                format!(
                    "{address} needs a login, or a token in --header (401). Run: {}",
                    address.login_command("")
                )
            }
            StatusCode::FORBIDDEN if self.login.is_some() => {
                let scopes = oauth::lacking_scopes(challenge_in(response), &address.0)?;
                let flag = format!(" --scope {}", freeboard_util::format::shell_quote(&scopes));
                format!("The login to {address} lacks a scope. Run: {}", address.login_command(&flag))
            }
            _ if status.is_redirection() => {
                let place = response
                    .headers()
                    .get(LOCATION)
                    .and_then(|place| response.url().join(place.to_str().ok()?).ok());
                let place = place.map_or("nowhere".into(), |place| Address(place).to_string());
                format!(
                    "{address} redirects to {place} ({}). That is not followed, since it leaves the origin or changes the \
                     request. If you trust it, give it as --url.",
                    status.as_u16()
                )
            }
            _ => return None,
        }))
    }

    fn unreachable(&self, cause: &str) -> Fault {
        Fault::new(format!(
            "{} cannot be reached: {cause}. Nothing was sent. Check the URL, or try again.",
            self.address
        ))
    }

    /// For a connection that broke, or a stream that ended too soon.
    pub fn lost(&self, cause: &str) -> Fault {
        let notice = format!(
            "The connection to {} was lost before it answered ({cause}). The call may have run, and was not repeated. \
             The next one connects again.",
            self.address
        );
        Fault { is_lost: true, ..Fault::new(notice) }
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
