//! A flag beats the environment, which beats the TOML file, which beats the default.

use std::ffi::OsString;

use clap::ArgMatches;

use super::file::ConfigFile;
use super::table::{self, Arity, Setting};
use super::{Given, Settings};
use crate::failure::{Failure, Outcome};

impl Settings {
    /// The commands that mend things must work with a file that is wrong.
    pub(crate) fn load(command: &str, arguments: &ArgMatches) -> Outcome<Self> {
        match Self::gather(command, arguments, true) {
            Err(fault) if matches!(command, "uninstall" | "doctor" | "generate") => {
                Ok(Self { file_fault: Some(fault.to_string()), ..Self::gather(command, arguments, false)? })
            }
            gathered => gathered,
        }
    }

    fn gather(command: &str, arguments: &ArgMatches, reads_file: bool) -> Outcome<Self> {
        let mut settings = Self::default();
        let flag =
            |name: &str| Some(arguments.try_get_many::<OsString>(name).ok()??.cloned().collect::<Vec<_>>());
        let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());

        let config_flag = flag("config").and_then(|mut paths| paths.pop());
        let named = config_flag.clone().or_else(|| variable("FREEBOARD_CONFIG"));
        let named = named.map(|path| Given::here(path).path()).transpose().map_err(Failure::new)?;
        settings
            .flags_for_read
            .extend(config_flag.and(named.as_deref()).map(|path| ("config", path.display().to_string())));
        let is_unusual = named.is_some() || variable("XDG_CONFIG_HOME").is_some();
        let file = if reads_file { ConfigFile::read(named)? } else { ConfigFile::default() };
        settings.unusual_config = Some(file.path.clone()).filter(|path| is_unusual && path.is_file());

        for setting in table::settings() {
            let here = |values: Vec<OsString>| values.into_iter().map(Given::here).collect::<Vec<_>>();
            // A command may have an argument of its own with the name of another command's setting.
            let from_flag = setting
                .commands
                .contains(&command)
                .then(|| flag(setting.name))
                .flatten()
                .map(|values| (format!("--{}", setting.name), here(values)));
            let is_flag = from_flag.is_some();
            let from_variable = || {
                variable(&setting.variable())
                    .map(|value| (setting.variable(), here(setting.arity.split(value))))
            };
            let given =
                from_flag.or_else(from_variable).map(Ok).or_else(|| file.values_of(setting)).transpose()?;
            let given = given.filter(|_| setting.commands.contains(&command));
            settings.has_store_max_size |= setting.name == "store-max-size" && given.is_some();
            let (source, values) = given
                .unwrap_or_else(|| (String::new(), here(Vec::from_iter(setting.default.map(Into::into)))));
            for value in &values {
                (setting.apply)(&mut settings, value)
                    .map_err(|cause| Failure::new(format!("{source}: {cause}")))?;
            }
            if let Some(value) = values.last().filter(|_| is_flag && setting.commands.contains(&"read")) {
                settings.flags_for_read.push((setting.name, setting.repeatable_anywhere(value)));
            }
        }
        file.apply_tables(&mut settings)?;
        Ok(settings)
    }
}

impl Setting {
    /// `value`, spelt so that it means the same in any folder.
    fn repeatable_anywhere(&self, value: &Given) -> String {
        let is_path = (self.arity == Arity::One("DIR") && value.bucket().is_none())
            || (self.name == "tokenizer" && value.path().is_ok_and(|path| path.is_file()));
        value
            .path()
            .ok()
            .filter(|_| is_path)
            .map_or_else(|| value.text().into_owned(), |path| path.display().to_string())
    }
}
