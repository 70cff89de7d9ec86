"""Has the official SDKs read each case of model-streams.json, and prints the calls that they find.

Usage: model_sdks.py FILE, or model_sdks.py --later for responses that are fetched later, and answered.
The base URLs come from the environment, and the model's name tells the server the case.
"""

import itertools
import json
import sys
from pathlib import Path

import anthropic
import openai
from google import genai
from openai.lib.streaming.chat import ChatCompletionStreamState

HELLO = [{"role": "user", "content": "hello"}]
# What a reader has found beyond the calls, under the names that a `model_call` row has for it.
TOTALS = {}


def parsed(text):
    if not isinstance(text, str):
        return text or {}
    try:
        return json.loads(text or "{}")
    except ValueError:
        return text


def messages(model, streams):
    api = anthropic.Anthropic(max_retries=0).beta.messages
    if streams:
        with api.stream(model=model, messages=HELLO, max_tokens=9) as stream:
            message = stream.get_final_message()
    else:
        message = api.create(model=model, messages=HELLO, max_tokens=9)
    counts = message.usage.iterations or [message.usage]
    inputs = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    TOTALS.update(
        response_model=message.model,
        input_tokens=sum(getattr(count, key) or 0 for count in counts for key in inputs),
        output_tokens=sum(count.output_tokens for count in counts),
    )
    return [(block.id, block.name, block.input) for block in message.content if block.type.endswith("tool_use")]


def responses(model, streams):
    api = openai.OpenAI(max_retries=0).responses
    if streams:
        with api.stream(model=model, input=HELLO) as stream:
            response = stream.get_final_response()
    else:
        response = api.create(model=model, input=HELLO)
    return items_of(response)


def items_of(response):
    calls = []
    for item in (item.to_dict(warnings=False) for item in response.output):
        kind, ids = item.pop("type"), [item.pop(key, None) for key in ("call_id", "id")]
        name = item.pop("action") if kind == "multi_agent_call" else item.get("name") or kind.removesuffix("_call")
        if kind.startswith(("clock", "video", "image")):
            arguments = {key: value for key, value in item.items() if key != "execution"}
        else:
            arguments = item.get("input") or item.get("action") or item.get("operation") or parsed(item["arguments"])
        if not kind.endswith("_output"):
            calls.append((ids[0] or ids[1], name, arguments))
    return calls


def chat(model, streams):
    completion = openai.OpenAI(max_retries=0).chat.completions.create(model=model, messages=HELLO, stream=streams)
    if streams:
        state = ChatCompletionStreamState()
        for chunk in completion:
            state.handle_chunk(chunk)
        completion = state.current_completion_snapshot
    return [
        (call.id or None, call.custom.name, call.custom.input)
        if call.type == "custom"
        else (call.id or None, call.function.name, parsed(call.function.arguments))
        for call in completion.choices[0].message.tool_calls
    ]


def gemini(model, streams):
    with genai.Client() as client:
        ask = {"model": model, "contents": "hello"}
        chunks = (
            list(client.models.generate_content_stream(**ask)) if streams else [client.models.generate_content(**ask)]
        )
    calls = []
    for part in (part for chunk in chunks for part in chunk.candidates[0].content.parts):
        if call := part.function_call:
            calls.append((call.id, call.name, call.args or {}))
        elif code := part.executable_code:
            calls.append((code.id, "code_execution", {"language": code.language, "code": code.code}))
        elif call := part.tool_call:
            return [(call.id, call.tool_type, call.args)]
    last = chunks[-1].candidates[0]
    if grounding := last.grounding_metadata:
        queries = grounding.web_search_queries
        calls.append((None, "google_search", {"queries": queries}) if queries else (None, "retrieval", {}))
    if pages := last.url_context_metadata:
        calls.append((None, "url_context", {"urls": [page.retrieved_url for page in pages.url_metadata]}))
    return calls


def interactions(model, streams):
    with genai.Client() as client:
        answer = client.interactions.create(model=model, input="hello", stream=streams)
        return steps_of(answer) if streams else calls_of(answer.steps)


def steps_of(events):
    """The SDK parses the events, and leaves it to its user to join them."""
    steps, texts = {}, {}
    for event in events:
        if event.event_type == "error":
            raise RuntimeError(event.error.code)
        if event.event_type == "step.start":
            steps[event.index] = event.step
        elif event.event_type == "step.delta" and event.delta.type == "arguments_delta":
            texts[event.index] = texts.get(event.index, "") + event.delta.arguments
        elif event.event_type == "step.delta":
            steps[event.index].arguments = event.delta.arguments
    for index, text in texts.items():
        steps[index].arguments = parsed(text)
    return calls_of(steps.values())


def calls_of(steps):
    calls = (step.model_dump(exclude_none=True) for step in steps if step.type.endswith("_call"))
    return [(call["id"], call.get("name") or call["type"].removesuffix("_call"), call["arguments"]) for call in calls]


def responses_later():
    """Polls one response, resumes the stream of another, and answers their calls."""
    api = openai.OpenAI(max_retries=0).responses
    polled = api.create(model="polled", input="hello", background=True)
    while polled.status != "completed":
        polled = api.retrieve(polled.id)
    with api.create(model="resumed", input="hello", background=True, stream=True) as stream:
        first = list(itertools.islice(stream, 3))
    *_, last = api.retrieve(first[0].response.id, stream=True, starting_after=first[-1].sequence_number)
    for response in (polled, last.response):
        calls = items_of(api.retrieve(response.id))
        answers = [
            {"type": "function_call_output", "call_id": calls[0][0], "output": "done"},
            {"type": "mcp_approval_response", "approval_request_id": calls[1][0], "approve": response is polled},
        ]
        api.create(model="answered", previous_response_id=response.id, input=answers)
        yield from calls


def interactions_later():
    """Polls one interaction, resumes the stream of another, and answers their calls."""
    with genai.Client() as client:
        api = client.interactions
        polled = api.create(model="polled", input="hello", background=True)
        while polled.status == "in_progress":
            polled = api.get(polled.id)
        with api.create(model="resumed", input="hello", background=True, stream=True) as stream:
            first = list(itertools.islice(stream, 3))
        resumed = first[0].interaction.id
        rest = api.get(resumed, stream=True, last_event_id=first[-1].event_id)
        for previous, calls in ((polled.id, calls_of(polled.steps)), (resumed, steps_of([*first, *rest]))):
            answers = [{"type": "function_result", "call_id": call[0], "result": "done"} for call in calls]
            api.create(model="answered", previous_interaction_id=previous, input=answers)
            yield from calls


def read_cases(file):
    readers = {"anthropic": messages} | {read.__name__: read for read in (responses, chat, gemini, interactions)}
    for number, case in enumerate(json.loads(Path(file).read_text())):
        TOTALS.clear()
        try:
            calls = readers[case["name"].split(":")[0]](str(number), "not streamed" not in case["name"])
        except Exception as error:
            calls = repr(error)
        print(json.dumps([calls, TOTALS]))


if sys.argv[1] == "--later":
    print(json.dumps([*responses_later(), *interactions_later()]))
else:
    read_cases(sys.argv[1])
