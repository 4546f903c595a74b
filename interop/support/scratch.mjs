// A workspace, a home and a store that are the test's own.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { PYTHON, interopPath } from "./programs.mjs";

/** @typedef {{ workspace: string, env: Record<string, string> }} Scratch */

/** @type {string[]} */
const roots = [];
process.on("exit", () => {
  for (const root of roots) rmSync(root, { recursive: true, force: true, maxRetries: 3 });
});

/** @returns {Scratch} Removed when the process exits. */
export function makeScratch() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "freeboard-")));
  roots.push(root);
  const workspace = join(root, "workspace");
  const home = join(root, "home");
  mkdirSync(workspace);
  mkdirSync(home);
  return { workspace, env: { HOME: home, FREEBOARD_STORE: join(root, "store") } };
}

/** @returns {Scratch} Its workspace has the files of inputs.py. */
export function makeScratchWithInputs() {
  const scratch = makeScratch();
  execFileSync(PYTHON, [interopPath("support/inputs.py"), scratch.workspace]);
  return scratch;
}
