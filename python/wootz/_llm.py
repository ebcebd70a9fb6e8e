"""Language models and their tokenizers."""

import operator
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from . import _chat, _native
from ._devices import Placement
from ._options import LLMOptions, check_keywords
from ._progress import progress_line

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Options(TypedDict, total=False):
    """Of generate() and chat(). None stands for the default, which the model's file may set."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repeat_penalty: float | None
    seed: int | None
    stop: str | Iterable[str] | None


class Tokenizer:
    """The tokenizer of a GGUF file, which needs no weights, or of a package that was compiled from one."""

    __module__ = "wootz"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._tokenizer = _native.open_tokenizer(os.fsencode(path))

    def __len__(self) -> int:
        return self._tokenizer.size

    def encode(self, text: str, add_special: bool = True, parse_special: bool = False) -> list[int]:
        """With add_special, the BOS and EOS that the file asks for are added.

        Text that spells a special token becomes that token only with parse_special.
        """
        return self._tokenizer.encode(_utf8(text, "the text"), bool(add_special), bool(parse_special))

    def decode(self, ids: Iterable[int], show_special: bool = False) -> str:
        return self._tokenizer.decode(_tokens(ids), bool(show_special))

    def apply_chat_template(
        self,
        messages: Iterable[Mapping[str, Any]],
        tools: Iterable[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool | None = None,
        *,
        continue_final_message: bool | str = False,
        chat_template: str | None = None,
        **variables: Any,
    ) -> str:
        """The text that the file's chat template makes of a conversation, as transformers renders it.

        add_generation_prompt ends it with the start of a reply, and is on unless a message is continued.
        chat_template names another of the file's templates, or is the source of one. Any other keyword, such
        as documents or enable_thinking, is a variable of the template.
        """
        options = _chat.template_options(tools, continue_final_message, chat_template, variables)
        if add_generation_prompt is not None:
            options.add_generation_prompt = bool(add_generation_prompt)
        conversation = _chat.as_json(_chat.messages_of(messages)).encode()
        return self._tokenizer.apply_chat_template(conversation, options).decode(errors="surrogatepass")


class LLM:
    """A language model, from a GGUF file or from a package that was compiled from one.

    `context` is in tokens: by default 4096, or the model's own if that is shorter, or the package's.
    `cache_dtype` is "float16", the default, or "float32". Any number of threads may call it.
    `device` and the options for a GPU are as for wootz.compile, and `map` as for wootz.load.
    """

    __module__ = "wootz"

    def __init__(
        self, path: str | os.PathLike[str], context: int | None = None, **options: "Unpack[LLMOptions]"
    ) -> None:
        check_keywords("LLM", options, LLMOptions)
        if context is not None and not 0 < operator.index(context) < 2**31:
            raise _native.Error(f"the context cannot be {context} tokens")
        placement = Placement(options)
        loading = placement.load_options(**options, context=operator.index(context or 0))
        with progress_line() as progress:
            self._generator, outcome, notices = _native.open_generator(
                os.fsencode(path), loading, bool(options.get("speculate", True)), progress
            )
        self._device = placement.report(outcome, stacklevel=2)
        for notice in notices:
            warnings.warn(notice, RuntimeWarning, stacklevel=2)

    @property
    def device(self) -> str:
        """Where it runs: "cpu", or "cuda:N" if that GPU has it or a part of it."""
        return self._device

    @property
    def context(self) -> int:
        """How many tokens the KV cache holds."""
        return self._generator.context

    def logits(self, ids: Iterable[int]) -> NDArray[np.float32]:
        """The scores of the token after each of these, [len(ids), vocabulary], from an empty cache."""
        return self._generator.logits(_tokens(ids))

    def generate(
        self, prompt: str, *, parse_special: bool = False, **options: "Unpack[Options]"
    ) -> Iterator[str]:
        """Yields the text that follows the prompt, as it comes.

        The options are max_tokens, temperature, top_k, top_p, min_p, repeat_penalty, seed and stop.
        """
        settings = _settings(options, parse_special=bool(parse_special))
        return self._stream(self._generator.generate(_utf8(prompt, "the prompt"), settings))

    def chat(
        self,
        messages: Iterable[Mapping[str, Any]],
        tools: Iterable[Mapping[str, Any]] | None = None,
        *,
        thinking: bool | None = None,
        continue_final_message: bool | str = False,
        chat_template: str | None = None,
        **options: Any,
    ) -> Iterator[str]:
        """Yields the reply to messages that each have a "role" and a "content".

        The options are generate()'s, and any variable that the template reads. The rest is as for
        Tokenizer.apply_chat_template. Pass the whole conversation each time: what the cache holds of it is
        not computed again.
        """
        conversation = _chat.messages_of(messages)
        for message in conversation:
            _chat.check_for_reply(message)
        variables = {name: options.pop(name) for name in list(options) if name not in Options.__annotations__}
        template = _chat.template_options(tools, continue_final_message, chat_template, variables)
        settings = _settings(options, thinking=thinking, chat=template)
        for name in variables.keys() - {"documents", "enable_thinking"}:
            if not self._generator.template_mentions(template, name):
                raise TypeError(f"{_no_option(name)}, and the chat template reads no such variable")
        return self._stream(self._generator.chat(_chat.as_json(conversation).encode(), settings))

    def _stream(self, generation: _native.Generation) -> Iterator[str]:
        while part := generation.next():
            if part.text:
                yield part.text
            if part.filled_context:
                message = f"the text stops because it has filled the context of {self.context} tokens"
                warnings.warn(message, RuntimeWarning, stacklevel=2)


def _utf8(text: object, what: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}")
    return text.encode(errors="surrogatepass")  # The tokenizer replaces what is invalid.


def _tokens(ids: Iterable[int]) -> list[int]:
    tokens = [operator.index(token) for token in ids]
    for token in tokens:
        if not 0 <= token < 2**31:
            raise _native.Error(f"the token {token} is not in the vocabulary")
    return tokens


def _no_option(name: str) -> str:
    return f"there is no option {name!r}; there are {', '.join(Options.__annotations__)}"


def _settings(options: Mapping[str, Any], **more: object) -> _native.GenerateOptions:
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(_no_option(name))
    settings = _native.GenerateOptions()
    for name, value in {**options, **more}.items():
        if value is None:
            continue
        try:
            if name == "stop":
                settings.stop = [value] if isinstance(value, str) else list(value)
            else:
                setattr(settings, name, value)
        except TypeError:
            raise _native.Error(f"{name} cannot be {value!r}") from None
    return settings
