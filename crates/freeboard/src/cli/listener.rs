//! Binds the HTTP server of either proxy, as the settings say.

use std::net::SocketAddr;
use std::path::Path;

use freeboard_proxy::http::{AccessControl, CallbackMetric, HttpServer, ServerLimits};
use freeboard_store::stats::{Counter, CounterSpec, UsageStats};
use freeboard_util::text::decode_lossy;

use crate::console::Input;
use crate::failure::{Failure, Outcome};
use crate::settings::Settings;

/// The part of a server's configuration that differs between the proxies.
pub(crate) struct Listener<'a> {
    pub(crate) address: SocketAddr,
    pub(crate) usual_max_body_len: usize,
    /// The host and the port of what it stands in front of.
    pub(crate) upstream: Option<(&'a str, Option<u16>)>,
    /// Whether SIGTERM and SIGINT drain the server. If an agent runs behind it, they are meant for that.
    pub(crate) drains: bool,
    pub(crate) stats: &'a UsageStats,
}

impl Listener<'_> {
    /// Returns the server and the address that it was bound to.
    pub(crate) fn open(&self, settings: &Settings) -> Outcome<(HttpServer, SocketAddr)> {
        let serving = &settings.serving;
        let wanted = self.address;
        let tokens = serving.token_file.as_deref().map(read_tokens).transpose()?.unwrap_or_default();
        if tokens.is_empty() && !wanted.ip().is_loopback() {
            let port = wanted.port();
            return Err(Failure::new(format!(
                "{wanted} is open to other machines. Require authentication with --token-file, or listen on \
                 127.0.0.1:{port}."
            )));
        }
        let access_control = AccessControl::new(
            &Vec::from_iter(tokens.iter().map(String::as_str)),
            &serving.hosts,
            &serving.origins,
        );
        let limits = ServerLimits {
            max_body_len: serving.max_body_len.unwrap_or(self.usual_max_body_len),
            ..serving.limits
        };
        if self.drains {
            raise_file_limit(limits.max_connections);
        }
        let cannot_listen =
            |error| Failure::new(format!("cannot listen on {wanted}: {error}. Choose a port with --listen."));
        let mut http_server =
            HttpServer::bind(wanted, access_control, limits, self.drains).map_err(cannot_listen)?;
        let address = http_server.address().map_err(cannot_listen)?;
        let is_this_server = |host: &str| {
            host == "localhost"
                || host.trim_matches(['[', ']']) == address.ip().to_string()
                || (address.ip().is_unspecified() && freeboard_proxy::http::is_loopback(host))
        };
        if self.upstream.is_some_and(|(host, port)| is_this_server(host) && port == Some(address.port())) {
            return Err(Failure::new("the upstream is the proxy's own address. Name the server behind it."));
        }
        for counter in Counter::ALL {
            let CounterSpec { metric, help, .. } = counter.spec();
            let stats = self.stats.clone();
            let read = Box::new(move || stats.total(counter));
            http_server.metrics.add(CallbackMetric { name: metric, help, is_counter: true, read });
        }
        Ok((http_server, address))
    }
}

fn read_tokens(path: &Path) -> Outcome<Vec<String>> {
    let text = Input { path: Some(path.into()) }.read_text()?;
    let text = decode_lossy(freeboard_json::without_bom(&text));
    let tokens = Vec::from_iter(
        text.split(['\r', '\n'])
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(String::from),
    );
    if tokens.is_empty() {
        return Err(Failure::new(format!(
            "--token-file: {} has no token. Put a long random one in it.",
            path.display()
        )));
    }
    Ok(tokens)
}

/// Raises the limit on open files, which is usually 1,024 or less. A connection takes one, and its upstream's another.
fn raise_file_limit(connections: usize) {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        let mut limit = getrlimit(Resource::Nofile);
        let wanted = (connections as u64).saturating_mul(2).saturating_add(1024);
        limit.current =
            limit.current.map(|current| current.max(wanted.min(limit.maximum.unwrap_or(u64::MAX))));
        setrlimit(Resource::Nofile, limit).ok();
    }
    #[cfg(not(unix))]
    let _ = connections;
}
