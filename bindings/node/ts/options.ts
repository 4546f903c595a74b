import { mapValues, snakeCase } from "./json.js";
import { native } from "./native.js";

/** What holds for one tool's results, in place of the general limits. */
export interface ToolPolicy {
  maxTokens?: number;
  maxChars?: number;
  /** Its results are never capped. */
  exempt?: boolean;
  /** With `false`, its results are cut but never written to disk, so their views have no handle. */
  store?: boolean;
}

export interface CapperOptions {
  /** The most tokens in one result: 10,000 by default, and at least 200. */
  maxTokens?: number;
  /** The most characters in one result: by default 40,000, or four for each token if that is more. */
  maxChars?: number;
  /** `o200k` (the default), `cl100k`, or the path of a local model's `tokenizer.json`. */
  tokenizer?: string;
  /** The folder for whole results and recorded cuts. By default, that of the `freeboard` program. */
  store?: string;
  /** The most bytes that the store takes. What was read least recently goes first. */
  storeMaxSize?: number;
  /** Policies by the tool's name. */
  tools?: Record<string, ToolPolicy>;
}

/**
 * Sends `request`, a body of the same API as the one being fitted, and gives the response's body or the summary
 * itself. If it throws, the turns go without a summary.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- It has to pass as any SDK's parameters.
export type Summarizer = (request: any) => PromiseLike<object | string> | object | string;

export interface FitterOptions extends CapperOptions {
  /** The model's window in tokens. By default it is looked up by the model's name, which works for hosted models. */
  window?: number;
  /** The tokens kept for the reply: the request's own limit or 4,096, up to a quarter of the window. */
  reserve?: number;
  /** Cut once a request has this many tokens, even if the window has room for more. */
  compactAt?: number;
  /** The model's name, for a request that does not have it, as Gemini's do not. */
  model?: string;
  /** The request's API, such as `chat`, `responses`, `anthropic` or `gemini`. By default it is told by its shape. */
  api?: string;
  /** A name for the provider, such as its host. What is learnt of a model is kept under it. */
  upstream?: string;
  /** Each result over `maxTokens` or `maxChars` becomes a view, even in a request that fits. */
  capResults?: boolean;
  /** Replaces the turns that are removed by a summary. Each summary is a request that you pay for. */
  summarizer?: Summarizer;
  /** The model that the summarizer's requests name, if not the conversation's own. */
  summaryModel?: string;
  /**
   * With `false`, the provider judges what is in doubt: a request for an unknown window passes, and one that is only
   * estimated to be too large goes in its smallest form. By default both are errors.
   */
  strict?: boolean;
}

/** @internal The library refuses the keys that it does not know, so all are passed on. */
export function optionsJson(options: FitterOptions): string {
  const tools = options.tools && mapValues(options.tools, snakeCase);
  return JSON.stringify(
    snakeCase({ ...options, tools, summarizer: undefined, jqProgram: native().jqProgram }),
  );
}
