// Plays the example day, and saves a picture of its cockpit to the file that is named.

const { spawn } = require("node:child_process");
const { createInterface } = require("node:readline");
const { launch } = require("./browser");

/** @param {string} url @param {string} path */
async function photograph(url, path) {
  const browser = await launch();
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, deviceScaleFactor: 1.5 });
    await page.goto(url);
    await page.locator("summary:has(.badge:text-is('Review'))").first().click();
    await page.mouse.move(0, 0);
    await page.screenshot({ path, fullPage: true });
  } finally {
    await browser.close();
  }
}

async function main() {
  const day = spawn("cargo", ["run", "--quiet", "--example", "day"], { stdio: ["ignore", "pipe", "inherit"] });
  try {
    for await (const url of createInterface(day.stdout)) return await photograph(url, process.argv[2]);
    throw new Error("the example printed no URL");
  } finally {
    day.kill();
  }
}

main();
