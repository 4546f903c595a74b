//! The functions that take a regular expression.

use std::ops::Range;
use std::rc::Rc;

use jaq_core::native::{Fun, bome};
use jaq_core::{Bind, ValX};

use super::pattern::{Groups, Pattern};
use super::{Call, Data, Outputs, function, higher_order, many};
use crate::value::{Map, Result, Text, Value};

pub(super) fn all() -> Vec<Fun<Data>> {
    vec![
        function("test", 2, |call| bome(search(call, false).and_then(|search| search.test()))),
        function("match", 2, |call| many(search(call, false).and_then(|search| search.descriptions()))),
        function("capture", 2, |call| each_match(search(call, false), Search::named_groups)),
        function("scan", 2, |call| each_match(search(call, true), Search::strings)),
        function("split", 2, |call| bome(search(call, true).and_then(|search| search.split()))),
        higher_order("sub", &[Bind::Var(()), Bind::Fun(()), Bind::Var(())], |call| match substitute(call) {
            Ok(outputs) => many(Ok(outputs)),
            Err(exception) => jaq_core::box_iter::box_once(Err(exception)),
        }),
    ]
}

/// A pattern, and the text that it is tried on.
struct Search {
    text: Text,
    pattern: Rc<Pattern>,
    is_global: bool,
    skips_empty: bool,
}

fn search((mut context, input): Call, is_global: bool) -> Result<Search> {
    let flags = context.pop_var();
    Search::new(&input, &context.pop_var(), &flags, is_global)
}

fn each_match<'a>(search: Result<Search>, output: fn(&Search, &Groups) -> Value) -> Outputs<'a> {
    many(search.and_then(|search| search.matches().map(|found| Ok(output(&search, &found?.1))).collect()))
}

/// Has one output for each that the replacement has.
fn substitute<'a>((mut context, input): Call<'a>) -> ValX<'a, Vec<Value>, Value> {
    let flags = context.pop_var();
    let (replacement, scope) = context.pop_fun();
    let search = Search::new(&input, &context.pop_var(), &flags, false)?;
    let mut outputs = Vec::new();
    let mut end = 0;
    for found in search.matches() {
        let (whole, groups) = found?;
        for (index, new) in replacement.run((scope.clone(), search.named_groups(&groups))).enumerate() {
            outputs.resize(outputs.len().max(index + 1), Value::Null);
            let before = std::mem::take(&mut outputs[index]) + search.string(end..whole.start);
            outputs[index] = (before? + new?)?;
        }
        end = whole.end;
    }
    if outputs.is_empty() {
        return Ok(vec![input]);
    }
    outputs.into_iter().map(|output| Ok((output + search.string(end..search.text.len()))?)).collect()
}

impl Search {
    fn new(input: &Value, pattern: &Value, flags: &Value, is_global: bool) -> Result<Self> {
        let (pattern, flags) = match pattern {
            Value::Array(both) if !both.is_empty() => (&both[0], both.get(1).unwrap_or(flags)),
            _ => (pattern, flags),
        };
        let flags: &str = if matches!(flags, Value::Null) { "" } else { flags.text()? };
        let text = input.text()?.clone();
        Ok(Self {
            pattern: Pattern::for_text(pattern.text()?, flags, &text)?,
            text,
            is_global: is_global || flags.contains('g'),
            skips_empty: flags.contains('n'),
        })
    }

    /// Each match and its groups. As in jq, an empty match may come right after another match.
    fn matches(&self) -> impl Iterator<Item = Result<(Range<usize>, Groups)>> {
        let mut start = Some(0);
        let all = std::iter::from_fn(move || {
            let found = self.pattern.find_at(&self.text, start.take()?).transpose()?;
            Some(found.map(|groups| {
                let whole = groups[0].clone().unwrap_or_default();
                let next = self.text[whole.end..].chars().next();
                start = if whole.is_empty() {
                    next.map(|next| whole.end + next.len_utf8())
                } else {
                    Some(whole.end)
                };
                (whole, groups)
            }))
        });
        let kept = all
            .filter(|found| !(self.skips_empty && found.as_ref().is_ok_and(|(whole, _)| whole.is_empty())));
        kept.take(if self.is_global { usize::MAX } else { 1 })
    }

    fn string(&self, bytes: Range<usize>) -> Value {
        self.text.slice(bytes).into()
    }

    fn group_string(&self, group: &Option<Range<usize>>) -> Value {
        group.clone().map_or(Value::Null, |bytes| self.string(bytes))
    }

    fn test(&self) -> Result {
        if self.skips_empty {
            return Ok(self.matches().next().transpose()?.is_some().into());
        }
        self.pattern.is_match(&self.text).map(Value::from)
    }

    fn named_groups(&self, groups: &Groups) -> Value {
        let named = self.pattern.names.iter().zip(groups);
        Map::from_iter(
            named.filter_map(|(name, group)| Some((name.clone()?.into(), self.group_string(group)))),
        )
        .into()
    }

    /// The strings of the groups, or that of the match if there are none.
    fn strings(&self, groups: &Groups) -> Value {
        match &groups[..] {
            [whole] => self.group_string(whole),
            _ => groups.iter().skip(1).map(|group| self.group_string(group)).collect(),
        }
    }

    fn split(&self) -> Result {
        let mut parts = Vec::new();
        let mut end = 0;
        for found in self.matches() {
            let (whole, _) = found?;
            parts.push(self.string(end..whole.start));
            end = whole.end;
        }
        parts.push(self.string(end..self.text.len()));
        Ok(parts.into())
    }

    /// What `match` gives.
    fn descriptions(&self) -> Result<Vec<Value>> {
        let count = |bytes: Range<usize>| bytecount::num_chars(&self.text.as_bytes()[bytes]);
        // Characters are counted from the place that was last described, which keeps this linear.
        let mut known_byte = 0;
        let mut known_offset = 0;
        let mut describe = |group: Option<Range<usize>>, last: (&'static str, Value)| {
            let offset = group.as_ref().map_or(Value::from(-1_isize), |bytes| {
                known_offset += count(known_byte.min(bytes.start)..bytes.start);
                known_offset -= count(bytes.start..known_byte.max(bytes.start));
                known_byte = bytes.start;
                known_offset.into()
            });
            let string = self.group_string(&group);
            Value::object([
                ("offset", offset),
                ("length", group.map_or(0, count).into()),
                ("string", string),
                last,
            ])
        };
        let descriptions = self.matches().map(|found| {
            let (whole, groups) = found?;
            let captures = groups.into_iter().zip(&self.pattern.names).skip(1).map(|(group, name)| {
                // In an empty match, jq has every group match too.
                let group = group.or_else(|| whole.is_empty().then(|| whole.clone()));
                describe(group, ("name", name.clone().map_or(Value::Null, Value::from)))
            });
            let captures = captures.collect();
            Ok(describe(Some(whole), ("captures", captures)))
        });
        descriptions.collect()
    }
}
