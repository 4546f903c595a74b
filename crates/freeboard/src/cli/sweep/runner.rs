//! Makes one call after another, and judges what each gives.

use std::time::Instant;

use freeboard_engine::Engine;
use freeboard_json::Json;
use freeboard_json::jq::JqInput;
use freeboard_mcp::client::{Client, Exchange, RecvError};
use freeboard_mcp::{Executor, Output, Peer, ServerKind};
use freeboard_tokens::Tokenizer;
use freeboard_util::format::{thousands, truncate};
use freeboard_util::text::decode_lossy;
use serde_json::Value;

use crate::sweep::arguments::MalformedReference;
use crate::sweep::auditor::SweepError;
use crate::sweep::plan::PlannedCall;
use crate::sweep::row::{FindingKind, Row};
use crate::sweep::{Auditor, arguments, findings, measure, validate};

/// Why a call has no arguments to be made with.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ArgumentError {
    #[error("no value for {}", .0.join(", "))]
    Missing(Vec<String>),
    #[error("the arguments do not fit the schema: {0}")]
    SchemaViolation(String),
    #[error(transparent)]
    Reference(#[from] MalformedReference),
    #[error("{0} gave no result")]
    NoEarlierResult(String),
    #[error("{filter} fails on the result of {from}: {cause}")]
    FilterFailed { filter: String, from: String, cause: String },
    #[error("{filter} finds nothing in the result of {from}")]
    NothingFound { filter: String, from: String },
}

/// The calls of one sweep so far.
pub(crate) struct CallRunner<'a> {
    auditor: &'a Auditor<'a>,
    /// `None` after the server has hung or died.
    client: Option<Client>,
    /// Each name that a plan may know a call by, with what the call gave.
    results: Vec<(String, String)>,
}

impl<'a> CallRunner<'a> {
    pub(crate) fn new(auditor: &'a Auditor<'a>, client: Client) -> Self {
        Self { auditor, client: Some(client), results: Vec::new() }
    }

    pub(crate) fn arguments(&self, call: &PlannedCall, tool: &Value) -> Result<Value, ArgumentError> {
        let schema = &tool["inputSchema"];
        let suggested = arguments::from_schema(schema);
        let arguments = match &call.arguments {
            Some(planned) => {
                let planned =
                    arguments::resolved(planned, &mut |from, filter| self.earlier_value(from, filter))?;
                arguments::completed(planned, suggested)
            }
            None if suggested.missing.is_empty() => suggested.arguments,
            None => return Err(ArgumentError::Missing(suggested.missing)),
        };
        match validate::violations(schema.to_string().as_bytes(), arguments.to_string().as_bytes()) {
            Some(violations) => Err(ArgumentError::SchemaViolation(violations)),
            None => Ok(arguments),
        }
    }

    /// What `filter` gives for the latest result that is known as `from`.
    fn earlier_value(&self, from: &str, filter: &str) -> Result<Value, ArgumentError> {
        let Some((_, text)) = self.results.iter().rfind(|(name, _)| name == from) else {
            return Err(ArgumentError::NoEarlierResult(from.into()));
        };
        let json = Json::parse(text.as_bytes()).ok();
        let input =
            json.as_ref().map_or(JqInput::Text(text.as_bytes()), |json| JqInput::Json(json.root().raw()));
        let outputs = self.auditor.jq.run(filter, input).outputs.map_err(|cause| {
            ArgumentError::FilterFailed { filter: filter.into(), from: from.into(), cause: cause.to_string() }
        })?;
        let outputs: Vec<Value> = serde_json::from_slice(&outputs).unwrap_or_default();
        let found = outputs.into_iter().find(|value| !value.is_null());
        found.ok_or_else(|| ArgumentError::NothingFound { filter: filter.into(), from: from.into() })
    }

    /// Makes the call, on a new server if the last has gone, and fills in `row`.
    pub(crate) fn call(
        &mut self,
        call: &PlannedCall,
        tool: &Value,
        arguments: Value,
        row: &mut Row,
    ) -> Result<(), SweepError> {
        let mut client = match self.client.take().map_or_else(|| self.auditor.connect(), Ok) {
            Ok(client) => client,
            Err(error) => {
                row.findings.push(FindingKind::Error.finding(error.to_string()));
                return Ok(());
            }
        };
        let started = Instant::now();
        let outcome = client.call_tool(&call.tool, arguments, call.timeout.unwrap_or(self.auditor.timeout));
        row.milliseconds = started.elapsed().as_millis() as u64;
        match outcome {
            Ok(exchange) => {
                self.judge(call, tool, &exchange, row)?;
                // Or the next call would get the blame.
                match client.check_running() {
                    Ok(()) => self.client = Some(client),
                    Err(error) => {
                        row.findings.push(FindingKind::Error.finding(format!("after its answer {error}")))
                    }
                }
            }
            Err(error) => {
                let kind = match error {
                    RecvError::TimedOut(_) => FindingKind::Timeout,
                    RecvError::TooLong(_) => FindingKind::OverBudget,
                    RecvError::Exited(_) | RecvError::Disconnected => FindingKind::Error,
                };
                row.findings.push(kind.finding(error.to_string()));
            }
        }
        Ok(())
    }

    fn judge(
        &mut self,
        call: &PlannedCall,
        tool: &Value,
        exchange: &Exchange,
        row: &mut Row,
    ) -> Result<(), SweepError> {
        let tokenizer = self.auditor.tokenizer();
        let json = match Json::parse(&exchange.response) {
            Ok(json) => json,
            Err(error) => {
                row.findings.push(FindingKind::InvalidJson.finding(format!("the answer itself is {error}")));
                return Ok(());
            }
        };
        let Some(result) = json.root().field("result") else {
            let error = json.root().get("error").map(|error| error.get("message").unwrap_or(error));
            let message = error.map(|message| message.text().unwrap_or(decode_lossy(message.raw())));
            row.findings.push(
                FindingKind::Error
                    .finding(truncate(&message.unwrap_or("the answer has no result".into()), 300)),
            );
            return Ok(());
        };
        let texts = measure::texts(result);
        row.chars = measure::tokens(&texts, &Tokenizer::Chars);
        row.tokens = measure::tokens(&texts, tokenizer);
        row.compact_saves =
            row.tokens.saturating_sub(measure::tokens(&measure::compacted(&texts), tokenizer));
        let largest = texts.iter().max_by_key(|text| text.len()).cloned().unwrap_or_default();
        let structured = measure::structured(result).unwrap_or_default();
        row.structured_tokens = tokenizer.count(&structured);
        row.heaviest =
            measure::heaviest(if structured.len() > 2 * largest.len() { &structured } else { &largest });
        row.findings = findings::of_result(result, &texts, &tool["outputSchema"], &call.expect);

        let policies = self.auditor.policies_for(call)?;
        let budget = policies.default.budget.clone();
        let capped = relayed((self.auditor.engine)(policies), exchange);
        let shown = Json::parse(&capped).ok();
        let shown = shown.as_ref().and_then(|json| json.root().get("result"));
        row.capped_tokens = measure::tokens(&shown.map(measure::texts).unwrap_or_default(), tokenizer);
        if capped != exchange.response {
            let limit = format!(
                "the limit is {} and {}",
                thousands(budget.max_tokens()),
                thousands(budget.max_chars())
            );
            let over = |what: &str, tokens: usize, chars: usize| {
                format!(
                    "its {what} has {} tokens and {} characters; {limit}",
                    thousands(tokens),
                    thousands(chars)
                )
            };
            let detail = if !budget.holds(&texts) {
                over("text", row.tokens, row.chars)
            } else if !budget.holds(&[&structured]) {
                over("structured content", row.structured_tokens, structured.chars().count())
            } else {
                "an image or another block that is not text is over its limit".into()
            };
            row.findings.insert(0, FindingKind::OverBudget.finding(detail));
        }

        // A filter sees the text, unless that is not JSON and the structured content is more than a wrapper of it.
        let is_only_json = !structured.is_empty() && Json::parse(largest.as_bytes()).is_err();
        let is_wrapper = result
            .get("structuredContent")
            .is_some_and(|content| content.members().all(|(_, inner)| inner.is(&largest)));
        let kept = if is_only_json && !is_wrapper { &*structured } else { &*largest };
        let has_failed = row.findings.iter().any(|finding| finding.kind == FindingKind::Error);
        let names = call.id.iter().chain([&call.tool]).filter(|_| call.is_planned && !has_failed);
        self.results.extend(names.map(|name| (name.clone(), kept.to_owned())));
        Ok(())
    }
}

/// The response as the client would get it from the real relay.
fn relayed(engine: Engine, exchange: &Exchange) -> Vec<u8> {
    let store = engine.store().clone();
    let executor = Executor::new(engine, None);
    let relay = executor.relay(ServerKind::Local);
    let mut sent = Vec::new();
    for actions in [relay.on_client(exchange.request.as_bytes()), relay.on_server(&exchange.response)] {
        executor.run(&relay, actions, &mut |output| {
            if let Output::Message(Peer::Client, message) = output {
                sent = message.into();
            }
        });
    }
    // A sweep that is interrupted must leave no results behind.
    store.clear().ok();
    sent
}
