// The pages that the browser is sent to, on loopback.
import { serveHttp } from "./loopback.mjs";

export const DOWNLOAD_BYTES = 1_000_000;
export const DOWNLOAD_NAMES = Array.from({ length: 6 }, (_, n) => `cargo-${n}.bin`);

/** @param {string} body */
function page(body) {
  return `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><title>Harbour</title>${body}`;
}

/** @param {number} n */
function berthRow(n) {
  const button = `<button onclick="document.title = 'Booked berth ${n}'">Book ${n}</button>`;
  return `<tr><td>Berth ${n}</td><td>${20 + (n % 70)} metres</td><td>${button}</td></tr>`;
}

const PAGES = new Map([
  ["/berths", page(`<table>${Array.from({ length: 1000 }, (_, n) => berthRow(n)).join("")}</table>`)],
  ["/downloads", page(DOWNLOAD_NAMES.map((name) => `<p><a href="/${name}" download>${name}</a>`).join(""))],
]);

export function serveSite() {
  return serveHttp(({ url = "" }, response) => {
    if (PAGES.has(url)) {
      response.writeHead(200, { "content-type": "text/html" }).end(PAGES.get(url));
    } else if (DOWNLOAD_NAMES.includes(url.slice(1))) {
      response
        .writeHead(200, { "content-type": "application/octet-stream" })
        .end(Buffer.alloc(DOWNLOAD_BYTES));
    } else {
      response.writeHead(404).end();
    }
  });
}
