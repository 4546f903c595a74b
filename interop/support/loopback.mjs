// An HTTP server on a free loopback port, for the length of a test.
import { once } from "node:events";
import { createServer } from "node:http";

/** @import { IncomingMessage, RequestListener } from "node:http" */

/** @param {RequestListener} handle */
export async function serveHttp(handle) {
  /** @type {Pick<IncomingMessage, "method" | "url" | "headers">[]} */
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ method: request.method, url: request.url, headers: { ...request.headers } });
    handle(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return {
    origin: `http://127.0.0.1:${port}`,
    requests,
    dropConnections: () => server.closeAllConnections(),
    close: () => server.close().closeAllConnections(),
  };
}
