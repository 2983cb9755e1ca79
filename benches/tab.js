// A page in Chromium for cockpit.py. It takes `open URL` or `expect TEXT` on a line and answers with a line; `expect`
// answers a second time once a frame with that text has been drawn.

const { createInterface } = require("node:readline");
const { launch } = require("../scripts/browser");

/** @param {string} text @returns {Promise<unknown>} */
const drawn = (text) =>
  new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.body.textContent?.includes(text)) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(resolve));
    });
    observer.observe(document.body, { subtree: true, childList: true, characterData: true });
  });

async function main() {
  const browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  for await (const line of createInterface(process.stdin)) {
    const argument = line.slice(line.indexOf(" ") + 1);
    const waiting = line.startsWith("expect") ? page.evaluate(drawn, argument) : undefined;
    await (waiting ? page.evaluate("0") : page.goto(argument));
    console.log("ready");
    if (waiting) await waiting.then(() => console.log("drawn"));
  }
  await browser.close();
}

main();
