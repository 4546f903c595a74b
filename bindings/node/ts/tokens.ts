import { native, rethrow } from "./native.js";

/** `tokenizer` is `o200k`, `cl100k`, or the path of a `tokenizer.json`. */
export async function countTokens(text: string, tokenizer = "o200k"): Promise<number> {
  return native().library.countTokens(text, tokenizer).catch(rethrow);
}
