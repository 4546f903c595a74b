//! What every request meets before its service does.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use tokio::time::{Instant, timeout};

use super::{AccessLogEntry, ServerLimits, Service};
use crate::http::{AccessControl, MemoryBudget, Metrics, metrics};

/// A body earns a second more for each this many bytes, so that a trickle cannot hold its room for ever.
const LEAST_RATE: f64 = 16_384.0;

const TIME_TO_DISCARD: Duration = Duration::from_secs(2);

type Refusal = (StatusCode, String);

pub(super) struct Middleware<S> {
    pub(super) service: Arc<S>,
    pub(super) access_control: AccessControl,
    pub(super) limits: ServerLimits,
    pub(super) memory: MemoryBudget,
    pub(super) metrics: Metrics,
    pub(super) on_access: Option<fn(&AccessLogEntry)>,
}

impl<S: Service> Middleware<S> {
    pub(super) async fn receive(&self, request: Request<Incoming>, has_place: bool) -> Response<S::Body> {
        let (started, (mut request, mut body)) = (Instant::now(), request.into_parts());
        let is_reading = matches!(request.method, Method::GET | Method::HEAD);
        if is_reading && request.uri.path() == "/healthz" {
            return page("text/plain", "ok\n".into());
        }
        let wants_metrics = is_reading && request.uri.path() == "/metrics";
        let response = match self.admit(&mut request, has_place, wants_metrics) {
            Err(refusal) => self.refuse(&request, refusal),
            Ok(()) if wants_metrics => return page(metrics::CONTENT_TYPE, self.metrics.page()),
            Ok(()) => match self.read(&mut body).await {
                Ok(body) => self.service.answer(&request, body).await,
                Err(refusal) => self.refuse(&request, refusal),
            },
        };
        // Many clients send all before they read, and would see a broken pipe in the place of the refusal.
        if !body.is_end_stream() && response.status().is_client_error() {
            tokio::spawn(timeout(
                TIME_TO_DISCARD,
                async move { while let Some(Ok(_)) = body.frame().await {} },
            ));
        }
        let (method, status, taken) =
            (request.method.as_str(), response.status().as_u16(), started.elapsed());
        self.metrics.count(method, status, taken);
        if let Some(log) = self.on_access {
            let parent = request.headers.get("traceparent").and_then(|parent| parent.to_str().ok());
            let trace_id = parent.and_then(|parent| parent.split('-').nth(1)).filter(|id| id.len() == 32);
            log(&AccessLogEntry { method, path: request.uri.path(), status, taken, trace_id });
        }
        response
    }

    fn admit(&self, request: &mut Parts, has_place: bool, wants_metrics: bool) -> Result<(), Refusal> {
        if let Some(check_origin) = self.access_control.check_origin(&request.headers) {
            return Err((StatusCode::FORBIDDEN, check_origin.into()));
        }
        let header = self.service.token_header();
        let token = request.headers.remove(&header);
        // Prometheus sends a token in the usual header.
        if !self
            .access_control
            .check_token(token.as_ref().or(request.headers.get(AUTHORIZATION).filter(|_| wants_metrics)))
        {
            let message = format!(
                "The token is missing or wrong. Send \"{header}: Bearer TOKEN\", with one from --token-file."
            );
            return Err((StatusCode::UNAUTHORIZED, message));
        }
        if !has_place && !wants_metrics {
            let most = self.limits.max_connections;
            let message =
                format!("All {most} connections are in use. Try again, or raise --max-connections.");
            return Err((StatusCode::SERVICE_UNAVAILABLE, message));
        }
        Ok(())
    }

    async fn read(&self, body: &mut Incoming) -> Result<Bytes, Refusal> {
        let ServerLimits { max_body_len, client_timeout, .. } = self.limits;
        let too_large = || {
            let message = format!(
                "The request is over the limit of {max_body_len} bytes. Send less at once, or raise --max-body-size."
            );
            (StatusCode::PAYLOAD_TOO_LARGE, message)
        };
        let announced = usize::try_from(body.size_hint().lower()).ok().filter(|&len| len <= max_body_len);
        let (announced, mut permit) = (announced.ok_or_else(too_large)?, self.memory.permit());
        let (mut bytes, mut spent) = (Vec::new(), Duration::ZERO);
        while !body.is_end_stream() {
            let allowed =
                client_timeout.saturating_add(Duration::from_secs_f64(bytes.len() as f64 / LEAST_RATE));
            let (started, patience) = (Instant::now(), allowed.saturating_sub(spent).min(client_timeout));
            let frame = timeout(patience, body.frame()).await.map_err(|_| {
                (
                    StatusCode::REQUEST_TIMEOUT,
                    "The request's body came too slowly. See --client-timeout.".into(),
                )
            })?;
            spent += started.elapsed();
            let Some(frame) = frame else { break };
            let frame = frame.map_err(|error| {
                (StatusCode::BAD_REQUEST, format!("The request's body broke off: {error}"))
            })?;
            let data = frame.into_data().unwrap_or_default();
            if bytes.len() + data.len() > max_body_len {
                return Err(too_large());
            }
            permit.grow_to(bytes.len() + data.len()).await;
            bytes.reserve_exact(announced.saturating_sub(bytes.len()));
            bytes.extend_from_slice(&data);
        }
        Ok(permit.attach(bytes))
    }

    /// The body may be unread, so the connection ends.
    fn refuse(&self, request: &Parts, (status, message): Refusal) -> Response<S::Body> {
        let mut response = page("application/json", self.service.refusal(request, status.as_u16(), &message));
        *response.status_mut() = status;
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        let headers = advice.into_iter().chain([(CONNECTION, "close")]);
        response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

fn page<B: From<Bytes>>(kind: &'static str, text: String) -> Response<B> {
    let len = text.len();
    let mut response = Response::new(Bytes::from(text).into());
    let headers =
        [(CONTENT_TYPE, HeaderValue::from_static(kind)), (hyper::header::CONTENT_LENGTH, len.into())];
    response.headers_mut().extend(headers);
    response
}
