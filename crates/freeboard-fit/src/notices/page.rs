//! Makes the answer to a read shorter by asking again. A view of it would keep a `Next:` that skips what went.

use freeboard_engine::read_tool::parse_call;
use freeboard_engine::transcript::Transcript;
use freeboard_json::Json;
use freeboard_json::jq::Jq;
use freeboard_tokens::Budget;
use freeboard_util::format::shell_quote;
use freeboard_view::{CallSyntax, Document, NoJq, Part, Query, READ_TOOL, StorageStatus, ViewOptions};

use super::{NoticeWriter, notice};
use crate::activity::{Activity, without_cd};
use crate::conversation::{Call, Piece, PieceKind, Position};
use crate::cut::{Notice, Replacement};

/// The flags of `freeboard read` that are its query.
const QUERY_FLAGS: [&str; 9] =
    ["jq", "lines", "grep", "context", "output", "search", "max-depth", "limit", "offset"];

impl NoticeWriter<'_> {
    /// The same query within `budget`, if `piece` is the answer to a read.
    pub(super) fn shorter_page(
        &self,
        position: Position,
        piece: &Piece,
        budget: &Budget,
    ) -> Option<Replacement> {
        let PieceKind::Result(result) = &piece.kind else { return None };
        let (handle, query, call_syntax) = read_call(&result.call)?;
        let answer = self.archive.fetch(&handle).and_then(|content| {
            let transcript = Transcript::expand(&content, &|handle| self.archive.fetch(handle));
            let document = match &transcript {
                Some(transcript) => Document::new(&transcript.text).with_transcript_parts(&transcript.parts),
                None => Document::new(&content),
            };
            let part = Part {
                label: "The stored result has".into(),
                document,
                storage: StorageStatus::Stored(handle.clone()),
            };
            let options = ViewOptions { budget, call_syntax: &call_syntax, measure: None };
            let jq = self.settings.jq.as_ref().map_or(&NoJq as &dyn Jq, |runner| runner);
            let view = freeboard_view::view(&part, &[], &query, &options, jq).ok()?;
            // Without a notice, it would differ from what came and not say so.
            view.notice.is_some().then(|| Notice { text: view.texts().collect(), handle: None })
        });
        let notice = answer.unwrap_or_else(|| {
            let limit = query.limit.map_or(10, |limit| (usize::from(limit) / 4).clamp(1, 10));
            let smaller = Query { limit: limit.try_into().ok(), ..query };
            notice(
                &format!(
                    "This answer is too large for the context window. Ask for less: {}",
                    call_syntax.call(&handle, &smaller)
                ),
                None,
            )
        });
        Some(Replacement::new(position, true, notice))
    }
}

/// The handle and the query of a read by the tool or in a shell, and how the next one is spelt.
fn read_call(call: &Call) -> Option<(String, Query, CallSyntax)> {
    let tool = call.tool_name();
    if tool.ends_with(READ_TOOL) {
        let (handle, query) = parse_call(Json::parse(&call.arguments()).ok()?.root())?;
        return Some((handle, query, CallSyntax::Tool(tool.into())));
    }
    let Activity::Command(command) = Activity::of(call) else { return None };
    let words = shlex::split(without_cd(&command).trim_end_matches("2>&1"))?;
    let [program, read, rest @ ..] = &words[..] else { return None };
    if !program.ends_with("freeboard") || read != "read" {
        return None;
    }
    let mut arguments = serde_json::json!({});
    let mut other_flags = String::new();
    let mut rest = rest.iter().map(String::as_str);
    while let Some(word) = rest.next() {
        let Some(flag) = word.strip_prefix("--") else {
            // Anything after the handle, such as a pipe, has changed the answer.
            arguments.as_object_mut()?.insert("handle".into(), word.into()).is_none().then_some(())?;
            continue;
        };
        let (name, value) = flag.split_once('=').or_else(|| Some((flag, rest.next()?)))?;
        if QUERY_FLAGS.contains(&name) {
            arguments[name.replace('-', "_")] = value.into();
        } else {
            other_flags += &format!(" {} {}", shell_quote(&format!("--{name}")), shell_quote(value));
        }
    }
    let (handle, query) = parse_call(Json::parse(arguments.to_string().as_bytes()).ok()?.root())?;
    Some((
        handle,
        query,
        CallSyntax::Shell { command: format!("{} read", shell_quote(program)), flags: other_flags },
    ))
}
