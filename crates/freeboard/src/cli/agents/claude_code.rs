//! Claude Code. The `env` of its settings beats the environment, and `--settings` beats all but an administrator's.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{
    ANTHROPIC, Agent, ProxyUrl, cannot_tell, chosen_by_project, project_folders, slot, user, variable,
    vertex_url,
};
use crate::clients::shown;
use crate::failure::{Failure, Outcome};
use crate::install::{ConfigFile, KnownClient};

const MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode\managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// The switch that chooses a cloud, and the variable with its base URL.
const CLOUDS: [(&str, &str); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", BEDROCK_URL),
    ("CLAUDE_CODE_USE_VERTEX", VERTEX_URL),
    ("CLAUDE_CODE_USE_FOUNDRY", FOUNDRY_URL),
];
const BEDROCK_URL: &str = "ANTHROPIC_BEDROCK_BASE_URL";
const VERTEX_URL: &str = "ANTHROPIC_VERTEX_BASE_URL";
const FOUNDRY_URL: &str = "ANTHROPIC_FOUNDRY_BASE_URL";

enum Source {
    Managed,
    Project(PathBuf),
    /// The user's files, or `--settings`.
    User,
}

/// The settings, strongest first.
struct Layers(Vec<(Source, Value)>);

impl Layers {
    fn of(agent: &Agent) -> Self {
        let sources = agent.flag_value(&["--setting-sources"]);
        let is_read = |name: &str| {
            sources.as_ref().is_none_or(|list| list.split(',').any(|source| source.trim() == name))
        };
        let mut layers = vec![(Source::Managed, ConfigFile::json_at(Path::new(MANAGED_SETTINGS)))];
        layers.push((Source::User, given_settings(agent).unwrap_or_default()));
        for folder in project_folders() {
            for (_, name) in [("local", "settings.local.json"), ("project", "settings.json")]
                .iter()
                .filter(|(source, _)| is_read(source))
            {
                let path = folder.join(".claude").join(name);
                layers.push((Source::Project(path.clone()), ConfigFile::json_at(&path)));
            }
        }
        let own = is_read("user").then(|| user().claude().join("settings.json"));
        let files = own.into_iter().chain(KnownClient::named("claude-code").files(&user(), None));
        layers.extend(files.map(|path| (Source::User, ConfigFile::json_at(&path))));
        Self(layers)
    }

    /// The value of the variable `name` in the settings, and where it is from.
    fn setting(&self, name: &str) -> Option<(&Source, String)> {
        self.0.iter().find_map(|(source, settings)| match &settings["env"][name] {
            Value::Null => None,
            Value::String(text) => Some((source, text.clone())),
            other => Some((source, other.to_string())),
        })
    }

    fn value(&self, name: &str) -> Option<String> {
        self.setting(name)
            .map(|(_, value)| value)
            .or_else(|| variable(name))
            .filter(|value| !value.is_empty())
    }

    /// [`Self::value`], unless a project has set it.
    fn trusted_value(&self, name: &str) -> Outcome<Option<String>> {
        match self.setting(name) {
            Some((Source::Project(path), _)) => Err(chosen_by_project(path)),
            _ => Ok(self.value(name)),
        }
    }

    fn base_url_variable(&self) -> &'static str {
        let is_on = |switch: &str| {
            self.value(switch)
                .is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()))
        };
        CLOUDS.iter().find(|(switch, _)| is_on(switch)).map_or(ANTHROPIC.base_url_variable, |(_, name)| name)
    }
}

/// What `--settings` holds or names. `None` if that cannot be read.
fn given_settings(agent: &Agent) -> Option<Value> {
    let Some(given) = agent.flag_value(&["--settings"]) else { return Some(Value::Null) };
    let from_file = || serde_json::from_str(&ConfigFile::read(Path::new(&given)).ok()??.text).ok();
    serde_json::from_str(&given).ok().or_else(from_file)
}

pub(super) fn upstream(agent: &Agent) -> Outcome<String> {
    let layers = Layers::of(agent);
    let name = layers.base_url_variable();
    if let Some(url) = layers.trusted_value(name)? {
        return Ok(url);
    }
    let required =
        |name: &str| layers.trusted_value(name)?.ok_or_else(|| cannot_tell(format!("{name} is not set")));
    match name {
        BEDROCK_URL => Ok(format!("https://bedrock-runtime.{}.amazonaws.com", required("AWS_REGION")?)),
        VERTEX_URL => Ok(format!("{}/v1", vertex_url(&required("CLOUD_ML_REGION")?))),
        FOUNDRY_URL => {
            Ok(format!("https://{}.services.ai.azure.com/anthropic", required("ANTHROPIC_FOUNDRY_RESOURCE")?))
        }
        _ => Ok(format!("https://{}", ANTHROPIC.host)),
    }
}

pub(super) fn point_at_proxy(agent: &mut Agent, proxy: &ProxyUrl) -> Outcome<()> {
    let layers = Layers::of(agent);
    let name = layers.base_url_variable();
    let url = if name == VERTEX_URL {
        proxy.in_place_of(layers.value(name).as_deref(), "/v1")
    } else {
        proxy.root()
    };
    agent.command.env(name, &url);
    match layers.setting(name) {
        None => Ok(()),
        Some((Source::Managed, _)) => Err(Failure::new(format!(
            "{} sets {name}, which nothing can override. Ask your administrator, or run the agent without the proxy.",
            shown(Path::new(MANAGED_SETTINGS))
        ))),
        Some(_) => override_setting(agent, name, url),
    }
}

/// Gives `--settings` a file, since what the user has given it may hold a secret.
fn override_setting(agent: &mut Agent, name: &str, url: String) -> Outcome<()> {
    let mut settings = given_settings(agent)
        .ok_or_else(|| Failure::new("the agent's --settings is neither JSON nor a file of JSON."))?;
    *slot(&mut settings, &["env", name]) = url.into();
    let file = tempfile::Builder::new().prefix("freeboard-").suffix(".json").tempfile();
    let file = file
        .and_then(|mut file| file.write_all(settings.to_string().as_bytes()).map(|()| file))
        .map_err(|error| {
            Failure::new(format!("cannot write the agent's settings to the temporary folder: {error}"))
        })?;
    for (words, _) in agent.flag_values(&["--settings"]).into_iter().rev() {
        agent.arguments.drain(words);
    }
    agent.command.arg("--settings").arg(file.path());
    agent.settings_file = Some(file);
    Ok(())
}
