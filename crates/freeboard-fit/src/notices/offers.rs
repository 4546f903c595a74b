//! Keeps the handles that a cut offers readable.

use freeboard_engine::transcript::SOURCE;
use freeboard_json::array;
use freeboard_view::StorageStatus;

use super::{NoticeWriter, THINKING_SOURCE};
use crate::account::transcript;
use crate::cut::{Cut, Fate, Notice, Replacement};
use crate::write;

/// The share of the store that one cut may offer. Records can take half of a small store.
const OFFERED_SHARE: f64 = 0.4;
/// What a file takes on the disk beyond its content, at most.
const FILE_OVERHEAD: usize = 4400;
/// Storing one piece again may evict another, which is then older than all that were stored again.
const MAX_PASSES: usize = 3;

impl NoticeWriter<'_> {
    /// Stores again whatever `cut` points to and has been evicted.
    pub(crate) fn restore(&self, cut: &Cut) {
        for _ in 0..MAX_PASSES {
            if !self.restore_once(cut) {
                break;
            }
        }
    }

    /// Returns whether anything was missing.
    fn restore_once(&self, cut: &Cut) -> bool {
        let mut was_missing = transcript::restore(self, cut);
        let mut restore = |notice: &Notice, source: &dyn Fn() -> String, content: &dyn Fn() -> Vec<u8>| {
            if let Some(handle) = notice.handle.as_deref().filter(|handle| !self.archive.contains(handle)) {
                self.archive.restore(handle, &content(), &source());
                was_missing |= self.archive.contains(handle);
            }
        };
        for replacement in cut.replacements() {
            if let Some(piece) = self.conversation.piece(replacement.position) {
                restore(&replacement.notice, &|| piece.source(), &|| piece.content().into());
            }
        }
        if let Some(dropped) = cut.dropped_turns.as_ref().filter(|_| cut.is_first_release) {
            restore(&dropped.notice, &|| SOURCE.into(), &|| self.first_release_transcript(cut, dropped.end));
        }
        if let Some(thinking) = &cut.thinking {
            restore(&thinking.notice, &|| THINKING_SOURCE.into(), &|| array(self.thinking(thinking.end)));
        }
        was_missing
    }

    /// The items from the first turn up to `end` as they came: a JSON array with one on each line. An item with
    /// the arguments of a tool that may not be stored is left out.
    fn first_release_transcript(&self, cut: &Cut, end: usize) -> Vec<u8> {
        let conversation = self.conversation;
        let withheld = Replacement::new(
            (0, 0),
            false,
            Notice { text: "(This tool is set not to be stored.)".into(), handle: None },
        );
        let items = (conversation.task_end().min(end)..end).filter_map(|index| {
            let item = &conversation.items[index];
            let unstored = || item.pieces.iter().filter(|piece| !self.settings.may_store(piece));
            let fates = unstored()
                .filter(|piece| conversation.is_replaceable(index, piece))
                .map(|piece| (piece, Fate::Replaced(&withheld)));
            unstored()
                .all(|piece| piece.result.is_some())
                .then(|| write::item(self.provider, cut, index, item, &Vec::from_iter(fates)))
        });
        [b"[\n", &Vec::from_iter(items).join(&b",\n"[..])[..], b"\n]\n"].concat()
    }

    /// Takes their handles from the oldest stubs and views of `cut`, if the store cannot hold them all at once.
    /// `others_len` is the size of what else the cut offers.
    pub(crate) fn offer_what_fits(&self, cut: &mut Cut, others_len: usize) {
        let Some(capacity) = self.archive.capacity() else { return };
        let room = (capacity as f64 * OFFERED_SHARE) as usize;
        let mut offered = others_len.min(room / 2);
        let with_handles =
            cut.replacements_mut().iter_mut().rev().filter(|replacement| replacement.notice.handle.is_some());
        for (newer, replacement) in with_handles.enumerate() {
            let Some(piece) = self.conversation.piece(replacement.position) else { continue };
            offered += piece.len() + FILE_OVERHEAD;
            if newer > 0 && piece.result.is_some() && offered > room {
                let status = StorageStatus::NotStored("the store is too small".into());
                *replacement = self.stub_with_status(replacement.position, piece, &piece.content(), &status);
            }
        }
    }
}
