// Written by `freeboard install`, and removed by `freeboard uninstall`. Changes to it are not kept.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { randomUUID } from "node:crypto";
import { tmpdir } from "node:os";
import { basename, dirname, isAbsolute, join } from "node:path";

const SETTINGS = { hook: ["freeboard", "hook", "--client", "opencode"], read: "freeboard read" };
const TOOLS = ["bash", "webfetch", "websearch", "grep", "glob"];
const POSIX_SHELLS = ["bash", "zsh", "sh", "dash", "ksh"];
const DEFAULT_MAX_BYTES = 51_200;
const TIMEOUT_MS = 60_000;
const FOLDER = join(tmpdir(), `freeboard-${randomUUID()}`);

/**
 * What the hook prints, or nothing if freeboard is missing or fails.
 * @param {object} payload
 * @returns {Promise<string>}
 */
function runHook(payload) {
  return new Promise((resolve) => {
    const [program, ...words] = SETTINGS.hook;
    const child = execFile(program, words, { timeout: TIMEOUT_MS }, (error, stdout) => resolve(error ? "" : stdout));
    child.stdin?.on("error", () => {});
    child.stdin?.end(JSON.stringify(payload));
  });
}

/**
 * Allows the read that views suggest. The last rule that matches wins.
 * @param {Record<string, any>} permission
 */
function allowRead(permission) {
  const bash = permission.bash ?? permission["*"] ?? "allow";
  // A bare "deny" takes the tool away, and a rule of ours must not bring it back.
  if (bash === "allow" || bash === "deny") return;
  const rules = typeof bash === "string" ? { "*": bash } : bash;
  const others = rules["*"] ?? permission["*"] ?? "allow";
  const allowsNothing = others === "deny" && Object.values(rules).every((action) => action === "deny");
  if (allowsNothing || Object.keys(rules).some((pattern) => pattern.includes("freeboard"))) return;
  // OpenCode's patterns also match a redirection, which would write any file.
  permission.bash = { ...rules, [`${SETTINGS.read} *`]: "allow", [`${SETTINGS.read} *>*`]: others };
}

/**
 * The shell that OpenCode would run, if it is one that we can stand in front of.
 * @param {string | undefined} configured
 */
function realShell(configured) {
  const fallback = process.platform === "darwin" ? "/bin/zsh" : "/bin/bash";
  const chosen = configured ?? process.env.SHELL ?? fallback;
  const shell = ["fish", "nu"].includes(basename(chosen)) ? fallback : chosen;
  const isUsable = POSIX_SHELLS.includes(basename(shell)) && isAbsolute(shell) && existsSync(shell);
  return isUsable && !shell.startsWith(FOLDER) && process.platform !== "win32" ? shell : undefined;
}

/**
 * Writes a script of the shell's name, which runs it and keeps a whole copy of a tool call's output.
 * @param {string} shell
 */
function writeWrapper(shell) {
  const path = join(FOLDER, basename(shell));
  const [real, program] = [shell, SETTINGS.hook[0]].map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  // Unlike dash, bash passes on variables of any name. With -p it reads no file at its start.
  const lines = [
    existsSync("/bin/bash") ? "#!/bin/bash -p" : "#!/bin/sh",
    "freeboard_copy=$FREEBOARD_OUTPUT_COPY; unset FREEBOARD_OUTPUT_COPY",
    `[ -n "$freeboard_copy" ] && [ -x ${program} ] && exec ${program} __tee "$freeboard_copy" ${real} "$@"`,
    `exec ${real} "$@"\n`,
  ];
  if (!existsSync(path)) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, lines.join("\n"), { mode: 0o700 });
  }
  return path;
}

export const Freeboard = async () => {
  /** @type {Map<string, string>} The file for the output of each running call of the shell tool. */
  const copies = new Map();
  /** @type {string | undefined} */
  let shell;
  let maxBytes = DEFAULT_MAX_BYTES;
  process.on("exit", () => rmSync(FOLDER, { recursive: true, force: true }));
  return {
    /** @param {{permission?: Record<string, any>, shell?: string, tool_output?: {max_bytes?: number}}} config */
    config: async (config) => {
      if (typeof config.permission === "object") allowRead(config.permission);
      maxBytes = config.tool_output?.max_bytes ?? maxBytes;
      shell = realShell(config.shell);
      if (!shell) return;
      // The trial shows that freeboard works, and that programs may run from the temporary folder.
      const env = { ...process.env, FREEBOARD_OUTPUT_COPY: join(FOLDER, "trial") };
      const wrapper = writeWrapper(shell);
      const error = await new Promise((resolve) => execFile(wrapper, ["-c", ":"], { env }, resolve));
      if (!error) config.shell = wrapper;
      else shell = undefined;
    },
    /** @param {{tool: string, callID: string}} input */
    "tool.execute.before": async ({ tool, callID }) => {
      if (tool === "bash" && shell) copies.set(callID, join(FOLDER, randomUUID()));
    },
    /**
     * @param {{callID?: string}} input
     * @param {{env: Record<string, string>}} output
     */
    "shell.env": async ({ callID }, output) => {
      // The system may have cleaned its temporary folder.
      if (shell) writeWrapper(shell);
      const copy = copies.get(callID ?? "");
      if (copy) output.env.FREEBOARD_OUTPUT_COPY = copy;
    },
    /**
     * @param {{tool: string, callID: string, args?: {command?: string}}} input
     * @param {{output: string, metadata?: {outputPath?: string, exit?: number | null}}} output
     */
    "tool.execute.after": async ({ tool, callID, args }, output) => {
      if (!TOOLS.includes(tool)) return;
      const { outputPath, exit } = output.metadata ?? {};
      const copy = copies.get(callID);
      copies.delete(callID);
      const copied = copy ? (statSync(copy, { throwIfNoEntry: false })?.size ?? 0) : 0;
      if (outputPath || copied > maxBytes) {
        const payload = { tool, command: args?.command, path: copied ? copy : outputPath, exit, output: output.output };
        output.output = (await runHook(payload).catch(() => "")) || output.output;
      }
      if (copy) rmSync(copy, { force: true });
    },
  };
};
