// Writes a call as a Chat Completions request, which the library can fit for any provider. It is never sent.
// Provider options are left out: cache markers among them move on every turn, and the history must look the same.
import { toText } from "../json.js";
import type { CallOptions, FilePart, Message, Output, OutputPart, Part } from "./types.js";

/** What a message of the projection stands for: a whole message, or one part of a message of results. */
export interface Origin {
  message: Message;
  part?: Part;
}

export function project(params: CallOptions, model: string): { request: object; origins: Origin[] } {
  const { prompt, tools = [], maxOutputTokens, responseFormat } = params;
  const providerTools = new Set(tools.filter((tool) => tool.type === "provider").map((tool) => tool.name));
  const origins = prompt.flatMap((message): Origin[] =>
    message.role === "tool" ? message.content.map((part) => ({ message, part })) : [{ message }],
  );
  const thinking = thinkingBudget(params);
  const request = {
    model,
    max_tokens: maxOutputTokens && maxOutputTokens + (thinking ?? 0),
    thinking: thinking && { type: "enabled", budget_tokens: thinking },
    response_format:
      responseFormat?.type === "json" ? { type: "json_schema", json_schema: responseFormat } : undefined,
    tools: tools.length > 0 ? tools.map(projectTool) : undefined,
    messages: origins.map(({ message, part }) =>
      part ? projectResult(part, providerTools) : projectMessage(message),
    ),
  };
  return { request, origins };
}

/** The SDK adds this to the reply's limit. */
export function thinkingBudget({ providerOptions }: CallOptions): number | undefined {
  return (providerOptions?.anthropic?.thinking as { budgetTokens?: number } | undefined)?.budgetTokens;
}

export function isThinking(part: Part): boolean {
  return part.type === "reasoning" || part.type === "reasoning-file";
}

/** Whether a part is an entry of the projection's content, which is what the paths of edits count. */
export function isContent(part: Part): boolean {
  return !isThinking(part) && !isCall(part);
}

function isCall(part: Part): part is Extract<Part, { type: "tool-call" }> {
  return part.type === "tool-call" && !part.providerExecuted;
}

function projectTool(tool: NonNullable<CallOptions["tools"]>[number]): object {
  if (tool.type === "provider")
    return { type: "function", function: { name: tool.name, parameters: tool.args } };
  const { name, description, inputSchema, inputExamples, providerOptions = {} } = tool;
  return {
    type: "function",
    function: { name, description, parameters: inputSchema, input_examples: inputExamples },
    defer_loading: Object.values(providerOptions).some((options) => options.deferLoading) || undefined,
  };
}

function projectMessage({ role, content }: Message): object {
  if (typeof content === "string") return { role, content };
  const parts: Part[] = content;
  const thoughts = parts.filter(isThinking).map((part) => (part.type === "reasoning" ? part.text : ""));
  const calls = parts.filter(isCall).map(({ toolCallId, toolName, input }) => ({
    id: toolCallId,
    type: "function",
    function: { name: toolName, arguments: JSON.stringify(input) },
  }));
  return {
    role,
    content: parts
      .filter(isContent)
      .map((part) => (isPaired(part, parts) ? opaque(part) : projectPart(part))),
    reasoning_content: thoughts.length > 0 ? thoughts.join("\n") : undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
}

/** Whether `part` is a provider's own call or result, whose other half is among `parts`. */
function isPaired(part: Part, parts: Part[]): boolean {
  if (!("toolCallId" in part)) return false;
  return parts.some(
    (other) => other !== part && "toolCallId" in other && other.toolCallId === part.toolCallId,
  );
}

function projectResult(part: Part, providerTools: Set<string>): object {
  if (part.type !== "tool-result") return { role: "tool", content: [opaque(part)] };
  const { toolCallId, toolName, output } = part;
  // The provider reads the JSON of a tool that it has defined, so text cannot stand for it.
  const isOpaque = output.type === "json" && providerTools.has(toolName);
  return {
    role: "tool",
    tool_call_id: toolCallId,
    content: isOpaque ? [opaque(output)] : projectOutput(output),
  };
}

function projectOutput(output: Output): string | object[] {
  switch (output.type) {
    case "text":
    case "error-text":
      return output.value;
    case "json":
    case "error-json":
      return JSON.stringify(output.value);
    case "content":
      return output.value.map(projectPart);
    default:
      return [opaque(output)];
  }
}

function projectPart(part: Part | OutputPart): object {
  switch (part.type) {
    case "text":
      return { type: "text", text: part.text };
    case "file":
      return projectFile(part);
    default:
      // The library keeps the turn of a part that it does not know. That suits a provider's own summary, and its own
      // call or result whose other half is in another turn.
      return { ...part, providerOptions: undefined };
  }
}

/** It is counted and goes with its turn, but is never edited. */
function opaque(value: object): object {
  return { type: "refusal", refusal: JSON.stringify({ ...value, providerOptions: undefined }) };
}

function projectFile({ data, mediaType, filename, providerOptions }: FilePart): object {
  if (data.type === "text") return { type: "text", text: data.text };
  const kind = mediaType.split("/")[0];
  if (data.type !== "data") {
    const url = data.type === "url" ? data.url.href : JSON.stringify(data.reference);
    return kind === "image"
      ? { type: "image_url", image_url: { url } }
      : { type: "file", file: { file_id: url } };
  }
  const base64 = typeof data.data === "string" ? data.data : Buffer.from(data.data).toString("base64");
  const url = `data:${mediaType};base64,${base64}`;
  switch (kind) {
    case "text":
      return { type: "text", text: toText(Buffer.from(base64, "base64")) };
    case "image":
      return { type: "image_url", image_url: { url, detail: providerOptions?.openai?.imageDetail } };
    case "audio":
      return { type: "input_audio", input_audio: { data: base64 } };
    case "video":
      return { type: "video_url", video_url: { url } };
    default:
      return { type: "file", file: { filename, file_data: url } };
  }
}
