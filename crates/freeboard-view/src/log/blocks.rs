//! Values the lines around a problem, so that it is shown as the block that explains it.
//!
//! A line's value starts from the problem's weight and decays with distance: slowly while the layout says that the
//! lines belong together, and quickly once it does not.

use std::collections::BTreeMap;

use super::layout;
use super::mark::{Judgement, Mark, judge};
use super::rank::Ranked;
use super::scan::{MAX_REPORT_LINES, Scan};
use super::words::{MAX_JUDGED_LEN, words};
use crate::text::{Line, head, line_breaks, line_start};

/// No walk from one line passes more lines than this, blank ones included.
const MAX_WALK: usize = 2000;
/// How far above a failed test its start is looked for.
const MAX_BYTES_TO_START: usize = 256 << 10;

/// What is left of the value from one line to the next, by what the next is. These were tuned on labelled CI logs.
const DIFF_DECAY: f32 = 0.985;
const MESSAGE_DECAY: f32 = 0.96;
const INDENTED_DECAY: f32 = 0.96;
const REPORT_DECAY: f32 = 0.96;
const USER_FRAME_DECAY: f32 = 0.95;
const UNINDENTED_DECAY: f32 = 0.85;
const ABOVE_DECAY: f32 = 0.8;
const AFTER_GAP_DECAY: f32 = 0.75;
const LOG_RECORD_DECAY: f32 = 0.5;
/// The least share of a failed test's weight that one of its messages has.
const MIN_MESSAGE_SHARE: f32 = 0.75;
/// The share that a library's frame has within a block, and in the lines that lead up to the end.
const LIBRARY_FRAME_SHARE: f32 = 0.35;
const LEAD_UP_LIBRARY_FRAME_SHARE: f32 = 0.6;
/// A line whose template is no more frequent than this keeps its whole value.
const NOVEL_FREQUENCY: f32 = 8.0;

/// A line that may be shown.
pub(super) struct Pick<'a> {
    pub(super) line: Line<'a>,
    pub(super) value: f32,
}

/// The lines that have a value so far, by number.
pub(super) struct Picks<'s, 'a> {
    scan: &'s Scan<'a>,
    pub(super) lines: BTreeMap<usize, Pick<'a>>,
    /// A line that is worth less is not shown, however much of the budget is left.
    pub(super) min_value: f32,
}

/// What a walk needs to know of a line.
struct Neighbour<'a> {
    line: Line<'a>,
    judgement: Judgement,
    indent: usize,
    len: usize,
    /// A blank line or a rule lies between it and the line before it in the walk.
    is_after_gap: bool,
    frame: Option<Frame>,
    /// It gives a side of an assertion, or is part of a diff of the two.
    is_detail: bool,
    is_diff: bool,
    /// It leads on to the next line, as a heading does.
    ends_with_colon: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Frame {
    User,
    Library,
}

/// Whether a clean line is blank, or only draws a rule or a margin.
pub(super) fn is_filler(text: &[u8]) -> bool {
    match text.trim_ascii() {
        [] | [b'|' | b'E'] => true,
        text @ [first, _, _, _, ..] => {
            b"-=_*#".contains(first) && text.iter().all(|byte| byte == first || *byte == b' ')
        }
        _ => false,
    }
}

impl<'s, 'a> Picks<'s, 'a> {
    pub(super) fn new(scan: &'s Scan<'a>, min_value: f32) -> Self {
        Self { scan, lines: BTreeMap::new(), min_value }
    }

    pub(super) fn add(&mut self, line: Line<'a>, value: f32) {
        if value >= self.min_value {
            let pick = self.lines.entry(line.number).or_insert(Pick { line, value });
            pick.value = pick.value.max(value);
        }
    }

    /// Adds a problem with the lines below and above it.
    pub(super) fn add_block(&mut self, problem: &Ranked<'_, 'a>) {
        self.add(problem.line, problem.weight);
        let Some(head) = self.walk(std::iter::once(problem.line)).next() else { return };
        let is_test = problem.group.judgement.mark == Mark::FailedTest;
        let has_body = self.add_below(&head, problem.weight, is_test);
        self.add_above(&head, problem.weight, is_test && !has_body);
        self.add_parent(&head, problem.weight);
        if is_test && !has_body {
            self.add_output_of_test(&head, problem.weight);
        }
    }

    /// Adds a line with the few that go on from it.
    pub(super) fn add_with_children(&mut self, line: Line<'a>, value: f32) {
        self.add(line, value);
        let below = self.walk(line.following(self.scan.text)).take_while(|next| !next.is_after_gap);
        let mut value = value * 0.6;
        for next in below.take(4).take_while(|next| next.judgement.mark == Mark::Plain) {
            self.add(next.line, value * self.novelty(&next));
            value *= 0.9;
        }
    }

    /// Returns whether any line below is indented as part of it.
    fn add_below(&mut self, head: &Neighbour<'a>, weight: f32, is_test: bool) -> bool {
        let mut value = weight;
        let mut message_value = weight * 0.97;
        let mut has_body = false;
        let mut is_led_on = head.ends_with_colon;
        let mut frames = FrameRun::default();
        for next in self.walk(head.line.following(self.scan.text)).take(MAX_REPORT_LINES) {
            let mark = next.judgement.mark;
            let is_inside = next.indent > head.indent;
            let is_problem = matches!(mark, Mark::Error | Mark::Warning);
            if mark == Mark::Routine || mark >= Mark::FailedTest || (is_problem && !is_inside && !is_test) {
                break;
            }
            // What comes back to the margin of an indented heading is the next heading.
            if has_body && !is_inside && head.indent > 0 && is_test {
                break;
            }
            has_body |= is_inside;
            if is_test && !next.judgement.is_record && (mark == Mark::Error || next.is_detail) {
                // The message may come long after the name, below the test's source.
                value =
                    if next.is_diff { message_value } else { message_value.max(weight * MIN_MESSAGE_SHARE) };
                message_value *= if next.is_diff { DIFF_DECAY } else { MESSAGE_DECAY };
                if mark == Mark::Error {
                    self.add_above(&next, value, false);
                }
            } else if let Some(share) = frames.share(&next, false) {
                self.add(next.line, value * share);
                continue;
            } else if next.judgement.is_record && !is_inside {
                value *= LOG_RECORD_DECAY;
            } else if is_inside || is_led_on || next.is_detail {
                value *= INDENTED_DECAY;
            } else if is_test {
                value *= REPORT_DECAY;
            } else {
                value *= if next.is_after_gap { AFTER_GAP_DECAY } else { UNINDENTED_DECAY }
                    * self.novelty(&next).sqrt();
            }
            is_led_on = next.ends_with_colon;
            self.add(next.line, value);
            if value < self.min_value && !is_test {
                break;
            }
        }
        has_body
    }

    /// With `holds_message`, the indented lines just above are the failed test's own output.
    fn add_above(&mut self, head: &Neighbour<'a>, weight: f32, mut holds_message: bool) {
        let mut value = weight;
        let mut frames = FrameRun::default();
        let mut lines = self.walk(head.line.preceding(self.scan.text)).take(MAX_REPORT_LINES).peekable();
        while let Some(above) = lines.next() {
            let mark = above.judgement.mark;
            if mark == Mark::Routine || mark >= Mark::FailedTest || value < self.min_value {
                break;
            }
            // An earlier finding has its own block, or is counted in another's.
            if mark == Mark::Error && above.judgement.is_diagnostic && head.judgement.is_diagnostic {
                break;
            }
            holds_message &= above.indent > head.indent;
            // Python has the innermost frame last, with a line of source and one of carets below it.
            let python_frame =
                lines.peek().filter(|frame| frame.frame.is_some() && frame.indent < above.indent);
            if let Some(frame) = python_frame.filter(|_| above.frame.is_none()) {
                self.add(above.line, value * frames.peek(frame));
            } else if let Some(share) = frames.share(&above, true) {
                // Below any other trace, the frames belong to the error above them.
                if !self.scan.cleaner.clean(above.line.bytes).body().trim_ascii_start().starts_with(b"File") {
                    break;
                }
                self.add(above.line, value * share);
            } else if above.len < 200 && above.indent > head.indent && self.is_carets(above.line) {
                continue;
            } else {
                value *= if holds_message { 0.96 } else { ABOVE_DECAY * self.novelty(&above).sqrt() };
                self.add(above.line, value);
            }
        }
    }

    fn is_carets(&self, line: Line) -> bool {
        self.scan.cleaner.clean(line.bytes).body().iter().all(|byte| b" ^~".contains(byte))
    }

    /// Adds the line that an indented problem stands under: its file, its suite, or its test.
    fn add_parent(&mut self, head: &Neighbour<'a>, weight: f32) {
        let mut above =
            self.walk(head.line.preceding(self.scan.text)).take(if head.indent > 0 { 300 } else { 0 });
        if let Some(parent) = above.find(|line| line.indent < head.indent)
            && parent.judgement.mark != Mark::Routine
        {
            self.add(parent.line, weight * 0.98);
        }
    }

    /// Adds what a test printed after it started, where the lines of other tests come between that and its failure.
    fn add_output_of_test(&mut self, head: &Neighbour<'a>, weight: f32) {
        let text = self.scan.text;
        let clean = self.scan.cleaner.clean(head.line.bytes);
        let name = clean
            .body()
            .split(|&byte| byte == b' ')
            .find(|token| words(token).next().is_some_and(|word| !word.is_uppercase() && !word.is_number()));
        let Some(name) = name.filter(|name| name.len() >= 5) else { return };
        let from = head.line.start.saturating_sub(MAX_BYTES_TO_START);
        for at in memchr::memmem::rfind_iter(&text[from..head.line.start], name).take(20) {
            let start = line_start(text, from + at);
            let line = Line::at(text, start, head.line.number - line_breaks(&text[start..head.line.start])).0;
            let clean = self.scan.cleaner.clean(line.bytes);
            if !layout::is_test_start(clean.body()) || !clean.body().ends_with(name) {
                continue;
            }
            let output = self.walk(line.following(text)).take_while(|next| {
                next.judgement.mark != Mark::Routine && next.judgement.mark < Mark::FailedTest
            });
            let mut value = weight;
            for next in Vec::from_iter(output.take(MAX_REPORT_LINES)).into_iter().rev() {
                value *= 0.95;
                self.add(next.line, value);
                self.add(line, value);
            }
        }
    }

    /// Adds the lines up to `last`, back to the line `first`. `reach` is the number of bytes in which their
    /// value falls to a third. A run's last words often say why it ended, in words that no rule knows.
    pub(super) fn add_lead_up(&mut self, last: Line<'a>, first: usize, weight: f32, reach: f32) {
        let mut value = weight;
        // The last few say how far the run got.
        let mut routine_share = 0.45;
        for above in self.walk(std::iter::once(last).chain(last.preceding(self.scan.text))) {
            let is_routine = above.judgement.mark == Mark::Routine;
            let share = match above.frame {
                _ if is_routine => {
                    routine_share *= 0.7;
                    routine_share
                }
                Some(Frame::Library) => LEAD_UP_LIBRARY_FRAME_SHARE,
                _ => self.novelty(&above),
            };
            self.add(above.line, value * share);
            value *= (-(above.len.min(300) as f32 + 10.0) * share.max(0.3) / reach).exp();
            if value < self.min_value || above.line.number <= first {
                break;
            }
        }
    }

    /// 1 for a line unlike others, and less the more lines have its template.
    fn novelty(&self, line: &Neighbour) -> f32 {
        if line.judgement.mark != Mark::Plain || line.is_detail {
            return 1.0;
        }
        let frequency = self.scan.frequency(line.judgement.template) as f32;
        1.0 / (1.0 + 0.3 * (frequency / NOVEL_FREQUENCY).ln().max(0.0))
    }

    /// `lines` without those that are blank.
    fn walk<I: Iterator<Item = Line<'a>>>(
        &self,
        lines: I,
    ) -> impl Iterator<Item = Neighbour<'a>> + use<'a, I> {
        let cleaner = self.scan.cleaner;
        let mut is_after_gap = false;
        lines.take(MAX_WALK).filter_map(move |line| {
            let clean = cleaner.clean(line.bytes);
            let body = head(clean.body(), MAX_JUDGED_LEN);
            if is_filler(body) {
                is_after_gap = true;
                return None;
            }
            let mut judgement = judge(body);
            if clean.starts_step() {
                judgement.mark = Mark::Command;
            }
            let margin = &body[..body.len() - body.trim_ascii_start().len()];
            let frame = match layout::is_frame(body) {
                true if layout::is_library_frame(body) => Some(Frame::Library),
                true => Some(Frame::User),
                false => None,
            };
            Some(Neighbour {
                line,
                judgement,
                indent: margin.len() + 3 * bytecount::count(margin, b'\t'),
                len: body.len(),
                is_after_gap: std::mem::take(&mut is_after_gap),
                frame,
                is_detail: layout::is_assertion_detail(body),
                is_diff: matches!(body.trim_ascii_start(), [b'+' | b'-', ..] | [b'E', b' ', ..]),
                ends_with_colon: body.ends_with(b":"),
            })
        })
    }
}

/// Values the frames of one stack trace: the innermost of the user's own code most.
#[derive(Default)]
struct FrameRun {
    seen: i32,
    user_frames: i32,
    /// The frame before, whose source a line that is indented further shows.
    last: Option<(usize, f32)>,
}

impl FrameRun {
    /// The share of the block's value that `line` gets, if it is part of the trace.
    fn share(&mut self, line: &Neighbour, is_upwards: bool) -> Option<f32> {
        let Some(frame) = line.frame else {
            let source = self.last.filter(|&(indent, _)| line.indent > indent && !is_upwards);
            if source.is_none() && !is_upwards {
                *self = Self::default();
            }
            return source.map(|(_, share)| share * 0.95);
        };
        let share = self.peek(line);
        self.seen += 1;
        self.user_frames += i32::from(frame == Frame::User);
        self.last = Some((line.indent, share));
        Some(share)
    }

    fn peek(&self, line: &Neighbour) -> f32 {
        match line.frame {
            Some(Frame::User) => 0.95 * USER_FRAME_DECAY.powi(self.user_frames),
            _ if self.seen == 0 => 0.6,
            _ => LIBRARY_FRAME_SHARE * 0.95f32.powi(self.seen),
        }
    }
}
