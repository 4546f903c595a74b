//! Asks the server what window it gives a model.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use freeboard_fit::{Route, ServerInfo};
use freeboard_json::{Json, Kind, Value, quote};
use http_body_util::{BodyExt, Limited};
use hyper::Method;
use hyper::header::{CONTENT_TYPE, HeaderValue};

use super::answers::Answers;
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

/// Its list of models gives no windows.
const OPENAI_HOST: &str = "api.openai.com";
/// These run neither llama.cpp nor Ollama.
const CLOUD_HOSTS: [&str; 4] =
    [OPENAI_HOST, "api.anthropic.com", "generativelanguage.googleapis.com", "openrouter.ai"];

/// A hash of the credentials that a question was asked with.
type Account = [u8; 32];
/// A body, which is empty if there is no such route. `None` if the server cannot answer now.
type Fetched = Option<Bytes>;

/// Asks one upstream about its models, and caches the answers.
#[derive(Debug, Default)]
pub(crate) struct Probe {
    /// By the model, and by whether the request sets its own window.
    servers: Answers<(String, bool, Account), ServerInfo>,
    is_ollama: Answers<Account, bool>,
    /// A request has set its own window, so that of a loaded model need not be the default.
    has_seen_own_window: AtomicBool,
}

/// A question about one model.
pub(crate) struct ProbeRequest<'a> {
    pub(crate) server: Server<'a>,
    pub(crate) route: Route<'a>,
    pub(crate) model: &'a str,
    /// The request says with what window to load the model.
    pub(crate) sets_window: bool,
}

/// The upstream, as one client may ask it.
#[derive(Clone, Copy)]
pub(crate) struct Server<'a> {
    pub(crate) upstream: &'a ModelUpstream,
    pub(crate) credentials: &'a Credentials,
}

impl Probe {
    pub(crate) async fn server_info(&self, request: &ProbeRequest<'_>) -> ServerInfo {
        let server = request.server;
        if !request.route.describes_models() || server.credentials.is_signed {
            return ServerInfo::default();
        }
        self.has_seen_own_window.fetch_or(request.sets_window, Ordering::Relaxed);
        let mut truncates = false;
        let ask = async {
            let (is_ollama, llama_cpp, listed) =
                tokio::join!(self.is_ollama(server), server.ask_llama_cpp(), request.ask_models_route());
            // Ollama states no window in either place, whoever else copies its routes.
            if let Some(stated) = llama_cpp.flatten().or(listed.flatten().filter(|_| is_ollama != Some(true)))
            {
                return Some(stated);
            }
            truncates = is_ollama?;
            if !truncates {
                return llama_cpp.and(listed).map(|_| ServerInfo::default());
            }
            let window = request.ask_ollama(!self.has_seen_own_window.load(Ordering::Relaxed)).await?;
            Some(ServerInfo { window, counts_reply: Some(false), truncates })
        };
        let key = (request.model.to_owned(), request.sets_window, server.credentials.hash);
        let info = self.servers.get(key, server.ttl(), ask).await;
        info.unwrap_or(ServerInfo { truncates, ..ServerInfo::default() })
    }

    /// `None` as long as the server has not answered.
    pub(crate) async fn is_ollama(&self, server: Server<'_>) -> Option<bool> {
        if server.is_cloud() {
            return Some(false);
        }
        self.is_ollama.get(server.credentials.hash, server.ttl(), server.ask_if_ollama()).await
    }
}

impl ProbeRequest<'_> {
    /// Some APIs describe one model; vLLM, OpenRouter and llama.cpp list all of theirs.
    async fn ask_models_route(&self) -> Option<Option<ServerInfo>> {
        let Server { upstream, credentials } = self.server;
        if upstream.host() == OPENAI_HOST {
            return Some(None);
        }
        let models = upstream.url_of(&format!("{}/models", self.route.base));
        let query = &credentials.query;
        let is_plain_name = self.model.starts_with(char::is_alphanumeric)
            && self.model.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if self.route.describes_single_models() && is_plain_name {
            let body = self.server.fetch(&format!("{models}/{}{query}", self.model), None).await?;
            if let Some(info) = read_json(&body, ServerInfo::from_model) {
                return Some(Some(info));
            }
        }
        let body = self.server.fetch(&format!("{models}{query}"), None).await?;
        Some(read_json(&body, |list| ServerInfo::from_model_list(list, self.model)))
    }

    /// Ollama chooses a model's window when it loads it, which the request is about to make it do anyway. For a
    /// request that sets its own, this is the most that it can have.
    async fn ask_ollama(&self, is_loaded_as_usual: bool) -> Option<Option<usize>> {
        if is_loaded_as_usual && let Some(window) = self.window_loaded_in_ollama().await? {
            return Some(Some(window));
        }
        let request = format!(r#"{{"model":{},"stream":false}}"#, quote(self.model));
        let description = self.server.fetch_at_root("/api/show", Some(&request)).await?;
        let trained = read_json(&description, |model| {
            let facts = model.get("model_info")?;
            ServerInfo::window_in(
                facts,
                &format!("{}.context_length", facts.get("general.architecture")?.text()?),
            )
        });
        if self.sets_window {
            return Some(trained);
        }
        let configured = read_json(&description, |model| {
            let parameters = model.get("parameters")?.text()?;
            parameters.lines().find_map(|line| line.strip_prefix("num_ctx")?.trim().parse::<usize>().ok())
        });
        if let Some(window) = configured {
            return Some(Some(window.min(trained.unwrap_or(window))));
        }
        self.server.fetch_at_root("/api/generate", Some(&request)).await?;
        self.window_loaded_in_ollama().await
    }

    async fn window_loaded_in_ollama(&self) -> Option<Option<usize>> {
        let latest = format!("{}:latest", self.model);
        let is_the_model = |loaded: &Value| {
            let mut names = ["name", "model"].into_iter().filter_map(|key| loaded.get(key));
            names.any(|name| name.is(self.model) || name.is(&latest))
        };
        Some(read_json(&self.server.fetch_at_root("/api/ps", None).await?, |list| {
            ServerInfo::window_in(list.get("models")?.items().find(is_the_model)?, "context_length")
        }))
    }
}

impl Server<'_> {
    fn is_cloud(self) -> bool {
        CLOUD_HOSTS.contains(&self.upstream.host())
    }

    fn ttl(self) -> Duration {
        if is_loopback(self.upstream.host()) { LOCAL_TTL } else { REMOTE_TTL }
    }

    /// KoboldCpp and Open WebUI give a version too. Only Ollama also names itself, or lists what it has loaded with
    /// the window of each.
    async fn ask_if_ollama(self) -> Option<bool> {
        let version = self.fetch_at_root("/api/version", None).await?;
        if read_json(&version, |answer| answer.get("version").map(drop)).is_none() {
            return Some(false);
        }
        let (greeting, loaded) =
            tokio::join!(self.fetch_at_root("/", None), self.fetch_at_root("/api/ps", None));
        let names_itself = greeting.map(|greeting| greeting.starts_with(b"Ollama is running"));
        let lists_windows = loaded.map(|loaded| {
            let have_windows = |list: Value| {
                let models = list.get("models").filter(|models| models.kind() == Kind::Array)?;
                Some(models.items().all(|model| model.get("context_length").is_some()))
            };
            read_json(&loaded, have_windows) == Some(true)
        });
        if [names_itself, lists_windows].contains(&Some(true)) {
            Some(true)
        } else {
            names_itself.and(lists_windows)
        }
    }

    async fn ask_llama_cpp(self) -> Option<Option<ServerInfo>> {
        if self.is_cloud() {
            return Some(None);
        }
        Some(read_json(&self.fetch_at_root("/props", None).await?, |props| {
            let window = ServerInfo::window_in(props.get("default_generation_settings")?, "n_ctx")?;
            Some(ServerInfo { window: Some(window), counts_reply: Some(false), truncates: false })
        }))
    }

    async fn fetch_at_root(self, path: &str, body: Option<&str>) -> Fetched {
        self.fetch(&format!("{}{path}", self.upstream.root()), body).await
    }

    /// Posts `body` if there is one.
    async fn fetch(self, url: &str, body: Option<&str>) -> Fetched {
        let mut headers = self.credentials.headers.clone();
        if body.is_some() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let (method, timeout) =
            if body.is_some() { (Method::POST, POST_TIMEOUT) } else { (Method::GET, GET_TIMEOUT) };
        let response = async {
            let body = body.unwrap_or_default().to_owned().into();
            let response = self.upstream.send(method, url, &headers, body).await.ok()?;
            let status = response.status();
            let body = Limited::new(response.into_body(), MAX_RESPONSE_LEN).collect().await.ok()?.to_bytes();
            match status.as_u16() {
                408 | 429 | 500 | 502.. => None,
                _ if status.is_success() => Some(body),
                _ => Some(Bytes::new()),
            }
        };
        tokio::time::timeout(timeout, response).await.ok()?
    }
}

fn read_json<T>(body: &[u8], read: impl FnOnce(Value) -> Option<T>) -> Option<T> {
    read(Json::parse(body).ok()?.root())
}
