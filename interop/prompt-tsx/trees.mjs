// Random cases with all that both renderers have. They keep clear of the deliberate differences: no message is
// blank at first, each call is linked to its result, a cache breakpoint follows text and cannot go with what is
// around it, and a limit inside a message holds no expandable.
import { SeededRandom } from "./random.mjs";

/** @import { Case, Element, Node } from "./format.mjs" */

const WORDS = [
  ..."ebb flood a the mooring lines, held; 42 3.14 src/tide.rs Zürich 港口 🚢".split(" "),
  "<|endoftext|>",
];
const GAPS = [" ", " ", " ", " ", "  ", "\n", "\n\n", ", "];
/** About how many tokens a word and its gap take. */
const WORD_COSTS = { chars: 6, words: 1, o200k: 2 };

/**
 * @param {string} seed
 * @returns {Case}
 */
export function randomCase(seed) {
  const random = new SeededRandom(seed);
  const [tokenizer, wordCost] = random.pick(Object.entries(WORD_COSTS));
  const tree = new TreeGenerator(random, wordCost).prompt();
  return { budget: random.between(0, 250 * wordCost), tokenizer, overhead: random.pick([0, 3, 3, 7]), tree };
}

class TreeGenerator {
  #random;
  #wordCost;
  #names = 0;

  /**
   * @param {SeededRandom} random
   * @param {number} wordCost
   */
  constructor(random, wordCost) {
    this.#random = random;
    this.#wordCost = wordCost;
  }

  prompt() {
    return this.#random.several(1, 6, () => this.#section(2, true));
  }

  /**
   * One or more messages.
   * @param {number} depth
   * @param {boolean} mayCache
   * @returns {Element}
   */
  #section(depth, mayCache) {
    if (this.#random.chance(12)) return this.#toolTurn();
    if (depth === 0 || this.#random.chance(70)) return this.#message(mayCache);
    const container = this.#container(60, () => this.#message(false));
    const isRemovedWhole = container.type === "chunk" || container.type === "keepWith";
    const children = this.#random.several(0, 3, () => this.#section(depth - 1, mayCache && !isRemovedWhole));
    return { ...container, children };
  }

  /**
   * @param {boolean} mayCache
   * @returns {Element}
   */
  #message(mayCache) {
    const children = this.#content();
    if (mayCache && this.#random.chance(6)) children.push({ type: "cache" }, ...this.#parts(2, true));
    return this.#withOptions({ type: this.#random.pick(["system", "user", "user", "assistant"]), children });
  }

  /** @returns {Element} */
  #toolTurn() {
    const key = this.#name("turn");
    const call = () => ({
      id: this.#name("call"),
      name: "sound",
      arguments: JSON.stringify([this.#text(3)]),
    });
    /** @type {(call: { id: string }) => Element} */
    const result = ({ id }) => this.#withOptions({ type: "tool", toolCallId: id, children: this.#content() });
    /** @type {(message: Element) => Element} */
    const linked = (message) => this.#withOptions({ type: "keepWith", key, children: [message] });

    if (this.#random.chance(50)) {
      const toolCalls = this.#random.several(1, 3, call);
      const asking = { type: "assistant", toolCalls, children: this.#parts(1, true) };
      const messages = [this.#withOptions(asking), ...toolCalls.map(result)];
      return this.#withOptions({ type: "group", children: messages.map(linked) });
    }
    // A link on the call itself works one way only, so the result has to go first.
    const only = { ...call(), keepWith: key };
    const answering = {
      type: "keepWith",
      key,
      priority: this.#random.between(0, 4),
      children: [result(only)],
    };
    const asking = { type: "assistant", priority: 5, toolCalls: [only] };
    return this.#withOptions({ type: "group", children: [asking, answering] });
  }

  /** Never blank. */
  #content() {
    const parts = this.#parts(2, true);
    const text = this.#text(6);
    const nonBlank = this.#random.chance(50) ? text : this.#withOptions({ type: "text", text });
    parts.splice(this.#random.between(0, parts.length), 0, nonBlank);
    return parts;
  }

  /**
   * @param {number} depth
   * @param {boolean} mayExpand
   * @returns {Node[]}
   */
  #parts(depth, mayExpand) {
    return this.#random.several(0, 3, () => {
      if (depth === 0 || this.#random.chance(60)) return this.#leaf(mayExpand);
      const container = this.#container(20, () => this.#leaf(mayExpand));
      return { ...container, children: this.#parts(depth - 1, mayExpand && container.type !== "limit") };
    });
  }

  /**
   * Without its children.
   * @param {number} maxWords
   * @param {() => Node} makeAlternative
   */
  #container(maxWords, makeAlternative) {
    /** @type {(() => Element)[]} */
    const kinds = [
      () => ({ type: "group" }),
      () => ({ type: "chunk" }),
      () => ({ type: "list", descending: this.#random.chance(50) }),
      () => ({ type: "limit", max: this.#tokens(maxWords) }),
      () => ({ type: "keepWith", key: this.#random.pick(["port", "starboard"]) }),
      () => ({ type: "ifEmpty", alt: makeAlternative() }),
    ];
    return this.#withOptions(this.#random.pick(kinds)());
  }

  /**
   * @param {boolean} mayExpand
   * @returns {Node}
   */
  #leaf(mayExpand) {
    if (mayExpand && this.#random.chance(5)) {
      const unit = this.#random.pick(["wave ", "x y "]);
      return this.#withOptions({ type: "expandable", unit, label: this.#name("sea") });
    }
    if (this.#random.chance(25))
      return this.#random.chance(15) ? this.#random.pick(["", " ", "\n"]) : this.#text(6);
    if (this.#random.chance(30)) return this.#withOptions({ type: "text", text: this.#text(8) });
    /** @type {(() => Element)[]} */
    const kinds = [
      () => ({ type: "text", text: this.#text(30), breakOnWhitespace: true }),
      () => ({ type: "text", text: this.#text(30), breakOn: this.#random.pick([" ", "\n", ", ", "\n\n"]) }),
      () => ({ type: "image", url: "data:image/png;base64,", tokens: this.#tokens(10) }),
      () => ({ type: "document", data: "", tokens: this.#tokens(10) }),
      () => ({ type: "opaque", tokens: this.#tokens(10) }),
      () => ({ type: "br" }),
    ];
    return this.#withOptions(this.#random.pick(kinds)());
  }

  /**
   * Priorities are few, so that ties are common.
   * @param {Element} node
   */
  #withOptions(node) {
    const random = this.#random;
    if (random.chance(65)) node.priority = random.pick([-1, 0, 1, 1, 2, 2, 2.5, 3]);
    if (random.chance(15)) node.passPriority = true;
    if (random.chance(15)) node.flexBasis = random.pick([0.5, 2, 3]);
    if (random.chance(20)) {
      node.flexGrow = random.between(0, 2);
      if (random.chance(50))
        node.flexReserve = random.chance(50) ? this.#tokens(15) : `/${random.between(2, 5)}`;
    }
    return node;
  }

  /** @param {number} maxWords */
  #text(maxWords) {
    const text = this.#random
      .several(1, maxWords, () => this.#random.pick(WORDS) + this.#random.pick(GAPS))
      .join("");
    return this.#random.chance(70) ? text.trimEnd() : text;
  }

  /** @param {number} maxWords */
  #tokens(maxWords) {
    return this.#random.between(0, maxWords * this.#wordCost);
  }

  /** @param {string} stem */
  #name(stem) {
    return `${stem}-${this.#names++}`;
  }
}
