// Anthropic's tool runner leaves its history on the server by default. There it cannot be cut, and a call of
// `freeboard_read` is out of our sight. Told that its thread is lost, the runner sends the whole history.
import { toText } from "../json.js";

export function continuesRunnersThread(headers: Headers, body: Uint8Array): boolean {
  if (!headers.get("x-stainless-helper")?.includes("BetaToolRunner")) return false;
  const text = toText(body);
  // Most requests have no thread, and need not be parsed.
  if (!text.includes('"previous_message_id"')) return false;
  return (JSON.parse(text) as { thread?: { type?: string } }).thread?.type === "continue";
}

export function threadNotFound(): Response {
  const error = {
    type: "not_found_error",
    message: "freeboard needs the whole history to fit it. Send it without a thread.",
    details: { error_code: "thread_not_found" },
  };
  return Response.json({ type: "error", error }, { status: 404, headers: { "x-should-retry": "false" } });
}
