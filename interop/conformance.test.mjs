// The official conformance suite. Whatever it passes straight at a server, it must pass through the gateway.
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";

import { conformanceServer } from "./servers/conformance/server.mjs";
import { serveStreamableHttp } from "./support/transports.mjs";
import { behindFreeboard, interopPath, pathFromEnv } from "./support/programs.mjs";
import { start, startGateway } from "./support/processes.mjs";
import { makeScratch } from "./support/scratch.mjs";

const NODE_22 = pathFromEnv("NODE_22");
const SUITE = [NODE_22, interopPath("node_modules/.bin/conformance"), "server"];
const ON_STDIO = [NODE_22, interopPath("servers/conformance/stdio.mjs")];

const CHECKS_BY_REVISION = { "2025-11-25": 84, "2026-07-28": 196 };

// Stdio has no event ids, so in front of a command the gateway has no stream to resume.
const RESUMPTION = ["server-sse-priming-event", "server-sse-retry-field", "server-sse-disconnect-resume"];

const ROUTES = [
  ["a URL", (url) => ["--url", url], []],
  ["a command", () => ["--", ...ON_STDIO], RESUMPTION],
  [
    "a freeboard that is a client of the URL",
    (url) => ["--", ...behindFreeboard([], ["--url", url])],
    RESUMPTION,
  ],
];

const scratch = makeScratch();
// Each scenario opens a session, and so starts the command once more.
scratch.env.NODE_COMPILE_CACHE = join(scratch.env.HOME, "compiled");

/** Every verdict of the suite. What it only notes down, or skips, is left out. */
async function runSuite(url, revision) {
  const results = mkdtempSync(join(scratch.workspace, "results-"));
  const flags = [`--url=${url}`, `--requirements=${revision}`, `--output-dir=${results}`];
  const { stdout, stderr } = await start([...SUITE, ...flags], scratch).ended;
  assert.match(stdout, /^Total: /m, stderr);
  return readdirSync(results).flatMap((folder) => {
    const scenario = folder.replace(/^server-(.*)-\d{4}-\d\d-\d\dT.*$/, "$1");
    return JSON.parse(readFileSync(join(results, folder, "checks.json"), "utf8"))
      .filter(({ status }) => status !== "INFO" && status !== "SKIPPED")
      .map(({ id, name, status, errorMessage }) => ({ scenario, id, name, status, errorMessage }));
  });
}

const passes = ({ status }) => status === "SUCCESS";
const label = ({ scenario, id, name }) => `${scenario}: ${id} (${name})`;

function describeRevision([revision, nChecks]) {
  describe(`of ${revision}`, { concurrency: 1 }, () => {
    let server, direct;
    before(async () => {
      server = await serveStreamableHttp(conformanceServer);
      direct = await runSuite(server.url, revision);
    });
    after(() => server?.close());

    it("passes in full without freeboard", () => {
      assert.deepEqual(
        direct.filter((check) => !passes(check)),
        [],
      );
      assert.equal(direct.length, nChecks);
    });

    for (const [upstream, argumentsFor, exceptions] of ROUTES) {
      it(`passes through a gateway in front of ${upstream}`, async (t) => {
        const gateway = await startGateway(argumentsFor(server.url), scratch);
        t.after(gateway.stop);
        const proxied = await runSuite(gateway.url, revision);
        t.diagnostic(`${proxied.filter(passes).length} checks pass, and ${direct.length} directly`);

        const isRequired = ({ id }) => !exceptions.includes(id);
        assert.deepEqual(
          proxied.filter((check) => isRequired(check) && !passes(check)),
          [],
        );
        const passed = new Set(proxied.filter(passes).map(label));
        assert.deepEqual(
          direct
            .filter(isRequired)
            .map(label)
            .filter((check) => !passed.has(check)),
          [],
        );
      });
    }
  });
}

// Side by side, because one revision's runs mostly start processes, and the other's mostly wait.
describe("the conformance suite", { concurrency: true }, () => {
  Object.entries(CHECKS_BY_REVISION).forEach(describeRevision);
});
