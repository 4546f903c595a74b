//! The one table of settings. Flags, environment variables, TOML keys and help all come from it.

mod disk;
mod results;
mod serving;
mod window;

use std::ffi::OsString;

use super::values::ValueError;
use super::{RawValue, Settings};

/// How many values a setting takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arity {
    /// One value, with its name in the help.
    One(&'static str),
    /// Any number: a repeated flag, a variable with commas, a TOML array.
    Many(&'static str),
    Switch,
}

/// One row of the table.
pub(super) struct Setting {
    /// As a flag spells it.
    pub(super) name: &'static str,
    pub(super) arity: Arity,
    pub(super) default: Option<&'static str>,
    /// The commands that it applies to.
    pub(super) commands: &'static [&'static str],
    pub(super) help: &'static str,
    /// Parses one value and puts it into the settings.
    pub(super) apply: fn(&mut Settings, &RawValue) -> Result<(), ValueError>,
}

/// In the order of the help.
pub(super) fn settings() -> impl Iterator<Item = &'static Setting> {
    [results::SETTINGS, disk::SETTINGS, window::SETTINGS, serving::SETTINGS].into_iter().flatten()
}

impl Setting {
    /// Its name in the environment.
    pub(super) fn variable(&self) -> String {
        format!("FREEBOARD_{}", self.key().to_uppercase())
    }

    /// Its name in the TOML file.
    pub(super) fn key(&self) -> String {
        self.name.replace('-', "_")
    }
}

impl Arity {
    /// The values in an environment variable. A comma in a path belongs to it.
    pub(super) fn split(self, value: OsString) -> Vec<OsString> {
        if !matches!(self, Self::Many(name) if name != "DIR") {
            return vec![value];
        }
        split_list(&value.to_string_lossy()).into_iter().map(Into::into).collect()
    }
}

/// Splits a list at its commas, except those within a glob's braces.
fn split_list(list: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |character: char| {
        match character {
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
        character == ',' && depth <= 0
    };
    list.split(is_separator).map(str::trim).filter(|part| !part.is_empty()).map(Into::into).collect()
}
