//! Opens the door of either proxy.

use std::net::SocketAddr;
use std::path::Path;

use freeboard_proxy::http::{AccessControl, CallbackMetric, HttpServer, ServerLimits};
use freeboard_store::stats::{Subject, UsageStats};
use freeboard_util::text::decode_lossy;

use crate::console::Input;
use crate::failure::{Failure, Outcome};
use crate::log;
use crate::settings::Settings;

/// The ledger's counts, by their places there.
const COUNTS: [(Subject, &[(&str, &str)]); 3] = [
    (
        Subject::Tool,
        &[
            ("calls", "Results that passed the gate"),
            ("capped_calls", "Those that were changed"),
            ("chars_in", "Their characters as they came"),
            ("chars_out", "Their characters as they went"),
            ("reads", "Reads of stored results"),
            ("read_chars", "The characters in their answers"),
        ],
    ),
    (
        Subject::Model,
        &[
            ("model_requests", "Requests for a model's reply"),
            ("changed_requests", "Those that were changed"),
            ("cuts", "New cuts"),
            ("retries", "Requests that were sent again after a refusal"),
            ("summaries", "Requests for summaries that were answered"),
        ],
    ),
    (
        Subject::Evictions,
        &[("evictions", "Files and objects that were removed"), ("evicted_bytes", "Their bytes")],
    ),
];

/// What differs between the proxies.
pub(crate) struct Listener<'a> {
    pub(crate) address: SocketAddr,
    pub(crate) usual_max_body_len: usize,
    /// The host and the port of what it stands in front of.
    pub(crate) upstream: Option<(&'a str, Option<u16>)>,
    /// Signals are not meant for an agent that runs behind it.
    pub(crate) drains: bool,
    pub(crate) stats: &'a UsageStats,
}

impl Listener<'_> {
    /// Also gives the address that it got.
    pub(crate) fn open(&self, settings: &Settings) -> Outcome<(HttpServer, SocketAddr)> {
        let (serving, wanted) = (&settings.serving, self.address);
        let tokens = serving.token_file.as_deref().map(read_tokens).transpose()?.unwrap_or_default();
        if tokens.is_empty() && !wanted.ip().is_loopback() {
            let port = wanted.port();
            return Err(Failure::new(format!(
                "{wanted} is open to other machines. Demand a token with --token-file, or listen on 127.0.0.1:{port}."
            )));
        }
        let guard = AccessControl::new(
            &Vec::from_iter(tokens.iter().map(String::as_str)),
            &serving.hosts,
            &serving.origins,
        );
        let limits = ServerLimits {
            max_body_len: serving.max_body_len.unwrap_or(self.usual_max_body_len),
            ..serving.limits
        };
        if self.drains {
            allow_descriptors(limits.max_connections);
        }
        let cannot_listen =
            |error| Failure::new(format!("cannot listen on {wanted}: {error}. Choose a port with --listen."));
        let mut http_server = HttpServer::bind(wanted, guard, limits, self.drains).map_err(cannot_listen)?;
        let address = http_server.address().map_err(cannot_listen)?;
        let is_own = |host: &str| {
            host == "localhost"
                || host.trim_matches(['[', ']']) == address.ip().to_string()
                || (address.ip().is_unspecified() && freeboard_proxy::http::is_loopback(host))
        };
        if self.upstream.is_some_and(|(host, port)| is_own(host) && port == Some(address.port())) {
            return Err(Failure::new("the upstream is the proxy's own address. Name the server behind it."));
        }
        http_server.on_access = serving.logs_json.then_some(log::access);
        for (subject, counts) in COUNTS {
            for (index, &(name, help)) in counts.iter().enumerate() {
                let stats = self.stats.clone();
                http_server.metrics.add(CallbackMetric {
                    name,
                    help,
                    is_counter: true,
                    read: Box::new(move || stats.total(subject, index)),
                });
            }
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
    let empty = || {
        Failure::new(format!("--token-file: {} has no token. Put a long random one in it.", path.display()))
    };
    Some(tokens).filter(|tokens| !tokens.is_empty()).ok_or_else(empty)
}

/// A connection takes one, and its upstream's another. The usual limit is 1,024 or less.
fn allow_descriptors(connections: usize) {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        let (mut limit, wanted) =
            (getrlimit(Resource::Nofile), (connections as u64).saturating_mul(2).saturating_add(1024));
        limit.current =
            limit.current.map(|current| current.max(wanted.min(limit.maximum.unwrap_or(u64::MAX))));
        setrlimit(Resource::Nofile, limit).ok();
    }
    #[cfg(not(unix))]
    let _ = connections;
}
