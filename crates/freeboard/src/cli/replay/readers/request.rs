//! The body of a request. Each reply in it answered a request that ended just before it.

use std::rc::Rc;

use freeboard_fit::{Api, Fitter, NotARequest, Target};
use freeboard_json::{Json, Kind, Value};

use crate::replay::json::{items, members, raw, text};
use crate::replay::transcript::{Header, list_key};
use crate::replay::{ReplayError, Transcript};

pub(super) fn read(body: &[u8], target: &Target) -> Result<Transcript, ReplayError> {
    let api = Fitter::default().count(body, target)?.api;
    let json = Json::parse(body).map_err(NotARequest::Syntax)?;
    let root = json.root();
    let key = list_key(api);
    let header = Rc::new(Header {
        model: Fitter::model_in(body).unwrap_or_default(),
        members: members(root, |name| name != key.as_bytes()),
        is_complete: true,
        window: None,
    });
    let mut transcript = Transcript::new(None, api);
    let mut history = None;
    if let Some(only) = root.field(key).filter(|list| list.kind() == Kind::String) {
        history = transcript.extend(None, &format!(r#"{{"role":"user","content":{}}}"#, raw(only)));
    }
    let mut is_in_reply = false;
    for item in items(root, &[key]) {
        let is_reply = is_from_model(item);
        // Only in Responses is one reply several items.
        if is_reply && !(is_in_reply && api == Api::Responses) {
            transcript.send(history, &header);
        }
        is_in_reply = is_reply;
        history = transcript.extend(history, &raw(item));
    }
    if history.is_some() && !is_in_reply {
        transcript.send(history, &header);
    }
    Ok(transcript)
}

pub(super) fn is_from_model(item: Value) -> bool {
    let kind = text(item, &["type"]);
    matches!(&*text(item, &["role"]), "assistant" | "model") || kind == "reasoning" || kind.ends_with("_call")
}
