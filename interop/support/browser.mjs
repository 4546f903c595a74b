// Opens one of freeboard's pages in Chromium.
import { readFileSync } from "node:fs";

// It comes with the Playwright server, which pins its version.
import { chromium } from "playwright-core";

import { interopPath, pathFromEnv } from "./programs.mjs";

/** @import { Page } from "playwright-core" */
/** @import { Scratch } from "./scratch.mjs" */

/**
 * Opens `url`, and collects the URL of each request but the page's own, and each error that the browser logs.
 * A request that the page's policy blocks is among the errors.
 * @param {string} url A file, or on loopback: no other name resolves.
 * @param {Scratch} scratch
 */
export async function openPage(url, { env }) {
  const { args } = JSON.parse(readFileSync(interopPath("servers/playwright.json"), "utf8")).browser
    .launchOptions;
  const browser = await chromium.launch({
    executablePath: pathFromEnv("CHROMIUM"),
    args,
    env: { PATH: process.env.PATH, HOME: env.HOME },
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    /** @type {string[]} */
    const requests = [];
    /** @type {string[]} */
    const errors = [];
    page.on("request", (request) => {
      if (request.url() !== url) requests.push(request.url());
    });
    page.on("console", (message) => {
      if (message.type() === "error") errors.push(message.text());
    });
    page.on("pageerror", (error) => errors.push(error.message));
    await page.goto(url, { waitUntil: "networkidle" });
    return { page, requests, errors, close: () => browser.close() };
  } catch (error) {
    // An open browser would keep the test runner waiting.
    await browser.close();
    throw error;
  }
}

/**
 * The pixels by which the whole page scrolls sideways in a window of this width.
 * @param {Page} page
 * @param {number} width
 */
export async function overflowAt(page, width) {
  await page.setViewportSize({ width, height: 800 });
  return page.locator("html").evaluate((root) => root.scrollWidth - root.clientWidth);
}
