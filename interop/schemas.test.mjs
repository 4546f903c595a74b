import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";

import { CLIENTS, connectPair } from "./support/clients.mjs";
import { loadCases } from "./support/comparisons.mjs";
import { SERVERS } from "./support/programs.mjs";
import { makeScratch } from "./support/scratch.mjs";
import { viewOf } from "./support/views.mjs";

const scratch = makeScratch();

for (const [name, connect] of Object.entries(CLIENTS)) {
  describe(`widened output schemas, validated by ${name}`, () => {
    let pair;
    before(async () => (pair = await connectPair(connect, SERVERS.echo, scratch)));
    after(() => pair?.close());

    for (const [tool, { valid, invalid }] of Object.entries(loadCases("schemas"))) {
      const echo = (client, value) => client.callTool({ name: tool, arguments: value });

      it(`${tool} accepts and rejects what it did`, async () => {
        for (const client of [pair.direct, pair.proxied]) {
          for (const value of valid) {
            assert.deepEqual((await echo(client, value)).structuredContent, value);
          }
          for (const value of invalid) {
            await assert.rejects(
              echo(client, value),
              /does not match the tool's output schema/,
              JSON.stringify(value),
            );
          }
        }
      });

      it(`${tool} accepts a view`, async () => {
        const result = await echo(pair.proxied, { label: "long ".repeat(20_000) });
        assert.equal(result.structuredContent.freeboard, viewOf(result).notice);
      });
    }
  });
}
