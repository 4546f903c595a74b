//! Points an agent at the proxy, without touching its files.

use std::env;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use freeboard_proxy::llm::ModelUpstream;
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};

/// A company with a model API, and how agents are told where that is.
struct Vendor {
    /// The program that is its own agent.
    agent: &'static str,
    /// What its SDKs read their base URL from.
    base_url_variable: &'static str,
    host: &'static str,
    /// Its name in OpenCode's settings.
    opencode_id: &'static str,
    /// What OpenCode expects at the end of its base URL.
    version: &'static str,
}

const OPENAI: Vendor = Vendor {
    agent: "codex",
    base_url_variable: "OPENAI_BASE_URL",
    host: "api.openai.com",
    opencode_id: "openai",
    version: "/v1",
};

const VENDORS: [Vendor; 3] = [
    Vendor {
        agent: "claude",
        base_url_variable: "ANTHROPIC_BASE_URL",
        host: "api.anthropic.com",
        opencode_id: "anthropic",
        version: "/v1",
    },
    OPENAI,
    Vendor {
        agent: "gemini",
        base_url_variable: "GOOGLE_GEMINI_BASE_URL",
        host: "generativelanguage.googleapis.com",
        opencode_id: "google",
        version: "/v1beta",
    },
];

fn program_name(agent: &Command) -> String {
    Path::new(agent.get_program()).file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Where `agent` would send its requests without us, if it is one that we know.
pub(crate) fn default_upstream(agent: &Command) -> Option<String> {
    let vendor = VENDORS.iter().find(|vendor| vendor.agent == program_name(agent))?;
    Some(
        env::var(vendor.base_url_variable)
            .ok()
            .filter(|url| !url.is_empty())
            .unwrap_or(format!("https://{}", vendor.host)),
    )
}

/// `agent`, sending to the proxy at `address` what it would send to `upstream`.
pub(crate) fn through_proxy(
    agent: &Command,
    address: SocketAddr,
    upstream: &ModelUpstream,
) -> Outcome<Command> {
    let name = program_name(agent);
    let mut command = Command::new(agent.get_program());
    // One provider's key must not go to another, so only the variable that belongs to the upstream is set.
    let by_host = VENDORS.iter().find(|vendor| vendor.host == upstream.host());
    let behind_proxy = VENDORS.iter().find(|vendor| vendor.agent == name).or(by_host);
    // The proxy puts the upstream's own path before each request's.
    let versioned_url = |vendor: &Vendor| {
        let lacks_version = !upstream.path().split('/').any(|part| part.starts_with("v1"))
            && !upstream.path().ends_with("/codex");
        format!("http://{address}{}", if lacks_version { vendor.version } else { "" })
    };
    for vendor in VENDORS
        .iter()
        .filter(|vendor| behind_proxy.is_none_or(|known| known.opencode_id == vendor.opencode_id))
    {
        command.env(
            vendor.base_url_variable,
            if vendor.opencode_id == OPENAI.opencode_id {
                versioned_url(vendor)
            } else {
                format!("http://{address}")
            },
        );
    }
    match name.as_str() {
        "codex" => {
            command.args(["-c", &format!("openai_base_url={}", Value::from(versioned_url(&OPENAI)))]);
        }
        "opencode" => {
            let by_host = by_host.map(|vendor| vendor.opencode_id.into());
            let Some(id) = opencode_provider(agent).or(by_host) else {
                return Err(Failure::new(
                    "OpenCode has many providers. Say which is behind --upstream by adding --model \
                     PROVIDER/MODEL to its command.",
                ));
            };
            let vendor = VENDORS.iter().find(|vendor| vendor.opencode_id == id).unwrap_or(&OPENAI);
            command.env("OPENCODE_CONFIG_CONTENT", opencode_override(&id, &versioned_url(vendor)));
        }
        _ => {}
    }
    // A proxy that is set for the way out cannot reach this machine's loopback.
    let mut exempt = env::var_os("no_proxy").or(env::var_os("NO_PROXY")).unwrap_or_default();
    exempt.push(format!("{}{}", if exempt.is_empty() { "" } else { "," }, address.ip()));
    command.env("NO_PROXY", &exempt).env("no_proxy", &exempt);
    command.args(agent.get_args());
    Ok(command)
}

/// The provider of `--model PROVIDER/MODEL`.
fn opencode_provider(agent: &Command) -> Option<String> {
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
        let upstream = ModelUpstream::parse("http://127.0.0.1:8080").unwrap();
        let agent =
            through_proxy(&Command::new("claude"), "[::1]:7".parse().unwrap(), &upstream).ok().unwrap();
        let (_, exempt) = agent.get_envs().find(|(name, _)| name.eq_ignore_ascii_case("no_proxy")).unwrap();
        assert_eq!(exempt.unwrap().to_string_lossy().rsplit(',').next(), Some("::1"));
    }
}
