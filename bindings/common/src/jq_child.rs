//! The program that runs a model's jq filters. It comes with each package.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: freeboard::cap::Metered = freeboard::cap::Metered;

fn main() -> ExitCode {
    freeboard::cap::serve_jq().unwrap_or(ExitCode::FAILURE)
}
