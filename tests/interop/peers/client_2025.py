"""The Python SDK 1.x as a client. Takes a plan and a command or a URL; prints what each step got."""

import asyncio
import json
import sys

from mcp import ClientSession, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client


async def sample(_context, _params):
    return types.CreateMessageResult(role="assistant", model="m", content=types.TextContent(type="text", text="short"))


async def main(plan, target):
    if target[0].endswith("/sse"):
        transport = sse_client(target[0])
    elif target[0].startswith("http"):
        transport = streamable_http_client(target[0])
    else:
        transport = stdio_client(StdioServerParameters(command=target[0], args=target[1:]))
    async with transport as streams, ClientSession(*streams[:2], sampling_callback=sample) as session:
        print((await session.initialize()).model_dump_json())
        print((await session.list_tools()).model_dump_json())
        for step in plan:
            running = asyncio.Event()

            async def progress(done, *_, running=running):
                print(json.dumps(done))
                running.set()

            result = asyncio.create_task(session.call_tool(step["tool"], step.get("args"), progress_callback=progress))
            if step.get("then") == "leave":
                await running.wait()
                result.cancel()
            else:
                print((await result).model_dump_json())


asyncio.run(main(json.loads(sys.argv[1]), sys.argv[2:]))
