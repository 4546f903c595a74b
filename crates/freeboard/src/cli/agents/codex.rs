//! Codex. `-c KEY=VALUE` beats a profile, which beats `config.toml`. Without a base URL, its login chooses the host.

use std::path::{Path, PathBuf};

use freeboard_json::quote;
use serde_json::Value;

use super::{Agent, OPENAI, ProxyUrl, cannot_tell, chosen_by_project, project_folders, slot, user, variable};
use crate::failure::{Failure, Outcome};
use crate::install::{ConfigFile, KnownClient, servers};
use crate::settings::LLM_STORE_VARIABLE;

const OVERRIDE_FLAGS: [&str; 2] = ["-c", "--config"];
const CHATGPT_URL: &str = "https://chatgpt.com/backend-api/codex";
/// Where its built-in providers of local models take their base URL from.
const LOCAL_URL_VARIABLE: &str = "CODEX_OSS_BASE_URL";
const LOCAL_PROVIDERS: [(&str, &str); 2] =
    [("ollama", "http://localhost:11434/v1"), ("lmstudio", "http://localhost:1234/v1")];

/// The settings, strongest first.
struct Layers(Vec<Value>);

/// The user's files that it reads, strongest first.
fn config_files(agent: &Agent) -> Vec<PathBuf> {
    let folder = user().codex();
    let profile =
        agent.flag_value(&["-p", "--profile"]).map(|name| folder.join(format!("{name}.config.toml")));
    profile
        .into_iter()
        .chain((!agent.has_switch("--ignore-user-config")).then(|| folder.join("config.toml")))
        .collect()
}

impl Layers {
    fn of(agent: &Agent) -> Self {
        let mut overrides = Value::Null;
        for (_, setting) in agent.flag_values(&OVERRIDE_FLAGS) {
            let Some((key, value)) = setting.split_once('=') else { continue };
            let as_toml =
                ConfigFile::missing(Path::new("flag.toml")).with_text(format!("value = {value}")).parse();
            *slot(&mut overrides, &Vec::from_iter(key.trim().split('.'))) =
                as_toml.map_or_else(|_| value.trim().into(), |table| table.to_json()["value"].take());
        }
        let files = config_files(agent).into_iter().chain(["/etc/codex/config.toml".into()]);
        Self([overrides].into_iter().chain(files.map(|path| ConfigFile::json_at(&path))).collect())
    }

    fn text(&self, keys: &[&str]) -> Option<&str> {
        self.0.iter().find_map(|layer| keys.iter().fold(layer, |value, key| &value[key]).as_str())
    }

    fn provider(&self, agent: &Agent) -> String {
        let chosen = if agent.has_switch("--oss") {
            agent
                .flag_value(&["--local-provider"])
                .or(self.text(&["oss_provider"]).map(String::from))
                .or(Some("oss".into()))
        } else {
            self.text(&["model_provider"]).map(String::from)
        };
        chosen.unwrap_or("openai".into())
    }
}

/// The key of the setting with the base URL of `provider`.
fn base_url_key(provider: &str) -> Vec<&str> {
    if provider == "openai" { vec!["openai_base_url"] } else { vec!["model_providers", provider, "base_url"] }
}

pub(super) fn upstream(agent: &Agent) -> Outcome<String> {
    for path in project_folders().iter().map(|folder| folder.join(".codex/config.toml")) {
        let config = ConfigFile::json_at(&path);
        if ["openai_base_url", "model_provider", "model_providers"].iter().any(|key| !config[key].is_null()) {
            return Err(chosen_by_project(&path));
        }
    }
    let layers = Layers::of(agent);
    let provider = layers.provider(agent);
    if let Some(url) = layers.text(&base_url_key(&provider)) {
        return Ok(url.into());
    }
    if let Some((_, url)) =
        LOCAL_PROVIDERS.iter().find(|(id, _)| *id == provider && variable("CODEX_OSS_PORT").is_none())
    {
        return Ok(variable(LOCAL_URL_VARIABLE).unwrap_or((*url).into()));
    }
    if provider != "openai" {
        return Err(cannot_tell(format!("its provider {provider:?} has no base_url")));
    }
    if layers.text(&["chatgpt_base_url"]).is_some() {
        return Err(cannot_tell("its settings have a chatgpt_base_url"));
    }
    let login = ConfigFile::json_at(&user().codex().join("auth.json"));
    let is_in_file = layers.text(&["cli_auth_credentials_store"]).is_none_or(|place| place == "file");
    // Only `codex exec` takes this variable over the login.
    let has_key_variable = variable("CODEX_API_KEY").is_some()
        && (agent.has_switch("exec") || agent.has_switch("e") || (login.is_null() && is_in_file));
    let mode = login["auth_mode"].as_str().unwrap_or(match (&login["OPENAI_API_KEY"], &login["tokens"]) {
        (Value::String(_), _) => "apikey",
        (_, Value::Object(_)) => "chatgpt",
        _ => "",
    });
    let api_url = || variable(OPENAI.base_url_variable).unwrap_or(format!("https://{}", OPENAI.host));
    match mode {
        _ if has_key_variable => Ok(api_url()),
        _ if !is_in_file => Err(cannot_tell("its login is in the system's keyring")),
        "apikey" => Ok(api_url()),
        "chatgpt" => Ok(CHATGPT_URL.into()),
        _ => Err(cannot_tell(
            "it is not logged in yet, and a ChatGPT login uses a different host from an API key",
        )),
    }
}

pub(super) fn point_at_proxy(agent: &mut Agent, proxy: &ProxyUrl) -> Outcome<()> {
    let layers = Layers::of(agent);
    let provider = layers.provider(agent);
    let key = base_url_key(&provider);
    let url = proxy.in_place_of(layers.text(&key), "/v1");
    let mut settings = Vec::new();
    if provider == "oss" || LOCAL_PROVIDERS.iter().any(|(id, _)| *id == provider) {
        agent.command.env(LOCAL_URL_VARIABLE, &url);
    } else if provider.contains('.') {
        return Err(Failure::new(format!(
            "Codex cannot override the provider {provider:?}. Take the dot out of its name."
        )));
    } else {
        settings.push(format!("{}={}", key.join("."), quote(&url)));
    }
    if provider == "openai" {
        agent.command.env(OPENAI.base_url_variable, &url);
    }
    // Its servers get almost none of its environment.
    if let Some(store) = &agent.store {
        let files = config_files(agent).into_iter().filter_map(|path| ConfigFile::read(&path).ok()?);
        let servers = files.flat_map(|file| servers(&file, KnownClient::named("codex")).unwrap_or_default());
        for server in servers.filter(|server| {
            server.stdio().is_some_and(|stdio| stdio.is_behind_freeboard()) && !server.name.contains('.')
        }) {
            for name in ["FREEBOARD_STORE", LLM_STORE_VARIABLE] {
                settings.push(format!(
                    "mcp_servers.{}.env.{name}={}",
                    server.name,
                    quote(&store.to_string_lossy())
                ));
            }
        }
    }
    // Of two for one key the later wins, and a subcommand's own replace those before it.
    let at = agent.flag_values(&OVERRIDE_FLAGS).last().map_or(0, |(words, _)| words.end);
    agent.arguments.splice(at..at, settings.into_iter().flat_map(|setting| ["-c".into(), setting.into()]));
    Ok(())
}
