import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";

import { countTokens } from "gpt-tokenizer/encoding/o200k_base";

import { CLIENTS } from "./support/clients.mjs";
import { SERVERS, behindFreeboard } from "./support/programs.mjs";
import { makeScratch } from "./support/scratch.mjs";
import { textsOf } from "./support/views.mjs";

const DENIED = "move_file";

for (const [name, connect] of Object.entries(CLIENTS)) {
  const scratch = makeScratch();
  const inWorkspace = (path) => join(scratch.workspace, path);

  function connectWithin(budget, ...flags) {
    const all = [`--max-catalog-tokens=${budget}`, "--deny-tool=move_*", ...flags];
    return connect(behindFreeboard(SERVERS.filesystem, all), scratch);
  }

  async function toolsWithin(budget, client) {
    const { tools } = await client.listTools();
    const tokens = countTokens(JSON.stringify(tools));
    assert.ok(tokens <= budget, `the list has ${tokens} tokens`);
    return tools;
  }

  describe(`the filesystem server's tools within a budget, with ${name}`, () => {
    const BUDGET = 1200;
    let client, originals;
    before(async () => {
      const direct = await connect(SERVERS.filesystem, scratch);
      originals = (await direct.listTools().finally(() => direct.close())).tools;
      client = await connectWithin(BUDGET);
    });
    after(() => client?.close());

    const call = (tool, args) => client.callTool({ name: tool, arguments: args });
    const original = (tool) => originals.find((it) => it.name === tool);

    it("lists all but the denied one, with their own names and annotations", async () => {
      assert.ok(countTokens(JSON.stringify(originals)) > 2 * BUDGET);
      const tools = await toolsWithin(BUDGET, client);
      const own = tools.splice(-2).map((tool) => tool.name);
      assert.deepEqual(own, ["freeboard_read", "freeboard_tools"]);
      const identity = (tool) => [tool.name, tool.annotations];
      assert.deepEqual(tools.map(identity), originals.filter((tool) => tool.name !== DENIED).map(identity));
    });

    it("finds a tool by words, and gives its definition in full", async () => {
      const found = textsOf(await call("freeboard_tools", { search: "recursive tree" })).at(-1);
      assert.match(found, /^directory_tree: /);
      const [definition] = textsOf(await call("freeboard_tools", { name: "directory_tree" }));
      assert.deepEqual(JSON.parse(definition), original("directory_tree"));
    });

    it("adds the full schema to the server's error, and passes on a right one", async () => {
      const invalid = await call("write_file", { path: "log.txt", text: "A calm sea." });
      const [notice, cause] = textsOf(invalid);
      assert.equal(invalid.isError, true);
      assert.match(cause, /content/);
      assert.deepEqual(JSON.parse(notice.split("\n")[1]), original("write_file").inputSchema);

      await call("write_file", { path: "log.txt", content: "A calm sea." });
      assert.equal(readFileSync(inWorkspace("log.txt"), "utf8"), "A calm sea.");
    });

    it("refuses the denied tool, and does not describe it", async () => {
      await call("create_directory", { path: "berth" });
      await assert.rejects(call(DENIED, { source: "berth", destination: "dock" }), /Unknown tool: move_file/);
      assert.ok(existsSync(inWorkspace("berth")));
      assert.equal((await call("freeboard_tools", { name: DENIED })).isError, true);
    });

    it("hides the tools of each glob in a list with commas", async (t) => {
      const fewer = await connectWithin(BUDGET, "--deny-tool={edit,write}_file,list_*");
      t.after(() => fewer.close());
      const names = (await toolsWithin(BUDGET, fewer)).map((tool) => tool.name);
      const kept = originals.map((tool) => tool.name).filter((it) => !/^(move|edit|write|list)_/.test(it));
      assert.deepEqual(names.slice(0, -2), kept);
    });

    it("reaches an unlisted tool through freeboard_call, but not the denied one", async (t) => {
      const narrow = await connectWithin(430, "--call-through");
      t.after(() => narrow.close());
      const tools = await toolsWithin(430, narrow);
      assert.ok(!tools.some((tool) => tool.name === "create_directory"));
      assert.equal(tools.find((tool) => tool.name === "freeboard_call").annotations.destructiveHint, true);

      const through = (tool, args) =>
        narrow.callTool({ name: "freeboard_call", arguments: { name: tool, arguments: args } });
      await through("create_directory", { path: "quay" });
      await assert.rejects(
        through(DENIED, { source: "quay", destination: "pier" }),
        /Unknown tool: move_file/,
      );
      assert.ok(existsSync(inWorkspace("quay")));
    });
  });
}
