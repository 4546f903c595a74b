//! Functions that take the place of jaq's, whose regular expressions know ASCII only and whose JSON is not always
//! JSON.

use std::cell::RefCell;

use bytes::Bytes;
use freeboard_util::text::decode_lossy;
use jaq_core::native::{Filter, Fun, bome, run, v};
use jaq_core::{Cv, Error, RunPtr, ValR};
use jaq_json::Val;
use jaq_std::ValT;
use regex::bytes::{Captures, Regex, RegexBuilder};

use crate::interpreter::Data;
use crate::{lookups, values};

pub(crate) fn all() -> impl Iterator<Item = Fun<Data>> {
    let natives: [Filter<RunPtr<Data>>; 6] = [
        ("_add", v(0), |call| {
            bome(jaq_core::ValT::values(call.1).try_fold(Val::Null, |sum, value| sum + value?))
        }),
        ("_look", v(1), |mut call| {
            lookups::note_lookup(call.0.pop_var().as_isize().unwrap_or(0).cast_unsigned(), &call.1);
            bome(Ok(true.into()))
        }),
        ("tojson", v(0), |call| {
            let mut json = Vec::new();
            values::write(&call.1, &mut json);
            bome(Ok(Val::utf8_str(json)))
        }),
        ("matches", v(2), |call| bome(scan(call, false, true))),
        ("split_matches", v(2), |call| bome(scan(call, true, true))),
        ("split_", v(2), |call| bome(scan(call, true, false))),
    ];
    natives.into_iter().map(run::<Data>)
}

/// The matches, each as an array of its groups, or the text between them, or both: what jaq's definitions of
/// `test`, `sub` and the rest are built on.
fn scan(mut call: Cv<Data>, wants_gaps: bool, wants_matches: bool) -> ValR<Val> {
    let flags = call.0.pop_var();
    let pattern = call.0.pop_var();
    let flags = if flags == Val::Null { &[] } else { flags.try_as_utf8_bytes()? };
    let text = call.1.try_as_utf8_bytes()?;
    with_regex(pattern.try_as_utf8_bytes()?, flags, |regex| {
        let found = regex.captures_iter(text).filter(|found| !(flags.contains(&b'n') && found[0].is_empty()));
        let mut parts = Vec::new();
        let mut end = 0;
        let mut chars_before = 0;
        for found in found.take(if flags.contains(&b'g') { usize::MAX } else { 1 }) {
            let gap = &text[end..found.get_match().start()];
            chars_before += char_count(gap);
            if wants_gaps {
                parts.push(call.1.as_sub_str(gap));
            }
            if wants_matches {
                parts.push(groups(regex, &found, text, chars_before));
            }
            end = found.get_match().end();
            chars_before += char_count(&found[0]);
        }
        if wants_gaps {
            parts.push(call.1.as_sub_str(&text[end..]));
        }
        parts.into_iter().collect()
    })
}

fn groups(regex: &Regex, found: &Captures, text: &[u8], chars_before: usize) -> Val {
    let group = |(index, (group, name)): (usize, (Option<regex::bytes::Match>, Option<&str>))| {
        let (offset, length, string) = group.map_or(((-1isize).into(), 0, Val::Null), |group| {
            let offset = chars_before + char_count(&text[found.get_match().start()..group.start()]);
            (
                offset.into(),
                char_count(group.as_bytes()),
                Val::utf8_str(Bytes::copy_from_slice(group.as_bytes())),
            )
        });
        let name = (index > 0).then(|| ("name", name.map_or(Val::Null, |name| name.to_owned().into())));
        let members =
            [("offset", offset), ("length", length.into()), ("string", string)].into_iter().chain(name);
        Val::obj(members.map(|(key, value)| (Val::utf8_str(key), value)).collect())
    };
    found.iter().zip(regex.capture_names()).enumerate().map(group).collect()
}

fn char_count(text: &[u8]) -> usize {
    bytecount::num_chars(text)
}

/// Compiling takes far longer than matching, and a program uses the same few patterns on every record.
fn with_regex(pattern: &[u8], flags: &[u8], work: impl FnOnce(&Regex) -> Val) -> ValR<Val> {
    const MAX_CACHED: usize = 32;
    thread_local! {
        static COMPILED: RefCell<Vec<(Vec<u8>, Regex)>> = const { RefCell::new(Vec::new()) };
    }
    COMPILED.with_borrow_mut(|compiled| {
        let is_same = |(cached_flags, regex): &&(Vec<u8>, Regex)| {
            cached_flags == flags && regex.as_str().as_bytes() == pattern
        };
        if let Some((_, regex)) = compiled.iter().find(is_same) {
            return Ok(work(regex));
        }
        let regex = compile(&decode_lossy(pattern), flags)?;
        let outcome = work(&regex);
        compiled.truncate(MAX_CACHED);
        compiled.push((flags.into(), regex));
        Ok(outcome)
    })
}

fn compile(pattern: &str, flags: &[u8]) -> Result<Regex, Error<Val>> {
    if let Some(&unknown) = flags.iter().find(|flag| !b"gnimsxlp".contains(flag)) {
        return Err(Error::str(format_args!("{} is not a flag of regular expressions", char::from(unknown))));
    }
    let has = |any: &[u8]| flags.iter().any(|flag| any.contains(flag));
    let mut builder = RegexBuilder::new(pattern);
    builder.case_insensitive(has(b"i")).ignore_whitespace(has(b"x"));
    builder.multi_line(has(b"mp")).dot_matches_new_line(has(b"sp")).build().map_err(|error| {
        let error = error.to_string();
        Error::str(format_args!(
            "bad regular expression: {}",
            error.rsplit("error: ").next().unwrap_or_default()
        ))
    })
}
