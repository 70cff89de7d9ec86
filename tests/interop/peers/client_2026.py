"""The Python SDK 2.x as a client. Takes a plan and a command or a URL; prints what each step got."""

import json
import sys

import anyio
from mcp import Client, StdioServerParameters, types


async def sample(_context, _params):
    return types.CreateMessageResult(role="assistant", model="m", content=types.TextContent(type="text", text="short"))


async def elicit(_context, params):
    if "A-2" in params.message:
        return types.ElicitResult(action="decline")
    return types.ElicitResult(action="accept", content={"ok": True})


async def main(plan, target):
    server = target[0] if target[0].startswith("http") else StdioServerParameters(command=target[0], args=target[1:])
    async with Client(server, sampling_callback=sample, elicitation_callback=elicit) as client:
        print((await client.list_tools()).model_dump_json())
        for step in plan:
            with anyio.CancelScope() as scope:

                async def progress(done, *_, step=step, scope=scope):
                    print(json.dumps(done))
                    if step.get("then") == "cancel":
                        scope.cancel()

                result = await client.call_tool(step["tool"], step.get("args"), progress_callback=progress)
                print(result.model_dump_json())


anyio.run(main, json.loads(sys.argv[1]), sys.argv[2:])
