//! Each limit that the manual states, tried just below and just above.

mod bucket;
pub(crate) mod capped;
mod catalog;
mod disk;
mod gateway;
mod large;
mod processes;
mod remote;
mod results;
mod shapes;
mod summaries;
mod timed;
mod window;
