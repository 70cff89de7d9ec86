// The TypeScript SDK 2.x as a client that follows tasks. Takes a plan and a command; prints each task's end.
const { Client } = require("@modelcontextprotocol/client");
const { TasksClientExtension } = require("@modelcontextprotocol/client/ext/tasks");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function main(plan, [command, ...args]) {
  const tasks = new TasksClientExtension();
  const options = { versionNegotiation: { mode: "auto" }, extensions: [tasks] };
  const client = new Client({ name: "typescript2", version: "1" }, options);
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  for (const step of plan) {
    const { task } = await tasks.callTool({ name: step.tool, arguments: step.args });
    if (step.then === "cancel") await tasks.cancel(task.taskId);
    const { status, result, error } = await tasks.waitFor(task.taskId);
    console.log(JSON.stringify({ status, result, error }));
  }
  await client.close();
}

main(JSON.parse(process.argv[2]), process.argv.slice(3));
