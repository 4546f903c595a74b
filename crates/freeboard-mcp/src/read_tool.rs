//! The results of freeboard's own tools.

use freeboard_engine::Engine;
use freeboard_json::quote;
use freeboard_view::View;

use crate::message::{Id, Message, notice};

pub(crate) use freeboard_engine::read_tool::definition;

/// `opens_with_notice` is for a client that takes a first block of JSON for structured content.
pub(crate) fn answer(id: &Id, request: &Message, engine: &Engine, opens_with_notice: bool) -> Vec<u8> {
    let blocks = |view: &View| {
        let opening = (opens_with_notice && view.notice.is_none()).then(|| notice("The answer:\n"));
        Vec::from_iter(opening.into_iter().chain(view.texts().map(String::from)))
    };
    let measure = |view: &View| vec![blocks(view)];
    match engine.call_read_tool(request.param("arguments"), Some(&measure)) {
        Ok(view) => result(id, request, &blocks(&view), false),
        Err(error) => result(id, request, &[error.to_string()], true),
    }
}

/// A result of ours has text blocks alone, which every client shows when there is no structured content.
pub(crate) fn result(id: &Id, request: &Message, texts: &[String], is_error: bool) -> Vec<u8> {
    let blocks = Vec::from_iter(texts.iter().map(|text| text_block(text))).join(",");
    let failure = if is_error { r#","isError":true"# } else { "" };
    let kind = if request.revision().is_some() { r#","resultType":"complete""# } else { "" };
    id.result(&format!(r#"{{"content":[{blocks}]{failure}{kind}}}"#))
}

pub(crate) fn text_block(text: &str) -> String {
    format!(r#"{{"type":"text","text":{}}}"#, quote(text))
}
