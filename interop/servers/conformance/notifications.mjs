// The fixtures that send something before their result, or on another stream.
import { setTimeout as sleep } from "node:timers/promises";

import { textResult } from "../builders.mjs";

/** @import { McpServer, ServerContext, ServerNotifier } from "@modelcontextprotocol/server" */
/** @typedef {Pick<ServerNotifier, "toolsChanged" | "promptsChanged">} Notifier */

const PAUSE_MS = 50;

/** @param {ServerContext} context */
async function log({ mcpReq }) {
  for (const step of ["Casting off", "Under way", "Moored"]) {
    await mcpReq.log("info", step);
    await sleep(PAUSE_MS);
  }
}

/** @param {ServerContext} context */
async function reportProgress({ mcpReq }) {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return;
  for (const progress of [0, 50, 100]) {
    await mcpReq.notify({
      method: "notifications/progress",
      params: { progressToken, progress, total: 100 },
    });
    await sleep(PAUSE_MS);
  }
}

/** @param {ServerContext} context */
async function closeStream({ http }) {
  http?.closeSSE?.();
  await sleep(PAUSE_MS);
}

/**
 * @param {McpServer} server
 * @param {Notifier} notifier
 */
export function addNotifications(server, notifier) {
  for (const [name, act] of Object.entries({
    test_tool_with_logging: log,
    test_logging_tool: log,
    test_tool_with_progress: reportProgress,
    test_reconnection: closeStream,
    test_trigger_tool_change: () => notifier.toolsChanged(),
    test_trigger_prompt_change: () => notifier.promptsChanged(),
  })) {
    server.registerTool(name, { description: "Acts, and then answers." }, async (context) => {
      await act(context);
      return textResult("Done.");
    });
  }
}
