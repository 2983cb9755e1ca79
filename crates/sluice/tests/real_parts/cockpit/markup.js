// Follows every link of the cockpit, with markup in all that comes from outside, and then opens a report.

const assert = require("node:assert/strict");
const { resolve } = require("node:path");
const { pathToFileURL } = require("node:url");
const { audit, play, sluice } = require("./stage");

const MARKUP = process.env.MARKUP ?? "";

/** The bundled workflows hold no outside text, and a search adds nothing to the pages it links to. @param {string} link */
const worthVisiting = (link) => !/^\/workflows\/(?!thank|broken)|[?&]q=/.test(link);

/** @param {import("playwright-core").Page} page */
async function assertInert(page) {
  const live = await page.locator(".injected, main script, main img, a[href^='javascript']").count();
  assert.equal(live, 0, `markup came alive on ${page.url()}`);
  return (await page.locator("main").textContent())?.includes(MARKUP);
}

play(async ({ page, daemon }) => {
  await sluice(1, "run", "marked");
  await sluice(0, "task", "new", "--title", MARKUP, "--brief-file", "notes.md", "--prop", `area=${MARKUP}`);
  await page.locator("#draft-1").waitFor();

  const typed = ["/runs", "/runs/1", "/tasks", "/workflows", "/units"].map((path) => `${path}?q=${encodeURIComponent(MARKUP)}`);
  const addresses = new Set(["/", ...typed]);
  const [audited, showing] = [new Set(), new Set()];
  for (const address of addresses) {
    const response = await page.goto(new URL(address, daemon.url).href);
    assert.equal(response?.status(), 200, address);
    const kind = address.replace(/\?.*/, "").replace(/^(\/\w+\/)(?!new)[^/]+/, "$1ID");
    if (await assertInert(page)) showing.add(kind);
    if (!audited.has(kind)) await audit(page);
    audited.add(kind);
    const links = await page.locator("a[href^='/']:not([download])").evaluateAll((all) => all.map((a) => a.getAttribute("href") ?? ""));
    links.filter(worthVisiting).forEach((link) => addresses.add(link));
  }
  const kinds = ["/", "/outbox", "/runs/ID", "/runs/new", "/tasks", "/tasks/ID", "/units", "/units/ID", "/workflows", "/workflows/ID"];
  assert.deepEqual([...showing].toSorted(), kinds, "the text is shown, and not just dropped");

  await page.goto(pathToFileURL(resolve(await sluice(0, "report", "marked", "--transcripts"))).href);
  assert.ok(await assertInert(page));
  await audit(page);
});
