//! The fitter on conversations in all four APIs, with a store in memory.

#![allow(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod account;
mod counting;
mod cuts;
mod feedback;
mod kinds;
mod last_resort;
mod properties;
mod providers;
mod summaries;
mod support;
