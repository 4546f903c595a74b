//! Shows a command's output while it still runs, and leaves enough of the budget for a view.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use freeboard_engine::Policy;
use freeboard_tokens::Budget;
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::text::decode_lossy;
use tempfile::NamedTempFile;

use crate::capture::Streams;
use crate::console;
use crate::failure::Outcome;

/// How long live output waits, so that a command that prints a lot and ends gets only its view.
const LIVE_DELAY: Duration = Duration::from_millis(100);
/// How long a command is silent before it is taken to wait for an answer.
const PROMPT_DELAY: Duration = Duration::from_millis(400);
const MAX_PROMPT_LEN: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Off,
    /// When the command falls silent, for someone at a terminal.
    Prompts,
    Live,
}

pub(super) struct EarlyOutput {
    mode: Mode,
    policy: Policy,
    /// The share of the budget that may still be shown.
    room: f64,
    /// How much of each stream has been shown as it is.
    shown_lens: [usize; 2],
    /// All that has been shown, our own notice included.
    shown: String,
    /// How much of each stream has been dealt with.
    handled_lens: [usize; 2],
    seen_len: usize,
    /// When the output that waits is to be dealt with.
    due: Option<Instant>,
    is_full: bool,
    /// Takes live output that the budget has no room for. It outlasts us only if we are killed.
    overflow: Option<NamedTempFile>,
}

impl EarlyOutput {
    pub(super) fn new(mode: Mode, policy: Policy) -> Self {
        Self {
            mode,
            room: early_share(&policy.budget),
            policy,
            shown_lens: [0; 2],
            shown: String::new(),
            handled_lens: [0; 2],
            seen_len: 0,
            due: None,
            is_full: false,
            overflow: None,
        }
    }

    pub(super) fn shown(&self) -> &str {
        &self.shown
    }

    /// `text`, after a line break if what has been shown lacks one.
    pub(super) fn on_own_line(&self, text: &str) -> String {
        let is_mid_line = !self.shown.is_empty() && !self.shown.ends_with('\n');
        format!("{}{text}", if is_mid_line { "\n" } else { "" })
    }

    pub(super) fn observe(&mut self, streams: &Streams) {
        let len = streams.iter().map(|stream| stream.kept.len()).sum();
        if std::mem::replace(&mut self.seen_len, len) < len {
            self.due = match self.mode {
                Mode::Off => None,
                Mode::Prompts => Some(Instant::now() + PROMPT_DELAY),
                Mode::Live => self.due.or(Some(Instant::now() + LIVE_DELAY)),
            };
        }
        if self.due.take_if(|due| *due <= Instant::now()).is_some() {
            for (index, stream) in streams.iter().enumerate() {
                let start = std::mem::replace(&mut self.handled_lens[index], stream.kept.len());
                self.handle(index, &stream.kept[start..]);
            }
        }
    }

    /// For output that fits its budget: prints what has not been shown yet.
    pub(super) fn print_rest(&self, [stdout, stderr]: &Streams) -> Outcome<()> {
        console::print(&stdout.kept[self.shown_lens[0]..])?;
        io::stderr().write_all(&stderr.kept[self.shown_lens[1]..]).ok();
        Ok(())
    }

    fn handle(&mut self, index: usize, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        if !self.is_full {
            let budget = &self.policy.budget;
            let share =
                if bytes.len() > budget.max_len() { 1.0 } else { budget.share(&[decode_lossy(bytes)]) };
            if share <= self.room || self.policy.is_exempt {
                self.room -= share;
                self.shown_lens[index] += bytes.len();
                return self.show(index, bytes);
            }
            self.is_full = true;
            if self.mode == Mode::Live {
                self.start_overflow();
            }
        }
        if let Some(file) = &mut self.overflow {
            file.write_all(bytes).ok();
        } else if self.mode == Mode::Prompts {
            let last_line = bytes.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
            let prompt = decode_lossy(&last_line[last_line.len().saturating_sub(MAX_PROMPT_LEN)..]);
            if !prompt.is_empty() {
                // Whoever answers it is a person, so it does not count against the budget.
                write_to(index, self.on_own_line(&prompt).as_bytes());
            }
        }
    }

    fn start_overflow(&mut self) {
        let file = || tempfile::Builder::new().prefix("freeboard-run-").tempfile().ok();
        self.overflow = self.policy.is_stored.then(file).flatten();
        let place =
            self.overflow.as_ref().map(|file| format!(" Until then it goes to {}", file.path().display()));
        let notice = format!(
            "{NOTICE_PREFIX}The rest is held back, and follows when the command ends.{}\n",
            place.unwrap_or_default()
        );
        self.show(0, self.on_own_line(&notice).as_bytes());
    }

    fn show(&mut self, index: usize, bytes: &[u8]) {
        write_to(index, bytes);
        if !self.policy.is_exempt {
            self.shown += &decode_lossy(bytes);
        }
    }
}

fn write_to(stream: usize, bytes: &[u8]) {
    if stream == 0 {
        console::print(bytes).ok();
    } else {
        io::stderr().write_all(bytes).ok();
    }
}

/// All but the room of a full view. Of a small budget it is 0.4, or less if the notices would not fit.
fn early_share(budget: &Budget) -> f64 {
    let max_chars = budget.max_chars().min(budget.max_len());
    let all_but =
        |tokens: f64, chars: f64| 1.0 - (tokens / budget.max_tokens() as f64).max(chars / max_chars as f64);
    all_but(2500.0, 8500.0).max(0.4).min(all_but(250.0, 1000.0))
}
