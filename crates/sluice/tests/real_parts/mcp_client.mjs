// Connects the official MCP SDK's client to `sluice mcp`, makes the calls given as JSON, and prints what came back.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { CallToolResultSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

/** @type {[name: string, args: Record<string, unknown>][]} */
const calls = JSON.parse(process.argv[2] ?? "[]");
/** @type {string[]} */
const asked = [];

const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
client.setRequestHandler(ElicitRequestSchema, (request) => {
  asked.push(request.params.message);
  return { action: "cancel" };
});
const env = /** @type {Record<string, string>} */ (process.env);
await client.connect(new StdioClientTransport({ command: "sluice", args: ["mcp"], env }));

const { tools } = await client.listTools();
const results = [];
for (const [name, args] of calls) {
  let progress = 0;
  const options = { onprogress: () => void progress++, timeout: 200_000 };
  const result = CallToolResultSchema.parse(await client.callTool({ name, arguments: args }, undefined, options));
  const text = result.content.map((part) => (part.type === "text" ? part.text : "")).join("");
  results.push({ name, failed: result.isError ?? false, text, progress });
}
await client.close();
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), results, asked }));
