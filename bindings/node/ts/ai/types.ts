// The SDK's types for what a model is given. `ai` does not export them by name.
import type { wrapLanguageModel } from "ai";

export type Model = ReturnType<typeof wrapLanguageModel>;
export type CallOptions = Parameters<Model["doGenerate"]>[0];
export type Generated = Awaited<ReturnType<Model["doGenerate"]>>;
export type StreamPart =
  Awaited<ReturnType<Model["doStream"]>>["stream"] extends ReadableStream<infer T> ? T : never;

export type Message = CallOptions["prompt"][number];
export type Part = Exclude<Message["content"], string>[number];
export type TextPart = Extract<Part, { type: "text" }>;
export type FilePart = Extract<Part, { type: "file" }>;
export type Output = Extract<Part, { type: "tool-result" }>["output"];
export type OutputPart = Extract<Output, { type: "content" }>["value"][number];
export type ProviderOptions = NonNullable<Message["providerOptions"]>;
