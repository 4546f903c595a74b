//! The files that hold logins, one for each server.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use freeboard_util::{fs as files, unix_time};
use rmcp::transport::auth::{OAuthTokenResponse, StoredCredentials};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::OAuthError;
use crate::mcp_client::Address;

const FORMAT: &str = "freeboard-login-1";
/// A token is refreshed this many seconds before it expires, or after half its life if that is later.
const REFRESH_MARGIN: u64 = 30;

/// The folder of logins.
#[derive(Clone, Debug)]
pub struct LoginStore(pub PathBuf);

impl LoginStore {
    pub(super) fn file_of(&self, address: &Address) -> LoginFile {
        let name = blake3::hash(address.resource().trim_end_matches('/').as_bytes()).to_hex();
        LoginFile(self.0.join(&name[..32]).with_extension("json"))
    }
}

#[derive(Clone, Debug)]
pub(super) struct LoginFile(PathBuf);

/// All that one login has given.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Grant {
    pub(super) format: String,
    pub(super) url: String,
    /// The server's demand for a login, which may say where its metadata is.
    pub(super) challenge: Option<String>,
    pub(super) issuer: String,
    pub(super) revocation_endpoint: Option<String>,
    pub(super) client_id: String,
    pub(super) client_secret: Option<String>,
    pub(super) redirect_uri: String,
    pub(super) scopes: Vec<String>,
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    /// In seconds since 1970.
    pub(super) refresh_at: Option<u64>,
}

impl Grant {
    pub(super) fn with_tokens(self, response: &OAuthTokenResponse) -> Self {
        let tokens = serde_json::to_value(response).unwrap_or_default();
        let text = |name: &str| tokens[name].as_str().map(String::from);
        Self {
            format: FORMAT.into(),
            access_token: text("access_token").unwrap_or_default(),
            refresh_token: text("refresh_token").or(self.refresh_token),
            refresh_at: tokens["expires_in"]
                .as_u64()
                .map(|life| unix_time().saturating_add(life - REFRESH_MARGIN.min(life / 2))),
            ..self
        }
    }

    pub(super) fn is_due(&self) -> bool {
        self.refresh_token.is_some() && self.refresh_at.is_some_and(|time| time <= unix_time())
    }

    pub(super) fn credentials(&self) -> StoredCredentials {
        let tokens = json!({"access_token": self.access_token, "token_type": "bearer", "refresh_token": self.refresh_token});
        StoredCredentials::new(
            self.client_id.clone(),
            serde_json::from_value(tokens).ok(),
            self.scopes.clone(),
            None,
        )
        .with_issuer(Some(self.issuer.clone()))
    }
}

impl LoginFile {
    /// One that cannot be read is no login, which logging in mends.
    pub(super) fn read(&self) -> Option<Grant> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok().filter(|grant: &Grant| grant.format == FORMAT)
    }

    /// Whoever writes the file holds this.
    pub(super) async fn lock(&self) -> Result<File, OAuthError> {
        let file = self.clone();
        let locking = tokio::task::spawn_blocking(move || {
            file.0.parent().map_or(Ok(()), files::create_private_folder)?;
            files::lock(&file.0.with_extension("lock"))
        });
        locking.await.map_err(io::Error::other).flatten().map_err(|error| self.storage_error(error))
    }

    pub(super) fn write(&self, grant: &Grant) -> Result<(), OAuthError> {
        let temporary = self.0.with_extension("new");
        let write = || {
            let file = files::private().truncate(true).open(&temporary)?;
            serde_json::to_writer_pretty(&file, grant)?;
            // The refresh token that this replaces may be spent.
            file.sync_all()?;
            drop(file);
            fs::rename(&temporary, &self.0)
        };
        write().map_err(|error| self.storage_error(error))
    }

    pub(super) fn remove(&self) -> Result<(), OAuthError> {
        files::if_present(fs::remove_file(&self.0)).map(drop).map_err(|error| self.storage_error(error))
    }

    fn storage_error(&self, error: io::Error) -> OAuthError {
        OAuthError::Storage(self.0.clone(), error.into())
    }
}
