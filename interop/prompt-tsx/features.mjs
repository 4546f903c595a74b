// The shared features, each with a way to take it out. It counts as tested only where that changes the answer.
import { elementsIn } from "./format.mjs";

/** @import { Case, Element } from "./format.mjs" */
/** @typedef {(node: Element) => void} Removal */

/** @type {(name: string, applies?: (node: Element) => boolean) => Removal} */
const removeField =
  (name, applies = () => true) =>
  (node) => {
    if (applies(node)) delete node[name];
  };

/** @type {(type: string) => Removal} */
const replaceWithGroup = (type) => (node) => {
  if (node.type === type) node.type = "group";
};

/** @type {(type: string) => Removal} */
const zeroTokens = (type) => (node) => {
  if (node.type === type) node.tokens = 0;
};

/** @type {Record<string, Removal>} */
export const FEATURES = {
  priorities: removeField("priority"),
  passPriority: removeField("passPriority"),
  "prioritized lists": replaceWithGroup("list"),
  "descending lists": removeField("descending"),
  chunks: replaceWithGroup("chunk"),
  "keep-with links": replaceWithGroup("keepWith"),
  "if-empty": replaceWithGroup("ifEmpty"),
  "token limits": replaceWithGroup("limit"),
  flexGrow: removeField("flexGrow"),
  flexBasis: removeField("flexBasis"),
  "flexReserve in tokens": removeField("flexReserve", (node) => typeof node.flexReserve === "number"),
  "flexReserve as a share": removeField("flexReserve", (node) => typeof node.flexReserve === "string"),
  breakOn: removeField("breakOn"),
  breakOnWhitespace: removeField("breakOnWhitespace"),
  expandables: replaceWithGroup("expandable"),
  "line breaks": replaceWithGroup("br"),
  images: zeroTokens("image"),
  documents: zeroTokens("document"),
  "opaque parts": zeroTokens("opaque"),
  "tool calls": removeField("toolCalls"),
  "links on tool calls": (node) => node.toolCalls?.forEach((call) => delete call.keepWith),
  "cache breakpoints": replaceWithGroup("cache"),
};

/**
 * @param {Case} renderCase
 * @param {Removal} removal
 */
export function without(renderCase, removal) {
  const copy = structuredClone(renderCase);
  elementsIn(copy.tree).forEach(removal);
  return copy;
}
