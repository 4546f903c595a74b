import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";

import { openPage, overflowAt } from "./support/browser.mjs";
import { connectV1 } from "./support/clients.mjs";
import { SERVERS, behindFreeboard, pathFromEnv } from "./support/programs.mjs";
import { makeScratchWithInputs } from "./support/scratch.mjs";
import { read, textsOf, viewOf } from "./support/views.mjs";

const MARKUP = "<img src=gull.png><script>document.title='run'</script>&amp;";

const scratch = makeScratchWithInputs();

function stats(format) {
  const options = { env: scratch.env, encoding: "utf8" };
  return execFileSync(pathFromEnv("FREEBOARD_BIN"), ["stats", `--format=${format}`], options);
}

async function session(server, work) {
  const client = await connectV1(behindFreeboard(server), scratch);
  try {
    return await work(client);
  } finally {
    await client.close();
  }
}

describe("the statistics of real calls, in Chromium", () => {
  let opened, report, view, answer;
  before(async () => {
    await session(SERVERS.filesystem, async (client) => {
      view = await client.callTool({ name: "read_text_file", arguments: { path: "orders.json" } });
      answer = await read(client, { handle: viewOf(view).handle, jq: ".orders[:100]" });
      await client.callTool({ name: "list_directory", arguments: { path: "." } });
    });
    // This server answers to any name.
    await session(SERVERS.echo, (client) =>
      client.callTool({ name: MARKUP, arguments: { hail: "ahoy ".repeat(400_000) } }),
    );
    report = JSON.parse(stats("json"));
    const path = join(scratch.workspace, "stats.html");
    writeFileSync(path, stats("html"));
    opened = await openPage(pathToFileURL(path).href, scratch);
  });
  after(() => opened?.close());

  const toolRows = () => opened.page.locator("table").first().locator("tbody tr");

  it("has the sizes that the client saw", async () => {
    const [tool] = report.tools;
    const sent = readFileSync(join(scratch.workspace, "orders.json"), "utf8").length;
    assert.deepEqual(
      [tool.name, tool.calls, tool.capped, tool.chars_in, tool.chars_out, tool.reads],
      ["read_text_file", 1, 1, sent, textsOf(view).join("").length, 1],
    );
    assert.ok(tool.chars_read >= answer.length, `${tool.chars_read} of ${answer.length} were counted`);
    assert.ok((await toolRows().first().innerText()).includes(sent.toLocaleString("en")));
  });

  it("asks for nothing else", () => assert.deepEqual([opened.requests, opened.errors], [[], []]));

  it("draws each bar in proportion to its characters", async () => {
    const widths = await toolRows()
      .locator("td i")
      .evaluateAll((all) => all.map((it) => it.getBoundingClientRect().width));
    const sizes = report.tools.flatMap((tool) => [tool.chars_in, tool.chars_out + tool.chars_read]);
    assert.deepEqual([widths.length, sizes.length], [6, 6]);
    assert.ok(widths[0] > 100, `the longest bar has ${widths[0]} px`);
    for (const [index, width] of widths.entries()) {
      const expected = (widths[0] * sizes[index]) / sizes[0];
      assert.ok(Math.abs(width - expected) <= 1, `bar ${index} has ${width} px, not ${expected}`);
    }
  });

  it("shows a tool's markup as text", async () => {
    assert.ok((await toolRows().nth(1).innerText()).includes(MARKUP));
    assert.equal(await opened.page.locator("img, script").count(), 0);
  });

  it("does not scroll sideways at 400 px", async () => assert.equal(await overflowAt(opened.page, 400), 0));
});
