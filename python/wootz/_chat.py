"""Conversations, as the JSON that chat templates are given."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _native


def messages_of(messages: Iterable[Any]) -> list[dict[str, Any]]:
    if isinstance(messages, str | bytes | Mapping):
        raise TypeError(
            'a conversation is a list of messages, as in [{"role": "user", "content": "Hello"}], '
            f"not a {type(messages).__name__}"
        )
    return [_dict(each, 'a message must be a dict with a "role" and a "content"') for each in messages]


def check_for_reply(message: Mapping[str, Any]) -> None:
    """A template takes any dict, and would make an empty turn of one whose keys are misspelled."""
    if "role" not in message or not message.keys() & {"content", "tool_calls", "reasoning_content"}:
        raise TypeError(f'a message must be a dict with a "role" and a "content", not {message!r:.60}')
    if not isinstance(content := message.get("content"), str | list | tuple | Mapping | None):
        raise TypeError(f"a message's content must be a str or a list of parts, not {type(content).__name__}")


def template_options(
    tools: Iterable[Any] | None,
    continue_final_message: bool | str,
    chat_template: str | None,
    variables: Mapping[str, Any],
) -> _native.TemplateOptions:
    options = _native.TemplateOptions()
    if tools is not None:
        options.tools = as_json(
            [_dict(tool, "tools must be a list of dicts, each a JSON schema") for tool in tools]
        )
    options.variables = as_json(variables)
    options.continue_final_message = bool(continue_final_message)
    if isinstance(continue_final_message, str):
        options.continued_field = continue_final_message
    options.chat_template = chat_template or ""
    return options


def as_json(value: object) -> str:
    """What is no character becomes U+FFFD, as in a prompt."""
    text = json.dumps(value, ensure_ascii=False, default=_plain)
    return text.encode(errors="surrogatepass").decode(errors="replace")


def _dict(value: object, rule: str) -> dict[str, Any]:
    if not isinstance(plain := _plain(value), dict):
        raise TypeError(f"{rule}, not {value!r:.60}")
    return plain


def _plain(value: Any) -> Any:
    """As in transformers, what has no form in JSON, such as an image, stands as the name of its type."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.generic):
        return value.item()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if callable(getattr(value, "model_dump", None)):  # Pydantic's, as the messages of OpenAI's client are.
        return value.model_dump()
    return f"<{type(value).__name__}>"
