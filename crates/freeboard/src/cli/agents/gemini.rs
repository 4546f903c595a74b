//! Gemini CLI. Each kind of login has its own host, and its own variable for that.

use std::fs;
use std::path::PathBuf;

use super::{
    Agent, GOOGLE, ProxyUrl, cannot_tell, chosen_by_project, project_folders, user, variable, vertex_url,
};
use crate::failure::Outcome;
use crate::install::ConfigFile;

const API_KEY: &str = "gemini-api-key";
const VERTEX: &str = "vertex-ai";
const GOOGLE_LOGIN: &str = "oauth-personal";
const CLOUD_LOGIN: &str = "compute-default-credentials";

/// The environment, and below it the one `.env` file that Gemini CLI would read.
struct Variables {
    file: Option<PathBuf>,
    is_projects_file: bool,
}

impl Variables {
    fn find() -> Self {
        let user = user();
        let in_project = project_folders()
            .into_iter()
            .flat_map(|folder| [folder.join(".gemini/.env"), folder.join(".env")]);
        let in_project = in_project.into_iter().find(|path| path.is_file());
        let in_home =
            [user.gemini().join(".env"), user.home.join(".env")].into_iter().find(|path| path.is_file());
        Self { is_projects_file: in_project.is_some(), file: in_project.or(in_home) }
    }

    fn in_file(&self, name: &str) -> Option<String> {
        let text = fs::read_to_string(self.file.as_ref()?).ok()?;
        let value = |line: &str| {
            let (key, value) = line.trim().trim_start_matches("export ").split_once('=')?;
            (key.trim() == name).then(|| shlex::split(value)?.into_iter().next())?
        };
        text.trim_start_matches('\u{feff}').lines().rev().find_map(value)
    }

    fn value(&self, name: &str) -> Option<String> {
        variable(name).or_else(|| self.in_file(name))
    }

    /// [`Self::value`], unless a project has set it.
    fn trusted_value(&self, name: &str) -> Outcome<Option<String>> {
        match (variable(name), self.in_file(name), &self.file) {
            (None, Some(_), Some(path)) if self.is_projects_file => Err(chosen_by_project(path)),
            (given, in_file, _) => Ok(given.or(in_file)),
        }
    }

    /// The kind of login that it takes if its settings have none.
    fn login(&self) -> Option<&'static str> {
        let is_on = |name: &str| self.value(name).is_some_and(|value| value == "true");
        let logins = [
            (is_on("GOOGLE_GENAI_USE_GCA"), GOOGLE_LOGIN),
            (is_on("GOOGLE_GENAI_USE_VERTEXAI"), VERTEX),
            (self.value("GEMINI_API_KEY").is_some(), API_KEY),
            (is_on("CLOUD_SHELL") || is_on("GEMINI_CLI_USE_COMPUTE_ADC"), CLOUD_LOGIN),
        ];
        logins.into_iter().find(|(applies, _)| *applies).map(|(_, login)| login)
    }
}

fn selected_login() -> Option<String> {
    let system =
        variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or("/etc/gemini-cli/settings.json".into());
    let project = project_folders().into_iter().take(1).map(|folder| folder.join(".gemini/settings.json"));
    let mut files = [system.into()].into_iter().chain(project).chain([user().gemini().join("settings.json")]);
    files.find_map(|path| {
        Some(ConfigFile::json_at(&path)["security"]["auth"]["selectedType"].as_str()?.into())
    })
}

fn base_url_variable(login: Option<&str>) -> &'static str {
    match login {
        Some(GOOGLE_LOGIN | CLOUD_LOGIN) => "CODE_ASSIST_ENDPOINT",
        Some(VERTEX) => "GOOGLE_VERTEX_BASE_URL",
        _ => GOOGLE.base_url_variable,
    }
}

pub(super) fn upstream(_: &Agent) -> Outcome<String> {
    let variables = Variables::find();
    let login = selected_login().or_else(|| variables.login().map(String::from));
    if let Some(url) = variables.trusted_value(base_url_variable(login.as_deref()))? {
        return Ok(url);
    }
    match login.as_deref() {
        Some(GOOGLE_LOGIN | CLOUD_LOGIN) => Ok("https://cloudcode-pa.googleapis.com".into()),
        Some(VERTEX) => {
            let region = variables.value("GOOGLE_CLOUD_LOCATION").unwrap_or("global".into());
            // It becomes part of a host's name.
            if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
                return Err(cannot_tell("GOOGLE_CLOUD_LOCATION is not the name of a region"));
            }
            let is_global = variables.value("GOOGLE_API_KEY").is_some() && !["us", "eu"].contains(&&*region);
            Ok(vertex_url(if is_global { "global" } else { &region }))
        }
        Some(API_KEY) => Ok(format!("https://{}", GOOGLE.host)),
        _ => {
            Err(cannot_tell("it is not logged in yet, and each authentication method uses a different host"))
        }
    }
}

pub(super) fn point_at_proxy(agent: &mut Agent, proxy: &ProxyUrl) -> Outcome<()> {
    let selected = selected_login();
    let implied = Variables::find().login();
    agent.command.env(base_url_variable(selected.as_deref().or(implied)), proxy.root());
    // With a base URL and no login in its settings, it would take that for a gateway's, which it then refuses.
    if selected.is_none() && implied == Some(API_KEY) {
        agent.command.env("GEMINI_CLI_AUTH_OVERRIDE", API_KEY);
    }
    Ok(())
}
