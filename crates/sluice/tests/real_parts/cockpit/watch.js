// A run that a terminal starts appears, prints, ends, and all of it shows with no reload.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { writeFile } = require("node:fs/promises");
const { audit, play, sluice } = require("./stage");

play(async ({ page }) => {
  assert.equal(new URL(page.url()).search, "", "the token leaves the address bar");
  assert.equal(await page.evaluate("document.cookie"), "", "no script can read the cookie");
  await page.evaluate("window.sameDocument = true");
  await page.keyboard.type("gr");
  await page.getByText("No runs yet").waitFor();
  await audit(page);

  execFileSync("mkfifo", ["one", "two"]);
  const run = sluice(0, "run", "steps");
  await page.locator("a.row", { hasText: "steps" }).waitFor();
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await page.locator(".card.running", { hasText: "build" }).waitFor();
  await page.locator(".card.blocked", { hasText: "0 of 6 done" }).waitFor();
  await page.locator(".log", { hasText: "first line" }).waitFor();
  await writeFile("one", "\n");
  await page.locator(".log", { hasText: "second line" }).waitFor();
  await audit(page);
  await writeFile("two", "\n");
  await run;
  await page.locator(".bar .badge", { hasText: "Success" }).waitFor();

  await page.locator(".card.success", { hasText: "6 of 6 done" }).click();
  await page.locator(".timeline a", { hasText: "test-c" }).click();
  await page.getByRole("heading", { name: "test-c" }).waitFor();
  await page.keyboard.press("j");
  await page.getByRole("heading", { name: "test-d" }).waitFor();
  await page.goBack();
  await page.getByRole("heading", { name: "test-c" }).waitFor();
  assert.equal(await page.evaluate("window.sameDocument"), true);
});
