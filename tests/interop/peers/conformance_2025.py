"""What the conformance suite asks of a server, on the Python SDK 1.x and the loopback port given."""

import sys

import anyio
from mcp import types
from mcp.server.fastmcp import Audio, Context, FastMCP, Image
from mcp.server.fastmcp.prompts.base import UserMessage
from pydantic import BaseModel

server = FastMCP("conformance", host="127.0.0.1", port=int(sys.argv[1]), log_level="CRITICAL")
tool = server.tool(structured_output=False, description="For the suite")
prompt = server.prompt(description="For the suite")
IMAGE = Image(data=b"\x89PNG", format="png")


def embedded(uri):
    return types.EmbeddedResource(
        type="resource", resource=types.TextResourceContents(uri=uri, mimeType="text/plain", text="a")
    )


class Account(BaseModel):
    username: str
    email: str


@tool
def test_simple_text():
    return "text"


@tool
def test_image_content():
    return IMAGE


@tool
def test_audio_content():
    return Audio(data=b"RIFF", format="wav")


@tool
def test_embedded_resource():
    return embedded("test://embedded-resource")


@tool
def test_multiple_content_types():
    return ["text", IMAGE, embedded("test://mixed-content-resource")]


@tool
def test_error_handling():
    raise ValueError("as asked")


@tool
async def test_tool_with_logging(context: Context):
    for step in ["begun", "working", "done"]:
        await context.info(step)
        await anyio.sleep(0.05)
    return "logged"


@tool
async def test_tool_with_progress(context: Context):
    for done in [0, 50, 100]:
        await context.report_progress(done, 100)
        await anyio.sleep(0.05)
    return "done"


@tool
async def test_sampling(prompt: str, context: Context):
    message = types.SamplingMessage(role="user", content=types.TextContent(type="text", text=prompt))
    return str(await context.session.create_message([message], max_tokens=9, related_request_id=context.request_id))


@tool
async def test_elicitation(message: str, context: Context):
    return str(await context.elicit(message, Account))


@server.resource("test://static-text", description="Text")
def text() -> str:
    return "text"


@server.resource("test://static-binary", description="Bytes", mime_type="image/png")
def binary() -> bytes:
    return b"\x89PNG"


@server.resource("test://template/{id}/data", description="By id")
def by_id(id: str) -> str:
    return f"data of {id}"


@prompt
def test_simple_prompt():
    return "a prompt"


@prompt
def test_prompt_with_arguments(arg1: str, arg2: str):
    return f"{arg1} and {arg2}"


@prompt
def test_prompt_with_embedded_resource(resourceUri: str):
    return [UserMessage(embedded(resourceUri)), "read it"]


@prompt
def test_prompt_with_image():
    return [UserMessage(IMAGE.to_image_content()), "look at it"]


@server.completion()
async def complete(*_):
    return types.Completion(values=["a"])


server.run("streamable-http")
