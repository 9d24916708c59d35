// A tool that asks, on the TypeScript SDK. Like most, it does not pass the call's abort signal on.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const mcp = new McpServer({ name: "on-node", version: "1" });
const said = (text) => ({ content: [{ type: "text", text }] });
const form = { type: "object", properties: { confirm: { type: "boolean" } }, required: ["confirm"] };
let paid = 0;

mcp.registerTool("pay", {}, async () => {
  const answer = await mcp.server.elicitInput({ message: "Pay 12.50?", requestedSchema: form });
  if (answer.action !== "accept" || answer.content?.confirm !== true) return said("Not paid");
  paid += 1;
  return said("Paid");
});
mcp.registerTool("payments", {}, async () => said(`${paid} payments at ${new Date().toISOString()}`));

await mcp.connect(new StdioServerTransport());
