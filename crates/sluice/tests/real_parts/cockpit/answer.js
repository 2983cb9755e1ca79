// A run is started from its form, its question answered and its result approved, all by keyboard.

const assert = require("node:assert/strict");
const { audit, play, settled, sluice } = require("./stage");

play(async ({ page }) => {
  await page.keyboard.type("gr");
  await page.getByText("No runs yet").waitFor();
  await page.keyboard.press("n");
  await page.getByRole("link", { name: /^spec/ }).click();
  await page.getByLabel("topic").fill("login");
  await audit(page);
  await page.keyboard.press("Enter");
  await page.locator(".card.partial").waitFor();

  await page.keyboard.type("gn");
  await page.getByRole("heading", { name: "Spent today" }).waitFor();
  await page.getByRole("listitem").getByText("Which login provider?").waitFor();
  await page.getByRole("heading", { name: "Spec for login" }).waitFor();
  await page.locator(".spend", { hasText: "$0.25" }).waitFor();
  await audit(page);

  // A change that arrives in mid-sentence must cost neither the words nor the focus.
  await page.keyboard.type("wUse ");
  await sluice(0, "task", "new", "--title", "Something else");
  await page.getByRole("link", { name: "Tasks 1" }).waitFor();
  await page.keyboard.type("OAuth.");
  assert.equal(await page.getByLabel("Your answer").inputValue(), "Use OAuth.");
  await page.keyboard.press("Control+Enter");

  await page.locator("details[open]", { hasText: "Ship it?" }).locator(".prose", { hasText: "Use OAuth." }).waitFor();
  await settled(page);
  await page.keyboard.press("a");
  await page.getByText("Nothing needs you").waitFor();
  await page.keyboard.type("gr");
  await page.locator("a.row", { hasText: "spec-login" }).getByRole("img", { name: "success" }).waitFor();
});
