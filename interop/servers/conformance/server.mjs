// A server with the tools, resources and prompts that the official conformance suite calls by name.
import { randomBytes } from "node:crypto";

import { McpServer, createRequestStateCodec } from "@modelcontextprotocol/server";

import { addContent } from "./content.mjs";
import { addNotifications } from "./notifications.mjs";
import { addInputRequests } from "./input-requests.mjs";
import { addTasks, tasks } from "./tasks.mjs";

/** @import { RequestStateCodec } from "@modelcontextprotocol/server" */
/** @import { Notifier } from "./notifications.mjs" */

/** @type {RequestStateCodec<number>} */
const codec = createRequestStateCodec({ key: randomBytes(32) });

/** @param {Notifier} [notifier] Reaches those who listen elsewhere than on this server's own connection. */
export function conformanceServer(notifier) {
  const capabilities = { logging: {}, completions: {}, resources: { subscribe: true } };
  const server = new McpServer(
    { name: "conformance", version: "1.0.0" },
    { capabilities, extensions: [tasks], requestState: { verify: codec.verify } },
  );
  const own = {
    toolsChanged: () => server.sendToolListChanged(),
    promptsChanged: () => server.sendPromptListChanged(),
  };
  addContent(server);
  addNotifications(server, notifier ?? own);
  addInputRequests(server, codec);
  addTasks(server);
  return server;
}
