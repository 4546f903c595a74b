//! Reads values as people write them. One that does not parse is an error, never "off".

use std::borrow::Cow;
use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use freeboard_tokens::{BadTokenizer, Tokenizer};

/// Why a value cannot be used for its setting.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ValueError {
    #[error("{value:?} is not {expected}")]
    Unexpected { value: String, expected: String },
    #[error("the path is empty")]
    EmptyPath,
    #[error("there is no home folder for ~ to stand for")]
    NoHome,
    #[error("cannot find {}: {source}", path.display())]
    UnresolvablePath { path: PathBuf, source: io::Error },
    #[error("cannot read {}: {source}", path.display())]
    UnreadableFile { path: PathBuf, source: io::Error },
    #[error("{} is {source}", path.display())]
    BadTokenizer { path: PathBuf, source: BadTokenizer },
    #[error("a size of 0 is not allowed. Give one such as 500MB")]
    ZeroSize,
    #[error("a context window of 0 is not allowed. Give one such as 128k")]
    ZeroWindow,
    #[error("an image has at least 1 pixel on a side")]
    ZeroImageSide,
}

/// A setting's value before it is parsed, from a flag, the environment or the TOML file.
#[derive(Debug)]
pub(crate) struct RawValue {
    value: OsString,
    /// What a relative path starts from, if not the current folder.
    folder: Option<PathBuf>,
}

impl RawValue {
    /// A value whose relative paths start from the current folder.
    pub(crate) fn here(value: impl Into<OsString>) -> Self {
        Self { value: value.into(), folder: None }
    }

    pub(super) fn in_folder(value: String, folder: &Path) -> Self {
        Self { value: value.into(), folder: Some(folder.into()) }
    }

    pub(super) fn text(&self) -> Cow<'_, str> {
        self.value.to_string_lossy()
    }

    /// An absolute path. `~` is expanded here, because no shell reads a client's configuration.
    pub(crate) fn path(&self) -> Result<PathBuf, ValueError> {
        let path = Path::new(&self.value);
        let path = match (path.strip_prefix("~"), &self.folder) {
            _ if self.value.is_empty() => return Err(ValueError::EmptyPath),
            (Ok(rest), _) => std::env::home_dir().ok_or(ValueError::NoHome)?.join(rest),
            (_, Some(folder)) => folder.join(path),
            (_, None) => path.into(),
        };
        std::path::absolute(&path).map_err(|source| ValueError::UnresolvablePath { path, source })
    }

    pub(super) fn switch(&self) -> Result<bool, ValueError> {
        match self.text().trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(self.unexpected("true or false")),
        }
    }

    pub(super) fn count(&self) -> Result<usize, ValueError> {
        let count = self.quantity(|unit| match unit {
            "" => Some(1),
            "k" => Some(1000),
            "m" => Some(1_000_000),
            _ => None,
        });
        count
            .and_then(|count| count.try_into().ok())
            .ok_or_else(|| self.unexpected("a whole number, such as 8000 or 25k"))
    }

    pub(super) fn positive(&self) -> Result<usize, ValueError> {
        Some(self.count()?).filter(|&count| count > 0).ok_or_else(|| self.unexpected("1 or more"))
    }

    /// The value, if it is the URL of a bucket.
    pub(super) fn bucket(&self) -> Option<String> {
        self.text().starts_with("s3://").then(|| self.text().into())
    }

    /// kB, MB and K, M are powers of 1,000; KiB, MiB are powers of 1,024.
    pub(crate) fn size(&self) -> Result<u64, ValueError> {
        let size = self.quantity(|unit| {
            let prefix = ["bytes", "b"].iter().find_map(|bytes| unit.strip_suffix(bytes)).unwrap_or(unit);
            let (letter, base) = prefix
                .strip_suffix('i')
                .filter(|letter| !letter.is_empty())
                .map_or((prefix, 1000u64), |letter| (letter, 1024));
            Some(base.pow(["", "k", "m", "g", "t"].iter().position(|known| *known == letter)? as u32))
        });
        match size {
            Some(0) => Err(ValueError::ZeroSize),
            size => size.ok_or_else(|| self.unexpected("a size, such as 5000, 10MB or 1.5 GiB")),
        }
    }

    /// `HOST:PORT`, or a port alone for this machine. No name but `localhost` is looked up.
    pub(crate) fn address(&self) -> Result<SocketAddr, ValueError> {
        let text = self.text();
        let text = text.trim().trim_start_matches("http://").trim_end_matches('/');
        let port = text.trim_start_matches("localhost").trim_start_matches(':').parse::<u16>();
        let address = port.map(|port| SocketAddr::from(([127, 0, 0, 1], port))).or_else(|_| text.parse());
        address.map_err(|_| self.unexpected("an address and a port, such as 127.0.0.1:7373"))
    }

    /// The one of `choices` that the value names.
    pub(super) fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, ValueError> {
        let text = self.text();
        match choices.iter().find(|(name, _)| text.trim().eq_ignore_ascii_case(name)) {
            Some(&(_, choice)) => Ok(choice),
            None => Err(self.unexpected(&Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(" or "))),
        }
    }

    pub(super) fn duration(&self) -> Result<Duration, ValueError> {
        let parsed =
            humantime::parse_duration(self.text().trim()).ok().filter(|duration| !duration.is_zero());
        // A clock cannot add much more.
        let parsed = parsed.map(|duration| duration.min(Duration::from_secs(1 << 32)));
        parsed.ok_or_else(|| self.unexpected("a length of time with its unit, such as 90s, 8h or 7d"))
    }

    pub(crate) fn tokenizer(&self) -> Result<Tokenizer, ValueError> {
        match self.text().trim().to_lowercase().trim_end_matches("_base") {
            "o200k" => Ok(Tokenizer::O200k),
            "cl100k" => Ok(Tokenizer::Cl100k),
            "chars" => Ok(Tokenizer::Chars),
            name if name.ends_with(".json") || self.path().is_ok_and(|path| path.is_file()) => {
                let path = self.path()?;
                let json = std::fs::read(&path)
                    .map_err(|source| ValueError::UnreadableFile { path: path.clone(), source })?;
                Tokenizer::from_json(&json).map_err(|source| ValueError::BadTokenizer { path, source })
            }
            _ => Err(self.unexpected("o200k, cl100k, chars, or the path of a tokenizer.json")),
        }
    }

    /// A number and a unit, whose worth `factor` gives. A comma only groups thousands, so `1,5 GB` is refused.
    fn quantity(&self, factor: impl Fn(&str) -> Option<u64>) -> Option<u64> {
        let text = self.text().trim().to_lowercase().replace('_', "");
        let (number, unit) = text
            .split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.' && c != ',').unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let factor = u128::from(factor(unit.trim())?);
        let scale = 10u128.checked_pow(fraction.len() as u32)?;
        let amount =
            format!("{}{fraction}", whole.replace(',', "")).parse::<u128>().ok()?.checked_mul(factor)?;
        let is_plain = whole.split(',').skip(1).all(|group| group.len() == 3)
            && (factor > 1 || scale == 1 || fraction == "0");
        u64::try_from(amount / scale).ok().filter(|_| is_plain)
    }

    fn unexpected(&self, expected: &str) -> ValueError {
        ValueError::Unexpected { value: self.text().into(), expected: expected.into() }
    }
}

/// `1536` as `1.5 KiB`.
pub(crate) fn human_size(bytes: u64) -> String {
    match bytes.max(1).ilog(1024).min(4) {
        0 => format!("{bytes} B"),
        power => format!(
            "{:.1} {}iB",
            bytes as f64 / 1024f64.powi(power as i32),
            ["K", "M", "G", "T"][power as usize - 1]
        ),
    }
}
