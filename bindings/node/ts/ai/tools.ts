import { jsonSchema, type Tool, type ToolSet } from "ai";

import { Capper, readTool } from "../capper.js";
import { Integration, type IntegrationOptions } from "../integration.js";

export type WithReadTool<Tools extends ToolSet> = Tools & {
  freeboard_read: Tool<Record<string, unknown>, string>;
};

/** Adds `freeboard_read`, which queries what `fitMiddleware` has stored. Give both the same options. */
export function withReadTool<Tools extends ToolSet>(
  tools: Tools,
  options: IntegrationOptions = {},
): WithReadTool<Tools> {
  const capper = new Capper(new Integration(options).options);
  const { name, description, inputSchema } = readTool();
  const read = {
    description,
    inputSchema: jsonSchema(inputSchema),
    execute: (input: unknown) => capper.answer(input),
  };
  return { ...tools, [name]: tools[name] ?? read } as WithReadTool<Tools>;
}
