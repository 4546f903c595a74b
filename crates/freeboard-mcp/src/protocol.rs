//! The names and numbers that MCP and JSON-RPC define.

/// The revisions that have sessions, newest first.
pub const SESSION_REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The first revision without sessions, in which each request describes its client.
pub const STATELESS_REVISION: &str = "2026-07-28";

/// The notification with which a client ends the opening of a session.
pub const INITIALIZED: &[u8] = br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

/// The codes of JSON-RPC errors.
pub mod code {
    /// The message is not JSON.
    pub const PARSE_ERROR: i32 = -32700;
    /// The message is not a valid request.
    pub const INVALID_REQUEST: i32 = -32600;
    /// The server does not have the method.
    pub const METHOD_NOT_FOUND: i32 = -32601;
    /// The parameters are wrong.
    pub const INVALID_PARAMS: i32 = -32602;
    /// Any other failure.
    pub const INTERNAL_ERROR: i32 = -32603;
    /// What SDKs use for a failure of the transport.
    pub const SERVER_ERROR: i32 = -32000;
    /// The server has forgotten the session. This is the TypeScript SDK's code.
    pub const SESSION_NOT_FOUND: i32 = -32001;
    /// The headers of a stateless request differ from its body.
    pub const HEADER_MISMATCH: i32 = -32020;
    /// A stateless request needs a capability that its client does not declare.
    pub const MISSING_CAPABILITY: i32 = -32021;
    /// The server does not speak the revision that a stateless request names.
    pub const UNSUPPORTED_REVISION: i32 = -32022;
}

/// The names of HTTP headers, in lower case.
pub mod header {
    /// Names the session.
    pub const SESSION_ID: &str = "mcp-session-id";
    /// Names the revision.
    pub const PROTOCOL_VERSION: &str = "mcp-protocol-version";
    /// Repeats the method of a stateless request.
    pub const METHOD: &str = "mcp-method";
    /// Repeats the tool, prompt, resource or task that a stateless request names.
    pub const NAME: &str = "mcp-name";
    /// Starts the name of a header that repeats an argument of a tool call.
    pub const PARAM_PREFIX: &str = "mcp-param-";
    /// Says where a stream is to be resumed.
    pub const LAST_EVENT_ID: &str = "last-event-id";
}

/// The keys that the stateless revision puts in `_meta`.
pub mod meta {
    /// The revision of a request.
    pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    /// The client's name and version.
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    /// What the client can do.
    pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    /// The server's name and version.
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    /// The id of the `subscriptions/listen` request that a message belongs to.
    pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
    /// The level from which the client wants the server's log during a request.
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
}
