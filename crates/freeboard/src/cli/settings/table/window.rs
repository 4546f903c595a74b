//! The settings of requests to a model.

use super::{Arity, Setting};

const FITTING: &[&str] = &["llm", "fit"];

pub(super) static SETTINGS: &[Setting] = &[
    Setting {
        name: "upstream",
        arity: Arity::One("URL"),
        default: None,
        commands: &["llm"],
        help: "The provider's base URL. For claude, codex and gemini the default is their own",
        apply: |settings, given| {
            settings.upstream = Some(given.text().into());
            Ok(())
        },
    },
    Setting {
        name: "window",
        arity: Arity::One("N"),
        default: None,
        commands: FITTING,
        help: "The model's context window in tokens, if not what the server or the built-in table says",
        apply: |settings, given| match given.count()? {
            0 => Err("a window of 0 holds nothing. Give one such as 128k".into()),
            window => {
                settings.fitting.window = Some(window);
                Ok(())
            }
        },
    },
    Setting {
        name: "reserve",
        arity: Arity::One("N"),
        default: None,
        commands: FITTING,
        help: "The tokens kept for the reply, if not the request's own limit or 4096, up to a quarter of the window",
        apply: |settings, given| given.count().map(|tokens| settings.fitting.reserve = Some(tokens)),
    },
    Setting {
        name: "deferred-tools",
        arity: Arity::One("WHICH"),
        default: Some("all"),
        commands: &["llm", "fit", "count"],
        help: "Which deferred tools count: all, or only those that are loaded",
        apply: |settings, given| {
            given.one_of(&["all", "loaded"]).map(|which| settings.fitting.counts_only_loaded = which == 1)
        },
    },
    Setting {
        name: "cap-results",
        arity: Arity::Switch,
        default: None,
        commands: FITTING,
        help: "Also keep each tool result within --max-tokens and --max-chars, from its first send",
        apply: |settings, given| given.switch().map(|caps| settings.fitting.caps_results = caps),
    },
    Setting {
        name: "max-request-size",
        arity: Arity::One("SIZE"),
        default: None,
        commands: FITTING,
        help: "The most bytes in a request, if not the provider's documented limit",
        apply: |settings, given| given.size().map(|size| settings.fitting.max_bytes = size.try_into().ok()),
    },
    Setting {
        name: "max-images",
        arity: Arity::One("N"),
        default: None,
        commands: FITTING,
        help: "The most images in a request, if not the provider's documented limit",
        apply: |settings, given| given.count().map(|count| settings.fitting.max_images = Some(count)),
    },
    Setting {
        name: "summarize",
        arity: Arity::Switch,
        default: None,
        commands: &["llm"],
        help: "Have the model summarize the turns that are removed. Each summary is a request that you pay for",
        apply: |settings, given| given.switch().map(|is_enabled| settings.fitting.summarizes = is_enabled),
    },
    Setting {
        name: "summary-model",
        arity: Arity::One("NAME"),
        default: None,
        commands: &["llm"],
        help: "The model that summarizes, if not the request's own. It must be at the same upstream",
        apply: |settings, given| {
            settings.fitting.summary_model = Some(given.text().trim().into());
            Ok(())
        },
    },
    Setting {
        name: "summary-timeout",
        arity: Arity::One("TIME"),
        default: Some("120s"),
        commands: &["llm"],
        help: "How long one request for a summary may take. Stay well below the agent's own timeout",
        apply: |settings, given| given.duration().map(|time| settings.fitting.summary_timeout = time),
    },
];
