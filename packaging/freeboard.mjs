#!/usr/bin/env node
// The npm package's command: runs the binary for this platform as if it had been started directly.
import { spawn } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { constants } from "node:os";
import { fileURLToPath } from "node:url";

const isWindows = process.platform === "win32";
const platform = `${process.platform}-${process.arch}`;
const binaries = new URL("bin/", import.meta.url);
const binary = fileURLToPath(new URL(`${platform}/freeboard${isWindows ? ".exe" : ""}`, binaries));

/** @param {string} problem */
function fail(problem) {
  console.error(`freeboard: ${problem} Install the package for this platform, or build it with cargo.`);
  process.exit(127);
}

if (!existsSync(binary)) {
  fail(`this package has no binary for ${platform}, only for ${readdirSync(binaries).join(", ")}.`);
}

// Listen before the child exists, so that no signal can leave it behind.
/** @type {NodeJS.Signals[]} */
const signals = isWindows ? ["SIGINT", "SIGBREAK"] : ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"];
// A Windows console tells the child by itself, and kill() would end it at once.
for (const signal of signals) {
  process.on(signal, () => {
    if (!isWindows) child.kill(signal);
  });
}

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });

child.on("error", (/** @type {NodeJS.ErrnoException} */ error) => {
  // The binary is there, so what is missing is its loader.
  const cause = error.code === "ENOENT" && process.platform === "linux" ? "it needs glibc" : error.code;
  fail(`${binary} cannot be started: ${cause}.`);
});

child.on("exit", (status, signal) => {
  // The number is for a signal that Node.js ignores, such as SIGPIPE.
  process.exitCode = signal ? 128 + constants.signals[signal] : (status ?? 1);
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
});
