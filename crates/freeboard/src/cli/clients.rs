//! The clients' config files that `install`, `uninstall` and `doctor` work on.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::{Arg, ArgAction, ArgMatches};
use freeboard_util::format::closest_matches;

use crate::failure::{Failure, Outcome};
use crate::install::{CLIENTS, Client, ConfigFile, Places, Server, servers};
use crate::report::one_line;
use crate::settings::home_folder;

/// One file that could be read.
pub(crate) struct Found {
    pub(crate) client: &'static Client,
    pub(crate) file: ConfigFile,
    pub(crate) servers: Vec<Server>,
}

/// What the arguments narrow the work to.
pub(crate) struct Selection {
    pub(crate) project: Option<PathBuf>,
    clients: Vec<String>,
    servers: Vec<String>,
}

pub(crate) fn arguments() -> [Arg; 3] {
    let many = |name: &'static str| Arg::new(name).long(name).value_name("NAME").action(ArgAction::Append);
    [
        many("client")
            .value_parser(CLIENTS.each_ref().map(|client| client.id))
            .value_delimiter(',')
            .help("Only this client. May be repeated"),
        many("server").help("Only the server of this name. May be repeated"),
        Arg::new("project")
            .long("project")
            .action(ArgAction::SetTrue)
            .help("The shared files in the current folder, not the user's own"),
    ]
}

impl Selection {
    pub(crate) fn of(arguments: &ArgMatches) -> Outcome<Self> {
        let many = |name: &str| arguments.get_many::<String>(name).into_iter().flatten().cloned().collect();
        let project = arguments.get_flag("project").then(env::current_dir).transpose();
        let project =
            project.map_err(|error| Failure::new(format!("cannot find the current folder: {error}")))?;
        Ok(Self { project, clients: many("client"), servers: many("server") })
    }

    pub(crate) fn names(&self, client: &Client) -> bool {
        self.clients.iter().any(|id| id == client.id)
    }

    pub(crate) fn has(&self, server: &Server) -> bool {
        self.servers.is_empty() || self.servers.contains(&server.name)
    }

    /// The files that have a server that is selected, and a line for each file that cannot be read.
    pub(crate) fn find(&self) -> Outcome<(Vec<Found>, Vec<String>)> {
        let places = Places { home: home_folder()?, variable: |name| env::var_os(name) };
        let (mut found, mut faults, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for client in CLIENTS.iter().filter(|client| self.clients.is_empty() || self.names(client)) {
            for path in client.files(&places, self.project.as_deref()) {
                // Two clients may share a file through a link, and a project's link must not lead to a user's file.
                let target = fs::canonicalize(&path).unwrap_or(path.clone());
                let is_outside = |project: &PathBuf| {
                    fs::canonicalize(project).is_ok_and(|it| path.exists() && !target.starts_with(it))
                };
                let read = match self.project.as_ref().is_some_and(is_outside) {
                    true => Err("it is a link that leads out of the project".into()),
                    false => ConfigFile::read(&path).map_err(|error| error.to_string()),
                };
                match read.and_then(|file| file.map(|file| Ok((servers(&file, client)?, file))).transpose()) {
                    Ok(Some((servers, file))) if !servers.is_empty() && seen.insert(target) => {
                        found.push(Found { client, file, servers })
                    }
                    Ok(_) => {}
                    Err(cause) => {
                        faults.push(format!("{} cannot be read, and is left as it is: {cause}", shown(&path)))
                    }
                }
            }
        }
        let names = || found.iter().flat_map(|it| &it.servers).map(|server| &server.name);
        if let Some(unknown) = self.servers.iter().find(|name| names().all(|known| known != *name)) {
            let like =
                closest_matches(unknown, names(), 1).first().map(|like| format!(" Did you mean {like:?}?"));
            return Err(Failure::new(format!(
                "no server is named {unknown:?}.{}{}",
                like.unwrap_or_default(),
                String::from_iter(faults.iter().map(|it| format!("\n{it}")))
            )));
        }
        found.retain(|it| it.servers.iter().any(|server| self.has(server)));
        Ok((found, faults))
    }
}

impl Found {
    pub(crate) fn title(&self) -> String {
        format!("{}: {}", self.client.title, shown(&self.file.path))
    }
}

pub(crate) fn label(server: &Server) -> String {
    let scope = server.scope.as_ref().map(|scope| format!(" (in {scope})"));
    one_line(&format!("{}{}", server.name, scope.unwrap_or_default()), 200)
}

pub(crate) fn shown(path: &Path) -> String {
    let in_home =
        home_folder().ok().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    crate::folders::shown(in_home.as_deref().unwrap_or(path))
}
