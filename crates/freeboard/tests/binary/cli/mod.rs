//! The subcommands that are not proxies, and the settings that all share.

mod cap_and_read;
mod count;
mod docs;
mod hook;
mod install;
mod install_hooks;
mod install_remote;
mod render;
mod replay;
mod run;
mod settings;
mod stats;
mod sweep;
mod windows;
