import { generateText, type LanguageModel } from "ai";

import { FreeboardError } from "../errors.js";
import type { Summarizer } from "../options.js";

interface ChatMessage {
  role: string;
  content?: string | { type: string; text?: string }[];
  tool_calls?: { function: { name: string; arguments: string } }[];
}

interface ChatRequest {
  messages: ChatMessage[];
  max_tokens?: number;
  max_completion_tokens?: number;
}

/** A summarizer for `fitMiddleware` that asks `model`. The history goes as text, which any model takes. */
export function summarizeWith(model: LanguageModel): Summarizer {
  return async ({ messages, max_tokens, max_completion_tokens }: ChatRequest) => {
    const prompt = messages.map(transcribe).join("\n\n");
    const { text, finishReason } = await generateText({
      model,
      prompt,
      maxOutputTokens: max_completion_tokens ?? max_tokens,
    });
    if (finishReason !== "stop")
      throw new FreeboardError(`The summary is not whole: it ended by "${finishReason}".`);
    return text;
  };
}

function transcribe({ role, content = [], tool_calls: calls = [] }: ChatMessage): string {
  const texts =
    typeof content === "string" ? [content] : content.map((part) => part.text ?? `(${part.type})`);
  return [
    `${role}:`,
    ...texts,
    ...calls.map((call) => `${call.function.name}(${call.function.arguments})`),
  ].join("\n");
}
