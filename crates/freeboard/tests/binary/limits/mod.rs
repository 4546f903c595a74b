//! Each documented limit, tested just below and just above.

mod bucket;
mod catalog;
mod context_window;
mod disk;
mod large_inputs;
mod listener;
mod message_size;
mod process_timeouts;
mod remote;
mod results;
mod summaries;
mod sweep;
mod views;
