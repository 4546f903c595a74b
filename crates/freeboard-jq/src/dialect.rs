//! Rewrites a parsed program where jaq's syntax acts otherwise than jq's, and so that each key it reads is watched.
//!
//! The functions whose names start with `_` are in `builtins`.

use std::mem::take;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Pattern, Term};
use jaq_core::ops::Math;
use jaq_core::path::{Opt, Part, Path};

use crate::lookups;
use crate::syntax::{ALTERNATIVE, REMAINDER};

pub(crate) type Program = Term<&'static str>;

pub(crate) fn rewrite(term: &mut Program) {
    visit(term, true);
}

/// `is_read` is false where a key may well be absent: left of an assignment, or under a `?`.
fn visit(term: &mut Program, is_read: bool) {
    let inner = |term: &mut Program| visit(term, is_read);
    match term {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) => {}
        Term::Str(format, parts) => {
            let mut generators = 0;
            for part in parts.iter_mut() {
                if let StrPart::Term(part) = part {
                    generators += usize::from(!is_single(part));
                    inner(part);
                }
            }
            if generators > 1 {
                let parts = take(parts).into_iter().map(|part| Term::Str(*format, vec![part]));
                let sum = parts.reduce(|left, right| right_first(left, BinaryOp::Math(Math::Add), right));
                *term = sum.unwrap_or_default();
            }
        }
        Term::Arr(None) => {}
        Term::Arr(Some(items)) => inner(items),
        Term::Obj(members) => *term = rewrite_object(take(members), is_read),
        Term::Neg(operand) | Term::Label(_, operand) => inner(operand),
        Term::BinOp(left, operator, right) => {
            *term = rewrite_operation(take(left), operator.clone(), take(right), is_read);
        }
        Term::Fold(_, _, Pattern::Obj(entries), _) if are_alternatives(entries) => {
            *term = fail("?// cannot be used in reduce or foreach");
        }
        Term::Fold(_, source, _, steps) => {
            let has_single_update = steps.get(1).is_none_or(is_single);
            inner(source);
            steps.iter_mut().for_each(inner);
            if !has_single_update {
                keep_last_state(term);
            }
        }
        Term::TryCatch(tried, handler) => {
            visit(tried, false);
            if let Some(handler) = handler {
                inner(handler);
            }
        }
        Term::IfThenElse(branches, otherwise) => {
            for (condition, then) in branches {
                inner(condition);
                inner(then);
            }
            if let Some(otherwise) = otherwise {
                inner(otherwise);
            }
        }
        Term::Def(definitions, body) => {
            for definition in definitions {
                inner(&mut definition.body);
            }
            inner(body);
        }
        Term::Call(_, arguments) => {
            for argument in arguments {
                inner(argument);
            }
        }
        Term::Path(base, path) => {
            inner(base);
            let base = take(&mut **base);
            *term = take(&mut path.0).into_iter().fold(base, |base, step| add_step(base, step, is_read));
        }
    }
}

fn rewrite_object(mut members: Vec<(Program, Option<Program>)>, is_read: bool) -> Program {
    let mut has_single_parts = true;
    for (key, value) in &mut members {
        match (&*key, &value) {
            (Term::Num(_), _) => return fail("Object keys must be strings"),
            (_, None) if literal(key).is_some() => {
                *value = Some(Term::Path(Box::default(), Path::from(Part::Index(key.clone()))));
            }
            _ => {}
        }
        has_single_parts &= is_single(key) && value.as_ref().is_some_and(is_single);
        [key].into_iter().chain(value).for_each(|part| visit(part, is_read));
    }
    if !has_single_parts || members.len() < 2 {
        return Term::Obj(members);
    }
    // jaq would build an object for each member, and add them up.
    let parts = members.into_iter().flat_map(|(key, value)| [key, value.unwrap_or_default()]);
    let parts = parts.rev().reduce(|rest, part| operation(part, BinaryOp::Comma, rest));
    pipe(Term::Arr(parts.map(Box::new)), call("_object", []))
}

fn rewrite_operation(
    mut left: Program,
    mut operator: BinaryOp<&'static str>,
    mut right: Program,
    is_read: bool,
) -> Program {
    if let Term::BinOp(dividend, _, marker) = &mut left
        && matches!(**marker, Term::Num(REMAINDER))
    {
        left = take(dividend);
        operator = BinaryOp::Math(Math::Rem);
    }
    let assigns = matches!(
        operator,
        BinaryOp::Assign | BinaryOp::Update | BinaryOp::UpdateMath(_) | BinaryOp::UpdateAlt
    );
    let order_matters =
        matches!(operator, BinaryOp::Math(_) | BinaryOp::Cmp(_)) && !is_single(&right) && !is_single(&left);
    visit(&mut left, is_read && !assigns);
    visit(&mut right, is_read);
    let function = match operator {
        BinaryOp::Update => "_update",
        BinaryOp::Assign => "_assign",
        BinaryOp::UpdateAlt => "_assign_default",
        BinaryOp::UpdateMath(Math::Add) => "_assign_sum",
        BinaryOp::UpdateMath(Math::Sub) => "_assign_difference",
        BinaryOp::UpdateMath(Math::Mul) => "_assign_product",
        BinaryOp::UpdateMath(Math::Div) => "_assign_quotient",
        BinaryOp::UpdateMath(Math::Rem) => "_assign_remainder",
        BinaryOp::Pipe(Some(Pattern::Obj(entries))) if are_alternatives(&entries) => {
            return try_patterns(left, entries.into_iter().map(|(_, pattern)| pattern).collect(), &right);
        }
        _ if order_matters => return right_first(left, operator, right),
        _ => return operation(left, operator, right),
    };
    call(function, [left, right])
}

/// jq's outer loop is over the right operand, and jaq's over the left.
fn right_first(left: Program, operator: BinaryOp<&'static str>, right: Program) -> Program {
    const RIGHT: &str = "$!right";
    bind(right, Pattern::Var(RIGHT), operation(left, operator, Term::Var(RIGHT)))
}

fn are_alternatives(entries: &[(Program, Pattern<&'static str>)]) -> bool {
    matches!(entries, [(Term::Num(ALTERNATIVE), _), ..])
}

/// `source as first ?// second | body`: after an error the next pattern is tried, and a variable that it lacks is null.
fn try_patterns(source: Program, patterns: Vec<Pattern<&'static str>>, body: &Program) -> Program {
    const INPUT: &str = "$!input";
    const SOURCE: &str = "$!source";
    let names = Vec::from_iter(patterns.iter().flat_map(variables));
    let attempts = patterns.into_iter().map(|pattern| bind(Term::Var(SOURCE), pattern, body.clone()));
    let attempts = attempts
        .rev()
        .reduce(|later, attempt| Term::TryCatch(attempt.into(), Some(pipe(Term::Var(INPUT), later).into())));
    let with_nulls = names
        .into_iter()
        .fold(attempts.unwrap_or_default(), |body, name| bind(call("null", []), Pattern::Var(name), body));
    bind(Term::Id, Pattern::Var(INPUT), bind(source, Pattern::Var(SOURCE), with_nulls))
}

fn variables(pattern: &Pattern<&'static str>) -> Vec<&'static str> {
    match pattern {
        Pattern::Var(name) => vec![name],
        Pattern::Arr(items) => items.iter().flat_map(variables).collect(),
        Pattern::Obj(entries) => entries.iter().flat_map(|(_, pattern)| variables(pattern)).collect(),
    }
}

/// In jq, `reduce` and `foreach` go on from the last output of their update, or from null if it has none. jaq goes on
/// from each. So the state becomes the array of those outputs.
fn keep_last_state(fold: &mut Program) {
    let Term::Fold(keyword, _, _, steps) = fold else { return };
    let [start, update, extract @ ..] = &mut steps[..] else { return };
    let collect = |term: Program| Term::Arr(Some(term.into()));
    let step = |part| Term::Path(Box::default(), Path::from(part));
    let last = step(Part::Index(Term::Num("-1")));
    if *keyword == "reduce" {
        *update = pipe(collect(take(update)), last);
        return;
    }
    *start = pipe(take(start), collect(Term::Id));
    *update = collect(pipe(last, take(update)));
    let each = step(Part::Range(None, None));
    match extract {
        [extract, ..] => *extract = pipe(each, take(extract)),
        [] => steps.push(each),
    }
}

/// Whether a term, not yet rewritten, is sure to have exactly one output, or to fail.
fn is_single(term: &Program) -> bool {
    match term {
        Term::Id | Term::Num(_) | Term::Var(_) | Term::Arr(_) | Term::Break(_) => true,
        Term::Str(_, parts) => {
            parts.iter().all(|part| !matches!(part, StrPart::Term(part) if !is_single(part)))
        }
        Term::Obj(members) => {
            members.iter().all(|(key, value)| is_single(key) && value.iter().all(is_single))
        }
        Term::Neg(operand) => is_single(operand),
        Term::BinOp(_, BinaryOp::Comma, _) => false,
        Term::BinOp(_, BinaryOp::Update, _) => true,
        Term::BinOp(left, _, right) => is_single(right) && is_single(left),
        Term::IfThenElse(branches, otherwise) => {
            branches.iter().all(|(condition, then)| is_single(condition) && is_single(then))
                && otherwise.as_deref().is_none_or(is_single)
        }
        Term::Path(base, path) => {
            let is_single_step = |step: &(Part<Program>, Opt)| matches!(step, (Part::Index(index), Opt::Essential) if is_single(index));
            is_single(base) && path.0.iter().all(is_single_step)
        }
        _ => false,
    }
}

fn add_step(base: Program, (mut part, opt): (Part<Program>, Opt), is_read: bool) -> Program {
    match &mut part {
        Part::Index(index) => match (literal(index), opt) {
            (Some(key), Opt::Essential) => {
                let site = lookups::add_site(key, is_read).to_string().leak();
                return pipe(base, call("_field", [Term::Num(site)]));
            }
            _ => visit(index, is_read),
        },
        Part::Range(from, to) => from.iter_mut().chain(to).for_each(|end| visit(end, is_read)),
    }
    Term::Path(Box::new(base), Path(vec![(part, opt)]))
}

/// The text of a string that has no interpolation.
pub(crate) fn literal(term: &Program) -> Option<String> {
    let Term::Str(None, parts) = term else { return None };
    let text_of = |part: &StrPart<&str, Program>| match part {
        StrPart::Str(text) => Some((*text).to_owned()),
        StrPart::Char(character) => Some(character.to_string()),
        StrPart::Term(_) => None,
    };
    parts.iter().map(text_of).collect()
}

fn call<const N: usize>(name: &'static str, arguments: [Program; N]) -> Program {
    Term::Call(name, arguments.into())
}

fn fail(message: &'static str) -> Program {
    call("error", [Term::Str(None, vec![StrPart::Str(message)])])
}

fn pipe(left: Program, right: Program) -> Program {
    match left {
        Term::Id => right,
        left => operation(left, BinaryOp::Pipe(None), right),
    }
}

fn bind(source: Program, pattern: Pattern<&'static str>, body: Program) -> Program {
    operation(source, BinaryOp::Pipe(Some(pattern)), body)
}

fn operation(left: Program, operator: BinaryOp<&'static str>, right: Program) -> Program {
    Term::BinOp(left.into(), operator, right.into())
}
