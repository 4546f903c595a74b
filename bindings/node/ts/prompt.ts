import { PromptError, TooLargeError } from "./errors.js";
import { native, rethrow } from "./native.js";

type Key = string | number;

interface AnyNode {
  children?: PromptNode[];
  /** Of siblings, the lowest goes first. No priority is the highest. */
  priority?: number;
  passPriority?: boolean;
  /** It is never removed. */
  pin?: boolean;
  /** Names it in the list of what was dropped. */
  label?: Key;
  flexGrow?: number;
  flexBasis?: number;
  /** Tokens, or a share such as `"/4"`. */
  flexReserve?: number | `/${number}`;
}

interface Call {
  id: Key;
  name?: string;
  arguments?: string;
  keepWith?: Key;
}

export type PromptNode =
  | string
  | (AnyNode &
      (
        | { type: "system" | "user"; name?: string }
        | { type: "assistant"; name?: string; toolCalls?: Call[] }
        | { type: "tool"; toolCallId: Key }
        | { type: "text"; text: string; breakOn?: string; breakOnWhitespace?: boolean }
        | { type: "group" | "chunk" | "first" | "br" | "cache" }
        | { type: "limit"; max: number }
        | { type: "list"; descending?: boolean }
        | { type: "keepWith"; key: Key }
        | { type: "ifEmpty"; alt: PromptNode }
        | { type: "expandable"; unit: string }
        | { type: "reserve"; tokens: number }
        | { type: "image"; url: string; tokens: number }
        | { type: "document"; data: string; tokens: number }
        | { type: "opaque"; value?: unknown; tokens: number }
      ));

export interface Prompt {
  /** The tokens for the messages, the tools and the reply. */
  budget: number;
  tree: PromptNode[];
  /** `o200k` by default. */
  tokenizer?: "o200k" | "cl100k" | "words" | "chars";
  /** The tokens around each message: 3 by default. */
  overhead?: number;
  /** The tokens kept for the reply. */
  reply?: number;
  tools?: { name: string; description?: string; schema: object }[];
  /** Whose body to give as `request`. */
  output?: "openai" | "anthropic";
  model?: string;
}

export interface Rendered {
  tokenCount: number;
  messages: {
    role: "system" | "user" | "assistant" | "tool";
    content: string;
    toolCalls?: string[];
    toolCallId?: string;
    cache?: true;
  }[];
  dropped: {
    path: string;
    tokens: number;
    reason: "window" | "limit" | "link" | "pair" | "shortened";
    label?: string;
  }[];
  /** The room that each expandable was offered, by its label. */
  hints?: Record<string, number[]>;
  /** The body to send, if the prompt has `output`. */
  request?: Record<string, unknown>;
}

type Answer = ({ ok: true } & Rendered) | { ok: false; error: string; message: string; path?: string };

/** Gives the most of a tree of parts with priorities that fits the budget. */
export async function render(prompt: Prompt): Promise<Rendered> {
  const json = JSON.stringify({ ...prompt, tokenizer: prompt.tokenizer ?? "o200k" });
  const answer = JSON.parse(await native().library.render(json).catch(rethrow)) as Answer;
  if (answer.ok) return answer;
  if (answer.error === "budget_exceeded") throw new TooLargeError(answer.message, null, prompt.budget);
  throw new PromptError(answer.message, answer.path ?? "");
}
