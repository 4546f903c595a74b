// The Rust library. It is loaded at first use, so that an import costs little and works on any platform.
import { createRequire } from "node:module";

import * as errors from "./errors.js";

export interface NativeCapper {
  fits(tool: string, text: string): boolean;
  cap(tool: string, content: Uint8Array): Promise<{ text: string; handle?: string | null } | null>;
  read(argumentsJson: string): Promise<string>;
  readRaw(handle: string): Promise<Uint8Array>;
}

export interface NativeFitter {
  fit(body: Uint8Array): Promise<NativeFitted>;
  fitHttp(path: string, body: Uint8Array): Promise<NativeFitted | null>;
}

export type Verdict = "undecided" | "overflow" | "failed" | "answered";

export interface NativeFitted {
  body(): Uint8Array | null;
  report(): string;
  messages(): string;
  recordUsage(inputTokens: number | null): Promise<void>;
  retry(status: number, errorBody: Uint8Array): Promise<NativeFitted | null>;
  readResponse(status: number, data: Uint8Array): Verdict;
  finish(): Promise<void>;
}

interface Library {
  Capper: new (optionsJson: string) => NativeCapper;
  Fitter: new (optionsJson: string, summarizer?: (requestJson: string) => Promise<string>) => NativeFitter;
  countTokens(text: string, tokenizer: string): Promise<number>;
  render(caseJson: string): Promise<string>;
  readTool(): string;
}

interface Native {
  library: Library;
  jqProgram: string;
}

let loaded: Native | undefined;

export function native(): Native {
  return (loaded ??= load());
}

function load(): Native {
  const platform = `${process.platform}-${process.arch}`;
  const name = `freeboard-native-${platform}`;
  const require = createRequire(import.meta.url);
  try {
    const path = require.resolve(`${name}/freeboard.node`);
    const jq = process.platform === "win32" ? "freeboard-jq.exe" : "freeboard-jq";
    return { library: require(path) as Library, jqProgram: path.replace(/freeboard\.node$/, jq) };
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const problem =
      code === "MODULE_NOT_FOUND"
        ? `is not installed. Either optional dependencies were left out, or there is no build for ${platform}.`
        : `cannot be loaded: ${message}`;
    throw new errors.PlatformError(`freeboard needs the package ${name}, which ${problem}`, { cause });
  }
}

const ERROR_BY_KIND: Record<string, typeof errors.FreeboardError> = {
  setting: errors.SettingError,
  read: errors.ReadError,
  not_a_request: errors.NotARequestError,
  unknown_window: errors.UnknownWindowError,
};

/** Throws the typed form of an error of the library's, whose message is JSON. Any other is thrown as it is. */
export function rethrow(error: unknown): never {
  if (!(error instanceof Error) || !error.message.startsWith("{")) throw error;
  const { kind, message, tokens, budget } = JSON.parse(error.message) as {
    kind: string;
    message: string;
    tokens?: number | null;
    budget?: number | null;
  };
  if (kind === "too_large") throw new errors.TooLargeError(message, tokens ?? null, budget ?? null);
  throw new (ERROR_BY_KIND[kind] ?? errors.FreeboardError)(message);
}
