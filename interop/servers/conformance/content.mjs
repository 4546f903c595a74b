// The fixtures that only give content: tools, resources and prompts.
import { ResourceTemplate } from "@modelcontextprotocol/server";

import { unvalidatedSchema, textResult, stringsSchema, text } from "../builders.mjs";

/** @import { ContentBlock, McpServer } from "@modelcontextprotocol/server" */

// One pixel, and a sound with no samples.
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
const WAV = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=";
const IMAGE = /** @type {const} */ ({ type: "image", data: PNG, mimeType: "image/png" });

/** @param {string} uri */
function embedded(uri) {
  return /** @type {const} */ ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Ebb" } });
}

/** @type {Record<string, ContentBlock[]>} */
const BLOCKS_BY_TOOL = {
  test_simple_text: [text("The tide is out.")],
  test_image_content: [IMAGE],
  test_audio_content: [{ type: "audio", data: WAV, mimeType: "audio/wav" }],
  test_embedded_resource: [embedded("test://embedded-resource")],
  test_multiple_content_types: [
    text("A chart and a note:"),
    IMAGE,
    embedded("test://mixed-content-resource"),
  ],
};

// The suite looks for each of these keywords in the list of tools.
const KEYWORDS_OF_2020_12 = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { $anchor: "addressDef", ...stringsSchema("street", "city") } },
  properties: {
    ...stringsSchema("name", "contactMethod", "phone", "email").properties,
    address: { $ref: "#/$defs/address" },
  },
  allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
  if: { properties: { contactMethod: { const: "phone" } }, required: ["contactMethod"] },
  then: { required: ["phone"] },
  else: { required: ["email"] },
  additionalProperties: false,
};

const MIRRORED = {
  ...stringsSchema("port"),
  properties: { port: { type: "string", "x-mcp-header": "Port" } },
};

/** @param {McpServer} server */
function addTools(server) {
  for (const [name, content] of Object.entries(BLOCKS_BY_TOOL)) {
    server.registerTool(name, { description: "Gives fixed content." }, () => ({ content }));
  }
  server.registerTool("test_error_handling", { description: "Fails." }, () => {
    throw new Error("The lock is closed.");
  });
  for (const [name, schema] of Object.entries({
    json_schema_2020_12_tool: KEYWORDS_OF_2020_12,
    mirrored: MIRRORED,
  })) {
    const definition = { description: "Repeats its arguments.", inputSchema: unvalidatedSchema(schema) };
    server.registerTool(name, definition, (input) => textResult(JSON.stringify(input)));
  }
}

/** @param {McpServer} server */
function addResources(server) {
  for (const [name, content] of Object.entries({
    "static-text": { mimeType: "text/plain", text: "High water is at noon." },
    "static-binary": { mimeType: "image/png", blob: PNG },
    "watched-resource": { mimeType: "text/plain", text: "Calm" },
  })) {
    const uri = `test://${name}`;
    server.registerResource(name, uri, { description: "Is fixed." }, () => ({
      contents: [{ uri, ...content }],
    }));
  }
  const template = new ResourceTemplate("test://template/{id}/data", { list: undefined });
  server.registerResource("template", template, { description: "Repeats its id." }, ({ href }, { id }) => ({
    contents: [{ uri: href, mimeType: "application/json", text: JSON.stringify({ id }) }],
  }));
  server.server.setRequestHandler("resources/subscribe", () => ({}));
  server.server.setRequestHandler("resources/unsubscribe", () => ({}));
}

/** @type {[string, string[], (input: any) => ContentBlock[]][]} */
const PROMPTS = [
  ["test_simple_prompt", [], () => [text("When is high water?")]],
  [
    "test_prompt_with_arguments",
    ["arg1", "arg2"],
    ({ arg1, arg2 }) => [text(`Compare ${arg1} with ${arg2}.`)],
  ],
  ["test_prompt_with_embedded_resource", ["resourceUri"], ({ resourceUri }) => [embedded(resourceUri)]],
  ["test_prompt_with_image", [], () => [IMAGE, text("What does this chart show?")]],
];

/** @param {McpServer} server */
function addPrompts(server) {
  for (const [name, parameters, blocks] of PROMPTS) {
    const definition = {
      description: "Asks a question.",
      argsSchema: unvalidatedSchema(stringsSchema(...parameters)),
    };
    server.registerPrompt(name, definition, (input) => ({
      messages: blocks(input).map((content) => ({ role: "user", content })),
    }));
  }
  server.server.setRequestHandler("completion/complete", ({ params: { argument } }) => ({
    completion: { values: [`${argument.value}s`] },
  }));
}

/** @param {McpServer} server */
export function addContent(server) {
  addTools(server);
  addResources(server);
  addPrompts(server);
}
