//! Finds the servers that have just been wrapped and need a login.

use freeboard_proxy::mcp_client::{Address, Remote};

use crate::remote::login_store;
use crate::settings::Settings;

/// Asks each server, and gives a line for each that needs one.
pub(super) fn needed(mut servers: Vec<crate::install::RemoteEntry>, settings: &Settings) -> String {
    servers.sort_by(|one, other| one.url.cmp(&other.url));
    servers.dedup();
    std::thread::scope(|scope| {
        let threads =
            Vec::from_iter(servers.iter().map(|server| scope.spawn(|| login_advice(server, settings))));
        threads.into_iter().filter_map(|thread| thread.join().ok()?).collect()
    })
}

fn login_advice(server: &crate::install::RemoteEntry, settings: &Settings) -> Option<String> {
    // Only its client can fill in a variable.
    let is_plain = |text: &str| !text.contains(['$', '{']);
    let has_token = server.bearer_variable.is_some()
        || server.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    if has_token || !is_plain(&server.url) {
        return None;
    }
    let address = Address::parse(&server.url).ok()?;
    let headers = Vec::from_iter(server.headers.iter().filter(|(_, value)| is_plain(value)).cloned());
    let remote = Remote::new(address.clone(), &headers, login_store(settings).ok().as_ref()).ok()?;
    let command = address.login_command("");
    let unless = if headers == server.headers { "" } else { ", unless its headers authenticate it" };
    match freeboard_proxy::http::block_on(remote.needs_login()) {
        Ok(true) => Some(format!("{address} needs a separate login for freeboard{unless}. Run: {command}\n")),
        Ok(false) => None,
        Err(_) => Some(format!("{address} cannot be reached now. If it needs a login, run: {command}\n")),
    }
}
