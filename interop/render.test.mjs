// `freeboard render` beside prompt-tsx. RENDER_SEED and RENDER_CASES choose other random trees, or more.
import assert from "node:assert/strict";
import { before, describe, it } from "node:test";
import { isDeepStrictEqual } from "node:util";

import { FEATURES, without } from "./prompt-tsx/features.mjs";
import { renderOurs } from "./prompt-tsx/ours.mjs";
import { renderTheirs } from "./prompt-tsx/theirs.mjs";
import { randomCase } from "./prompt-tsx/trees.mjs";

const { RENDER_SEED = "1", RENDER_CASES = "5000" } = process.env;
const MIN_OCCURRENCES = 20;
const REFUSED = { ok: false, error: "budget_exceeded" };

/** Less the wording of an error and the list of what was dropped, which prompt-tsx does not have. */
function shared({ ok, error, tokenCount, messages, hints = {} }) {
  return ok ? { ok, tokenCount, messages, hints } : { ok, error };
}

const isSendable = (answer) => answer.ok && answer.messages.some(({ role }) => role !== "system");

async function renderBoth(cases) {
  const renders = [];
  for (const [index, ours] of renderOurs(cases).entries()) {
    renders.push({ given: cases[index], ours, theirs: await renderTheirs(cases[index]) });
  }
  return renders;
}

describe("on random trees", () => {
  let renders;
  before(async () => {
    const cases = Array.from({ length: Number(RENDER_CASES) }, (_, n) => randomCase(`${RENDER_SEED} ${n}`));
    renders = await renderBoth(cases);
  });

  async function assertOccursOften(predicate) {
    let times = 0;
    for (const render of renders) {
      if (await predicate(render)) times++;
      if (times === MIN_OCCURRENCES) return;
    }
    assert.fail(`only ${times} of ${renders.length} cases do`);
  }

  it("gives the messages, the count and the token budgets that prompt-tsx gives", () => {
    const expected = ({ theirs }) => (isSendable(theirs) ? shared(theirs) : REFUSED);
    const size = ({ given }) => JSON.stringify(given).length;
    const differing = renders.filter((render) => !isDeepStrictEqual(shared(render.ours), expected(render)));
    const [smallest] = differing.sort((a, b) => size(a) - size(b));
    if (smallest) console.error(`${differing.length} differ, such as ${JSON.stringify(smallest.given)}`);
    assert.deepEqual(smallest && shared(smallest.ours), smallest && expected(smallest));
  });

  for (const [feature, removal] of Object.entries(FEATURES)) {
    it(`meets cases whose answer depends on ${feature}`, () =>
      assertOccursOften(
        async ({ given, theirs }) =>
          isSendable(theirs) && !isDeepStrictEqual(theirs, await renderTheirs(without(given, removal))),
      ));
  }

  for (const tokenizer of ["chars", "words", "o200k"]) {
    for (const reason of ["window", "limit", "link", "shortened"]) {
      it(`meets cases that drop something for the reason "${reason}", counted in ${tokenizer}`, () =>
        assertOccursOften(
          ({ given, ours }) =>
            given.tokenizer === tokenizer && ours.dropped?.some((it) => it.reason === reason),
        ));
    }
  }

  it("meets cases in which an expandable grows", () =>
    assertOccursOften(({ theirs }) =>
      Object.values(theirs.hints ?? {}).some(([first, second]) => second > first),
    ));

  it("meets cases in which pruning is stuck at a cache breakpoint", () =>
    assertOccursOften(({ ours, theirs }) => !theirs.ok && /cache breakpoint/.test(ours.message)));
});

describe("on purpose unlike prompt-tsx", () => {
  const message = (type, text, more) => ({ type, children: [text], ...more });
  const call = (id, more) => ({ id, name: "sound", arguments: '{"at":"the harbour mouth"}', ...more });
  const question = message("user", "How deep?");
  const contents = ({ messages }) => messages.map(({ content }) => content);

  const renderOne = async (given) => (await renderBoth([given]))[0];

  /** From nothing to more than the tree needs. */
  async function atEveryBudget(tree) {
    const renders = await renderBoth(Array.from({ length: 300 }, (_, budget) => ({ budget, tree })));
    assert.deepEqual(renders.at(-1).ours.dropped, []);
    return renders;
  }

  it("fails where prompt-tsx succeeds with no message, or with a system message alone", async () => {
    const renders = await atEveryBudget([
      message("system", "Be brief.", { priority: 2 }),
      { ...question, priority: 1 },
    ]);
    const unsendable = renders.filter(({ theirs }) => theirs.ok && !isSendable(theirs));
    assert.deepEqual(new Set(unsendable.map(({ theirs }) => theirs.messages.length)), new Set([0, 1]));
    for (const { ours, theirs } of renders) {
      assert.deepEqual(shared(ours), isSendable(theirs) ? shared(theirs) : REFUSED);
    }
  });

  it("keeps what is pinned, or fails with the sizes", async () => {
    const history = [1, 2, 3].map((priority) => message("user", `Sounding ${priority}`, { priority }));
    const renders = await atEveryBudget([...history, { ...question, priority: 0, pin: true }]);
    assert.ok(renders.some(({ theirs }) => isSendable(theirs) && !contents(theirs).includes("How deep?")));
    const needed = 3 + "How deep?".length;
    for (const { given, ours } of renders) {
      if (given.budget >= needed) assert.equal(contents(ours).at(-1), "How deep?");
      else assert.match(ours.message, new RegExp(`\\b${needed} tokens.*\\b${given.budget}\\b`));
    }
  });

  function isPaired({ messages = [] }) {
    const results = messages.flatMap(({ toolCallId }) => toolCallId ?? []);
    return isDeepStrictEqual(
      results,
      messages.flatMap(({ toolCalls }) => toolCalls ?? []),
    );
  }

  for (const [loser, priority] of Object.entries({ call: 0, result: 2 })) {
    it(`drops both halves of an unlinked tool call when the ${loser} goes first`, async () => {
      const renders = await atEveryBudget([
        question,
        { type: "assistant", priority, toolCalls: [call("a")] },
        message("tool", "Five fathoms.", { toolCallId: "a", priority: 1 }),
      ]);
      assert.ok(!renders.every(({ theirs }) => isPaired(theirs)));
      assert.ok(renders.every(({ ours }) => isPaired(ours)));
      assert.ok(renders.some(({ ours }) => ours.dropped?.some(({ reason }) => reason === "pair")));
    });
  }

  it("keeps a blank tool result", async () => {
    const tree = [
      question,
      { type: "assistant", toolCalls: [call("a")] },
      message("tool", "", { toolCallId: "a" }),
    ];
    const { ours, theirs } = await renderOne({ budget: 100, tree });
    assert.ok(!isPaired(theirs));
    assert.deepEqual(ours.messages, [...theirs.messages, { role: "tool", content: "", toolCallId: "a" }]);
  });

  it("refuses a tool call that has no result", async () => {
    const tree = [question, { type: "assistant", toolCalls: [call("a")] }];
    const { ours, theirs } = await renderOne({ budget: 100, tree });
    assert.ok(isSendable(theirs));
    assert.deepEqual([ours.error, ours.path], ["invalid", "tree[1]"]);
  });

  /** For messages that are left with text alone. */
  const trueCount = (answer) => contents(answer).reduce((sum, text) => sum + 3 + text.length, 0);

  it("counts a message again when it has lost a linked call", async () => {
    const result = message("tool", "Five fathoms.", { toolCallId: "a" });
    const tree = [
      question,
      message("assistant", "Sounding.", { toolCalls: [call("a", { keepWith: "a" })] }),
      { type: "keepWith", key: "a", priority: 0, children: [result] },
    ];
    const { ours, theirs } = await renderOne({ budget: 60, tree });
    assert.deepEqual(ours.messages, theirs.messages);
    assert.equal(ours.tokenCount, trueCount(ours));
    assert.ok(theirs.tokenCount > trueCount(theirs));
  });

  it("does not count a blank message, which is not sent", async () => {
    const { ours, theirs } = await renderOne({ budget: 100, tree: [question, message("user", "  ")] });
    assert.deepEqual(ours.messages, theirs.messages);
    assert.equal(ours.tokenCount, trueCount(ours));
    assert.ok(theirs.tokenCount > trueCount(theirs));
  });

  it("stops as soon as it fits, where prompt-tsx goes by an estimate", async () => {
    // Without the part between them, two words become one.
    const between = { type: "image", url: "data:image/png;base64,", tokens: 1, priority: 0 };
    const tree = [
      { type: "user", children: ["ebb", between, "flood", { type: "text", text: "tide", priority: 1 }] },
    ];
    const { ours, theirs } = await renderOne({ budget: 2, tokenizer: "words", overhead: 0, tree });
    assert.deepEqual([contents(ours), contents(theirs)], [["ebbflood\ntide"], ["ebbflood"]]);
  });

  const cache = { type: "cache" };

  it("moves a breakpoint whose message is blank to the message before", async () => {
    const { ours, theirs } = await renderOne({ budget: 100, tree: [question, message("user", cache)] });
    assert.deepEqual(theirs.messages.at(-1), { role: "user", content: "", cache: true });
    assert.deepEqual(ours.messages, [{ role: "user", content: "How deep?", cache: true }]);
  });

  it("prunes past a breakpoint that went with a chunk", async () => {
    const cached = { type: "chunk", priority: 0, children: [{ type: "user", children: ["Cached.", cache] }] };
    const tree = [
      message("user", "An old question.", { priority: 0 }),
      { type: "group", priority: 1, children: [cached, question] },
    ];
    const { ours, theirs } = await renderOne({ budget: 20, tree });
    assert.deepEqual([contents(ours), contents(theirs)], [["How deep?"], ["An old question."]]);
  });

  const history = [1, 2, 3].map((priority) => message("user", "x".repeat(47), { priority }));
  const tools = [{ name: "sound", description: "Measures the depth", schema: { type: "object" } }];

  for (const [what, more] of Object.entries({ "the reply": { reply: 100 }, "tool definitions": { tools } })) {
    it(`reserves tokens for ${what}`, async () => {
      const { ours, theirs } = await renderOne({ budget: 200, tree: history, ...more });
      assert.equal(theirs.messages.length, 3);
      assert.ok(ours.messages.length < 3);
      assert.ok(ours.tokenCount + (more.reply ?? 0) <= 200);
    });
  }

  it("shows an alternative in place of what was pruned, which if-empty does not", async () => {
    const [whole, stub] = ["x".repeat(200), "(left out)"].map((text) => ({ type: "text", text }));
    const asking = (part) => ({
      budget: 50,
      tree: [{ type: "user", children: ["Log:", { ...part, priority: 0 }] }],
    });
    const { ours, theirs } = await renderOne(asking({ type: "ifEmpty", alt: stub, children: [whole] }));
    assert.deepEqual([contents(ours), contents(theirs)], [["Log:"], ["Log:"]]);
    const [withFirst] = renderOurs([asking({ type: "first", children: [whole, stub] })]);
    assert.deepEqual(contents(withFirst), ["Log:\n(left out)"]);
  });
});
