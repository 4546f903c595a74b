//! Points an agent at the proxy, without touching its files.

use std::env;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use freeboard_proxy::llm::Upstream;
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};

struct Provider {
    /// The program that is its own agent.
    agent: &'static str,
    /// What its SDKs read their base URL from.
    variable: &'static str,
    host: &'static str,
    /// Its name in OpenCode's settings.
    id: &'static str,
    /// What OpenCode expects at the end of its base URL.
    version: &'static str,
}

const OPENAI: Provider = Provider {
    agent: "codex",
    variable: "OPENAI_BASE_URL",
    host: "api.openai.com",
    id: "openai",
    version: "/v1",
};

const PROVIDERS: [Provider; 3] = [
    Provider {
        agent: "claude",
        variable: "ANTHROPIC_BASE_URL",
        host: "api.anthropic.com",
        id: "anthropic",
        version: "/v1",
    },
    OPENAI,
    Provider {
        agent: "gemini",
        variable: "GOOGLE_GEMINI_BASE_URL",
        host: "generativelanguage.googleapis.com",
        id: "google",
        version: "/v1beta",
    },
];

fn name_of(agent: &Command) -> String {
    Path::new(agent.get_program()).file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Where `agent` would send its requests without us, if it is one that we know.
pub(crate) fn usual_upstream(agent: &Command) -> Option<String> {
    let provider = PROVIDERS.iter().find(|provider| provider.agent == name_of(agent))?;
    Some(
        env::var(provider.variable)
            .ok()
            .filter(|url| !url.is_empty())
            .unwrap_or(format!("https://{}", provider.host)),
    )
}

/// `agent`, sending to the proxy at `address` what it would send to `upstream`.
pub(crate) fn pointed(agent: &Command, address: SocketAddr, upstream: &Upstream) -> Outcome<Command> {
    let (name, mut pointed) = (name_of(agent), Command::new(agent.get_program()));
    // One provider's key must not go to another, so only the variable that belongs to the upstream is set.
    let hosted = PROVIDERS.iter().find(|provider| provider.host == upstream.host());
    let own = PROVIDERS.iter().find(|provider| provider.agent == name).or(hosted);
    // The proxy puts the upstream's own path before each request's.
    let versioned = |provider: &Provider| {
        let lacks_version = !upstream.path().split('/').any(|part| part.starts_with("v1"))
            && !upstream.path().ends_with("/codex");
        format!("http://{address}{}", if lacks_version { provider.version } else { "" })
    };
    for provider in PROVIDERS.iter().filter(|provider| own.is_none_or(|own| own.id == provider.id)) {
        pointed.env(
            provider.variable,
            if provider.id == OPENAI.id { versioned(provider) } else { format!("http://{address}") },
        );
    }
    match name.as_str() {
        "codex" => _ = pointed.args(["-c", &format!("openai_base_url={}", Value::from(versioned(&OPENAI)))]),
        "opencode" => {
            let id = provider_in(agent).or(hosted.map(|provider| provider.id.into())).ok_or_else(|| {
                Failure::new("OpenCode has many providers. Say which is behind --upstream by adding --model PROVIDER/MODEL to its command.")
            })?;
            let url = versioned(PROVIDERS.iter().find(|provider| provider.id == id).unwrap_or(&OPENAI));
            pointed.env("OPENCODE_CONFIG_CONTENT", opencode_override(&id, &url));
        }
        _ => {}
    }
    // A proxy that is set for the way out cannot reach this machine's loopback.
    let mut exempt = env::var_os("no_proxy").or(env::var_os("NO_PROXY")).unwrap_or_default();
    exempt.push(format!("{}{}", if exempt.is_empty() { "" } else { "," }, address.ip()));
    pointed.env("NO_PROXY", &exempt).env("no_proxy", &exempt);
    pointed.args(agent.get_args());
    Ok(pointed)
}

/// The provider of `--model PROVIDER/MODEL`.
fn provider_in(agent: &Command) -> Option<String> {
    let words = Vec::from_iter(agent.get_args().map(|word| word.to_string_lossy()));
    let after_flag =
        words.windows(2).find(|pair| pair[0] == "-m" || pair[0] == "--model").map(|pair| &*pair[1]);
    let model = after_flag.or_else(|| words.iter().find_map(|word| word.strip_prefix("--model=")))?;
    Some(model.split_once('/')?.0.into())
}

/// OpenCode lays this over its files. What the user has in the same variable stays.
fn opencode_override(provider: &str, url: &str) -> String {
    let given = env::var("OPENCODE_CONFIG_CONTENT").ok().and_then(|text| serde_json::from_str(&text).ok());
    let mut config = given.unwrap_or(Value::Null);
    let url_slot = ["provider", provider, "options", "baseURL"].iter().fold(&mut config, |object, key| {
        if !object.is_object() {
            *object = json!({});
        }
        &mut object[key]
    });
    *url_slot = url.into();
    config.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_that_is_listened_on_is_exempt_from_a_proxy() {
        let upstream = Upstream::parse("http://127.0.0.1:8080").unwrap();
        let agent = pointed(&Command::new("claude"), "[::1]:7".parse().unwrap(), &upstream).ok().unwrap();
        let (_, exempt) = agent.get_envs().find(|(name, _)| name.eq_ignore_ascii_case("no_proxy")).unwrap();
        assert_eq!(exempt.unwrap().to_string_lossy().rsplit(',').next(), Some("::1"));
    }
}
