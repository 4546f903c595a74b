// prompt-tsx's answer to a case of `freeboard render`.
import { PromptElement, PromptRenderer, Raw } from "@vscode/prompt-tsx";
import { BudgetExceededError } from "@vscode/prompt-tsx/dist/base/materialized.js";

import { CaseTokenizer } from "./tokenizer.mjs";
import { Translation } from "./translation.mjs";

/** @import { Answer, Case, Message } from "./format.mjs" */

const PartKind = Raw.ChatCompletionContentPartKind;

/** @extends {PromptElement<{ pieces: any, priority?: number }>} */
class Prompt extends PromptElement {
  render() {
    return this.props.pieces;
  }
}

/**
 * @param {Case} renderCase
 * @returns {Promise<Answer>}
 */
export async function renderTheirs(renderCase) {
  const tokenizer = new CaseTokenizer(renderCase);
  const translation = new Translation(tokenizer);
  const pieces = renderCase.tree.map((node) => translation.piece(node));
  const renderer = new PromptRenderer(
    { modelMaxPromptTokens: renderCase.budget },
    Prompt,
    { pieces },
    tokenizer,
  );
  try {
    const { tokenCount, messages } = await renderer.renderRaw();
    return { ok: true, tokenCount, messages: messages.map(summary), hints: translation.hints };
  } catch (error) {
    if (error instanceof BudgetExceededError) return { ok: false, error: "budget_exceeded" };
    throw error;
  }
}

/**
 * @param {Raw.ChatMessage} message
 * @returns {Message}
 */
function summary(message) {
  return {
    role: Raw.ChatRole[message.role].toLowerCase(),
    content: message.content.map((part) => (part.type === PartKind.Text ? part.text : "")).join(""),
    ...("toolCalls" in message && { toolCalls: message.toolCalls?.map(({ id }) => id) }),
    ...("toolCallId" in message && { toolCallId: message.toolCallId }),
    ...(message.content.some(({ type }) => type === PartKind.CacheBreakpoint) && { cache: true }),
  };
}
