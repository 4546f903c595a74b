//! Reads the few fields of an X.509 certificate that are needed to accept it by itself.
//!
//! rustls refuses what `openssl` makes by default as a server's certificate: one that is marked as an authority, has
//! its host in the common name alone, or is of version 1.

use std::time::{Duration, UNIX_EPOCH};

const VERSION_TAG: u8 = 0xa0;
const UTC_TIME_TAG: u8 = 0x17;
const EXTENSIONS_TAG: u8 = 0xa3;
const COMMON_NAME_ID: &[u8] = &[0x55, 0x04, 0x03];
const ALTERNATIVE_NAMES_ID: &[u8] = &[0x55, 0x1d, 0x11];

pub(super) struct Certificate<'a> {
    pub(super) is_version_1: bool,
    /// Since 1970.
    pub(super) not_before: Duration,
    pub(super) not_after: Duration,
    pub(super) common_name: Option<&'a str>,
    pub(super) has_alternative_names: bool,
    /// Its `SubjectPublicKeyInfo`.
    pub(super) public_key: &'a [u8],
}

/// One value in DER.
#[derive(Clone, Copy)]
struct Element<'a> {
    tag: u8,
    content: &'a [u8],
    whole: &'a [u8],
}

impl<'a> Certificate<'a> {
    pub(super) fn parse(der: &'a [u8]) -> Option<Self> {
        let mut fields = Element::first_in(der)?.children().next()?.children().peekable();
        let is_version_1 = fields.next_if(|field| field.tag == VERSION_TAG).is_none();
        // The serial number, the algorithm and the issuer come first.
        let mut validity = fields.nth(3)?.children();
        let attributes = fields.next()?.children().flat_map(Element::children);
        let common_name = attributes.filter(|attribute| attribute.has_id(COMMON_NAME_ID)).last();
        let public_key = fields.next()?.whole;
        let lists = fields.filter(|field| field.tag == EXTENSIONS_TAG).flat_map(Element::children);
        Some(Self {
            is_version_1,
            not_before: validity.next()?.time()?,
            not_after: validity.next()?.time()?,
            common_name: common_name.and_then(|name| str::from_utf8(name.children().nth(1)?.content).ok()),
            has_alternative_names: lists
                .flat_map(Element::children)
                .any(|one| one.has_id(ALTERNATIVE_NAMES_ID)),
            public_key,
        })
    }
}

impl<'a> Element<'a> {
    fn first_in(bytes: &'a [u8]) -> Option<Self> {
        let (&[tag, first], rest) = bytes.split_first_chunk()?;
        let (len, rest) = match first {
            0..=0x7f => (usize::from(first), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(first & 0x7f))?;
                (digits.iter().fold(0, |len, &digit| len << 8 | usize::from(digit)), rest)
            }
            _ => return None,
        };
        let (content, after) = rest.split_at_checked(len)?;
        Some(Self { tag, content, whole: &bytes[..bytes.len() - after.len()] })
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let mut rest = self.content;
        std::iter::from_fn(move || Self::first_in(rest).inspect(|child| rest = &rest[child.whole.len()..]))
    }

    fn has_id(self, id: &[u8]) -> bool {
        self.children().next().is_some_and(|first| first.content == id)
    }

    fn time(self) -> Option<Duration> {
        let text = str::from_utf8(self.content).ok()?;
        let century = match self.tag {
            UTC_TIME_TAG if text < "50" => "20",
            UTC_TIME_TAG => "19",
            _ => "",
        };
        let text = format!("{century}{text}");
        let [year, month, day, hour, minute, second] =
            [0..4, 4..6, 6..8, 8..10, 10..12, 12..14].map(|digits| text.get(digits));
        let time = format!("{}-{}-{}T{}:{}:{}Z", year?, month?, day?, hour?, minute?, second?);
        humantime::parse_rfc3339(&time).ok()?.duration_since(UNIX_EPOCH).ok()
    }
}
