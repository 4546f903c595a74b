//! A flag beats the environment, which beats the TOML file, which beats the default.

use std::ffi::OsString;

use clap::ArgMatches;

use super::file::SettingsFile;
use super::table::{self, Arity, Setting};
use super::{RawValue, Settings};
use crate::failure::{Failure, Outcome};

/// How `freeboard llm` tells the servers and hooks of its agent where its store is. `install` gave them a flag, which
/// `FREEBOARD_STORE` would not beat.
pub(crate) const LLM_STORE_VARIABLE: &str = "FREEBOARD_LLM_STORE";

impl Settings {
    /// Reads the settings of `command`. The commands that repair things go on without a TOML file that is invalid.
    pub(crate) fn load(command: &str, arguments: &ArgMatches) -> Outcome<Self> {
        match Self::gather(command, arguments, true) {
            Err(error) if matches!(command, "uninstall" | "doctor" | "generate") => {
                Ok(Self { file_error: Some(error.to_string()), ..Self::gather(command, arguments, false)? })
            }
            gathered => gathered,
        }
    }

    fn gather(command: &str, arguments: &ArgMatches, reads_file: bool) -> Outcome<Self> {
        let mut settings = Self::default();
        let config_flag = flag_values(arguments, "config").and_then(|mut paths| paths.pop());
        let has_config_flag = config_flag.is_some();
        let named = config_flag.or_else(|| variable("FREEBOARD_CONFIG"));
        let named = named.map(|path| RawValue::here(path).path()).transpose().map_err(Failure::new)?;
        if has_config_flag && let Some(path) = &named {
            settings.flags_for_read.push(("config", path.display().to_string()));
        }
        let is_unusual = named.is_some() || variable("XDG_CONFIG_HOME").is_some();
        let file = if reads_file { SettingsFile::read(named)? } else { SettingsFile::default() };
        settings.unusual_config = Some(file.path.clone()).filter(|path| is_unusual && path.is_file());
        for setting in table::settings() {
            settings.apply(setting, command, arguments, &file)?;
        }
        file.apply_tables(&mut settings)?;
        if let Some(client) = settings.client {
            settings.client_limits =
                if command == "mcp" { client.limits } else { client.shell.limits }.into();
        }
        Ok(settings)
    }

    /// Takes `setting` from the first source that has it. One that `command` lacks gets its default.
    fn apply(
        &mut self,
        setting: &Setting,
        command: &str,
        arguments: &ArgMatches,
        file: &SettingsFile,
    ) -> Outcome<()> {
        let is_for_command = setting.commands.contains(&command);
        // A command may have an argument of its own with the name of another command's setting.
        let flag = if is_for_command { flag_values(arguments, setting.name) } else { None };
        let is_installed = matches!(command, "mcp" | "hook") && self.client.is_some();
        let of_proxy =
            (setting.name == "store" && is_installed).then(|| variable(LLM_STORE_VARIABLE)).flatten();
        let flag = of_proxy.map(|store| vec![store]).or(flag);
        let is_flag = flag.is_some();
        let raw = |values: Vec<OsString>| Vec::from_iter(values.into_iter().map(RawValue::here));
        let given = if let Some(values) = flag {
            Some((format!("--{}", setting.name), raw(values)))
        } else if let Some(value) = variable(&setting.variable()) {
            Some((setting.variable(), raw(setting.arity.split(value))))
        } else {
            file.values_of(setting).transpose()?
        };
        let given = given.filter(|_| is_for_command);
        self.has_store_max_size |= setting.name == "store-max-size" && given.is_some();
        let default = || (String::new(), Vec::from_iter(setting.default.map(RawValue::here)));
        let (source, values) = given.unwrap_or_else(default);
        for value in &values {
            (setting.apply)(self, value).map_err(|cause| Failure::new(format!("{source}: {cause}")))?;
        }
        if is_flag
            && setting.commands.contains(&"read")
            && let Some(value) = values.last()
        {
            self.flags_for_read.push((setting.name, setting.absolute_text(value)));
        }
        Ok(())
    }
}

fn flag_values(arguments: &ArgMatches, name: &str) -> Option<Vec<OsString>> {
    Some(arguments.try_get_many::<OsString>(name).ok()??.cloned().collect())
}

/// An empty variable counts as one that is not set.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

impl Setting {
    /// `value`, spelt so that it means the same in any folder.
    fn absolute_text(&self, value: &RawValue) -> String {
        let is_path = (self.arity == Arity::One("DIR") && value.bucket().is_none())
            || (self.name == "tokenizer" && value.path().is_ok_and(|path| path.is_file()));
        value
            .path()
            .ok()
            .filter(|_| is_path)
            .map_or_else(|| value.text().into_owned(), |path| path.display().to_string())
    }
}
