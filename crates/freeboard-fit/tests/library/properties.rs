//! The six promises, on random conversations that grow turn by turn.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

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
        };
        turns.into_iter().enumerate().map(turn).collect()
    })
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn every_request_keeps_the_promises(history in history(), api in 0..4usize, window in 1500..9000usize, can_read: bool) {
        let fixture = Fixture::new(window);
        let tools = [("shell", 20), (if can_read { "mcp__fb__freeboard_read" } else { "other" }, 20)];
        let mut last_asked = 0;
        let mut last_sent = Vec::new();
        for len in 1..=history.len() {
            let asked = request(APIS[api], &history[..len], &tools);
            let (sent, fitted) = fixture.try_fit(&asked, None);
            assert_valid(&sent);
            let latest_reply = history[..len].iter().rev().find_map(|turn| turn.reply.as_deref());
            let kept = texts(&sent);
            for never_removed in [TASK, &history[len - 1].assistant_text].into_iter().chain(latest_reply) {
                prop_assert!(kept.contains(&never_removed));
            }
            if fitted.overflow.is_some() {
                // It is refused only if what is never removed leaves next to no room.
                let last = Turn { results: vec![String::new(); history[len - 1].results.len()], reply: latest_reply.map(Into::into), ..history[len - 1].clone() };
                prop_assert!(fixture.count(&request(APIS[api], &[last], &tools)) + 500 > window);
                continue;
            }
            prop_assert!(min_tokens(&sent) < fixture.count(&sent) && fixture.count(&sent) <= window, "over");
            prop_assert_eq!(fixture.count(&sent), fitted.report.tokens);

            let uncut = [&last_sent[..], &items(&asked)[last_asked..]].concat();
            let mut extended = asked.clone();
            extended[list_key(&asked)] = uncut.into();
            if fixture.count(&extended) <= window {
                prop_assert_eq!(&sent, &extended, "changed without need");
            }
            let whole = sent.to_string();
            prop_assert_eq!(fitted.body.is_some(), whole.contains("[freeboard]"), "silent");
            prop_assert!(can_read || !whole.contains("freeboard_read"));
            for text in history[..len].iter().flat_map(|turn| turn.results.iter().chain([&turn.assistant_text]).chain(&turn.reply)) {
                prop_assert!(kept.contains(&text.as_str()) || fixture.archive.leads_to(&whole, text), "lost: {:.20}", text);
            }
            last_asked = items(&asked).len();
            last_sent = items(&sent).clone();
        }
    }
}
