//! What became of the content that a view stands for.

/// Whether the whole content was stored, and can be read back.
#[derive(Clone, Debug)]
pub enum StorageStatus {
    /// It is stored under this handle.
    Stored(String),
    /// It is stored under this handle, but the reader has no way to ask.
    Unreadable(String),
    /// It was not stored, for this reason.
    NotStored(String),
}

impl StorageStatus {
    /// The handle, if the content was stored.
    pub fn handle(&self) -> Option<&str> {
        match self {
            Self::Stored(handle) | Self::Unreadable(handle) => Some(handle),
            Self::NotStored(_) => None,
        }
    }
}
