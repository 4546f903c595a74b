//! How connections to an upstream are made.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Url};

use super::trust::{is_untrusted, tls_config};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Node and uvicorn close an idle connection after five seconds, and a request that crosses that is lost.
const PLAIN_IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// Builds an HTTP client for `url`. That reads the system's certificates, unless `url` cannot need them.
pub fn client_for(url: &Url, redirects: Policy) -> reqwest::Result<Client> {
    let mut builder = Client::builder().redirect(redirects).connect_timeout(CONNECT_TIMEOUT);
    let is_local = url.host_str().is_some_and(is_loopback);
    let is_plain = url.scheme() == "http";
    if is_local {
        builder = builder.no_proxy();
    }
    if is_plain {
        builder = builder.pool_idle_timeout(PLAIN_IDLE_TIMEOUT);
    }
    if is_local && is_plain {
        builder = builder.tls_certs_only([]);
    } else if let Some(config) = tls_config() {
        builder = builder.tls_backend_preconfigured(config);
    }
    builder.build()
}

/// The text of `error` with its causes, and without its URL, which may hold a key.
pub fn error_text(error: reqwest::Error) -> String {
    let text = with_causes(&error.without_url());
    if is_untrusted(&text) {
        format!(
            "{text}. If you trust this server, give its certificate or its CA's, as a PEM file, with --ca-file"
        )
    } else {
        text
    }
}

/// The text of `error` and each of its causes.
pub fn with_causes(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}

/// Whether `host` names this machine, whatever a name server says.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address_in(host).is_some_and(|address| address.is_loopback())
}

pub(crate) fn address_in(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}
