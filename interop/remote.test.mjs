// The official TypeScript clients, through freeboard, at that SDK's HTTP servers.
import assert from "node:assert/strict";
import { describe, it } from "node:test";

import {
  ResourceUpdatedNotificationSchema,
  LoggingMessageNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";

import { WATCHED_URI, makeRemoteServer, mirrored } from "./servers/remote.mjs";
import { connectV1, connectV2 } from "./support/clients.mjs";
import { assertSameAnswer, assertSameTools } from "./support/comparisons.mjs";
import { serveLegacySse, serveStreamableHttp } from "./support/transports.mjs";
import {
  assertSmallCallWorks,
  assertCapsLargeResult,
  stdioProxyCommand,
  errorMessageOf,
} from "./support/remote-calls.mjs";
import { startGateway } from "./support/processes.mjs";
import { makeScratch } from "./support/scratch.mjs";
import { textsOf } from "./support/views.mjs";
import { waitUntil } from "./support/waiting.mjs";

const scratch = makeScratch();

async function eventually(condition) {
  assert.ok(await waitUntil(condition, performance.now() + 20_000), `it never held that ${condition}`);
}

const onStdio = (url) => stdioProxyCommand(url);

async function throughGateway(url, t, gatewayScratch = scratch) {
  const gateway = await startGateway(["--url", url, "--drain-timeout=1s"], gatewayScratch);
  t.after(gateway.stop);
  return new URL(gateway.url);
}

/** A server, and a client that reaches it by `route`. Both end with the test. */
async function setUp(t, { serve = serveStreamableHttp, route = onStdio, connect }) {
  const remote = makeRemoteServer();
  const server = await serve(remote.makeServer);
  t.after(server.close);
  const client = await connect(await route(server.url, t), scratch);
  t.after(() => client.close());
  return { remote, seen: remote.seen, server, client };
}

const IN_A_SESSION = { connect: connectV1 };
const STATELESS = { connect: connectV2 };
const LEGACY_SSE = { connect: connectV1, serve: serveLegacySse };

for (const [title, setting] of Object.entries({
  "a server with sessions": IN_A_SESSION,
  "a server with sessions, behind a gateway": { ...IN_A_SESSION, route: throughGateway },
  "a stateless server": STATELESS,
  "a stateless server, behind a gateway": { ...STATELESS, route: throughGateway },
  "a server of HTTP+SSE": LEGACY_SSE,
  "a server of HTTP+SSE, behind a gateway": { ...LEGACY_SSE, route: throughGateway },
  "a server of HTTP+SSE, for a client that first asks for the stateless revision": {
    ...LEGACY_SSE,
    connect: connectV2,
  },
})) {
  it(title, async (t) => {
    const { seen, client } = await setUp(t, setting);

    await t.test("answers a small call", () => assertSmallCallWorks(client));

    await t.test("has a large result capped", () => assertCapsLargeResult(client));

    await t.test("asks the user and the model", async () => {
      const [answers] = textsOf(await client.callTool({ name: "ask_user_and_model", arguments: {} }));
      assert.deepEqual(JSON.parse(answers), [{ name: "Grace" }, { type: "text", text: "Sampled: Ahoy" }]);
    });

    await t.test("is told of a cancellation", async () => {
      const cancel = new AbortController();
      // The older client takes a result's schema before the options.
      const options = [...(setting.connect === connectV1 ? [undefined] : []), { signal: cancel.signal }];
      const rejected = assert.rejects(client.callTool({ name: "wait", arguments: {} }, ...options));
      await eventually(() => seen.waits === 1);
      cancel.abort();
      await rejected;
      await eventually(() => seen.cancels === 1);
      await assertSmallCallWorks(client);
    });
  });
}

for (const [era, setting] of Object.entries({
  "with sessions": IN_A_SESSION,
  "that is stateless": STATELESS,
})) {
  it(`a server ${era} shows the same as without freeboard`, async (t) => {
    const { server, client: proxied } = await setUp(t, setting);
    const direct = await setting.connect(new URL(server.url), scratch);
    t.after(() => direct.close());
    await assertSameTools({ direct, proxied });
    const book = (client) => client.callTool({ name: "book", arguments: { port: "Bergen" } });
    await assertSameAnswer({ direct, proxied }, book, "Bergen");
  });

  it(`a server ${era} that is a freeboard has its store read by the one read tool`, async (t) => {
    const route = async (url) => stdioProxyCommand((await throughGateway(url, t, makeScratch())).href);
    const { client } = await setUp(t, { ...setting, route });
    const { tools } = await client.listTools();
    assert.equal(tools.filter(({ name }) => name === "freeboard_read").length, 1);
    await assertCapsLargeResult(client);
  });
}

describe("a session", () => {
  for (const [where, route] of Object.entries({ "on stdio": onStdio, "in a gateway": throughGateway })) {
    it(`has a result capped that comes on a resumed stream, ${where}`, async (t) => {
      const { server, client } = await setUp(t, { ...IN_A_SESSION, route });
      await assertCapsLargeResult(client, "berths_after_disconnect");
      assert.ok(server.requests.some(({ method, headers }) => method === "GET" && headers["last-event-id"]));
    });
  }

  it("is named with its revision in each request, and ends with the client", async (t) => {
    const { server, client } = await setUp(t, IN_A_SESSION);
    const [id] = server.sessions.keys();
    await client.close();
    await eventually(() => server.sessions.size === 0);
    for (const { headers } of server.requests.slice(1)) {
      assert.deepEqual([headers["mcp-session-id"], headers["mcp-protocol-version"]], [id, "2025-11-25"]);
    }
  });

  it("that has expired is opened again, with the client's log level and subscriptions", async (t) => {
    const { seen, server, client } = await setUp(t, IN_A_SESSION);
    const logs = [];
    const updates = [];
    client.setNotificationHandler(
      LoggingMessageNotificationSchema,
      ({ params }) => void logs.push(params.data),
    );
    client.setNotificationHandler(
      ResourceUpdatedNotificationSchema,
      ({ params }) => void updates.push(params.uri),
    );
    await client.setLoggingLevel("error");
    await client.subscribeResource({ uri: WATCHED_URI });

    await server.endSessions();
    await assertSmallCallWorks(client);
    assert.deepEqual([server.sessions.size, seen.subscriptions], [1, 2]);

    // The update comes on the server's own stream.
    const [id] = server.sessions.keys();
    await eventually(() =>
      server.requests.some(({ method, headers }) => method === "GET" && headers["mcp-session-id"] === id),
    );
    await client.callTool({ name: "notify", arguments: {} });
    await eventually(() => logs.length > 0 && updates.length > 0);
    assert.deepEqual({ logs, updates }, { logs: ["A boat is aground."], updates: [WATCHED_URI] });
  });
});

describe("a lost connection fails the call in flight and does not repeat it, and the next call works", () => {
  const dropConnections = (server) => server.dropConnections();
  const dropSilently = (server) => server.dropConnectionsSilently();
  for (const [title, setting, lose] of [
    ["when the session is gone too", IN_A_SESSION, (server) => server.endSessions()],
    ["in the stateless revision", STATELESS, dropConnections],
    ["in HTTP+SSE", LEGACY_SSE, dropConnections],
    ["when idle connections break unnoticed, in the stateless revision", STATELESS, dropSilently],
    ["when idle connections break unnoticed, in HTTP+SSE", LEGACY_SSE, dropSilently],
  ]) {
    it(title, async (t) => {
      const { seen, server, client } = await setUp(t, setting);
      const failure = errorMessageOf(client, "wait");
      await eventually(() => seen.waits === 1);
      // This leaves an idle connection beside the busy one.
      await assertSmallCallWorks(client);
      await lose(server);
      assert.match(await failure, /freeboard/);
      await assertSmallCallWorks(client);
      assert.equal(seen.waits, 1);
    });
  }
});

describe("the stateless revision", () => {
  function lastMirrored({ requests }) {
    const headers = Object.entries(requests.at(-1).headers);
    return Object.fromEntries(headers.filter(([name]) => name.startsWith("mcp-")));
  }

  it("has the headers mirrored that the SDK's own HTTP client mirrors", async (t) => {
    const { server, client } = await setUp(t, STATELESS);
    const direct = await connectV2(new URL(server.url), scratch);
    t.after(() => direct.close());
    for (const port of ["Kōbe", " Bergen ", "two\nlines", "=?base64?QQ==?=", "Le Havre"]) {
      for (const booking of [{ port }, { port, berth: -7, paid: false }]) {
        await assertSmallCallWorks(direct, booking);
        const expected = lastMirrored(server);
        await assertSmallCallWorks(client, booking);
        assert.deepEqual(lastMirrored(server), expected);
      }
    }
    assert.deepEqual(lastMirrored(server), {
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": "tools/call",
      "mcp-name": "book",
      "mcp-param-port": "Le Havre",
      "mcp-param-berth": "-7",
      "mcp-param-paid": "false",
    });
    // That client encodes an empty value, which it need not, so only the server validates this one.
    await assertSmallCallWorks(client, { port: "" });
  });

  it("has a header mirrored that the server came to demand after it listed its tools", async (t) => {
    const { remote, server, client } = await setUp(t, STATELESS);
    remote.bookingSchema = mirrored({ ship: "string" });
    await assertSmallCallWorks(client, { ship: "Fram" });
    assert.equal(lastMirrored(server)["mcp-param-ship"], "Fram");
  });

  it("has a tool left out whose header is invalid", async (t) => {
    const { remote, client } = await setUp(t, STATELESS);
    remote.bookingSchema = mirrored({ "not a header": "string" });
    const names = (await client.listTools()).tools.map(({ name }) => name);
    assert.ok(names.includes("berths") && !names.includes("book"), `${names}`);
  });
});
