// Loaded ahead of a real server, this makes it outlast both the end of its input and SIGTERM.
// A server that leaves by itself would prove nothing about freeboard.
import { writeFileSync } from "node:fs";

writeFileSync("server.pid", String(process.pid));
process.on("SIGTERM", () => {});
// Long enough to fail the test, short enough that a failed one leaves nothing running.
setTimeout(() => process.exit(), 60_000);
