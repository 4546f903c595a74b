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
        help: "The address to listen on. By default 127.0.0.1:7373, or any free port when running an agent",
        apply: |settings, value| value.address().map(|address| settings.listen = Some(address)),
    },
    Setting {
        name: "token-file",
        arity: Arity::One("FILE"),
        default: None,
        commands: LISTENING,
        help: "A file of authentication tokens, one per line. A client must send one (for llm, in the \
             Freeboard-Token header). Required on any address but loopback",
        apply: |settings, value| value.path().map(|path| settings.serving.token_file = Some(path)),
    },
    Setting {
        name: "allow-host",
        arity: Arity::Many("NAME"),
        default: None,
        commands: LISTENING,
        help: "A host name to accept in the Host header",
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
        help: "Maximum size of a request body. By default 16MiB, or 256MiB for llm",
        apply: |settings, value| {
            value.size().map(|size| settings.serving.max_body_len = size.try_into().ok())
        },
    },
    Setting {
        name: "max-connections",
        arity: Arity::One("N"),
        default: Some("4096"),
        commands: LISTENING,
        help: "Maximum concurrent connections",
        apply: |settings, value| {
            value.positive().map(|count| settings.serving.limits.max_connections = count)
        },
    },
    Setting {
        name: "max-in-flight",
        arity: Arity::One("SIZE"),
        default: Some("512MiB"),
        commands: LISTENING,
        help: "Maximum memory for all large requests in flight. Large responses get the same amount again",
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
        help: "Disconnect a client that stalls for this long while sending a request or reading a response",
        apply: |settings, value| value.duration().map(|time| settings.serving.limits.client_timeout = time),
    },
    Setting {
        name: "drain-timeout",
        arity: Arity::One("TIME"),
        default: Some("25s"),
        commands: LISTENING,
        help: "How long requests in flight may take to finish after SIGTERM",
        apply: |settings, value| value.duration().map(|time| settings.serving.limits.drain_timeout = time),
    },
    Setting {
        name: "max-sessions",
        arity: Arity::One("N"),
        default: Some("32"),
        commands: &["mcp"],
        help: "Maximum concurrent server processes with --listen",
        apply: |settings, value| value.positive().map(|count| settings.serving.sessions.max_count = count),
    },
    Setting {
        name: "session-timeout",
        arity: Arity::One("TIME"),
        default: Some("10m"),
        commands: &["mcp"],
        help: "With --listen, a session ends when no request has been open for this long",
        apply: |settings, value| value.duration().map(|time| settings.serving.sessions.timeout = time),
    },
    Setting {
        name: "ca-file",
        arity: Arity::One("FILE"),
        default: None,
        commands: &["mcp", "llm", "sweep", "login", "logout"],
        help: "A PEM file of certificates to trust in addition to the system's: a CA's, or a server's own \
             self-signed one. OAuth requests do not use it",
        apply: |settings, value| value.path().map(|path| settings.ca_file = Some(path)),
    },
    Setting {
        name: "log-format",
        arity: Arity::One("FORMAT"),
        default: Some("text"),
        commands: LISTENING,
        help: "text, or json, which also logs each HTTP request that is served",
        apply: |settings, value| {
            value
                .one_of(&[("text", LogFormat::Text), ("json", LogFormat::Json)])
                .map(|format| settings.serving.log_format = format)
        },
    },
];
