//! What the targets share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use freeboard_fit::{Archive, RecordLookup};
use freeboard_tokens::{Budget, Tokenizer};
use freeboard_util::sync::lock;
use freeboard_view::StorageStatus;

/// An input's first byte chooses among small budgets, so that a short input is over them.
pub fn budget(choice: u8) -> Budget {
    let (tokens, chars) = [(200, 800), (260, 4000), (3000, 900), (700, 2500)][usize::from(choice % 4)];
    Budget::new(tokens, chars, Tokenizer::O200k).unwrap()
}

/// Worked out here, and not by the budget itself.
pub fn fits<'a>(texts: impl Iterator<Item = &'a str> + Clone, budget: &Budget) -> bool {
    texts.clone().map(|text| text.chars().count()).sum::<usize>() <= budget.max_chars()
        && texts.map(|text| Tokenizer::O200k.count(text)).sum::<usize>() <= budget.max_tokens()
}

/// Repeats what lies between each two tildes, so that a short input can stand for a long one.
pub fn expanded(input: &[u8], times: usize) -> Vec<u8> {
    let parts = input.split(|&byte| byte == b'~').enumerate();
    parts.flat_map(|(index, part)| part.repeat(if index % 2 == 1 { times } else { 1 })).collect()
}

/// The arguments of each call that `notice` suggests, with the words before it.
pub fn suggested_calls<'a>(
    notice: &'a str,
    handle: &'a str,
) -> impl Iterator<Item = (&'a str, serde_json::Value)> {
    let calls = notice.lines().filter_map(|line| line.split_once("freeboard_read "));
    let calls = calls.filter_map(|(label, arguments)| {
        Some((label, serde_json::from_str::<serde_json::Value>(arguments).ok()?))
    });
    calls
        .filter(move |(_, arguments)| arguments["handle"].as_str().is_some_and(|own| own.starts_with(handle)))
}

/// A folder of this process's own, which `run` removes.
pub fn scratch() -> PathBuf {
    std::env::temp_dir().join(format!("freeboard-fuzz-{}", std::process::id()))
}

/// A store in memory.
#[derive(Default)]
pub struct MemoryArchive {
    pub content: Mutex<HashMap<String, Vec<u8>>>,
    pub records: Mutex<HashMap<[u8; 32], Vec<u8>>>,
}

impl Archive for MemoryArchive {
    fn store(&self, content: &[u8], source: &str) -> StorageStatus {
        let handle = blake3::hash(content).to_hex()[..20].to_owned();
        self.restore(&handle, content, source);
        StorageStatus::Stored(handle)
    }

    fn contains(&self, handle: &str) -> bool {
        lock(&self.content).contains_key(handle)
    }

    fn fetch(&self, handle: &str) -> Option<Vec<u8>> {
        lock(&self.content).get(handle).cloned()
    }

    fn restore(&self, handle: &str, content: &[u8], _: &str) {
        lock(&self.content).insert(handle.into(), content.into());
    }

    fn record(&self, key: &[u8; 32]) -> Option<Vec<u8>> {
        lock(&self.records).get(key).cloned()
    }

    fn set_record(&self, key: &[u8; 32], record: &[u8]) {
        lock(&self.records).insert(*key, record.into());
    }

    fn family(&self, _: &[u8; 32]) -> RecordLookup<'_> {
        Box::new(|key| self.record(key))
    }

    fn add_record(&self, _: &[u8; 32], key: &[u8; 32], record: &[u8]) -> bool {
        lock(&self.records).entry(*key).or_insert_with(|| record.into()) == record
    }
}
