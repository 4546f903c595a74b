//! The TOML file. It is never looked for in the current folder: a cloned repository must not choose what is
//! deleted.

use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use freeboard_util::format::closest_matches;
use toml::{Table, Value};

use super::table::{self, Arity, Setting};
use super::{Given, Output, Settings, ToolSettings};
use crate::failure::{Failure, Outcome};

const TABLES: [&str; 2] = ["tools", "output"];

#[derive(Default)]
pub(super) struct ConfigFile {
    pub(super) path: PathBuf,
    table: Table,
}

impl ConfigFile {
    /// The file that was `named`, or else the user's own if there is one.
    pub(super) fn read(named: Option<PathBuf>) -> Outcome<Self> {
        let usual =
            || Some(super::places::user_folders()?.config_dir().join("freeboard").join("config.toml"));
        let Some(path) = named.clone().or_else(usual) else { return Ok(Self::default()) };
        let mut file = Self { path, table: Table::new() };
        let bytes = match std::fs::read(&file.path) {
            Err(error)
                if named.is_none()
                    && matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
            {
                return Ok(file);
            }
            read => read.map_err(|error| file.fault(error))?,
        };
        let text =
            decode_file(&bytes).ok_or_else(|| file.fault("it is not Unicode text. Save it as UTF-8"))?;
        let table = text.parse().map_err(|error| file.fault(error))?;
        let known: Vec<_> = table::settings().map(Setting::key).chain(TABLES.map(String::from)).collect();
        file.table = file.checked(&table, &known, "")?;
        Ok(file)
    }

    /// Where the values stand, and the values.
    pub(super) fn values_of(&self, setting: &Setting) -> Option<Outcome<(String, Vec<Given>)>> {
        let key = setting.key();
        let values = self.values(self.table.get(&key)?, &key, matches!(setting.arity, Arity::Many(_)));
        Some(values.map(|values| (format!("{}: {key}", self.path.display()), values)))
    }

    pub(super) fn apply_tables(&self, settings: &mut Settings) -> Outcome<()> {
        self.apply_tools(settings)?;
        self.apply_outputs(settings)
    }

    fn apply_outputs(&self, settings: &mut Settings) -> Outcome<()> {
        const PLACE: &str = "[[output]] ";
        let outputs = self
            .table
            .get("output")
            .map(|one| one.as_array().map_or(std::slice::from_ref(one), Vec::as_slice));
        for own in outputs.unwrap_or_default() {
            let own = own.as_table().ok_or_else(|| {
                self.fault("each output folder is a table: [[output]], then dir and max_size")
            })?;
            let own = self.checked(own, &["dir", "max_size", "pin", "adopt"], PLACE)?;
            let needed = |key: &str| self.fault(format!("{PLACE}needs {key}"));
            let pins =
                own.get("pin").map(|pins| self.values(pins, "pin", true)).transpose()?.unwrap_or_default();
            settings.more_outputs.push(Output {
                folders: vec![self.one(&own, PLACE, "dir", Given::path)?.ok_or_else(|| needed("dir"))?],
                max_size: Some(
                    self.one(&own, PLACE, "max_size", Given::size)?.ok_or_else(|| needed("max_size"))?,
                ),
                pins: pins.iter().map(|pin| pin.text().into()).chain(settings.output.pins.clone()).collect(),
                adopt: self.one(&own, PLACE, "adopt", Given::switch)?.unwrap_or(settings.output.adopt),
            });
        }
        Ok(())
    }

    fn apply_tools(&self, settings: &mut Settings) -> Outcome<()> {
        let not_a_table = || self.fault("tools holds a table for each tool, such as [tools.read_file]");
        for (name, own) in self
            .table
            .get("tools")
            .map(|tools| tools.as_table().ok_or_else(not_a_table))
            .transpose()?
            .into_iter()
            .flatten()
        {
            let place = format!("[tools.{name}] ");
            let own = self.checked(
                own.as_table().ok_or_else(not_a_table)?,
                &["max_tokens", "max_chars", "exempt", "store"],
                &place,
            )?;
            let tool = ToolSettings {
                max_tokens: self.one(&own, &place, "max_tokens", Given::count)?,
                max_chars: self.one(&own, &place, "max_chars", Given::count)?,
                is_exempt: self.one(&own, &place, "exempt", Given::switch)?,
                is_stored: self.one(&own, &place, "store", Given::switch)?,
            };
            settings.tools.insert(name.clone(), tool);
        }
        Ok(())
    }

    /// `table` with underscores for dashes in its keys, all of which must be `known`.
    fn checked(&self, table: &Table, known: &[impl AsRef<str>], place: &str) -> Outcome<Table> {
        let mut checked = Table::new();
        for (written, value) in table {
            let key = written.replace('-', "_");
            if !known.iter().any(|known| known.as_ref() == key) {
                let likely = closest_matches(&key, known.iter().map(AsRef::as_ref), 1).concat();
                return Err(self.fault(format!("{place}has no setting {written:?}. Did you mean {likely}?")));
            }
            if checked.insert(key, value.clone()).is_some() {
                return Err(self.fault(format!("{place}sets {written} twice")));
            }
        }
        Ok(checked)
    }

    fn one<T>(
        &self,
        table: &Table,
        place: &str,
        key: &str,
        parse: fn(&Given) -> Result<T, String>,
    ) -> Outcome<Option<T>> {
        let name = format!("{place}{key}");
        let values = table.get(key).map(|value| self.values(value, &name, false)).transpose()?;
        values
            .iter()
            .flatten()
            .next()
            .map(|given| parse(given).map_err(|cause| self.fault(format!("{name}: {cause}"))))
            .transpose()
    }

    fn values(&self, value: &Value, name: &str, takes_many: bool) -> Outcome<Vec<Given>> {
        let given = |value: &Value| {
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Integer(number) => number.to_string(),
                Value::Float(number) => number.to_string(),
                Value::Boolean(switch) => switch.to_string(),
                other => {
                    return Err(
                        self.fault(format!("{name} takes a plain value, not this {}", other.type_str()))
                    );
                }
            };
            Ok(Given::in_folder(text, self.path.parent().unwrap_or(Path::new(""))))
        };
        match value {
            Value::Array(values) if takes_many => values.iter().map(given).collect(),
            _ => Ok(vec![given(value)?]),
        }
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::new(format!("{}: {cause}", self.path.display()))
    }
}

/// Windows editors and PowerShell write a byte-order mark, and often UTF-16.
fn decode_file(bytes: &[u8]) -> Option<String> {
    freeboard_util::text::decode_utf16(bytes)
        .or_else(|| String::from_utf8(freeboard_json::without_bom(bytes).into()).ok())
}
