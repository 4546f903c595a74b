//! Tells from its path whether a request is one to fit, and of which API.

use super::registry::{Api, apis, providers};

/// The path of a request for a model's reply.
#[derive(Clone, Copy, Debug)]
pub struct Route<'a> {
    /// The API that the path belongs to.
    pub api: Api,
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
            Some(Self { api, base: endpoint.base, model: endpoint.model })
        })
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
        let route = Route::of(path).filter(|route| route.model.is_some());
        let with_model = route.and_then(|route| route.api.provider().summary_path(route.base, model));
        let path = with_model.unwrap_or_else(|| path.into());
        // This is how Google's hosts are asked for a stream, whatever the API.
        let pairs: Vec<_> = query.unwrap_or_default().split('&').filter(|pair| *pair != "alt=sse").collect();
        let query = pairs.join("&");
        if query.is_empty() { path } else { format!("{path}?{query}") }
    }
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
