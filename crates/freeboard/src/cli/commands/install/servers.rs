//! Plans the changes to the servers in the clients' config files.

use freeboard_util::format::{pluralize, shell_quote};

use crate::clients::{ClientConfig, Selection, label, shown, user_folders};
use crate::failure::Outcome;
use crate::install::{
    ConfigFile, Edit, EntryTarget, ParseError, Plan, ServerEntry, UnsupportedEntry, apply, read_access,
    servers,
};
use crate::report::one_line;

/// Why a server's entry is not changed.
#[derive(Debug, thiserror::Error)]
pub(super) enum Skipped {
    #[error("skipped, since {0}")]
    Unsupported(UnsupportedEntry),
    #[error("wrapped already")]
    AlreadyWrapped,
    #[error("skipped, since {reason}. --client {client} wraps it")]
    ClientNotNamed { reason: &'static str, client: &'static str },
    #[error("skipped, since it runs in a sandbox or a debugger")]
    Sandboxed,
    #[error("skipped: give its program as command and the rest as args, and run this again")]
    CommandInOneString,
    #[error("skipped: its entry has been changed. Fix it by hand")]
    Modified,
    #[error("skipped: it was wrapped by hand")]
    WrappedByHand,
    #[error("not wrapped")]
    NotWrapped,
}

/// How the edits would break a file.
#[derive(Debug, thiserror::Error)]
enum ChangeError {
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error("a server would not keep its command or its URL. Give each a table of its own")]
    ServerChanged,
}

/// Gives the edits for a server, or says why there are none.
pub(super) type Editor<'a> = &'a dyn Fn(&ClientConfig, &ServerEntry) -> Result<Vec<Edit>, Skipped>;

/// Adds to `plan` what `editor` would change. Returns a line for each file that has to be left.
pub(super) fn plan(plan: &mut Plan, selection: &Selection, editor: Editor) -> Outcome<Vec<String>> {
    let user = user_folders()?;
    let (configs, mut errors) = selection.find()?;
    for config in &configs {
        let path = &config.file.path;
        let (description, new) = match edited(config, selection, editor) {
            Ok(edited) => edited,
            Err(error) => {
                errors.push(format!(
                    "{} is left as it is, since the change would break it: {error}",
                    shown(path)
                ));
                continue;
            }
        };
        let change = plan.add(config.client, config.file.clone());
        change.new = new;
        change.description = description;
        let was_wrapped = Vec::from_iter(config.servers.iter().map(ServerEntry::is_wrapped));
        if let Err(error) = read_access::update_entries(change, &was_wrapped)
            .and_then(|()| read_access::update_rule_file(plan, path, &user, selection.project.as_deref()))
        {
            let title = config.client.title;
            errors.push(format!("the rules of {title} for the read tool are left as they are: {error}"));
        }
    }
    Ok(errors)
}

/// Returns a description of the change, and the new file. The description is read back from that file.
fn edited(
    config: &ClientConfig,
    selection: &Selection,
    editor: Editor,
) -> Result<(String, ConfigFile), ChangeError> {
    let mut edits = Vec::new();
    // The index of each selected server, and why it is skipped if it is.
    let mut selected = Vec::new();
    for (index, server) in config.servers.iter().enumerate().filter(|(_, server)| selection.has(server)) {
        let outcome = match server.target {
            Ok(_) => editor(config, server),
            Err(reason) => Err(Skipped::Unsupported(reason)),
        };
        match outcome {
            Ok(server_edits) => {
                edits.extend(server_edits);
                selected.push((index, None));
            }
            Err(skipped) => selected.push((index, Some(skipped))),
        }
    }
    let new = config.file.with_text(apply(&config.file.text, edits));
    let after = servers(&new, config.client)?;
    if after.len() != config.servers.len()
        || !config.servers.iter().zip(&after).all(|(old, new)| old.is_same_as(new))
    {
        return Err(ChangeError::ServerChanged);
    }
    let mut description = String::new();
    for (index, skipped) in selected {
        let before = &config.servers[index];
        description += &match skipped {
            None => {
                format!("  {}\n    - {}\n    + {}\n", label(before), masked(before), masked(&after[index]))
            }
            Some(skipped) => format!("  {}: {skipped}\n", label(before)),
        };
    }
    Ok((description, new))
}

/// The entry's command line without the server's arguments. They do not change, and any of them may be a secret.
fn masked(server: &ServerEntry) -> String {
    let stdio = match &server.target {
        Ok(EntryTarget::Stdio(stdio)) => stdio,
        Ok(EntryTarget::Remote(remote)) => {
            let url = if remote.has_secret_url() { "a URL (***)" } else { &remote.url };
            let headers = (!remote.headers.is_empty())
                .then(|| format!(" *** ({})", pluralize(remote.headers.len(), "header")));
            return one_line(url, 200) + &headers.unwrap_or_default();
        }
        Err(_) => return String::new(),
    };
    // The words for a remote server are all ours, and name its secrets only by their variables.
    let wrapper_len =
        if server.remote().is_some() { stdio.words.len() } else { stdio.wrapper_len().unwrap_or(0) + 1 };
    let (shown, hidden) = stdio.words.split_at(wrapper_len);
    let shown = shown.iter().map(|word| if word.contains(' ') { shell_quote(word) } else { word.into() });
    let hidden =
        (!hidden.is_empty()).then(|| format!("*** ({})", pluralize(hidden.len(), "argument")).into());
    Vec::from_iter(shown.chain(hidden)).join(" ").replace(char::is_control, " ")
}
