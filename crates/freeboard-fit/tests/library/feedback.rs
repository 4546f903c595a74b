//! What is learnt from a rejection.

use freeboard_fit::{LimitOwner, parse_rejection};

use crate::support::*;

#[test]
fn a_limit_that_was_learnt_is_kept_for_a_week() {
    let fixture = Fixture::new(20_000);
    let body = request(Api::Chat, &turns(1, 4, 4), &[]).to_string();
    let fit = |now: u64, hint| {
        let context = FitContext { archive: &fixture.archive, summarizer: None };
        fixture.fitter.fit(body.as_bytes(), &Target { now, ..Target::default() }, hint, context).unwrap()
    };
    let then = 1_800_000_000;
    let week = 7 * 24 * 3600;
    let rejection = parse_rejection(400, b"This model's maximum context length is 9000 tokens.").unwrap();
    let hint = fit(then, None).feedback.record_rejection(rejection, then, &fixture.archive).unwrap();
    assert_eq!(fit(then, None).report.window, Some(20_000), "no retry has confirmed it");
    fit(then, Some(&hint)).feedback.confirm_limits(&LimitOwner::default(), &fixture.archive);
    assert_eq!([week - 1, week].map(|age| fit(then + age, None).report.window), [Some(9000), Some(20_000)]);
}
