// The test server that is reached over HTTP. It counts waits, cancellations and subscriptions for the test.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

import { McpServer, inputRequired, inputResponse } from "@modelcontextprotocol/server";

import {
  askModel,
  askUser,
  unvalidatedSchema,
  elicitedContent,
  textResult,
  stringsSchema,
} from "./builders.mjs";

/** @import { ServerContext, ServerNotifier } from "@modelcontextprotocol/server" */

const N_BERTHS = 20_000;
export const WATCHED_URI = "test://watched";

/** Berth n pays a fee of 7n. */
function berths() {
  return textResult(
    JSON.stringify(Array.from({ length: N_BERTHS }, (_, berth) => ({ berth, fee: 7 * berth }))),
  );
}

/** @param {ServerContext} context */
async function berthsAfterDisconnect({ http }) {
  http?.closeSSE?.();
  await sleep(50);
  return berths();
}

/** @param {ServerContext} context */
function askUserAndModel(context) {
  const user = elicitedContent(context, "user");
  const model = inputResponse(context.mcpReq.inputResponses, "model");
  if (user && model.kind === "sampling") return textResult(JSON.stringify([user, model.result.content]));
  return inputRequired({ inputRequests: { user: askUser("name"), model: askModel("Ahoy") } });
}

/** @param {Record<string, string>} types Each property is mirrored in a header of its name. */
export function mirrored(types) {
  const properties = Object.entries(types).map(([name, type]) => [name, { type, "x-mcp-header": name }]);
  return { ...stringsSchema(), properties: Object.fromEntries(properties) };
}

export function makeRemoteServer() {
  const seen = { waits: 0, cancels: 0, subscriptions: 0 };
  const remote = {
    seen,
    bookingSchema: mirrored({ port: "string", berth: "integer", paid: "boolean" }),
    makeServer,
  };

  /** @param {ServerContext} context */
  async function waitForCancel({ mcpReq }) {
    seen.waits++;
    await once(mcpReq.signal, "abort");
    seen.cancels++;
    return textResult("Cancelled.");
  }

  /** @param {ServerNotifier} [notifier] */
  function makeServer(notifier) {
    const capabilities = { logging: {}, resources: { subscribe: true } };
    const server = new McpServer({ name: "remote", version: "1.0.0" }, { capabilities });
    let isSubscribed = false;
    server.server.setRequestHandler("resources/subscribe", () => {
      seen.subscriptions++;
      isSubscribed = true;
      return {};
    });

    /** @param {ServerContext} context */
    async function notify({ mcpReq }) {
      await mcpReq.log("info", "The tide turns.");
      await mcpReq.log("error", "A boat is aground.");
      if (notifier) notifier.resourceUpdated(WATCHED_URI);
      else if (isSubscribed) await server.server.sendResourceUpdated({ uri: WATCHED_URI });
      return textResult("Turned.");
    }

    server.registerTool("berths", { annotations: { readOnlyHint: true } }, berths);
    server.registerTool("berths_after_disconnect", {}, berthsAfterDisconnect);
    server.registerTool("ask_user_and_model", {}, askUserAndModel);
    server.registerTool("wait", {}, waitForCancel);
    server.registerTool("notify", {}, notify);
    server.registerTool("book", { inputSchema: unvalidatedSchema(remote.bookingSchema) }, (input) =>
      textResult(`Booked ${JSON.stringify(input)}`),
    );
    return server;
  }

  return remote;
}
