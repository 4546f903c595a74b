//! Makes one call after another, and judges what each gives.

use std::cell::RefCell;
use std::time::Instant;

use freeboard_engine::Engine;
use freeboard_json::Json;
use freeboard_json::jq::JqInput;
use freeboard_mcp::{Out, Relay, Silence, validate};
use freeboard_tokens::Tokenizer;
use freeboard_util::format::{thousands, truncate};
use freeboard_util::text::decode_lossy;
use serde_json::{Value, json};

use crate::sweep::plan::Call;
use crate::sweep::row::{Kind, Row, Status};
use crate::sweep::session::{self, Exchange, Session};
use crate::sweep::{Auditor, arguments, findings, measure};

/// The calls of one sweep so far.
pub(crate) struct Run<'a> {
    auditor: &'a Auditor<'a>,
    /// `None` after the server has hung or died.
    session: Option<Session>,
    /// Each name that a plan may know a call by, with what the call gave.
    results: Vec<(String, String)>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(auditor: &'a Auditor<'a>, session: Session) -> Self {
        Self { auditor, session: Some(session), results: Vec::new() }
    }

    pub(crate) fn arguments(&self, call: &Call, tool: &Value) -> Result<Value, (Status, String)> {
        let schema = &tool["inputSchema"];
        let made = match (&call.arguments, arguments::from_schema(schema)) {
            (Some(planned), (made, missing)) => {
                arguments::resolved(planned, &mut |from, filter| self.earlier(from, filter))
                    .map(|planned| arguments::completed(planned, made, &missing))
            }
            (None, (made, missing)) if missing.is_empty() => Ok(made),
            (None, (_, missing)) => Err(format!("no value for {}", missing.join(", "))),
        };
        let checked = made.and_then(|made| {
            match validate::fault(schema.to_string().as_bytes(), made.to_string().as_bytes()) {
                Some(fault) => Err(format!("the arguments do not fit the schema: {fault}")),
                None => Ok(made),
            }
        });
        checked.map_err(|reason| (Status::NoArguments, reason))
    }

    /// What `filter` gives for the latest result that is known as `from`.
    fn earlier(&self, from: &str, filter: &str) -> Result<Value, String> {
        let (_, text) = self
            .results
            .iter()
            .rev()
            .find(|(name, _)| name == from)
            .ok_or(format!("{from} gave no result"))?;
        let json = Json::parse(text.as_bytes()).ok();
        let input =
            json.as_ref().map_or(JqInput::Text(text.as_bytes()), |json| JqInput::Json(json.root().raw()));
        let outputs = self.auditor.jq.run(filter, input).outputs;
        let outputs = outputs.map_err(|cause| format!("{filter} fails on the result of {from}: {cause}"))?;
        let outputs: Vec<Value> = serde_json::from_slice(&outputs).unwrap_or_default();
        outputs
            .into_iter()
            .find(|value| !value.is_null())
            .ok_or(format!("{filter} finds nothing in the result of {from}"))
    }

    pub(crate) fn call(
        &mut self,
        call: &Call,
        tool: &Value,
        arguments: Value,
        row: &mut Row,
    ) -> Result<(), String> {
        let (auditor, timeout) = (self.auditor, call.timeout.unwrap_or(self.auditor.timeout));
        let mut session =
            match self.session.take().map_or_else(|| Session::start(auditor.server, auditor.timeout), Ok) {
                Ok(session) => session,
                Err(cause) => {
                    row.findings.push(Kind::Error.finding(cause));
                    return Ok(());
                }
            };
        let started = Instant::now();
        let outcome =
            session.request("tools/call", json!({"name": call.tool, "arguments": arguments}), timeout);
        row.milliseconds = started.elapsed().as_millis() as u64;
        match outcome {
            Ok(exchange) => {
                self.judge(call, tool, &exchange, row)?;
                let ending = session.ending();
                self.session = Some(session).filter(|_| ending.is_none());
                row.findings.extend(ending.map(|how| Kind::Error.finding(format!("after its answer {how}"))));
            }
            Err(silence) => {
                let kind = match silence {
                    Silence::TimedOut => Kind::Timeout,
                    Silence::TooLong(_) => Kind::OverBudget,
                    Silence::Ended(_) => Kind::Error,
                };
                row.findings.push(kind.finding(session::described(silence, timeout)));
            }
        }
        Ok(())
    }

    fn judge(&mut self, call: &Call, tool: &Value, exchange: &Exchange, row: &mut Row) -> Result<(), String> {
        let tokenizer = self.auditor.tokenizer();
        let json = match Json::parse(&exchange.response) {
            Ok(json) => json,
            Err(fault) => {
                row.findings.push(Kind::InvalidJson.finding(format!("the answer itself is {fault}")));
                return Ok(());
            }
        };
        let Some(result) = json.root().get("result").filter(|result| result.raw() != b"null") else {
            let error = json.root().get("error").map(|error| error.get("message").unwrap_or(error));
            let said = error.map(|said| said.text().unwrap_or(decode_lossy(said.raw())));
            row.findings
                .push(Kind::Error.finding(truncate(&said.unwrap_or("the answer has no result".into()), 300)));
            return Ok(());
        };
        let texts = measure::texts(result);
        (row.chars, row.tokens) =
            (measure::tokens(&texts, &Tokenizer::Chars), measure::tokens(&texts, tokenizer));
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
            row.findings.insert(0, Kind::OverBudget.finding(detail));
        }

        // A filter sees the text, unless that is not JSON and the structured content is more than a wrapper of it.
        let is_own = !structured.is_empty() && Json::parse(largest.as_bytes()).is_err();
        let is_wrapper = result
            .get("structuredContent")
            .is_some_and(|it| it.members().all(|(_, inner)| inner.is(&largest)));
        let kept = if is_own && !is_wrapper { &*structured } else { &*largest };
        let has_failed = row.findings.iter().any(|finding| finding.kind == Kind::Error);
        let names = call.id.iter().chain([&call.tool]).filter(|_| call.is_planned && !has_failed);
        self.results.extend(names.map(|name| (name.clone(), kept.to_owned())));
        Ok(())
    }
}

/// The response as the client would get it from the real relay.
fn relayed(engine: Engine, exchange: &Exchange) -> Vec<u8> {
    let (relay, sent) = (Relay::new(engine.clone(), true), RefCell::new(Vec::new()));
    relay.client_sent(exchange.request.as_bytes(), &|_| {});
    relay.server_sent(&exchange.response, &|out| {
        if let Out::Client(line) = out {
            sent.replace(line.into());
        }
    });
    // A sweep that is interrupted must leave no results behind.
    engine.store().clear().ok();
    sent.into_inner()
}
