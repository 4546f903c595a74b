//! OpenCode. It has many providers, and lays `OPENCODE_CONFIG_CONTENT` over its files.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{
    ANTHROPIC, Agent, GOOGLE, OPENAI, ProxyUrl, Vendor, cannot_tell, chosen_by_project, project_folders,
    slot, user, variable,
};
use crate::failure::{Failure, Outcome};
use crate::install::{ConfigFile, KnownClient};

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
/// Its name for a vendor, and what it expects at the end of that one's base URL.
const VENDORS: [(&str, Vendor, &str); 3] =
    [("anthropic", ANTHROPIC, "/v1"), ("openai", OPENAI, "/v1"), ("google", GOOGLE, "/v1beta")];

/// The settings, strongest first, each with its path if it is a project's.
struct Layers(Vec<(Option<PathBuf>, Value)>);

fn given_config() -> Value {
    let file = ConfigFile::missing(Path::new("variable.json"))
        .with_text(variable(CONFIG_VARIABLE).unwrap_or_default());
    serde_json::from_str(&file.text)
        .unwrap_or_else(|_| file.parse().map_or(Value::Null, |root| root.to_json()))
}

impl Layers {
    fn read() -> Self {
        let client = KnownClient::named("opencode");
        let of_projects = project_folders()
            .into_iter()
            .flat_map(|folder| client.files(&user(), Some(&folder)).into_iter().rev());
        let of_projects = of_projects.map(|path| (Some(path.clone()), ConfigFile::json_at(&path)));
        let of_user =
            client.files(&user(), None).into_iter().rev().map(|path| (None, ConfigFile::json_at(&path)));
        Self([(None, given_config())].into_iter().chain(of_projects).chain(of_user).collect())
    }

    fn text(&self, keys: &[&str]) -> Option<(Option<&Path>, &str)> {
        self.0.iter().find_map(|(path, layer)| {
            Some((path.as_deref(), keys.iter().fold(layer, |value, key| &value[key]).as_str()?))
        })
    }

    /// The provider of `--model PROVIDER/MODEL`, or of the model in the settings.
    fn provider(&self, agent: &Agent) -> Option<String> {
        let model = agent.flag_value(&["-m", "--model"]).or_else(|| Some(self.text(&["model"])?.1.into()))?;
        Some(model.split_once('/')?.0.into())
    }
}

fn base_url_key(provider: &str) -> [&str; 4] {
    ["provider", provider, "options", "baseURL"]
}

pub(super) fn upstream(agent: &Agent) -> Outcome<String> {
    let layers = Layers::read();
    let provider = layers.provider(agent).ok_or_else(|| cannot_tell("it has no --model PROVIDER/MODEL"))?;
    let logins =
        ConfigFile::json_at(&user().folder("XDG_DATA_HOME", ".local/share").join("opencode/auth.json"));
    match (layers.text(&base_url_key(&provider)), VENDORS.iter().find(|(id, ..)| *id == provider)) {
        (Some((Some(path), _)), _) => Err(chosen_by_project(path)),
        (Some((None, url)), _) if url.contains('{') => {
            let name = url.strip_prefix("{env:").and_then(|rest| rest.strip_suffix('}'));
            name.and_then(variable).ok_or_else(|| cannot_tell("its baseURL has a placeholder"))
        }
        (Some((None, url)), _) => Ok(url.into()),
        (None, _) if logins[&provider]["type"] == "oauth" => {
            Err(cannot_tell(format!("its login to {provider} chooses the host")))
        }
        (None, Some((_, vendor, _))) => {
            Ok(variable(vendor.base_url_variable).unwrap_or(format!("https://{}", vendor.host)))
        }
        (None, None) => Err(cannot_tell(format!("its provider {provider:?} has no baseURL in the settings"))),
    }
}

pub(super) fn point_at_proxy(agent: &mut Agent, proxy: &ProxyUrl) -> Outcome<()> {
    let layers = Layers::read();
    let by_host = VENDORS
        .iter()
        .find(|(_, vendor, _)| vendor.host == proxy.upstream.host())
        .map(|(id, ..)| (*id).into());
    let by_flag = agent.flag_value(&["-m", "--model"]).and_then(|_| layers.provider(agent));
    let provider: String = by_flag.or(by_host).or_else(|| layers.provider(agent)).ok_or_else(|| {
        Failure::new(
            "OpenCode has many providers. Say which is behind --upstream by adding --model PROVIDER/MODEL to its command.",
        )
    })?;
    let key = base_url_key(&provider);
    let version = VENDORS.iter().find(|(id, ..)| *id == provider).map_or("/v1", |(.., version)| version);
    let mut config = given_config();
    *slot(&mut config, &key) = proxy.in_place_of(layers.text(&key).map(|(_, url)| url), version).into();
    agent.command.env(CONFIG_VARIABLE, config.to_string());
    Ok(())
}
