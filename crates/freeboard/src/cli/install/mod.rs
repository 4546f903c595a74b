//! Puts freeboard in front of the MCP servers in clients' config files, and takes it out again.
//!
//! A file is edited by splicing, so all but the words that are added keeps its bytes.

mod clients;
mod document;
mod edit;
mod files;
mod remote;
mod servers;
mod wrap;

pub(crate) use clients::{CLIENTS, KnownClient, UserFolders};
pub(crate) use document::ParseError;
pub(crate) use edit::{Edit, apply};
pub(crate) use files::{Backups, ConfigFile, stable_copy};
pub(crate) use remote::RemoteEntry;
pub(crate) use servers::{EntryTarget, ServerEntry, Stdio, UnsupportedEntry, servers};
