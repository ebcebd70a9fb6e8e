"""Tools and reasoning through the server. test_real_templates.py does the same with the real templates."""

import json

import pytest
from served_tools import FLAT_TOOLS, check_served
from servers import CHAT, RESPONSES, scripted
from tool_calls import TOOLS, exchange
from tool_templates import FAMILIES


@pytest.mark.parametrize("name", FAMILIES)
def test_calls_reach_the_client_and_come_back(name):
    check_served(FAMILIES[name], FAMILIES[name].template)


def test_a_response_that_is_cut_anywhere_has_the_calls_of_the_chat():
    """The parser holds back a number until its end, so the last part has both arguments and text."""
    family = FAMILIES["qwen-xml"]
    text = exchange(family.template, [("edit", {"line": 12, "path": "a"})])[1]
    with scripted(family.template, family.special) as server:
        messages = server.asking(text)
        for length in range(len(text)):
            chat = server.call(CHAT, {"messages": messages, "tools": TOOLS, "max_tokens": length})
            calls = json.loads(chat.body)["choices"][0]["message"].get("tool_calls", [])
            response = server.call(
                RESPONSES, {"input": messages, "tools": FLAT_TOOLS, "max_output_tokens": length}
            )
            items = [item for item in json.loads(response.body)["output"] if item["type"] == "function_call"]
            assert [{"name": i["name"], "arguments": i["arguments"]} for i in items] == [
                c["function"] for c in calls
            ]
        assert len(calls) == 1


@pytest.fixture(scope="module")
def qwen():
    with scripted(FAMILIES["qwen"].template, FAMILIES["qwen"].special) as server, server.client() as client:
        yield server, client


def test_a_schema_applies_after_the_thought(qwen):
    server, client = qwen
    form = {"type": "json_schema", "json_schema": {"name": "seven", "schema": {"const": 7}}}
    asked = {"model": "", "messages": server.asking("<think>hm</think>7"), "response_format": form}
    with client.chat.completions.stream(**asked) as stream:
        for completion in (stream.get_final_completion(), client.chat.completions.create(**asked)):
            message = completion.choices[0].message
            assert (message.reasoning_content, message.content) == ("hm", "7")


def test_reasoning_is_apart_unless_that_is_turned_off(qwen):
    server, client = qwen
    text = "<think>hm</think>so"
    reasoning, message = client.responses.create(model="", input=server.say(text)).output
    assert (reasoning.content[0].text, message.content[0].text) == ("hm", "so")
    together = client.responses.create(
        model="", input=server.say(text), extra_body={"separate_reasoning": False}
    )
    assert together.output_text == text


def test_the_choice_of_tool_is_enforced(qwen):
    server, client = qwen
    call = '<tool_call>\n{"name": "edit-all", "arguments": {}}\n</tool_call>'

    def called(text, **options):
        asked = {"model": "", "messages": server.asking(text), "tools": TOOLS, "max_tokens": 150, "seed": 1}
        message = client.chat.completions.create(**asked, **options).choices[0].message
        return [call.function.name for call in message.tool_calls or []]

    edit = {"type": "function", "function": {"name": "edit"}}
    assert called(f"{call}\n{call}") == ["edit-all"] * 2
    assert called(f"{call}\n{call}", parallel_tool_calls=False) == ["edit-all"]
    assert called(call, tool_choice="none") == []
    assert called(call, tool_choice=edit) == ["edit"]
    assert called(
        call, tool_choice={"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [edit]}}
    ) == ["edit"]
