// A case's nodes as the pieces that a TSX compiler would make.
import * as tsx from "@vscode/prompt-tsx";

/** @import { Call, Element, Node } from "./format.mjs" */
/** @typedef {[element: unknown, props?: object, children?: Node[]]} Recipe */

export class Translation {
  /** @type {Record<string, number[]>} The token budget that each expandable was offered, by label. */
  hints = {};
  /** @type {Map<string, tsx.KeepWithCtor>} */
  #links = new Map();
  #tokenizer;

  /** @param {import("./tokenizer.mjs").CaseTokenizer} tokenizer */
  constructor(tokenizer) {
    this.#tokenizer = tokenizer;
  }

  /**
   * @param {Node} node
   * @returns {unknown}
   */
  piece(node) {
    if (typeof node === "string") return node;
    const { priority, passPriority, flexGrow, flexBasis, flexReserve } = node;
    // A priority that is there but undefined would hide the one that a line break inherits.
    const options = Object.entries({ priority, passPriority, flexGrow, flexBasis, flexReserve });
    const definedOptions = Object.fromEntries(options.filter(([, value]) => value !== undefined));
    const [ctor, props, children = node.children ?? []] = this.#recipe(node);
    return {
      ctor,
      props: { ...definedOptions, ...props },
      children: children.map((child) => this.piece(child)),
    };
  }

  /**
   * @param {Element} node
   * @returns {Recipe}
   */
  #recipe(node) {
    switch (node.type) {
      case "system":
        return [tsx.SystemMessage];
      case "user":
        return [tsx.UserMessage];
      case "assistant":
        return [tsx.AssistantMessage, { toolCalls: node.toolCalls?.map((call) => this.#call(call)) }];
      case "tool":
        return [tsx.ToolMessage, { toolCallId: node.toolCallId }];
      case "text":
        // With the package's own breakOnWhitespace, siblings share one regex and its position.
        return [tsx.TextChunk, { breakOn: node.breakOnWhitespace ? /\s+/g : node.breakOn }, [node.text]];
      case "group":
        return [tsx.LogicalWrapper];
      case "chunk":
        return [tsx.Chunk];
      case "list":
        return [tsx.PrioritizedList, { descending: node.descending }];
      case "limit":
        return [tsx.TokenLimit, { max: node.max }];
      case "keepWith":
        return [this.#link(node.key)];
      case "ifEmpty":
        return [tsx.IfEmpty, { alt: this.piece(node.alt ?? "") }];
      case "expandable":
        return [tsx.Expandable, { value: this.#filler(node) }];
      case "image":
        return [tsx.Image, { src: this.#tokenizer.placeholder(node.tokens) }];
      case "document":
        return [
          tsx.Document,
          { data: this.#tokenizer.placeholder(node.tokens), mediaType: "application/pdf" },
        ];
      case "opaque":
        return ["opaque", { value: this.#tokenizer.placeholder(node.tokens), tokenUsage: node.tokens }];
      case "br":
        return ["br"];
      case "cache":
        return ["cacheBreakpoint"];
      default:
        throw new Error(`prompt-tsx has no ${node.type}`);
    }
  }

  /** @param {Call} call */
  #call({ id, keepWith, ...invocation }) {
    return { id, type: "function", function: invocation, keepWith: keepWith && this.#link(keepWith) };
  }

  /** @param {string} key */
  #link(key) {
    if (!this.#links.has(key)) this.#links.set(key, tsx.useKeepWith());
    return this.#links.get(key);
  }

  /** @param {Element} expandable */
  #filler({ unit, label = "expandable" }) {
    return (/** @type {tsx.PromptSizing} */ { tokenBudget }) => {
      this.hints[label] = [...(this.hints[label] ?? []), tokenBudget];
      return unit.repeat(Math.max(tokenBudget, 0) / this.#tokenizer.count(unit));
    };
  }
}
