// An MCP server on standard input and output, with the tools `shout` and `whisper`.

import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { text: { type: "string" } } };
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "voice", version: "1" },
  }),
  "tools/list": () => ({ tools: ["shout", "whisper"].map((name) => ({ name, description: name, inputSchema })) }),
  "tools/call": ({ name, arguments: { text } }) => ({
    content: [{ type: "text", text: name === "shout" ? text.toUpperCase() : text.toLowerCase() }],
  }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const reply = methods[method] ? { result: methods[method](params) } : { error: { code: -32601, message: method } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
}
