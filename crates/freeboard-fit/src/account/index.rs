//! An index of the work that has been removed, made without a model.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use freeboard_json::{Json, Token, tokens, unescape};
use freeboard_util::format::truncate;
use freeboard_util::text::{decode_lossy, into_text};

use super::names::names;
use crate::activity::{Activity, has_failed, without_cd};
use crate::conversation::{Piece, PieceKind, Role};
use crate::cut::{Cut, Fate};
use crate::estimator::TokenEstimator;
use crate::notices::NoticeWriter;

/// Only so much of what was removed is read, the newest first, and only so much of each result.
const MAX_SCANNED_LEN: usize = 2 << 20;
const MAX_RESULT_LEN: usize = 64 << 10;
const MAX_COMMANDS: usize = 12;
const MAX_COMMAND_LEN: usize = 80;

/// Each list has the newest first.
#[derive(Default)]
pub(super) struct Index {
    changed: Vec<String>,
    read: Vec<String>,
    /// Each with its outcome.
    commands: Vec<String>,
    /// The names that the assistant wrote, and that the request no longer has.
    used: Vec<String>,
    /// Those that only results had, the most widespread first.
    seen: Vec<String>,
}

impl Index {
    pub(super) fn of(notices: &NoticeWriter, cut: &Cut) -> Self {
        let conversation = notices.conversation;
        let mut known = HashSet::new();
        let mut removed = Vec::new();
        for (position, piece) in conversation.all_pieces().filter(|(_, piece)| !piece.is_hidden) {
            match cut.fate(conversation, position, piece) {
                Fate::Kept => known.extend(names(&words_of(piece)).map(String::from)),
                fate if notices.settings.may_store(piece) => {
                    removed.push((position, piece, fate == Fate::Dropped))
                }
                _ => {}
            }
        }
        let mut index = Self::default();
        let mut activities = HashSet::new();
        let mut in_results = HashMap::<String, (usize, usize)>::new();
        let mut scanned = 0;
        for (position, piece, is_dropped) in removed.into_iter().rev() {
            let words = words_of(piece);
            if let PieceKind::Result(result) = &piece.kind {
                let activity = Activity::of(&result.call);
                if is_dropped && (matches!(activity, Activity::Command(_)) || !has_failed(piece)) {
                    let outcome = || notices.gists.of(position, result);
                    index.add(activity, outcome, &mut activities);
                }
                let mut in_this = HashSet::new();
                for name in names(&words[..words.floor_char_boundary(MAX_RESULT_LEN)])
                    .filter(|name| in_this.insert(*name))
                {
                    let order = in_results.len();
                    in_results.entry(name.into()).or_insert((0, order)).0 += 1;
                }
            } else if conversation.items[position.0].role == Role::Assistant {
                index.used.extend(names(&words).filter(|&name| known.insert(name.into())).map(String::from));
            }
            scanned += words.len().min(MAX_RESULT_LEN);
            if scanned > MAX_SCANNED_LEN {
                break;
            }
        }
        let mut seen = Vec::from_iter(in_results.into_iter().filter(|(name, _)| !known.contains(name)));
        seen.sort_by_key(|(_, (results, order))| (std::cmp::Reverse(*results), *order));
        index.seen = seen.into_iter().map(|(name, _)| name).collect();
        index
    }

    fn add(&mut self, activity: Activity, outcome: impl Fn() -> Option<String>, known: &mut HashSet<String>) {
        let one_line = |text: &str, max_len| {
            truncate(&Vec::from_iter(text.split_whitespace()).join(" "), max_len).into_owned()
        };
        match activity {
            Activity::Change(paths) => {
                for path in paths.iter().map(|path| one_line(path, 200)) {
                    if known.insert(format!("changed {path}")) {
                        self.changed.push(path);
                    }
                }
            }
            Activity::Read(path) if known.insert(format!("read {path}")) => {
                self.read.push(one_line(&path, 200))
            }
            Activity::Command(command)
                if self.commands.len() < MAX_COMMANDS && known.insert(command.clone()) =>
            {
                let outcome = outcome().unwrap_or("no output".into());
                self.commands
                    .push(format!("{} → {outcome}", one_line(without_cd(&command), MAX_COMMAND_LEN)));
            }
            _ => {}
        }
    }

    /// A name that a search of the transcript is sure to find.
    pub(super) fn example_name(&self) -> Option<&str> {
        self.used.iter().chain(&self.seen).map(String::as_str).find(|name| name.len() <= 40)
    }

    /// Its lines, each after a line break, in at most `max_tokens`. Each list may fill that up to its share.
    pub(super) fn lines(&self, max_tokens: usize, estimator: &TokenEstimator) -> String {
        let lists = [
            ("\nFiles changed:", " ", &self.changed, 0.15),
            ("\nFiles read:", " ", &self.read, 0.25),
            ("\nCommands:", "\n$ ", &self.commands, 0.35),
            ("\nNames used:", " ", &self.used, 0.9),
            ("\nNames in results:", " ", &self.seen, 1.0),
        ];
        let mut text = String::new();
        let mut tokens = 0;
        let mut listed = HashSet::new();
        for (title, separator, entries, share) in lists {
            let mut opening = title;
            for entry in entries {
                if listed.contains(entry.as_str()) {
                    continue;
                }
                let addition = format!("{opening}{separator}{entry}");
                let cost = estimator.text(&addition);
                if (tokens + cost) as f64 > max_tokens as f64 * share {
                    break;
                }
                tokens += cost;
                text += &addition;
                opening = "";
                listed.extend(names(entry));
            }
        }
        text
    }
}

/// The text of a piece, or the strings among a call's arguments.
fn words_of(piece: &Piece) -> String {
    match &piece.kind {
        PieceKind::Text(_) | PieceKind::Result(_) => into_text(piece.content()).into(),
        PieceKind::Call(call) => {
            let arguments = call.arguments();
            if Json::parse(&arguments).is_err() {
                return decode_lossy(&arguments).into();
            }
            let mut strings = Vec::new();
            for token in tokens(&arguments) {
                match token {
                    Token::String(escaped) => strings.push(into_text(unescape(escaped))),
                    Token::Punctuation(b':') => drop(strings.pop()),
                    _ => {}
                }
            }
            strings.join("\n")
        }
        _ => String::new(),
    }
}
