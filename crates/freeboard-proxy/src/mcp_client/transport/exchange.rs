//! One message's way to the server, and what is done if the server refuses it.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use freeboard_json::{Json, Splice};
use freeboard_mcp::Paginator;
use freeboard_mcp::message::{Id, Message, notice};
use freeboard_mcp::protocol::code::{
    HEADER_MISMATCH, INTERNAL_ERROR, INVALID_REQUEST, SERVER_ERROR, SESSION_NOT_FOUND,
};
use freeboard_util::format::truncate;
use freeboard_util::text::decode_lossy;
use hyper::{Method, StatusCode};
use reqwest::Response;
use tokio::time::timeout;

use super::delivery::Responses;
use super::outbound::{MessageKind, OutboundMessage};
use super::{ClientSession, Connection};
use crate::mcp_client::{EventReader, RemoteError};
use crate::mcp_headers::SESSION_ID;

/// A stream ends right after its answer, and only one that is read to its end gives its connection back.
const STREAM_END_TIMEOUT: Duration = Duration::from_secs(1);

/// A response whose status is no success.
struct ErrorResponse {
    status: StatusCode,
    body: Vec<u8>,
}

/// How certain it is that the session is gone, and so that the request has not run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expiry {
    Sure,
    Likely,
}

impl Connection {
    pub(super) async fn exchange(self: Arc<Self>, message: OutboundMessage, responses: Responses) {
        self.send_and_wait(message, responses).await;
    }

    /// Makes a request of the transport's own, and gives the response.
    pub(super) fn internal_request<'a>(
        self: &'a Arc<Self>,
        request: &[u8],
        session: Option<Arc<ClientSession>>,
    ) -> Pin<Box<dyn Future<Output = Vec<u8>> + Send + 'a>> {
        let with_id = Json::parse(request).map(|json| {
            let mut splice = Splice::new(json.root());
            splice.set(json.root(), "id", Id::random().as_json());
            splice.finish()
        });
        let message = OutboundMessage { session, ..OutboundMessage::of(with_id.unwrap_or_default().into()) };
        let responses = self.register(&message, true);
        Box::pin(async move { Arc::clone(self).send_and_wait(message, responses).await.unwrap_or_default() })
    }

    async fn send_and_wait(
        self: Arc<Self>,
        message: OutboundMessage,
        responses: Responses,
    ) -> Option<Vec<u8>> {
        let ids = message.ids.clone();
        let is_stateless = message.is_stateless;
        let connection = Arc::clone(&self);
        let mut transmission = Box::pin(async move {
            match connection.transmit(&message).await {
                Err(error) if message.ids.is_empty() => tracing::error!("{error}"),
                Err(error) => connection.fail(&message.ids, &error),
                Ok(()) => {}
            }
        });
        let mut all_received = pin!(responses.all_received());
        let answer = tokio::select! {
            biased;
            answer = &mut all_received => answer,
            () = &mut transmission => return if ids.is_empty() { None } else { all_received.await },
        };
        if answer.is_some() || !is_stateless {
            self.spawn(async move { drop(timeout(STREAM_END_TIMEOUT, transmission).await) });
        }
        answer
    }

    /// It is sent a second time only after a refusal which proves that the server has not acted on it.
    async fn transmit(self: &Arc<Self>, message: &OutboundMessage) -> Result<(), RemoteError> {
        let mut is_first_try = true;
        loop {
            let session = self.session_for(message).await?;
            // It was cancelled while it waited.
            if !message.ids.is_empty() && !self.is_pending(&message.ids) {
                return Ok(());
            }
            let response = self.post(message, &session).await?;
            if response.status().is_success() {
                return self.on_success(message, session, response).await;
            }
            let rejection = self.read_error_response(response).await;
            let is_in_session = session.is_named() || self.headers.contains_key(SESSION_ID);
            let expiry = rejection.expiry(&message.ids).filter(|_| is_in_session);
            let has_expired = expiry == Some(Expiry::Sure);
            let may_retry = is_first_try && !message.ids.is_empty();
            is_first_try = false;
            if expiry.is_some() && session.is_named() && message.session.is_none() {
                self.sessions.lose(&session);
                if may_retry && has_expired {
                    continue;
                }
            } else if may_retry
                && rejection.code() == Some(HEADER_MISMATCH)
                && self.relist_changes_headers(message).await
            {
                continue;
            } else if message.kind == MessageKind::Initialize
                && matches!(rejection.status.as_u16(), 400 | 404 | 405)
                && let Some(session) = self.open_legacy_session().await?
            {
                let response = self.post(message, &session).await?;
                if response.status().is_success() {
                    return self.await_on_stream(message, &session);
                }
            }
            return self.on_error_response(message, &rejection, has_expired);
        }
    }

    pub(super) async fn post(
        &self,
        message: &OutboundMessage,
        session: &ClientSession,
    ) -> Result<Response, RemoteError> {
        let mut headers = self.headers_in(session);
        if message.is_stateless {
            message.read(|request| self.remote.param_headers.apply(request, &mut headers));
        }
        let url = session.endpoint.as_ref().unwrap_or(&self.remote.address().0);
        self.remote.send_to(url, Method::POST, headers, message.body.clone()).await
    }

    async fn on_success(
        self: &Arc<Self>,
        message: &OutboundMessage,
        mut session: Arc<ClientSession>,
        response: Response,
    ) -> Result<(), RemoteError> {
        if session.endpoint.is_some() {
            return self.await_on_stream(message, &session);
        }
        match message.kind {
            MessageKind::Initialize => {
                session =
                    self.sessions.begin(ClientSession::named(response.headers().get(SESSION_ID).cloned()))
            }
            MessageKind::Initialized => self.listen(&session),
            _ => {}
        }
        if message.ids.is_empty() {
            Ok(())
        } else {
            self.follow(EventReader::new(response), message, &session).await
        }
    }

    async fn read_error_response(&self, response: Response) -> ErrorResponse {
        let status = response.status();
        let first = EventReader::new(response).next(&self.remote).await;
        ErrorResponse {
            status,
            body: first.ok().flatten().and_then(|(event, _)| event.data).unwrap_or_default(),
        }
    }

    /// Lists the tools again, and says whether `call` has other headers now.
    async fn relist_changes_headers(self: &Arc<Self>, call: &OutboundMessage) -> bool {
        let param_headers = || {
            let mut headers = hyper::HeaderMap::new();
            call.read(|call| self.remote.param_headers.apply(call, &mut headers));
            headers
        };
        let pages =
            call.read(|call| call.has_method("tools/call").then(|| Paginator::on_behalf_of(call))).flatten();
        let Some(mut pages) = pages else { return false };
        let before = param_headers();
        while let Some(params) = pages.next_params() {
            let request = format!(r#"{{"jsonrpc":"2.0","method":"tools/list","params":{params}}}"#);
            pages.push(self.internal_request(request.as_bytes(), None).await);
        }
        param_headers() != before
    }

    /// The server's own error keeps its words, since a client tells the server's revision by it.
    fn on_error_response(
        &self,
        message: &OutboundMessage,
        rejection: &ErrorResponse,
        has_expired: bool,
    ) -> Result<(), RemoteError> {
        let start = decode_lossy(&rejection.body[..rejection.body.len().min(1200)]);
        let words = Vec::from_iter(start.split_whitespace()).join(" ");
        let error = RemoteError::HttpStatus(
            self.remote.address().clone(),
            rejection.status,
            truncate(&words, 300).into(),
        );
        let server_error = |id: &Id| {
            let json = Json::parse(&rejection.body).ok().filter(|_| !has_expired)?;
            let error =
                Some(Message::of(json.root())).filter(|response| response.error_code().is_some())?.error?;
            let error = decode_lossy(error.raw());
            Some(format!(r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#, id.as_json()).into_bytes())
        };
        let code = if has_expired { SESSION_NOT_FOUND } else { INTERNAL_ERROR };
        self.fail_with(&message.ids, |id| {
            server_error(id).unwrap_or_else(|| id.error(code, &notice(&error)))
        });
        if message.ids.is_empty() && !has_expired { Err(error) } else { Ok(()) }
    }
}

impl ErrorResponse {
    fn code(&self) -> Option<i32> {
        Message::of(Json::parse(&self.body).ok()?.root()).error_code()
    }

    /// The standard says 404. Servers that follow an SDK's example say 400, and mention the session.
    fn expiry(&self, ids: &[Id]) -> Option<Expiry> {
        let start = decode_lossy(&self.body[..self.body.len().min(1000)]).to_lowercase();
        let id = Json::parse(&self.body).ok().and_then(|json| Message::of(json.root()).id());
        let is_general = matches!(self.code(), Some(SESSION_NOT_FOUND | SERVER_ERROR | INVALID_REQUEST));
        // An error with the call's own id may come from its tool.
        match (self.status.as_u16(), id.is_some_and(|id| ids.contains(&id)), start.contains("session")) {
            (404, false, _) | (400, false, true) => Some(Expiry::Sure),
            (404, true, true) if self.code() == Some(SESSION_NOT_FOUND) => Some(Expiry::Sure),
            (400 | 404, true, true) if is_general => Some(Expiry::Likely),
            _ => None,
        }
    }
}
