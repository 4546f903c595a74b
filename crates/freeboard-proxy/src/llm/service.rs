//! Sorts the requests that the HTTP server lets in: those to fit, and those to forward as they are.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use freeboard_fit::{Api, FALLBACK_API, Route, error_body};
use hyper::header::{HeaderName, UPGRADE};
use hyper::http::request::Parts;
use hyper::{Method, Response};

use super::aws::{ClientSignature, find_keys};
use super::credentials::Credentials;
use super::decompress;
use super::exchange::Exchange;
use super::proxy::Proxy;
use super::response_body::ResponseBody;
use crate::http::Service;

impl Service for Proxy {
    type Body = ResponseBody;

    fn token_header(&self) -> HeaderName {
        HeaderName::from_static("freeboard-token")
    }

    fn error_body(&self, request: &Parts, status: u16, message: &str) -> String {
        error_body(error_api(request), status, message)
    }

    async fn answer(self: &Arc<Self>, request: &Parts, raw_body: Bytes) -> Response<ResponseBody> {
        let no_keys = ClientSignature::of(&request.headers).and_then(|_| find_keys().err());
        if let Some(no_keys) = &no_keys {
            self.warn_once(no_keys.to_string());
        }
        let response = self.fit_or_forward(request, raw_body).await;
        match no_keys {
            // The provider can only say that the signature is wrong.
            Some(no_keys) if [401, 403].contains(&response.status().as_u16()) => {
                ResponseBody::error(error_api(request), 403, &format!("{no_keys}."))
            }
            _ => response,
        }
    }
}

impl Proxy {
    async fn fit_or_forward(self: &Arc<Self>, request: &Parts, raw_body: Bytes) -> Response<ResponseBody> {
        let route = Route::of(request.uri.path()).filter(|_| request.method == Method::POST);
        let api = route.map_or(FALLBACK_API, |route| route.path_api);
        let upgrade = request.headers.get(UPGRADE);
        if upgrade.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            return ResponseBody::error(
                api,
                426,
                "A WebSocket would hide the history from this proxy. Use POST.",
            );
        }
        let Some(route) = route else { return self.forward(request, raw_body, api).await };
        let body = if decompress::is_compressed(&request.headers) {
            match self.decompress(&request.headers, &raw_body).await {
                Some(Ok(body)) => body,
                Some(Err(error)) if error.kind() == io::ErrorKind::FileTooLarge => {
                    let limit = self.max_body_len;
                    let message = format!(
                        "Decompressed, the request is over the limit of {limit} bytes. Send less at once."
                    );
                    return ResponseBody::error(api, 413, &message);
                }
                _ => return self.forward(request, raw_body, api).await,
            }
        } else {
            raw_body.clone()
        };
        let Some(route) = route.for_body(&body) else { return self.forward(request, raw_body, api).await };
        Exchange { proxy: self, request, route, credentials: Credentials::of(request), raw_body, body }
            .run()
            .await
    }
}

/// The API in whose shape the client expects an error.
fn error_api(request: &Parts) -> Api {
    Route::of(request.uri.path()).map_or(FALLBACK_API, |route| route.path_api)
}
