export { Capper, readTool } from "./capper.js";
export type { Query, ToolDefinition, View } from "./capper.js";
export * from "./errors.js";
export { Fitted, Fitter } from "./fitter.js";
export type { Edit, FittedMessage, Report, Source } from "./fitter.js";
export type { CapperOptions, FitterOptions, Summarizer, ToolPolicy } from "./options.js";
export { render } from "./prompt.js";
export type { Prompt, PromptNode, Rendered } from "./prompt.js";
export { countTokens } from "./tokens.js";
