//! How a limit on time is tried: with a peer that is in time, and one that is late.

use std::io::BufReader;
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use crate::support::http::Message;
use crate::support::*;

/// Has a peer take this long, and tells how that ended.
type Trial<'a> = &'a (dyn Fn(Duration) -> String + Sync);

/// Each row has a limit in seconds, a trial, and words of its outcome inside the limit and past it.
/// All run at once, since they mostly sleep. The margins allow for a busy machine.
pub(crate) fn allows(rows: &[(f64, Trial, [&str; 2])]) {
    thread::scope(|scope| {
        for (row, &(limit, trial, [success, refusal])) in rows.iter().enumerate() {
            let margin = (limit / 10.0).clamp(2.0, 5.0);
            for (delay, words) in [(limit - margin, success), (limit + margin, refusal)] {
                let check = move || {
                    let started = Instant::now();
                    assert_has(&trial(Duration::from_secs_f64(delay)), &[words]);
                    assert!(
                        delay < limit || started.elapsed().as_secs_f64() >= limit,
                        "it was refused early"
                    );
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
pub(crate) fn awaited(mut client: BufReader<TcpStream>) -> String {
    client.get_ref().set_read_timeout(Some(PATIENCE * 3)).unwrap();
    let response = Message::read(&mut client);
    if response.head.is_empty() {
        "closed".into()
    } else {
        format!("{} {}", response.subject(), response.text())
    }
}
