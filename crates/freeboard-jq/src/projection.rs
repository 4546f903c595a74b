//! Projection push-down: works out which parts of its input a program can see. Building values is most of the time that
//! a sum takes, and a sum looks at one field in ten.

use std::collections::BTreeMap;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::path::Part;

use crate::dialect::{Program, literal};

/// A projection with more parts becomes one of everything, since it can double with each step of a program.
const MAX_SIZE: usize = 200;

/// How much of a value is needed. A scalar is always given whole, and a container always keeps its type.
#[derive(Clone, Debug)]
pub(crate) enum Projection {
    All,
    Parts {
        /// These members of an object.
        keys: BTreeMap<String, Projection>,
        /// This of every item or member.
        each: Option<Box<Projection>>,
    },
}

const NOTHING: Projection = Projection::Parts { keys: BTreeMap::new(), each: None };

impl Projection {
    /// What `program` needs of its input, if `self` is needed of its outputs. A term that is not understood needs
    /// everything.
    pub(crate) fn push_down(self, program: &Program) -> Self {
        let all_of = |program: &Program| Self::All.push_down(program);
        match program {
            _ if self.size() > MAX_SIZE => Self::All.push_down(program),
            Term::Id => self,
            Term::Num(_) | Term::Arr(None) => NOTHING,
            Term::Str(None, parts) if parts.iter().all(|part| !matches!(part, StrPart::Term(_))) => NOTHING,
            Term::Arr(Some(items)) => self.for_items().push_down(items),
            Term::Obj(members) => {
                members.iter().fold(NOTHING, |projection, (key, value)| match (literal(key), value) {
                    (Some(_), Some(value)) => projection.union(all_of(value)),
                    (Some(key), None) => projection.union(Self::All.under_key(key)),
                    (None, _) => Self::All,
                })
            }
            Term::BinOp(left, operator, right) => match operator {
                BinaryOp::Pipe(None) => self.push_down(right).push_down(left),
                BinaryOp::Comma | BinaryOp::Alt => self.clone().push_down(left).union(self.push_down(right)),
                BinaryOp::And | BinaryOp::Or | BinaryOp::Math(_) | BinaryOp::Cmp(_) => {
                    all_of(left).union(all_of(right))
                }
                _ => Self::All,
            },
            Term::Path(base, path) => {
                let step = |projection: Self, (part, _): &(Part<Program>, _)| match part {
                    Part::Range(None, None) | Part::Index(Term::Num(_)) => Some(projection.under_each()),
                    Part::Index(key) => literal(key).map(|key| projection.under_key(key)),
                    Part::Range(..) => None,
                };
                path.0
                    .iter()
                    .rev()
                    .try_fold(self, step)
                    .map_or(Self::All, |projection| projection.push_down(base))
            }
            Term::Call(name, arguments) => match (*name, &arguments[..]) {
                ("null" | "true" | "false", []) => NOTHING,
                ("length", []) => NOTHING.under_each(),
                ("map", [each]) => self.for_items().push_down(each).under_each(),
                ("select", [condition]) => self.union(NOTHING.push_down(condition)),
                ("any" | "all", [source, condition]) => NOTHING.push_down(condition).push_down(source),
                ("min_by" | "max_by", [key]) => self.union(all_of(key)).under_each(),
                ("sort_by" | "unique_by", [key]) => self.for_items().union(all_of(key)).under_each(),
                ("group_by", [key]) => self.for_items().for_items().union(all_of(key)).under_each(),
                _ => Self::All,
            },
            _ => Self::All,
        }
    }

    fn under_key(self, key: String) -> Self {
        Self::Parts { keys: [(key, self)].into(), each: None }
    }

    fn under_each(self) -> Self {
        Self::Parts { keys: BTreeMap::new(), each: Some(self.into()) }
    }

    fn for_items(self) -> Self {
        match self {
            Self::All => Self::All,
            Self::Parts { each, .. } => each.map_or(NOTHING, |each| *each),
        }
    }

    fn union(self, other: Self) -> Self {
        let (Self::Parts { mut keys, each }, Self::Parts { keys: more, each: other_each }) = (self, other)
        else {
            return Self::All;
        };
        for (key, projection) in more {
            let both = match keys.remove(&key) {
                Some(known) => projection.union(known),
                None => projection,
            };
            keys.insert(key, both);
        }
        Self::Parts {
            keys,
            each: each.into_iter().chain(other_each).reduce(|one, other| one.union(*other).into()),
        }
    }

    fn size(&self) -> usize {
        let Self::Parts { keys, each } = self else { return 1 };
        1 + keys.values().chain(each.as_deref()).map(Self::size).sum::<usize>()
    }
}
