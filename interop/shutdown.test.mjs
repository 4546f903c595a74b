import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, it } from "node:test";

import { CLIENTS } from "./support/clients.mjs";
import { SERVERS, behindFreeboard, interopPath } from "./support/programs.mjs";
import { makeScratch } from "./support/scratch.mjs";
import { waitUntil } from "./support/waiting.mjs";

const LINGER = `--import=${pathToFileURL(interopPath("servers/linger.mjs"))}`;
const LAUNCHERS = {
  npx: [
    "npx",
    "--offline",
    "--no",
    `--prefix=${interopPath("")}`,
    `--node-options=${LINGER}`,
    "mcp-server-filesystem",
    ".",
  ],
  // The command after the server keeps the shell from replacing itself with it.
  "sh -c": ["sh", "-c", '"$@"; exit', "sh", "node", LINGER, ...SERVERS.filesystem],
};

// A zombie has ended. In a container, nothing may ever collect it.
function isRunning(pid) {
  return /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" }).stdout);
}

for (const [name, connect] of Object.entries(CLIENTS)) {
  describe(`when ${name} leaves`, () => {
    for (const [launcher, server] of Object.entries(LAUNCHERS)) {
      it(`a lingering server behind ${launcher} is gone within 5 seconds`, async (t) => {
        const scratch = makeScratch();
        const client = await connect(behindFreeboard(server), scratch);
        t.after(() => client.close());
        const pid = readFileSync(join(scratch.workspace, "server.pid"), "utf8");
        assert.ok(isRunning(pid));

        const deadline = performance.now() + 5000;
        const [isGone] = await Promise.all([waitUntil(() => !isRunning(pid), deadline), client.close()]);
        assert.ok(isGone, `process ${pid} still runs`);
      });
    }
  });
}
