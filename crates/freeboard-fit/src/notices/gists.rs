//! What each result held, in a line. A draft, a stub and the index all ask, and it takes a reading of the whole.

use std::cell::RefCell;
use std::collections::HashMap;

use freeboard_util::parallel;

use crate::activity::Activity;
use crate::conversation::{Position, ResultText};

/// Reading this much takes several times as long as starting a thread.
const MIN_LEN_PER_CORE: usize = 32 << 10;

/// The gists of one conversation's results.
#[derive(Default)]
pub(crate) struct Gists(RefCell<HashMap<Position, Option<String>>>);

impl Gists {
    pub(crate) fn of(&self, position: Position, result: &ResultText) -> Option<String> {
        self.0.borrow_mut().entry(position).or_insert_with(|| gist(result)).clone()
    }

    /// Makes those of `results` now, on several cores.
    pub(crate) fn prepare(&self, mut results: Vec<(Position, &ResultText)>) {
        let mut known = self.0.borrow_mut();
        results.retain(|(position, _)| !known.contains_key(position));
        let texts = results.iter().flat_map(|(_, result)| &result.texts);
        let len: usize = texts.map(|(_, text)| text.raw().len()).sum();
        let cores = parallel::cores(len / MIN_LEN_PER_CORE);
        known.extend(parallel::map(cores, &results, |&(position, result)| (position, gist(result))));
    }
}

fn gist(result: &ResultText) -> Option<String> {
    // A document or a source file may quote a run, which is then no verdict.
    let may_be_run = match Activity::of(&result.call) {
        Activity::Read(path) => {
            [".log", ".out", ".output", ".txt"].iter().any(|ending| path.ends_with(ending))
        }
        _ => true,
    };
    freeboard_view::gist(&result.content(), may_be_run)
}
