// Random choices that follow from a seed, which Math.random's do not.
import { createHash } from "node:crypto";

export class SeededRandom {
  #bytes;
  #used = 0;

  /** @param {string} seed */
  constructor(seed) {
    this.#bytes = createHash("sha512").update(seed).digest();
  }

  /**
   * @param {number} min
   * @param {number} max
   */
  between(min, max) {
    if (this.#used === this.#bytes.length) {
      this.#bytes = createHash("sha512").update(this.#bytes).digest();
      this.#used = 0;
    }
    this.#used += 4;
    return min + (this.#bytes.readUInt32LE(this.#used - 4) % (max - min + 1));
  }

  /** @param {number} percent */
  chance(percent) {
    return this.between(1, 100) <= percent;
  }

  /**
   * @template T
   * @param {T[]} choices
   */
  pick(choices) {
    return choices[this.between(0, choices.length - 1)];
  }

  /**
   * @template T
   * @param {number} min
   * @param {number} max
   * @param {() => T} make
   */
  several(min, max, make) {
    return Array.from({ length: this.between(min, max) }, make);
  }
}
