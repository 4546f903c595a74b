//! The options of both packages, and the library's values that are made from them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use freeboard::cap::Capper;
use freeboard::fit::Fitter;
use freeboard::{Budget, Store, Tokenizer, ToolPolicy};
use serde::Deserialize;

use crate::{Error, Result};

/// A larger budget in tokens raises the default one in characters.
const CHARS_PER_TOKEN: usize = 4;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Options {
    jq_program: PathBuf,
    store: Option<PathBuf>,
    store_max_size: Option<u64>,
    max_tokens: Option<usize>,
    max_chars: Option<usize>,
    tokenizer: Option<String>,
    tools: Option<BTreeMap<String, ToolOptions>>,
    window: Option<usize>,
    reserve: Option<usize>,
    compact_at: Option<usize>,
    model: Option<String>,
    api: Option<String>,
    upstream: Option<String>,
    summary_model: Option<String>,
    strict: Option<bool>,
    cap_results: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolOptions {
    max_tokens: Option<usize>,
    max_chars: Option<usize>,
    exempt: Option<bool>,
    store: Option<bool>,
}

/// The options with what takes time to make from them.
pub(crate) struct Setup {
    options: Options,
    store: Store,
    tokenizer: Option<Tokenizer>,
}

impl Setup {
    pub(crate) fn parse(json: &str) -> Result<Self> {
        let value: serde_json::Value = serde_json::from_str(json).map_err(Error::setting)?;
        let options = Options::deserialize(&value).map_err(|error| {
            // The error does not name the option whose value is wrong.
            let is_wrong = |(key, value): &(&String, &serde_json::Value)| {
                Options::deserialize(serde_json::json!({"jq_program": "", *key: value})).is_err()
            };
            let key = value.as_object().and_then(|members| members.iter().find(is_wrong));
            Error::setting(format!("{}: {error}", key.map_or("options", |(key, _)| key)))
        })?;
        let tokenizer = options.tokenizer.as_deref().map(tokenizer).transpose()?;
        Ok(Self { store: store(&options)?, tokenizer, options })
    }

    pub(crate) fn capper(&self) -> Result<Capper> {
        let options = &self.options;
        let budget = |max_tokens: Option<usize>, max_chars: Option<usize>| {
            let default = Budget::default();
            let max_tokens = max_tokens.or(options.max_tokens).unwrap_or(default.max_tokens());
            let by_tokens = default.max_chars().max(max_tokens.saturating_mul(CHARS_PER_TOKEN));
            let tokenizer = self.tokenizer.clone().unwrap_or(default.tokenizer().clone());
            Budget::new(max_tokens, max_chars.or(options.max_chars).unwrap_or(by_tokens), tokenizer)
                .map_err(Error::setting)
        };
        let mut capper = Capper::with_store(self.store.clone())
            .jq_program(&options.jq_program)
            .budget(budget(None, None)?);
        for (name, tool) in options.tools.iter().flatten() {
            let policy = ToolPolicy::default().budget(budget(tool.max_tokens, tool.max_chars)?);
            capper =
                capper.tool(name, policy.exempt(tool.exempt == Some(true)).stored(tool.store != Some(false)));
        }
        Ok(capper)
    }

    pub(crate) fn fitter(&self, capper: &Capper) -> Result<Fitter> {
        fn with<T>(fitter: Fitter, value: Option<T>, set: impl FnOnce(Fitter, T) -> Fitter) -> Fitter {
            match value {
                Some(value) => set(fitter, value),
                None => fitter,
            }
        }
        let options = &self.options;
        if let Some(window) = options.window.filter(|&window| window <= options.reserve.unwrap_or(0)) {
            return Err(Error::setting(format!(
                "a context window of {window} tokens leaves none for the prompt once the response is \
                 reserved. Set a larger `window`."
            )));
        }
        let api = options.api.as_deref().map(str::parse).transpose().map_err(Error::setting)?;
        let mut fitter = Fitter::with_store(self.store.clone()).rules_of(capper);
        fitter = with(fitter, (options.cap_results == Some(true)).then_some(capper), Fitter::cap_results);
        fitter = with(fitter, options.window, Fitter::window);
        fitter = with(fitter, options.reserve, Fitter::reserve);
        fitter = with(fitter, options.compact_at, Fitter::compact_at);
        fitter = with(fitter, options.model.clone(), Fitter::model);
        fitter = with(fitter, options.upstream.clone(), Fitter::upstream);
        fitter = with(fitter, options.summary_model.clone(), Fitter::summary_model);
        fitter = with(fitter, options.strict, Fitter::strict);
        fitter = with(fitter, self.tokenizer.clone(), Fitter::tokenizer);
        Ok(with(fitter, api, Fitter::api))
    }
}

fn store(options: &Options) -> Result<Store> {
    let named = || std::env::var_os("FREEBOARD_STORE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = options.store.clone().or_else(named).or_else(Store::default_folder);
    let folder = folder.ok_or_else(|| {
        Error::setting("there is no home folder to keep the store in. Set the `store` option.")
    })?;
    if folder.starts_with("s3:") {
        return Err(Error::setting("store: only the freeboard program can use a bucket. Give a folder."));
    }
    // The application may change its current folder later.
    let store =
        Store::new(std::path::absolute(folder).map_err(|error| Error::setting(format!("store: {error}")))?);
    Ok(match options.store_max_size {
        Some(bytes) => store.max_size(bytes),
        None => store,
    })
}

pub(crate) fn tokenizer(name: &str) -> Result<Tokenizer> {
    match name.trim_end_matches("_base") {
        "o200k" => Ok(Tokenizer::O200k),
        "cl100k" => Ok(Tokenizer::Cl100k),
        _ => {
            let wrong = |cause: &dyn std::fmt::Display| {
                Error::setting(format!(
                    "tokenizer: {name}: {cause}. Give o200k, cl100k or the path of a tokenizer.json."
                ))
            };
            let json = std::fs::read(Path::new(name)).map_err(|error| wrong(&error))?;
            Tokenizer::from_json(&json).map_err(|error| wrong(&error))
        }
    }
}
