// client.cjs TOOL ARGUMENTS OUTPUT COMMAND...: calls a tool with the official SDK.
const assert = require("node:assert");
const { writeFileSync } = require("node:fs");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main(name, json, output, command, ...args) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  const { tools } = await client.listTools();
  assert(tools.some((tool) => tool.name === name));
  writeFileSync(output, JSON.stringify(await client.callTool({ name, arguments: JSON.parse(json) })));
  await client.close();
}

main(...process.argv.slice(2));
