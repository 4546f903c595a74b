// freeboard's answers to cases.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";

import { behindFreeboard } from "../support/programs.mjs";
import { makeScratch } from "../support/scratch.mjs";

const [FREEBOARD] = behindFreeboard([]);
const { env } = makeScratch();

/**
 * @param {import("./format.mjs").Case[]} cases
 * @returns {import("./format.mjs").Answer[]}
 */
export function renderOurs(cases) {
  const input = cases.map((renderCase) => `${JSON.stringify(renderCase)}\n`).join("");
  const run = spawnSync(FREEBOARD, ["render"], { input, env, encoding: "utf8", maxBuffer: Infinity });
  assert.ifError(run.error);
  const lines = run.stdout.split("\n").slice(0, -1);
  assert.equal(lines.length, cases.length, `${lines.length} answers to ${cases.length} cases. ${run.stderr}`);
  return lines.map((line) => JSON.parse(line));
}
