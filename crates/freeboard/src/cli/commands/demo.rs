//! `freeboard demo`: calls a small MCP server directly, then through `freeboard mcp`.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{self, Child, ChildStdin, ChildStdout, ExitCode, Stdio};

use clap::{Arg, ArgAction, ArgMatches, Command};
use freeboard_json::{Json, Value, quote};
use freeboard_util::format::{pluralize, truncate};
use freeboard_util::text::decode_lossy;
use freeboard_view::READ_TOOL;

use crate::failure::{Failure, Outcome};
use crate::settings::Settings;
use crate::{console, setup};

pub(super) fn define(command: Command) -> Command {
    command.about("Call a made-up MCP server directly and through freeboard, and show the difference").arg(
        Arg::new("serve")
            .long("serve")
            .action(ArgAction::SetTrue)
            .help("Be that server, to try freeboard in a client"),
    )
}

pub(super) fn run(arguments: &ArgMatches, _: &Settings) -> Outcome {
    let failed = |error: io::Error| Failure::new(format!("the demo failed: {error}"));
    if arguments.get_flag("serve") {
        return serve().map(|()| ExitCode::SUCCESS).map_err(failed);
    }
    console::print(compare().map_err(failed)?)
}

fn compare() -> io::Result<String> {
    let freeboard = setup::own_executable();
    let mut direct = Client::start(process::Command::new(&freeboard).args(["demo", "--serve"]))?;
    let mut wrapped = Client::start(
        process::Command::new(&freeboard).args(["mcp", "--"]).arg(&freeboard).args(["demo", "--serve"]),
    )?;
    let size = |text: &str| pluralize(text.chars().count(), "character");

    let (before, after) = (direct.call("list_orders", "{}")?, wrapped.call("list_orders", "{}")?);
    let mut report = format!("BEFORE: the model gets {}.\n\n{}\n\n", size(&before), truncate(&before, 200));
    report += &format!("AFTER, behind `freeboard mcp`: it gets {}.\n\n{after}", size(&after));
    for (_, arguments) in after.lines().filter_map(|line| line.split_once(READ_TOOL)).take(2) {
        report +=
            &format!("\nThe model calls {READ_TOOL}{arguments}\n{}\n", wrapped.call(READ_TOOL, arguments)?);
    }
    direct.leave().and(wrapped.leave()).map(|()| report)
}

struct Client {
    server: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    last_id: usize,
}

impl Client {
    fn start(command: &mut process::Command) -> io::Result<Self> {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (requests, answers) =
            server.stdin.take().zip(server.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut client = Self { server, requests, answers: BufReader::new(answers), last_id: 0 };
        client.request("initialize", r#"{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"demo","version":"1"}}"#)?;
        writeln!(client.requests, r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#)
            .map(|()| client)
    }

    fn request(&mut self, method: &str, params: &str) -> io::Result<String> {
        self.last_id += 1;
        writeln!(
            self.requests,
            r#"{{"jsonrpc":"2.0","id":{},"method":"{method}","params":{params}}}"#,
            self.last_id
        )?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer).map(|_| answer)
    }

    /// The text of the tool's result.
    fn call(&mut self, tool: &str, arguments: &str) -> io::Result<String> {
        let answer =
            self.request("tools/call", &format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#))?;
        let json = Json::parse(answer.as_bytes()).map_err(io::Error::other)?;
        let blocks = json
            .root()
            .get("result")
            .and_then(|result| result.get("content"))
            .ok_or_else(|| io::Error::other(answer.clone()))?;
        Ok(blocks.items().filter_map(|block| block.get("text")?.text()).collect())
    }

    fn leave(mut self) -> io::Result<()> {
        drop(self.requests);
        self.server.wait().map(drop)
    }
}

fn serve() -> io::Result<()> {
    for line in io::stdin().lines() {
        let line = line?;
        let Ok(json) = Json::parse(line.as_bytes()) else { continue };
        let Some((id, method)) = json.root().get("id").zip(json.root().get("method").and_then(Value::text))
        else {
            continue;
        };
        let answer = match &*method {
            "initialize" => {
                r#""result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"orders","version":"1"}}"#.into()
            }
            "ping" => r#""result":{}"#.into(),
            "tools/list" => {
                r#""result":{"tools":[{"name":"list_orders","description":"Lists all orders.","inputSchema":{"type":"object"}}]}"#.into()
            }
            "tools/call" => format!(r#""result":{{"content":[{{"type":"text","text":{}}}]}}"#, quote(&orders())),
            _ => r#""error":{"code":-32601,"message":"Method not found"}"#.into(),
        };
        writeln!(io::stdout(), r#"{{"jsonrpc":"2.0","id":{},{answer}}}"#, decode_lossy(id.raw()))?;
    }
    Ok(())
}

fn orders() -> String {
    let order = |id: usize| {
        let state = ["paid", "paid", "open", "paid", "void", "open", "paid"][id % 7];
        let (amount, team, day) = (id * 37 % 1000, id % 12, id % 28 + 1);
        format!(
            r#"{{"id":{id},"state":"{state}","amount":{amount},"placed":"2026-02-{day:02}","owner":{{"team":"team-{team}"}}}}"#
        )
    };
    format!(
        r#"{{"data":{{"items":[{}]}},"next_cursor":"c_81f2"}}"#,
        Vec::from_iter((0..5000).map(order)).join(",")
    )
}
