"""What a language model writes: as it comes, and whole."""

import warnings
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any

from . import _native


@dataclass(frozen=True)
class Usage:
    """The tokens of one reply and of its prompt."""

    prompt_tokens: int
    cached_tokens: int  # Of the prompt's, those that the cache held.
    completion_tokens: int  # With the reasoning and the end token.
    reasoning_tokens: int
    first_token_seconds: float  # From the start of the request.
    completion_seconds: float  # From the first token to the last.

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


@dataclass(frozen=True)
class Logprob:
    """A token with the model's own log-probability for it, before any penalty, grammar or temperature."""

    token: int
    bytes: bytes  # They may be only part of a character.
    logprob: float
    top: tuple["Logprob", ...] = ()  # The likeliest tokens in its place.


class Reply(str):
    """The text of a reply, or of a part of one, with all else that is known of it."""

    __module__ = "wootz"

    choice: int  # Its place among the replies of the call.
    reasoning: str
    tool_calls: list[dict[str, Any]]  # In OpenAI's form. Those of a part have an "index" too.
    logprobs: list[Logprob]
    finish_reason: str | None  # None before the end, and then "stop", "length" or "tool_calls".
    usage: Usage | None  # None before the end.

    @property
    def text(self) -> str:
        return str(self)

    @property
    def message(self) -> dict[str, Any]:
        """The assistant's message, to append to the conversation."""
        extras = {"reasoning_content": self.reasoning, "tool_calls": self.tool_calls}
        return {"role": "assistant", "content": self.text} | {
            key: value for key, value in extras.items() if value
        }


class ReplyStream(Iterator[str]):
    """Yields the text of a reply as it comes. Its attributes are a Reply's, for what has been read so far.

    Of n replies, it shows the first, and `choices` has all.
    """

    __module__ = "wootz"

    def __init__(self, generation: _native.Generation, context: int) -> None:
        self._generation = generation
        self._parts = _read(generation, context)

    def __next__(self) -> str:
        for part in self._parts:
            if part.choice == 0 and (text := part.text):
                return text
        raise StopIteration

    def parts(self) -> Iterator[Reply]:
        """Yields all that comes, of every reply: reasoning, tool calls and log-probabilities too."""
        return (_reply(part, is_part=True) for part in self._parts)

    def finish(self) -> Reply:
        """Reads what is left, and gives the whole reply."""
        for _ in self._parts:
            pass
        return _reply(self._first)

    def close(self) -> None:
        """Gives up what is unread, as dropping the stream does."""
        self._parts.close()
        self._generation.close()

    @property
    def choices(self) -> list[Reply]:
        return [_reply(self._generation.so_far(choice)) for choice in range(self._generation.choices)]

    @property
    def text(self) -> str:
        return self._first.text

    @property
    def reasoning(self) -> str:
        return self._first.reasoning

    @property
    def tool_calls(self) -> list[dict[str, Any]]:
        return _tool_calls(self._first)

    @property
    def logprobs(self) -> list[Logprob]:
        return _logprobs(self._first)

    @property
    def finish_reason(self) -> str | None:
        return self._first.finish_reason

    @property
    def usage(self) -> Usage | None:
        return _usage(self._first)

    @property
    def message(self) -> dict[str, Any]:
        return _reply(self._first).message

    @property
    def _first(self) -> _native.Reply:
        return self._generation.so_far(0)


def read_together(streams: list[ReplyStream], context: int) -> list[Reply]:
    replies = _native.Generation.read_together([stream._generation for stream in streams])
    if any(reply.filled_context for reply in replies):
        _warn_of_full_context(context)
    return [_reply(reply) for reply in replies]


def _warn_of_full_context(context: int) -> None:
    message = f"the text stops because it has filled the context of {context} tokens"
    warnings.warn(message, RuntimeWarning, stacklevel=4)


def _read(generation: _native.Generation, context: int) -> Generator[_native.Reply, None, None]:
    try:
        while part := generation.next():
            yield part
            if part.filled_context:
                _warn_of_full_context(context)
    finally:
        generation.close()  # A traceback may keep it for long, and the engine would go on with it.


def _reply(native: _native.Reply, is_part: bool = False) -> Reply:
    reply = Reply(native.text)
    reply.choice, reply.reasoning, reply.finish_reason = native.choice, native.reasoning, native.finish_reason
    reply.tool_calls, reply.logprobs, reply.usage = (
        _tool_calls(native, is_part),
        _logprobs(native),
        _usage(native),
    )
    return reply


def _tool_calls(native: _native.Reply, is_part: bool = False) -> list[dict[str, Any]]:
    return [
        ({"index": index} if is_part else {})
        | {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for index, call_id, name, arguments in native.tool_calls
    ]


def _logprobs(native: _native.Reply) -> list[Logprob]:
    return [Logprob(*chosen, tuple(Logprob(*token) for token in top)) for chosen, top in native.logprobs]


def _usage(native: _native.Reply) -> Usage | None:
    return Usage(*native.usage) if native.finish_reason else None
