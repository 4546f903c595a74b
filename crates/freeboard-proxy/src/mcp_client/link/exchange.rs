//! One message's way to the server, and what is done if the server refuses it.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use freeboard_json::{Json, Splice};
use freeboard_mcp::message::{INTERNAL_ERROR, INVALID_REQUEST, Id, Message};
use freeboard_mcp::{Pages, own_id};
use freeboard_util::format::truncate;
use freeboard_util::text::decode_lossy;
use hyper::{Method, StatusCode};
use reqwest::Response;
use tokio::time::timeout;

use super::delivery::Awaited;
use super::letter::{Letter, Purpose};
use super::{Session, Shared};
use crate::mcp_client::{Fault, HEADER_MISMATCH, Incoming, SESSION, SESSION_NOT_FOUND};

/// A stream ends right after its answer, and only one that is read to its end gives its connection back.
const TIME_TO_END: Duration = Duration::from_secs(1);

/// A response whose status is no success.
struct Refusal {
    status: StatusCode,
    body: Vec<u8>,
}

/// How certain it is that the session is gone, and so that the request has not run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expiry {
    Sure,
    Likely,
}

impl Shared {
    pub(super) async fn exchange(self: Arc<Self>, letter: Letter, awaited: Awaited) {
        self.carry(letter, awaited).await;
    }

    /// Makes a request of the link's own, and gives the response.
    pub(super) fn ask<'a>(
        self: &'a Arc<Self>,
        request: &[u8],
        session: Option<Arc<Session>>,
    ) -> Pin<Box<dyn Future<Output = Vec<u8>> + Send + 'a>> {
        let with_id = Json::parse(request).map(|json| {
            let mut splice = Splice::new(json.root());
            splice.set(json.root(), "id", own_id().as_json());
            splice.finish()
        });
        let letter = Letter { session, ..Letter::of(with_id.unwrap_or_default().into()) };
        let awaited = self.expect(&letter, true);
        Box::pin(async move { Arc::clone(self).carry(letter, awaited).await.unwrap_or_default() })
    }

    async fn carry(self: Arc<Self>, letter: Letter, awaited: Awaited) -> Option<Vec<u8>> {
        let (ids, is_stateless, shared) = (letter.ids.clone(), letter.is_stateless, Arc::clone(&self));
        let mut transmission = Box::pin(async move {
            match shared.transmit(&letter).await {
                Err(fault) if letter.ids.is_empty() => tracing::error!("{}", fault.notice),
                Err(fault) => shared.fail(&letter.ids, &fault),
                Ok(()) => {}
            }
        });
        let mut ended = pin!(awaited.ended());
        let answer = tokio::select! {
            biased;
            answer = &mut ended => answer,
            () = &mut transmission => return if ids.is_empty() { None } else { ended.await },
        };
        if answer.is_some() || !is_stateless {
            self.spawn(async move { drop(timeout(TIME_TO_END, transmission).await) });
        }
        answer
    }

    /// It is sent a second time only after a refusal which proves that the server has not acted on it.
    async fn transmit(self: &Arc<Self>, letter: &Letter) -> Result<(), Fault> {
        let mut is_first_try = true;
        loop {
            let session = self.session_for(letter).await?;
            // It was cancelled while it waited.
            if !letter.ids.is_empty() && !self.awaits(&letter.ids) {
                return Ok(());
            }
            let response = self.post(letter, &session).await?;
            if response.status().is_success() {
                return self.accepted(letter, session, response).await;
            }
            let refusal = self.refusal(response).await;
            let is_in_session = session.is_named() || self.headers.contains_key(SESSION);
            let expiry = refusal.expiry(&letter.ids).filter(|_| is_in_session);
            let (has_expired, may_retry) =
                (expiry == Some(Expiry::Sure), std::mem::take(&mut is_first_try) && !letter.ids.is_empty());
            if expiry.is_some() && session.is_named() && letter.session.is_none() {
                self.sessions.lose(&session);
                if may_retry && has_expired {
                    continue;
                }
            } else if may_retry && refusal.code() == Some(HEADER_MISMATCH) && self.has_relisted(letter).await
            {
                continue;
            } else if letter.purpose == Purpose::Opening
                && matches!(refusal.status.as_u16(), 400 | 404 | 405)
                && let Some(session) = self.open_oldest_kind().await?
            {
                let response = self.post(letter, &session).await?;
                if response.status().is_success() {
                    return self.await_on_stream(letter, &session);
                }
            }
            return self.refused(letter, &refusal, has_expired);
        }
    }

    pub(super) async fn post(&self, letter: &Letter, session: &Session) -> Result<Response, Fault> {
        let mut headers = self.headers_in(session);
        if letter.is_stateless {
            letter.read(|request| self.remote.mirrors.reflect(request, &mut headers));
        }
        let url = session.endpoint.as_ref().unwrap_or(&self.remote.address().0);
        self.remote.send_to(url, Method::POST, headers, letter.body.clone()).await
    }

    async fn accepted(
        self: &Arc<Self>,
        letter: &Letter,
        mut session: Arc<Session>,
        response: Response,
    ) -> Result<(), Fault> {
        if session.endpoint.is_some() {
            return self.await_on_stream(letter, &session);
        }
        match letter.purpose {
            Purpose::Opening => {
                session = self.sessions.begin(Session::named(response.headers().get(SESSION).cloned()))
            }
            Purpose::Ready => self.listen(&session),
            _ => {}
        }
        if letter.ids.is_empty() {
            Ok(())
        } else {
            self.follow(Incoming::of(response), letter, &session).await
        }
    }

    async fn refusal(&self, response: Response) -> Refusal {
        let (status, first) = (response.status(), Incoming::of(response).next(&self.remote).await);
        Refusal { status, body: first.ok().flatten().and_then(|(event, _)| event.data).unwrap_or_default() }
    }

    /// Lists the tools again, and says whether `call` has other headers now.
    async fn has_relisted(self: &Arc<Self>, call: &Letter) -> bool {
        let mirrored = || {
            let mut headers = hyper::HeaderMap::new();
            call.read(|call| self.remote.mirrors.reflect(call, &mut headers));
            headers
        };
        let pages = call.read(|call| call.calls("tools/call").then(|| Pages::like(call))).flatten();
        let (Some(mut pages), before) = (pages, mirrored()) else { return false };
        while let Some(params) = pages.next_params() {
            let request = format!(r#"{{"jsonrpc":"2.0","method":"tools/list","params":{params}}}"#);
            pages.take(self.ask(request.as_bytes(), None).await);
        }
        mirrored() != before
    }

    /// The server's own error keeps its words, since a client tells the server's revision by it.
    fn refused(&self, letter: &Letter, refusal: &Refusal, has_expired: bool) -> Result<(), Fault> {
        let start = decode_lossy(&refusal.body[..refusal.body.len().min(1200)]);
        let words = Vec::from_iter(start.split_whitespace()).join(" ");
        let (address, colon) = (self.remote.address(), if words.is_empty() { "." } else { ": " });
        let fault =
            Fault::new(format!("{address} answered HTTP {}{colon}{}", refusal.status, truncate(&words, 300)));
        let own_error = |id: &Id| {
            let json = Json::parse(&refusal.body).ok().filter(|_| !has_expired)?;
            let error = Some(Message::of(json.root())).filter(|it| it.error_code().is_some())?.error?;
            let error = decode_lossy(error.raw());
            Some(format!(r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#, id.as_json()).into_bytes())
        };
        let code = if has_expired { SESSION_NOT_FOUND } else { INTERNAL_ERROR };
        self.fail_with(&letter.ids, |id| own_error(id).unwrap_or_else(|| id.error(code, &fault.notice)));
        if letter.ids.is_empty() && !has_expired { Err(fault) } else { Ok(()) }
    }
}

impl Refusal {
    fn code(&self) -> Option<i32> {
        Message::of(Json::parse(&self.body).ok()?.root()).error_code()
    }

    /// The standard says 404. Servers that follow an SDK's example say 400, and mention the session.
    fn expiry(&self, ids: &[Id]) -> Option<Expiry> {
        let start = decode_lossy(&self.body[..self.body.len().min(1000)]).to_lowercase();
        let id = Json::parse(&self.body).ok().and_then(|json| Message::of(json.root()).id());
        let is_general = matches!(self.code(), Some(SESSION_NOT_FOUND | -32000 | INVALID_REQUEST));
        // An error with the call's own id may come from its tool.
        match (self.status.as_u16(), id.is_some_and(|id| ids.contains(&id)), start.contains("session")) {
            (404, false, _) | (400, false, true) => Some(Expiry::Sure),
            (404, true, true) if self.code() == Some(SESSION_NOT_FOUND) => Some(Expiry::Sure),
            (400 | 404, true, true) if is_general => Some(Expiry::Likely),
            _ => None,
        }
    }
}
