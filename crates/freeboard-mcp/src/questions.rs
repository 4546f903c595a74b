//! The relay's own requests to the server, whose answers the client must not see.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use freeboard_util::sync::lock;

use crate::message::Id;
use crate::{Out, Sink};

/// Clients give up after a minute.
const PATIENCE: Duration = Duration::from_secs(55);

/// For a request of freeboard's own. It is random, since other relays and replicas may ask in the same session.
pub fn own_id() -> Id {
    Id::of(format!(r#""freeboard-{:016x}""#, RandomState::new().hash_one(())).as_bytes())
}

#[derive(Debug, Default)]
pub(crate) struct Questions {
    open: Mutex<HashMap<Id, Sender<Vec<u8>>>>,
}

impl Questions {
    /// Waits for the response. `is_gone` says whether the server has ended.
    pub(crate) fn ask(
        &self,
        method: &str,
        params: &str,
        is_gone: impl Fn() -> bool,
        sink: Sink,
    ) -> Option<Vec<u8>> {
        let (id, (sender, answer)) = (own_id(), mpsc::channel());
        let request =
            format!(r#"{{"jsonrpc":"2.0","id":{},"method":"{method}","params":{params}}}"#, id.as_json());
        lock(&self.open).insert(id, sender);
        if is_gone() {
            self.abandon();
        }
        sink(Out::Server(request.as_bytes()));
        answer.recv_timeout(PATIENCE).ok()
    }

    /// Takes `response` if it answers one of them, however late.
    pub(crate) fn take(&self, id: &Id, response: &[u8]) -> bool {
        let asker = lock(&self.open).remove(id);
        asker.map(|asker| asker.send(response.into()).ok()).is_some()
    }

    pub(crate) fn abandon(&self) {
        lock(&self.open).clear();
    }
}
