// `freeboard/fetch` under the OpenAI and Anthropic SDKs.
import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { wrapFetch } from "freeboard/fetch";

import { chatRequest, ORDERS, prose } from "./support/data.mjs";
import { API_KEY, provider } from "./support/mock.mjs";
import * as scenario from "./support/scenario.mjs";
import { LOOPS, openAi, RUNNERS } from "./support/sdk-agents.mjs";

const { MISCOUNTED, STEPS, TOO_LARGE, WINDOW, plan, watchedOptions } = scenario;
const HELLO = [{ text: "Hello." }];

async function run(agent, stream, { steps, window, provider: settings }) {
  const mock = await provider(plan(steps), settings);
  const { options, ...watched } = watchedOptions({ window });
  return { ...(await agent(mock.url, wrapFetch(options), stream)), record: await mock.record(), ...watched };
}

for (const [name, agent] of Object.entries({ ...LOOPS, ...RUNNERS })) {
  for (const stream of [false, true]) {
    describe(`${name}, ${stream ? "streaming" : "not streaming"}`, () => {
      it(`runs ${STEPS} steps in a small window, and keeps its own history whole`, async () => {
        const outcome = await run(agent, stream, {
          steps: STEPS,
          window: WINDOW,
          provider: { window: WINDOW },
        });
        scenario.assertLongRun(outcome);
        if (name === "Anthropic") scenario.assertMarkersAndThinking(outcome.record);
        if (name === "OpenAI Responses") assert.match(outcome.record.last, /encrypted_content": ?"/);

        const history = JSON.stringify(outcome.history);
        assert.doesNotMatch(history, /\[freeboard\]/);
        for (const whole of [JSON.stringify(ORDERS), scenario.page(0)])
          assert.ok(history.includes(JSON.stringify(whole)));
      });

      if (name in RUNNERS) return;

      it("learns a smaller window from an overflow, and sends the request again", async () => {
        scenario.assertRecovered(await run(agent, stream, TOO_LARGE));
      });

      it("corrects its count by the provider's usage", async () => {
        scenario.assertCalibrated(await run(agent, stream, MISCOUNTED));
      });
    });
  }
}

it("would overflow in the run that usage corrects, if the provider reported none", async () => {
  const silent = { ...MISCOUNTED, provider: { ...MISCOUNTED.provider, reports_usage: false } };
  const { record } = await run(LOOPS["OpenAI Chat"], false, silent);
  assert.ok(record.overflows > 0);
});

describe("as a fetch", () => {
  const post = (body, headers = {}) => ({
    method: "POST",
    headers: { authorization: `Bearer ${API_KEY}`, ...headers },
    body: JSON.stringify(body),
  });

  it("passes on the very arguments of what needs no change", async () => {
    const mock = await provider(HELLO);
    const sent = [];
    const wrapped = wrapFetch({
      ...watchedOptions().options,
      fetch: (...given) => (sent.push(given[1]), fetch(...given)),
    });
    const cases = [
      ["/v1/chat/completions", post(chatRequest(1, 10)), 200],
      ["/v1/chat/completions", { ...post({}), body: "not JSON" }, 400],
      ["/v1/embeddings", post(chatRequest(40, 500)), 404],
      ["/v1/models", undefined, 404],
    ];
    for (const [path, init, status] of cases) {
      assert.equal((await wrapped(mock.url + path, init)).status, status);
      assert.equal(sent.pop(), init);
    }
  });

  it("takes a Request with a length, and gives a stream with its URL and headers", async () => {
    const mock = await provider(HELLO, { window: WINDOW });
    const init = post({ ...chatRequest(40, 500), stream: true });
    init.headers["content-length"] = String(init.body.length);
    const url = `${mock.url}/v1/chat/completions`;
    const response = await wrapFetch(watchedOptions().options)(new Request(url, init));
    assert.equal(response.url, url);
    assert.match(response.headers.get("content-type"), /event-stream/);
    assert.match(await response.text(), /^data: .*"assistant".*\[DONE\]\n\n$/s);
    assert.equal((await mock.record()).overflows, 0);
  });

  it("leaves a request that is signed for AWS as it is, and says so", async () => {
    const { options, errors } = watchedOptions();
    const init = post(chatRequest(40, 500), { authorization: "AWS4-HMAC-SHA256 Credential=dummy" });
    const echo = async (_, { body }) => new Response(body);
    const response = await wrapFetch({ ...options, fetch: echo })(
      "http://127.0.0.1/v1/chat/completions",
      init,
    );
    assert.equal(await response.text(), init.body);
    assert.match(errors[0].message, /signed/);
  });

  it("sends a request that cannot be fitted, and hands on the provider's refusal", async () => {
    const mock = await provider(HELLO, { window: 1000 });
    const { options } = watchedOptions({ window: 1000 });
    const request = {
      model: "gpt-4o",
      messages: [
        { role: "system", content: prose(0, 3000) },
        { role: "user", content: "Go." },
      ],
    };
    const refusal = { status: 400, code: "context_length_exceeded" };
    await assert.rejects(openAi(mock.url, wrapFetch(options)).chat.completions.create(request), refusal);
    assert.equal((await mock.record()).overflows, 1);
  });

  it("hands on any other error, without a retry", async () => {
    const mock = await provider(HELLO);
    const { options, reports } = watchedOptions();
    const response = await wrapFetch(options)(
      `${mock.url}/v1/chat/completions`,
      post(chatRequest(1, 10), { authorization: "wrong" }),
    );
    assert.match((await response.json()).error.message, /key is not valid/);
    assert.equal(reports.length, 1);
  });

  it("passes on a stream as it comes, and lets it be aborted", async () => {
    const mock = await provider(HELLO, { chunk_delay: 0.1 });
    const controller = new AbortController();
    const init = { ...post({ ...chatRequest(1, 10), stream: true }), signal: controller.signal };
    const response = await wrapFetch(watchedOptions().options)(`${mock.url}/v1/chat/completions`, init);
    controller.abort();
    await assert.rejects(response.text(), { name: "AbortError" });
  });

  /** A wrapper whose provider refuses the first request in a stream, byte by byte, once `ready` resolves. */
  function refusingOnce(ready) {
    const message =
      "This model's maximum context length is 3000 tokens. Your messages resulted in 4800 tokens.";
    const refusal = `: wait\r\n\r\ndata: {"error":\r\ndata: ${JSON.stringify({ message })}}\r\n\r\n`;
    async function* events(text) {
      await ready;
      for (const byte of Buffer.from(text)) yield Uint8Array.of(byte);
    }
    const { options, reports } = watchedOptions();
    const headers = { "content-type": "text/event-stream" };
    const inner = async () =>
      new Response(ReadableStream.from(events(reports.length === 1 ? refusal : "data: {}\n\n")), { headers });
    const wrapped = wrapFetch({ ...options, fetch: inner });
    return {
      send: () => wrapped("http://127.0.0.1/v1/chat/completions", post(chatRequest(10, 400))),
      refusal,
      reports,
    };
  }

  it("reads an overflow in events of several lines that end in CRLF", async () => {
    assert.equal(await (await refusingOnce().send()).text(), "data: {}\n\n");
  });

  it("does not hold a silent stream for long, and learns from a late overflow for the next request", async () => {
    const ready = Promise.withResolvers();
    const { send, refusal, reports } = refusingOnce(ready.promise);
    const response = await send();
    ready.resolve();
    assert.equal(await response.text(), refusal);
    await send();
    assert.deepEqual(
      reports.map(({ tokens }) => tokens > 3000),
      [true, false],
    );
  });

  it("is aborted while it waits for a summary, and that request is never sent", async () => {
    const mock = await provider(HELLO);
    const controller = new AbortController();
    const summary = Promise.withResolvers();
    const summarizer = () => (controller.abort(), summary.promise);
    const wrapped = wrapFetch(watchedOptions({ window: 8000, summarizer }).options);
    const init = { ...post(chatRequest(160, 20)), signal: controller.signal };
    await assert.rejects(wrapped(`${mock.url}/v1/chat/completions`, init), { name: "AbortError" });
    summary.resolve("Pages were read.");
    await wrapped(`${mock.url}/v1/chat/completions`, { ...init, signal: null });
    const { accepted, last } = await mock.record();
    assert.equal(accepted.length, 1);
    assert.match(last, /Pages were read/);
  });
});
