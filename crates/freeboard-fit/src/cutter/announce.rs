//! Stores the transcript of what has been removed, and tells the model of it.

use std::mem::discriminant;

use freeboard_view::StorageStatus;

use super::Cutter;
use crate::account::{self, transcript};
use crate::conversation::{MediaKind, PieceKind, Position};
use crate::cost::Cost;
use crate::cut::{Fate, Replacement};
use crate::providers::citations;

/// What the suggested search takes.
pub(super) const SEARCH_COST: Cost = Cost::of_text(70);

impl Cutter<'_> {
    /// Whether anything has been removed that the transcript does not have, and there is a notice to say so in.
    pub(super) fn has_news(&self) -> bool {
        (self.cut.dropped_turns.is_some() || self.cut.replacements().iter().any(|stub| !stub.is_view))
            && (self.cut.dropped_turns != self.announced.dropped_turns
                || !transcript::missing(self.notices, &self.announced, &self.cut).is_empty())
    }

    /// What our account of the removed work costs now.
    pub(super) fn account_cost(&self) -> Cost {
        let estimator = self.sizer.estimator;
        let in_stubs = self.cut.replacements().iter().filter_map(|stub| {
            Some(
                estimator.notice(&stub.notice.text)
                    - estimator.notice(stub.notice.text.get(..stub.account_at?)?),
            )
        });
        let in_notice = self.cut.dropped_turns.iter().filter(|dropped| dropped.has_account);
        let in_notice = in_notice.map(|dropped| {
            estimator.notice(&dropped.notice.text)
                - estimator.notice(&self.notices.draft_for_dropped_turns(dropped).text)
        });
        in_stubs.chain(in_notice).sum()
    }

    /// Stores what has been removed, and writes the account of it with an index that costs at most `index`.
    ///
    /// The account follows the last stub, or else it is part of the notice for the turns that went. A message of
    /// its own would break the order of roles, and an earlier place would cost more of the provider's cache.
    pub(super) fn announce(&mut self, index: Cost) {
        let conversation = self.conversation;
        for stub in self.cut.replacements_mut() {
            if let Some(start) =
                stub.account_at.take().filter(|&start| stub.notice.text.is_char_boundary(start))
            {
                stub.notice.text.truncate(start);
            }
        }
        self.leave_out_citations();
        let mut cut = self.cut.clone();
        cut.forget_dropped_replacements(conversation);
        let dropped = conversation
            .all_pieces()
            .filter(|&(position, piece)| cut.fate(conversation, position, piece) == Fate::Dropped);
        let dropped_len = dropped.map(|(_, piece)| piece.len()).sum();
        self.notices.offer_what_fits(&mut cut, dropped_len);
        let status = transcript::extend(self.notices, &self.announced, &mut cut);
        let max_tokens = index.tokens.min(index.bytes / 8);
        let account = account::text(self.notices, self.sizer.estimator, &cut, &status, max_tokens);
        let is_old = |position: Position| position.0 < conversation.newest_start();
        let last_stub =
            cut.replacements_mut().iter_mut().rfind(|stub| !stub.is_view && is_old(stub.position));
        let is_in_stub = last_stub.is_some();
        if let Some(stub) = last_stub.filter(|_| !account.is_empty()) {
            stub.account_at = Some(stub.notice.text.len());
            stub.notice.text += &account;
        }
        if let Some(dropped) = &mut cut.dropped_turns {
            // A notice that is still true keeps its bytes, and with them the provider's cache.
            let is_same =
                self.announced.dropped_turns.as_ref() == Some(dropped) && !self.announced.is_first_release;
            if !(is_same && is_in_stub && !dropped.has_account && matches!(status, StorageStatus::Stored(_)))
            {
                dropped.has_account = !is_in_stub;
                dropped.notice =
                    self.notices.for_dropped_turns(dropped, &status, if is_in_stub { "" } else { &account });
            }
        }
        self.cut = cut;
        self.announced = self.cut.clone();
        self.drop_invalidated_thinking();
    }

    /// Adds the new views to the transcript, and the search of it to the last one, if that is within `limit`. Earlier
    /// notices keep their bytes, and with them the provider's cache.
    pub(super) fn announce_views(&mut self, limit: Cost) {
        let is_new = |view: &&Replacement| {
            view.is_view
                && !view.is_in_transcript
                && view.notice.handle.is_some()
                && self.previous.replacement_at(view.position) != Some(view)
        };
        let new = Vec::from_iter(self.cut.replacements().iter().filter(is_new).map(|view| view.position));
        // One view alone has its own handle for that.
        let is_needed = self.has_history() && (new.len() > 1 || self.cut.transcript.is_some());
        let Some(&last) = new.last().filter(|_| is_needed && (self.total() + SEARCH_COST).is_within(limit))
        else {
            return;
        };
        let stored = self.cut.clone();
        let status = transcript::extend(self.notices, &stored, &mut self.cut);
        let search = account::search_line(self.notices, &status, None);
        if let Some(view) = self.cut.replacements_mut().iter_mut().find(|view| view.position == last) {
            view.account_at = Some(view.notice.text.len());
            view.notice.text += &search;
        }
    }

    /// Citations count the sources in a request, or name a search's result. They cannot outlast one of those.
    pub(super) fn leave_out_citations(&mut self) {
        let conversation = self.conversation;
        let has_lost_source = conversation.all_pieces().any(|(position, piece)| {
            let is_source = match piece.kind {
                PieceKind::Media(media) => matches!(media.kind, MediaKind::Pdf | MediaKind::Text),
                ref kind => matches!(kind, PieceKind::Hosted(Some(_))),
            };
            let [before, now] = [self.previous, &self.cut].map(|cut| cut.fate(conversation, position, piece));
            // A stub of a search result is still counted as one, until its turn goes.
            is_source
                && now != Fate::Kept
                && (self.previous.is_first_release || discriminant(&before) != discriminant(&now))
        });
        let last_citing = conversation
            .all_pieces()
            .filter(|(_, piece)| has_lost_source && citations(piece).is_some())
            .last();
        if let Some(((item, _), _)) = last_citing.filter(|_| !self.cut.is_first_release) {
            self.cut.citations_end = item + 1;
        }
    }
}
