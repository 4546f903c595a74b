import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const ORDERS = Array.from({ length: 1000 }, (_, id) => ({
  id,
  customer: `c${id % 97}`,
  amount: (id * 37) % 1009,
}));
export const SUM = ORDERS.reduce((sum, order) => sum + order.amount, 0);

/** One pixel. */
export const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

const WORDS = "ship cargo deck water line harbour weight room tide rope sail crew port hold wave".split(" ");

/** About as many tokens as `words`, and different for each `seed`. */
export function prose(seed, words) {
  const word = (_, index) => WORDS[(index * index + seed) % WORDS.length] + (index % 16 === 15 ? ".\n" : " ");
  return `Part ${seed}: ${Array.from({ length: words }, word).join("")}end`;
}

/** So that no test finds the cuts and limits of another. */
export const newStore = () => join(mkdtempSync(join(tmpdir(), "store-")), "store");

/** A Chat Completions request with `turns` calls, whose results have about `words` tokens each. */
export function chatRequest(turns, words, model = "gpt-4o") {
  const turn = (_, n) => [
    {
      role: "assistant",
      content: prose(-n, 0),
      tool_calls: [
        { id: `call_${n}`, type: "function", function: { name: "read_page", arguments: `{"n":${n}}` } },
      ],
    },
    { role: "tool", tool_call_id: `call_${n}`, content: prose(n, words) },
  ];
  return {
    model,
    messages: [{ role: "user", content: "Read it all." }, ...Array.from({ length: turns }, turn).flat()],
  };
}
