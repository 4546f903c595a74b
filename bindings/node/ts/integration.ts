// What the integrations share: their options, and the rule that a fault of ours never stops a request.
import type { Report } from "./fitter.js";
import { rethrow } from "./native.js";
import type { FitterOptions } from "./options.js";

export interface IntegrationOptions extends Omit<FitterOptions, "api" | "capResults" | "strict"> {
  /** Called for each request that is about to be sent, retries included. */
  onFit?: (report: Report) => void;
  /** Called when freeboard's part fails and the run goes on without it. By default, a warning of the process. */
  onError?: (error: unknown) => void;
}

export class Integration {
  /** The options that are for the library. */
  readonly options: FitterOptions;
  readonly onFit: IntegrationOptions["onFit"];
  readonly onError: (error: unknown) => void;

  constructor({ onFit, onError, ...options }: IntegrationOptions) {
    this.options = { ...options, strict: false };
    this.onFit = onFit;
    this.onError = onError ?? warnUnlessRepeated();
  }

  /** Gives `null` if `work` fails. An abort is no failure: it is thrown at once, even while a summary is being made. */
  async try<T>(work: () => T | Promise<T>, signal?: AbortSignal | null): Promise<T | null> {
    signal?.throwIfAborted();
    const outcome = (async () => work())()
      .catch(rethrow)
      .catch((error) => {
        this.onError(error);
        return null;
      });
    if (!signal) return outcome;
    let onAbort = () => {};
    const aborted = new Promise<void>((resolve) => (onAbort = () => resolve()));
    signal.addEventListener("abort", onAbort);
    await Promise.race([outcome, aborted]).finally(() => signal.removeEventListener("abort", onAbort));
    signal.throwIfAborted();
    return outcome;
  }
}

function warnUnlessRepeated(): (error: unknown) => void {
  let last: string | undefined;
  return (error) => {
    const message = `freeboard left something as it was: ${String(error)}`;
    if (message !== last) process.emitWarning(message, "FreeboardWarning");
    last = message;
  };
}
