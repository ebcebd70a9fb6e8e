"""Conversations that reach the branches of real chat templates."""

import json

WEATHER = {
    "name": "get_weather",
    "description": "Gets the weather.\nIt's in °C & <fast>.",
    "parameters": {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": 'A city, like "Zürich"'},
            "unit": {"type": "string", "enum": ["celsius", "fahrenheit"], "default": "celsius"},
            "days": {"type": "integer", "description": "How many", "minimum": 1, "maximum": 2**64 - 1},
            "margin": {"type": "number", "description": "", "default": 1.0, "nullable": True},
            "tags": {"type": "array", "description": "Labels", "items": {"type": "string"}},
            "where": {
                "type": "object",
                "description": "A place",
                "properties": {
                    "lat": {"type": "number", "description": "North"},
                    "exact": {"type": "boolean"},
                },
                "required": ["lat"],
                "additionalProperties": False,
            },
        },
        "required": ["city"],
    },
}
CLOCK = {"name": "now", "description": "The time", "parameters": {"type": "object", "properties": {}}}
UNIONS = {
    "name": "search",
    "description": "Searches",
    "parameters": {
        "type": "object",
        "properties": {
            "query": {"type": ["string", "null"], "description": "Words"},
            "page": {"oneOf": [{"type": "integer", "description": "A number"}, {"type": "string"}]},
            "sites": {
                "type": "array",
                "items": {"type": "object", "properties": {"url": {"type": "string"}}},
            },
        },
    },
    "return": {"type": "string", "description": "Hits"},
}
ARGUMENTS = {
    "city": "Zürich <'a'> \"b\"\n",
    "days": 3,
    "margin": 1.0,
    "tags": ["x", None],
    "where": {"exact": True},
}


def tools(*functions):
    return [{"type": "function", "function": function} for function in functions]


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def call(name, arguments, number):
    return {"id": f"call0000{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def result(name, content, number):
    return say("tool", content, name=name, tool_call_id=f"call0000{number}")


def conversations(mark=""):
    """By name, the messages and the keywords of apply_chat_template. `mark` goes into all free text."""
    system = say("system", f" Be brief.{mark}\n")
    question = say("user", f"  What's {mark} <b>new</b> in 世界? ")
    answer = say("assistant", f"\nNothing {mark}. ")
    again = say("user", f"Sure?{mark}")
    arguments = ARGUMENTS | {f"key{mark}": f"value{mark}"}
    calls = [call("get_weather", arguments, 1), call("now", {}, 2)]
    results = [result("get_weather", f'{{"degrees": 21.5{mark}}}', 1), result("now", f"noon{mark}", 2)]
    known = {"tools": tools(WEATHER | {"description": WEATHER["description"] + mark}, CLOCK)}
    thought = {"reasoning_content": f" Hmm{mark}.\n"}
    parts = [{"type": "text", "text": f"One {mark}"}, {"type": "text", "text": " two"}]
    return {
        "plain": ([question], {}),
        "system": ([system, question], {}),
        "turns": ([system, question, answer, again], {}),
        "answered": ([question, answer, again, answer], {}),
        "empty": ([say("system", ""), say("user", ""), say("assistant", ""), again], {}),
        "out of turn": ([question, again, system, answer, answer], {}),
        "developer": ([say("developer", f"Obey.{mark}"), question], {}),
        "parts": ([say("system", parts), say("user", parts), say("assistant", parts), again], {}),
        "image": ([say("user", [{"type": "image"}, *parts])], {}),
        "translation": (
            [say("user", [parts[0] | {"source_lang_code": "de_CH", "target_lang_code": "en"}])],
            {},
        ),
        "functions": (
            [system, question, answer | {"tool_calls": calls}],
            {"functions": "[]", "datetime": mark},
        ),
        "documents": ([question], {"documents": [{"title": f"A{mark}", "text": f"B{mark}"}]}),
        "thinks": ([question, answer | thought, again], {"enable_thinking": True, "thinking": True}),
        "does not think": ([system, question], {"enable_thinking": False, "thinking": False}),
        "thought last": ([question, answer | thought], {"reasoning_effort": "high", "thinking_budget": 512}),
        "thought in text": (
            [question, say("assistant", f"<think>\nHm{mark}\n</think>\n\nNo{mark}"), again],
            {},
        ),
        "no tools": ([question], {"tools": []}),
        "tools": ([question], known),
        "tools and system": ([system, question, answer, again], known),
        "unions": ([question], {"tools": tools(UNIONS)}),
        "bare tools": ([question], {"tools": [WEATHER]}),
        "call": ([question, say("assistant", "", tool_calls=calls[:1])], known),
        "result": ([system, question, say("assistant", "", tool_calls=calls[:1]), results[0]], known),
        "null content": ([question, say("assistant", None, tool_calls=calls[:1]), results[0]], known),
        "no content": ([question, {"role": "assistant", "tool_calls": calls[:1]}, results[0]], known),
        "two calls": ([question, answer | thought | {"tool_calls": calls}, *results, answer, again], known),
        "string arguments": (
            [question, answer | {"tool_calls": [call("get_weather", json.dumps(arguments), 1)]}, results[0]],
            known,
        ),
        "dict result": (
            [question, answer | {"tool_calls": calls[:1]}, result("get_weather", arguments, 1)],
            known | {"builtin_tools": ["wolfram_alpha", "browser"]},
        ),
    }
