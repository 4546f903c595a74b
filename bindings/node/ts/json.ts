// What crosses to the library is JSON in bytes, with keys in snake case.

/** Text and bytes as they are, and any other value as JSON. */
export function toContent(value: unknown): string | Uint8Array {
  if (typeof value === "string" || value instanceof Uint8Array) return value;
  return value instanceof ArrayBuffer ? new Uint8Array(value) : (JSON.stringify(value) ?? "null");
}

export function toBytes(value: unknown): Uint8Array {
  // Bytes are copied too, since another thread reads them while the caller may go on writing.
  return Buffer.from(toContent(value));
}

export function toText(content: string | Uint8Array): string {
  if (typeof content === "string") return content;
  return Buffer.from(content.buffer, content.byteOffset, content.byteLength).toString();
}

export function snakeCase(object: object): Record<string, unknown> {
  return renameKeys(object, (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
}

export function camelCase<T>(object: object): T {
  return renameKeys(object, (key) => key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())) as T;
}

function renameKeys(object: object, rename: (key: string) => string): Record<string, unknown> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [rename(key), value]));
}

export function mapValues<T, U>(object: Record<string, T>, map: (value: T) => U): Record<string, U> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value)]));
}
