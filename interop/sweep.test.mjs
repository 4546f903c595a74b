import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";

import { countTokens } from "gpt-tokenizer/encoding/o200k_base";

import { openPage, overflowAt } from "./support/browser.mjs";
import { connectV1 } from "./support/clients.mjs";
import { SERVERS, behindFreeboard, interopPath, playwrightServer, pathFromEnv } from "./support/programs.mjs";
import { makeScratchWithInputs } from "./support/scratch.mjs";
import { serveSite } from "./support/site.mjs";
import { textsOf } from "./support/views.mjs";

const scratch = makeScratchWithInputs();

const planOf = (name) => interopPath(`plans/${name}.toml`);

/** Writes a file in the workspace, and returns its path. */
function write(name, text) {
  const path = join(scratch.workspace, name);
  writeFileSync(path, text);
  return path;
}

/** Does not block, because this process serves the pages that Playwright is sent to. */
function sweep(server, ...flags) {
  const options = { cwd: scratch.workspace, env: { PATH: process.env.PATH, ...scratch.env } };
  return new Promise((resolve) =>
    execFile(
      pathFromEnv("FREEBOARD_BIN"),
      ["sweep", ...flags, "--", ...server],
      options,
      (error, stdout, stderr) => resolve({ status: error ? error.code : 0, stdout, stderr }),
    ),
  );
}

/** `row` gives a tool's largest call. */
async function reportOf(server, ...flags) {
  const { status, stdout, stderr } = await sweep(server, "--format=json", ...flags);
  assert.ok(stdout, stderr);
  const report = JSON.parse(stdout);
  const findings = report.tools.flatMap((row) => row.findings.map(({ kind }) => `${row.name} ${kind}`));
  return {
    ...report,
    status,
    stdout,
    findings,
    row: (name) => report.tools.find((row) => row.name === name),
  };
}

describe("a sweep of the filesystem server", () => {
  let report;
  before(async () => (report = await reportOf(SERVERS.filesystem, "--plan", planOf("filesystem"))));

  it("finds 6 MB of JSON over the budget, and names the field that holds it", () => {
    assert.deepEqual([report.status, report.findings], [1, ["read_text_file over_budget"]]);
    const [largest] = report.tools;
    assert.equal(largest.chars, readFileSync(join(scratch.workspace, "orders.json"), "utf8").length);
    assert.equal(largest.heaviest[0].path, ".orders[].buyer");
    assert.ok(largest.compact_saves > largest.tokens / 10, `compact JSON saves ${largest.compact_saves}`);
  });

  it("tells two calls of one tool apart, and counts their structured content", () => {
    const [orders, log] = report.tools;
    assert.deepEqual([orders.id, orders.call, log.id, log.call], ["orders", 1, "log", 2]);
    assert.ok(log.structured_tokens > log.tokens, JSON.stringify(log));
  });

  it("refuses a plan with a misspelt argument, which the server would ignore", async () => {
    const call = '[[call]]\ntool = "read_text_file"\narguments = { path = "server.log", tial = 5 }\n';
    const { status, stderr } = await sweep(SERVERS.filesystem, "--plan", write("misspelt.toml", call));
    assert.equal(status, 2);
    assert.match(stderr, /tial.*tail/);
  });

  it("counts what a client gets behind freeboard as another tokenizer does", async (t) => {
    const client = await connectV1(behindFreeboard(SERVERS.filesystem), scratch);
    t.after(() => client.close());
    const tokensOf = async (args) =>
      countTokens(textsOf(await client.callTool({ name: "read_text_file", arguments: args })).join(""));
    const [orders, log] = report.tools;

    assert.equal(log.tokens, await tokensOf({ path: "server.log", tail: 200 }));
    assert.equal(log.capped_tokens, log.tokens);
    // The two views have different handles, and each stands in several suggested calls.
    const capped = await tokensOf({ path: "orders.json" });
    assert.ok(Math.abs(orders.capped_tokens - capped) < 50, `${orders.capped_tokens} against ${capped}`);
  });

  it("calls what is planned or plainly safe, and says why it leaves the rest", () => {
    const called = report.tools.filter((row) => row.status === "called").map((row) => row.name);
    assert.deepEqual(
      new Set(called),
      new Set(["read_text_file", "directory_tree", "get_file_info", "list_allowed_directories"]),
    );
    assert.deepEqual([report.called, report.listed], [4, 14]);
    assert.equal(report.row("write_file").reason, "not marked read-only");
    assert.equal(report.row("search_files").reason, "no value for path, pattern");
  });

  it("finds that a result has grown since the baseline", async () => {
    const plan = write("diary.toml", '[[call]]\ntool = "read_text_file"\narguments.path = "diary.txt"\n');
    write("diary.txt", "A calm sea.\n".repeat(100));
    const earlier = await reportOf(SERVERS.filesystem, "--plan", plan);
    assert.deepEqual([earlier.status, earlier.findings], [0, []]);

    write("diary.txt", "A calm sea.\n".repeat(120));
    const baseline = write("baseline.json", earlier.stdout);
    const later = await reportOf(SERVERS.filesystem, "--plan", plan, "--baseline", baseline);
    assert.deepEqual([later.status, later.findings], [1, ["read_text_file grew"]]);
  });
});

describe("a sweep of the git server", () => {
  it("shows the commit that the log names, and finds a 6 MB diff over the budget", async () => {
    const report = await reportOf(SERVERS.git, "--plan", planOf("git"));
    assert.deepEqual([report.status, report.findings], [1, ["git_diff_staged over_budget"]]);
    assert.equal(report.row("git_show").status, "called");
    assert.equal(report.row("git_reset").status, "skipped");
    const diff = report.row("git_diff_staged");
    assert.ok(diff.chars > 6e6 && diff.capped_tokens <= 10_000, JSON.stringify(diff));
  });

  it("can call nothing without a plan, and writes one as its message says", async () => {
    const unplanned = await sweep(SERVERS.git);
    assert.equal(unplanned.status, 2);
    assert.match(unplanned.stderr, /called 0 of 12\b.*--init --plan FILE/);

    const plan = join(scratch.workspace, "written.toml");
    assert.ok(!existsSync(plan));
    assert.equal((await sweep(SERVERS.git, "--init", "--plan", plan)).status, 0);
    const blank = /^# (\[\[call\]\])\n# (tool = "git_status")\n# (arguments = \{ repo_path =) "" \}$/m;
    write("written.toml", readFileSync(plan, "utf8").replace(blank, '$1\n$2\n$3 "." }'));
    const report = await reportOf(SERVERS.git, "--plan", plan);
    assert.deepEqual([report.status, report.called, report.tools[0].name], [0, 1, "git_status"]);
  });
});

describe("a sweep of Playwright MCP", () => {
  it("clicks a button whose ref is in the snapshot, and finds that snapshot over the budget", async (t) => {
    const site = await serveSite();
    t.after(site.close);
    const plan = readFileSync(planOf("playwright"), "utf8").replace("http://127.0.0.1:8000", site.origin);
    const server = playwrightServer(join(scratch.workspace, "output"));
    const report = await reportOf(server, "--plan", write("playwright.toml", plan));

    assert.deepEqual([report.status, report.findings], [1, ["browser_snapshot over_budget"]]);
    assert.equal(report.row("browser_click").status, "called");
    assert.equal(report.row("browser_close").status, "skipped");
    assert.equal(report.row("browser_wait_for").reason, "the plan says so");
  });
});

describe("a sweep as a page, in Chromium", () => {
  const KEY = "<h1>ahoy</h1>";
  let opened, report;
  before(async () => {
    write("markup.json", JSON.stringify({ [KEY]: "a long hail ".repeat(100) }));
    report = await reportOf(SERVERS.filesystem, "--plan", planOf("markup"));
    const { stdout } = await sweep(SERVERS.filesystem, "--plan", planOf("markup"), "--format=html");
    opened = await openPage(pathToFileURL(write("sweep.html", stdout)).href, scratch);
  });
  after(() => opened?.close());

  it("asks for nothing else", () => assert.deepEqual([opened.requests, opened.errors], [[], []]));

  it("draws each bar in proportion to its tokens", async () => {
    const widthsOf = (bar) =>
      opened.page
        .locator(`td .${bar}`)
        .evaluateAll((all) => all.map((it) => it.getBoundingClientRect().width));
    const [longest] = await widthsOf("result");
    assert.ok(longest > 100, `the longest bar has ${longest} px`);

    const fields = { result: "tokens", capped: "capped_tokens", definition: "definition_tokens" };
    for (const [bar, field] of Object.entries(fields)) {
      const widths = await widthsOf(bar);
      const tokens = report.tools.map((row) => row[field]).filter(Boolean);
      assert.equal(widths.length, tokens.length);
      for (const [index, width] of widths.entries()) {
        const expected = (longest * tokens[index]) / report.tools[0].tokens;
        assert.ok(Math.abs(width - expected) <= 1, `${bar} ${index} has ${width} px, not ${expected}`);
      }
    }
  });

  it("shows the server's markup as text", async () => {
    const { page } = opened;
    const error = "<img src=gull.png><script>document.title='run'</script>&amp;";
    assert.ok((await page.locator(".findings").innerText()).includes(error));
    assert.ok((await page.locator("table").innerText()).includes(KEY));
    assert.equal(await page.locator("img, script, table h1").count(), 0);
  });

  it("shows the whole last column at 1,100 px, with large figures and long names", async (t) => {
    const order = { shipping_address_lines: "a long hail ".repeat(20) };
    write("wide.json", JSON.stringify({ orders: Array(9000).fill(order) }));
    const call = '[[call]]\ntool = "read_text_file"\nid = "all_the_orders"\narguments.path = "wide.json"\n';
    const { stdout } = await sweep(SERVERS.filesystem, "--plan", write("wide.toml", call), "--format=html");
    const { page, close } = await openPage(pathToFileURL(write("wide.html", stdout)).href, scratch);
    t.after(close);

    assert.match(await page.locator("td:last-child").first().innerText(), /shipping_address_lines/);
    assert.equal(await overflowAt(page, 1100), 0);
    assert.equal(await page.locator(".wide").evaluate((box) => box.scrollWidth - box.clientWidth), 0);
  });

  it("does not scroll sideways at 400 px", async () => assert.equal(await overflowAt(opened.page, 400), 0));
});
