// The TypeScript SDK 1.x as a client. Takes a plan and a command or a URL; prints what each step got.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { SSEClientTransport } = require("@modelcontextprotocol/sdk/client/sse.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { CreateMessageRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

const print = (value) => console.log(JSON.stringify(value));

async function follow(client, { tool, args, then }) {
  const params = { name: tool, arguments: args };
  if (then === "poll") {
    for await (const message of client.experimental.tasks.callToolStream(params, undefined, { task: {} })) {
      if (message.type === "result") print(message.result.content);
      if (message.type === "error") throw message.error;
    }
    return;
  }
  const abort = new AbortController();
  await new Promise((next) => {
    const onprogress = ({ progress }) => {
      print(progress);
      if (then === "cancel") abort.abort();
      if (then === "leave") next();
    };
    const call = client.callTool(params, undefined, { signal: abort.signal, onprogress });
    call.then(print, (error) => print(error.code)).then(next);
  });
}

async function main(plan, [command, ...args]) {
  const client = new Client({ name: "typescript1", version: "1" }, { capabilities: { sampling: {}, tasks: {} } });
  const sampled = { role: "assistant", model: "m", content: { type: "text", text: "short" } };
  client.setRequestHandler(CreateMessageRequestSchema, () => sampled);
  const Remote = command.endsWith("/sse") ? SSEClientTransport : StreamableHTTPClientTransport;
  const isRemote = command.startsWith("http");
  await client.connect(isRemote ? new Remote(new URL(command)) : new StdioClientTransport({ command, args }));
  print(await client.listTools());
  for (const step of plan) await follow(client, step);
  await client.close();
}

main(JSON.parse(process.argv[2]), process.argv.slice(3));
