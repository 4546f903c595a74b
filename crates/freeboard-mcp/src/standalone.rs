//! The little that a server has to answer when its only tool is the read tool.

use freeboard_json::compact;

use crate::message::{Id, Message};
use crate::protocol::code::{INVALID_PARAMS, METHOD_NOT_FOUND, UNSUPPORTED_REVISION};
use crate::protocol::{SESSION_REVISIONS, STATELESS_REVISION, meta};
use crate::read_tool;

const SERVER_INFO: &str = concat!(r#"{"name":"freeboard","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);
/// What the stateless revision demands of a list.
const CACHE_HINTS: &str = r#""resultType":"complete","ttlMs":0,"cacheScope":"private""#;

pub(crate) fn answer(id: &Id, request: &Message) -> Vec<u8> {
    if let Some(revision) = request.revision().filter(|revision| !revision.is(STATELESS_REVISION)) {
        let data =
            format!(r#"{{"supported":["{STATELESS_REVISION}"],"requested":{}}}"#, compact(revision.raw()));
        return id.error_with(UNSUPPORTED_REVISION, "Unsupported protocol version", Some(&data));
    }
    match request.method.and_then(|method| method.bytes()).as_deref().unwrap_or_default() {
        b"initialize" => {
            let asked = |known: &&str| request.param("protocolVersion").is_some_and(|asked| asked.is(known));
            let revision = SESSION_REVISIONS.into_iter().find(asked).unwrap_or(SESSION_REVISIONS[0]);
            id.result(&format!(r#"{{"protocolVersion":"{revision}","capabilities":{{"tools":{{}}}},"serverInfo":{SERVER_INFO}}}"#))
        }
        b"server/discover" => id.result(&format!(
            r#"{{"supportedVersions":["{STATELESS_REVISION}"],"capabilities":{{"tools":{{}}}},{CACHE_HINTS},"_meta":{{"{}":{SERVER_INFO}}}}}"#, meta::SERVER_INFO
        )),
        b"ping" => id.result("{}"),
        b"tools/list" => id.result(&tools(request.revision().is_some())),
        b"tools/call" => id.error(INVALID_PARAMS, "Unknown tool: this server has only freeboard_read"),
        _ => id.error(METHOD_NOT_FOUND, "Method not found"),
    }
}

pub(crate) fn tools(is_stateless: bool) -> String {
    let hints = if is_stateless { format!(",{CACHE_HINTS}") } else { String::new() };
    format!(r#"{{"tools":[{}]{hints}}}"#, read_tool::definition())
}
