//! Shares work that is long enough among a few cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

/// The program runs beside an agent and its builds, so one call does not take a large machine for itself.
const MAX_CORES: usize = 4;

/// How many cores to use for work that could keep `wanted` busy. At least one.
pub fn cores(wanted: usize) -> usize {
    if wanted < 2 {
        return 1;
    }
    thread::available_parallelism().map_or(1, usize::from).min(wanted).min(MAX_CORES)
}

/// The results of `work` on each of `items`, in their order. The calling thread is one of the `cores`, and does
/// the share of any that cannot start.
pub fn map<T: Sync, R: Send>(cores: usize, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let work_until_done = || {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(indexes.map_while(|index| Some((index, work(items.get(index)?)))))
    };
    let mut results = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work_until_done).ok();
        let helpers = Vec::from_iter((1..cores.min(items.len())).filter_map(spawn));
        let mut results = work_until_done();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn items_are_worked_on_at_once_and_their_results_keep_their_order() {
        // No item is done until three threads have one each.
        let barrier = Barrier::new(3);
        let doubled = map(3, &Vec::from_iter(0..30), |number| {
            barrier.wait();
            2 * number
        });
        assert_eq!(doubled, Vec::from_iter((0..60).step_by(2)));
    }
}
