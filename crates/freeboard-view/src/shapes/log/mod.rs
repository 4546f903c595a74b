//! Logs, and the output of builds and tests: what went wrong, what is unusual, the start and the end.

mod severity;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use foldhash::fast::FixedState;
use freeboard_util::format::{pluralize, thousands};

use crate::digest::{Digest, Section};
use crate::text::display::{SIGNATURE_LEN, plain, shown, signature};
use crate::text::ends::{self, Repeats};
use crate::text::{Line, head, line_count, numbered};
use crate::{Lines, Query};
use severity::Severity;

pub(super) use severity::{detect, is_timed};

/// Bounds the memory: this many forms of ordinary lines, and of each severity.
const MAX_FORMS: usize = 20_000;
const LINE_LEN: usize = 260;
/// So many of the rarest errors come with the lines that explain them.
const EXPLAINED: usize = 4;

/// Lines that differ only in their numbers.
#[derive(Clone)]
struct Form<'a> {
    first: Line<'a>,
    /// The numbers of the next few, and of the last.
    later: Vec<usize>,
    count: usize,
    /// With where the word that shows it starts.
    severity: Option<(Severity, usize)>,
}

impl Form<'_> {
    fn add(&mut self, numbers: &[usize], count: usize) {
        self.count += count;
        self.later.extend_from_slice(numbers);
        if self.later.len() > 3 {
            self.later.sort_unstable();
            self.later.drain(2..self.later.len() - 1);
        }
    }

    fn written(&self) -> String {
        let mut numbers = Vec::from_iter(self.later.iter().map(usize::to_string));
        if self.count > self.later.len() + 1 {
            numbers.insert(numbers.len().saturating_sub(1), "…".into());
        }
        let others = format!(" (×{}, also at {})", thousands(self.count), numbers.join(", "));
        let others = if self.count > 1 { others.as_str() } else { "" };
        format!("{}{others}: {}", self.first.number, shown(self.first.bytes, LINE_LEN))
    }
}

/// Unless it `is_surely` a log, it is taken for one only if it reports a problem or is drawn for a terminal.
pub(super) fn digest(text: &[u8], is_surely: bool) -> Option<Digest> {
    let (forms, untold) = forms(text);
    let line_count = line_count(text);
    let [errors, warnings, doubts] = Severity::ALL.map(|severity| problems(&forms, severity));
    let is_drawn = || memchr::memmem::find(text, b"\x1b[").is_some() || is_redrawn(text);
    if !is_surely && errors.is_empty() && warnings.is_empty() && !is_drawn() {
        return None;
    }
    let mut ordinary =
        Vec::from_iter(forms.iter().filter(|form| form.severity.is_none() && !form.first.is_blank()));
    ordinary.sort_by_key(|form| form.count);
    // Where most lines are of a few forms, one of its own is news.
    let rare = Vec::from_iter(ordinary.iter().take_while(|form| form.count <= 2));
    let rare = if rare.len() <= 30 && untold[3] == 0 { rare } else { Vec::new() };
    let is_common = |form: &&Form| form.count * 10 >= line_count.max(50);
    // Rarest first, a long list has no room for the problem that matters by its number.
    let usual = [&errors, &warnings]
        .map(|all| all.iter().filter(|form| all.len() > 6 && form.count >= 20).max_by_key(|form| form.count));
    let common = Vec::from_iter(
        usual.into_iter().flatten().chain(ordinary.iter().rev().take(3).copied().filter(is_common)),
    );
    let [start, end] = ends::both(text, 900, Repeats::Folded);
    let rare = Vec::from_iter(rare.into_iter().filter(|form| form.first.number > start.last_position()));
    let end_start = end.last_position();
    let rare = Vec::from_iter(rare.into_iter().filter(|form| form.first.number < end_start));

    let explained = errors.iter().enumerate().map(|(rank, form)| {
        let details = details(text, form.first).take(if rank < EXPLAINED { 4 } else { 0 });
        form.written()
            + &String::from_iter(details.map(|line| format!("\n{}- {}", line.number, shown(line.bytes, 160))))
    });
    let tally = |forms: &[Form], severity: Severity, noun: &str| {
        pluralize(forms.iter().map(|form| form.count).sum::<usize>() + untold[severity as usize], noun)
    };
    let around = errors.iter().chain(&warnings).next().map(|form| {
        let first = form.first.number.saturating_sub(5).max(1);
        let last = line_count.min(form.first.number + 20);
        (
            "Around the rarest".to_owned(),
            Query { lines: Some(Lines { first, last: Some(last) }), ..Query::default() },
        )
    });
    Some(Digest {
        summary: format!(
            "It is a log. By their words, it has {} and {}.\n",
            tally(&errors, Severity::Error, "error line"),
            tally(&warnings, Severity::Warning, "warning line")
        ),
        sections: vec![
            Section::list("errors, rarest first", 3200, explained),
            Section::list("warnings, rarest first", 1500, warnings.iter().map(Form::written)),
            Section::list("other lines that speak of failure", 700, doubts.iter().map(Form::written)),
            Section::list("unusual lines", 700, rare.iter().map(|form| form.written())),
            Section::list("most repeated", 500, common.iter().map(|form| form.written())),
            start,
            end,
        ],
        calls: around.into_iter().collect(),
        text_at: None,
    })
}

/// A remark with the rarest errors in `text`, for the views of other shapes. `first` is the number of its first line.
pub(super) fn rarest_errors(text: &[u8], first: usize) -> String {
    let errors = problems(&forms(text).0, Severity::Error);
    let line = |form: &Form| {
        format!(
            "{} (×{}): {}\n",
            form.first.number + first - 1,
            thousands(form.count),
            shown(form.first.bytes, LINE_LEN)
        )
    };
    let lines = String::from_iter(errors.iter().take(3).map(line));
    if lines.is_empty() { lines } else { format!("The rarest lines that report errors:\n{lines}") }
}

/// In the order of their first lines. Also, by severity and then for the rest, how many lines found no room.
fn forms(text: &[u8]) -> (Vec<Form<'_>>, [usize; 4]) {
    let mut forms = Vec::<Form>::new();
    let mut known = HashMap::<u64, usize, FixedState>::default();
    let mut kept = [0; 4];
    let mut untold = [0; 4];
    for line in numbered(text) {
        let bytes = plain(line.bytes);
        let own = signature(&bytes);
        if let Some(&index) = known.get(&own) {
            forms[index].add(&[line.number], 1);
            continue;
        }
        let severity = severity::of(head(&bytes, SIGNATURE_LEN));
        let class = severity.map_or(3, |(severity, _)| severity as usize);
        // A flood of problems that all differ must not keep out one of a new kind.
        let key = severity.filter(|_| kept[class] >= MAX_FORMS).map_or(own, |(_, at)| !gist(&bytes[at..]));
        match known.entry(key) {
            Entry::Occupied(same) => forms[*same.get()].add(&[line.number], 1),
            Entry::Vacant(free) if kept[class] < MAX_FORMS * if severity.is_some() { 2 } else { 1 } => {
                kept[class] += 1;
                free.insert(forms.len());
                forms.push(Form { first: line, later: Vec::new(), count: 1, severity });
            }
            Entry::Vacant(_) => untold[class] += 1,
        }
    }
    (forms, untold)
}

/// The distinct problems of one severity, the rarest first. One message from many places is one problem.
fn problems<'a>(forms: &[Form<'a>], wanted: Severity) -> Vec<Form<'a>> {
    let mut merged = Vec::<(u64, Form)>::new();
    let mut by_message = HashMap::new();
    let mut kinds = HashMap::<u64, usize>::new();
    for form in forms {
        let Some((_, at)) = form.severity.filter(|(severity, _)| *severity == wanted) else { continue };
        let line = plain(form.first.bytes);
        let has_own_words = line[at..].split(|&byte| byte == b' ').nth(4).is_some();
        let index = *by_message
            .entry(signature(if has_own_words { &line[at..] } else { &line }))
            .or_insert(merged.len());
        *kinds.entry(gist(&line[at..])).or_default() += form.count;
        match merged.get_mut(index) {
            Some((_, same)) => same.add(&[&[form.first.number], &form.later[..]].concat(), form.count),
            None => merged.push((gist(&line[at..]), form.clone())),
        }
    }
    // Among equals, one that starts unlike the others is the rarer.
    merged.sort_by_key(|(gist, form)| (form.count, kinds[gist]));
    // The first of each kind comes before the second of any.
    let mut seen = HashMap::<u64, usize>::new();
    let mut ranked = Vec::from_iter(merged.into_iter().map(|(gist, form)| {
        let earlier = seen.entry(gist).or_default();
        *earlier += 1;
        (*earlier > 5, form)
    }));
    ranked.sort_by_key(|(is_more_of_the_same, _)| *is_more_of_the_same);
    ranked.into_iter().map(|(_, form)| form).collect()
}

/// The signature of a message's first few words.
fn gist(message: &[u8]) -> u64 {
    signature(&message[..memchr::memchr_iter(b' ', message).nth(2).unwrap_or(message.len())])
}

/// The indented lines after an error: its place, its values, the top of its stack.
fn details<'a>(text: &'a [u8], error: Line<'a>) -> impl Iterator<Item = Line<'a>> {
    let margin = |line: &Line| plain(line.bytes).iter().take_while(|byte| byte.is_ascii_whitespace()).count();
    let own = margin(&error);
    let is_continued = plain(error.bytes).ends_with(b":");
    let after = error.following(text).take(8).filter(|line| !line.is_blank());
    after.take_while(move |line| margin(line) > own || (is_continued && line.number == error.number + 1))
}

/// Whether a progress bar has gone back to the start of its line.
fn is_redrawn(text: &[u8]) -> bool {
    text.contains(&b'\n')
        && memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n')).nth(10).is_some()
}
