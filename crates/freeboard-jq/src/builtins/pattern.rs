//! Compiles regular expressions in the dialect of Oniguruma, which jq uses.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use crate::value::{Error, Result};

/// Where each group matched, in bytes. The first is the whole match.
pub(super) type Groups = Vec<Option<Range<usize>>>;

/// Oniguruma's POSIX classes go beyond ASCII.
const CLASSES: [(&str, &str); 9] = [
    ("alpha", r"\p{Alphabetic}"),
    ("alnum", r"\p{Alphabetic}\d"),
    ("upper", r"\p{Uppercase}"),
    ("lower", r"\p{Lowercase}"),
    ("digit", r"\d"),
    ("space", r"\s"),
    ("word", r"\w"),
    ("blank", r"\p{Zs}\t"),
    ("punct", r"\p{P}[:punct:]"),
];

pub(super) struct Pattern {
    engine: Engine,
    /// The name of each group.
    pub(super) names: Vec<Option<String>>,
}

enum Engine {
    Linear(regex::Regex),
    /// Only for what the other lacks, such as look-around and back-references.
    Backtracking(fancy_regex::Regex),
}

impl Pattern {
    /// The pattern as it applies to `text`. Compiling takes far longer than matching, and a program uses the same
    /// few patterns on every record, so they are kept.
    pub(super) fn for_text(source: &str, flags: &str, text: &str) -> Result<Rc<Self>> {
        const MAX_CACHED: usize = 32;
        type Key = (String, String, bool);
        thread_local! {
            static COMPILED: RefCell<Vec<(Key, Rc<Pattern>)>> = const { RefCell::new(Vec::new()) };
        }
        let has_final_newline = text.ends_with('\n') && source.contains('$');
        COMPILED.with_borrow_mut(|compiled| {
            let is_same = |key: &Key| (&*key.0, &*key.1, key.2) == (source, flags, has_final_newline);
            if let Some((_, pattern)) = compiled.iter().find(|(key, _)| is_same(key)) {
                return Ok(Rc::clone(pattern));
            }
            let pattern = Rc::new(Self::compile(source, flags, has_final_newline)?);
            compiled.truncate(MAX_CACHED);
            compiled.push(((source.into(), flags.into(), has_final_newline), Rc::clone(&pattern)));
            Ok(pattern)
        })
    }

    fn compile(source: &str, flags: &str, has_final_newline: bool) -> Result<Self> {
        if let Some(unknown) = flags.chars().find(|flag| !"gnimsxlp".contains(*flag)) {
            return Err(Error::str(format_args!("{unknown} is not a flag of regular expressions")));
        }
        let inline = flags.chars().map(|flag| if flag == 'p' { 's' } else { flag });
        let inline = inline.filter(|flag| "imsx".contains(*flag)).map(|flag| format!("(?{flag})"));
        let source = String::from_iter(inline) + source;
        let source = translate(&source, has_final_newline && !is_multi_line(&source));
        let owned = |name: Option<&str>| name.map(String::from);
        if let Ok(regex) = regex::Regex::new(&source) {
            return Ok(Self {
                names: regex.capture_names().map(owned).collect(),
                engine: Engine::Linear(regex),
            });
        }
        // The child's own limit on time stops a search that explodes.
        let regex =
            fancy_regex::RegexBuilder::new(&source).backtrack_limit(usize::MAX).build().map_err(bad)?;
        Ok(Self { names: regex.capture_names().map(owned).collect(), engine: Engine::Backtracking(regex) })
    }

    pub(super) fn is_match(&self, text: &str) -> Result<bool> {
        match &self.engine {
            Engine::Linear(regex) => Ok(regex.is_match(text)),
            Engine::Backtracking(regex) => regex.is_match(text).map_err(bad),
        }
    }

    /// The first match at or after `start`.
    pub(super) fn find_at(&self, text: &str, start: usize) -> Result<Option<Groups>> {
        Ok(match &self.engine {
            Engine::Linear(regex) if self.names.len() == 1 => {
                regex.find_at(text, start).map(|found| vec![Some(found.range())])
            }
            Engine::Linear(regex) => regex
                .captures_at(text, start)
                .map(|found| found.iter().map(|group| Some(group?.range())).collect()),
            Engine::Backtracking(regex) => regex
                .captures_from_pos(text, start)
                .map_err(bad)?
                .map(|found| found.iter().map(|group| Some(group?.range())).collect()),
        })
    }
}

fn bad(error: fancy_regex::Error) -> Error {
    Error::str(format_args!("bad regular expression: {error}"))
}

fn is_multi_line(source: &str) -> bool {
    let sets_flag = |group: &str| group.chars().take_while(char::is_ascii_lowercase).any(|flag| flag == 'm');
    source.split("(?").skip(1).any(sets_flag)
}

/// Respells what means something else to Rust's engines. `$` also matches before a final newline, which takes the
/// slower engine, and so is spelt out only for a text that has one.
fn translate(source: &str, has_final_newline: bool) -> String {
    let mut translated = String::new();
    let mut class_depth = 0_usize;
    let mut rest = source;
    while let Some(character) = take_char(&mut rest) {
        match character {
            '\\' => match take_char(&mut rest) {
                Some('<') => translated.push_str(r"\x3c"),
                Some('>') => translated.push_str(r"\x3e"),
                escaped => translated.extend(['\\'].into_iter().chain(escaped)),
            },
            '$' if has_final_newline && class_depth == 0 => translated.push_str(r"(?=\n?\z)"),
            '[' if class_depth > 0
                && let Some((class, after)) = posix_class(rest) =>
            {
                translated.push_str(&class);
                rest = after;
            }
            '[' => {
                class_depth += 1;
                // A bracket that comes first in a class does not close it.
                let start = ["]", "^]"].into_iter().find(|start| rest.starts_with(start)).unwrap_or_default();
                translated.extend(["[", start]);
                rest = &rest[start.len()..];
            }
            _ => {
                class_depth = class_depth.saturating_sub((character == ']').into());
                translated.push(character);
            }
        }
    }
    translated
}

fn take_char(text: &mut &str) -> Option<char> {
    let character = text.chars().next()?;
    *text = &text[character.len_utf8()..];
    Some(character)
}

/// Reads `:alpha:]` or `:^alpha:]`, and gives the class that it stands for and what follows.
fn posix_class(source: &str) -> Option<(String, &str)> {
    let (name, rest) = source.strip_prefix(':')?.split_once(":]")?;
    let (negation, name) = name.split_at(name.starts_with('^').into());
    let (_, members) = CLASSES.iter().find(|(known, _)| *known == name)?;
    Some((format!("[{negation}{members}]"), rest))
}
