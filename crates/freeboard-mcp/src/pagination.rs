//! Follows the cursors of a list to its end. The caller makes the requests.

use freeboard_json::{Json, compact};

use crate::message::Message;

/// A server that gives more pages than this is going round in circles.
const MAX_PAGES: usize = 1000;

/// A list did not end. The text follows "the server's".
#[derive(Debug, thiserror::Error)]
#[error("list of tools has not ended after {MAX_PAGES} pages")]
pub struct TooManyPages;

/// The state of one walk through a paged list.
#[derive(Debug, Default)]
pub struct Paginator {
    meta: Option<String>,
    cursors: Vec<String>,
    responses: Vec<Vec<u8>>,
    is_done: bool,
}

impl Paginator {
    /// Lists on behalf of `request`, whose `_meta` the stateless revision needs.
    pub fn on_behalf_of(request: &Message) -> Self {
        let meta = request.param("_meta").filter(|_| request.revision().is_some());
        Self { meta: meta.map(|meta| format!(r#""_meta":{}"#, compact(meta.raw()))), ..Self::default() }
    }

    /// The parameters of the next request, if there is one to make.
    pub fn next_params(&self) -> Option<String> {
        if self.is_done || self.responses.len() >= MAX_PAGES {
            return None;
        }
        let cursor = self.cursors.last().map(|cursor| format!(r#""cursor":{cursor}"#));
        let members = Vec::from_iter(self.meta.iter().cloned().chain(cursor));
        Some(format!("{{{}}}", members.join(",")))
    }

    /// Takes the response to the request that [`Self::next_params`] described.
    pub fn push(&mut self, response: Vec<u8>) {
        let json = Json::parse(&response).ok();
        let result = json.as_ref().and_then(|json| Message::of(json.root()).result);
        let next = result.and_then(|result| result.field("nextCursor")).map(|next| compact(next.raw()));
        // Some servers end with an empty cursor, and answer that with an error or with their first page.
        let is_past_the_end = next.as_ref().is_some_and(|next| self.cursors.contains(next))
            || (result.is_none() && self.cursors.last().is_some_and(|last| last == r#""""#));
        self.is_done = is_past_the_end || next.is_none();
        self.cursors.extend(next);
        if !is_past_the_end {
            self.responses.push(response);
        }
    }

    /// The responses, up to the last page or the first error.
    pub fn finish(self) -> Result<Vec<Vec<u8>>, TooManyPages> {
        if self.is_done { Ok(self.responses) } else { Err(TooManyPages) }
    }
}
