import {
  PROTOCOL_VERSION_META_KEY,
  UnsupportedProtocolVersionError,
  isJSONRPCRequest,
} from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";

import { conformanceServer } from "./server.mjs";

/** @import { JSONRPCMessage } from "@modelcontextprotocol/server" */

const STATELESS = "2026-07-28";

const transport = new StdioServerTransport();
serveStdio(() => conformanceServer(), { transport });

// Over HTTP the SDK checks the revision of each request, but on stdio only until it has served one.
const serve = transport.onmessage;
transport.onmessage = (/** @type {JSONRPCMessage} */ message) => {
  if (!isJSONRPCRequest(message)) return serve?.(message);
  const requested = String(message.params?._meta?.[PROTOCOL_VERSION_META_KEY] ?? STATELESS);
  if (requested === STATELESS) return serve?.(message);
  const unsupported = new UnsupportedProtocolVersionError({ supported: [STATELESS], requested });
  const error = { code: unsupported.code, message: unsupported.message, data: unsupported.data };
  transport.send({ jsonrpc: "2.0", id: message.id, error });
};
