//! The clients' config files that `install`, `uninstall` and `doctor` work on.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use clap::{Arg, ArgAction, ArgMatches};
use freeboard_util::format::closest_matches;

use crate::failure::{Failure, Outcome};
use crate::install::{
    CLIENTS, ConfigFile, HookedAgent, KnownClient, ParseError, ServerEntry, UserFolders, is_read_server,
    servers,
};
use crate::report::one_line;
use crate::settings::home_folder;

/// Why a client's config file cannot be used.
#[derive(Debug, thiserror::Error)]
enum ConfigError {
    #[error("it is a link that leads out of the project")]
    OutsideProject,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Parse(#[from] ParseError),
}

/// A client's config file, and the servers in it.
pub(crate) struct ClientConfig {
    pub(crate) client: &'static KnownClient,
    pub(crate) file: ConfigFile,
    pub(crate) servers: Vec<ServerEntry>,
}

/// What the arguments narrow the work to.
pub(crate) struct Selection {
    pub(crate) project: Option<PathBuf>,
    clients: Vec<String>,
    servers: Vec<String>,
    pub(crate) has_mcp: bool,
    pub(crate) has_shell: bool,
}

/// The arguments that [`Selection`] reads.
pub(crate) fn arguments() -> [Arg; 4] {
    let many = |name: &'static str| Arg::new(name).long(name).value_name("NAME").action(ArgAction::Append);
    [
        many("client")
            .value_parser(CLIENTS.each_ref().map(|client| client.id))
            .value_delimiter(',')
            .help("Only this client. May be repeated"),
        many("server").help("Only the server of this name. May be repeated"),
        Arg::new("only")
            .long("only")
            .value_name("PART")
            .value_parser(["mcp", "shell"])
            .help("Only the MCP servers, or only the agents' shell tools"),
        Arg::new("project")
            .long("project")
            .action(ArgAction::SetTrue)
            .help("The shared files in the current folder, not the user's own"),
    ]
}

impl Selection {
    pub(crate) fn of(arguments: &ArgMatches) -> Outcome<Self> {
        let many =
            |name: &str| Vec::from_iter(arguments.get_many::<String>(name).into_iter().flatten().cloned());
        let project = arguments.get_flag("project").then(env::current_dir).transpose();
        let project =
            project.map_err(|error| Failure::new(format!("cannot find the current folder: {error}")))?;
        let servers = many("server");
        let only = arguments.get_one::<String>("only").map(String::as_str);
        let is_about_servers = project.is_some() || !servers.is_empty();
        if only == Some("shell") && is_about_servers {
            return Err(Failure::new(
                "shell hooks are set per user, not per project or server. Leave out --project and --server.",
            ));
        }
        let has_shell = only != Some("mcp") && !is_about_servers;
        Ok(Self { project, clients: many("client"), servers, has_mcp: only != Some("shell"), has_shell })
    }

    /// Whether `--client` leaves `client` in.
    pub(crate) fn includes(&self, client: &KnownClient) -> bool {
        self.clients.is_empty() || self.names(client)
    }

    /// The agents whose shell tools are selected: those that are named, or else those that the user has.
    pub(crate) fn agents(&self, user: &UserFolders) -> Vec<HookedAgent> {
        let is_selected = |agent: &HookedAgent| {
            self.has_shell
                && (self.names(agent.client()) || (self.clients.is_empty() && agent.is_present(user)))
        };
        HookedAgent::ALL.into_iter().filter(is_selected).collect()
    }

    /// Whether `--client` names `client`.
    pub(crate) fn names(&self, client: &KnownClient) -> bool {
        self.clients.iter().any(|id| id == client.id)
    }

    /// Whether `server` is selected.
    pub(crate) fn has(&self, server: &ServerEntry) -> bool {
        !is_read_server(server) && (self.servers.is_empty() || self.servers.contains(&server.name))
    }

    /// The files that have a server that is selected, and a line for each file that cannot be read.
    pub(crate) fn find(&self) -> Outcome<(Vec<ClientConfig>, Vec<String>)> {
        let user = user_folders()?;
        let mut found = Vec::new();
        let mut errors = Vec::new();
        // Two clients may share a file through a link.
        let mut seen = HashSet::new();
        for client in CLIENTS.iter().filter(|client| self.has_mcp && self.includes(client)) {
            for path in client.files(&user, self.project.as_deref()) {
                let target = fs::canonicalize(&path).unwrap_or(path.clone());
                match self.read(client, &path, &target) {
                    Ok(Some(config)) if !config.servers.is_empty() && seen.insert(target) => {
                        found.push(config)
                    }
                    Ok(_) => {}
                    Err(error) => {
                        errors.push(format!("{} cannot be read, and is left as it is: {error}", shown(&path)))
                    }
                }
            }
        }
        self.check_server_names(&found, &errors)?;
        found.retain(|config| config.servers.iter().any(|server| self.has(server)));
        Ok((found, errors))
    }

    /// Reads the file at `path`, which resolves to `target`. `None` if there is none.
    fn read(
        &self,
        client: &'static KnownClient,
        path: &Path,
        target: &Path,
    ) -> Result<Option<ClientConfig>, ConfigError> {
        // A project's link must not lead to a user's file.
        if let Some(project) = &self.project
            && fs::canonicalize(project).is_ok_and(|project| path.exists() && !target.starts_with(project))
        {
            return Err(ConfigError::OutsideProject);
        }
        let Some(file) = ConfigFile::read(path)? else { return Ok(None) };
        Ok(Some(ClientConfig { client, servers: servers(&file, client)?, file }))
    }

    /// Fails if `--server` names one that was not found, and then also lists the files that could not be read.
    fn check_server_names(&self, found: &[ClientConfig], errors: &[String]) -> Outcome<()> {
        let names = || found.iter().flat_map(|config| &config.servers).map(|server| &server.name);
        let Some(unknown) = self.servers.iter().find(|name| names().all(|known| known != *name)) else {
            return Ok(());
        };
        let mut message = format!("no server is named {unknown:?}.");
        if let Some(closest) = closest_matches(unknown, names(), 1).first() {
            message += &format!(" Did you mean {closest:?}?");
        }
        for error in errors {
            message += &format!("\n{error}");
        }
        Err(Failure::new(message))
    }
}

pub(crate) fn user_folders() -> Outcome<UserFolders> {
    Ok(UserFolders { home: home_folder()?, variable: |name| env::var_os(name) })
}

/// A server's name for the terminal, with its project if it has one.
pub(crate) fn label(server: &ServerEntry) -> String {
    let scope = server.scope.as_ref().map(|scope| format!(" (in {scope})"));
    one_line(&format!("{}{}", server.name, scope.unwrap_or_default()), 200)
}

/// A path for the terminal, with `~` for the home folder.
pub(crate) fn shown(path: &Path) -> String {
    let in_home =
        home_folder().ok().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    crate::folders::printable_path(in_home.as_deref().unwrap_or(path))
}
