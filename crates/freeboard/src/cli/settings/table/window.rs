//! The settings of requests to a model.

use super::{Arity, Setting, ValueError};

const FITTING: &[&str] = &["llm", "fit", "replay"];

pub(super) static SETTINGS: &[Setting] = &[
    Setting {
        name: "upstream",
        arity: Arity::One("URL"),
        default: None,
        commands: &["llm"],
        help: "The provider's base URL. For claude, codex and gemini the default is their own",
        apply: |settings, value| {
            settings.upstream = Some(value.text().into());
            Ok(())
        },
    },
    Setting {
        name: "window",
        arity: Arity::One("N"),
        default: None,
        commands: FITTING,
        help: "The model's context window in tokens. By default, from the server or the built-in table",
        apply: |settings, value| match value.count()? {
            0 => Err(ValueError::ZeroWindow),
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
        help: "Tokens reserved for the response. By default the request's own limit or 4096, up to a quarter \
             of the context window",
        apply: |settings, value| value.count().map(|tokens| settings.fitting.reserve = Some(tokens)),
    },
    Setting {
        name: "deferred-tools",
        arity: Arity::One("WHICH"),
        default: Some("all"),
        commands: &["llm", "fit", "replay", "count"],
        help: "Which deferred tools count: all, or only those that are loaded",
        apply: |settings, value| {
            value
                .one_of(&[("all", false), ("loaded", true)])
                .map(|only_loaded| settings.fitting.counts_only_loaded = only_loaded)
        },
    },
    Setting {
        name: "cap-results",
        arity: Arity::Switch,
        default: None,
        commands: &["llm", "fit"],
        help: "Also keep each tool result within --max-tokens and --max-chars, from the first request that \
             contains it",
        apply: |settings, value| value.switch().map(|caps| settings.fitting.caps_results = caps),
    },
    Setting {
        name: "compact-at",
        arity: Arity::One("N"),
        default: None,
        commands: FITTING,
        help: "Start removing old tool results and turns at this many tokens, below the context window. No \
             request is rejected for exceeding it",
        apply: |settings, value| value.count().map(|tokens| settings.fitting.compact_at = Some(tokens)),
    },
    Setting {
        name: "max-request-size",
        arity: Arity::One("SIZE"),
        default: None,
        commands: FITTING,
        help: "Maximum bytes in a request. By default, the provider's documented limit",
        apply: |settings, value| value.size().map(|size| settings.fitting.max_bytes = size.try_into().ok()),
    },
    Setting {
        name: "max-images",
        arity: Arity::One("N"),
        default: None,
        commands: FITTING,
        help: "Maximum images in a request. By default, the provider's documented limit",
        apply: |settings, value| value.count().map(|count| settings.fitting.max_images = Some(count)),
    },
    Setting {
        name: "summarize",
        arity: Arity::Switch,
        default: None,
        commands: &["llm"],
        help: "Compaction: have the model summarize the turns that are removed. Each summary is a request \
             that you pay for",
        apply: |settings, value| value.switch().map(|is_enabled| settings.fitting.summarizes = is_enabled),
    },
    Setting {
        name: "summary-model",
        arity: Arity::One("NAME"),
        default: None,
        commands: &["llm"],
        help: "The model for summaries. By default, the request's own. It must be at the same upstream",
        apply: |settings, value| {
            settings.fitting.summary_model = Some(value.text().trim().into());
            Ok(())
        },
    },
    Setting {
        name: "summary-timeout",
        arity: Arity::One("TIME"),
        default: Some("120s"),
        commands: &["llm"],
        help: "How long one request for a summary may take. Stay well below the agent's own timeout",
        apply: |settings, value| value.duration().map(|time| settings.fitting.summary_timeout = time),
    },
];
