// A rerun shows what it will affect, takes a note, and leaves the difference on the node's card.

const assert = require("node:assert/strict");
const { audit, play, sluice } = require("./stage");

play(async ({ page }) => {
  await sluice(3, "run", "spec", "-p", "topic=login");
  await sluice(0, "gates", "resolve", "1", "answer", "--text", "Use OAuth.");
  await page.getByText("Ship it?").waitFor();
  await page.getByRole("link", { name: "spec-login / ship" }).click();
  await page.locator(".graph a", { hasText: /^spec/ }).click();
  await page.locator(".node:has(h2:text-is('spec'))").getByRole("link", { name: "Rerun" }).waitFor();
  await page.keyboard.press("r");

  await page.getByRole("heading", { name: "What this affects" }).waitFor();
  assert.deepEqual(await page.locator(".row .name").allTextContents(), ["spec", "ship"]);
  await audit(page);
  await page.keyboard.type("Use SAML.");
  await page.keyboard.press("Control+Enter");

  await page.locator(".node .thread", { hasText: "Use SAML." }).waitFor();
  await page.keyboard.press("2");
  await page.locator(".node ins", { hasText: "Use SAML." }).waitFor();
  await audit(page);
  await page.keyboard.press("5");
  await page.getByRole("img", { name: "Completion after each attempt: 100% 100% 100%" }).waitFor();
  await audit(page);
});
