//! A string that is cheap to copy.

use std::ops::{Deref, Range};

use jaq_json::Rc;

#[derive(Clone, Debug)]
pub(crate) enum Text {
    /// Part of the input or of the program, which both last as long as the child.
    Static(&'static str),
    Shared(Rc<String>),
}

impl Text {
    pub(crate) fn slice(&self, bytes: Range<usize>) -> Self {
        match self {
            Self::Static(text) => Self::Static(&text[bytes]),
            Self::Shared(text) => text[bytes].to_owned().into(),
        }
    }

    /// Appends in place, unless the string is shared.
    pub(crate) fn push_str(&mut self, more: &str) {
        if let Self::Shared(text) = self
            && let Some(text) = Rc::get_mut(text)
        {
            text.push_str(more);
        } else {
            *self = [self, more].concat().into();
        }
    }

    pub(crate) fn char_count(&self) -> usize {
        bytecount::num_chars(self.as_bytes())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Static(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::Shared(Rc::new(text))
    }
}
