//! Runs each filter of `cases` in a child process, as the product does.

mod cases;

use std::process::ExitCode;

use freeboard_jq::{CHILD_ARGUMENT, Metered, Runner};
use freeboard_json::jq::{Jq, JqInput};
use freeboard_util::text::decode_lossy;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some(CHILD_ARGUMENT) {
        return freeboard_jq::serve();
    }
    let runner = Runner::new(std::env::current_exe().expect("the test has a path"));
    let cases = cases::ALL.iter().copied().flatten();
    let failures = Vec::from_iter(cases.filter_map(|case| check(&runner, case).err()));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    ExitCode::SUCCESS
}

fn check(runner: &Runner, (input, filter, expected): &cases::Case) -> Result<(), String> {
    let outputs = runner.run(filter, JqInput::Json(input.as_bytes())).outputs;
    let outputs = outputs.map(|outputs| decode_lossy(&outputs).into_owned());
    match (&outputs, expected.strip_prefix("error: ")) {
        (Ok(outputs), None) if *outputs == format!("[{expected}]") => Ok(()),
        (Err(message), Some(part)) if message.to_string().contains(part) => Ok(()),
        _ => Err(format!("{input} | {filter}\n  expected {expected}\n  got {outputs:?}")),
    }
}
