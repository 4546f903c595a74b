//! The counters, and their names in reports, metrics and the statistics file.

/// The most counters that one category can have, which is the number of columns in the statistics file.
pub(super) const COLUMNS: usize = 6;

/// What a group of counters is kept for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    /// One tool of one server.
    Tool,
    /// One model.
    Model,
    /// One place that files are evicted from.
    Evictions,
}

impl Category {
    pub(super) const ALL: [Self; 3] = [Self::Tool, Self::Model, Self::Evictions];

    /// The category's counters, in the order of their columns.
    pub fn counters(self) -> impl Iterator<Item = Counter> {
        Counter::ALL.into_iter().filter(move |counter| counter.spec().category == self)
    }

    pub(super) fn name_in_file(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Model => "model",
            Self::Evictions => "evictions",
        }
    }
}

/// One figure that is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// Tool results that passed through the engine.
    Calls,
    /// Tool results that were changed.
    CappedCalls,
    /// Characters in tool results as they came.
    CharsIn,
    /// Characters in tool results as they were sent on.
    CharsOut,
    /// Reads of stored results.
    Reads,
    /// Characters in the answers to reads.
    ReadChars,
    /// Requests for a model's reply.
    Requests,
    /// Requests that were changed.
    ChangedRequests,
    /// New cuts.
    Cuts,
    /// Requests that were sent again after the provider refused them.
    Retries,
    /// Requests for summaries that were answered.
    Summaries,
    /// Files and objects that were evicted.
    EvictedFiles,
    /// Bytes that were evicted.
    EvictedBytes,
}

/// Where a counter is stored, and what it is called.
#[derive(Clone, Copy, Debug)]
pub struct CounterSpec {
    pub(super) category: Category,
    /// Its column in the statistics file, which must not change.
    pub(super) column: usize,
    /// Its key in `freeboard stats --format json`. With spaces for underscores, it is also its column's title.
    pub json_key: &'static str,
    /// Its name in `/metrics`, without the prefix and `_total`.
    pub metric: &'static str,
    /// Its help text in `/metrics`.
    pub help: &'static str,
}

impl Counter {
    /// Every counter, in the order of reports.
    pub const ALL: [Self; 13] = [
        Self::Calls,
        Self::CappedCalls,
        Self::CharsIn,
        Self::CharsOut,
        Self::Reads,
        Self::ReadChars,
        Self::Requests,
        Self::ChangedRequests,
        Self::Cuts,
        Self::Retries,
        Self::Summaries,
        Self::EvictedFiles,
        Self::EvictedBytes,
    ];

    /// The one description of this counter.
    #[rustfmt::skip]
    pub fn spec(self) -> CounterSpec {
        use Category::{Evictions, Model, Tool};
        let (category, column, json_key, metric, help) = match self {
            Self::Calls => (Tool, 0, "calls", "calls", "Results that passed through the engine"),
            Self::CappedCalls => (Tool, 1, "capped", "capped_calls", "Those that were changed"),
            Self::CharsIn => (Tool, 2, "chars_in", "chars_in", "Their characters as they came"),
            Self::CharsOut => (Tool, 3, "chars_out", "chars_out", "Their characters as they went"),
            Self::Reads => (Tool, 4, "reads", "reads", "Reads of stored results"),
            Self::ReadChars => (Tool, 5, "chars_read", "read_chars", "The characters in their answers"),
            Self::Requests => (Model, 0, "requests", "model_requests", "Requests for a model's reply"),
            Self::ChangedRequests => (Model, 1, "changed", "changed_requests", "Those that were changed"),
            Self::Cuts => (Model, 2, "cuts", "cuts", "New cuts"),
            Self::Retries => (Model, 3, "retries", "retries", "Requests that were sent again after a refusal"),
            Self::Summaries => (Model, 4, "summaries", "summaries", "Requests for summaries that were answered"),
            Self::EvictedFiles => (Evictions, 0, "files", "evictions", "Files and objects that were removed"),
            Self::EvictedBytes => (Evictions, 1, "bytes", "evicted_bytes", "Their bytes"),
        };
        CounterSpec { category, column, json_key, metric, help }
    }
}
