"""A family's thoughts and calls, as its template writes them, through the server and OpenAI's client."""

import json

from servers import scripted
from tool_calls import TOOLS, calls_for, exchange

THOUGHT = "Hm, so."
FLAT_TOOLS = [{"type": "function", **tool["function"]} for tool in TOOLS]
THINKING = {"chat_template_kwargs": {"enable_thinking": True}}


def check_chat(server, client, asked, calls, thought):
    whole = client.chat.completions.create(**asked, tools=TOOLS)
    chunks = list(client.chat.completions.create(**asked, tools=TOOLS, stream=True))
    message = whole.choices[0].message
    assert (message.content, getattr(message, "reasoning_content", "")) == (None, thought)
    assert [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls] == calls
    assert whole.choices[0].finish_reason == chunks[-1].choices[0].finish_reason == "tool_calls"
    assert (whole.usage.completion_tokens_details.reasoning_tokens > 0) == bool(thought)

    deltas = [chunk.choices[0].delta for chunk in chunks]
    assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == thought
    parts = [part for delta in deltas for part in delta.tool_calls or []]
    assert len({chunk.id for chunk in chunks}) == 1 and len({part.id for part in parts} - {None}) == len(
        calls
    )
    for index, call in enumerate(message.tool_calls):
        first, *rest = own = [part for part in parts if part.index == index]
        assert first.id and first.function.name == call.function.name
        assert not any(part.id or part.function.name for part in rest)
        assert "".join(part.function.arguments for part in own) == call.function.arguments

    results = [{"role": "tool", "tool_call_id": call.id, "content": "OUTCOME"} for call in message.tool_calls]
    history = [*asked["messages"], message, *results]
    client.chat.completions.create(**asked | {"messages": history}, tools=TOOLS, max_tokens=1)
    return server.prompt()


def check_response(server, client, asked, calls, thought):
    asked = {"model": "", "input": asked["messages"], "tools": FLAT_TOOLS, "extra_body": asked["extra_body"]}
    with client.responses.stream(**asked) as stream:
        events = list(stream)
    output = events[-1].response.output
    assert [item.type for item in output] == ["reasoning"] * bool(thought) + ["function_call"] * len(calls)
    assert [(item.name, json.loads(item.arguments)) for item in output[bool(thought) :]] == calls
    for index, item in enumerate(output):
        streamed = "".join(e.delta for e in events if e.type.endswith(".delta") and e.output_index == index)
        assert streamed == (item.arguments if item.type == "function_call" else thought)

    output = client.responses.create(**asked).output
    results = [
        {"type": "function_call_output", "call_id": item.call_id, "output": "OUTCOME"}
        for item in output[bool(thought) :]
    ]
    client.responses.create(**asked | {"input": [*asked["input"], *output, *results]}, max_output_tokens=1)
    return server.prompt()


def check_served(family, template):
    calls = calls_for(family)
    text = (
        exchange(template, calls, reasoning_content=THOUGHT, thinking=THOUGHT)[1]
        .rstrip()
        .removesuffix("</s>")
    )
    with scripted(template, family.special) as server, server.client() as client:
        asked = {
            "model": "",
            "messages": server.asking(text),
            "extra_body": THINKING if "enable_thinking" in template else {},
        }
        for check in (check_chat, check_response):
            next_prompt = check(server, client, asked, calls, THOUGHT if THOUGHT in text else "")
            assert next_prompt.count("OUTCOME") == len(calls) and "007" in next_prompt
