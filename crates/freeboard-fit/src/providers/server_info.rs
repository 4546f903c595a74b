//! What a server says of a model's window.

use freeboard_json::Value;

use super::registry::providers;
use crate::json::is_one_of;

/// What a server says of itself and of a model.
#[derive(Clone, Copy, Debug, Default)]
pub struct ServerInfo {
    /// The model's window there.
    pub window: Option<usize>,
    /// Whether the prompt and the reply's limit must fit the window together.
    pub counts_reply: Option<bool>,
    /// It drops messages that do not fit and says nothing, and its window is not the model's.
    pub truncates: bool,
}

impl ServerInfo {
    /// The window under `key`, which must be a whole number above zero.
    pub fn window_in(object: Value, key: &str) -> Option<usize> {
        str::from_utf8(object.get(key)?.raw()).ok()?.parse().ok().filter(|&tokens| tokens > 0)
    }

    /// Reads the description of one model. `None` if it gives no window.
    pub fn from_model(model: Value) -> Option<Self> {
        let read = |object: Value, key: &str, counts_reply: Option<bool>| {
            Some(Self { window: Some(Self::window_in(object, key)?), counts_reply, truncates: false })
        };
        let vllm = || read(model, "max_model_len", Some(true));
        let openrouter = || read(model, "context_length", Some(true));
        let prompt_limit =
            || providers().find_map(|provider| read(model, provider.prompt_limit_key()?, None));
        let llama_cpp = || read(model.get("meta")?, "n_ctx", Some(false));
        vllm().or_else(openrouter).or_else(prompt_limit).or_else(llama_cpp)
    }

    /// Reads the entry for the model `name` in a list of models.
    pub fn from_model_list(list: Value, name: &str) -> Option<Self> {
        Self::from_model(list.get("data")?.items().find(|model| is_one_of(*model, "id", &[name]))?)
    }

    /// Takes the larger window that a request's headers ask for, if any. `header` joins the values of one name.
    pub fn apply_headers(&mut self, header: &dyn Fn(&str) -> String) {
        if !self.truncates {
            let asked = providers().find_map(|provider| provider.window_by_headers(header, self.window));
            self.window = asked.or(self.window);
        }
    }
}
