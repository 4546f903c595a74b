// `freeboard/ai` under the Vercel AI SDK, with its real providers.
import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import {
  generateText,
  jsonSchema,
  stepCountIs,
  streamText,
  tool,
  ToolLoopAgent,
  wrapLanguageModel,
} from "ai";
import { Capper } from "freeboard";
import { fitMiddleware, summarizeWith, withFreeboard } from "freeboard/ai";

import { ORDERS, PNG, prose } from "./support/data.mjs";
import { API_KEY, provider } from "./support/mock.mjs";
import * as scenario from "./support/scenario.mjs";

const { ANSWER, MISCOUNTED, STEPS, SUM_PLAN, SYSTEM, TASK, TOO_LARGE, WINDOW, call, plan, watchedOptions } =
  scenario;
const MARKER = { anthropic: { cacheControl: { type: "ephemeral" } } };
const HELLO = [{ text: "Hello." }];

const openai = (url) => createOpenAI({ baseURL: `${url}/v1`, apiKey: API_KEY });
const anthropic = (url) => createAnthropic({ baseURL: `${url}/v1`, apiKey: API_KEY });

const MODELS = {
  "OpenAI Chat": (url) => openai(url).chat("gpt-4o"),
  "OpenAI Responses": (url) => openai(url)("gpt-5"),
  // It refuses thinking once anything before that has changed.
  Anthropic: (url) => anthropic(url)("claude-opus-5-5"),
};

const tools = Object.fromEntries(
  Object.entries(scenario.TOOLS).map(([name, { schema, run }]) => [
    name,
    tool({ inputSchema: jsonSchema(schema), execute: run }),
  ]),
);

async function run(modelAt, stream, { steps, window, provider: settings }) {
  const mock = await provider(plan(steps), settings);
  const { options, ...watched } = watchedOptions({ window });
  const result = await (stream ? streamText : generateText)({
    ...withFreeboard({ model: modelAt(mock.url), tools }, options),
    instructions: { role: "system", content: SYSTEM, providerOptions: MARKER },
    messages: [
      {
        role: "user",
        content: [
          { type: "text", text: TASK },
          { type: "file", mediaType: "image/png", data: PNG },
        ],
      },
    ],
    prepareStep: ({ initialMessages, responseMessages }) => {
      const all = [...initialMessages, ...responseMessages];
      return { messages: all.with(-1, { ...all.at(-1), providerOptions: MARKER }) };
    },
    // The mock reasons only if it is asked for that. The SDK still sends references.
    providerOptions: {
      anthropic: { thinking: { type: "adaptive" } },
      openai: { include: ["reasoning.encrypted_content"] },
    },
    maxOutputTokens: 1500,
    maxRetries: 0,
    stopWhen: stepCountIs(STEPS),
    onError: ({ error }) => watched.errors.push(error),
  });
  return { answer: await result.text, result, record: await mock.record(), ...watched };
}

for (const [name, modelAt] of Object.entries(MODELS)) {
  for (const stream of [false, true]) {
    describe(`${name}, ${stream ? "streaming" : "not streaming"}`, () => {
      it(`runs ${STEPS} steps in a small window, and keeps the history and the values whole`, async () => {
        const outcome = await run(modelAt, stream, {
          steps: STEPS,
          window: WINDOW,
          provider: { window: WINDOW },
        });
        scenario.assertLongRun(outcome);
        if (name === "Anthropic") scenario.assertMarkersAndThinking(outcome.record);
        if (name === "OpenAI Responses") {
          assert.ok(outcome.record.references > STEPS);
          assert.match(outcome.record.last, /"type": "reasoning"/);
        }

        const history = await outcome.result.responseMessages;
        assert.equal(history.length, 2 * STEPS - 1);
        assert.equal(history[1].content[0].output.value, scenario.page(0));
        assert.deepEqual(history.at(-4).content[0].output.value, ORDERS);
        assert.doesNotMatch(JSON.stringify(history), /\[freeboard\]/);
        assert.equal((await outcome.result.steps).at(-3).toolResults[0].output, ORDERS);
      });

      it("learns a smaller window from an overflow, and sends the request again", async () => {
        scenario.assertRecovered(await run(modelAt, stream, TOO_LARGE));
      });

      it("corrects its count by the provider's usage", async () => {
        scenario.assertCalibrated(await run(modelAt, stream, MISCOUNTED));
      });
    });
  }
}

describe("the middleware", () => {
  const text = (words) => ({ type: "text", text: words });
  const image = () => ({
    type: "file",
    mediaType: "image/png",
    data: { type: "data", data: Buffer.from(PNG, "base64") },
  });

  /** A task, and turns of two calls each. `output` makes a call's result. */
  function prompt(turns, output = (n) => ({ type: "text", value: prose(n, 300) }), words = 5) {
    const turn = (_, n) => {
      const ids = [2 * n, 2 * n + 1].map((id) => ({ id, toolCallId: `call_${id}`, toolName: "read_page" }));
      return [
        {
          role: "assistant",
          content: [
            text(prose(n, words)),
            ...ids.map(({ id, ...names }) => ({ type: "tool-call", ...names, input: { id } })),
          ],
        },
        {
          role: "tool",
          content: ids.map(({ id, ...names }) => ({ type: "tool-result", ...names, output: output(id) })),
        },
      ];
    };
    const start = [
      { role: "system", content: SYSTEM },
      { role: "user", content: [text(TASK), image()] },
    ];
    return [...start, ...Array.from({ length: turns }, turn).flat()];
  }

  /** A model behind the middleware, and the parameters that reach it. */
  async function spied(modelAt, given = {}, settings = {}) {
    const mock = await provider(HELLO, settings);
    const { options, ...watched } = watchedOptions({ window: 8000, ...given });
    const seen = [];
    const spy = { transformParams: async ({ params }) => (seen.push(params), params) };
    const model = wrapLanguageModel({ model: modelAt(mock.url), middleware: [fitMiddleware(options), spy] });
    return { model, seen, mock, ...watched };
  }

  it("passes on the very parameters of a request that fits", async () => {
    const { model, seen } = await spied(MODELS["OpenAI Chat"]);
    const params = { prompt: prompt(2) };
    await model.doGenerate(params);
    assert.equal(seen[0], params);
  });

  it("passes on the very messages and parts that stay, and changes none that came", async () => {
    const { model, seen, reports } = await spied(MODELS["OpenAI Chat"]);
    const given = prompt(12);
    const before = JSON.stringify(given);
    await model.doGenerate({ prompt: given });
    const sent = seen[0].prompt;
    assert.ok(reports[0].stubs > 0);
    assert.equal(sent.length, given.length);
    for (const [index, message] of sent.entries()) {
      const isCut = (value) => JSON.stringify(value).includes("[freeboard]");
      assert.equal(message === given[index], !isCut(message));
      if (message.role !== "tool") continue;
      for (const [position, part] of message.content.entries())
        assert.equal(part === given[index].content[position], !isCut(part));
    }
    assert.equal(JSON.stringify(given), before);
  });

  it("keeps the marker and the error flag of a result that becomes a stub, and cuts old images", async () => {
    const { model, mock, reports } = await spied(MODELS.Anthropic, { window: 12_000, reserve: 1000 });
    const outputs = [
      { type: "error-json", value: { log: prose(0, 300) }, providerOptions: MARKER },
      {
        type: "content",
        value: [
          text(prose(1, 300)),
          text("More."),
          { ...image(), data: { type: "url", url: new URL("http://127.0.0.1/a.png") } },
        ],
      },
    ];
    const latest = { type: "content", value: [text("Now."), image()] };
    await model.doGenerate({
      prompt: prompt(12, (n) => outputs[n] ?? (n === 23 ? latest : { type: "text", value: prose(n, 300) })),
    });
    const { messages } = JSON.parse((await mock.record()).last);
    assert.equal(reports[0].turns, 0);
    const [failed, mixed] = messages[2].content;
    assert.match(failed.content, /^\[freeboard\]/);
    assert.ok(failed.is_error && failed.cache_control);
    assert.deepEqual(
      mixed.content.map((block) => block.text?.slice(0, 11)),
      ["[freeboard]", "[freeboard]"],
    );
    assert.equal(messages.at(-1).content[1].content[1].source.data, PNG);
  });

  it("joins the user's messages where the turns between them go, so that roles alternate", async () => {
    const { model, seen, mock } = await spied(MODELS["OpenAI Chat"], { window: 4000 });
    const exchange = (_, n) => [
      { role: "assistant", content: [text(prose(n, 300))] },
      { role: "user", content: [text(`Question ${n}`)], ...(n === 1 && { providerOptions: MARKER }) },
    ];
    const given = [...prompt(0), ...Array.from({ length: 15 }, exchange).flat()];
    await model.doGenerate({ prompt: given });
    const sent = seen[0].prompt;
    assert.ok(sent.length < given.length && sent.every(({ role }, index) => role !== sent[index - 1]?.role));
    const parts = sent.flatMap(({ content }) => content);
    for (const { role, content } of given)
      assert.ok(role !== "user" || content.every((part) => parts.includes(part)));
    assert.deepEqual(sent[1].providerOptions, MARKER);
    assert.match((await mock.record()).last, /\[freeboard\]/);
  });

  it("never puts text in the place of what a provider's own tool gave", async () => {
    const { model, seen, reports } = await spied(MODELS["OpenAI Chat"]);
    const given = prompt(14, (n) => ({ type: "json", value: { output: prose(n, 300) } }));
    await model.doGenerate({
      prompt: given,
      tools: [{ type: "provider", id: "openai.local_shell", name: "read_page", args: {} }],
    });
    assert.ok(reports[0].turns > 0);
    assert.ok(seen[0].prompt.every((message) => message.role !== "tool" || given.includes(message)));
  });

  it("keeps the turns of a provider's own call whose result comes later, and a turn with an unknown part", async () => {
    const { model, seen, errors } = await spied(
      MODELS["OpenAI Chat"],
      { window: 4000 },
      { validates: false },
    );
    const turn = (_, n) => {
      const names = { toolCallId: `search_${n}`, toolName: "search" };
      const asking = [
        text(prose(n, 300)),
        { type: "tool-call", ...names, input: {}, providerExecuted: true },
      ];
      const result = { type: "tool-result", ...names, output: { type: "json", value: n } };
      const approved = [
        { role: "assistant", content: asking },
        {
          role: "tool",
          content: [{ type: "tool-approval-response", approvalId: "approval", approved: true }],
        },
        { role: "assistant", content: [result] },
      ];
      const unknown = n === 3 ? [{ type: "custom", kind: "other.summary" }] : [];
      return n === 1 ? approved : [{ role: "assistant", content: [...asking, result, ...unknown] }];
    };
    const turns = Array.from({ length: 14 }, turn);
    const goOn = () => ({ role: "user", content: [text("Go on.")] });
    await model.doGenerate({ prompt: [...prompt(0), ...turns.flatMap((messages) => [...messages, goOn()])] });
    const kept = turns.map(
      (messages) => messages.filter((message) => seen[0].prompt.includes(message)).length,
    );
    assert.deepEqual(kept.slice(0, 5), [0, 3, 0, 1, 0]);
    assert.deepEqual(errors, []);
  });

  it("lowers the reply's limit, with the budget for thinking, where the provider counts it up front", async () => {
    const { model, mock, reports } = await spied((url) => anthropic(url)("claude-3-7-sonnet-latest"));
    const providerOptions = { anthropic: { thinking: { type: "enabled", budgetTokens: 10_000 } } };
    await model.doGenerate({ prompt: prompt(0), maxOutputTokens: 4000, providerOptions });
    const { max_tokens, thinking } = JSON.parse((await mock.record()).last);
    assert.equal(max_tokens, reports[0].replyLimit);
    assert.ok(thinking.budget_tokens < max_tokens && max_tokens < 8000);
  });

  it("retries an overflow that comes after a stream has opened, and shows only the stream that worked", async () => {
    // The SDK itself waits 50 ms for an error, and then hands the stream on.
    const settings = { window: 6000, overflows_inside_streams: true, chunk_delay: 0.04 };
    const { model, mock } = await spied(MODELS["OpenAI Responses"], { window: 12_000 }, settings);
    const { stream } = await model.doStream({ prompt: prompt(10) });
    const types = (await Array.fromAsync(stream)).map(({ type }) => type);
    assert.deepEqual(
      types.filter((type) => !type.startsWith("text")),
      ["stream-start", "response-metadata", "finish"],
    );
    assert.ok((await mock.record()).overflows > 0);
  });

  it("sends a request that it cannot read as it is, and says so", async () => {
    const { model, seen, errors } = await spied(MODELS["OpenAI Chat"]);
    // The provider ignores this tool, whose arguments cannot be JSON.
    const params = {
      prompt: prompt(1),
      tools: [{ type: "provider", id: "other.tool", name: "other", args: { n: 1n } }],
    };
    assert.equal((await model.doGenerate(params)).content[0].text, "Hello.");
    assert.equal(seen[0], params);
    assert.match(errors[0].message, /BigInt/);
  });

  it("refuses wrong options at once", () => {
    assert.throws(() => fitMiddleware({ windoww: 1 }), { name: "SettingError" });
  });

  it("hands on the provider's own error if nothing more can go", async () => {
    const { model } = await spied(MODELS["OpenAI Chat"], {}, { window: 5 });
    await assert.rejects(model.doGenerate({ prompt: prompt(0) }), {
      name: "AI_APICallError",
      statusCode: 400,
    });
  });

  it("lets a stream be aborted", async () => {
    const { model } = await spied(MODELS["OpenAI Chat"], {}, { chunk_delay: 0.1 });
    const controller = new AbortController();
    const { textStream, steps } = streamText({ model, prompt: "Go.", abortSignal: controller.signal });
    let received = "";
    for await (const delta of textStream) {
      received += delta;
      controller.abort();
    }
    assert.equal(received, "Hel");
    await assert.rejects(steps, { name: "AbortError" });
  });

  it("asks a model for a summary of the turns that go", async () => {
    const writer = await provider([{ text: "Pages were read." }]);
    const { model, mock, reports } = await spied(MODELS.Anthropic, {
      summarizer: summarizeWith(MODELS["OpenAI Chat"](writer.url)),
    });
    await model.doGenerate({ prompt: prompt(20, () => ({ type: "text", value: "Done." }), 400) });
    assert.ok(reports[0].summarized > 0);
    assert.match((await writer.record()).accepted[0].body, /Part 0.*read_page/);
    assert.match((await mock.record()).last, /Pages were read\./);
  });
});

describe("tools", () => {
  /** The results that the model gets after it has called each of `given` once. */
  async function results(given, wrap) {
    const mock = await provider([
      { text: "Calling.", calls: Object.keys(given).map((name) => call(name)) },
      ...HELLO,
    ]);
    await generateText({
      ...wrap({ model: MODELS.Anthropic(mock.url), tools: given }),
      prompt: "Go.",
      stopWhen: stepCountIs(2),
    });
    return JSON.parse((await mock.record()).last).messages.at(-1).content;
  }
  const toolOf = (execute, toModelOutput) =>
    tool({ inputSchema: jsonSchema({ type: "object" }), execute, toModelOutput });

  it("have their errors capped, and what their own toModelOutput gives, whose images and markers stay", async () => {
    const { options } = watchedOptions();
    const picture = { type: "file", mediaType: "image/png", data: { type: "data", data: PNG } };
    const toModelOutput = ({ output }) => ({
      type: "content",
      value: [
        { type: "text", text: "Title" },
        picture,
        { type: "text", text: output, providerOptions: MARKER },
      ],
    });
    const given = {
      shot: toolOf(() => prose(0, 3000), toModelOutput),
      build: toolOf(() => assert.fail(prose(1, 3000))),
    };
    const [shot, build] = await results(given, (both) => withFreeboard(both, options));
    assert.ok(build.is_error && build.content.startsWith("[freeboard]"));
    assert.ok(shot.cache_control);
    assert.deepEqual(
      shot.content.map(({ type }) => type),
      ["text", "image"],
    );
    const [, handle] = shot.content[0].text.match(/"handle": ?"([^"]+)"/);
    assert.ok(String(await new Capper({ store: options.store }).readRaw(handle)).endsWith(prose(0, 3000)));
  });

  it("reach the model as without us if their result is small, or if they are exempt", async () => {
    const given = {
      nothing: toolOf(() => {}),
      date: toolOf(() => ({ at: new Date(0) })),
      whole: toolOf(() => prose(0, 3000)),
    };
    const { options } = watchedOptions({ window: 50_000, tools: { whole: { exempt: true } } });
    const plain = await results(given, (both) => both);
    assert.equal(plain.length, 3);
    assert.deepEqual(await results(given, (both) => withFreeboard(both, options)), plain);
  });

  it("work in an agent whose model is named by a string, and has no known window", async (t) => {
    const mock = await provider(SUM_PLAN);
    globalThis.AI_SDK_DEFAULT_PROVIDER = openai(mock.url);
    t.after(() => delete globalThis.AI_SDK_DEFAULT_PROVIDER);
    const agent = new ToolLoopAgent(
      withFreeboard({ model: "local", tools }, watchedOptions({ window: undefined }).options),
    );
    assert.equal((await agent.generate({ prompt: TASK })).text.trim(), ANSWER);
  });
});
