//! What `/metrics` shows.

use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Any other is counted as `other`, so that a client cannot make up labels.
const METHODS: [&str; 3] = ["POST", "GET", "DELETE"];

/// A server's Prometheus metrics. Each name gets `freeboard_` before it.
#[derive(Debug)]
pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    seconds: Histogram,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, prometheus_client::encoding::EncodeLabelSet)]
struct Labels {
    method: &'static str,
    status: u16,
}

/// A number that is kept elsewhere, and read when it is asked for.
pub struct CallbackMetric {
    /// The name without the prefix, and without a counter's `_total`.
    pub name: &'static str,
    /// The help text.
    pub help: &'static str,
    /// Whether it is a counter, which only grows, and not a gauge.
    pub is_counter: bool,
    /// Reads the current value.
    pub read: Box<dyn Fn() -> u64 + Send + Sync>,
}

impl Default for Metrics {
    fn default() -> Self {
        let requests = Family::default();
        let seconds = Histogram::new(exponential_buckets(0.000_25, 4.0, 10));
        let mut registry = Registry::with_prefix("freeboard");
        registry.register("http_requests", "Requests that were answered", requests.clone());
        registry.register("http_response_seconds", "The time to the head of a response", seconds.clone());
        Self { registry, requests, seconds }
    }
}

impl Metrics {
    /// Registers `metric`.
    pub fn add(&mut self, metric: CallbackMetric) {
        self.registry.register_collector(Box::new(metric));
    }

    /// Registers a gauge whose value comes from `read`.
    pub fn gauge(
        &mut self,
        name: &'static str,
        help: &'static str,
        read: impl Fn() -> usize + Send + Sync + 'static,
    ) {
        self.add(CallbackMetric { name, help, is_counter: false, read: Box::new(move || read() as u64) });
    }

    pub(crate) fn record_request(&self, method: &str, status: u16, elapsed: Duration) {
        let method = METHODS.into_iter().find(|known| *known == method).unwrap_or("other");
        self.requests.get_or_create(&Labels { method, status }).inc();
        self.seconds.observe(elapsed.as_secs_f64());
    }

    pub(crate) fn to_text(&self) -> String {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).ok();
        page
    }
}

impl Collector for CallbackMetric {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let value = (self.read)();
        let kind = if self.is_counter { MetricType::Counter } else { MetricType::Gauge };
        let mut encoder = encoder.encode_descriptor(self.name, self.help, None, kind)?;
        if self.is_counter {
            encoder.encode_counter::<prometheus_client::encoding::NoLabelSet, _, u64>(&value, None)
        } else {
            encoder.encode_gauge(&value.cast_signed())
        }
    }
}

impl fmt::Debug for CallbackMetric {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name)
    }
}
