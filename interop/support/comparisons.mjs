// Compares what a client gets through freeboard with what it gets directly.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { interopPath } from "./programs.mjs";

/** @import { Client } from "./clients.mjs" */
/** @typedef {{ direct: Client, proxied: Client }} Pair */

/** @param {string} name A file of cases that the Python tests use too. */
export function loadCases(name) {
  return JSON.parse(readFileSync(interopPath(`cases/${name}.json`), "utf8"));
}

/**
 * @param {Pair} pair
 * @param {(client: Client) => Promise<unknown>} request
 * @param {string} expectedText Must be in the answer, or two equal failures would pass.
 */
export async function assertSameAnswer({ direct, proxied }, request, expectedText) {
  const [expected, actual] = await Promise.all([request(direct), request(proxied)]);
  assert.deepEqual(actual, expected);
  assert.ok(
    JSON.stringify(actual).includes(expectedText),
    `${expectedText} is not in ${JSON.stringify(actual)}`,
  );
}

/**
 * Equal, but for freeboard_read and for what the output schemas say.
 * @param {Pair} pair
 */
export async function assertSameTools({ direct, proxied }) {
  /** @param {Client} client */
  const list = async (client) =>
    (await client.listTools()).tools.map((tool) => ({ ...tool, outputSchema: Boolean(tool.outputSchema) }));
  const [expected, actual] = await Promise.all([list(direct), list(proxied)]);
  assert.equal(actual.pop()?.name, "freeboard_read");
  assert.notEqual(expected.length, 0);
  assert.deepEqual(actual, expected);
}
