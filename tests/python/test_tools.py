"""Thoughts and tool calls, in each family's format. test_real_templates.py has the real templates."""

import json
import random
import re

import pytest
from jsonschema import validate
from replies import END, Replies
from tool_calls import CALLS, EDIT, TOOLS, calls_for, calls_of, check_round_trip, exchange, replies_for
from tool_templates import FAMILIES

THINKERS = [name for name, family in FAMILIES.items() if family.thought]


class Chat:
    def __init__(self, family, replies):
        self.family, self.replies = family, replies
        self.options = {"template": family.template, "prompt": exchange(family.template)[0]}

    def written(self, calls=(), **fields):
        return exchange(self.family.template, calls, **fields)[1]

    def follow(self, text="", split=0, **options):
        return self.replies.follow(text, split, **self.options | options)


@pytest.fixture(scope="module")
def chats(tmp_path_factory):
    chats = {
        name: Chat(family, replies_for(family, tmp_path_factory.mktemp(name)))
        for name, family in FAMILIES.items()
    }
    yield chats
    for chat in chats.values():
        chat.replies.__exit__()


@pytest.fixture(params=FAMILIES)
def chat(request, chats):
    return chats[request.param]


def tool(name, parameters, **more):
    return {"type": "function", "function": {"name": name, "parameters": parameters} | more}


def test_calls_come_back_as_the_template_wrote_them(chat):
    check_round_trip(chat.replies, chat.family, chat.family.template)


def test_markers_may_be_ordinary_text(chat, tmp_path):
    text = chat.written(calls_for(chat.family), reasoning_content="Hm, so.")
    ends = [marker for marker in chat.family.special if marker in (chat.family.end, "<|return|>")]
    with Replies(tmp_path, text, ends) as replies:
        check_round_trip(replies, chat.family, chat.family.template)


def test_text_that_spells_a_special_token_stays_text(chats):
    chat, text = chats["mistral"], "[THINK]a[/THINK][TOOL_CALLS]edit-all[ARGS]{}"
    reply = chat.follow(tools=TOOLS, tokens=[3 + byte for byte in text.encode()])
    assert (reply["text"], reply["calls"]) == (text, [])


def test_a_required_call_follows_its_schema_whatever_the_model_wants(chat):
    schema = {
        "properties": {
            "mode": {"enum": ["a b", "1", None]},
            "size": {"type": "number", "minimum": 0, "maximum": 5},
            "tags": {"type": "array", "items": {"type": "string", "pattern": "^[a-z]{2}$"}},
        },
        "required": ["mode", "tags"],
    }
    options = {"tools": [*TOOLS, tool("set", schema)], "tool_name": "set"}
    # A random thought would take long to end.
    start = "".join(chat.family.thought or ())
    for reply in chat.replies.samples(8, text=start, **chat.options, **options):
        [(name, arguments)] = calls_of(reply)
        assert (name, reply["text"], reply["ending"]) == ("set", "", "tool_calls")
        validate(arguments, schema)


def test_tool_choice_masks_what_it_rules_out(chat):
    text, call = chat.written(content="Hello."), chat.written(CALLS[:1])
    assert chat.follow(text, tools=TOOLS)["text"] == "Hello."
    assert chat.follow(text, tools=TOOLS, tool_choice="none")["refused"] == 0
    assert chat.follow(text, tools=TOOLS, tool_choice="required")["refused"] > 0
    assert chat.follow(call, tools=TOOLS, tool_name="edit")["refused"] == 0
    assert chat.follow(call, tools=TOOLS, tool_name="edit-all")["refused"] > 0
    unwanted = chat.follow(call, tools=TOOLS, tool_choice="none")
    assert unwanted["refused"] > 0
    assert unwanted["calls"] == []
    if chat.family.has_parallel_calls:
        assert chat.follow(chat.written(CALLS), tools=TOOLS, parallel_tool_calls=False)["refused"] > 0
    assert chat.follow(chat.written([("edit", {"path": "a", "line": 0})]), 1, tools=TOOLS)["refused"] > 0


def test_a_form_combines_with_tools(chat):
    options = {"tools": TOOLS, "json_schema": {"properties": {"name": {"type": "string"}}}}
    content = '{"name": "<tool_call>"}'
    reply = chat.follow(chat.written(content=content), **options)
    assert (reply["text"], reply["refused"], reply["ending"]) == (content, 0, "end_token")
    reply = chat.follow(chat.written(CALLS[:1]), **options)
    assert (calls_of(reply), reply["refused"]) == (CALLS[:1], 0)
    assert chat.follow(chat.written(content="Hello."), **options)["refused"] > 0


@pytest.mark.parametrize("name", THINKERS)
@pytest.mark.parametrize("form", [{"json_schema": {"const": 7}}, {"regex": "7"}], ids=["schema", "regex"])
def test_a_form_applies_after_the_thought(chats, name, form):
    chat = chats[name]
    text = chat.written(content="7", reasoning_content="hm")
    begun = chat.family.thought[0]
    for split in range(4):
        for written, prompt in (text, ""), (text.removeprefix(begun), begun):
            reply = chat.follow(written, split, prompt=prompt, **form)
            assert (reply["reasoning"], reply["text"], reply["refused"]) == ("hm", "7", 0)
            assert reply["reasoning_tokens"] > 0
    assert chat.follow(begun + "hm" + END, **form)["refused"] == 1
    assert chat.follow(text.replace("7", "8"), **form)["refused"] == 1


def test_a_thought_is_apart_only_when_that_is_asked_for_or_implied(chats):
    chat = chats["qwen"]
    text = "<think>\nhm\n</think>\n\n7"

    def parts(text=text, **options):
        reply = chat.follow(text + END, **options)
        assert reply["refused"] == 0
        return reply["reasoning"], reply["text"]

    assert parts() == ("", text)
    assert parts(separate_reasoning=True) == parts(tools=TOOLS) == ("hm", "7")
    assert (
        parts(regex="7", separate_reasoning=False)
        == parts(tools=TOOLS, separate_reasoning=False)
        == ("", text)
    )
    assert parts("hm</think>7", prompt="<think>", json_schema={"const": 7}) == ("hm", "7")
    assert parts("<think></think>\n\n\n 7", regex="\n 7") == ("", "\n 7")
    assert parts(" <b>7 <think>", separate_reasoning=True) == ("", " <b>7 <think>")
    # The thought's own characters do not count towards the form.
    assert chat.follow(text + END, regex=r"[\s\S]{5,}")["refused"] == 1
    assert chat.follow(text, prompt="<think></think>", regex="7")["refused"] > 0


def test_stop_strings_apply_to_the_text_alone(chats):
    chat = chats["qwen"]
    reply = chat.follow(
        chat.written(CALLS, content="One. Two!", reasoning_content="a!"), tools=TOOLS, stop="!"
    )
    assert (reply["reasoning"], reply["text"], reply["calls"], reply["ending"]) == (
        "a!",
        "One. Two",
        [],
        "stop_string",
    )
    assert calls_of(chat.follow(chat.written(CALLS, content="One."), tools=TOOLS, stop="say")) == CALLS


@pytest.mark.parametrize(
    ("name", "written", "text", "arguments"),
    [
        ("qwen", "a <tool_c", "a <tool_c", None),
        ("qwen", 'a\n<tool_call>\n{"name": "ed', 'a\n<tool_call>\n{"name": "ed', None),
        (
            "qwen",
            '<tool_call>{"name": "no", "arguments": {}}',
            '<tool_call>{"name": "no", "arguments": {}}',
            None,
        ),
        ("qwen", '<tool_call>{"name": "edit", "arguments": {"a": 1</tool_call>b', "</tool_call>b", '{"a": 1'),
        ("qwen-xml", "<tool_call><function=edit><parameter=line>\n12</para", "</para", '{"line": 12'),
        ("llama", '{"name": "Ann", "age": 3}', '{"name": "Ann", "age": 3}', None),
        ("mistral", "a[TOOL_CALLS]edi", "a[TOOL_CALLS]edi", None),
        ("gemma", '<|tool_call>call:edit{path:<|"|>a"b', "", '{"path": "a\\"b'),
    ],
)
def test_a_broken_call_loses_no_text(chats, name, written, text, arguments):
    reply = chats[name].follow(written + FAMILIES[name].end, tools=TOOLS)
    assert (reply["text"], reply["ending"]) == (text, "end_token")
    assert [call["arguments"] for call in reply["calls"]] == ([arguments] if arguments else [])


@pytest.mark.parametrize(
    ("name", "written", "text"),
    [
        ("llama", '<|python_tag|>{"type": "function", "name": "edit-all", "parameters": {}}', ""),
        ("mistral-list", 'So.[TOOL_CALLS] [{"name": "edit-all", "arguments": {}}]', "So."),
        ("qwen", 'So.\n\n<tool_call>{"name":"edit-all","arguments":{}}</tool_call>\n', "So."),
        (
            "gpt-oss",
            "<|channel|>commentary<|message|>So.<|end|><|start|>assistant"
            "<|channel|>commentary to=functions.edit-all <|constrain|>json<|message|>{}",
            "So.",
        ),
    ],
)
def test_models_may_depart_from_their_templates(chats, name, written, text):
    reply = chats[name].follow(written + END, tools=TOOLS)
    assert (calls_of(reply), reply["text"], reply["refused"]) == ([("edit-all", {})], text, 0)


def test_xml_arguments_get_the_types_of_their_schema(chats):
    maybe = {"anyOf": [{"type": "string"}, {"type": "null"}]}
    schema = {
        "properties": {"a": maybe, "b": maybe, "c": {"$ref": "#/$defs/c"}, "d": {}},
        "$defs": {"c": {"enum": ["1"]}},
    }
    calls = [("f", {"a": None, "b": "true", "c": "1", "d": [1]})]
    reply = chats["qwen-xml"].follow(chats["qwen-xml"].written(calls), tools=[tool("f", schema)])
    assert (calls_of(reply), reply["refused"]) == (calls, 0)


@pytest.mark.parametrize("name", ["qwen-xml", "gemma"])
def test_a_raw_string_with_a_length_cannot_hide_wrong_arguments(name, tmp_path):
    family, short = FAMILIES[name], {"type": "string", "maxLength": 200}
    schema = {"properties": {"a": short, "b": {"type": "integer"}, "c": short}, "required": ["a"]}
    with Replies(tmp_path, "a b c", [family.end]) as replies:
        chat = Chat(family, replies)
        for b, is_wrong in (1, False), ("one", True):
            text = chat.written([("f", {"a": "x", "b": b, "c": "y"})])
            assert (chat.follow(text, tools=[tool("f", schema, strict=True)])["refused"] > 0) == is_wrong


@pytest.mark.parametrize(
    ("schema", "wrong", "right"),
    [
        ({"minLength": 1}, "</parameter>\n<parameter=b>\nx\n", ["</b>", "\n<", "<<"]),
        ({"minLength": 1}, "\n", ["a"]),
        ({"minLength": 3}, "ab\n", ["abc", "ab\n"]),
        ({"pattern": "^a\n$"}, "a\n", ["a\n"]),
        ({"const": "a\n"}, "a\n", ["a\n"]),
    ],
)
def test_what_ends_an_xml_string_is_no_part_of_it(chats, schema, wrong, right):
    chat = chats["qwen-xml"]
    tools = [tool("f", {"properties": {"a": {"type": "string"} | schema}}, strict=True)]
    text = f"<tool_call>\n<function=f>\n<parameter=a>\n{wrong}</parameter>\n</function>\n</tool_call>"
    assert chat.follow(text + END, tools=tools)["refused"] > 0
    for calls in ([("f", {"a": value})] for value in right):
        reply = chat.follow(chat.written(calls), tools=tools)
        assert (calls_of(reply), reply["refused"]) == (calls, 0)


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        ({"additionalProperties": {"type": "string"}}, {"PORT": "80", "DEBUG": "true"}),
        ({"properties": {"a": {"type": "array"}}}, {"a": ["<parameter>1</parameter>", "]"]}),
    ],
)
def test_xml_values_may_look_like_something_else(chats, schema, arguments):
    chat, calls = chats["qwen-xml"], [("f", arguments)]
    for split in range(3):
        reply = chat.follow(chat.written(calls), split, tools=[tool("f", schema)])
        assert (calls_of(reply), reply["text"], reply["refused"]) == (calls, "", 0)


def test_a_call_follows_its_schema_however_it_began(chats, tmp_path):
    for line, refused in (1, 0), (0, 1):
        text = f'{{  "name": "edit",\r\n"parameters": {{"path": "a", "line": {line}}}}}'
        assert chats["llama"].follow(text + END, 1, tools=TOOLS)["refused"] == refused
    family = FAMILIES["gpt-oss"]
    with Replies(tmp_path, "a b c", family.special, [".edit", ".run"]) as replies:
        for name, refused in ("edit", 0), ("run", 1):
            assert Chat(family, replies).follow(f" to=functions.{name}", tools=TOOLS)["refused"] == refused


def test_a_call_may_follow_a_continued_text(chat):
    call = ("<|python_tag|>" if chat.family is FAMILIES["llama"] else "") + chat.written(CALLS[:1])
    for options in {"json": True}, {"tool_choice": "required"}:
        reply = chat.follow(call, tools=TOOLS, prompt="So:", continues="content", **options)
        assert (calls_of(reply), reply["text"], reply["refused"]) == (CALLS[:1], "", 0)


def test_a_continued_thought_keeps_its_first_space(chats):
    for prompt, thought in ("<think>Let me", " see"), ("<think>\n", "see"):
        reply = chats["qwen"].follow(
            " see</think>7", prompt=prompt, continues="reasoning_content", regex="7|8"
        )
        assert (reply["reasoning"], reply["text"]) == (thought, "7")


def test_how_damaged_text_falls_into_tokens_changes_nothing(chat):
    generator = random.Random(3)
    sound = chat.written(calls_for(chat.family), content="Let me see.", reasoning_content="Hm, so.")
    words = re.findall(r"<[^ <>]*>|\[[A-Z_/]+\]|\w+|.", sound, re.DOTALL)
    for _ in range(25):
        damaged = words[: generator.randint(len(words) // 4, len(words))]
        for _ in range(generator.randrange(3)):
            damaged[generator.randrange(len(damaged))] = generator.choice(["", *words])
        options = {
            "tools": TOOLS,
            "separate_reasoning": generator.random() < 0.7,
            "stop": generator.choice(["", "e."]),
        }
        seen = set()
        for split in range(3):
            reply = chat.follow("".join(damaged), split, **options)
            calls = [(call["name"], call["arguments"]) for call in reply["calls"]]
            seen.add(json.dumps([reply["text"], reply["reasoning"], calls]))
        assert len(seen) == 1, damaged


def test_only_a_call_that_must_be_right_has_its_keywords_refused(chats):
    schema = EDIT | {"patternProperties": {"^x": {}}}
    chat = chats["qwen"]
    assert calls_of(chat.follow(chat.written(CALLS[:1]), tools=[tool("edit", schema)])) == CALLS[:1]
    for options in (
        {"tools": [tool("edit", schema, strict=True)]},
        {"tools": [tool("edit", schema)], "tool_name": "edit"},
    ):
        assert "the tool 'edit': the schema has 'patternProperties'" in chat.follow(**options)["error"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": TOOLS, "template": "{{ messages }}"}, "does not write tool calls in a format"),
        ({"tools": TOOLS, "tool_name": "run"}, "'run', which is not among the tools"),
        ({"tools": [], "tool_choice": "required"}, "there are no tools"),
        ({"tools": TOOLS * 2}, "two tools are named 'edit'"),
        ({"tools": [tool("a b", {})]}, "is named 'a b'"),
        ({"tools": [tool("f", {"type": "string"})]}, "no object satisfies the parameters of the tool 'f'"),
    ],
)
def test_wrong_tools_are_refused(chats, options, cause):
    assert cause in chats["qwen"].follow(**options)["error"]


def test_a_name_that_xml_cannot_hold_is_refused(chats):
    assert "rename 'a>b'" in chats["qwen-xml"].follow(tools=[tool("f", {"required": ["a>b"]})])["error"]


def test_tools_that_may_not_be_called_need_no_format(chats):
    assert (
        chats["qwen"].follow("a", tools=TOOLS, tool_choice="none", template="{{ messages }}")["text"] == "a"
    )
