import { ReadError } from "./errors.js";
import { snakeCase, toBytes, toContent, toText } from "./json.js";
import { native, type NativeCapper, rethrow } from "./native.js";
import { type CapperOptions, optionsJson } from "./options.js";

/** What the model gets of a result. */
export interface View {
  text: string;
  /** The key to the whole result, if it was stored. */
  handle: string | null;
  /** If not, `text` is the result itself. */
  isCapped: boolean;
}

/** A question to a stored result. The empty query gives its first view. */
export interface Query {
  /** A jq filter, such as `map(.amount) | add`. */
  jq?: string;
  /** `120-180` or `120-`, from 1: of the text, or of the string that `jq` chose. */
  lines?: string;
  /** A regular expression. Matches come with their line number or JSON path. */
  grep?: string;
  /** The lines on each side of a match. */
  context?: number;
  /** With `grep`: only the number of matches, or only the text that matches. */
  output?: "count" | "matches";
  /** Words. The records, lines or passages that match best come first. */
  search?: string;
  /** A map of JSON, this deep. */
  maxDepth?: number;
  /** The most items, lines, matches or keys. */
  limit?: number;
  /** Where a page starts, from 0. */
  offset?: number;
}

export interface ToolDefinition {
  name: string;
  description: string;
  inputSchema: { type: "object"; properties: Record<string, object>; required: string[] };
}

/** The tool `freeboard_read`, which views tell the model to call. `Capper.answer` runs it. */
export function readTool(): ToolDefinition {
  const { name, description, inputSchema } = JSON.parse(native().library.readTool()) as ToolDefinition;
  return { name, description, inputSchema };
}

/** Keeps tool results within a budget: stores a large one whole, and gives a short view of it. */
export class Capper {
  readonly #native: NativeCapper;

  constructor(options: CapperOptions = {}) {
    try {
      this.#native = new (native().library.Capper)(optionsJson(options));
    } catch (error) {
      rethrow(error);
    }
  }

  /** `result` is text, bytes, or any value that can be JSON. */
  async cap(tool: string, result: unknown): Promise<View> {
    const content = toContent(result);
    // For most results, the trip to another thread would take longer than all the rest.
    const isSmall = typeof content === "string" && this.#native.fits(tool, content);
    const view = isSmall ? null : await this.#native.cap(tool, toBytes(content)).catch(rethrow);
    if (!view) return { text: toText(content), handle: null, isCapped: false };
    return { text: view.text, handle: view.handle ?? null, isCapped: true };
  }

  /** The answer is within the same budget as a view, and says how to go on if there is more. */
  async read(handle: string, query: Query = {}): Promise<string> {
    return this.#native.read(JSON.stringify({ ...snakeCase(query), handle })).catch(rethrow);
  }

  /** The stored bytes, whatever their size. */
  async readRaw(handle: string): Promise<Uint8Array> {
    return this.#native.readRaw(handle).catch(rethrow);
  }

  /**
   * The result of the model's call of `freeboard_read`, from its arguments as JSON text or as a value. A mistake in
   * them is no error here: the result tells the model how to mend it.
   */
  async answer(callArguments: unknown): Promise<string> {
    try {
      return await this.#native.read(toText(toContent(callArguments))).catch(rethrow);
    } catch (error) {
      if (error instanceof ReadError) return error.message;
      throw error;
    }
  }
}
