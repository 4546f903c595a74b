//! The loopback page that the browser is sent back to.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use reqwest::Url;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::OAuthError;

/// The address that the browser came with, and a way to tell it how that ended.
pub(super) type Redirect = (Url, Option<oneshot::Sender<String>>);

/// Gives the redirect's URI, and sends each visit of it to `redirects`.
pub(super) async fn listen(port: u16, redirects: mpsc::UnboundedSender<Redirect>) -> Result<Url, OAuthError> {
    let port_error = |error: io::Error| OAuthError::CallbackPort(port, error.into());
    let listener =
        TcpListener::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port))).await.map_err(port_error)?;
    let uri = format!("http://{}/callback", listener.local_addr().map_err(port_error)?);
    let uri = Url::parse(&uri).map_err(OAuthError::protocol)?;
    let base = uri.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let base = base.clone();
            let redirects = redirects.clone();
            let service = service_fn(move |request| visit(request, base.clone(), redirects.clone()));
            tokio::spawn(
                http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service),
            );
        }
    });
    Ok(uri)
}

async fn visit<B>(
    request: Request<B>,
    mut url: Url,
    redirects: mpsc::UnboundedSender<Redirect>,
) -> Result<Response<String>, Infallible> {
    let (reply, outcome) = oneshot::channel();
    url.set_query(request.uri().query());
    redirects.send((url.clone(), (request.uri().path() == url.path()).then_some(reply))).ok();
    let (status, text) =
        outcome.await.map_or((StatusCode::NOT_FOUND, String::new()), |text| (StatusCode::OK, text));
    let mut page = Response::new(text);
    *page.status_mut() = status;
    // Plain text, since it may quote the authorization server.
    page.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    page.headers_mut().insert("x-content-type-options", HeaderValue::from_static("nosniff"));
    Ok(page)
}
