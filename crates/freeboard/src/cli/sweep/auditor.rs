//! Which tools are called, in what order and by what budget.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use freeboard_engine::{Engine, Policies};
use freeboard_json::jq::Jq;
use freeboard_mcp::Connector;
use freeboard_mcp::client::{Client, ClientError};
use freeboard_tokens::{Budget, BudgetTooSmall, Tokenizer};
use serde::Serialize;
use serde_json::Value;

use crate::sweep::plan::{PlanError, PlannedCall};
use crate::sweep::row::{FindingKind, Row, Status};
use crate::sweep::runner::CallRunner;
use crate::sweep::{Baseline, Plan};

const CLIENT_NAME: &str = "freeboard-sweep";

/// What a sweep needs.
pub(crate) struct Auditor<'a> {
    /// The server, which may have to be started again.
    pub(crate) server: &'a dyn Connector,
    /// The budgets that results are judged by.
    pub(crate) policies: Policies,
    /// Makes an engine with other budgets. What it stores need not outlast the sweep.
    pub(crate) engine: &'a dyn Fn(Policies) -> Engine,
    /// Runs the filters of a plan.
    pub(crate) jq: &'a dyn Jq,
    /// How long one call may take.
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

/// Why a sweep cannot be made.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SweepError {
    #[error(transparent)]
    Server(#[from] ClientError),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error("the baseline has none of this server's tools. Regenerate it with --format json")]
    ForeignBaseline,
    #[error("the plan's call of {tool}: {cause}")]
    Budget { tool: String, cause: BudgetTooSmall },
}

/// Starts a server, and gives the definitions of its tools.
pub(crate) fn list_tools(server: &dyn Connector, timeout: Duration) -> Result<Vec<Value>, ClientError> {
    Client::connect(server, CLIENT_NAME, timeout)?.list_tools(timeout)
}

/// The calls of `plan` and then one for each other tool, each with its tool's definition.
fn calls_to_make<'a>(plan: &Plan, tools: &'a [Value]) -> Vec<(PlannedCall, &'a Value)> {
    let definition = |call: &PlannedCall| tools.iter().find(|tool| tool["name"] == *call.tool);
    let mut calls =
        Vec::from_iter(plan.calls.iter().filter_map(|call| Some((call.clone(), definition(call)?))));
    for tool in tools {
        let name = tool["name"].as_str().unwrap_or_default();
        if plan.calls.iter().all(|call| call.tool != name) {
            calls.push((PlannedCall { tool: name.into(), ..PlannedCall::default() }, tool));
        }
    }
    calls
}

impl Auditor<'_> {
    pub(crate) fn connect(&self) -> Result<Client, ClientError> {
        Client::connect(self.server, CLIENT_NAME, self.timeout)
    }

    /// Fails if the server cannot be started, or the plan does not fit it.
    pub(crate) fn sweep(&self, plan: &Plan, baseline: &Baseline) -> Result<Sweep, SweepError> {
        let mut client = self.connect()?;
        let tools = client.list_tools(self.timeout)?;
        plan.check_tools(&tools)?;
        if !baseline.matches(&tools) {
            return Err(SweepError::ForeignBaseline);
        }
        for call in &plan.calls {
            self.policies_for(call)?;
        }

        let calls = calls_to_make(plan, &tools);
        let rows = self.make_calls(&calls, client)?;
        let mut rows = Vec::from_iter(rows.into_iter().zip(calls.iter().map(|(call, _)| &call.allow)));
        rows.sort_by_key(|(row, _)| {
            (row.status != Status::Called, Reverse((row.tokens, row.definition_tokens)))
        });
        let (mut rows, allowed): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        baseline.compare(&mut rows);
        for (row, allowed) in rows.iter_mut().zip(allowed) {
            row.findings.retain(|finding| !allowed.contains(&finding.kind));
        }

        let was_called =
            |tool: &&Value| rows.iter().any(|row| row.status == Status::Called && tool["name"] == *row.name);
        Ok(Sweep {
            listed: tools.len(),
            called: tools.iter().filter(was_called).count(),
            definition_tokens: tools.iter().map(|tool| self.tokenizer().count(&tool.to_string())).sum(),
            rows,
        })
    }

    /// One row for each of `calls`, in order.
    fn make_calls(&self, calls: &[(PlannedCall, &Value)], client: Client) -> Result<Vec<Row>, SweepError> {
        let mut runner = CallRunner::new(self, client);
        let count = calls.iter().filter(|(call, tool)| self.reason_to_skip(call, tool).is_none()).count();
        let mut number = 0;
        let mut rows = Vec::<Row>::new();
        for (call, tool) in calls {
            let mut row = Row {
                name: call.tool.clone(),
                id: call.id.clone(),
                call: rows.iter().filter(|row| row.name == call.tool).count() + 1,
                definition_tokens: self.tokenizer().count(&tool.to_string()),
                ..Row::default()
            };
            if let Some(reason) = self.reason_to_skip(call, tool) {
                row.status = Status::Skipped;
                row.reason = Some(reason.into());
            } else {
                number += 1;
                match runner.arguments(call, tool) {
                    Ok(arguments) => {
                        (self.progress)(number, count, &call.tool);
                        runner.call(call, tool, arguments, &mut row)?;
                    }
                    Err(error) => {
                        row.status = Status::NoArguments;
                        row.reason = Some(error.to_string());
                    }
                }
            }
            // What the plan asks for must not pass in silence.
            if call.is_planned
                && !call.is_skipped
                && let Some(reason) = &row.reason
            {
                row.findings.push(FindingKind::Error.finding(format!("it was not called: {reason}")));
            }
            rows.push(row);
        }
        Ok(rows)
    }

    fn reason_to_skip(&self, call: &PlannedCall, tool: &Value) -> Option<&'static str> {
        if call.is_skipped {
            Some("the plan says so")
        } else if tool["execution"]["taskSupport"] == "required" {
            Some("it runs only as a task")
        } else if !call.is_planned && !self.calls_all && tool["annotations"]["readOnlyHint"] != true {
            Some("not marked read-only")
        } else {
            None
        }
    }

    pub(crate) fn tokenizer(&self) -> &Tokenizer {
        self.policies.default.budget.tokenizer()
    }

    pub(crate) fn policies_for(&self, call: &PlannedCall) -> Result<Policies, SweepError> {
        let mut policy = self.policies.of(&call.tool).clone();
        let tokens = policy.budget.max_tokens();
        let chars = policy.budget.max_chars();
        // One limit of the call's own lifts the other in step, or raising it would change nothing.
        let max_tokens = call.max_tokens.unwrap_or(tokens.max(call.max_chars.unwrap_or(0) / 2));
        let max_chars = call.max_chars.unwrap_or(chars.max(call.max_tokens.unwrap_or(0).saturating_mul(8)));
        let budget = Budget::new(max_tokens, max_chars, self.tokenizer().clone());
        policy.is_exempt &= call.max_tokens.or(call.max_chars).is_none();
        policy.budget = budget.map_err(|cause| SweepError::Budget { tool: call.tool.clone(), cause })?;
        Ok(Policies { default: policy, tools: BTreeMap::new() })
    }
}
