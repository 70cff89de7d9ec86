// A server on the TypeScript SDK 2.x whose one tool runs as a task, and ends as it is told to.
const { McpServer } = require("@modelcontextprotocol/server");
const { InMemoryTaskStore, TasksExtension } = require("@modelcontextprotocol/server/ext/tasks");
const { serveStdio } = require("@modelcontextprotocol/server/stdio");
const { z } = require("zod");

serveStdio(() => {
  const store = new InMemoryTaskStore();
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 10, defaultTtlMs: null });
  const server = new McpServer({ name: "deployer", version: "1" }, { extensions: [tasks] });
  server.registerTool("deploy", { inputSchema: z.object({ end: z.string() }) }, async ({ end }, context) => {
    const task = await tasks.create(context);
    const handle = store.handle(task.taskId);
    const ends = {
      ok: () => handle.complete({ content: [] }),
      is_error: () => handle.complete({ content: [], isError: true }),
      fail: () => handle.fail({ code: -32603, message: "rollout failed" }),
    };
    if (end in ends) setTimeout(ends[end], 50);
    return task;
  });
  return server;
});
