//! The statistics file: one line for each entry, which is compacted when it is full.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Seek, Write};

use freeboard_util::fs::create_private_folder;
use freeboard_util::text::decode_lossy;

use super::counter::{COLUMNS, Category, Counter};
use crate::layout::StoreLayout;

const MAGIC: &str = "fbledger1";
/// A full file is summed by the hour, and then by the day if that does not halve it.
const COMPACTION_PERIODS: [u64; 2] = [3600, 86_400];

/// The counts for one name, at one time or summed over a period.
#[derive(Clone, Debug)]
pub struct StatsEntry {
    /// The time of the latest count, in seconds since 1970.
    pub time: u64,
    /// Which counters it has.
    pub category: Category,
    /// The server of a tool. Empty in other categories.
    pub server: String,
    /// The tool, the model, or where files were removed.
    pub name: String,
    pub(super) counts: [u64; COLUMNS],
}

impl StatsEntry {
    /// The value of `counter`, which is 0 if that is of another category.
    pub fn count(&self, counter: Counter) -> u64 {
        let spec = counter.spec();
        if spec.category == self.category { self.counts[spec.column] } else { 0 }
    }

    fn merge(&mut self, other: &Self) {
        self.time = self.time.max(other.time);
        for (sum, count) in self.counts.iter_mut().zip(other.counts) {
            *sum = sum.saturating_add(count);
        }
    }

    /// It starts with its line break, so that a line torn by a full disk spoils no other.
    fn to_line(&self) -> String {
        let Self { time, category, server, name, counts } = self;
        let counts = counts.map(|count| count.to_string()).join("\t");
        format!("\n{MAGIC}\t{time}\t{}\t{server}\t{name}\t{counts}\t.", category.name_in_file())
    }

    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.split('\t').collect();
        let [MAGIC, time, category, server, name, ref counts @ .., "."] = fields[..] else { return None };
        let counts: Vec<u64> = counts.iter().map(|count| count.parse().ok()).collect::<Option<_>>()?;
        Some(Self {
            time: time.parse().ok()?,
            category: Category::ALL.into_iter().find(|known| known.name_in_file() == category)?,
            server: server.into(),
            name: name.into(),
            counts: counts.try_into().ok()?,
        })
    }
}

/// Sums `entries` into one for each name in each `period` of seconds, oldest first.
pub fn sum_by_period(entries: impl IntoIterator<Item = StatsEntry>, period: u64) -> Vec<StatsEntry> {
    let mut sums = BTreeMap::<_, StatsEntry>::new();
    for entry in entries {
        let key = (entry.time / period, entry.category, entry.server.clone(), entry.name.clone());
        sums.entry(key).and_modify(|sum| sum.merge(&entry)).or_insert(entry);
    }
    sums.into_values().collect()
}

pub(crate) fn read(layout: &StoreLayout) -> io::Result<Vec<StatsEntry>> {
    let path = layout.stats_path();
    if !path.exists() {
        return Ok(Vec::new());
    }
    let mut bytes = Vec::new();
    freeboard_util::fs::lock(&path)?.read_to_end(&mut bytes)?;
    Ok(parse(&bytes))
}

pub(super) fn append(layout: &StoreLayout, entries: &[StatsEntry]) -> io::Result<()> {
    if layout.overhead()? > layout.max_size {
        return Ok(());
    }
    let lines: String = entries.iter().map(StatsEntry::to_line).collect();
    let max_len = layout.stats_allowance() as usize;
    create_private_folder(layout.home())?;
    let mut file = freeboard_util::fs::lock(&layout.stats_path())?;
    if file.seek(io::SeekFrom::End(0))? as usize + lines.len() <= max_len {
        return file.write_all(lines.as_bytes());
    }
    let all = parse(&[&fs::read(layout.stats_path())?, lines.as_bytes()].concat());
    let kept = compact(all, max_len / 2);
    file.rewind()?;
    file.write_all(kept.as_bytes())?;
    file.set_len(kept.len() as u64)
}

/// The lines for `entries` in under `max_len` bytes: summed over longer periods, and then without the oldest.
fn compact(mut entries: Vec<StatsEntry>, max_len: usize) -> String {
    for period in COMPACTION_PERIODS {
        if entries.iter().map(|entry| entry.to_line().len()).sum::<usize>() > max_len {
            entries = sum_by_period(entries, period);
        }
    }
    let mut newest = Vec::new();
    let mut len = 0;
    for line in entries.iter().rev().map(StatsEntry::to_line) {
        len += line.len();
        if len >= max_len {
            break;
        }
        newest.push(line);
    }
    newest.into_iter().rev().collect()
}

fn parse(bytes: &[u8]) -> Vec<StatsEntry> {
    decode_lossy(bytes).lines().filter_map(StatsEntry::parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_keep_their_columns_in_the_file() {
        for (category, len) in [("tool", 6), ("model", 5), ("evictions", 2)] {
            let line = format!("\nfbledger1\t7\t{category}\tserver\tname\t1\t2\t3\t4\t5\t6\t.");
            let entry = &parse(line.as_bytes())[0];
            assert!(entry.category.counters().map(|counter| entry.count(counter)).eq(1..=len));
            assert_eq!(entry.to_line(), line);
        }
    }
}
