//! Asks the server what window it gives a model.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::Bytes;
use freeboard_fit::{Route, ServerInfo};
use freeboard_json::{Json, Value, quote};
use freeboard_util::sync::lock;
use http_body_util::{BodyExt, Limited};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method};

use super::credentials::Credentials;
use super::upstream::ModelUpstream;
use crate::http::is_loopback;

const GET_TIMEOUT: Duration = Duration::from_secs(3);
/// A POST may make Ollama load the model.
const POST_TIMEOUT: Duration = Duration::from_secs(120);
/// A server on this machine is often started again with another window.
const LOCAL_TTL: Duration = Duration::from_secs(20);
const REMOTE_TTL: Duration = Duration::from_secs(600);
const MAX_RESPONSE_LEN: usize = 32 << 20;
const MAX_CACHED: usize = 1000;

/// Its list of models gives no windows.
const OPENAI_HOST: &str = "api.openai.com";
/// These run neither llama.cpp nor Ollama.
const CLOUD_HOSTS: [&str; 4] =
    [OPENAI_HOST, "api.anthropic.com", "generativelanguage.googleapis.com", "openrouter.ai"];

/// A model, and a hash of the credentials that it was asked for with.
type CacheKey = (String, [u8; 32]);

/// Asks one upstream about its models, and caches the answers.
#[derive(Debug, Default)]
pub(crate) struct Probe {
    cache: Mutex<HashMap<CacheKey, (Instant, ServerInfo)>>,
    /// `None` until the server has answered.
    is_ollama: Mutex<Option<bool>>,
}

/// A question about one model.
pub(crate) struct ProbeRequest<'a> {
    pub(crate) upstream: &'a ModelUpstream,
    pub(crate) route: Route<'a>,
    pub(crate) model: &'a str,
    pub(crate) credentials: &'a Credentials,
}

impl Probe {
    pub(crate) async fn server_info(&self, request: &ProbeRequest<'_>) -> ServerInfo {
        let upstream = request.upstream;
        let key = (request.model.to_owned(), request.credentials.hash);
        let ttl = if is_loopback(upstream.host()) { LOCAL_TTL } else { REMOTE_TTL };
        if let Some(&(_, info)) = lock(&self.cache).get(&key).filter(|(since, _)| since.elapsed() < ttl) {
            return info;
        }
        let (is_ollama, llama_cpp, listed) = tokio::join!(
            self.is_ollama(upstream, &request.credentials.headers),
            request.ask_llama_cpp(),
            request.ask_models_route()
        );
        let info = if is_ollama {
            ServerInfo { window: request.ask_ollama().await, counts_reply: Some(false), truncates: true }
        } else {
            llama_cpp.or(listed).unwrap_or_default()
        };
        let was_reached = self.cached_is_ollama().is_some() || is_cloud(upstream);
        let mut cache = lock(&self.cache);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        if was_reached {
            cache.insert(key, (Instant::now(), info));
        }
        info
    }

    pub(crate) async fn is_ollama(&self, upstream: &ModelUpstream, headers: &HeaderMap) -> bool {
        if self.cached_is_ollama().is_none() && !is_cloud(upstream) {
            let response = fetch(upstream, &format!("{}/api/version", upstream.root()), headers, None).await;
            let has_version =
                |body: Bytes| Json::parse(&body).is_ok_and(|json| json.root().get("version").is_some());
            *lock(&self.is_ollama) = response.map(has_version);
        }
        self.cached_is_ollama() == Some(true)
    }

    fn cached_is_ollama(&self) -> Option<bool> {
        *lock(&self.is_ollama)
    }
}

impl ProbeRequest<'_> {
    async fn ask_llama_cpp(&self) -> Option<ServerInfo> {
        if is_cloud(self.upstream) {
            return None;
        }
        let body = self.fetch(&format!("{}/props", self.upstream.root()), None).await?;
        let window = read_json(&body, |props| {
            ServerInfo::window_in(props.get("default_generation_settings")?, "n_ctx")
        })?;
        Some(ServerInfo { window: Some(window), counts_reply: Some(false), truncates: false })
    }

    /// Some APIs describe one model; vLLM, OpenRouter and llama.cpp list all of theirs.
    async fn ask_models_route(&self) -> Option<ServerInfo> {
        if self.upstream.host() == OPENAI_HOST {
            return None;
        }
        let models = self.upstream.url_of(&format!("{}/models", self.route.base));
        let query = &self.credentials.query;
        let is_plain_name = self.model.starts_with(char::is_alphanumeric)
            && self.model.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if self.route.describes_single_models() && is_plain_name {
            let body = self.fetch(&format!("{models}/{}{query}", self.model), None).await?;
            if let Some(info) = read_json(&body, ServerInfo::from_model) {
                return Some(info);
            }
        }
        let body = self.fetch(&format!("{models}{query}"), None).await?;
        read_json(&body, |list| ServerInfo::from_model_list(list, self.model))
    }

    /// Ollama chooses a model's window when it loads it, which the request is about to make it do anyway.
    async fn ask_ollama(&self) -> Option<usize> {
        if let Some(window) = self.window_loaded_in_ollama().await {
            return Some(window);
        }
        let request = format!(r#"{{"model":{},"stream":false}}"#, quote(self.model));
        let configured = read_json(&self.fetch_ollama("show", Some(&request)).await?, |model| {
            let parameters = model.get("parameters")?.text()?;
            parameters.lines().find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok())
        });
        if configured.is_some() {
            return configured;
        }
        self.fetch_ollama("generate", Some(&request)).await?;
        self.window_loaded_in_ollama().await
    }

    async fn window_loaded_in_ollama(&self) -> Option<usize> {
        let latest = format!("{}:latest", self.model);
        let is_the_model = |loaded: &Value| {
            let mut names = ["name", "model"].into_iter().filter_map(|key| loaded.get(key));
            names.any(|name| name.is(self.model) || name.is(&latest))
        };
        read_json(&self.fetch_ollama("ps", None).await?, |list| {
            ServerInfo::window_in(list.get("models")?.items().find(is_the_model)?, "context_length")
        })
    }

    async fn fetch_ollama(&self, route: &str, body: Option<&str>) -> Option<Bytes> {
        self.fetch(&format!("{}/api/{route}", self.upstream.root()), body).await
    }

    async fn fetch(&self, url: &str, body: Option<&str>) -> Option<Bytes> {
        fetch(self.upstream, url, &self.credentials.headers, body).await
    }
}

fn is_cloud(upstream: &ModelUpstream) -> bool {
    CLOUD_HOSTS.contains(&upstream.host())
}

/// Posts `body` if there is one. `None` if the server cannot answer now, and no bytes if it has no such route.
async fn fetch(
    upstream: &ModelUpstream,
    url: &str,
    headers: &HeaderMap,
    body: Option<&str>,
) -> Option<Bytes> {
    let mut headers = headers.clone();
    if body.is_some() {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    let (method, timeout) =
        if body.is_some() { (Method::POST, POST_TIMEOUT) } else { (Method::GET, GET_TIMEOUT) };
    let response = async {
        let response =
            upstream.send(method, url, &headers, body.unwrap_or_default().to_owned().into()).await.ok()?;
        let status = response.status();
        let body = Limited::new(response.into_body(), MAX_RESPONSE_LEN).collect().await.ok()?.to_bytes();
        match status.as_u16() {
            429 | 502..=504 => None,
            _ if status.is_success() => Some(body),
            _ => Some(Bytes::new()),
        }
    };
    // A route that hangs must not be waited for on every request.
    tokio::time::timeout(timeout, response).await.unwrap_or(Some(Bytes::new()))
}

fn read_json<T>(body: &[u8], read: impl FnOnce(Value) -> Option<T>) -> Option<T> {
    read(Json::parse(body).ok()?.root())
}
