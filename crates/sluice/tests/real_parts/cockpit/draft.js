// A draft is edited and approved. It changes elsewhere meanwhile, so the first approval must not count.

const assert = require("node:assert/strict");
const { audit, play, settled, sluice } = require("./stage");

play(async ({ page }) => {
  await page.keyboard.type("go");
  await page.getByRole("heading", { name: "Add paging" }).waitFor();
  await page.locator(".preview", { hasText: "Thanks: Add paging" }).waitFor();
  await audit(page);

  await page.keyboard.press("e");
  await page.keyboard.press("Control+a");
  await page.keyboard.type("Thank you, in my own words.");
  await sluice(0, "outbox", "edit", "1", "--text", "Changed in a terminal.");
  await page.locator(".preview", { hasText: "Changed in a terminal." }).waitFor({ state: "attached" });
  await settled(page);
  await page.keyboard.press("Control+Enter");
  await page.getByText("changed since you saw it").waitFor();
  await page.locator("form:not([aria-busy]) .preview", { hasText: "Changed in a terminal." }).waitFor();
  assert.equal(JSON.parse(await sluice(0, "outbox", "--json"))[0].status, "held");
  assert.equal(await page.getByLabel("The text to post").inputValue(), "Thank you, in my own words.");

  await page.getByRole("button", { name: "Approve and send" }).dblclick();
  await page.locator("details .badge", { hasText: "Sent" }).waitFor();
  await page.getByText("No drafts").waitFor();
}, /status of 409/);
