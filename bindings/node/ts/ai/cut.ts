// Applies the cut of a projection to the SDK's own messages. Whatever stays as it is, is the very object that came.
import { type Edit, type FittedMessage, messagesOf, reportOf, type Source } from "../fitter.js";
import { toText } from "../json.js";
import type { NativeFitted } from "../native.js";
import { isContent, isThinking, type Origin, thinkingBudget } from "./projection.js";
import type { CallOptions, Message, Output, OutputPart, Part, ProviderOptions, TextPart } from "./types.js";

export function applyCut(params: CallOptions, origins: Origin[], fitted: NativeFitted): CallOptions {
  const body = fitted.body();
  if (!body) return params;
  const prompt = cutPrompt(origins, messagesOf(fitted));
  return { ...params, prompt, ...(reportOf(fitted).replyLimit !== null && lowerLimits(params, body)) };
}

function lowerLimits(params: CallOptions, body: Uint8Array): Partial<CallOptions> {
  const lowered = JSON.parse(toText(body)) as { max_tokens: number; thinking?: { budget_tokens: number } };
  const budgetTokens = lowered.thinking?.budget_tokens;
  const maxOutputTokens = Math.max(lowered.max_tokens - (budgetTokens ?? 0), 1);
  if (budgetTokens === thinkingBudget(params)) return { maxOutputTokens };
  const thinking = { ...(params.providerOptions?.anthropic?.thinking as object), budgetTokens };
  return { maxOutputTokens, providerOptions: merge([params.providerOptions, { anthropic: { thinking } }]) };
}

function cutPrompt(origins: Origin[], messages: FittedMessage[]): Message[] {
  const prompt: Message[] = [];
  // The results of one message are apart in the projection, and are gathered here.
  let results: { message: Message; parts: Part[] } | undefined;
  for (const { role, sources } of messages) {
    const [first] = sources;
    const origin = first && "index" in first ? origins[first.index] : undefined;
    if (origin?.part && first && "index" in first) {
      if (results?.message === origin.message) prompt.pop();
      else results = { message: origin.message, parts: [] };
      results.parts.push(editResult(origin.part, first.edits));
      prompt.push(withParts(results.message, results.parts));
    } else {
      results = undefined;
      prompt.push(join(sources.map((source) => messageFrom(source, role, origins))));
    }
  }
  return prompt;
}

function messageFrom(source: Source, role: FittedMessage["role"], origins: Origin[]): Message {
  if ("text" in source) {
    const { text } = source;
    return role === "system"
      ? { role, content: text }
      : { role: role ?? "user", content: [{ type: "text", text }] };
  }
  const { message } = origins[source.index]!;
  if (message.role === "system") return message;
  const parts: Part[] = message.content;
  const edited = editEntries(parts, source.edits, isContent);
  return withParts(message, source.dropsThinking ? edited.filter((part) => !isThinking(part)) : edited);
}

function editResult(part: Part, edits: Edit[]): Part {
  if (part.type !== "tool-result" || edits.length === 0) return part;
  const { output } = part;
  const edited: Output =
    output.type === "content"
      ? { ...output, value: editEntries(output.value, edits, () => true) }
      : {
          ...optionsOf(output),
          type: output.type.startsWith("error") ? "error-text" : "text",
          value: edits[0]?.text ?? "",
        };
  return { ...part, output: edited };
}

/** The paths of `edits` count only the entries for which `counts` holds. */
function editEntries<T extends Part | OutputPart>(
  entries: T[],
  edits: Edit[],
  counts: (entry: T) => boolean,
) {
  const edited: (T | TextPart)[] = [];
  let replacement: TextPart | undefined;
  let position = -1;
  for (const entry of entries) {
    const isCounted = counts(entry);
    if (isCounted) position++;
    const edit = isCounted && edits.find(({ path }) => path[0] === position);
    if (!edit) {
      edited.push(entry);
    } else if (edit.text !== null) {
      edited.push((replacement = { ...optionsOf(entry), type: "text", text: edit.text }));
    } else if (replacement && entry.providerOptions) {
      // One view stands for all the texts of a result, so it takes their cache markers too.
      replacement.providerOptions = merge([replacement.providerOptions, entry.providerOptions]);
    }
  }
  return edited;
}

function withParts(message: Message, parts: Part[]): Message {
  const isSame =
    parts.length === message.content.length && parts.every((part, index) => part === message.content[index]);
  return isSame ? message : ({ ...message, content: parts } as Message);
}

function join(messages: Message[]): Message {
  const first = messages[0]!;
  if (messages.length === 1) return first;
  const contents = messages.map((message) => message.content);
  const content = first.role === "system" ? (contents as string[]).join("\n\n") : contents.flat();
  const providerOptions = merge(messages.map((message) => message.providerOptions));
  return { role: first.role, content, ...optionsOf({ providerOptions }) } as Message;
}

function optionsOf({ providerOptions }: { providerOptions?: ProviderOptions }) {
  return providerOptions && { providerOptions };
}

function merge(all: (ProviderOptions | undefined)[]): ProviderOptions | undefined {
  let merged: ProviderOptions | undefined;
  for (const [provider, options] of all.flatMap((each) => Object.entries(each ?? {}))) {
    merged = { ...merged, [provider]: { ...merged?.[provider], ...options } };
  }
  return merged;
}
