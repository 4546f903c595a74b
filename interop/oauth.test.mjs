// freeboard as an OAuth client, at the TypeScript SDK's authorization server.
import assert from "node:assert/strict";
import { existsSync, readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { makeRemoteServer } from "./servers/remote.mjs";
import { serveWithOAuth } from "./support/oauth-server.mjs";
import { CLIENTS, connectV1, connectV2 } from "./support/clients.mjs";
import {
  assertSmallCallWorks,
  assertCapsLargeResult,
  stdioProxyCommand,
  errorMessageOf,
} from "./support/remote-calls.mjs";
import { serveHttp } from "./support/loopback.mjs";
import { startFreeboard, startGateway } from "./support/processes.mjs";
import { makeScratch } from "./support/scratch.mjs";

const ADDRESS = /^\s*(http\S+)\s*\n/m;

async function visit(address) {
  const page = await fetch(address);
  assert.ok(page.ok, await page.text());
}

/** The address to which the authorization server sends the browser back. */
async function callbackFrom(address) {
  return new URL((await fetch(address, { redirect: "manual" })).headers.get("location"));
}

async function assertSucceeds({ ended }) {
  const output = await ended;
  assert.equal(output.status, 0, output.stderr);
  return output;
}

/** A server that demands a login, and a user with a home of their own. */
async function setUp(t) {
  const site = await serveWithOAuth(makeRemoteServer().makeServer);
  t.after(site.close);
  const scratch = makeScratch();

  function run(...args) {
    const running = startFreeboard(args, scratch);
    t.after(running.stop);
    return running;
  }

  async function logIn(...flags) {
    const login = run("login", site.url, "--no-browser", ...flags);
    await visit(await login.waitForStderr(ADDRESS));
    return assertSucceeds(login);
  }

  async function open(connect = connectV1, server = stdioProxyCommand(site.url)) {
    const client = await connect(server, scratch);
    t.after(() => client.close());
    return client;
  }

  function filesWithTokens() {
    const state = join(scratch.env.HOME, ".local/state/freeboard");
    return (existsSync(state) ? readdirSync(state, { recursive: true }) : [])
      .map((name) => join(state, name))
      .filter((path) => statSync(path).isFile())
      .filter((path) => site.provider.issued.some((token) => readFileSync(path, "utf8").includes(token)));
  }

  return { ...site, scratch, run, logIn, open, filesWithTokens };
}

const modesOf = (paths) => paths.map((path) => statSync(path).mode & 0o777);

describe("logging in", () => {
  it("prints one address, and keeps the tokens in a private file", async (t) => {
    const { provider, logIn, open, filesWithTokens } = await setUp(t);
    const { stdout, stderr } = await logIn();
    assert.equal(stderr.split("\n").filter((line) => line.trim().startsWith("http")).length, 1);
    assert.ok(!provider.issued.some((token) => (stdout + stderr).includes(token)));
    assert.deepEqual(modesOf(filesWithTokens()), [0o600]);
    for (const connect of Object.values(CLIENTS)) await assertCapsLargeResult(await open(connect));
    assert.deepEqual(provider.refreshes, []);
  });

  it("opens the program in BROWSER", async (t) => {
    const { url, scratch, run, open } = await setUp(t);
    scratch.env.BROWSER = join(scratch.workspace, "browser");
    writeFileSync(scratch.env.BROWSER, "#!/usr/bin/env node\nfetch(process.argv[2]);\n", { mode: 0o700 });
    await assertSucceeds(run("login", url));
    await assertSmallCallWorks(await open());
  });

  it("takes the address of the last page, pasted", async (t) => {
    const { url, run, open } = await setUp(t);
    const login = run("login", url, "--no-browser");
    login.stdin.write(`${await callbackFrom(await login.waitForStderr(ADDRESS))}\n`);
    await assertSucceeds(login);
    await assertSmallCallWorks(await open());
  });

  it("uses a client that was registered beforehand, with its secret", async (t) => {
    const { provider, scratch, logIn, open } = await setUp(t);
    const client = {
      client_id: "ours",
      client_secret: "dummy",
      redirect_uris: ["http://127.0.0.1/callback"],
    };
    provider.clients.set(client.client_id, client);
    scratch.env.FREEBOARD_CLIENT_SECRET = client.client_secret;
    await logIn("--client-id", client.client_id);
    provider.accessTokens.clear();
    await assertSmallCallWorks(await open());
    assert.equal(provider.clients.size, 1);
  });

  it("spends no code that comes back from another issuer", async (t) => {
    const { url, provider, server, run } = await setUp(t);
    const login = run("login", url, "--no-browser");
    const callback = await callbackFrom(await login.waitForStderr(ADDRESS));
    callback.searchParams.set("iss", server.origin);
    login.stdin.end(`${callback}\n`);
    assert.notEqual((await login.ended).status, 0);
    assert.deepEqual(provider.issued, []);
  });
});

describe("a call fails with the command to run, and the same process works once that is done", () => {
  it("before the first login", async (t) => {
    const { url, scratch, logIn } = await setUp(t);
    // Told its revision, a client sends nothing before its first call.
    const client = new Client({ name: "early", version: "1.0.0" });
    const [command, ...args] = stdioProxyCommand(url);
    const discovered = { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } };
    await client.connect(new StdioClientTransport({ command, args, env: scratch.env }), {
      prior: { kind: "modern", discover: discovered },
    });
    t.after(() => client.close());
    assert.ok((await errorMessageOf(client)).includes(`freeboard login ${url}`));
    await logIn();
    await assertSmallCallWorks(client);
  });

  it("when the server has withdrawn the login", async (t) => {
    const { provider, logIn, open } = await setUp(t);
    await logIn();
    const client = await open();
    provider.accessTokens.clear();
    provider.refreshTokens.clear();
    assert.match(await errorMessageOf(client), /freeboard login/);
    await logIn();
    await assertSmallCallWorks(client);
  });

  it("when a scope is lacking", async (t) => {
    const { requiredScopes, logIn, open } = await setUp(t);
    await logIn();
    const client = await open(connectV2);
    requiredScopes.push("bookings");
    assert.match(await errorMessageOf(client), /freeboard login .*--scope.*bookings/);
    await logIn("--scope", "bookings");
    await assertSmallCallWorks(client);
  });
});

it("a client that opens before the first login is told the command to run", async (t) => {
  const { open } = await setUp(t);
  for (const connect of Object.values(CLIENTS)) await assert.rejects(open(connect), /freeboard login/);
});

it("processes share each refresh, and spend no refresh token twice", async (t) => {
  const { provider, logIn, open, filesWithTokens } = await setUp(t);
  await logIn();
  const clients = await Promise.all(
    [connectV1, connectV1, connectV2, connectV2].map((connect) => open(connect)),
  );
  for (const round of [1, 2, 3]) {
    provider.accessTokens.clear();
    await Promise.all([...clients, ...clients].map((client) => assertSmallCallWorks(client)));
    assert.deepEqual([provider.refreshes.length, new Set(provider.refreshes).size], [round, round]);
  }
  assert.deepEqual(modesOf(filesWithTokens()), [0o600]);
});

it("logging out revokes the tokens and removes their file", async (t) => {
  const { url, provider, run, logIn, open, filesWithTokens } = await setUp(t);
  await logIn();
  const client = await open();
  await assertSucceeds(run("logout", url));
  assert.deepEqual([provider.accessTokens.size, provider.refreshTokens.size], [0, 0]);
  assert.deepEqual(filesWithTokens(), []);
  assert.match(await errorMessageOf(client), /freeboard login/);
});

it("a sweep uses the login", async (t) => {
  const { url, run, logIn } = await setUp(t);
  const sweep = () => run("sweep", "--url", url, "--format=json").ended;
  const refused = await sweep();
  assert.notEqual(refused.status, 0);
  assert.match(refused.stderr, /freeboard login/);
  await logIn();
  const { stdout, stderr } = await sweep();
  assert.ok(stdout, stderr);
  const row = JSON.parse(stdout).tools.find(({ name }) => name === "berths");
  assert.ok(row.chars > 500_000 && row.capped_tokens < row.tokens / 10, JSON.stringify(row));
});

it("a gateway shares its login with clients that have none", async (t) => {
  const { url, provider, scratch, logIn, open } = await setUp(t);
  const gateway = await startGateway(["--url", url], scratch);
  t.after(gateway.stop);
  await assert.rejects(open(connectV1, new URL(gateway.url)), /freeboard login/);
  await logIn();
  const clients = await Promise.all(
    Object.values(CLIENTS).map((connect) => open(connect, new URL(gateway.url))),
  );
  provider.accessTokens.clear();
  await Promise.all(clients.map((client) => assertCapsLargeResult(client)));
  assert.equal(provider.refreshes.length, 1);
});

describe("a redirect", () => {
  async function serveOtherOrigin(t) {
    const otherOrigin = await serveHttp((_, response) => response.writeHead(404).end());
    t.after(otherOrigin.close);
    return otherOrigin;
  }

  it("is followed within the origin", async (t) => {
    const { server, logIn, open } = await setUp(t);
    await logIn();
    server.redirects.set("/mcp", "/mcp/moved");
    await assertSmallCallWorks(await open());
  });

  it("takes neither the token nor a header of the user's to another origin", async (t) => {
    const { url, server, scratch, logIn, open } = await setUp(t);
    const otherOrigin = await serveOtherOrigin(t);
    await logIn();
    scratch.env.KEY = "dummy";
    const client = await open(connectV1, stdioProxyCommand(url, "--header", "X-Api-Key=KEY"));
    assert.equal(server.requests.at(-1).headers["x-api-key"], "dummy");
    server.redirects.set("/mcp", `${otherOrigin.origin}/mcp`);
    assert.ok((await errorMessageOf(client)).includes(otherOrigin.origin));
    assert.deepEqual(otherOrigin.requests, []);
  });

  it("takes no refresh token to another origin", async (t) => {
    const { provider, authServer, logIn, open } = await setUp(t);
    const otherOrigin = await serveOtherOrigin(t);
    await logIn();
    const client = await open();
    authServer.redirects.set("/token", `${otherOrigin.origin}/token`);
    provider.accessTokens.clear();
    await errorMessageOf(client);
    assert.deepEqual(otherOrigin.requests, []);

    authServer.redirects.clear();
    await assertSmallCallWorks(client);
  });
});
