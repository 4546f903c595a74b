// An HTTP server on a free loopback port, for the length of a test.
import { once } from "node:events";
import { createServer } from "node:http";

/** @import { IncomingMessage, RequestListener } from "node:http" */
/** @import { Socket } from "node:net" */

/** @param {RequestListener} handle */
export async function serveHttp(handle) {
  /** @type {Pick<IncomingMessage, "method" | "url" | "headers">[]} */
  const requests = [];
  /** @type {Map<Socket, "busy" | "idle" | "broken">} */
  const sockets = new Map();
  const server = createServer((request, response) => {
    const { socket } = request;
    if (sockets.get(socket) === "broken") return void socket.destroy();
    sockets.set(socket, "busy");
    response.on("finish", () => sockets.set(socket, "idle"));
    requests.push({ method: request.method, url: request.url, headers: { ...request.headers } });
    handle(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return {
    origin: `http://127.0.0.1:${port}`,
    requests,
    dropConnections: () => server.closeAllConnections(),
    /** As a network does: an idle connection looks open until it is used. */
    dropConnectionsSilently() {
      for (const [socket, state] of sockets) {
        if (state === "busy") socket.destroy();
        sockets.set(socket, "broken");
      }
    },
    close: () => server.close().closeAllConnections(),
  };
}
