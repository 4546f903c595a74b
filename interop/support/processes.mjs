// Runs freeboard without blocking, since the test's own process serves what it connects to.
import { spawn } from "node:child_process";
import { once } from "node:events";

import { pathFromEnv } from "./programs.mjs";
import { waitUntil } from "./waiting.mjs";

/** @import { Scratch } from "./scratch.mjs" */

const STDERR_TIMEOUT_MS = 60_000;

/**
 * @param {string[]} commandLine
 * @param {Scratch} scratch
 */
export function start([command, ...args], { workspace, env }) {
  const child = spawn(command, args, { cwd: workspace, env: { PATH: process.env.PATH, ...env } });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (chunk) => (output.stdout += chunk));
  child.stderr.setEncoding("utf8").on("data", (chunk) => (output.stderr += chunk));
  const ended = once(child, "close").then(([status]) => ({ status, ...output }));
  return {
    stdin: child.stdin,
    ended,
    stop() {
      child.kill();
      return ended;
    },
    /** @param {RegExp} pattern Waits for this on stderr, and returns its first group. */
    async waitForStderr(pattern) {
      await waitUntil(
        () => pattern.test(output.stderr) || child.stderr.closed,
        performance.now() + STDERR_TIMEOUT_MS,
      );
      const match = pattern.exec(output.stderr);
      if (match) return match[1];
      child.kill();
      throw new Error(`${pattern} is not in: ${output.stderr}`);
    },
  };
}

/**
 * @param {string[]} args
 * @param {Scratch} scratch
 */
export function startFreeboard(args, scratch) {
  return start([pathFromEnv("FREEBOARD_BIN"), ...args], scratch);
}

/**
 * @param {string[]} args Those after `freeboard mcp --listen 0`.
 * @param {Scratch} scratch
 */
export async function startGateway(args, scratch) {
  const { waitForStderr, stop } = startFreeboard(["mcp", "--listen", "0", ...args], scratch);
  return { url: await waitForStderr(/^freeboard: listening on (http:\S+\/mcp), in front of /m), stop };
}
