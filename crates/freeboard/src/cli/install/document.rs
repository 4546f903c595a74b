//! JSON with comments, or TOML, as one kind of tree that knows where each value is written.

use std::ops::Range;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use toml::de::{DeTable, DeValue};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Json,
    Toml,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) span: Range<usize>,
    /// Where its key starts, if it is in a table.
    pub(crate) key_at: usize,
    pub(crate) value: Value,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Text(String),
    Switch(bool),
    List(Vec<Node>),
    Table(Vec<(String, Node)>),
    Other,
}

impl Node {
    /// The error quotes nothing, since a line may hold a secret.
    pub(crate) fn parse(text: &str, syntax: Syntax) -> Result<Self, String> {
        let fault = |what: &dyn std::fmt::Display, at: usize| {
            format!("line {}: {what}", text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1)
        };
        let nothing = Self { span: 0..0, key_at: 0, value: Value::Other };
        match syntax {
            Syntax::Json => {
                let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
                let parse = |text: &str| {
                    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options);
                    Ok(parsed
                        .map_err(|error| fault(error.kind(), error.range().start))?
                        .value
                        .map(Self::of_json))
                };
                // JavaScript writes half of a surrogate pair where it has cut a text short, which the parser refuses.
                let parsed: Result<_, String> = parse(text).or_else(|_| parse(&text.replace("\\ud", "\\u0")));
                Ok(parsed?.unwrap_or(nothing))
            }
            Syntax::Toml => {
                let table = DeTable::parse(text)
                    .map_err(|error| fault(&error.message(), error.span().unwrap_or(0..0).start))?;
                Ok(Self::of_toml(&DeValue::Table(table.into_inner()), 0..text.len()))
            }
        }
    }

    fn of_json(json: ast::Value) -> Self {
        let span = json.start()..json.end();
        let value = match json {
            ast::Value::StringLit(text) => Value::Text(text.value.into()),
            ast::Value::BooleanLit(switch) => Value::Switch(switch.value),
            ast::Value::Array(array) => Value::List(array.elements.into_iter().map(Self::of_json).collect()),
            ast::Value::Object(object) => {
                let member = |it: ast::ObjectProp| {
                    (it.name.into_string(), Self { key_at: it.range.start, ..Self::of_json(it.value) })
                };
                Value::Table(object.properties.into_iter().map(member).collect())
            }
            _ => Value::Other,
        };
        Self { span, key_at: 0, value }
    }

    fn of_toml(toml: &DeValue, span: Range<usize>) -> Self {
        let value = match toml {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Boolean(switch) => Value::Switch(*switch),
            DeValue::Array(items) => {
                Value::List(items.iter().map(|it| Self::of_toml(it.get_ref(), it.span())).collect())
            }
            DeValue::Table(table) => {
                let members = table.iter().map(|(key, it)| {
                    (
                        key.get_ref().to_string(),
                        Self { key_at: key.span().start, ..Self::of_toml(it.get_ref(), it.span()) },
                    )
                });
                Value::Table(members.collect())
            }
            _ => Value::Other,
        };
        Self { span, key_at: 0, value }
    }

    pub(crate) fn members(&self) -> &[(String, Self)] {
        if let Value::Table(members) = &self.value { members } else { &[] }
    }

    /// Of two with one key, clients take the last.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().rev().find(|(own, _)| own == key).map(|(_, member)| member)
    }

    pub(crate) fn items(&self) -> Option<&[Self]> {
        if let Value::List(items) = &self.value { Some(items) } else { None }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub(crate) fn is(&self, switch: bool) -> bool {
        matches!(self.value, Value::Switch(own) if own == switch)
    }
}
