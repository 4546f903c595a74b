//! What happens around the service for each request: health, metrics, access control, body limits and the access log.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use freeboard_util::format::truncate;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{
    AUTHORIZATION, CONNECTION, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE,
};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use tokio::time::{Instant, timeout};

use super::{ACCESS_LOG_TARGET, ServerLimits, Service};
use crate::http::access_control::OriginError;
use crate::http::{AccessControl, MemoryBudget, Metrics, metrics};

/// A body earns a second more for each this many bytes, so that a trickle cannot hold its memory for ever.
const MIN_BODY_RATE: f64 = 16_384.0;
/// How long the body of a rejected request is read and thrown away.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);

/// Why a request does not reach the service.
#[derive(Debug, thiserror::Error)]
enum RequestError {
    #[error(transparent)]
    Forbidden(#[from] OriginError),
    #[error(
        "Authentication failed: the token is missing or wrong. Send \"{header}: Bearer TOKEN\", with one \
         from --token-file."
    )]
    Unauthorized { header: HeaderName },
    #[error("All {max} connections are in use. Try again, or raise --max-connections.")]
    TooManyConnections { max: usize },
    #[error("The request is over the limit of {max_len} bytes. Send less at once, or raise --max-body-size.")]
    BodyTooLarge { max_len: usize },
    #[error("The request body timed out. Send it faster, or raise --client-timeout.")]
    BodyTimeout,
    #[error("The request body is incomplete: {0}")]
    BodyIncomplete(#[from] hyper::Error),
}

impl RequestError {
    fn status(&self) -> StatusCode {
        match self {
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::Unauthorized { .. } => StatusCode::UNAUTHORIZED,
            Self::TooManyConnections { .. } => StatusCode::SERVICE_UNAVAILABLE,
            Self::BodyTooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BodyTimeout => StatusCode::REQUEST_TIMEOUT,
            Self::BodyIncomplete(_) => StatusCode::BAD_REQUEST,
        }
    }
}

pub(super) struct Middleware<S> {
    pub(super) service: Arc<S>,
    pub(super) access_control: AccessControl,
    pub(super) limits: ServerLimits,
    pub(super) memory: MemoryBudget,
    pub(super) metrics: Metrics,
}

impl<S: Service> Middleware<S> {
    /// Answers `request`. `has_slot` is false on a connection that is over the limit.
    pub(super) async fn handle(&self, request: Request<Incoming>, has_slot: bool) -> Response<S::Body> {
        let started = Instant::now();
        let (mut request, mut body) = request.into_parts();
        let is_reading = matches!(request.method, Method::GET | Method::HEAD);
        if is_reading && request.uri.path() == "/healthz" {
            return text_response("text/plain", "ok\n".into());
        }
        let wants_metrics = is_reading && request.uri.path() == "/metrics";
        let response = match self.check_access(&mut request, has_slot, wants_metrics) {
            Err(rejection) => self.reject(&request, &rejection),
            Ok(()) if wants_metrics => return text_response(metrics::CONTENT_TYPE, self.metrics.to_text()),
            Ok(()) => match self.read_body(&mut body).await {
                Ok(body) => self.service.answer(&request, body).await,
                Err(rejection) => self.reject(&request, &rejection),
            },
        };
        // Many clients send all before they read, and would see a broken pipe in the place of the response.
        if !body.is_end_stream() && response.status().is_client_error() {
            tokio::spawn(timeout(
                DISCARD_TIMEOUT,
                async move { while let Some(Ok(_)) = body.frame().await {} },
            ));
        }
        self.record(&request, response.status().as_u16(), started.elapsed());
        response
    }

    /// Adds a request to the metrics and the access log. `elapsed` is the time until the head of the response.
    fn record(&self, request: &Parts, status: u16, elapsed: Duration) {
        let method = request.method.as_str();
        self.metrics.record_request(method, status, elapsed);
        tracing::info!(
            target: ACCESS_LOG_TARGET,
            method,
            path = &*truncate(request.uri.path(), 200),
            status,
            ms = elapsed.as_micros() as f64 / 1000.0,
            trace_id = trace_id(request),
            "request"
        );
    }

    /// Also takes the token out of the request.
    fn check_access(
        &self,
        request: &mut Parts,
        has_slot: bool,
        wants_metrics: bool,
    ) -> Result<(), RequestError> {
        self.access_control.check_origin(&request.headers)?;
        let header = self.service.token_header();
        let token = request.headers.remove(&header);
        // Prometheus sends a token in the usual header.
        let token = token.as_ref().or(request.headers.get(AUTHORIZATION).filter(|_| wants_metrics));
        if !self.access_control.is_authorized(token) {
            return Err(RequestError::Unauthorized { header });
        }
        if !has_slot && !wants_metrics {
            return Err(RequestError::TooManyConnections { max: self.limits.max_connections });
        }
        Ok(())
    }

    async fn read_body(&self, body: &mut Incoming) -> Result<Bytes, RequestError> {
        let ServerLimits { max_body_len, client_timeout, .. } = self.limits;
        let announced_len = usize::try_from(body.size_hint().lower()).ok().filter(|&len| len <= max_body_len);
        let announced_len = announced_len.ok_or(RequestError::BodyTooLarge { max_len: max_body_len })?;
        let mut permit = self.memory.permit();
        let mut bytes = Vec::new();
        let mut waited = Duration::ZERO;
        while !body.is_end_stream() {
            let allowed =
                client_timeout.saturating_add(Duration::from_secs_f64(bytes.len() as f64 / MIN_BODY_RATE));
            let frame_timeout = allowed.saturating_sub(waited).min(client_timeout);
            let started = Instant::now();
            let frame = timeout(frame_timeout, body.frame()).await.map_err(|_| RequestError::BodyTimeout)?;
            waited += started.elapsed();
            let Some(frame) = frame else { break };
            let data = frame?.into_data().unwrap_or_default();
            if bytes.len() + data.len() > max_body_len {
                return Err(RequestError::BodyTooLarge { max_len: max_body_len });
            }
            permit.grow_to(bytes.len() + data.len()).await;
            bytes.reserve_exact(announced_len.saturating_sub(bytes.len()));
            bytes.extend_from_slice(&data);
        }
        Ok(permit.attach(bytes))
    }

    /// The body may be unread, so the connection ends.
    fn reject(&self, request: &Parts, rejection: &RequestError) -> Response<S::Body> {
        let status = rejection.status();
        let body = self.service.error_body(request, status.as_u16(), &rejection.to_string());
        let mut response = text_response("application/json", body);
        *response.status_mut() = status;
        let headers = response.headers_mut();
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        } else if status == StatusCode::SERVICE_UNAVAILABLE {
            headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
        response
    }
}

/// The trace's id in a W3C `traceparent` header.
fn trace_id(request: &Parts) -> Option<&str> {
    let parent = request.headers.get("traceparent")?.to_str().ok()?;
    parent.split('-').nth(1).filter(|id| id.len() == 32)
}

fn text_response<B: From<Bytes>>(content_type: &'static str, text: String) -> Response<B> {
    let len = text.len();
    let mut response = Response::new(Bytes::from(text).into());
    let headers =
        [(CONTENT_TYPE, HeaderValue::from_static(content_type)), (hyper::header::CONTENT_LENGTH, len.into())];
    response.headers_mut().extend(headers);
    response
}
