// Starts the strict mock provider once for the file that imports this.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { after } from "node:test";

export const API_KEY = "dummy-key-of-the-tests";

const { MOCK_PYTHON, REPOSITORY } = process.env;
const server = spawn(MOCK_PYTHON, [join(import.meta.dirname, "serve_mock.py")], {
  env: { PYTHONPATH: REPOSITORY },
  stdio: ["pipe", "pipe", "inherit"],
});
after(() => server.stdin.end());
const [line] = await Promise.race([once(server.stdout, "data"), once(server, "exit")]);
assert.match(String(line), /^http:/, "the mock provider did not start");
const base = String(line).trim();

/** A provider that plays `plan`. `settings` are the fields of `MockProvider`, and `chunk_delay` in seconds. */
export async function provider(plan, settings = {}) {
  const started = await fetch(`${base}/runs`, {
    method: "POST",
    body: JSON.stringify({ plan, ...settings }),
  });
  const url = base + (await started.json()).path;
  return {
    url,
    /** What it has seen. No test may send a request that breaks the API's rules. */
    async record() {
      const record = await (await fetch(url)).json();
      assert.deepEqual(record.errors, []);
      return { ...record, last: record.accepted.at(-1)?.body };
    },
  };
}
