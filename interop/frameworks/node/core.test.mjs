// The package by itself.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, it } from "node:test";
import { promisify } from "node:util";
import { gzip } from "node:zlib";

import * as freeboard from "freeboard";

import { chatRequest, newStore, ORDERS, prose, SUM } from "./support/data.mjs";

const { Capper, Fitter, countTokens, readTool, render } = freeboard;

const newCapper = (options) => new Capper({ store: newStore(), maxTokens: 2000, ...options });
const newFitter = (options) => new Fitter({ store: newStore(), window: 4000, ...options });

/** Runs a program that has to end by itself. */
async function node(source, cwd = import.meta.dirname) {
  const { stdout } = await promisify(execFile)(process.execPath, ["-e", source], { cwd, timeout: 30_000 });
  return stdout.trim();
}

describe("Capper", () => {
  it("gives a small result as it is, and a value as JSON", async () => {
    const capper = newCapper();
    const middling = prose(0, 1500);
    const cases = [
      ["pong", "pong"],
      [middling, middling],
      [Buffer.from("é"), "é"],
      [{ a: [1] }, '{"a":[1]}'],
      [undefined, "null"],
    ];
    for (const [result, text] of cases) {
      assert.deepEqual(await capper.cap("ping", result), { text, handle: null, isCapped: false });
    }
  });

  it("stores a large result, which any capper on the store can query", async () => {
    const store = newStore();
    const view = await newCapper({ store }).cap("list_orders", ORDERS);
    assert.ok(view.isCapped && view.text.startsWith("[freeboard]") && (await countTokens(view.text)) <= 2000);
    const capper = newCapper({ store });
    assert.equal(Number(await capper.read(view.handle, { jq: "map(.amount) | add" })), SUM);
    assert.match(await capper.read(view.handle, { maxDepth: 1 }), /array of 1,000 objects/);
    assert.deepEqual(JSON.parse(await capper.readRaw(view.handle)), ORDERS);
  });

  it("keeps bytes exactly", async () => {
    const capper = newCapper();
    const bytes = Uint8Array.from({ length: 50_000 }, (_, index) => (index * 7) % 256).subarray(3);
    const { handle } = await capper.cap("download", bytes);
    assert.deepEqual(new Uint8Array(await capper.readRaw(handle)), bytes);
  });

  it("follows the policy of each tool", async () => {
    const capper = newCapper({
      tools: { whole: { exempt: true }, secret: { store: false }, tightName: { maxTokens: 300 } },
    });
    assert.equal((await capper.cap("whole", ORDERS)).isCapped, false);
    const secret = await capper.cap("secret", ORDERS);
    assert.ok(secret.isCapped && secret.handle === null);
    assert.ok((await capper.cap("tightName", prose(0, 500))).isCapped);
  });

  it("answers the model's own call, and tells it of a mistake", async () => {
    const capper = newCapper();
    const { text, handle } = await capper.cap("list_orders", ORDERS);
    const [, suggested] = text.match(new RegExp(`${readTool().name} (\\{.*\\})$`, "m"));
    assert.match(await capper.answer(suggested), /customer|amount/);
    assert.equal(Number(await capper.answer({ handle, jq: "length" })), ORDERS.length);
    const error = await capper.read(handle, { jq: "map(" }).catch((error) => error);
    assert.ok(error instanceof freeboard.ReadError);
    assert.equal(await capper.answer({ handle, jq: "map(" }), error.message);
    assert.match(await capper.answer("{not JSON"), /JSON|handle/);
  });
});

describe("Fitter", () => {
  it("gives the very request that fits", async () => {
    const request = chatRequest(2, 50);
    const fitted = await newFitter().fit(request);
    assert.equal(fitted.request, request);
    assert.deepEqual(
      fitted.messages().map(({ sources }) => sources),
      request.messages.map((_, index) => [{ index, edits: [], dropsThinking: false, dropsCitations: false }]),
    );
  });

  it("cuts a copy, reports the cut by position, and repeats it", async () => {
    const fitter = newFitter();
    const request = chatRequest(10, 400);
    const fitted = await fitter.fit(request);
    const { tokens, budget, window, isNew, stubs, replyLimit } = fitted.report;
    assert.ok(tokens <= budget && budget < window && isNew && stubs > 0 && replyLimit === null);
    assert.deepEqual(request, chatRequest(10, 400));
    const applied = fitted.messages().map(({ sources: [{ index, edits }] }) => ({
      ...request.messages[index],
      ...(edits.length > 0 && { content: edits[0].text }),
    }));
    assert.deepEqual(applied, fitted.request.messages);

    const again = await fitter.fit(request);
    assert.deepEqual([again.request, again.report.isNew], [fitted.request, false]);
  });

  it("corrects its count by usage", async () => {
    const fitter = newFitter({ window: 50_000 });
    const first = await fitter.fit(chatRequest(4, 400, "local"));
    await first.recordUsage(2 * first.report.tokens);
    assert.ok((await fitter.fit(chatRequest(5, 400, "local"))).report.tokens > 2 * first.report.tokens);
  });

  it("cuts further after an overflow, and not after another error", async () => {
    const fitted = await newFitter({ window: 50_000 }).fit(chatRequest(10, 400));
    assert.equal(await fitted.retry(429, "Slow down."), null);
    const message =
      "This model's maximum context length is 3000 tokens. However, your messages resulted in 4800 tokens.";
    const { report, request } = await fitted.retry(400, { error: { message } });
    assert.ok(report.tokens <= 3000 && JSON.stringify(request).includes("[freeboard]"));
  });

  const summarizers = {
    text: () => "Pages were read.",
    "a response": async () => ({
      choices: [{ message: { content: "Pages were read." }, finish_reason: "stop" }],
    }),
  };
  for (const [name, summarizer] of Object.entries(summarizers)) {
    it(`takes a summary as ${name}`, async (t) => {
      const spy = t.mock.fn(summarizer);
      const { request, report } = await newFitter({ summarizer: spy, summaryModel: "gpt-4o-mini" }).fit(
        chatRequest(150, 20),
      );
      assert.ok(report.summarized > 0 && JSON.stringify(request).includes("Pages were read."));
      assert.equal(spy.mock.calls[0].arguments[0].model, "gpt-4o-mini");
    });
  }

  it("fits without a summary if the summarizer throws", async () => {
    const { report } = await newFitter({ summarizer: () => assert.fail("No model.") }).fit(
      chatRequest(150, 20),
    );
    assert.ok(report.turns > 0 && report.summarized === 0);
  });

  it(
    "leaves Node's four worker threads free for the summarizers of many fits",
    { timeout: 30_000 },
    async () => {
      const summarizer = () => promisify(gzip)("a reply").then(() => "Pages were read.");
      const fits = Array.from({ length: 6 }, () => newFitter({ summarizer }).fit(chatRequest(150, 20)));
      for (const { report } of await Promise.all(fits)) assert.ok(report.summarized > 0);
    },
  );
});

it("counts tokens", async () => {
  assert.equal(await countTokens("hello world"), 2);
  assert.ok((await countTokens("привет, как дела", "cl100k")) > (await countTokens("привет, как дела")));
});

it("renders a prompt by priority", async () => {
  const tree = [
    { type: "user", priority: 1, label: "old", children: [prose(0, 100)] },
    { type: "user", pin: true, children: ["hello world"] },
  ];
  const { tokenCount, dropped, request } = await render({
    budget: 50,
    tree,
    output: "openai",
    model: "gpt-5",
  });
  assert.deepEqual(
    [tokenCount, dropped[0].label, request.messages],
    [5, "old", [{ role: "user", content: "hello world" }]],
  );
});

describe("errors", () => {
  const cases = [
    ["SettingError", "an unknown option", () => newCapper({ maxTokenz: 1 })],
    ["SettingError", "a budget that is too small", () => newCapper({ maxTokens: 1 })],
    ["SettingError", "a missing tokenizer", () => countTokens("a", join(newStore(), "tokenizer.json"))],
    ["ReadError", "an unknown handle", () => newCapper().readRaw("0123456789abcdef")],
    ["NotARequestError", "another object", () => newFitter().fit({ hello: 1 })],
    [
      "UnknownWindowError",
      "a local model",
      () => newFitter({ window: undefined }).fit(chatRequest(1, 1, "local")),
    ],
    ["PromptError", "an unknown node", () => render({ budget: 9, tree: [{ type: "nothing" }] })],
    [
      "TooLargeError",
      "pinned text",
      () => render({ budget: 9, tree: [{ type: "user", pin: true, children: [prose(0, 99)] }] }),
    ],
  ];
  for (const [name, cause, fail] of cases) {
    it(`${name} for ${cause}`, async () => {
      const isTyped = (error) =>
        error instanceof freeboard[name] && error instanceof freeboard.FreeboardError && error.name === name;
      await assert.rejects(async () => fail(), isTyped);
    });
  }

  it("TooLargeError has the numbers", async () => {
    const messages = [
      { role: "system", content: prose(0, 5000) },
      { role: "user", content: "Go." },
    ];
    const { tokens, budget } = await newFitter({ reserve: 1000 })
      .fit({ model: "gpt-4o", messages })
      .catch((error) => error);
    assert.ok(tokens > 5000);
    assert.equal(budget, 3000);
  });

  it("PlatformError names the native package that is missing or broken, at first use and not at import", async () => {
    const cwd = mkdtempSync(join(tmpdir(), "bare-"));
    const name = `freeboard-native-${process.platform}-${process.arch}`;
    const install = (each) =>
      cpSync(join(import.meta.dirname, "node_modules/freeboard"), join(cwd, "node_modules", each), {
        recursive: true,
      });
    const source = `
      import { Capper } from "freeboard";
      import "freeboard/fetch";
      try { new Capper() } catch (error) { console.log(String(error)) }`;
    install("freeboard");
    assert.match(await node(source, cwd), new RegExp(`^PlatformError: .*${name}, which is not installed`));
    cpSync(
      join(import.meta.dirname, "node_modules", name, "package.json"),
      join(cwd, "node_modules", name, "package.json"),
    );
    writeFileSync(join(cwd, "node_modules", name, "freeboard.node"), "");
    assert.match(await node(source, cwd), /^PlatformError: .* cannot be loaded/);
  });
});

describe("the process", () => {
  const heavy = {
    cap: () => newCapper().cap("log", prose(1, 400_000)),
    fit: () => newFitter({ window: 100_000 }).fit(chatRequest(200, 1000)),
    countTokens: () => countTokens(prose(2, 400_000)),
  };
  for (const [name, work] of Object.entries(heavy)) {
    it(`goes on with its event loop during ${name}`, async () => {
      let isDone = false;
      let turns = 0;
      const working = work().finally(() => (isDone = true));
      for (; !isDone && turns < 20; turns++) await new Promise(setImmediate);
      await working;
      assert.equal(turns, 20);
    });
  }

  it("can require the package, and ends by itself after a query and a summary", async () => {
    const source = `
      const { Capper, Fitter } = require("freeboard");
      const { chatRequest, newStore, ORDERS } = require("./support/data.mjs");
      const options = { store: newStore(), maxTokens: 500, window: 4000, summarizer: async () => "Pages were read." };
      const capper = (globalThis.capper = new Capper(options));
      const fitter = (globalThis.fitter = new Fitter(options));
      capper.cap("list_orders", ORDERS).then(async ({ handle }) => {
        const { report } = await fitter.fit(chatRequest(150, 20));
        console.log(Number(await capper.read(handle, { jq: "length" })), report.summarized > 0);
      });`;
    assert.equal(await node(source), `${ORDERS.length} true`);
  });
});
