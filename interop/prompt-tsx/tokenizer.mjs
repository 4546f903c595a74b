// What a case's tokenizer and overhead mean, as the tokenizer that prompt-tsx asks for.
import { OutputMode, Raw } from "@vscode/prompt-tsx";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";

const PartKind = Raw.ChatCompletionContentPartKind;
const SPECIAL_TOKENS_ARE_TEXT = { disallowedSpecial: new Set() };

/** @type {Record<string, (text: string) => number>} */
const COUNTERS = {
  chars: (text) => Array.from(text).length,
  words: (text) => text.split(/\s/).filter(Boolean).length,
  o200k: (text) => countTokens(text, SPECIAL_TOKENS_ARE_TEXT),
};

export class CaseTokenizer {
  /** @readonly */
  mode = OutputMode.Raw;
  /** @type {number[]} */
  #tokenCounts = [];
  #overhead;

  /** @param {import("./format.mjs").Case} renderCase */
  constructor({ tokenizer = "chars", overhead = 3 }) {
    this.count = COUNTERS[tokenizer];
    if (!this.count) throw new Error(`there is no tokenizer ${tokenizer}`);
    this.#overhead = overhead;
  }

  /**
   * Content for an image, a document or an opaque part, by which its stated token count is found again.
   * @param {number} tokens
   */
  placeholder(tokens) {
    return String(this.#tokenCounts.push(tokens) - 1);
  }

  /** @param {Raw.ChatCompletionContentPart} part */
  tokenLength(part) {
    switch (part.type) {
      case PartKind.Text:
        return this.count(part.text);
      case PartKind.Image:
        return this.#tokenCounts[Number(part.imageUrl.url)];
      case PartKind.Document:
        return this.#tokenCounts[Number(part.documentData.data)];
      case PartKind.Opaque:
        return this.#tokenCounts[Number(part.value)];
      case PartKind.CacheBreakpoint:
        return 0;
    }
  }

  /** @param {Raw.ChatMessage} message */
  countMessageTokens(message) {
    const calls = "toolCalls" in message ? (message.toolCalls ?? []) : [];
    return [
      ...message.content.map((part) => this.tokenLength(part)),
      ...calls.flatMap((call) => [call.function.name, call.function.arguments].map(this.count)),
    ].reduce((sum, tokens) => sum + tokens, this.#overhead);
  }
}
