// A page says that the daemon is gone, and catches up by itself when it is back.

const assert = require("node:assert/strict");
const { audit, play, serve, sluice } = require("./stage");

play(async ({ page, daemon }) => {
  await page.keyboard.type("gt");
  await page.getByText("No tasks yet").waitFor();
  await page.keyboard.type("nHalf a thought");
  await daemon.stop();
  await page.getByText("Reconnecting").waitFor();
  await sluice(0, "task", "new", "--title", "Made while it was down");

  await serve(daemon.url.host);
  await page.getByText("Made while it was down").waitFor();
  await page.getByText("Reconnecting").waitFor({ state: "hidden" });
  assert.equal(await page.getByLabel("A new task").inputValue(), "Half a thought");
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "Half a thought" }).click();

  await page.getByRole("heading", { name: "Timeline" }).waitFor();
  await page.keyboard.type("s+2d");
  await page.keyboard.press("Enter");
  await page.locator(".bar .badge", { hasText: "Scheduled" }).waitFor();
  await page.keyboard.press("?");
  await page.getByRole("dialog").waitFor();
  await audit(page);
}, /net::ERR_/);
