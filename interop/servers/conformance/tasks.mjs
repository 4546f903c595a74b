// The fixtures of the tasks extension.
import { setTimeout as sleep } from "node:timers/promises";

import { INTERNAL_ERROR, inputRequired } from "@modelcontextprotocol/server";
import {
  InMemoryTaskStore,
  TasksExtension,
  declaresTasksExtension,
} from "@modelcontextprotocol/server/ext/tasks";

import { askUser, unvalidatedSchema, elicitedContent, textResult, stringsSchema } from "../builders.mjs";

/** @import { InputRequests, McpServer, ServerContext } from "@modelcontextprotocol/server" */
/** @import { TaskHandle } from "@modelcontextprotocol/server/ext/tasks" */
/** @typedef {(task: TaskHandle) => Promise<void>} Work */

// The suite asks for jobs of several seconds, and polls until they end. It does not time them.
const MS_PER_SECOND = 100;

const store = new InMemoryTaskStore();
export const tasks = new TasksExtension(store, { defaultPollIntervalMs: 50 });

/**
 * @param {ServerContext} context
 * @param {Work} work
 */
async function startTask(context, work) {
  const created = await tasks.create(context);
  const task = store.handle(created.taskId);
  work(task).catch(async ({ message }) => {
    if (!task.signal.aborted) await task.fail({ code: INTERNAL_ERROR, message });
  });
  return created;
}

/**
 * @param {InputRequests} questions
 * @returns {Work}
 */
function asking(questions) {
  return async (task) => task.complete(textResult(JSON.stringify(await task.requireInput(questions))));
}

/** @type {Record<string, Work>} */
const WORK_BY_TOOL = {
  failing_job: (task) => task.complete({ ...textResult("The crane is stuck."), isError: true }),
  protocol_error_job: () => Promise.reject(new Error("The crane is gone.")),
  confirm_delete: asking({
    confirm: inputRequired.elicit({ message: "Delete it?", requestedSchema: stringsSchema() }),
  }),
  multi_input: asking({
    first: inputRequired.elicit({ message: "Who are you?", requestedSchema: stringsSchema() }),
    second: inputRequired.elicit({ message: "Are you sure?", requestedSchema: stringsSchema() }),
  }),
};

/**
 * @param {any} input
 * @param {ServerContext} context
 */
function computeSlowly({ seconds = 0 }, context) {
  if (!declaresTasksExtension(context)) return textResult("Computed.");
  return startTask(context, async (task) => {
    await sleep(seconds * MS_PER_SECOND, undefined, { signal: task.signal });
    await task.complete(textResult("Computed."));
  });
}

/** @param {ServerContext} context */
function askAndThenStart(context) {
  const answer = elicitedContent(context, "user_name");
  if (!answer) return inputRequired({ inputRequests: { user_name: askUser("name") } });
  return startTask(context, (task) => task.complete(textResult(`Hello, ${answer.name}!`)));
}

/** @param {McpServer} server */
export function addTasks(server) {
  const description = "Runs as a task.";
  for (const [name, work] of Object.entries(WORK_BY_TOOL)) {
    server.registerTool(name, { description }, (context) => startTask(context, work));
  }
  server.registerTool(
    "slow_compute",
    { description, inputSchema: unvalidatedSchema(stringsSchema()) },
    computeSlowly,
  );
  server.registerTool("test_tool_with_task", { description }, askAndThenStart);
  server.registerTool(
    "greet",
    { description: "Never runs as a task.", inputSchema: unvalidatedSchema(stringsSchema("name")) },
    (/** @type {any} */ { name }) => textResult(`Hello, ${name}!`),
  );
}
