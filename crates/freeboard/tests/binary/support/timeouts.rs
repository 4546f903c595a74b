//! Helpers to test a timeout with one peer that is in time and one that is late.

use std::io::BufReader;
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use super::http::HttpMessage;
use super::{TEST_TIMEOUT, assert_contains};

/// Runs a scenario in which a peer takes this long, and describes the outcome.
type Trial<'a> = &'a (dyn Fn(Duration) -> String + Sync);

/// Each row has a timeout in seconds, a trial, and text that its outcome contains before and after the timeout.
/// All run at once, since they mostly sleep. The margins allow for a busy machine.
pub(crate) fn assert_timeouts(rows: &[(f64, Trial, [&str; 2])]) {
    thread::scope(|scope| {
        for (row, &(limit, trial, [success, rejection])) in rows.iter().enumerate() {
            let margin = (limit / 10.0).clamp(2.0, 5.0);
            for (delay, words) in [(limit - margin, success), (limit + margin, rejection)] {
                let check = move || {
                    let started = Instant::now();
                    assert_contains(&trial(Duration::from_secs_f64(delay)), &[words]);
                    assert!(delay < limit || started.elapsed().as_secs_f64() >= limit, "it timed out early");
                };
                thread::Builder::new()
                    .name(format!("row {row} at {delay} s"))
                    .spawn_scoped(scope, check)
                    .unwrap();
            }
        }
    });
}

/// The status and the body of a response that may take minutes, or `closed`.
pub(crate) fn await_outcome(mut client: BufReader<TcpStream>) -> String {
    client.get_ref().set_read_timeout(Some(TEST_TIMEOUT * 3)).unwrap();
    let response = HttpMessage::read(&mut client);
    if response.head.is_empty() {
        "closed".into()
    } else {
        format!("{} {}", response.status(), response.text())
    }
}
