"""A model that follows a script, behind the four APIs that the clients speak.

A script is a list of steps, and a step is a list of calls that are made in parallel. A prompt names its script, as in
"Follow script main." The model counts its own answers since that prompt to find the step. After the last it gives
its reply. Codex's automatic reviewer gets the script "reviewer", and then allows what it was asked about.
"""

import itertools
import json
import re
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CALLED = object()
ALLOW = json.dumps({"outcome": "allow"})


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def events(*items, named=True):
    return "".join((f"event: {item['type']}\n" if named else "") + f"data: {json.dumps(item)}\n\n" for item in items)


class Messages:
    """Anthropic's API, for Claude Code."""

    def history(self, request):
        for message in request["messages"]:
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if message["role"] == "user":
                yield from (block["text"] for block in blocks if block["type"] == "text")
            elif any(block["type"] == "tool_use" for block in blocks):
                yield CALLED

    def answer(self, calls, tokens, last_words):
        usage = {"input_tokens": tokens, "output_tokens": 1}
        message = {"id": new_id("msg"), "role": "assistant", "model": "scripted", "content": [], "usage": usage}
        blocks = [
            (
                {"type": "tool_use", "id": new_id("toolu"), "name": tool, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
            )
            for tool, arguments in calls
        ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": last_words})]
        text = events({"type": "message_start", "message": message})
        for index, (start, delta) in enumerate(blocks):
            text += events(
                {"type": "content_block_start", "index": index, "content_block": start},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            )
        stop = {"stop_reason": "tool_use" if calls else "end_turn"}
        return text + events({"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"})


class Responses:
    """OpenAI's Responses API, for Codex. A tool may be named `namespace/tool`, and its input may be plain text."""

    def history(self, request):
        previous = ""
        for item in request["input"]:
            kind = item.get("type", "message")
            if kind.endswith("_call") and not previous.endswith("_call"):
                yield CALLED
            elif kind == "agent_message" or item.get("role") == "user":
                yield json.dumps(item.get("content"))
            previous = kind

    def item(self, tool, arguments):
        *namespace, name = tool.split("/")
        item = {"id": new_id("fc"), "call_id": new_id("call"), "name": name}
        if namespace:
            item["namespace"] = namespace[0]
        if isinstance(arguments, str):
            return {**item, "type": "custom_tool_call", "input": arguments}
        return {**item, "type": "function_call", "arguments": json.dumps(arguments)}

    def review(self, request, steps):
        calls = steps[sum(item is CALLED for item in self.history(request)) :]
        return self.answer(calls[0] if calls else [], 1, ALLOW)

    def answer(self, calls, tokens, last_words):
        done = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": last_words}]}
        items = [self.item(*call) for call in calls] or [done]
        response = {"id": new_id("resp"), "usage": {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens}}
        return events(
            {"type": "response.created", "response": response},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": response},
        )


class ChatCompletions:
    """OpenAI's older API, for Copilot CLI and opencode."""

    def history(self, request):
        for message in request["messages"]:
            if message["role"] == "user":
                yield json.dumps(message["content"])
            elif message.get("tool_calls"):
                yield CALLED

    def answer(self, calls, tokens, last_words):
        def chunk(delta, finish_reason):
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            return {
                "id": "c",
                "object": "chat.completion.chunk",
                "created": 1,
                "model": "scripted",
                "choices": [choice],
            }

        functions = [{"name": tool, "arguments": json.dumps(arguments)} for tool, arguments in calls]
        tool_calls = [
            {"index": index, "id": new_id("call"), "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]
        delta = {"role": "assistant", **({"tool_calls": tool_calls} if calls else {"content": last_words})}
        end = chunk({}, "tool_calls" if calls else "stop")
        return events(chunk(delta, None), end, named=False) + "data: [DONE]\n\n"


class GenerateContent:
    """Google's API, for Gemini CLI."""

    def history(self, request):
        for content in request["contents"]:
            if any("functionCall" in part for part in content["parts"]):
                yield CALLED
            elif content.get("role") == "user":
                yield from (part["text"] for part in content["parts"] if "text" in part)

    def answer(self, calls, tokens, last_words):
        parts = [{"functionCall": {"name": tool, "args": arguments}} for tool, arguments in calls] or [
            {"text": last_words}
        ]
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        return events({"candidates": [candidate], "usageMetadata": {"promptTokenCount": tokens}}, named=False)


APIS = {
    "/messages": Messages(),
    "/responses": Responses(),
    "/chat/completions": ChatCompletions(),
    ":streamGenerateContent": GenerateContent(),
}


def next_calls(scripts, history):
    steps = []
    for item in history:
        if item is CALLED:
            steps = steps[1:]
        elif named := re.search(r"Follow script (\w+)", item):
            steps = scripts[named[1]]
    return steps[0] if steps else []


def server(scripts, reply, transcript, before_answer, is_troubled):
    """A server on a free loopback port. It adds each request to the open file `transcript`.

    A troubled one fails its second request, and reports a full context with its last answer.
    """
    requests = itertools.count(1)

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            api = next((api for end, api in APIS.items() if self.path.split("?")[0].endswith(end)), None)
            if api is None:
                return self.send_error(404)
            request = json.loads(body)
            print(json.dumps(request), file=transcript, flush=True)
            before_answer()
            # A client's side job, such as finding a title, has no tools or asks for an answer in a schema.
            has_tools = "format" not in request.get("text", {}) if isinstance(api, Responses) else "tools" in request
            if is_troubled and has_tools and next(requests) == 2:
                return self.send_error(503)
            if self.headers["x-openai-subagent"] == "guardian":
                text = api.review(request, scripts["reviewer"]).encode()
            else:
                calls = next_calls(scripts, api.history(request)) if has_tools else []
                text = api.answer(calls, 990_000 if is_troubled and not calls else 1, reply).encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)
