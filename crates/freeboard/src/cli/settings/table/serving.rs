//! The settings of a listener, and of connections to an upstream.

use super::{Arity, Setting};
use crate::log::LogFormat;

const LISTENING: &[&str] = &["mcp", "llm"];

pub(super) static SETTINGS: &[Setting] = &[
    Setting {
        name: "listen",
        arity: Arity::One("ADDR"),
        default: None,
        commands: &["llm"],
        help: "The address to listen on, if not 127.0.0.1:7373, or with an agent any free port",
        apply: |settings, value| value.address().map(|address| settings.listen = Some(address)),
    },
    Setting {
        name: "token-file",
        arity: Arity::One("FILE"),
        default: None,
        commands: LISTENING,
        help: "A file of tokens, one on a line. A client must send one, to llm in Freeboard-Token. Needed beyond loopback",
        apply: |settings, value| value.path().map(|path| settings.serving.token_file = Some(path)),
    },
    Setting {
        name: "allow-host",
        arity: Arity::Many("NAME"),
        default: None,
        commands: LISTENING,
        help: "A name that clients call the listener by",
        apply: |settings, value| {
            settings.serving.hosts.push(value.text().trim().into());
            Ok(())
        },
    },
    Setting {
        name: "allow-origin",
        arity: Arity::Many("ORIGIN"),
        default: None,
        commands: LISTENING,
        help: "An Origin header to accept, such as https://app.example.com",
        apply: |settings, value| {
            settings.serving.origins.push(value.text().trim().into());
            Ok(())
        },
    },
    Setting {
        name: "max-body-size",
        arity: Arity::One("SIZE"),
        default: None,
        commands: LISTENING,
        help: "The largest request that is taken, if not 16MiB, or 256MiB for llm",
        apply: |settings, value| {
            value.size().map(|size| settings.serving.max_body_len = size.try_into().ok())
        },
    },
    Setting {
        name: "max-connections",
        arity: Arity::One("N"),
        default: Some("4096"),
        commands: LISTENING,
        help: "The most connections at once",
        apply: |settings, value| {
            value.positive().map(|count| settings.serving.limits.max_connections = count)
        },
    },
    Setting {
        name: "max-in-flight",
        arity: Arity::One("SIZE"),
        default: Some("512MiB"),
        commands: LISTENING,
        help: "The most that large requests hold in memory together, and again large responses",
        apply: |settings, value| {
            value
                .size()
                .map(|size| settings.serving.limits.max_in_flight = size.try_into().unwrap_or(usize::MAX))
        },
    },
    Setting {
        name: "client-timeout",
        arity: Arity::One("TIME"),
        default: Some("60s"),
        commands: LISTENING,
        help: "A client that sends or reads nothing for this long when it is its turn is cut off",
        apply: |settings, value| value.duration().map(|time| settings.serving.limits.client_timeout = time),
    },
    Setting {
        name: "drain-timeout",
        arity: Arity::One("TIME"),
        default: Some("25s"),
        commands: LISTENING,
        help: "How long requests may go on after SIGTERM",
        apply: |settings, value| value.duration().map(|time| settings.serving.limits.drain_timeout = time),
    },
    Setting {
        name: "max-sessions",
        arity: Arity::One("N"),
        default: Some("32"),
        commands: &["mcp"],
        help: "The most processes of a listener's command at once",
        apply: |settings, value| value.positive().map(|count| settings.serving.sessions.max_count = count),
    },
    Setting {
        name: "session-timeout",
        arity: Arity::One("TIME"),
        default: Some("10m"),
        commands: &["mcp"],
        help: "A listener's session ends when no request has been open for this long",
        apply: |settings, value| value.duration().map(|time| settings.serving.sessions.timeout = time),
    },
    Setting {
        name: "ca-file",
        arity: Arity::One("FILE"),
        default: None,
        commands: &["mcp", "llm", "sweep", "login", "logout"],
        help: "A PEM file of certificates to trust beside the system's: a CA's, or a server's own self-signed one",
        apply: |settings, value| value.path().map(|path| settings.ca_file = Some(path)),
    },
    Setting {
        name: "log-format",
        arity: Arity::One("FORMAT"),
        default: Some("text"),
        commands: LISTENING,
        help: "text, or json, which also logs a listener's requests",
        apply: |settings, value| {
            value
                .one_of(&[("text", LogFormat::Text), ("json", LogFormat::Json)])
                .map(|format| settings.serving.log_format = format)
        },
    },
];
