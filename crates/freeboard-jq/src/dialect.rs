//! Rewrites a parsed program where jaq's syntax acts otherwise than jq's, and so that each key it reads is watched.
//!
//! The functions whose names start with `_` are in the prelude, or in `natives`.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::ops::Math;
use jaq_core::path::{Opt, Part, Path};

use crate::lookups;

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
            for part in parts {
                if let StrPart::Term(part) = part {
                    inner(part);
                    if format.is_none() {
                        *part = pipe(std::mem::take(part), call("tostring", []));
                    }
                }
            }
        }
        Term::Arr(None) => {}
        Term::Arr(Some(items)) => inner(items),
        Term::Obj(members) => {
            for (key, value) in members {
                if value.is_none() && literal(key).is_some() {
                    *value = Some(Term::Path(
                        Box::default(),
                        Path(vec![(Part::Index(key.clone()), Opt::Essential)]),
                    ));
                }
                inner(key);
                if let Some(value) = value {
                    inner(value);
                }
            }
        }
        Term::Neg(operand) | Term::Label(_, operand) => inner(operand),
        Term::BinOp(left, operator, right) => {
            let assigns = matches!(
                operator,
                BinaryOp::Assign | BinaryOp::Update | BinaryOp::UpdateMath(_) | BinaryOp::UpdateAlt
            );
            visit(left, is_read && !assigns);
            inner(right);
            let function = match operator {
                BinaryOp::Math(Math::Div) => "_divide",
                BinaryOp::Math(Math::Rem) => "_remainder",
                _ => return,
            };
            *term = call(function, [left, right].map(|operand| std::mem::take(&mut **operand)));
        }
        Term::Fold(_, source, _, steps) => {
            inner(source);
            for step in steps {
                inner(step);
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
            let base = std::mem::take(&mut **base);
            *term = std::mem::take(&mut path.0)
                .into_iter()
                .fold(base, |base, step| add_step(base, step, is_read));
        }
    }
}

fn add_step(mut base: Program, (mut part, opt): (Part<Program>, Opt), is_read: bool) -> Program {
    match &mut part {
        Part::Index(index) => match literal(index) {
            Some(key) if is_read && matches!(opt, Opt::Essential) => {
                // As a condition, so that the whole is still a path.
                let site = Term::Num(&*lookups::add_site(key).to_string().leak());
                base = pipe(base, Term::IfThenElse(vec![(call("_look", [site]), Term::Id)], None));
            }
            Some(_) => {}
            None => {
                visit(index, is_read);
                *index = pipe(std::mem::take(index), call("_round_down", []));
            }
        },
        Part::Range(None, None) => {}
        Part::Range(from, to) => {
            let [from, to] = [from, to].map(|end| {
                let mut end = end.take().unwrap_or(call("null", []));
                visit(&mut end, is_read);
                end
            });
            return call(
                if matches!(opt, Opt::Essential) { "_slice" } else { "_try_slice" },
                [base, from, to],
            );
        }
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

fn pipe(left: Program, right: Program) -> Program {
    match left {
        Term::Id => right,
        left => Term::BinOp(Box::new(left), BinaryOp::Pipe(None), Box::new(right)),
    }
}
