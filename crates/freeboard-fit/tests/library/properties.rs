//! The six promises, on random conversations that grow turn by turn.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use crate::kinds::samples;
use crate::support::*;

fn size() -> impl Strategy<Value = usize> {
    prop_oneof![4 => 0..40usize, 4 => 40..600usize, 1 => 600..9000usize]
}

pub(crate) fn history() -> impl Strategy<Value = Vec<Turn>> {
    let turn = (0..500usize, vec(size(), 0..4), proptest::option::weighted(0.2, size()));
    vec(turn, 1..25).prop_map(|turns| {
        let turn = |(n, (said, results, reply)): (usize, (usize, Vec<usize>, Option<usize>))| Turn {
            assistant_text: words(&format!("Step {n}:"), said),
            reply: reply.or(results.is_empty().then_some(0)).map(|size| words(&format!("Rule {n}:"), size)),
            results: results
                .iter()
                .enumerate()
                .map(|(at, &size)| words(&format!("Result {n}.{at} \"é\":"), size))
                .collect(),
            before: Vec::new(),
        };
        turns.into_iter().enumerate().map(turn).collect()
    })
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded(160))]

    #[test]
    fn every_request_keeps_the_promises(
        mut history in history(),
        kinds in vec(proptest::option::weighted(0.3, any::<Index>()), 25),
        api in 0..4usize,
        window in 1500..9000usize,
        can_read: bool,
    ) {
        let api = APIS[api];
        let samples = Vec::from_iter(kinds.iter().enumerate().take(history.len()).map(|(number, kind)| {
            let mut all = samples(api, number);
            kind.map(|kind| all.swap_remove(kind.index(all.len())))
        }));
        for (turn, sample) in history.iter_mut().zip(&samples) {
            turn.before = sample.iter().flat_map(|sample| sample.items.clone()).collect();
        }
        let fixture = Fixture::new(window);
        let tools = [("shell", 20), (if can_read { "mcp__fb__freeboard_read" } else { "other" }, 20)];
        let mut last_asked = 0;
        let mut last_sent = Vec::new();
        for len in 1..=history.len() {
            let asked = request(api, &history[..len], &tools);
            let (sent, fitted) = fixture.try_fit(&asked, None);
            assert_valid(&sent);
            prop_assert!(api != Api::Chat || !alternates(&asked) || alternates(&sent), "roles");
            for sample in samples[..len].iter().flatten() {
                prop_assert!(sample.is_in(&sent) || !sample.stays, "{}", sample.name);
            }
            prop_assert!(has(&sent, TASK) && (has(&sent, &history[len - 1].assistant_text) || history[len - 1].results.is_empty()));
            if let Some(reply) = &history[len - 1].reply {
                // It may be too long, but it opens with the user's own words.
                prop_assert!(has(&sent, &reply[..reply.len().min(20)]));
            }
            if fitted.overflow.is_some() {
                // It is refused only if what is never removed leaves next to no room.
                let mut before = Vec::from_iter(samples[..len].iter().flatten().filter(|sample| sample.stays).flat_map(|sample| sample.items.clone()));
                before.extend(history[len - 1].before.clone());
                let last = Turn { results: vec![String::new(); history[len - 1].results.len()], reply: Some(words("", 300)), before, ..history[len - 1].clone() };
                prop_assert!(fixture.count(&request(api, &[last], &tools)) + 500 > window, "refused");
                continue;
            }
            // Messages that are joined are counted as if they were not.
            let tokens = fixture.count(&sent);
            prop_assert!(min_tokens(&sent) < tokens && tokens <= fitted.report.tokens && fitted.report.tokens <= window, "{} over: {} {}", tokens, min_tokens(&sent), fitted.report);

            let uncut = [&last_sent[..], &items(&asked)[last_asked..]].concat();
            let mut extended = asked.clone();
            extended[list_key(&asked)] = uncut.into();
            if fixture.count(&extended) + (fitted.report.tokens - tokens) + 100 <= window || last_asked == last_sent.len() && fixture.count(&asked) <= window {
                prop_assert_eq!(&sent, &extended, "changed without need");
            }
            let whole = sent.to_string();
            prop_assert_eq!(fitted.body.is_some(), whole.contains("[freeboard]"), "silent");
            prop_assert!(can_read || !whole.contains("freeboard_read"));
            let stored = fixture.archive.reachable(&whole);
            for text in history[..len].iter().flat_map(|turn| turn.results.iter().chain([&turn.assistant_text]).chain(&turn.reply)) {
                prop_assert!(has(&sent, text) || stored.contains(text), "lost: {:.20}", text);
            }
            last_asked = items(&asked).len();
            last_sent = items(&sent).clone();
        }
    }
}
