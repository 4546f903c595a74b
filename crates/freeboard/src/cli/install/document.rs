//! JSON with comments, or TOML, as one kind of tree that knows where each value is written.

use std::borrow::Cow;
use std::ops::Range;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use regex::{Captures, Regex};
use serde_json::Value;
use toml::de::{DeTable, DeValue};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Json,
    Toml,
}

/// A config file does not parse. This quotes nothing, since a line may hold a secret.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub(crate) struct ParseError {
    line: usize,
    cause: String,
}

impl ParseError {
    pub(crate) fn of_toml(text: &str, error: &toml::de::Error) -> Self {
        Self::new(text, error.span().map_or(0, |span| span.start), error.message())
    }

    fn new(text: &str, offset: usize, cause: impl ToString) -> Self {
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        Self { line, cause: cause.to_string() }
    }
}

/// A value, and where it is written.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) span: Range<usize>,
    /// Where its key starts, or it does if it has none.
    pub(crate) key_at: usize,
    pub(crate) value: NodeValue,
}

#[derive(Clone, Debug)]
pub(crate) enum NodeValue {
    Text(String),
    Bool(bool),
    Integer(i64),
    List(Vec<Node>),
    Table(Vec<(String, Node)>),
    Other,
}

impl Node {
    pub(crate) fn parse(text: &str, syntax: Syntax) -> Result<Self, ParseError> {
        match syntax {
            Syntax::Json => Self::parse_json(text).or_else(|_| Self::parse_json(&mask_surrogates(text))),
            Syntax::Toml => {
                let table = DeTable::parse(text).map_err(|error| ParseError::of_toml(text, &error))?;
                Ok(Self::from_toml(&DeValue::Table(table.into_inner()), 0..text.len()))
            }
        }
    }

    fn parse_json(text: &str) -> Result<Self, ParseError> {
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options)
            .map_err(|error| ParseError::new(text, error.range().start, error.kind()))?;
        Ok(parsed.value.map_or(Self { span: 0..0, key_at: 0, value: NodeValue::Other }, Self::from_json))
    }

    fn from_json(json: ast::Value) -> Self {
        let span = json.start()..json.end();
        let value = match json {
            ast::Value::StringLit(text) => NodeValue::Text(text.value.into()),
            ast::Value::BooleanLit(flag) => NodeValue::Bool(flag.value),
            ast::Value::NumberLit(number) => {
                number.value.parse().map_or(NodeValue::Other, NodeValue::Integer)
            }
            ast::Value::Array(array) => {
                NodeValue::List(array.elements.into_iter().map(Self::from_json).collect())
            }
            ast::Value::Object(object) => {
                let member = |property: ast::ObjectProp| {
                    (
                        property.name.into_string(),
                        Self { key_at: property.range.start, ..Self::from_json(property.value) },
                    )
                };
                NodeValue::Table(object.properties.into_iter().map(member).collect())
            }
            _ => NodeValue::Other,
        };
        Self { key_at: span.start, span, value }
    }

    fn from_toml(toml: &DeValue, span: Range<usize>) -> Self {
        let value = match toml {
            DeValue::String(text) => NodeValue::Text(text.to_string()),
            DeValue::Boolean(flag) => NodeValue::Bool(*flag),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map_or(NodeValue::Other, NodeValue::Integer),
            DeValue::Array(items) => NodeValue::List(
                items.iter().map(|item| Self::from_toml(item.get_ref(), item.span())).collect(),
            ),
            DeValue::Table(table) => {
                let members = table.iter().map(|(key, item)| {
                    (
                        key.get_ref().to_string(),
                        Self { key_at: key.span().start, ..Self::from_toml(item.get_ref(), item.span()) },
                    )
                });
                NodeValue::Table(members.collect())
            }
            _ => NodeValue::Other,
        };
        Self { key_at: span.start, span, value }
    }

    pub(crate) fn members(&self) -> &[(String, Self)] {
        if let NodeValue::Table(members) = &self.value { members } else { &[] }
    }

    /// Of two with one key, clients take the last.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().rev().find(|(name, _)| name == key).map(|(_, member)| member)
    }

    /// The value that `keys` lead to.
    pub(crate) fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    /// Its items, or its members' values.
    pub(crate) fn children(&self) -> impl Iterator<Item = &Self> {
        self.items().unwrap_or_default().iter().chain(self.members().iter().map(|(_, member)| member))
    }

    /// Numbers that are not whole, and dates, become null.
    pub(crate) fn to_json(&self) -> Value {
        match &self.value {
            NodeValue::Text(text) => text.as_str().into(),
            NodeValue::Bool(flag) => (*flag).into(),
            NodeValue::Integer(number) => (*number).into(),
            NodeValue::List(items) => items.iter().map(Self::to_json).collect(),
            NodeValue::Table(members) => {
                members.iter().map(|(key, member)| (key.as_str(), member.to_json())).collect()
            }
            NodeValue::Other => Value::Null,
        }
    }

    pub(crate) fn items(&self) -> Option<&[Self]> {
        if let NodeValue::List(items) = &self.value { Some(items) } else { None }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let NodeValue::Text(text) = &self.value { Some(text) } else { None }
    }

    pub(crate) fn is(&self, flag: bool) -> bool {
        matches!(self.value, NodeValue::Bool(value) if value == flag)
    }
}

/// Turns each lone surrogate into U+FFFD, for a second try at a file that does not parse.
///
/// JavaScript writes a lone surrogate where it has truncated a text, as in the history that a client keeps beside its
/// servers, and the parser rejects that. The length stays, so spans are right for the original text, which is what
/// gets edited.
fn mask_surrogates(text: &str) -> Cow<'_, str> {
    // An escaped backslash and a whole pair are matched so that no part of them is taken for a lone surrogate.
    let escapes = r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F][[:xdigit:]]{2})";
    Regex::new(escapes).expect("the pattern is valid").replace_all(text, |escape: &Captures| {
        if escape.get(1).is_some() { r"\ufffd".into() } else { escape[0].to_owned() }
    })
}
