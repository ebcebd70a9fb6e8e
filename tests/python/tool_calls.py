"""A template writes an assistant's message; as a model's output, that text must give the message back."""

import json
import re

from replies import Replies
from templates import theirs

EDIT = {
    "type": "object",
    "properties": {
        "path": {"type": "string", "description": "Where.", "minLength": 1},
        "code": {"type": "string", "description": "What."},
        "line": {"type": "integer", "description": "Which.", "minimum": 1},
        "dry": {"type": "boolean", "description": "Whether."},
        "more": {"type": "array", "description": "Else.", "items": {"type": "object"}},
    },
    "required": ["path", "line"],
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "A tool.", "parameters": parameters}}
    for name, parameters in (("edit", EDIT), ("edit-all", {"type": "object", "properties": {}}))
]
CODE = '\n if (a < b) { say("é\\😀</tool_call>") }\n'
CALLS = [
    (
        "edit",
        {"line": 12, "path": "007", "code": CODE, "dry": True, "more": [{"k": None, "x": [-1.5, "y"]}, {}]},
    ),
    ("edit-all", {}),
]
QUESTION = [{"role": "user", "content": "Go."}]


def render(template, messages, prompts):
    variables = {
        "messages": messages,
        "tools": TOOLS,
        "add_generation_prompt": prompts,
        "enable_thinking": True,
    }
    text = theirs(template, variables | {"bos_token": "<s>", "eos_token": "</s>"})
    assert isinstance(text, str), text
    return text


def exchange(template, calls=(), **fields):
    """The prompt, and what the model would write after it."""
    listed = [
        {"type": "function", "id": f"12345678{i}", "function": {"name": name, "arguments": arguments}}
        for i, (name, arguments) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": ""} | fields | ({"tool_calls": listed} if calls else {})
    prompt, whole = render(template, QUESTION, True), render(template, [*QUESTION, message], False)
    assert whole.startswith(prompt)
    return prompt, whole.removeprefix(prompt)


def calls_for(family):
    return CALLS if family.has_parallel_calls else CALLS[:1]


def replies_for(family, folder):
    corpus = exchange(family.template, calls_for(family), content="Let me see.", reasoning_content="Hm, so.")[
        1
    ]
    return Replies(folder, corpus, family.special, family.added)


def calls_of(reply):
    return [(call["name"], json.loads(call["arguments"])) for call in reply["calls"]]


def check_round_trip(replies, family, template):
    calls = calls_for(family)
    prompt, text = exchange(template, calls, reasoning_content="Hm, so.", thinking="Hm, so.")
    for split in range(6):
        choice = ("auto", "required")[split % 2]
        reply = replies.follow(text, split, prompt=prompt, template=template, tools=TOOLS, tool_choice=choice)
        assert (reply.get("refused"), reply.get("ending")) == (0, "tool_calls"), (reply, text)
        assert calls_of(reply) == calls
        assert (reply["text"], reply["reasoning"]) == ("", "Hm, so." if "Hm, so." in text else "")
        assert [call["index"] for call in reply["calls"]] == list(range(len(calls)))
        assert len({call["id"] for call in reply["calls"]}) == len(calls)
        assert all(re.fullmatch("[a-zA-Z0-9]{9}", call["id"]) for call in reply["calls"])
        assert reply["argument_parts"] > 15
