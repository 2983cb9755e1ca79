// Starts Chromium for the tests, the benchmark and the README's picture: $CHROMIUM, or `chromium` on PATH.

const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

exports.launch = () => {
  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-quic", "--disable-gpu"] });
};
