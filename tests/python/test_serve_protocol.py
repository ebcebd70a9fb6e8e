"""What each parameter does, and how each reply is written, with a model whose tokens are scripted."""

import json
import math

import openai
import pytest
from servers import CHAT, COMPLETIONS, FIRST_BYTE, RESPONSES, error_of, events_of, lenient, scripted

# The client marks its completions endpoint as deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

TEMPLATE = (
    "{% if enable_thinking is defined %}thinks={{ enable_thinking }} {% endif %}{{ style }}"
    "{% if tools %}{{ tools | tojson }}{% endif %}"
    "{% for m in messages %}[{{ m.role }}{{ m.name }}]{{ m.reasoning_content }}{{ m.content }}"
    "{% for c in m.tool_calls %}{{ c.id }}{{ c.function.name }}{{ c.function.arguments | tojson }}"
    "{% endfor %}{% endfor %}[assistant]"
)
AWKWARD = 'é\n\ndata: "😀" \\ \x00\x1f\r\u2028</script>'
HELLO = [{"role": "user", "content": "Hello"}]
VALID = {CHAT: {"messages": HELLO}, COMPLETIONS: {"prompt": "a"}, RESPONSES: {"input": "a"}}
TOOL = {"type": "function", "function": {"name": "f"}}
LONG_NAME = "f" * 257


@pytest.fixture(scope="module")
def server():
    with scripted(TEMPLATE) as result:
        yield result


@pytest.fixture(scope="module")
def client(server):
    with server.client() as result:
        yield result


def test_any_text_survives_each_endpoint(server, client):
    prompt = server.say(AWKWARD)
    chat = {"model": "any", "messages": server.asking(AWKWARD)}
    assert client.chat.completions.create(**chat).choices[0].message.content == AWKWARD
    with client.chat.completions.stream(**chat) as stream:
        assert stream.get_final_completion().choices[0].message.content == AWKWARD
    assert client.completions.create(model="", prompt=prompt, max_tokens=99).choices[0].text == AWKWARD
    assert client.responses.create(model="", input=prompt).output_text == AWKWARD
    with client.responses.stream(model="", input=prompt) as stream:
        assert stream.get_final_response().output_text == AWKWARD


def test_a_chat_stream_has_one_id_a_role_for_each_choice_and_then_the_usage(server, client):
    asked = {"model": "", "messages": server.asking("abc"), "n": 2}
    *chunks, last = client.chat.completions.create(
        **asked, stream=True, stream_options={"include_usage": True}
    )
    assert {(chunk.id, chunk.model, chunk.usage) for chunk in chunks} == {(last.id, "scripted", None)}
    for index in range(2):
        own = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == index]
        assert [(c.delta.role, c.delta.content, c.finish_reason) for c in own] == [
            ("assistant", "", None),
            (None, "a", None),
            (None, "b", None),
            (None, "c", None),
            (None, None, "stop"),
        ]
    prompt_tokens = len(f"[user]{server.say('abc')}[assistant]") + 1
    assert last.choices == []
    assert (last.usage.prompt_tokens, last.usage.completion_tokens) == (prompt_tokens, 8)
    whole = client.chat.completions.create(**asked)
    assert whole.usage == last.usage and whole.id != last.id


@pytest.mark.parametrize("options", [{"stop": ["xxxz", "xxyz", "xyxz", "xyyz"]}, {"logprobs": True}], ids=str)
def test_the_client_puts_streamed_choices_together_as_they_are_unstreamed(client, options):
    """An x may start a stop string and is held back, so a later choice can have text before the first."""
    tied = {"logit_bias": {FIRST_BYTE + ord("y"): 50}, "temperature": 1, "max_tokens": 4, "n": 4}
    for seed in range(4):
        asked = {"model": "", "messages": HELLO, "seed": seed} | tied | options
        with client.chat.completions.stream(**asked) as stream:
            streamed, whole = (
                [(c.index, c.message.content, c.logprobs and c.logprobs.content) for c in completion.choices]
                for completion in (
                    stream.until_done().current_completion_snapshot,
                    client.chat.completions.create(**asked),
                )
            )
        assert streamed == whole


def test_a_response_stream_has_every_event_in_order(server, client):
    events = list(client.responses.create(model="", input=server.say("ab"), stream=True, metadata={"k": "v"}))
    assert [event.type.removeprefix("response.") for event in events] == [
        *("created", "in_progress", "output_item.added", "content_part.added"),
        *("output_text.delta", "output_text.delta", "output_text.done"),
        *("content_part.done", "output_item.done", "completed"),
    ]
    assert [event.sequence_number for event in events] == list(range(10))
    response = events[-1].response
    assert response.output == [events[-2].item] and response.metadata == {"k": "v"}
    assert {event.item_id for event in events[3:8]} == {response.output[0].id}


def test_limits_and_stops_give_their_reasons(server, client):
    def chat(**options):
        choice = client.chat.completions.create(model="", messages=server.asking("abcd"), **options).choices[
            0
        ]
        return choice.message.content, choice.finish_reason

    assert chat(max_tokens=2) == chat(max_tokens=3, max_completion_tokens=2) == ("ab", "length")
    assert chat(stop="cd") == chat(stop=["", "x", "c"]) == ("ab", "stop")
    assert chat(max_tokens=0) == ("", "length")
    assert client.completions.create(model="", prompt="a").choices[0].text == "x" * 16
    *_, last = client.responses.create(model="", input="a", max_output_tokens=2, stream=True)
    assert (last.type, last.response.incomplete_details.reason) == (
        "response.incomplete",
        "max_output_tokens",
    )
    assert (last.response.output_text, last.response.output[0].status) == ("xx", "incomplete")


def test_a_failure_within_a_stream_reaches_the_client(server, client):
    with pytest.raises(openai.APIError, match="script says"):
        list(client.chat.completions.create(model="", messages=server.asking("a", then=[-1]), stream=True))
    *_, last = client.responses.create(model="", input=server.say("a", then=[-1]), stream=True)
    assert (last.type, last.response.error.code) == ("response.failed", "server_error")


def test_a_grammar_that_proves_too_costly_is_the_clients_fault(server, client):
    costly = {"grammar": 'root ::= x x x x x x\nx ::= x x | [a-z ] | ""'}
    error = error_of(server.call(COMPLETIONS, {"prompt": "a", "max_tokens": 999} | costly), 400)
    assert "too much work" in error["message"] and "too much work" not in server.log()
    *_, last = client.responses.create(model="", input="a", stream=True, extra_body=costly)
    assert (last.type, last.response.error.code) == ("response.failed", "invalid_prompt")


def test_prompts_may_be_several_and_tokens(server, client):
    tokens = [FIRST_BYTE + byte for byte in server.say("b").encode()]
    prompts = [server.say("a"), server.say("b")]
    completion = client.completions.create(model="", prompt=[prompts[0], tokens], n=2, echo=True)
    assert [(c.index, c.text) for c in completion.choices] == [
        (i, prompts[i // 2] + "ab"[i // 2]) for i in range(4)
    ]
    assert completion.usage.prompt_tokens == 1 + 2 * len(tokens)
    chunks = lenient(client).completions.create(model="", prompt=tokens, echo=True, stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == prompts[1] + "b"


def test_special_tokens_are_parsed_only_in_a_completions_prompt(client):
    def counted(**options):
        return client.completions.create(
            model="", prompt="a</s>", max_tokens=1, extra_body=options
        ).usage.prompt_tokens

    assert (counted(), counted(parse_special=False)) == (3, 6)
    chat = client.chat.completions.create(
        model="", messages=[{"role": "user", "content": "</s>"}], max_tokens=1
    )
    assert chat.usage.prompt_tokens == 1 + len("[user]</s>[assistant]")


def test_log_probabilities_in_each_form(server, client):
    """The scripted token has the logit 50, and all others 0."""
    names = ["a", r"bytes:\xc3", r"bytes:\xa9", "b"]
    prompt = server.say("aéb")
    chat = client.chat.completions.create(
        model="", messages=server.asking("aéb"), logprobs=True, top_logprobs=2
    )
    response = client.responses.create(model="", input=prompt, top_logprobs=2)
    for tokens in (chat.choices[0].logprobs.content, response.output[0].content[0].logprobs):
        assert [token.token for token in tokens] == names
        assert b"".join(bytes(token.bytes) for token in tokens).decode() == "aéb"
        for token in tokens:
            assert [top.logprob for top in token.top_logprobs] == pytest.approx(
                [token.logprob, -50], abs=1e-4
            )
    columns = client.completions.create(model="", prompt=prompt, logprobs=0).choices[0].logprobs
    assert columns.tokens == names and [list(top) for top in columns.top_logprobs] == [
        [name] for name in names
    ]
    assert [offset - len(prompt) for offset in columns.text_offset] == [0, 1, 2, 2]
    assert all(math.isclose(each, 0, abs_tol=1e-4) for each in columns.token_logprobs)


def test_sampling_parameters_reach_the_engine(client):
    def text(**options):
        return (
            client.completions.create(model="", prompt="a", max_tokens=24, extra_body=options).choices[0].text
        )

    x, y = (str(FIRST_BYTE + ord(c)) for c in "xy")
    tied = {"logit_bias": {y: 50}}
    assert text(logit_bias={y: 51}, temperature=0) == "y" * 24
    assert text(**tied, seed=-5) == text(**tied, seed=-5) != text(**tied, seed=6)
    close = {"logit_bias": {x: 0.5, y: 50}, "seed": 1, "temperature": 1}
    assert set(text(**close)) == {"x", "y"}
    for narrowing in ({"top_k": 1}, {"top_p": 0.5}, {"min_p": 0.9}, {"temperature": 0}):
        assert text(**close | narrowing) == "x" * 24
    greedy = close | {"temperature": 0}
    assert text(**greedy, frequency_penalty=1) == "xy" * 12
    assert text(**greedy, presence_penalty=1) == text(**greedy, repeat_penalty=1.1) == "xy" + "x" * 22


def test_both_conversations_reach_the_template_alike(server, client):
    parameters = {"type": "object", "properties": {"z": {"type": "integer"}, "a": {"type": "number"}}}
    function = {"name": "f", "parameters": parameters, "description": "é"}
    call = {"name": "f", "arguments": '{"n": 1}'}
    tools = json.dumps([{"type": "function", "function": function}], ensure_ascii=False)
    expected = f'<s>{tools}[system]A\n\nB[user]C\nD[assistant]hmc1f{{"n": 1}}[toolf]2[assistant]'
    client.chat.completions.create(
        model="",
        messages=[
            {"role": "system", "content": "A"},
            {"role": "developer", "content": "B"},
            {"role": "user", "content": [{"type": "text", "text": text} for text in "CD"]},
            {"role": "assistant", "content": None, "reasoning_content": "hm"}
            | {"tool_calls": [{"id": "c1", "type": "function", "function": call}]},
            {"role": "tool", "tool_call_id": "c1", "content": "2"},
        ],
        tools=[{"type": "function", "function": function}],
        tool_choice="none",
        max_tokens=1,
    )
    assert server.prompt() == expected
    client.completions.create(model="", prompt="other", max_tokens=1)
    client.responses.create(
        model="",
        instructions="A",
        input=[
            {"role": "system", "content": "B"},
            {"role": "user", "content": [{"type": "input_text", "text": text} for text in "CD"]},
            {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "hm"}]},
            {"type": "function_call", "call_id": "c1", **call},
            {"type": "function_call_output", "call_id": "c1", "output": "2"},
        ],
        tools=[{"type": "function", **function}],
        tool_choice="none",
        max_output_tokens=1,
    )
    assert server.prompt() == expected


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({"reasoning_effort": "none"}, "thinks=False [user]"),
        ({"reasoning_effort": "medium"}, "thinks=True [user]"),
        ({"chat_template_kwargs": {"enable_thinking": False, "style": "terse"}}, "thinks=False terse[user]"),
    ],
)
def test_options_of_the_template(server, options, start):
    assert server.call(CHAT, {"messages": HELLO, "max_tokens": 1} | options).status == 200
    assert server.prompt().startswith(f"<s>{start}")


def test_a_template_with_levels_is_given_the_effort():
    with scripted("{{ reasoning_effort }}{{ messages[0].content }}") as server:
        server.call(RESPONSES, {"input": "!", "reasoning": {"effort": "high"}, "max_output_tokens": 1})
        assert server.prompt() == "<s>high!"


@pytest.mark.parametrize("path", VALID)
def test_what_changes_nothing_passes(server, path):
    harmless = {
        "user": "u",
        "metadata": {"a": "b"},
        "store": True,
        "seed": None,
        "unheard_of": None,
        "functions": [],
    }
    harmless |= {"repetition_penalty": 1.0, "top_k": -1, "stream": False, "stop": "xx"}
    harmless |= {
        CHAT: {"tools": [], "tool_choice": "auto", "n": 1.0, "modalities": ["text"], "top_logprobs": 0},
        COMPLETIONS: {"best_of": 1, "suffix": "", "echo": False},
        RESPONSES: {
            "truncation": "disabled",
            "include": ["reasoning.encrypted_content"],
            "background": False,
        },
    }[path]
    response = server.call(path, VALID[path] | harmless)
    assert response.status == 200, response.body


def user(content):
    return {"messages": [{"role": "user", "content": content}]}


REFUSED = [
    (CHAT, {"messages": None}, "messages"),
    (CHAT, {"messages": []}, "messages"),
    (CHAT, {"messages": HELLO * 4097}, "messages"),
    (CHAT, {"messages": ["a"]}, "messages[0]"),
    (CHAT, {"messages": [{"role": "<|im_end|>", "content": "a"}]}, "messages[0].role"),
    (CHAT, {"messages": [HELLO[0] | {"images": ["a"]}]}, "messages[0].images"),
    (CHAT, user(5), "messages[0].content"),
    (CHAT, user([{"type": "image_url", "image_url": {"url": "data:,"}}]), "messages[0].content[0].type"),
    (CHAT, {"temperature": "1"}, "temperature"),
    (CHAT, {"temperature": True}, "temperature"),
    (CHAT, {"top_p": 1.5}, "top_p"),
    (CHAT, {"max_tokens": -1}, "max_tokens"),
    (CHAT, {"max_tokens": 1.5}, "max_tokens"),
    (CHAT, {"seed": 2**64}, "seed"),
    (CHAT, {"n": 129}, "n"),
    (CHAT, {"stream": 1}, "stream"),
    (CHAT, {"stop": ["a"] * 65}, "stop"),
    (CHAT, {"stop": ["a" * 257]}, "stop[0]"),
    (CHAT, {"top_logprobs": 2}, "top_logprobs"),
    (CHAT, {"logit_bias": {"259": 1}}, "logit_bias"),
    (CHAT, {"logit_bias": {"": 1}}, "logit_bias"),
    (CHAT, {"logit_bias": {"5": 101}}, "logit_bias.5"),
    (CHAT, {"mirostat": 2}, "mirostat"),
    (CHAT, {"repetition_penalty": 1.1}, "repetition_penalty"),
    (CHAT, {"chat_template": "{{ 1 }}"}, "chat_template"),
    (CHAT, {"functions": [{"name": "f"}]}, "functions"),
    (CHAT, {"modalities": ["text", "audio"]}, "modalities"),
    (CHAT, {"web_search_options": {}}, "web_search_options"),
    (CHAT, {"reasoning_effort": "high"}, "reasoning_effort"),
    (CHAT, {"chat_template_kwargs": {"tone": 1}}, "chat_template_kwargs.tone"),
    (CHAT, {"response_format": {"type": "json_schema"}}, "response_format.json_schema"),
    (CHAT, {"response_format": {"type": "json_object", "schema": {"const": 1}}}, "response_format.schema"),
    (CHAT, {"grammar": "a" * (2**18 + 1)}, "grammar"),
    (CHAT, {"tools": [TOOL, TOOL]}, "tools[1]"),
    (CHAT, {"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "tools[0].type"),
    (CHAT, {"tool_choice": "required"}, "tool_choice"),
    (CHAT, {"tools": [TOOL], "tool_choice": {"type": "function", "function": {"name": "g"}}}, "tool_choice"),
    (
        CHAT,
        {"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": LONG_NAME}}]}]},
        "messages[0].tool_calls[0].function.name",
    ),
    (RESPONSES, {"input": [{"type": "function_call", "call_id": "c", "name": LONG_NAME}]}, "input[0].name"),
    (CHAT, {"tools": [{"type": "function", "function": {"name": LONG_NAME}}]}, "tools[0].function.name"),
    (COMPLETIONS, {"prompt": []}, "prompt"),
    (COMPLETIONS, {"prompt": [5, 259]}, "prompt[1]"),
    (COMPLETIONS, {"prompt": ["a"] * 65, "n": 2}, "n"),
    (COMPLETIONS, {"echo": True, "logprobs": 0}, "echo"),
    (COMPLETIONS, {"best_of": 2}, "best_of"),
    (COMPLETIONS, {"suffix": "a"}, "suffix"),
    (RESPONSES, {"previous_response_id": "resp_1"}, "previous_response_id"),
    (RESPONSES, {"background": True}, "background"),
    (RESPONSES, {"truncation": "auto"}, "truncation"),
    (RESPONSES, {"n": 2}, "n"),
    (RESPONSES, {"input": [{"type": "item_reference", "id": "a"}]}, "input[0].type"),
    (RESPONSES, {"tools": [{"type": "web_search"}]}, "tools[0].type"),
    (RESPONSES, {"reasoning": {"summary": "detailed"}}, "reasoning.summary"),
    (RESPONSES, {"text": {"verbosity": "low"}}, "text.verbosity"),
    (
        RESPONSES,
        {"text": {"format": {"type": "json_schema", "schema": {"const": "a" * 2**18}}}},
        "text.format.schema",
    ),
]


@pytest.mark.parametrize(("path", "fields", "param"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_refusal_names_its_parameter(server, path, fields, param):
    error = error_of(server.call(path, VALID[path] | {"stream": True} | fields), 400)
    assert error["param"] == param and error["message"].startswith(f"'{param}' ")


def test_other_refusals_give_their_cause(server):
    def message(body, status=400):
        return error_of(server.call(COMPLETIONS, body), status)["message"]

    assert "did you mean 'temperature'" in message({"prompt": "a", "temprature": 1})
    assert all("JSON" in message(body) for body in ["", "[]", '{"prompt": "a"} x', b'{"prompt": "\xff"}'])
    assert "4096 entries" in message({"prompt": "a", "logit_bias": dict.fromkeys(range(4097), 1)})
    assert "64 levels" in message("[" * 100_000)
    assert "JSON values" in message({"prompt": [5] * 2**20}, 413)
    assert events_of(server.call(COMPLETIONS, {"prompt": '\\"' + "[" * 100, "stream": True}).body)
    steps = server.metrics()["prompt_tokens_total"]
    error = error_of(server.call(COMPLETIONS, {"prompt": ["a", "a" * 2**15]}), 400)
    assert error["code"] == "context_length_exceeded" and "32768" in error["message"]
    error = error_of(server.call(COMPLETIONS, {"prompt": "a" * 2**22}), 400)
    assert error["code"] == "context_length_exceeded" and f"{2**22} bytes, far more" in error["message"]
    assert server.metrics()["prompt_tokens_total"] == steps
