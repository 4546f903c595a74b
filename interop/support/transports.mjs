// The TypeScript SDK's HTTP transports. They run in the test's process, so that it sees what they get.
import { randomUUID } from "node:crypto";

import {
  localhostHostValidation,
  localhostOriginValidation,
  toNodeHandler,
} from "@modelcontextprotocol/node";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import {
  WebStandardStreamableHTTPServerTransport,
  createMcpHandler,
  isLegacyRequest,
} from "@modelcontextprotocol/server";

import { serveHttp } from "./loopback.mjs";

/** @import { EventStore, JSONRPCMessage, McpServer, ServerNotifier } from "@modelcontextprotocol/server" */
/** @typedef {(notifier?: ServerNotifier) => McpServer} MakeServer */

const RETRY_MS = 100;

/** @returns {EventStore} An event's id is its place in the list. */
function eventsInMemory() {
  /** @type {{ stream: string, message: JSONRPCMessage }[]} */
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message }) - 1),
    async replayEventsAfter(last, { send }) {
      const { stream } = events[Number(last)];
      for (const [id, event] of events.entries()) {
        if (id > Number(last) && event.stream === stream) await send(String(id), event.message);
      }
      return stream;
    },
  };
}

/**
 * Streamable HTTP of both eras. A session's streams can be resumed.
 * @param {MakeServer} makeServer
 */
export function streamableHttp(makeServer) {
  /** @type {Map<string, WebStandardStreamableHTTPServerTransport>} */
  const sessions = new Map();
  /** @type {import("@modelcontextprotocol/server").McpHttpHandler} */
  const stateless = createMcpHandler(() => makeServer(stateless.notify), { legacy: "reject" });

  async function openSession() {
    /** @type {WebStandardStreamableHTTPServerTransport} */
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
      eventStore: eventsInMemory(),
      retryInterval: RETRY_MS,
    });
    await makeServer().connect(transport);
    return transport;
  }

  const handle = toNodeHandler({
    async fetch(request, options) {
      if (!(await isLegacyRequest(request, options?.parsedBody))) return stateless.fetch(request, options);
      const id = request.headers.get("mcp-session-id");
      const transport = id === null ? await openSession() : sessions.get(id);
      return transport?.handleRequest(request, options) ?? new Response("No such session", { status: 404 });
    },
  });

  async function endSessions() {
    const transports = [...sessions.values()];
    sessions.clear();
    await Promise.all(transports.map((transport) => transport.close()));
  }

  return { handle, sessions, endSessions };
}

/** @param {MakeServer} makeServer */
export async function serveStreamableHttp(makeServer) {
  const { handle, ...rest } = streamableHttp(makeServer);
  const guards = [localhostHostValidation(), localhostOriginValidation()];
  const site = await serveHttp((request, response) => {
    if (guards.every((guard) => guard(request, response))) handle(request, response);
  });
  return { ...site, ...rest, url: `${site.origin}/mcp` };
}

/**
 * The HTTP+SSE of 2024-11-05, and nothing newer.
 * @param {MakeServer} makeServer
 */
export async function serveLegacySse(makeServer) {
  /** @type {Map<string, SSEServerTransport>} */
  const sessions = new Map();
  const site = await serveHttp(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", "http://127.0.0.1");
    const session = sessions.get(searchParams.get("sessionId") ?? "");
    if (request.method === "GET" && pathname === "/sse") {
      const transport = new SSEServerTransport("/messages", response);
      sessions.set(transport.sessionId, transport);
      response.on("close", () => sessions.delete(transport.sessionId));
      await makeServer().connect(transport);
    } else if (request.method === "POST" && session) {
      await session.handlePostMessage(request, response);
    } else {
      response.writeHead(404).end();
    }
  });
  return { ...site, sessions, url: `${site.origin}/sse` };
}
