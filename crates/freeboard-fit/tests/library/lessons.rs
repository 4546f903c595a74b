//! What is learnt from a refusal.

use freeboard_fit::Refusal;

use crate::support::*;

#[test]
fn a_limit_that_was_learnt_is_kept_for_a_week() {
    let (rig, body) = (Rig::new(20_000), request(Api::Chat, &turns(1, 4, 4), &[]).to_string());
    let fit = |now: u64| {
        let helpers = Helpers { archive: &rig.memory, summarizer: None };
        rig.fitter.fit(body.as_bytes(), &Target { now, ..Target::default() }, None, helpers).unwrap()
    };
    let (then, week) = (1_800_000_000, 7 * 24 * 3600);
    let refusal = Refusal::parse(400, b"This model's maximum context length is 9000 tokens.").unwrap();
    fit(then).receipt.refused(refusal, then, &rig.memory).unwrap();
    assert_eq!([week - 1, week].map(|age| fit(then + age).report.window), [Some(9000), Some(20_000)]);
}
