// For the OpenAI and Anthropic SDKs, and any other client that takes a `fetch`.
import { FreeboardError } from "../errors.js";
import { type Attempt, exchange } from "../exchange.js";
import { nativeFitter } from "../fitter.js";
import { Integration, type IntegrationOptions } from "../integration.js";
import { toBytes, toText } from "../json.js";
import { eventReader } from "./events.js";
import { continuesRunnersThread, threadNotFound } from "./threads.js";

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

export interface FetchOptions extends IntegrationOptions {
  /** What sends the requests, if not the global `fetch`. */
  fetch?: Fetch;
}

/**
 * A `fetch` that caps the results in each request for a reply, adds the tool `freeboard_read`, and fits the window.
 * Give any result for a call of that tool, such as "unknown tool": the real one is put in its place.
 */
export function wrapFetch({ fetch: inner, ...options }: FetchOptions = {}): Fetch {
  const integration = new Integration(options);
  const fitter = nativeFitter(integration.options);
  return async (input, init) => {
    const request = typeof input === "object" && "url" in input ? input : undefined;
    const send = inner ?? fetch;
    const url = request?.url ?? (input as string | URL).toString();
    if ((init?.method ?? request?.method)?.toUpperCase() !== "POST") return send(input, init);
    const headers = new Headers(init?.headers ?? request?.headers);
    const signal = init?.signal ?? request?.signal;
    const body = await integration.try(() => readBody(request, init), signal);
    if (!body) return send(input, init);
    if (await integration.try(() => continuesRunnersThread(headers, body))) return threadNotFound();

    return exchange(integration, init, signal, {
      async fit() {
        const fitted = await fitter.fitHttp(url, body);
        if (headers.get("authorization")?.startsWith("AWS4-") && fitted?.body()) {
          throw new FreeboardError("The request is signed for AWS, so its body cannot be changed.");
        }
        return fitted;
      },
      apply(fitted) {
        const changed = fitted.body();
        if (!changed) return init ?? {};
        headers.delete("content-length");
        return { ...init, headers, body: toText(changed) };
      },
      async send(init, attempt) {
        const response = await send(input, init);
        return attempt ? readResponse(response, attempt) : response;
      },
    });
  };
}

/** `null` for what cannot be a request for a reply, such as an upload. */
async function readBody(
  request: Request | undefined,
  init: RequestInit | undefined,
): Promise<Uint8Array | null> {
  const body = init?.body;
  if (typeof body === "string" || body instanceof Uint8Array || body instanceof ArrayBuffer)
    return toBytes(body);
  if (body || !request?.body || request.headers.get("content-type")?.startsWith("multipart/")) return null;
  return toBytes(await request.clone().arrayBuffer());
}

async function readResponse(response: Response, attempt: Attempt): Promise<Response> {
  const { body, status, url, redirected } = response;
  const type = response.headers.get("content-type") ?? "";
  if (!(body instanceof ReadableStream)) return response;
  if (response.ok && type.startsWith("text/event-stream")) {
    const look = eventReader((data) => attempt.read(status, data));
    const watched = new Response(await attempt.watch(body as ReadableStream<Uint8Array>, look), response);
    return Object.defineProperties(watched, { url: { value: url }, redirected: { value: redirected } });
  }
  if (!response.ok || type.startsWith("application/json")) {
    // If the body breaks off, the caller finds that out by reading it, as without us.
    const whole = await response
      .clone()
      .arrayBuffer()
      .catch(() => null);
    if (whole) attempt.read(status, whole);
  }
  return response;
}
