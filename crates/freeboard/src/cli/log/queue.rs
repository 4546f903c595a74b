//! A bounded queue in front of stderr, so that a reader who has stopped holds up only the writer's thread.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, Once};
use std::time::Duration;

use freeboard_util::sync::{lock, wait_while};

/// Lines beyond these are dropped.
const MAX_LINES: usize = 20_000;
/// A reader that takes no line for this long is given up on.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(300);

/// The first line is the one being written.
static LINES: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());
static CHANGED: Condvar = Condvar::new();
static IS_PAUSED: AtomicBool = AtomicBool::new(false);

/// Queues `line`. The first call starts the writer's thread.
pub(super) fn push(line: String) {
    static WRITER: Once = Once::new();
    WRITER.call_once(|| {
        std::thread::Builder::new().spawn(write_lines).ok();
    });
    let mut lines = lock(&LINES);
    if lines.len() < MAX_LINES {
        lines.push_back(line);
    }
    CHANGED.notify_all();
}

/// While it is paused, lines stay in the queue.
pub(super) fn pause(is_paused: bool) {
    let _lines = lock(&LINES);
    IS_PAUSED.store(is_paused, Ordering::Relaxed);
    CHANGED.notify_all();
}

/// Waits until the queue is empty, or has stopped shrinking.
pub(super) fn flush() {
    let mut lines = lock(&LINES);
    while let len @ 1.. = lines.len() {
        match CHANGED.wait_timeout_while(lines, FLUSH_TIMEOUT, |lines| lines.len() >= len) {
            Ok((rest, waited)) if !waited.timed_out() => lines = rest,
            _ => return,
        }
    }
}

fn write_lines() {
    loop {
        let line = std::mem::take(
            &mut wait_while(&LINES, &CHANGED, |lines| lines.is_empty() || IS_PAUSED.load(Ordering::Relaxed))
                [0],
        );
        io::stderr().write_all(line.as_bytes()).ok();
        lock(&LINES).pop_front();
        CHANGED.notify_all();
    }
}
