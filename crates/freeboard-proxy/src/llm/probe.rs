//! Asks the server what window it gives a model.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::Bytes;
use freeboard_fit::{Api, Server};
use freeboard_json::{Json, Value, quote};
use freeboard_util::sync::lock;
use http_body_util::{BodyExt, Limited};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method};

use crate::http::is_loopback;
use crate::llm::Upstream;
use crate::llm::route::Route;

const TIMEOUT: Duration = Duration::from_secs(3);
const LOADING_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_ANSWER_LEN: usize = 32 << 20;
const MAX_KNOWN: usize = 1000;

/// These run neither llama.cpp nor Ollama.
const HOSTED: [&str; 4] =
    ["api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com", "openrouter.ai"];

/// A model, and a hash of the credentials that it was asked for with.
type Subject = (String, [u8; 32]);

#[derive(Debug, Default)]
pub(crate) struct Probe {
    known: Mutex<HashMap<Subject, (Instant, Server)>>,
    is_ollama: Mutex<Option<bool>>,
}

/// What to ask about.
pub(crate) struct Question<'a> {
    pub(crate) upstream: &'a Upstream,
    pub(crate) route: &'a Route<'a>,
    pub(crate) model: &'a str,
    /// The client's credentials, and no other of its headers.
    pub(crate) headers: HeaderMap,
    /// A query with the client's key, or nothing.
    pub(crate) query: String,
    pub(crate) credential: [u8; 32],
}

impl Probe {
    pub(crate) async fn server(&self, question: &Question<'_>) -> Server {
        let (subject, upstream) = ((question.model.to_owned(), question.credential), question.upstream);
        let known = || lock(&self.known);
        // A server on this machine is often started again with another window.
        let life = Duration::from_secs(if is_loopback(upstream.host()) { 20 } else { 600 });
        if let Some(&(_, server)) = known().get(&subject).filter(|(since, _)| since.elapsed() < life) {
            return server;
        }
        let (truncates, llama_cpp, listed) = tokio::join!(
            self.is_ollama(upstream, &question.headers),
            question.of_llama_cpp(),
            question.in_the_list()
        );
        let server = match truncates {
            true => Server { window: question.of_ollama().await, counts_reply: Some(false), truncates },
            false => llama_cpp.or(listed).unwrap_or_default(),
        };
        let (mut known, was_reached) =
            (known(), self.verdict().is_some() || HOSTED.contains(&upstream.host()));
        if known.len() >= MAX_KNOWN {
            known.clear();
        }
        if was_reached {
            known.insert(subject, (Instant::now(), server));
        }
        server
    }

    pub(crate) async fn is_ollama(&self, upstream: &Upstream, credentials: &HeaderMap) -> bool {
        if self.verdict().is_none() && !HOSTED.contains(&upstream.host()) {
            let url = format!("{}/api/version", upstream.root());
            let answer = ask(upstream, &url, credentials, None).await;
            let is_ollama = answer.map(|body| read(&body, |root| root.get("version").map(drop)).is_some());
            *lock(&self.is_ollama) = is_ollama;
        }
        self.verdict() == Some(true)
    }

    fn verdict(&self) -> Option<bool> {
        *lock(&self.is_ollama)
    }
}

impl Question<'_> {
    async fn of_llama_cpp(&self) -> Option<Server> {
        let url = Some(format!("{}/props", self.upstream.root()))
            .filter(|_| !HOSTED.contains(&self.upstream.host()))?;
        let body = ask(self.upstream, &url, &self.headers, None).await?;
        let window = read(&body, |root| number(root.get("default_generation_settings")?, "n_ctx"));
        window.map(|_| Server { window, counts_reply: Some(false), truncates: false })
    }

    /// Anthropic and Gemini describe one model; vLLM, OpenRouter and llama.cpp list all of theirs.
    async fn in_the_list(&self) -> Option<Server> {
        if self.upstream.host() == "api.openai.com" {
            return None;
        }
        let list = self.upstream.url_of(&format!("{}/models", self.route.base));
        let is_plain_name = self.model.starts_with(char::is_alphanumeric)
            && self.model.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if matches!(self.route.api, Api::Anthropic | Api::Gemini) && is_plain_name {
            let body =
                ask(self.upstream, &format!("{list}/{}{}", self.model, self.query), &self.headers, None)
                    .await?;
            if let Some(server) = read(&body, described) {
                return Some(server);
            }
        }
        let body = ask(self.upstream, &format!("{list}{}", self.query), &self.headers, None).await?;
        read(&body, |root| {
            described(root.get("data")?.items().find(|it| it.get("id").is_some_and(|id| id.is(self.model)))?)
        })
    }

    /// Ollama chooses a model's window when it loads it, which the request is about to make it do anyway.
    async fn of_ollama(&self) -> Option<usize> {
        let ask_at = async |route: &str, body: Option<&str>| {
            ask(self.upstream, &format!("{}/api/{route}", self.upstream.root()), &self.headers, body).await
        };
        let loaded = async || {
            let names = [self.model.to_owned(), format!("{}:latest", self.model)];
            let is_it = |it: &Value| {
                ["name", "model"]
                    .iter()
                    .filter_map(|key| it.get(key))
                    .any(|own| names.iter().any(|name| own.is(name)))
            };
            read(&ask_at("ps", None).await?, |root| {
                number(root.get("models")?.items().find(is_it)?, "context_length")
            })
        };
        let named = format!(r#"{{"model":{},"stream":false}}"#, quote(self.model));
        if let Some(window) = loaded().await {
            return Some(window);
        }
        let set = read(&ask_at("show", Some(&named)).await?, |root| {
            root.get("parameters")?
                .text()?
                .lines()
                .find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok())
        });
        if set.is_some() {
            return set;
        }
        ask_at("generate", Some(&named)).await?;
        loaded().await
    }
}

fn described(model: Value) -> Option<Server> {
    let shared = ["max_model_len", "context_length"].map(|key| (number(model, key), Some(true)));
    let for_the_prompt = ["max_input_tokens", "inputTokenLimit"].map(|key| (number(model, key), None));
    let llama_cpp = (model.get("meta").and_then(|meta| number(meta, "n_ctx")), Some(false));
    let (window, counts_reply) =
        shared.into_iter().chain(for_the_prompt).chain([llama_cpp]).find(|it| it.0.is_some())?;
    Some(Server { window, counts_reply, truncates: false })
}

/// Posts `body` if there is one. `None` if the server cannot answer now, and no bytes if it has no such route.
async fn ask(upstream: &Upstream, url: &str, headers: &HeaderMap, body: Option<&str>) -> Option<Bytes> {
    let (mut headers, timeout) = (headers.clone(), if body.is_some() { LOADING_TIMEOUT } else { TIMEOUT });
    headers.extend(body.map(|_| (CONTENT_TYPE, HeaderValue::from_static("application/json"))));
    let method = if body.is_some() { Method::POST } else { Method::GET };
    let answer = async {
        let response =
            upstream.send(method, url, &headers, body.unwrap_or_default().to_owned().into()).await.ok()?;
        let (is_found, is_busy) =
            (response.status().is_success(), matches!(response.status().as_u16(), 429 | 502..=504));
        let body = Limited::new(response.into_body(), MAX_ANSWER_LEN).collect().await.ok()?.to_bytes();
        (!is_busy).then(|| if is_found { body } else { Bytes::new() })
    };
    // A route that hangs must not be waited for on every request.
    tokio::time::timeout(timeout, answer).await.unwrap_or(Some(Bytes::new()))
}

fn read<T>(body: &[u8], take: impl FnOnce(Value) -> Option<T>) -> Option<T> {
    take(Json::parse(body).ok()?.root())
}

fn number(object: Value, key: &str) -> Option<usize> {
    str::from_utf8(object.get(key)?.raw()).ok()?.parse().ok().filter(|&number| number > 0)
}
