//! Finds the proxy's own AWS keys, in its environment or in a profile. It runs no program and asks no service.

use std::path::PathBuf;
use std::{env, fs};

use aws_credential_types::Credentials;

/// The proxy has no keys to sign with.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the request is signed for AWS, and a signature does not survive a proxy. freeboard has no keys to sign it again: \
     AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not set where it was started, and the profile {0:?} holds none. \
     Set them, as `aws configure export-credentials --format env` does for SSO and roles, or have the client send a \
     Bedrock API key"
)]
pub(crate) struct NoKeys(String);

/// The files are read each time, because tools replace the temporary keys in them.
pub(crate) fn find_keys() -> Result<Credentials, NoKeys> {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    let profile = variable("AWS_PROFILE").or_else(|| variable("AWS_DEFAULT_PROFILE"));
    let profile = profile.unwrap_or_else(|| "default".into());
    let in_file = |path_variable: &str, name: &str, section: &str| {
        let usual = || Some(env::home_dir()?.join(".aws").join(name));
        let text = fs::read_to_string(variable(path_variable).map(PathBuf::from).or_else(usual)?).ok()?;
        keys_from(|key| setting(&text, section, key))
    };
    keys_from(|key| variable(&key.to_uppercase()))
        .or_else(|| in_file("AWS_SHARED_CREDENTIALS_FILE", "credentials", &profile))
        .or_else(|| in_file("AWS_CONFIG_FILE", "config", &format!("profile {profile}")))
        .or_else(|| in_file("AWS_CONFIG_FILE", "config", "default").filter(|_| profile == "default"))
        .ok_or(NoKeys(profile))
}

fn keys_from(lookup: impl Fn(&str) -> Option<String>) -> Option<Credentials> {
    let (id, secret) = (lookup("aws_access_key_id")?, lookup("aws_secret_access_key")?);
    Some(Credentials::new(id, secret, lookup("aws_session_token"), None, "freeboard"))
}

/// The value of `key` under `[section]` in the `text` of one of AWS's files.
fn setting(text: &str, section: &str, key: &str) -> Option<String> {
    let mut is_in_section = false;
    let mut found = None;
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_in_section = name.split_whitespace().eq(section.split_whitespace());
        } else if let Some((name, value)) = line.split_once('=')
            && is_in_section
            && name.trim().eq_ignore_ascii_case(key)
        {
            found = value.split_whitespace().next();
        }
    }
    found.map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_that_of_its_own_section() {
        let text = "[default]\r\nkey=a\r\n[ profile  work ] # the office\n# key = old\nKEY = b== ; new\n[x]\nkey =\n";
        let found = ["default", "profile work", "work", "x"].map(|section| setting(text, section, "key"));
        assert_eq!(found, [Some("a".into()), Some("b==".into()), None, None]);
    }
}
