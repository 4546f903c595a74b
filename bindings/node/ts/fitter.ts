import { camelCase, toBytes, toText } from "./json.js";
import { native, type NativeFitted, type NativeFitter, rethrow } from "./native.js";
import { type FitterOptions, optionsJson } from "./options.js";

/** What became of a request. */
export interface Report {
  /** The tokens of what is sent, corrected by what the provider has counted before. */
  tokens: number;
  /** The most tokens that the prompt may take, if that is known. */
  budget: number | null;
  window: number | null;
  /** Whether the cut was made for this request, and is not only repeated. */
  isNew: boolean;
  /** The results, images and documents that are stubs. */
  stubs: number;
  /** The results and messages that are views. */
  views: number;
  /** The turns that are gone. */
  turns: number;
  /** How many of those a summary covers. */
  summarized: number;
  /** The thinking blocks that are left out. */
  thinking: number;
  /** The reply's limit, if it was lowered. */
  replyLimit: number | null;
}

/** Puts `text` in the place of one entry of a message's content, or with `null` removes the entry. */
export interface Edit {
  /** `[]` is content that is a string, `[p]` is entry `p` of a list, and `[p, q]` is entry `q` of the result at `p`. */
  path: number[];
  text: string | null;
}

/** A message of the request that came, by its position, or text of freeboard's own. */
export type Source =
  { index: number; edits: Edit[]; dropsThinking: boolean; dropsCitations: boolean } | { text: string };

/** One message of a fitted request, which has the content of all its sources in order. */
export interface FittedMessage {
  /** A tool's result counts as the user's. */
  role: "user" | "assistant" | "system" | null;
  sources: Source[];
}

/** Keeps requests within the model's window. Give it the whole history each time. */
export class Fitter {
  readonly #native: NativeFitter;

  constructor(options: FitterOptions = {}) {
    this.#native = nativeFitter(options);
  }

  /** `request` is the body as the provider's API takes it. It is never changed. */
  async fit<Request extends object>(request: Request): Promise<Fitted<Request>> {
    return new Fitted(request, await this.#native.fit(toBytes(request)).catch(rethrow));
  }
}

/** A request that fits, and the way to tell what the provider made of it. */
export class Fitted<Request extends object> {
  /** What to send. It is the very object that came, if that fits as it is. */
  readonly request: Request;
  readonly report: Report;
  readonly #original: Request;
  readonly #native: NativeFitted;

  /** @internal */
  constructor(original: Request, fitted: NativeFitted) {
    const body = fitted.body();
    this.request = body ? (JSON.parse(toText(body)) as Request) : original;
    this.report = reportOf(fitted);
    this.#original = original;
    this.#native = fitted;
  }

  /** The cut by position, to apply to messages of another type. Those that no source names are gone. */
  messages(): FittedMessage[] {
    return messagesOf(this.#native);
  }

  /** The provider has answered. Its count of the prompt, cached tokens included, corrects later estimates. */
  async recordUsage(inputTokens?: number | null): Promise<void> {
    await this.#native.recordUsage(inputTokens ?? null).catch(rethrow);
  }

  /**
   * The provider has refused, with `errorBody` as text, bytes or parsed JSON. Gives what to send in its
   * place, or `null` if the error is no overflow, if nothing more can go, or after three retries.
   */
  async retry(status: number, errorBody: unknown): Promise<Fitted<Request> | null> {
    const next = await this.#native.retry(status, toBytes(errorBody)).catch(rethrow);
    return next && new Fitted(this.#original, next);
  }
}

/** @internal */
export function nativeFitter(options: FitterOptions): NativeFitter {
  const { summarizer } = options;
  const summarize =
    summarizer && (async (json: string) => JSON.stringify(await summarizer(JSON.parse(json))) ?? "null");
  try {
    return new (native().library.Fitter)(optionsJson(options), summarize);
  } catch (error) {
    rethrow(error);
  }
}

/** @internal */
export function reportOf(fitted: NativeFitted): Report {
  return camelCase(JSON.parse(fitted.report()) as object);
}

/** @internal */
export function messagesOf(fitted: NativeFitted): FittedMessage[] {
  const messages = JSON.parse(fitted.messages()) as FittedMessage[];
  return messages.map(({ role, sources }) => ({ role, sources: sources.map(camelCase<Source>) }));
}
