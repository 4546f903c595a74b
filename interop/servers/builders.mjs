// What the servers made with the TypeScript SDK share.
import { acceptedContent, fromJsonSchema, inputRequired } from "@modelcontextprotocol/server";

/** @import { JsonSchemaType, ServerContext, jsonSchemaValidator } from "@modelcontextprotocol/server" */

/**
 * Compiling validators would slow the start of each process, and there is one for each session.
 * @type {jsonSchemaValidator}
 */
const ACCEPTS_ALL = {
  getValidator: () => (data) => ({ valid: true, data: /** @type {any} */ (data), errorMessage: undefined }),
};

/** @param {Record<string, unknown>} schema Is listed as it is, and not enforced. */
export function unvalidatedSchema(schema) {
  return fromJsonSchema(/** @type {JsonSchemaType} */ (schema), ACCEPTS_ALL);
}

/** @param {string[]} names */
export function stringsSchema(...names) {
  const properties = Object.fromEntries(
    names.map((name) => [name, /** @type {const} */ ({ type: "string" })]),
  );
  return { type: /** @type {const} */ ("object"), properties, required: names };
}

/** @param {string} words */
export function text(words) {
  return /** @type {const} */ ({ type: "text", text: words });
}

/** @param {string} words */
export function textResult(words) {
  return { content: [text(words)] };
}

/** @param {string} field */
export function askUser(field) {
  return inputRequired.elicit({ message: `What is the ${field}?`, requestedSchema: stringsSchema(field) });
}

/** @param {string} question */
export function askModel(question) {
  return inputRequired.createMessage({
    messages: [{ role: "user", content: text(question) }],
    maxTokens: 100,
  });
}

/**
 * What the user filled in for the question under `key`, if the call came back with that.
 * @param {ServerContext} context
 * @param {string} key
 */
export function elicitedContent({ mcpReq }, key) {
  return acceptedContent(mcpReq.inputResponses, key);
}
