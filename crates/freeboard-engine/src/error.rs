//! Why a read failed, in words that say what to do next.

use freeboard_store::{GetError, Handle, Origin, Removal};
use freeboard_util::format::truncate;
use freeboard_view::ViewError;

/// A read failed.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The text is no handle at all.
    #[error("{:?} is not a handle. A handle is the {} letters and digits that a notice gives.", truncate(.0, 40), Handle::LEN)]
    NotAHandle(String),
    /// The store has nothing to give for the handle.
    #[error("{}", describe_missing(.0))]
    Missing(GetError),
    /// The content is there, and the query is at fault.
    #[error(transparent)]
    Query(#[from] ViewError),
}

/// A [`ReadError`] as a notice for the model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ReadNotice(pub(crate) String);

fn describe_missing(error: &GetError) -> String {
    let GetError::Removed(why, origin) = error else {
        return match error {
            GetError::Unknown => {
                "Nothing is stored under this handle: it is mistyped, was evicted or cleared, \
                                  or belongs to another store. Make the call that gave it again."
                    .into()
            }
            other => format!("The result is unavailable: {other}."),
        };
    };
    let what_happened = match why {
        Removal::Expired => "expired, having gone unused for longer than the store allows",
        Removal::Damaged => "was damaged on disk, and has been removed",
        _ => "was evicted to keep the store within its disk budget",
    };
    format!("This result {what_happened}. {}", how_to_get_again(origin))
}

fn how_to_get_again(origin: &Origin) -> String {
    match (origin.name(), origin.arguments()) {
        ("", _) => "Make the call that gave it again.".into(),
        (name, arguments) => {
            format!("To get it again, repeat the call that made it: {name} {arguments}").trim_end().into()
        }
    }
}
