// The examples of the manual: each compiles against the shipped declarations, and prints what its comment says.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { promisify } from "node:util";

import { newStore, ORDERS } from "./support/data.mjs";
import { API_KEY, provider } from "./support/mock.mjs";
import { SUM_PLAN, WINDOW } from "./support/scenario.mjs";

const run = promisify(execFile);
const manual = readFileSync(join(process.env.REPOSITORY, "docs/typescript.md"), "utf8");
const examples = Array.from(manual.matchAll(/^```ts\n(.*?)^```$/gms), ([, source]) => source);
assert.equal(
  examples.length,
  manual.match(/^```/gm).length / 2,
  "the manual has an example that is not TypeScript",
);

const folder = join(import.meta.dirname, "consumer");
writeFileSync(join(folder, "shop.ts"), `export const listOrders = async () => ${JSON.stringify(ORDERS)};`);

for (const [index, source] of examples.entries()) {
  const file = join(folder, `example-${index}.ts`);
  writeFileSync(file, source);

  it(`runs example ${index + 1}, with ${source.match(/\{ (.*) \} from "freeboard/)[1]}`, async () => {
    const mock = await provider(source.includes("list_orders") ? SUM_PLAN : [{ text: "Waves." }], {
      window: WINDOW,
    });
    const env = {
      FREEBOARD_STORE: newStore(),
      OPENAI_BASE_URL: `${mock.url}/v1`,
      OPENAI_API_KEY: API_KEY,
      ANTHROPIC_BASE_URL: mock.url,
      ANTHROPIC_API_KEY: API_KEY,
    };
    const { stdout, stderr } = await run(process.execPath, [file], {
      env: { ...process.env, ...env },
      timeout: 60_000,
    });
    assert.equal(stdout.trim(), source.match(/console\.log.* \/\/ (.*)/)[1]);
    assert.doesNotMatch(stderr, /FreeboardWarning/);
    assert.equal((await mock.record()).overflows, 0);
  });
}

it("compiles the examples and a consumer, with the declarations checked too", async () => {
  const tsc = join(import.meta.dirname, "node_modules/typescript/bin/tsc");
  await run(process.execPath, [tsc, "--project", folder]).catch(({ stdout, stderr }) =>
    assert.fail(stdout + stderr),
  );
});
