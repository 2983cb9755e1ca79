// Loaded by the OpenCode daemon that sluice starts, from a private folder that sluice also writes sessions' files to.

import { readFile } from "node:fs/promises";

/** @typedef {Record<string, string | Record<string, string>>} Rules */
/** @typedef {{ permission?: Rules, agent?: Record<string, { permission?: Rules }>, experimental?: object }} Config */

/**
 * The same rules, except that a command which they do not name is asked about.
 * @param {Rules} rules
 * @returns {Rules}
 */
function askAboutCommands({ bash, ...others }) {
  const given = bash ?? others["*"] ?? "ask";
  const patterns = { "*": "ask", ...(typeof given === "string" ? { "*": given } : given) };
  return { ...others, bash: { ...patterns, "*": patterns["*"] === "deny" ? "deny" : "ask" } };
}

export const Sluice = async () => ({
  /**
   * A sub-agent's session does not inherit its parent's rule to ask, so the rule has to be every agent's own.
   * @param {Config} config
   */
  async config(config) {
    config.permission = askAboutCommands(config.permission ?? {});
    for (const agent of Object.values(config.agent ?? {})) {
      if (agent.permission?.bash ?? agent.permission?.["*"]) agent.permission = askAboutCommands(agent.permission);
    }
    config.experimental = { ...config.experimental, continue_loop_on_deny: true };
  },

  /**
   * Gives a command its node's variables, and hides the password that would let it answer its own requests.
   * @param {{ sessionID?: string }} call
   * @param {{ env: Record<string, string> }} shell
   */
  async "shell.env"({ sessionID }, shell) {
    const variables = await readFile(new URL(`${sessionID}.json`, import.meta.url), "utf8").catch(() => "{}");
    Object.assign(shell.env, JSON.parse(variables), { OPENCODE_SERVER_PASSWORD: "", OPENCODE_CONFIG_CONTENT: "" });
  },
});
