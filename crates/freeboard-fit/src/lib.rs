//! Counts a model request, and cuts it to fit its window.
//!
//! Each provider's JSON is read into one model of a conversation, and written back by splicing. Nothing here does
//! I/O or reads a clock: the store is an `Archive`, and the time is part of the `Target`.

mod adapters;
mod api;
mod archive;
mod calibration;
mod conversation;
mod cost;
mod cut;
mod cutter;
mod errors;
mod explanation;
mod fit;
mod fitter;
mod identity;
mod learning;
mod media;
mod memo;
mod meter;
mod notices;
mod recorded;
mod refusal;
mod report;
mod sizes;
mod store_archive;
mod summary;
mod turns;
mod usage;
mod window;
mod write;

pub use api::{Api, UnknownApi};
pub use report::Report;
pub use sizes::Sizes;
pub use summary::SummaryRequest;
// `freeboard` exports only the items above. These are hidden so that `scripts/semver` lets them change.
#[doc(hidden)]
pub use {
    archive::{Archive, Finder},
    errors::{Overflow, error_body},
    fit::Helpers,
    fitter::{Fitted, Fitter, NotARequest, Server, Target, ToolRule},
    learning::{Receipt, Setback},
    refusal::Refusal,
    store_archive::StoreArchive,
    summary::Summarizer,
    usage::Usage,
};
