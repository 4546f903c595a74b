// The command lines of freeboard and of the servers that go behind it.
import { fileURLToPath } from "node:url";

/** @param {string} relative A path from the interop folder. */
export function interopPath(relative) {
  return fileURLToPath(new URL(`../${relative}`, import.meta.url));
}

/** @param {string} variable One that interop/run sets. */
export function pathFromEnv(variable) {
  const program = process.env[variable];
  if (!program) throw new Error(`${variable} is not set. Start the tests with interop/run.`);
  return program;
}

export const PYTHON = interopPath("../target/interop/venv/bin/python");

/** Those that serve files serve the folder that they are started in. */
export const SERVERS = {
  filesystem: [interopPath("node_modules/.bin/mcp-server-filesystem"), "."],
  everything: [interopPath("node_modules/.bin/mcp-server-everything"), "stdio"],
  git: [PYTHON, "-m", "mcp_server_git", "--repository", "."],
  orders: [PYTHON, interopPath("servers/orders.py")],
  echo: [PYTHON, interopPath("servers/echo.py")],
};

/** @param {string} outputDir */
export function playwrightServer(outputDir) {
  return [
    interopPath("node_modules/.bin/playwright-mcp"),
    "--headless",
    "--isolated",
    `--executable-path=${pathFromEnv("CHROMIUM")}`,
    `--config=${interopPath("servers/playwright.json")}`,
    `--output-dir=${outputDir}`,
    // Chromium does not start as root with its sandbox.
    ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
  ];
}

/**
 * @param {string[]} server Empty, to have freeboard_read served alone.
 * @param {string[]} flags
 */
export function behindFreeboard(server, flags = []) {
  return [pathFromEnv("FREEBOARD_BIN"), "mcp", ...flags, ...(server.length > 0 ? ["--", ...server] : [])];
}
