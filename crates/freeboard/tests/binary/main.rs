//! Drives the built program through real pipes, sockets, files and processes.
//!
//! There is one module for each area of the product, so `cargo test --release -- views::` runs one area.
//! Most tests start from a [`support::Home`] and a [`support::StdioProxy`].

#![allow(clippy::unwrap_used, reason = "in a test, a panic is the report")]
#![cfg_attr(
    not(target_os = "linux"),
    allow(unused, reason = "some helpers serve only the tests that need Linux")
)]

mod support;

#[cfg(unix)]
mod certificates;
mod cli;
mod gateway;
mod limits;
mod llm;
mod mcp;
mod read;
mod store;
mod views;
