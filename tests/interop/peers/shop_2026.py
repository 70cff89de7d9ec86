"""A server of revision 2026-07-28 on the Python SDK 2.x: on stdio, or on the loopback port given."""

import sys
from typing import Annotated

import anyio
from mcp import types
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve, Sample
from pydantic import BaseModel

server = MCPServer("shop", version="1", log_level="CRITICAL")


class Consent(BaseModel):
    ok: bool


def consent(order: str) -> Elicit[Consent]:
    return Elicit(f"Refund {order}?", Consent)


def draft(text: str) -> Sample:
    return Sample([types.SamplingMessage(role="user", content=types.TextContent(type="text", text=text))], max_tokens=9)


@server.tool()
def add(a: float, b: float) -> float:
    return a + b


@server.tool()
async def slow(seconds: float, context: Context) -> str:
    await context.report_progress(1, 2)
    await anyio.sleep(seconds)
    return "done"


@server.tool()
def refund(order: str, answer: Annotated[Consent, Resolve(consent)]) -> str:
    return f"refunded {order}: {answer.ok}"


@server.tool()
def summarize(text: str, answer: Annotated[types.CreateMessageResult, Resolve(draft)]) -> str:
    return answer.content.text


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
