// The fixtures that ask the client for something. In a session, the SDK turns each question into a request.
import { CLIENT_CAPABILITIES_META_KEY, inputRequired, inputResponse } from "@modelcontextprotocol/server";

import {
  askModel,
  askUser,
  unvalidatedSchema,
  elicitedContent,
  textResult,
  stringsSchema,
  text,
} from "../builders.mjs";

/** @import { InputRequests, McpServer, RequestStateCodec, ServerContext } from "@modelcontextprotocol/server" */

/** @param {Record<string, any>} properties */
function form(properties) {
  return {
    form: inputRequired.elicit({ message: "Fill this in.", requestedSchema: { type: "object", properties } }),
  };
}

const CHOICES = ["option1", "option2", "option3"];
const TITLED_CHOICES = CHOICES.map((choice) => ({ const: choice, title: choice.toUpperCase() }));

const DEFAULTS = form({
  name: { type: "string", default: "John Doe" },
  age: { type: "integer", default: 30 },
  score: { type: "number", default: 95.5 },
  status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
  verified: { type: "boolean", default: true },
});

const ENUMS = form({
  untitledSingle: { type: "string", enum: CHOICES },
  titledSingle: { type: "string", oneOf: TITLED_CHOICES },
  legacyEnum: { type: "string", enum: CHOICES, enumNames: TITLED_CHOICES.map(({ title }) => title) },
  untitledMulti: { type: "array", items: { type: "string", enum: CHOICES } },
  titledMulti: { type: "array", items: { anyOf: TITLED_CHOICES } },
});

const NAME = { user_name: askUser("name") };
const CAPITAL = { capital_question: askModel("What is the capital of France?") };
const ROOTS = { client_roots: inputRequired.listRoots() };
const CONFIRMATION = { confirm: form({ ok: { type: "boolean" } }).form };

/** @type {Record<string, InputRequests>} */
const INPUT_REQUESTS_BY_TOOL = {
  test_sampling: CAPITAL,
  test_missing_capability: CAPITAL,
  test_elicitation: form(stringsSchema("username", "email").properties),
  test_elicitation_sep1034_defaults: DEFAULTS,
  test_elicitation_sep1330_enums: ENUMS,
  test_streaming_elicitation: NAME,
  test_input_required_result_elicitation: NAME,
  test_input_required_result_sampling: CAPITAL,
  test_input_required_result_list_roots: ROOTS,
};

/** @type {Record<string, InputRequests[]>} */
const ROUNDS_BY_TOOL = {
  test_input_required_result_request_state: [CONFIRMATION],
  test_input_required_result_tampered_state: [CONFIRMATION],
  test_input_required_result_multiple_inputs: [{ ...NAME, greeting: askModel("Greet me."), ...ROOTS }],
  test_input_required_result_multi_round: [{ step1: askUser("name") }, { step2: askUser("color") }],
};

/**
 * @param {ServerContext} context
 * @param {InputRequests} questions
 */
function hasAnswers({ mcpReq }, questions) {
  return Object.keys(questions).every((key) => inputResponse(mcpReq.inputResponses, key).kind !== "missing");
}

/**
 * @param {ServerContext} context
 * @param {InputRequests} inputRequests
 */
function askOnce(context, inputRequests) {
  if (!hasAnswers(context, inputRequests)) return inputRequired({ inputRequests });
  return textResult(JSON.stringify(context.mcpReq.inputResponses));
}

/**
 * @param {ServerContext} context
 * @param {InputRequests[]} rounds
 * @param {RequestStateCodec<number>} codec Signs the number of the round.
 */
async function askInRounds(context, rounds, codec) {
  const asked = /** @type {number | undefined} */ (context.mcpReq.requestState());
  const next = asked === undefined ? 0 : asked + Number(hasAnswers(context, rounds[asked]));
  if (next === rounds.length) return textResult("state-ok");
  return inputRequired({ inputRequests: rounds[next], requestState: await codec.mint(next) });
}

/** @param {ServerContext} context */
function askWhatTheClientCan(context) {
  const envelope = /** @type {Record<string, any> | undefined} */ (context.mcpReq.envelope);
  return askOnce(context, envelope?.[CLIENT_CAPABILITIES_META_KEY]?.elicitation ? NAME : CAPITAL);
}

/** @param {ServerContext} context */
function promptAfterAsking(context) {
  const answer = elicitedContent(context, "user_context");
  if (!answer) return inputRequired({ inputRequests: { user_context: askUser("context") } });
  return {
    messages: [{ role: /** @type {const} */ ("user"), content: text(`Mind this: ${answer.context}`) }],
  };
}

/**
 * @param {McpServer} server
 * @param {RequestStateCodec<number>} codec
 */
export function addInputRequests(server, codec) {
  const description = "Asks the client first.";
  const tool = { description, inputSchema: unvalidatedSchema(stringsSchema()) };
  for (const [name, questions] of Object.entries(INPUT_REQUESTS_BY_TOOL)) {
    server.registerTool(name, tool, (_, context) => askOnce(context, questions));
  }
  for (const [name, rounds] of Object.entries(ROUNDS_BY_TOOL)) {
    server.registerTool(name, tool, (_, context) => askInRounds(context, rounds, codec));
  }
  server.registerTool("test_input_required_result_capabilities", { description }, askWhatTheClientCan);
  server.registerPrompt("test_input_required_result_prompt", { description }, promptAfterAsking);
}
