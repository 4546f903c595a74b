//! Counts a model request, and cuts it to fit its window.
//!
//! A module in `providers` reads a request into one model of a conversation. The `cutter` decides what goes, as a
//! `Cut` that is recorded and repeated, and `write` splices that into the request. Nothing here reads a clock, and
//! only `StoreArchive` does I/O: the store is an `Archive`, and the time is part of the `Target`.

mod account;
mod activity;
mod archive;
mod calibration;
mod conversation;
mod cost;
mod cut;
mod cut_records;
mod cutter;
mod estimator;
mod explanation;
mod feedback;
mod fitter;
mod identity;
mod json;
mod learned;
mod media;
mod memo;
mod notices;
mod overflow;
mod piece_store;
mod providers;
mod read_calls;
mod report;
mod settings;
mod sizes;
mod store_archive;
mod summary;
mod turns;
mod window;
mod write;

pub use providers::{Api, UnknownApi};
pub use report::{Report, ResultSize};
pub use sizes::Sizes;
pub use summary::SummaryRequest;
pub use write::positions::{Edit, SentMessage, Source};
// `freeboard` exports only the items above. These are hidden so that `scripts/semver` lets them change.
#[doc(hidden)]
pub use {
    archive::{Archive, Key, RecordLookup},
    feedback::{Feedback, MAX_RETRIES, RetryHint},
    fitter::{Counted, FitContext, Fitted, Fitter, NotARequest},
    learned::{LearnedLimits, LimitOwner, ListedLimits, clear_learned_limits, learned_limits},
    overflow::Overflow,
    providers::{
        FALLBACK_API, Rejection, ResponseStart, Route, ServerInfo, Usage, api_names, error_body,
        is_count_path, is_provider_header, may_be_rejection, parse_rejection,
    },
    settings::{FitSettings, Target},
    store_archive::StoreArchive,
    summary::{SendError, Summarizer},
};
