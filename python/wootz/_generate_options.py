"""The options of a language model's text. Native code checks their ranges."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict

from . import _native


class Options(TypedDict, total=False):
    """Of generate() and chat(). None stands for the default, which the model's file may set."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repeat_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    logit_bias: Mapping[int, float] | None
    seed: int | None
    stop: str | Iterable[str] | None
    n: int | None
    logprobs: int | bool | None
    json: bool | None
    json_schema: Mapping[str, Any] | str | type | None
    regex: str | None
    grammar: str | None


def no_option(name: str) -> str:
    return f"there is no option {name!r}; there are {', '.join(Options.__annotations__)}"


def generate_options(options: Mapping[str, Any], **more: object) -> _native.GenerateOptions:
    """`more` are fields that are not among the Options."""
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(no_option(name))
    settings = _native.GenerateOptions()
    for name, value in {**options, **more}.items():
        if value is None:
            continue
        try:
            for field, native in (_FIELDS[name](value) if name in _FIELDS else {name: value}).items():
                setattr(settings, field, native)
        except (TypeError, ValueError, LookupError):
            raise _native.Error(f"{name} cannot be {value!r:.200}") from None
    return settings


def _given(text: str) -> str:
    """Native code would take an empty text as none, and leave the model free."""
    if not text:
        raise ValueError
    return text


def _schema(schema: Any) -> str:
    if callable(getattr(schema, "model_json_schema", None)):  # A model of Pydantic.
        schema = schema.model_json_schema()
    return _given(schema) if isinstance(schema, str) else json.dumps(schema, allow_nan=False, default=dict)


def _tool_choice(choice: Any) -> dict[str, object]:
    modes = {"auto": "automatic", "none": "none", "required": "required"}
    if not isinstance(choice, str):
        return {"tool_name": _given(choice["function"]["name"])}
    if choice in modes:
        return {"tool_choice": getattr(_native.ToolChoice, modes[choice])}
    return {"tool_name": _given(choice)}


# For the options that have another form in native code, the fields that they set.
_FIELDS: dict[str, Callable[[Any], Mapping[str, object]]] = {
    "stop": lambda stop: {"stop": [stop] if isinstance(stop, str) else list(stop)},
    # The keys of JSON, and so of OpenAI's requests, are strings.
    "logit_bias": lambda biases: {
        "logit_bias": {int(key) if isinstance(key, str) else key: bias for key, bias in dict(biases).items()}
    },
    "logprobs": lambda count: {} if count is False else {"logprobs": 0 if count is True else count},
    "json_schema": lambda schema: {"json_schema": _schema(schema)},
    "regex": lambda regex: {"regex": _given(regex)},
    "grammar": lambda grammar: {"grammar": _given(grammar)},
    "tool_choice": _tool_choice,
}
