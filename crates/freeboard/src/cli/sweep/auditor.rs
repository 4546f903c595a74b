//! Which tools are called, in what order and by what budget.

use std::time::Duration;

use freeboard_engine::{Engine, Policies};
use freeboard_json::jq::Jq;
use freeboard_mcp::Opener;
use freeboard_tokens::{Budget, Tokenizer};
use serde::Serialize;
use serde_json::Value;

use crate::sweep::plan::Call;
use crate::sweep::row::{Kind, Row, Status};
use crate::sweep::run::Run;
use crate::sweep::session::Session;
use crate::sweep::{Baseline, Plan};

/// What a sweep needs.
pub(crate) struct Auditor<'a> {
    /// The server, which may have to be started again.
    pub(crate) server: &'a dyn Opener,
    /// The budgets that results are judged by.
    pub(crate) policies: Policies,
    /// Makes a gate with other budgets. What it stores need not outlast the sweep.
    pub(crate) engine: &'a dyn Fn(Policies) -> Engine,
    /// Runs the filters of a plan.
    pub(crate) jq: &'a dyn Jq,
    /// For one call.
    pub(crate) timeout: Duration,
    /// Also calls the tools that are not marked read-only.
    pub(crate) calls_all: bool,
    /// Is told of each call before it is made: its number, their count, and the tool.
    pub(crate) progress: &'a dyn Fn(usize, usize, &str),
}

/// What a sweep found.
#[derive(Debug, Serialize)]
pub(crate) struct Sweep {
    /// How many tools the server has.
    pub(crate) listed: usize,
    /// How many of them were called.
    pub(crate) called: usize,
    /// The tokens of all their definitions.
    pub(crate) definition_tokens: usize,
    /// Largest first.
    #[serde(rename = "tools")]
    pub(crate) rows: Vec<Row>,
}

impl Sweep {
    /// Whether anything is wrong.
    pub(crate) fn has_findings(&self) -> bool {
        self.rows.iter().any(|row| !row.findings.is_empty())
    }
}

/// Starts a server, and gives the definitions of its tools.
pub(crate) fn tools(server: &dyn Opener, timeout: Duration) -> Result<Vec<Value>, String> {
    Session::start(server, timeout)?.tools(timeout)
}

impl Auditor<'_> {
    /// Fails if the server cannot be started, or the plan does not fit it.
    pub(crate) fn sweep(&self, plan: &Plan, baseline: &Baseline) -> Result<Sweep, String> {
        let mut session = Session::start(self.server, self.timeout)?;
        let tools = session.tools(self.timeout)?;
        plan.check_tools(&tools)?;
        baseline.check_tools(&tools)?;
        plan.calls.iter().try_for_each(|call| self.policies_for(call).map(drop))?;

        let planned = plan
            .calls
            .iter()
            .filter_map(|call| Some((call.clone(), tools.iter().find(|it| it["name"] == *call.tool)?)));
        let others = tools.iter().map(|tool| {
            (Call { tool: tool["name"].as_str().unwrap_or_default().into(), ..Call::default() }, tool)
        });
        let others = others.filter(|(other, ..)| plan.calls.iter().all(|call| call.tool != other.tool));
        let (calls, mut run) = (Vec::from_iter(planned.chain(others)), Run::new(self, session));

        let reasons = Vec::from_iter(calls.iter().map(|(call, tool)| self.reason_to_skip(call, tool)));
        let unskipped = reasons.iter().filter(|reason| reason.is_none()).count();
        let (mut rows, mut number) = (Vec::new(), 0);
        for (index, ((call, tool), reason)) in calls.iter().zip(&reasons).enumerate() {
            let mut row = Row {
                name: call.tool.clone(),
                id: call.id.clone(),
                call: calls[..=index].iter().filter(|(other, _)| other.tool == call.tool).count(),
                definition_tokens: self.tokenizer().count(&tool.to_string()),
                ..Row::default()
            };
            number += usize::from(reason.is_none());
            match reason
                .clone()
                .map_or_else(|| run.arguments(call, tool), |reason| Err((Status::Skipped, reason)))
            {
                Ok(arguments) => {
                    (self.progress)(number, unskipped, &call.tool);
                    run.call(call, tool, arguments, &mut row)?;
                }
                Err((status, reason)) => {
                    // What the plan asks for must not pass in silence.
                    row.findings.extend(
                        (call.is_planned && !call.is_skipped)
                            .then(|| Kind::Error.finding(format!("it was not called: {reason}"))),
                    );
                    (row.status, row.reason) = (status, Some(reason));
                }
            }
            rows.push((row, &call.allow));
        }
        rows.sort_by_key(|(row, _)| {
            (row.status != Status::Called, std::cmp::Reverse((row.tokens, row.definition_tokens)))
        });
        let (mut rows, allowed): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        baseline.compare(&mut rows);
        rows.iter_mut()
            .zip(allowed)
            .for_each(|(row, allowed)| row.findings.retain(|it| !allowed.contains(&it.kind)));

        let was_called =
            |tool: &&Value| rows.iter().any(|row| row.status == Status::Called && tool["name"] == *row.name);
        let definition_tokens = tools.iter().map(|tool| self.tokenizer().count(&tool.to_string())).sum();
        Ok(Sweep {
            listed: tools.len(),
            called: tools.iter().filter(was_called).count(),
            definition_tokens,
            rows,
        })
    }

    fn reason_to_skip(&self, call: &Call, tool: &Value) -> Option<String> {
        if call.is_skipped {
            return Some("the plan says so".into());
        }
        if tool["execution"]["taskSupport"] == "required" {
            return Some("it runs only as a task".into());
        }
        (!call.is_planned && !self.calls_all && tool["annotations"]["readOnlyHint"] != true)
            .then(|| "not marked read-only".into())
    }

    pub(crate) fn tokenizer(&self) -> &Tokenizer {
        self.policies.default.budget.tokenizer()
    }

    pub(crate) fn policies_for(&self, call: &Call) -> Result<Policies, String> {
        let mut policy = self.policies.of(&call.tool).clone();
        let (tokens, chars) = (policy.budget.max_tokens(), policy.budget.max_chars());
        // One limit of the call's own lifts the other in step, or raising it would change nothing.
        let max_tokens = call.max_tokens.unwrap_or(tokens.max(call.max_chars.unwrap_or(0) / 2));
        let max_chars = call.max_chars.unwrap_or(chars.max(call.max_tokens.unwrap_or(0).saturating_mul(8)));
        let budget = Budget::new(max_tokens, max_chars, self.tokenizer().clone());
        policy.is_exempt &= call.max_tokens.or(call.max_chars).is_none();
        policy.budget = budget.map_err(|error| format!("the plan's call of {}: {error}", call.tool))?;
        Ok(Policies { default: policy, tools: Default::default() })
    }
}
