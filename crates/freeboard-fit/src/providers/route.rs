//! Tells from its path whether a request is one to fit, and of which API.

use std::borrow::Cow;

use freeboard_json::Json;
use freeboard_tokens::Model;

use super::registry::{Api, apis, likeliest_of, providers};
use crate::json::{nested, number, text_field};

/// The path of a request for a model's reply.
#[derive(Clone, Copy, Debug)]
pub struct Route<'a> {
    /// The API of the request's body.
    pub api: Api,
    /// The API that the path belongs to, in whose shape the client expects errors.
    pub path_api: Api,
    path: &'a str,
    /// The path before the endpoint's own name, such as `/v1`. The list of models is below it.
    pub base: &'a str,
    /// The model, if the path names it.
    pub model: Option<&'a str>,
}

impl<'a> Route<'a> {
    /// `None` if `path` asks for anything but a model's reply.
    pub fn of(path: &'a str) -> Option<Self> {
        let path = path.trim_end_matches('/');
        apis().find_map(|api| {
            let endpoint = api.provider().endpoint(path)?;
            Some(Self { api, path_api: api, path, base: endpoint.base, model: endpoint.model })
        })
    }

    /// The route with the API of `body`, where one path takes several. `None` if it is of none of them.
    pub fn for_body(self, body: &[u8]) -> Option<Self> {
        let apis = self.path_api.provider().apis_at(self.path);
        if apis.is_empty() {
            return Some(self);
        }
        let model = Model::named(&self.model_name().unwrap_or_default());
        let api = likeliest_of(apis.iter().copied(), Json::parse(body).ok()?.root(), &model)?;
        Some(Self { api, ..self })
    }

    /// The name of the model that the path names.
    pub fn model_name(&self) -> Option<Cow<'a, str>> {
        Some(self.path_api.provider().model_in_path(self.model?))
    }

    /// The start of the path, if that chooses among models with limits of their own, as Azure's deployments do.
    pub fn deployment(&self) -> Option<&'a str> {
        let kinds = ["/deployments/", "/engines/", "/endpoints/"];
        kinds.iter().any(|kind| self.base.contains(kind)).then_some(self.base)
    }

    /// The window with which `body` has the server load its model.
    pub fn requested_window(&self, body: &[u8]) -> Option<usize> {
        let path = self.api.provider().requested_window_path()?;
        nested(Json::parse(body).ok()?.root(), path).and_then(number).filter(|&tokens| tokens > 0)
    }

    /// Our refusal of a request, whose `body` is in the shape of its API, in the shape that the client expects.
    pub fn refusal(&self, status: u16, body: &str) -> String {
        match Json::parse(body.as_bytes()) {
            Ok(json) if self.api != self.path_api => {
                let message = text_field(nested(json.root(), &["error"]).unwrap_or(json.root()), "message");
                self.path_api.provider().error_body(status, &message, true).to_string()
            }
            _ => body.into(),
        }
    }

    /// Whether the server may have a route that tells a model's window.
    pub fn describes_models(&self) -> bool {
        self.path_api.provider().describes_models()
    }

    /// Whether a stream can open as if all were well, and only then reject the prompt.
    pub fn may_reject_within_stream(&self) -> bool {
        !self.api.provider().opening_events().is_empty()
    }

    /// Whether `GET BASE/models/NAME` gives a model's window.
    pub fn describes_single_models(&self) -> bool {
        self.api.provider().prompt_limit_key().is_some()
    }

    /// The path and query at which to ask `model` for a summary, given those of the request that is being cut.
    pub fn for_summary(path: &str, query: Option<&str>, model: &str) -> String {
        let with_model =
            Route::of(path).and_then(|route| route.api.provider().summary_path(route.path, model));
        let path = with_model.unwrap_or_else(|| path.into());
        // This is how Google's hosts are asked for a stream, whatever the API.
        let pairs: Vec<_> = query.unwrap_or_default().split('&').filter(|pair| *pair != "alt=sse").collect();
        let query = pairs.join("&");
        if query.is_empty() { path } else { format!("{path}?{query}") }
    }
}

/// Whether `path` only asks for the size of a request, which must then stay whole.
pub fn is_count_path(path: &str) -> bool {
    let endings = [
        "count_tokens",
        "count-tokens",
        "countTokens",
        "count-tokens:rawPredict",
        "input_tokens",
        "tokenize",
    ];
    endings.iter().any(|ending| path.trim_end_matches('/').ends_with(ending))
}

/// Whether a request header is one of a provider's own, such as the version of its API.
pub fn is_provider_header(name: &str) -> bool {
    providers().filter_map(|provider| provider.header_prefix()).any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_gives_its_api_base_and_model() {
        let cases = [
            ("/openai/v1/chat/completions/", Some((Api::Chat, "/openai/v1", None))),
            ("/v1/responses", Some((Api::Responses, "/v1", None))),
            ("/v1/messages", Some((Api::Anthropic, "/v1", None))),
            ("/p/models/claude-x:streamRawPredict", Some((Api::Anthropic, "/p", Some("claude-x")))),
            ("/v1beta/models/g%3AgenerateContent", Some((Api::Gemini, "/v1beta", Some("g")))),
            ("/v1/responses/compact", Some((Api::Responses, "/v1", None))),
            ("/model/a%3A0/converse-stream", Some((Api::Converse, "", Some("a%3A0")))),
            ("/model/a/count-tokens", None),
            ("/ollama/api/chat", Some((Api::Ollama, "/ollama", None))),
            ("/v1internal:streamGenerateContent", Some((Api::CodeAssist, "", None))),
            ("/v1internal:loadCodeAssist", None),
            ("/p/models/mistral:rawPredict", None),
            ("/v1/messages/count_tokens", None),
        ];
        for (path, expected) in cases {
            assert_eq!(Route::of(path).map(|route| (route.api, route.base, route.model)), expected, "{path}");
        }
    }

    #[test]
    fn a_summary_is_not_streamed_and_goes_to_its_own_model() {
        let gemini = Route::for_summary("/v1/models/g:streamGenerateContent", Some("alt=sse&key=k"), "s");
        assert_eq!(gemini, "/v1/models/s:generateContent?key=k");
        assert_eq!(Route::for_summary("/models/claude:streamRawPredict", None, "s"), "/models/s:rawPredict");
        assert_eq!(Route::for_summary("/v1/messages", None, "s"), "/v1/messages");
    }
}
