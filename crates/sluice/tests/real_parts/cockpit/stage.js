// What every scenario starts from: a daemon, and a browser on its cockpit that must report no fault.

const assert = require("node:assert/strict");
const { execFile, spawn } = require("node:child_process");
const { once } = require("node:events");
const { createInterface } = require("node:readline");
const axe = require("axe-core");
const { launch } = require("../../../../../scripts/browser");

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {{ url: URL, stop: () => Promise<void> }} Daemon */

const SLUICE = process.env.SLUICE ?? "sluice";
/** @type {Set<import("node:child_process").ChildProcess>} */
const children = new Set();

/** Runs a command to its end, which must be with this status. @param {number} status @param {string[]} words @returns {Promise<string>} */
function sluice(status, ...words) {
  return new Promise((resolve, reject) => {
    const child = execFile(SLUICE, words, (_, out, errors) =>
      child.exitCode === status ? resolve(out.trim()) : reject(new Error(`${words}: exit ${child.exitCode}\n${errors}`)),
    );
    children.add(child);
  });
}

/** @param {string} address @returns {Promise<Daemon>} */
async function serve(address) {
  const child = spawn(SLUICE, ["serve", "--listen", address], { stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(child, "exit");
  children.add(child);
  for await (const line of createInterface(child.stdout)) {
    return { url: new URL(line), stop: async () => void (child.kill() && (await ended)) };
  }
  throw new Error("the daemon printed no URL");
}

/** Fails on a serious finding of axe-core, in either colour scheme. @param {Page} page */
async function audit(page) {
  await page.evaluate(axe.source);
  for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
    await page.emulateMedia({ colorScheme });
    /** @type {import("axe-core").AxeResults} */
    const { violations } = await page.evaluate("axe.run({ preload: false })");
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const found = serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    assert.deepEqual(found, [], `${page.url()} in ${colorScheme}`);
  }
}

/** Waits until the open item has been on show long enough to be decided. @param {Page} page */
const settled = (page) => page.locator("html:not([data-settling])").waitFor();

/**
 * @param {(stage: { page: Page, daemon: Daemon }) => Promise<void>} scenario
 * @param {RegExp} [expected] Console errors that the scenario causes on purpose.
 */
async function play(scenario, expected) {
  const browser = await launch();
  try {
    const daemon = await serve("127.0.0.1:0");
    const page = await browser.newPage({ viewport: { width: 1360, height: 900 } });
    page.setDefaultTimeout(90000);
    /** @type {string[]} */
    const faults = [];
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
    page.on("request", (request) => [daemon.url.origin, "file:"].some((own) => request.url().startsWith(own)) || faults.push(request.url()));
    await page.goto(daemon.url.href);
    await scenario({ page, daemon }).catch(async (error) => {
      console.error(page.url(), await page.locator("body").innerText(), faults);
      throw error;
    });
    assert.deepEqual(faults.filter((fault) => !expected?.test(fault)), []);
  } finally {
    await browser.close();
    children.forEach((child) => child.kill());
  }
}

module.exports = { audit, play, serve, settled, sluice };
