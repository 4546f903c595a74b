// Sends a fitted request, tells the library what came back, and sends a smaller one if it was refused as too long.
import { reportOf } from "./fitter.js";
import type { Integration } from "./integration.js";
import { toBytes } from "./json.js";
import type { NativeFitted, Verdict } from "./native.js";

/** How long a stream is held back for its first event. An error comes right behind the headers. */
const FIRST_EVENT_MS = 1000;
/** The same once it has opened: OpenAI's Responses announce a reply, and may then refuse the prompt. */
const REFUSAL_MS = 10_000;

/** One sending of a request. */
export class Attempt {
  readonly #fitted: NativeFitted;
  readonly #integration: Integration;
  #verdict: Verdict | undefined;
  #refusal: { status: number; data: Uint8Array } | undefined;
  #isFinished = false;
  #stream: { cancel(): Promise<void> } | undefined;

  constructor(fitted: NativeFitted, integration: Integration) {
    this.#fitted = fitted;
    this.#integration = integration;
  }

  /** Takes in a whole body or the data of one event, as text, bytes or a value. */
  read(status: number, body: unknown): void {
    try {
      const data = toBytes(body);
      this.#verdict = this.#fitted.readResponse(status, data);
      if (this.#verdict === "overflow") this.#refusal ??= { status, data };
    } catch (error) {
      this.#verdict = "failed";
      this.#integration.onError(error);
    }
  }

  /** Notes an event that only opens a stream. */
  readOpening(): void {
    this.#verdict ??= "undecided";
  }

  /**
   * Waits until `source` shows whether the request was refused, and gives a stream of all its chunks.
   * `look` gets each chunk as it comes, and calls `read`.
   */
  async watch<Chunk>(
    source: ReadableStream<Chunk>,
    look: (chunk: Chunk) => void,
  ): Promise<ReadableStream<Chunk>> {
    const reader = (this.#stream = source.getReader());
    const next = async () => {
      const result = await reader.read();
      if (!result.done) look(result.value);
      return result;
    };
    const held: ReturnType<typeof next>[] = [];
    const start = performance.now();
    while ((this.#verdict ?? "undecided") === "undecided") {
      const reading = next();
      held.push(reading);
      const limit = this.#verdict ? REFUSAL_MS : FIRST_EVENT_MS;
      const result = await within(start + limit - performance.now(), reading);
      if (!result || result.done) break;
    }
    return new ReadableStream<Chunk>(
      {
        pull: async (controller) => {
          const { done, value } = await (held.shift() ?? next());
          if (!done) return controller.enqueue(value);
          // Before the end shows, so that the next request is fitted with what this one taught.
          await this.#finish();
          controller.close();
        },
        cancel: async (reason) => {
          await Promise.all([reader.cancel(reason), this.#finish()]);
        },
      },
      { highWaterMark: 0 },
    );
  }

  /** Gives the request to send in this one's place, if it was refused and there is one. */
  async conclude(signal?: AbortSignal | null): Promise<NativeFitted | null> {
    const refusal = this.#refusal;
    if (!refusal) {
      // A stream is finished when it ends.
      if (!this.#stream) await this.#finish();
      return null;
    }
    this.#isFinished = true;
    const next = await this.#integration.try(() => this.#fitted.retry(refusal.status, refusal.data), signal);
    // A stream that has failed by itself needs no cancelling.
    if (next) this.#stream?.cancel().catch(() => {});
    return next;
  }

  async #finish(): Promise<void> {
    if (this.#isFinished || !this.#verdict) return;
    this.#isFinished = true;
    await this.#integration.try(() => this.#fitted.finish());
  }
}

/** How an integration writes and sends its requests. */
export interface Transport<Request, Answer> {
  /** `null` if the request is none to fit. */
  fit(): Promise<NativeFitted | null>;
  /** The request with the cut applied. */
  apply(fitted: NativeFitted): Request;
  /** With an `attempt`, it reads the answer or the error into that. */
  send(request: Request, attempt?: Attempt): Promise<Answer>;
}

/** Gives the last answer or error as it came. If fitting fails, `original` is sent. */
export async function exchange<Request, Answer>(
  integration: Integration,
  original: Request,
  signal: AbortSignal | null | undefined,
  transport: Transport<Request, Answer>,
): Promise<Answer> {
  let answer: Promise<Answer> | undefined;
  let next = await integration.try(() => transport.fit(), signal);
  while (next) {
    const fitted = next;
    const request = await integration.try(() => transport.apply(fitted));
    if (!request) break;
    await integration.try(() => integration.onFit?.(reportOf(fitted)));
    const attempt = new Attempt(fitted, integration);
    answer = transport.send(request, attempt);
    await Promise.allSettled([answer]);
    next = await attempt.conclude(signal);
  }
  return answer ?? transport.send(original);
}

/** Gives nothing if `promise` is late or fails. Whoever awaits it next gets its error. */
async function within<T>(milliseconds: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>(
    (resolve) => (timer = setTimeout(resolve, Math.max(milliseconds, 0), undefined)),
  );
  return Promise.race([promise.catch(() => undefined), late]).finally(() => clearTimeout(timer));
}
