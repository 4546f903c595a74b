import assert from "node:assert/strict";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { after, before, describe, it } from "node:test";

import { connectV2 } from "./support/clients.mjs";
import { bytesIn } from "./support/folders.mjs";
import { behindFreeboard, playwrightServer } from "./support/programs.mjs";
import { makeScratch } from "./support/scratch.mjs";
import { DOWNLOAD_BYTES, DOWNLOAD_NAMES, serveSite } from "./support/site.mjs";
import { read, textsOf, viewOf } from "./support/views.mjs";
import { waitUntil } from "./support/waiting.mjs";

const NAMED_FILE = /\[Snapshot\]\((.+)\)|Downloaded file \S+ to "(.+)"/g;

async function openBrowser(t, maxBytes) {
  const scratch = makeScratch();
  const outputDir = join(scratch.workspace, "output");
  const flags = ["--output-dir", outputDir, "--output-max-size", String(maxBytes)];
  const client = await connectV2(behindFreeboard(playwrightServer(outputDir), flags), scratch);
  t.after(() => client.close());

  /** Checks too that each file that the response names is there when it arrives. */
  async function call(name, args = {}) {
    const result = await client.callTool({ name, arguments: args });
    const text = textsOf(result).join("\n");
    assert.ok(!result.isError, text);
    const files = [...text.matchAll(NAMED_FILE)].map((match) =>
      resolve(scratch.workspace, match[1] ?? match[2]),
    );
    for (const file of files) assert.ok(existsSync(file), `${name} names ${file}, which is gone`);
    return { result, text, files };
  }

  async function download(name) {
    const file = join(outputDir, name);
    let { files } = await call("browser_click", { target: `text=${name}` });
    // On a busy machine the download outlasts the click, and a later response announces it.
    for (let waits = 0; !files.includes(file); waits++) {
      assert.ok(waits < 100, `no response waitForStderr ${name}`);
      ({ files } = await call("browser_wait_for", { time: 0.2 }));
    }
    assert.equal(statSync(file).size, DOWNLOAD_BYTES);
  }

  const downloadsKept = () =>
    readdirSync(outputDir)
      .filter((name) => DOWNLOAD_NAMES.includes(name))
      .sort();
  return { client, outputDir, call, download, downloadsKept };
}

describe("Playwright MCP with Chromium", () => {
  let site;
  before(async () => (site = await serveSite()));
  after(() => site.close());

  it("keeps its output folder in budget, and loses only the oldest downloads", async (t) => {
    const maxBytes = 3.5 * DOWNLOAD_BYTES;
    const browser = await openBrowser(t, maxBytes);
    await browser.call("browser_navigate", { url: `${site.origin}/downloads` });

    for (const [index, name] of DOWNLOAD_NAMES.entries()) {
      await browser.download(name);
      // The response does not wait for the eviction.
      const fits = await waitUntil(() => bytesIn(browser.outputDir) <= maxBytes, performance.now() + 20_000);
      assert.ok(fits, `${bytesIn(browser.outputDir)} bytes remain after ${name}`);
      assert.deepEqual(browser.downloadsKept(), DOWNLOAD_NAMES.slice(0, index + 1).slice(-3));
    }
  });

  it("keeps the latest download although that alone is over the budget", async (t) => {
    const browser = await openBrowser(t, DOWNLOAD_BYTES / 2);
    await browser.call("browser_navigate", { url: `${site.origin}/downloads` });
    await browser.download(DOWNLOAD_NAMES[0]);
    await browser.download(DOWNLOAD_NAMES[1]);

    // The last eviction ends before freeboard exits.
    await browser.client.close();
    assert.deepEqual(browser.downloadsKept(), [DOWNLOAD_NAMES[1]]);
  });

  it("clicks a row that is found by grep in the capped snapshot of a 1,000-row table", async (t) => {
    const browser = await openBrowser(t, DOWNLOAD_BYTES);
    const { files } = await browser.call("browser_navigate", { url: `${site.origin}/berths` });
    assert.equal(files.length, 1, "the response names its snapshot file");

    const { handle, notice } = viewOf((await browser.call("browser_snapshot")).result);
    assert.doesNotMatch(notice, /Book 617/);
    const match = await read(browser.client, { handle, grep: 'button "Book 617"' });
    const ref = match.match(/^\d+: .*\[ref=(\w+)\]/m)?.[1];
    assert.ok(ref, `no ref in: ${match}`);

    const { text } = await browser.call("browser_click", { target: ref });
    assert.match(text, /Page Title: Booked berth 617$/m);
  });
});
