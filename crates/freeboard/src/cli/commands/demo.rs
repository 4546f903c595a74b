//! `freeboard demo`: calls a small MCP server directly, then through `freeboard mcp`.

use std::io::{self, Write};
use std::process::{self, ExitCode};
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command};
use freeboard_json::{Json, Value, quote};
use freeboard_mcp::Program;
use freeboard_mcp::client::{Client, ClientError, RequestError};
use freeboard_mcp::message::Message;
use freeboard_mcp::protocol::code::METHOD_NOT_FOUND;
use freeboard_util::format::{pluralize, truncate};
use freeboard_view::READ_TOOL;

use crate::failure::{Failure, Outcome};
use crate::settings::Settings;
use crate::{console, setup};

const TIMEOUT: Duration = Duration::from_secs(60);
const INITIALIZE_RESULT: &str = r#"{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"orders","version":"1"}}"#;
const TOOLS: &str =
    r#"{"tools":[{"name":"list_orders","description":"Lists all orders.","inputSchema":{"type":"object"}}]}"#;

pub(super) fn define(command: Command) -> Command {
    command.about("Call a sample MCP server directly and through freeboard, and show the difference").arg(
        Arg::new("serve")
            .long("serve")
            .action(ArgAction::SetTrue)
            .help("Run as the sample server, to try freeboard in a client"),
    )
}

#[derive(Debug, thiserror::Error)]
enum DemoError {
    #[error(transparent)]
    Connect(#[from] ClientError),
    #[error(transparent)]
    Call(#[from] RequestError),
    #[error(transparent)]
    Serve(#[from] io::Error),
}

pub(super) fn run(arguments: &ArgMatches, _: &Settings) -> Outcome {
    let failed = |error: DemoError| Failure::new(format!("the demo failed: {error}"));
    if arguments.get_flag("serve") {
        serve().map_err(failed)?;
        return Ok(ExitCode::SUCCESS);
    }
    console::print(compare().map_err(failed)?)
}

fn compare() -> Result<String, DemoError> {
    let freeboard = setup::own_executable();
    let connect = |command: &process::Command| Client::connect(&Program::like(command), "demo", TIMEOUT);
    let mut direct = connect(process::Command::new(&freeboard).args(["demo", "--serve"]))?;
    let mut wrapped = connect(
        process::Command::new(&freeboard).args(["mcp", "--"]).arg(&freeboard).args(["demo", "--serve"]),
    )?;
    let size = |text: &str| pluralize(text.chars().count(), "character");

    let before = call(&mut direct, "list_orders", "{}")?;
    let after = call(&mut wrapped, "list_orders", "{}")?;
    let mut report = format!("BEFORE: the model gets {}.\n\n{}\n\n", size(&before), truncate(&before, 200));
    report += &format!("AFTER, behind `freeboard mcp`: it gets {}.\n\n{after}", size(&after));
    for (_, arguments) in after.lines().filter_map(|line| line.split_once(READ_TOOL)).take(2) {
        let answer = call(&mut wrapped, READ_TOOL, arguments)?;
        report += &format!("\nThe model calls {READ_TOOL}{arguments}\n{answer}\n");
    }
    Ok(report)
}

/// The text of the tool's result.
fn call(client: &mut Client, tool: &str, arguments: &str) -> Result<String, RequestError> {
    let result = client.call_tool(tool, serde_json::from_str(arguments)?, TIMEOUT)?.result()?;
    Ok(result["content"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|block| block["text"].as_str())
        .collect())
}

fn serve() -> Result<(), DemoError> {
    for line in io::stdin().lines() {
        let line = line?;
        let Ok(json) = Json::parse(line.as_bytes()) else { continue };
        let request = Message::of(json.root());
        let Some((id, method)) = request.id().zip(request.method.and_then(Value::text)) else { continue };
        let mut response = match &*method {
            "initialize" => id.result(INITIALIZE_RESULT),
            "ping" => id.result("{}"),
            "tools/list" => id.result(TOOLS),
            "tools/call" => {
                id.result(&format!(r#"{{"content":[{{"type":"text","text":{}}}]}}"#, quote(&orders())))
            }
            _ => id.error(METHOD_NOT_FOUND, "Method not found"),
        };
        response.push(b'\n');
        io::stdout().write_all(&response)?;
    }
    Ok(())
}

fn orders() -> String {
    let order = |id: usize| {
        let state = ["paid", "paid", "open", "paid", "void", "open", "paid"][id % 7];
        let amount = id * 37 % 1000;
        let team = id % 12;
        let day = id % 28 + 1;
        format!(
            r#"{{"id":{id},"state":"{state}","amount":{amount},"placed":"2026-02-{day:02}","owner":{{"team":"team-{team}"}}}}"#
        )
    };
    format!(
        r#"{{"data":{{"items":[{}]}},"next_cursor":"c_81f2"}}"#,
        Vec::from_iter((0..5000).map(order)).join(",")
    )
}
