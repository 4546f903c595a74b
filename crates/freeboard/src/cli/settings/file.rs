//! The TOML file. It is never looked for in the current folder: a cloned repository must not choose what is
//! deleted.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use freeboard_util::format::closest_matches;
use freeboard_util::fs::if_present;
use toml::{Table, Value};

use super::table::{self, Arity, Setting};
use super::values::ValueError;
use super::{OutputSettings, RawValue, Settings, ToolSettings};
use crate::failure::{Failure, Outcome};
use crate::install::ParseError;

const TABLES: [&str; 2] = ["tools", "output"];

#[derive(Default)]
pub(super) struct SettingsFile {
    pub(super) path: PathBuf,
    table: Table,
}

impl SettingsFile {
    /// The file that was `named`, or else the user's own if there is one.
    pub(super) fn read(named: Option<PathBuf>) -> Outcome<Self> {
        let usual =
            || Some(super::places::user_folders()?.config_dir().join("freeboard").join("config.toml"));
        let Some(path) = named.clone().or_else(usual) else { return Ok(Self::default()) };
        let mut file = Self { path, table: Table::new() };
        let read = std::fs::read(&file.path);
        let bytes = if named.is_some() { read.map(Some) } else { if_present(read) };
        let Some(bytes) = bytes.map_err(|error| file.failure(error))? else { return Ok(file) };
        let text =
            decode_file(&bytes).ok_or_else(|| file.failure("it is not Unicode text. Save it as UTF-8"))?;
        // The error quotes no line, since an agent may run `read --config FILE` without asking.
        let table = text.parse().map_err(|error| file.failure(ParseError::of_toml(&text, &error)))?;
        let known: Vec<_> = table::settings().map(Setting::key).chain(TABLES.map(String::from)).collect();
        file.table = file.normalized(&table, &known, "")?;
        Ok(file)
    }

    /// The setting's location in the file, for messages, and its values.
    pub(super) fn values_of(&self, setting: &Setting) -> Option<Outcome<(String, Vec<RawValue>)>> {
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
            .map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        for section in outputs.unwrap_or_default() {
            let section = section.as_table().ok_or_else(|| {
                self.failure("each output folder is a table: [[output]], then dir and max_size")
            })?;
            let section = self.normalized(section, &["dir", "max_size", "pin", "adopt"], PLACE)?;
            let missing = |key: &str| self.failure(format!("{PLACE}needs {key}"));
            let pins = section
                .get("pin")
                .map(|pins| self.values(pins, "pin", true))
                .transpose()?
                .unwrap_or_default();
            settings.more_outputs.push(OutputSettings {
                folders: vec![
                    self.parse_key(&section, PLACE, "dir", RawValue::path)?.ok_or_else(|| missing("dir"))?,
                ],
                max_size: Some(
                    self.parse_key(&section, PLACE, "max_size", RawValue::size)?
                        .ok_or_else(|| missing("max_size"))?,
                ),
                pins: pins.iter().map(|pin| pin.text().into()).chain(settings.output.pins.clone()).collect(),
                adopt: self
                    .parse_key(&section, PLACE, "adopt", RawValue::switch)?
                    .unwrap_or(settings.output.adopt),
            });
        }
        Ok(())
    }

    fn apply_tools(&self, settings: &mut Settings) -> Outcome<()> {
        let not_a_table = || self.failure("tools holds a table for each tool, such as [tools.read_file]");
        let Some(tools) = self.table.get("tools") else { return Ok(()) };
        for (name, section) in tools.as_table().ok_or_else(not_a_table)? {
            let place = format!("[tools.{name}] ");
            let section = self.normalized(
                section.as_table().ok_or_else(not_a_table)?,
                &["max_tokens", "max_chars", "exempt", "store"],
                &place,
            )?;
            let tool = ToolSettings {
                max_tokens: self.parse_key(&section, &place, "max_tokens", RawValue::count)?,
                max_chars: self.parse_key(&section, &place, "max_chars", RawValue::count)?,
                is_exempt: self.parse_key(&section, &place, "exempt", RawValue::switch)?,
                is_stored: self.parse_key(&section, &place, "store", RawValue::switch)?,
            };
            settings.tools.insert(name.clone(), tool);
        }
        Ok(())
    }

    /// `table` with underscores for dashes in its keys, all of which must be `known`.
    fn normalized(&self, table: &Table, known: &[impl AsRef<str>], place: &str) -> Outcome<Table> {
        let mut normalized = Table::new();
        for (written, value) in table {
            let key = written.replace('-', "_");
            if !known.iter().any(|known| known.as_ref() == key) {
                let likely = closest_matches(&key, known.iter().map(AsRef::as_ref), 1).concat();
                return Err(
                    self.failure(format!("{place}has no setting {written:?}. Did you mean {likely}?"))
                );
            }
            if normalized.insert(key, value.clone()).is_some() {
                return Err(self.failure(format!("{place}sets {written} twice")));
            }
        }
        Ok(normalized)
    }

    fn parse_key<T>(
        &self,
        table: &Table,
        place: &str,
        key: &str,
        parse: fn(&RawValue) -> Result<T, ValueError>,
    ) -> Outcome<Option<T>> {
        let name = format!("{place}{key}");
        let Some(value) = table.get(key) else { return Ok(None) };
        let value = self.scalar(value, &name)?;
        parse(&value).map(Some).map_err(|cause| self.failure(format!("{name}: {cause}")))
    }

    fn values(&self, value: &Value, name: &str, takes_many: bool) -> Outcome<Vec<RawValue>> {
        match value {
            Value::Array(values) if takes_many => {
                values.iter().map(|value| self.scalar(value, name)).collect()
            }
            _ => Ok(vec![self.scalar(value, name)?]),
        }
    }

    fn scalar(&self, value: &Value, name: &str) -> Outcome<RawValue> {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => number.to_string(),
            Value::Boolean(switch) => switch.to_string(),
            other => {
                return Err(
                    self.failure(format!("{name} takes a plain value, not this {}", other.type_str()))
                );
            }
        };
        Ok(RawValue::in_folder(text, self.path.parent().unwrap_or(Path::new(""))))
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::new(format!("{}: {cause}", self.path.display()))
    }
}

/// Windows editors and PowerShell write a byte-order mark, and often UTF-16.
fn decode_file(bytes: &[u8]) -> Option<String> {
    freeboard_util::text::decode_utf16(bytes)
        .or_else(|| String::from_utf8(freeboard_json::without_bom(bytes).into()).ok())
}
