//! The settings of results and of the list of tools.

use super::{Arity, Setting, ValueError, split_list};
use crate::install::CLIENTS;

const VIEWING: &[&str] =
    &["mcp", "sweep", "llm", "fit", "replay", "cap", "run", "read", "hook", "install", "doctor"];
const CAPPING: &[&str] = &["mcp", "cap", "run", "read", "hook", "install", "doctor"];
const COUNTING: &[&str] = &["mcp", "sweep", "llm", "fit", "replay", "cap", "run", "read", "hook", "count"];

pub(super) static SETTINGS: &[Setting] = &[
    Setting {
        name: "max-tokens",
        arity: Arity::One("N"),
        default: Some("10000"),
        commands: VIEWING,
        help: "Maximum tokens in one tool result, at least 200. Stay below the size at which the client \
             truncates",
        apply: |settings, value| value.count().map(|count| settings.max_tokens = count),
    },
    Setting {
        name: "max-chars",
        arity: Arity::One("N"),
        default: Some("40000"),
        commands: VIEWING,
        help: "Maximum characters in one tool result, at least 800. Both limits apply, so raise both",
        apply: |settings, value| value.count().map(|count| settings.max_chars = count),
    },
    Setting {
        name: "max-bytes",
        arity: Arity::One("SIZE"),
        default: None,
        commands: CAPPING,
        help: "Maximum bytes in one tool result, at least 2000, for a client that truncates by bytes",
        apply: |settings, value| value.size().map(|size| settings.max_bytes = size.try_into().ok()),
    },
    Setting {
        name: "max-lines",
        arity: Arity::One("N"),
        default: None,
        commands: CAPPING,
        help: "Maximum lines in one tool result, at least 200, for a client that truncates by lines",
        apply: |settings, value| value.count().map(|count| settings.max_lines = Some(count)),
    },
    Setting {
        name: "max-image-side",
        arity: Arity::One("N"),
        default: Some("2000"),
        commands: &["mcp", "sweep"],
        help: "An image with more pixels on a side is scaled down",
        apply: |settings, value| match value.count()? {
            0 => Err(ValueError::ZeroImageSide),
            side => {
                settings.images.max_side = side.try_into().unwrap_or(u32::MAX);
                Ok(())
            }
        },
    },
    Setting {
        name: "max-image-size",
        arity: Arity::One("SIZE"),
        default: Some("3.5MB"),
        commands: &["mcp", "sweep"],
        help: "An image of more bytes is scaled down. Its base64 is a third larger",
        apply: |settings, value| {
            value.size().map(|size| settings.images.max_len = size.try_into().unwrap_or(usize::MAX))
        },
    },
    Setting {
        name: "tokenizer",
        arity: Arity::One("NAME"),
        default: Some("o200k"),
        commands: COUNTING,
        help: "The tokenizer that counts tokens: o200k, cl100k, chars, or the path of a tokenizer.json",
        apply: |settings, value| value.tokenizer().map(|tokenizer| settings.tokenizer = tokenizer),
    },
    Setting {
        name: "exempt",
        arity: Arity::Many("TOOL"),
        default: None,
        commands: &["mcp", "sweep", "llm", "fit", "replay", "hook"],
        help: "A tool whose results are passed through at any size, because a script consumes them",
        apply: |settings, value| {
            settings.exempt.push(value.text().into());
            Ok(())
        },
    },
    Setting {
        name: "client",
        arity: Arity::One("NAME"),
        default: None,
        commands: &["mcp", "cap", "run", "read", "hook"],
        help: "Keep every budget below the truncation limit of this client, such as vscode, whatever the \
             other settings say",
        apply: |settings, value| {
            value
                .one_of(&CLIENTS.each_ref().map(|client| (client.id, client)))
                .map(|client| settings.client = Some(client))
        },
    },
    Setting {
        name: "name",
        arity: Arity::One("NAME"),
        default: None,
        commands: &["mcp"],
        help: "The server's name in freeboard stats. By default, the name that the server reports",
        apply: |settings, value| {
            settings.name = Some(value.text().into());
            Ok(())
        },
    },
    Setting {
        name: "max-catalog-tokens",
        arity: Arity::One("N"),
        default: None,
        commands: &["mcp"],
        help: "Maximum tokens in all tool definitions, including freeboard's. Above it they are shortened",
        apply: |settings, value| value.count().map(|tokens| settings.catalog.max_tokens = Some(tokens)),
    },
    Setting {
        name: "call-through",
        arity: Arity::Switch,
        default: None,
        commands: &["mcp"],
        help: "Reach the tools whose names do not fit through freeboard_call. One approval then covers them all",
        apply: |settings, value| value.switch().map(|is_enabled| settings.catalog.calls_through = is_enabled),
    },
    Setting {
        name: "allow-tool",
        arity: Arity::Many("GLOB"),
        default: None,
        commands: &["mcp"],
        help: "Show only the tools that match one of these",
        apply: |settings, value| {
            settings.catalog.allowed.extend(split_list(&value.text()));
            Ok(())
        },
    },
    Setting {
        name: "deny-tool",
        arity: Arity::Many("GLOB"),
        default: None,
        commands: &["mcp"],
        help: "Hide the tools that match. A hidden tool cannot be called",
        apply: |settings, value| {
            settings.catalog.denied.extend(split_list(&value.text()));
            Ok(())
        },
    },
    Setting {
        name: "timeout",
        arity: Arity::One("TIME"),
        default: Some("60s"),
        commands: &["sweep", "doctor"],
        help: "How long a server may take for one call. To start, it has at least a minute",
        apply: |settings, value| value.duration().map(|time| settings.timeout = time),
    },
];
