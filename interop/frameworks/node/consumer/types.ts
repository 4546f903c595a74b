// Only compiled. The expected errors show that no type has become `any`.
import { anthropic } from "@ai-sdk/anthropic";
import { generateText, streamText, tool, ToolLoopAgent, wrapLanguageModel } from "ai";
import { Capper, Fitter, render, TooLargeError } from "freeboard";
import { fitMiddleware, summarizeWith, withFreeboard, withReadTool } from "freeboard/ai";
import { wrapFetch } from "freeboard/fetch";
import { z } from "zod";

const capper = new Capper({ tools: { shell: { maxTokens: 500 } } });
// @ts-expect-error Options are in camel case.
new Capper({ max_tokens: 500 });
// @ts-expect-error A result that fits has no handle.
await capper.read((await capper.cap("ping", "pong")).handle);
// @ts-expect-error A query has only these outputs.
await capper.read("handle", { grep: "a", output: "all" });
// @ts-expect-error A limit needs its `max`.
await render({ budget: 9, tree: [{ type: "limit" }] });

const fitted = await new Fitter().fit({ model: "gpt-5", messages: [] });
fitted.request.model satisfies string;
// @ts-expect-error The request keeps its type.
fitted.request.input;
export const excess = (error: unknown) =>
  (error instanceof TooLargeError ? error.tokens : null) satisfies number | null;

globalThis.fetch = wrapFetch({ fetch, onFit: ({ tokens }) => tokens satisfies number });

const model = anthropic("claude-sonnet-4-5");
const tools = {
  count: tool({ inputSchema: z.object({ word: z.string() }), execute: ({ word }) => word.length }),
};
const result = await generateText({
  ...withFreeboard({ model, tools }),
  prompt: "Go.",
  activeTools: ["count", "freeboard_read"],
});
for (const each of result.staticToolResults) {
  if (each.toolName !== "count") continue;
  each.output satisfies number;
  // @ts-expect-error A tool's output keeps its type.
  each.output satisfies string;
}
new ToolLoopAgent(withFreeboard({ model }));
streamText({
  model: wrapLanguageModel({ model, middleware: fitMiddleware({ summarizer: summarizeWith(model) }) }),
  tools: withReadTool(tools),
  prompt: "Go.",
});
