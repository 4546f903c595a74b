// Times the npm package, and prints the medians as JSON.
//
//   node bench/bindings_node.mjs FOLDER     where FOLDER has `freeboard` in its node_modules
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const PROCESSES = 9;
const SMALL_RESULTS = 100_000;
const TURNS = 165;
const WINDOW = 100_000;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function milliseconds(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** A call and its result, of about 900 tokens. */
function turn(n) {
  const line = (_, row) =>
    `${n}.${row} the worker read block ${(n * 7919 + row * 104_729) % 100_003} and found it in order`;
  const call = {
    id: `call_${n}`,
    type: "function",
    function: { name: "read_log", arguments: `{"page":${n}}` },
  };
  return [
    { role: "assistant", content: `Reading page ${n}.`, tool_calls: [call] },
    { role: "tool", tool_call_id: call.id, content: Array.from({ length: 55 }, line).join("\n") },
  ];
}

function request(turns) {
  const history = Array.from({ length: turns }, (_, n) => turn(n)).flat();
  return { model: "gpt-4o", messages: [{ role: "user", content: "Find the fault." }, ...history] };
}

/** In a new process with a new store, so that nothing is loaded or remembered. */
async function measure(entry, store) {
  let freeboard, capper;
  const times = { import_ms: await milliseconds(async () => (freeboard = await import(entry))) };
  times.first_use_ms = await milliseconds(() =>
    (capper = new freeboard.Capper({ store })).cap("ping", "pong"),
  );

  const result = { id: 7, status: "shipped", items: ["rope", "sail"], note: "Left at the harbour office." };
  const all = await milliseconds(async () => {
    for (let n = 0; n < SMALL_RESULTS; n++) await capper.cap("get_order", result);
  });
  times.small_result_us = (all * 1000) / SMALL_RESULTS;

  const fitter = new freeboard.Fitter({ store, window: WINDOW });
  const [first, next] = [request(TURNS), request(TURNS + 1)];
  times.fit_first_ms = await milliseconds(() => fitter.fit(first));
  times.fit_next_turn_ms = await milliseconds(() => fitter.fit(next));
  times.fit_tokens = (
    await new freeboard.Fitter({ store, window: 10 * WINDOW, model: "gpt-4o-mini" }).fit(first)
  ).report.tokens;
  return times;
}

function measureInChild(folder) {
  const store = mkdtempSync(join(tmpdir(), "freeboard-bench-"));
  try {
    return JSON.parse(
      execFileSync(process.execPath, [fileURLToPath(import.meta.url), folder, join(store, "store")], {
        encoding: "utf8",
      }),
    );
  } finally {
    rmSync(store, { recursive: true });
  }
}

const [folder = ".", store] = process.argv.slice(2);
if (store) {
  const entry = createRequire(resolve(folder, "index.js")).resolve("freeboard");
  console.log(JSON.stringify(await measure(pathToFileURL(entry).href, store)));
} else {
  const runs = Array.from({ length: PROCESSES }, () => measureInChild(folder));
  const medians = Object.keys(runs[0]).map((key) => [
    key,
    Number(median(runs.map((run) => run[key])).toFixed(2)),
  ]);
  console.log(JSON.stringify({ node: process.version, ...Object.fromEntries(medians) }));
}
