// Agents as people write them with the providers' own SDKs. Each gives its answer, and the history that it kept.
// None knows of freeboard but for its `fetch`.
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import OpenAI from "openai";

import { PNG } from "./data.mjs";
import { API_KEY } from "./mock.mjs";
import { STEPS, SYSTEM, TASK, TOOLS } from "./scenario.mjs";

const IMAGE_URL = `data:image/png;base64,${PNG}`;
const MARKER = { cache_control: { type: "ephemeral" } };

export const openAi = (url, fetch) =>
  new OpenAI({ baseURL: `${url}/v1`, apiKey: API_KEY, maxRetries: 0, fetch });
export const anthropic = (url, fetch) =>
  new Anthropic({ baseURL: url, apiKey: API_KEY, maxRetries: 0, fetch });

const tools = (define) => Object.entries(TOOLS).map(([name, { schema }]) => define(name, schema));

function runTool(name, input) {
  const result = TOOLS[name]?.run(input) ?? `There is no tool ${name}.`;
  return typeof result === "string" ? result : JSON.stringify(result);
}

const chatStart = (stream) => ({
  model: "gpt-4o",
  ...(stream && { stream, stream_options: { include_usage: true } }),
  messages: [
    { role: "system", content: SYSTEM },
    {
      role: "user",
      content: [
        { type: "text", text: TASK },
        { type: "image_url", image_url: { url: IMAGE_URL } },
      ],
    },
  ],
});

async function chatLoop(url, fetch, stream) {
  const { completions } = openAi(url, fetch).chat;
  const request = {
    ...chatStart(stream),
    tools: tools((name, parameters) => ({ type: "function", function: { name, parameters } })),
  };
  const history = request.messages;
  for (;;) {
    const { choices } = await (stream
      ? completions.stream(request).finalChatCompletion()
      : completions.create(request));
    const { message } = choices[0];
    history.push(message);
    if (!message.tool_calls?.length) return { answer: message.content, history };
    for (const { id, function: called } of message.tool_calls) {
      history.push({
        role: "tool",
        tool_call_id: id,
        content: runTool(called.name, JSON.parse(called.arguments)),
      });
    }
  }
}

async function chatRunner(url, fetch, stream) {
  const define = (name, parameters) => ({
    type: "function",
    function: { name, parameters, parse: JSON.parse, function: TOOLS[name].run },
  });
  const request = { ...chatStart(stream), tools: tools(define) };
  const runner = openAi(url, fetch).chat.completions.runTools(request, { maxChatCompletions: STEPS });
  return { answer: await runner.finalContent(), history: runner.messages };
}

async function responsesLoop(url, fetch, stream) {
  const { responses } = openAi(url, fetch);
  const history = [
    {
      role: "user",
      content: [
        { type: "input_text", text: TASK },
        { type: "input_image", image_url: IMAGE_URL },
      ],
    },
  ];
  const request = {
    model: "gpt-5",
    instructions: SYSTEM,
    input: history,
    store: false,
    include: ["reasoning.encrypted_content"],
    tools: tools((name, parameters) => ({ type: "function", name, parameters })),
  };
  for (;;) {
    let response = await responses.create({ ...request, stream });
    if (stream) for await (const event of response) response = event.response;
    history.push(...response.output);
    const calls = response.output.filter((item) => item.type === "function_call");
    if (calls.length === 0) return { answer: response.output.at(-1).content[0].text, history };
    for (const { call_id, name, arguments: input } of calls) {
      history.push({ type: "function_call_output", call_id, output: runTool(name, JSON.parse(input)) });
    }
  }
}

const messagesStart = () => ({
  // It refuses thinking once anything before that has changed.
  model: "claude-opus-5-5",
  max_tokens: 2000,
  thinking: { type: "adaptive" },
  system: [{ type: "text", text: SYSTEM, ...MARKER }],
  messages: [
    {
      role: "user",
      content: [
        { type: "text", text: TASK },
        { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } },
      ],
    },
  ],
});

async function messagesLoop(url, fetch, stream) {
  const { messages } = anthropic(url, fetch);
  const start = { ...messagesStart(), tools: tools((name, input_schema) => ({ name, input_schema })) };
  const history = start.messages;
  for (;;) {
    const last = history.at(-1);
    const marked = { ...last, content: last.content.with(-1, { ...last.content.at(-1), ...MARKER }) };
    const request = { ...start, messages: history.with(-1, marked) };
    const { content } = await (stream ? messages.stream(request).finalMessage() : messages.create(request));
    history.push({ role: "assistant", content });
    const calls = content.filter((block) => block.type === "tool_use");
    if (calls.length === 0) return { answer: content.at(-1).text, history };
    const result = ({ id, name, input }) => ({
      type: "tool_result",
      tool_use_id: id,
      content: runTool(name, input),
    });
    history.push({ role: "user", content: calls.map(result) });
  }
}

async function messagesRunner(url, fetch, stream) {
  const define = (name, inputSchema) =>
    betaTool({ name, inputSchema, description: name, run: (input) => runTool(name, input) });
  const runner = anthropic(url, fetch).beta.messages.toolRunner({
    ...messagesStart(),
    stream,
    tools: tools(define),
  });
  const { content } = await runner.runUntilDone();
  return { answer: content.at(-1).text, history: runner.params.messages };
}

export const LOOPS = { "OpenAI Chat": chatLoop, "OpenAI Responses": responsesLoop, Anthropic: messagesLoop };
export const RUNNERS = { "OpenAI's runTools": chatRunner, "Anthropic's toolRunner": messagesRunner };
