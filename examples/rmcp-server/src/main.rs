//! An MCP server on stdio, made with `rmcp`, that caps its own results.

use std::process::ExitCode;
use std::{env, error};

use freeboard::cap::{Capper, Metered, READ_TOOL, read_tool, serve_jq};
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: Metered = Metered;

struct Squares(Capper);

impl ServerHandler for Squares {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools =
            format!(r#"[{{"name": "squares", "inputSchema": {{"type": "object"}}}}, {}]"#, read_tool());
        let tools = serde_json::from_str(&tools)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let outcome = if call.name == READ_TOOL {
            self.0.read(&json!(call.arguments).to_string())
        } else {
            let squares = Value::from_iter((0..20_000).map(|n| json!({"n": n, "square": n * n})));
            Ok(self.0.cap(&call.name, &squares.to_string()))
        };
        Ok(match outcome {
            Ok(texts) => CallToolResult::success(texts.into_iter().map(ContentBlock::text).collect()).into(),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]).into(),
        })
    }
}

fn main() -> Result<ExitCode, Box<dyn error::Error>> {
    if let Some(status) = serve_jq() {
        return Ok(status);
    }
    let store = tempfile::tempdir()?;
    let server = Squares(Capper::new(store.path()).jq_program(env::current_exe()?));
    tokio::runtime::Runtime::new()?.block_on(async {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(ExitCode::SUCCESS)
    })
}
