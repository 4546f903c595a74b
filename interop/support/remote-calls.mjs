// Calls to the server of servers/remote.mjs, with checks of their results.
import assert from "node:assert/strict";

import { behindFreeboard } from "./programs.mjs";
import { read, textsOf, viewOf } from "./views.mjs";

/** @import { Client } from "./clients.mjs" */

/**
 * @param {string} url
 * @param {string[]} flags
 */
export function stdioProxyCommand(url, ...flags) {
  return behindFreeboard([], ["--url", url, ...flags]);
}

/**
 * @param {Client} client
 * @param {Record<string, unknown>} booking
 */
export async function assertSmallCallWorks(client, booking = { berth: 7 }) {
  const result = await client.callTool({ name: "book", arguments: booking });
  assert.deepEqual(textsOf(result), [`Booked ${JSON.stringify(booking)}`]);
}

/** @param {Client} client */
export async function assertCapsLargeResult(client, name = "berths") {
  const { handle } = viewOf(await client.callTool({ name, arguments: {} }));
  assert.equal(await read(client, { handle, jq: ".[12345].fee" }), "86415");
}

/**
 * Makes a call that must fail, and returns the message of the protocol error or tool error.
 * @param {Client} client
 */
export async function errorMessageOf(client, name = "book") {
  const result = await client.callTool({ name, arguments: {} }).catch((error) => error);
  if (result instanceof Error) return result.message;
  assert.ok(result.isError, `the call worked: ${JSON.stringify(result).slice(0, 300)}`);
  return textsOf(result).join("\n");
}
