// Drives `shelfscope serve` with the TypeScript SDK's client: node host.mjs NPM_PREFIX COMMAND...
import { createRequire } from "node:module";

const [prefix, command, ...args] = process.argv.slice(2);
const require = createRequire(`${prefix}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "host", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
const call = (name, args) => client.callTool({ name: "call", arguments: { name, args } });
console.log(
  JSON.stringify({
    instructions: client.getInstructions(),
    tools: (await client.listTools()).tools.map((tool) => tool.name),
    echo: await call("every_echo", { message: "hi" }),
    image: await call("every_get_tiny_image", {}),
    misfit: await call("every_echo", {}),
  }),
);
await client.close();
