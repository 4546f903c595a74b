//! Caps results into a store, and answers reads from it.

use std::sync::Arc;

use freeboard_jq::Runner;
use freeboard_json::Value;
use freeboard_store::stats::Counter;
use freeboard_store::{GetError, Handle, Origin, Store, Stored};
use freeboard_util::format::truncate;
use freeboard_view::{
    CallSyntax, Document, Lines, Measure, Part, Query, READ_TOOL, StorageStatus, View, ViewError, ViewOptions,
};

use crate::read_cache::ReadCache;
use crate::read_limit::ReadLimit;
use crate::read_tool::Arguments;
use crate::transcript::{self, Transcript};
use crate::{CapOutcome, Capped, Policies, Policy, ReadError, ReadNotice, ToolResult};

/// Turns results that are too large into views, and answers queries on them. Its clones share a cache and a limit
/// on concurrent reads. Its calls block on the disk.
#[derive(Clone, Debug)]
pub struct Engine {
    policies: Policies,
    store: Store,
    jq: Runner,
    call_syntax: CallSyntax,
    pub(crate) read_cache: ReadCache,
    read_limit: Arc<ReadLimit>,
    preloads: bool,
}

impl Engine {
    /// `call_syntax` spells the calls that its views suggest.
    pub fn new(policies: Policies, store: Store, jq: Runner, call_syntax: CallSyntax) -> Self {
        Self {
            policies,
            store,
            jq,
            call_syntax,
            read_cache: ReadCache::default(),
            read_limit: Arc::default(),
            preloads: false,
        }
    }

    /// Makes it load each large result that it has stored in the background, ready for the first read. That is of use
    /// only if this process also answers the reads.
    #[must_use]
    pub fn with_preloading(self) -> Self {
        Self { preloads: true, ..self }
    }

    /// The budget and the rules for each tool.
    pub fn policies(&self) -> &Policies {
        &self.policies
    }

    /// Where whole results are stored.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// [`crate::cap`] with this engine's store. `origin` is the call that gave the result.
    pub fn cap(
        &self,
        result: &impl ToolResult,
        origin: &Origin,
        policy: &Policy,
    ) -> Result<CapOutcome, ViewError> {
        let outcome =
            crate::cap(result, policy, &self.call_syntax, &|contents| self.store_parts(contents, origin))?;
        // Not as soon as it is stored: the copy would add to the memory that a slow view is still using.
        if self.preloads
            && let CapOutcome::Capped(Capped { handle: Some(handle), main_len, .. }) = &outcome
            && let Some(handle) = Handle::parse(handle)
        {
            self.read_cache.preload(&self.store, handle, *main_len);
        }
        Ok(outcome)
    }

    /// Stores content that no view replaces, such as the original of a scaled image. Returns the end of a sentence
    /// that says where it is.
    pub fn store_original(&self, content: &[u8], origin: &Origin, policy: &Policy) -> String {
        match policy.store_if_allowed(&[content], &|contents| self.store_parts(contents, origin)).remove(0) {
            StorageStatus::NotStored(reason) => format!("was not kept: {reason}."),
            StorageStatus::Stored(handle) | StorageStatus::Unreadable(handle) => {
                format!("is stored: {}", self.call_syntax.call(&handle, &Query::default()))
            }
        }
    }

    fn store_parts(&self, contents: &[&[u8]], origin: &Origin) -> Vec<StorageStatus> {
        let outcomes = self.store.put(contents, origin).into_iter();
        outcomes
            .map(|outcome| match outcome {
                Ok(handle) => StorageStatus::Stored(handle.to_string()),
                Err(error) => StorageStatus::NotStored(error.to_string()),
            })
            .collect()
    }

    /// Answers a call of the read tool, given its JSON arguments.
    pub fn call_read_tool(
        &self,
        arguments: Option<Value>,
        measure: Option<Measure>,
    ) -> Result<View, ReadNotice> {
        let arguments = Arguments(arguments);
        let handle = arguments.text("handle").ok().flatten().unwrap_or_default();
        let view =
            arguments.query().map_err(Into::into).and_then(|query| self.read(&handle, &query, measure));
        view.map_err(|error| self.explain(&error, &handle))
    }

    /// Answers `query` within the budget of the read tool. Stores nothing.
    pub fn read(&self, handle: &str, query: &Query, measure: Option<Measure>) -> Result<View, ReadError> {
        let _permit = self.read_limit.acquire();
        let loaded = self.read_cache.load(&self.store, parse_handle(handle)?).map_err(ReadError::Missing)?;
        let stored = &loaded.stored;
        let transcript = self.transcript(stored);
        let content = transcript.as_ref().map_or(&stored.content, |transcript| &transcript.text);
        let options = ViewOptions { measure, ..self.read_options() };
        let fits_whole =
            || str::from_utf8(content).is_ok_and(|text| !text.is_empty() && options.budget.holds(&[text]));
        let all_lines = Query { lines: Some(Lines::ALL), ..Query::default() };
        let query = if *query == Query::default() && fits_whole() { &all_lines } else { query };
        let part = Part {
            label: format!("The stored result of {} has", truncate(stored.origin.name(), 60)),
            document: match &transcript {
                Some(transcript) => Document::new(content).with_transcript_parts(&transcript.parts),
                None => Document::with_index_cache(content, &loaded.index),
            },
            storage: StorageStatus::Stored(handle.trim().into()),
        };
        let view = freeboard_view::view(&part, &[], query, &options, &self.jq)?;
        let chars = view.texts().map(|text| text.chars().count()).sum();
        self.store.stats().add(stored.origin.name(), &[(Counter::Reads, 1), (Counter::ReadChars, chars)]);
        Ok(view)
    }

    /// The stored bytes, whatever their size.
    pub fn read_raw(&self, handle: &str) -> Result<Stored, ReadError> {
        let mut stored = self.store.get(parse_handle(handle)?).map_err(ReadError::Missing)?;
        if let Some(transcript) = self.transcript(&stored) {
            stored.content = transcript.text;
        }
        Ok(stored)
    }

    /// All that `stored` leads to, if it is the segment of a transcript.
    fn transcript(&self, stored: &Stored) -> Option<Transcript> {
        let fetch = |handle: &str| Some(self.store.get(Handle::parse(handle)?).ok()?.content);
        (stored.origin.name() == transcript::SOURCE).then(|| Transcript::expand(&stored.content, &fetch))?
    }

    /// Whether `handle` is well-formed, and the store has no trace of it.
    pub fn is_unknown_handle(&self, handle: &str) -> bool {
        parse_handle(handle).is_ok_and(|handle| {
            !self.store.contains(handle) && matches!(self.store.get(handle), Err(GetError::Unknown))
        })
    }

    /// Words a failed read of `handle` for the model: within the budget, and with an example of a valid call.
    pub fn explain(&self, error: &ReadError, handle: &str) -> ReadNotice {
        let first_lines = Query { lines: "1-20".parse().ok(), ..Query::default() };
        let stored_handle = parse_handle(handle).ok().filter(|&handle| self.store.contains(handle));
        let example = match (error, stored_handle) {
            (ReadError::Missing(_), _) => String::new(),
            (_, Some(handle)) => {
                format!("A valid call: {}", self.call_syntax.call(handle.as_str(), &first_lines))
            }
            (_, None) => {
                format!("A valid call has the form {}.", self.call_syntax.call("HANDLE", &first_lines))
            }
        };
        ReadNotice(self.read_options().message(&error.to_string(), &example))
    }

    fn read_options(&self) -> ViewOptions<'_> {
        ViewOptions {
            budget: &self.policies.of(READ_TOOL).budget,
            call_syntax: &self.call_syntax,
            measure: None,
        }
    }
}

fn parse_handle(handle: &str) -> Result<Handle, ReadError> {
    Handle::parse(handle.trim()).ok_or_else(|| ReadError::NotAHandle(handle.into()))
}
