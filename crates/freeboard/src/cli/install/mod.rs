//! Puts freeboard in front of the MCP servers in clients' config files, hooks agents' shell tools, and undoes both.
//!
//! A file is edited by splicing, so all but the words that are added keeps its bytes.

mod clients;
mod document;
mod edit;
mod entries;
mod files;
mod hooks;
mod plan;
pub(crate) mod read_access;
mod read_server;
mod remote;
mod servers;
mod wrap;

pub(crate) use clients::{CLIENTS, KnownClient, Limits, UserFolders};
pub(crate) use document::ParseError;
pub(crate) use edit::{Edit, apply};
pub(crate) use files::{Backups, ConfigFile, stable_copy};
pub(crate) use hooks::{HOOK_MARK, HookCommand, HookedAgent};
pub(crate) use plan::{FileChange, Plan};
pub(crate) use read_server::is_read_server;
pub(crate) use remote::RemoteEntry;
pub(crate) use servers::{EntryTarget, ServerEntry, Stdio, UnsupportedEntry, servers};
