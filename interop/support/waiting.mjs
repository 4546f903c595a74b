import { setTimeout as sleep } from "node:timers/promises";

/**
 * Polls `condition`, and returns whether it came true before the deadline.
 * @param {() => boolean} condition
 * @param {number} deadline On the clock of performance.now().
 */
export async function waitUntil(condition, deadline) {
  while (!condition()) {
    if (performance.now() > deadline) return false;
    await sleep(25);
  }
  return true;
}
