// For the Vercel AI SDK.
import { gateway, type LanguageModel, type ToolSet, wrapLanguageModel } from "ai";

import type { IntegrationOptions } from "../integration.js";
import { fitMiddleware } from "./middleware.js";
import { type WithReadTool, withReadTool } from "./tools.js";
import type { Model } from "./types.js";

export { summarizeWith } from "./summarizer.js";
export { type WithReadTool, withReadTool, fitMiddleware, type IntegrationOptions };

/** `withReadTool` and `fitMiddleware` in one. Spread it into the settings of a call or an agent. */
export function withFreeboard<Tools extends ToolSet = Record<never, never>>(
  { model, tools }: { model: LanguageModel; tools?: Tools },
  options: IntegrationOptions = {},
): { model: Model; tools: WithReadTool<Tools> } {
  const resolved =
    typeof model === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model) : model;
  return {
    model: wrapLanguageModel({ model: resolved, middleware: fitMiddleware(options) }),
    tools: withReadTool(tools ?? ({} as Tools), options),
  };
}
