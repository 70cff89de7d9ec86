"""A server of revision 2025-11-25 on the Python SDK 1.x: on stdio, or on the loopback port given.

With a port, SHOP_TRANSPORT may be `sse`, or `mounted` for a mount at /mcp in Starlette, which redirects to /mcp/.
"""

import os
import sys

import anyio
import uvicorn
from mcp import types
from mcp.server.fastmcp import Context, FastMCP
from starlette.applications import Starlette
from starlette.routing import Mount

server = FastMCP("shop", host="127.0.0.1", port=int(sys.argv[1]) if sys.argv[1:] else 0, log_level="ERROR")
server.settings.transport_security.allowed_hosts.append("shop.test:*")


@server.tool()
def add(a: float, b: float) -> float:
    return a + b


@server.tool()
async def slow(seconds: float, context: Context) -> str:
    await context.report_progress(1, 2)
    await anyio.sleep(seconds)
    return "done"


@server.tool()
async def stuck(context: Context) -> str:
    """Cannot be cancelled, so that only a signal ends the server."""
    with anyio.CancelScope(shield=True):
        await context.report_progress(1, 2)
        await anyio.sleep(600)
    return "done"


@server.tool()
async def summarize(text: str, context: Context) -> str:
    message = types.SamplingMessage(role="user", content=types.TextContent(type="text", text=text))
    answer = await context.session.create_message([message], max_tokens=9, related_request_id=context.request_id)
    return answer.content.text


transport = os.environ.get("SHOP_TRANSPORT", "streamable-http") if sys.argv[1:] else "stdio"
if transport == "mounted":
    server.settings.streamable_http_path = "/"
    app = Starlette(
        routes=[Mount("/mcp", server.streamable_http_app())], lifespan=lambda _: server.session_manager.run()
    )
    uvicorn.run(app, host="127.0.0.1", port=server.settings.port, log_level="error")
else:
    server.run(transport)
