import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";

import { connectPair, connectV1, connectV2 } from "./support/clients.mjs";
import { assertSameAnswer, assertSameTools } from "./support/comparisons.mjs";
import { SERVERS, behindFreeboard } from "./support/programs.mjs";
import { makeScratch } from "./support/scratch.mjs";
import { assertSuggestionsGiveData, read, viewOf } from "./support/views.mjs";

const listOrders = (client, count) => client.callTool({ name: "list_orders", arguments: { count } });

for (const [how, connect, statelessRevision] of [
  ["in a session", connectV1, undefined],
  ["in the stateless revision", connectV2, "2026-07-28"],
]) {
  describe(`a server made with the Python SDK, ${how}`, () => {
    const scratch = makeScratch();
    let pair;
    before(async () => {
      pair = await connectPair(connect, SERVERS.orders, scratch);
      assert.equal(pair.proxied.getNegotiatedProtocolVersion?.(), statelessRevision);
    });
    after(() => pair?.close());

    it("lists the same tools", () => assertSameTools(pair));

    it("answers a small call the same", () =>
      assertSameAnswer(pair, (client) => listOrders(client, 3), '"cents":14'));

    it("gives a fact out of a large structured result", async () => {
      const result = await listOrders(pair.proxied, 20_000);
      assert.equal(
        await read(pair.proxied, { handle: viewOf(result).handle, jq: ".orders[12345].cents" }),
        "86415",
      );
      await assertSuggestionsGiveData(pair.proxied, result);
    });

    it("gives a fact out of a large resource", async () => {
      const { handle } = viewOf(await pair.proxied.readResource({ uri: "orders://receipts" }));
      assert.match(await read(pair.proxied, { handle, grep: "^receipt 12345:" }), /86415 cents$/m);
    });

    it("has its results read by a freeboard that wraps no server", async (t) => {
      const { handle } = viewOf(await listOrders(pair.proxied, 10_000));
      const alone = await connect(behindFreeboard([]), scratch);
      t.after(() => alone.close());

      assert.equal(alone.getNegotiatedProtocolVersion?.(), statelessRevision);
      const names = (await alone.listTools()).tools.map((tool) => tool.name);
      assert.deepEqual(names, ["freeboard_read"]);
      assert.equal(await read(alone, { handle, jq: ".orders | length" }), "10000");
    });
  });
}
