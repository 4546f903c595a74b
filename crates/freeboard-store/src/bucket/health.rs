//! Tells a service that is down from one that refuses a single key for a while.

use std::time::{Duration, Instant};

/// After a failure the service is left alone for this long, so that calls do not each wait for it.
const FAILURE_BACKOFF: Duration = Duration::from_secs(5);
/// When this many different keys are refused with no success in between, the whole service is overloaded.
const MAX_BUSY_KEYS: usize = 8;
/// Busy keys are reported at most this often.
const BUSY_REPORT_INTERVAL: Duration = Duration::from_secs(60);

/// What became of a request.
pub(super) enum Outcome<'a> {
    Succeeded,
    /// The service asked for fewer requests to this key.
    Busy {
        key: &'a str,
        cause: String,
    },
    Failed(String),
}

/// What the log should be told.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Report {
    Busy(String),
    Down(String),
    Recovered,
}

#[derive(Debug, Default)]
pub(super) struct Health {
    failure: Option<(Instant, String)>,
    /// The keys that were refused since the last success.
    busy_keys: Vec<String>,
    busy_reported_at: Option<Instant>,
}

impl Health {
    /// Why no request should be made `now`, if none should.
    pub(super) fn outage(&self, now: Instant) -> Option<&str> {
        self.failure.as_ref().filter(|(at, _)| now - *at < FAILURE_BACKOFF).map(|(_, cause)| cause.as_str())
    }

    pub(super) fn note(&mut self, outcome: Outcome, now: Instant) -> Option<Report> {
        match outcome {
            Outcome::Succeeded => {
                self.busy_keys.clear();
                self.failure.take().map(|_| Report::Recovered)
            }
            Outcome::Failed(cause) => {
                self.failure.replace((now, cause.clone())).is_none().then_some(Report::Down(cause))
            }
            Outcome::Busy { key, cause } => {
                if !self.busy_keys.iter().any(|busy| busy == key) {
                    if self.busy_keys.len() + 1 == MAX_BUSY_KEYS {
                        return self.note(Outcome::Failed(cause), now);
                    }
                    self.busy_keys.push(key.into());
                }
                if self.busy_reported_at.is_some_and(|at| now - at < BUSY_REPORT_INTERVAL) {
                    return None;
                }
                self.busy_reported_at = Some(now);
                Some(Report::Busy(cause))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_busy_keys_in_a_row_are_an_outage() {
        let now = Instant::now();
        let mut health = Health::default();
        let mut refuse = |key: &str| health.note(Outcome::Busy { key, cause: "503".into() }, now);
        assert_eq!(refuse("1"), Some(Report::Busy("503".into())));
        for key in ["1"; 20].into_iter().chain(["2", "3", "4", "5", "6", "7"]) {
            assert_eq!(refuse(key), None);
        }
        assert_eq!(refuse("8"), Some(Report::Down("503".into())));
        assert_eq!((health.outage(now), health.outage(now + FAILURE_BACKOFF)), (Some("503"), None));
        assert_eq!(health.note(Outcome::Succeeded, now), Some(Report::Recovered));
        health.note(Outcome::Busy { key: "9", cause: "503".into() }, now);
        assert_eq!(health.outage(now), None);
    }
}
