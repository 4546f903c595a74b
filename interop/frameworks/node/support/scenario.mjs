// The run that every integration has to get through, and what must hold after it.
import assert from "node:assert/strict";

import { newStore, ORDERS, PNG, prose, SUM } from "./data.mjs";

export const WINDOW = 16_000;
export const STEPS = 60;
export const SYSTEM = "You keep the ship's books.";
export const TASK = "Read the pages, then add up the orders.";

export const page = (n) => prose(n, 500);

export const TOOLS = {
  list_orders: { schema: { type: "object", properties: {} }, run: () => ORDERS },
  read_page: { schema: { type: "object", properties: { n: { type: "integer" } } }, run: ({ n }) => page(n) },
};

export const call = (name, input = {}) => ({ name, arguments: input });

export const SUM_PLAN = [
  { text: "Listing.", calls: [call("list_orders")] },
  { text: "Adding.", calls: [call("freeboard_read", { handle: "$HANDLE", jq: "map(.amount) | add" })] },
  { text: "The sum is $RESULT" },
];
export const ANSWER = `The sum is ${SUM}`;

/** The model's own words fill the window too, so stubs are not enough and turns have to go. */
export function plan(steps) {
  const reading = Array.from({ length: steps - SUM_PLAN.length }, (_, n) => ({
    text: prose(1000 + n, 250),
    calls:
      n % 10 === 0
        ? [call("read_page", { n }), call("read_page", { n: 100 + n })]
        : [call("read_page", { n })],
  }));
  return [...reading, ...SUM_PLAN];
}

/** Options that note what the integration reports. */
export function watchedOptions(options = {}) {
  const reports = [];
  const errors = [];
  const watch = { onFit: (report) => reports.push(report), onError: (error) => errors.push(error) };
  return {
    reports,
    errors,
    options: { store: newStore(), window: WINDOW, maxTokens: 2000, ...watch, ...options },
  };
}

export function assertLongRun({ answer, record, reports, errors }) {
  assert.deepEqual(errors, []);
  assert.equal(answer.trim(), ANSWER);
  assert.equal(record.accepted.length, STEPS);
  assert.equal(record.overflows, 0);
  assert.ok(
    Math.max(...record.accepted.map(({ tokens }) => tokens)) > WINDOW / 2,
    "the window was never used",
  );
  assert.ok(reports.some(({ stubs }) => stubs > 0) && reports.at(-1).turns > 0, "there was no deep cut");
  assert.ok(reports.filter(({ isNew }) => isNew).length < STEPS / 3, "cuts are not repeated");
  for (const { body } of record.accepted) {
    for (const kept of [SYSTEM, TASK, PNG, '"freeboard_read"'])
      assert.ok(body.includes(kept), `${kept} is gone`);
  }
}

/** Each Anthropic request has the marker of the system prompt and the one that moves, and signed thinking. */
export function assertMarkersAndThinking(record) {
  for (const [step, { body }] of record.accepted.entries()) {
    const { system, messages } = JSON.parse(body);
    assert.ok(
      system[0].cache_control && messages.at(-1).content.at(-1).cache_control,
      `step ${step} lost a marker`,
    );
  }
  const thinking = record.accepted.filter(({ body }) => body.includes('"signature"'));
  assert.ok(thinking.length > STEPS / 2, `only ${thinking.length} requests have thinking`);
}

/** What is said of a provider that has half the window that the integration was told. */
export const TOO_LARGE = {
  steps: 14,
  window: 12_000,
  provider: { window: 6000, overflows_inside_streams: true },
};

export function assertRecovered({ answer, record, reports, errors }) {
  assert.deepEqual(errors, []);
  assert.equal(answer.trim(), ANSWER);
  assert.ok(record.overflows >= 1 && record.overflows <= 3, `${record.overflows} overflows`);
  assert.equal(reports.length, TOO_LARGE.steps + record.overflows);
}

/** The provider counts three times as many tokens, which only its usage can tell. */
export const MISCOUNTED = { steps: 12, window: 12_000, provider: { window: 12_000, token_ratio: 3 } };

export function assertCalibrated({ answer, record, errors }) {
  assert.deepEqual(errors, []);
  assert.equal(answer.trim(), ANSWER);
  assert.equal(record.overflows, 0);
  assert.match(record.accepted.at(-3).body, /\[freeboard\]/);
}
