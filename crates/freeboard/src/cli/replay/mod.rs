//! Plays past sessions through the engine and the fitter, and stores and sends nothing.
//!
//! `find` gives the bytes of each transcript, and one of the `readers` makes them the requests that the agent sent.
//! The `player` measures each as it was and as it would have been, and `summary` adds that up for the `report`.

mod archive;
mod command_name;
mod error;
pub(crate) mod find;
mod json;
mod opencode_database;
mod player;
mod progress;
mod readers;
pub(crate) mod report;
mod results;
mod summary;
mod transcript;

pub(crate) use error::ReplayError;
pub(crate) use find::Source;
pub(crate) use player::{Options, play};
pub(crate) use progress::Progress;
pub(crate) use readers::read;
pub(crate) use summary::Summary;
pub(crate) use transcript::Transcript;
