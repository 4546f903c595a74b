import type { LanguageModelMiddleware } from "ai";

import { type Attempt, exchange } from "../exchange.js";
import { nativeFitter } from "../fitter.js";
import { Integration, type IntegrationOptions } from "../integration.js";
import { toBytes } from "../json.js";
import type { NativeFitter } from "../native.js";
import { applyCut } from "./cut.js";
import { type Origin, project } from "./projection.js";
import type { CallOptions, Generated, Model, StreamPart } from "./types.js";

const OPENING_PARTS = new Set(["stream-start", "response-metadata", "ping", "raw"]);

/**
 * Caps the results in every request of a model, and fits it to the window. Put it last among middlewares, so that it
 * sees what they add.
 */
export function fitMiddleware(options: IntegrationOptions = {}): LanguageModelMiddleware {
  const integration = new Integration(options);
  const newFitter = (upstream?: string) =>
    nativeFitter({
      ...integration.options,
      api: "chat",
      capResults: true,
      upstream: options.upstream ?? upstream,
    });
  // So that wrong options throw here, and not quietly at each request.
  newFitter();
  // What is learnt of a model holds for one provider.
  const fitters = new Map<string, NativeFitter>();

  function call<Answer>(
    model: Model,
    params: CallOptions,
    send: (params: CallOptions) => PromiseLike<Answer>,
    read: (answer: Answer, attempt: Attempt) => Answer | Promise<Answer>,
  ): Promise<Answer> {
    let origins: Origin[] = [];
    return exchange(integration, params, params.abortSignal, {
      fit() {
        const projection = project(params, options.model ?? model.modelId);
        origins = projection.origins;
        const fitter = fitters.get(model.provider) ?? newFitter(model.provider);
        fitters.set(model.provider, fitter);
        return fitter.fit(toBytes(projection.request));
      },
      apply: (fitted) => applyCut(params, origins, fitted),
      async send(params, attempt) {
        try {
          const answer = await send(params);
          return attempt ? await read(answer, attempt) : answer;
        } catch (error) {
          if (attempt) readError(error, attempt);
          throw error;
        }
      },
    });
  }

  return {
    specificationVersion: "v4",
    wrapGenerate: ({ model, params }) =>
      call(
        model,
        params,
        (fitted) => model.doGenerate(fitted),
        (answer, attempt) => {
          const look = partReader(params, attempt);
          for (const part of [...answer.content, { type: "finish" as const, ...answer }]) look(part);
          return answer;
        },
      ),
    wrapStream: ({ model, params }) =>
      call(
        model,
        params,
        (fitted) => model.doStream(fitted),
        async (answer, attempt) => ({
          ...answer,
          stream: await attempt.watch(answer.stream, partReader(params, attempt)),
        }),
      ),
  };
}

/** Tells the library of an answer's parts in the terms of the projection's API. */
function partReader(
  params: CallOptions,
  attempt: Attempt,
): (part: StreamPart | Generated["content"][number]) => void {
  // With history on the server, or tools that the provider runs, its count is of more than what was sent.
  let countsMore = Object.values(params.providerOptions ?? {}).some(
    (own) => own.previousResponseId ?? own.conversation,
  );
  let hasContent = false;
  return (part) => {
    countsMore ||= part.type === "source" || (part.type === "tool-call" && part.providerExecuted === true);
    if (OPENING_PARTS.has(part.type)) {
      attempt.readOpening();
    } else if (part.type === "error") {
      readError(part.error, attempt);
    } else if (part.type === "finish") {
      attempt.read(200, { usage: { prompt_tokens: countsMore ? undefined : part.usage.inputTokens.total } });
    } else if (!hasContent) {
      hasContent = true;
      attempt.read(200, {});
    }
  };
}

function readError(error: unknown, attempt: Attempt): void {
  const { statusCode, responseBody, message, code } = Object(error) as Record<string, unknown>;
  // An error inside a stream may have no status, or 200.
  const status = typeof statusCode === "number" && statusCode >= 400 ? statusCode : 400;
  attempt.read(status, responseBody ?? { error: { message: message ?? error, code } });
}
