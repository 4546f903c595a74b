//! One line on the terminal that says how far a replay is.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use freeboard_util::format::thousands;

use crate::console;

const INTERVAL: Duration = Duration::from_millis(100);

/// Clears its line when it is dropped.
pub(crate) struct Progress {
    is_shown: bool,
    transcripts: usize,
    current: usize,
    drawn_at: Option<Instant>,
    width: usize,
}

impl Progress {
    pub(crate) fn new(transcripts: usize) -> Self {
        Self { is_shown: io::stderr().is_terminal(), transcripts, current: 0, drawn_at: None, width: 0 }
    }

    pub(crate) fn start(&mut self, index: usize) {
        self.current = index + 1;
        self.draw(String::new);
    }

    pub(crate) fn advance(&mut self, done: usize, requests: usize) {
        self.draw(|| format!(", request {} of {}", thousands(done + 1), thousands(requests)));
    }

    fn draw(&mut self, detail: impl Fn() -> String) {
        if !self.is_shown || self.drawn_at.is_some_and(|time| time.elapsed() < INTERVAL) {
            return;
        }
        let line =
            format!("Transcript {} of {}{}", thousands(self.current), thousands(self.transcripts), detail());
        self.width = self.width.max(line.len());
        console::print_aside(&format!("\r{line:0$}", self.width));
        self.drawn_at = Some(Instant::now());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.width > 0 {
            console::print_aside(&format!("\r{}\r", " ".repeat(self.width)));
        }
    }
}
