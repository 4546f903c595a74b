//! Tells from its path whether a request is one to fit.

use freeboard_fit::Api;

/// A request for a model's reply.
pub(crate) struct Route<'a> {
    pub(crate) api: Api,
    /// The path before the endpoint's own name, such as `/v1`. The list of models is below it.
    pub(crate) base: &'a str,
    /// The model, if the path names it.
    pub(crate) model: Option<&'a str>,
}

impl<'a> Route<'a> {
    /// Hosts put prefixes of their own before an API's paths, so only the end is looked at.
    pub(crate) fn of(path: &'a str) -> Option<Self> {
        let path = path.trim_end_matches('/');
        let endpoints =
            [("/chat/completions", Api::Chat), ("/responses", Api::Responses), ("/messages", Api::Anthropic)];
        let plain = endpoints
            .iter()
            .find_map(|&(end, api)| Some(Self { api, base: path.strip_suffix(end)?, model: None }));
        plain.or_else(|| {
            let (resource, method) = path.rsplit_once(':').or_else(|| path.rsplit_once("%3A"))?;
            let (base, model) = resource.rsplit_once("/models/")?;
            let api = match method {
                "generateContent" | "streamGenerateContent" => Api::Gemini,
                // Claude on Vertex AI.
                "rawPredict" | "streamRawPredict" if model.starts_with("claude") => Api::Anthropic,
                _ => return None,
            };
            Some(Self { api, base, model: Some(model) })
        })
    }
}
