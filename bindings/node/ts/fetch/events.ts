/** Gives a function that takes the chunks of a stream of server-sent events, and passes on each event's data. */
export function eventReader(onData: (data: string) => void): (chunk: Uint8Array) => void {
  const decoder = new TextDecoder();
  let rest = "";
  let data: string[] = [];
  return (chunk) => {
    // Only the new text is searched, since one event can be a whole image.
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data:")) {
        data.push(line.slice("data:".length).trim());
      } else if ((line === "" || line === "\r") && data.length > 0) {
        onData(data.join("\n"));
        data = [];
      }
    }
  };
}
