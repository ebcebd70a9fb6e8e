"""Language models and their tokenizers."""

import copy
import operator
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _chat, _native
from ._devices import Placement
from ._generate_options import Options, generate_options, no_option
from ._options import AllLLMOptions, LLMOptions, check_keywords
from ._progress import progress_line
from ._reply import Reply, ReplyStream, read_together

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Tokenizer:
    """The tokenizer of a tokenizer.json, a folder, a GGUF file, a package or a hub name, without weights."""

    __module__ = "wootz"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        with progress_line() as progress:
            self._tokenizer = _native.open_tokenizer(os.fsencode(path), progress)

    def __len__(self) -> int:
        return self._tokenizer.size

    def encode(
        self,
        text: str,
        add_special: bool = True,
        parse_special: bool = False,
        *,
        max_tokens: int | None = None,
    ) -> list[int]:
        """With add_special, the tokens that the file asks for, such as BOS, are added.

        Text that spells a special token becomes that token only with parse_special.
        With max_tokens, the text loses its end until all fits.
        """
        limit = _limit(max_tokens)
        return self._tokenizer.encode(_utf8(text, "the text"), bool(add_special), bool(parse_special), limit)

    def encode_pair(
        self,
        first: str,
        second: str,
        add_special: bool = True,
        parse_special: bool = False,
        *,
        max_tokens: int | None = None,
    ) -> tuple[list[int], list[int]]:
        """Two texts as one input, as a reranker takes them. Gives the ids and the type ids.

        With max_tokens, the longer text loses its end first.
        """
        texts = _utf8(first, "the first text"), _utf8(second, "the second text")
        return self._tokenizer.encode_pair(*texts, bool(add_special), bool(parse_special), _limit(max_tokens))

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
    """A language model, from a GGUF file, a Hugging Face folder, or a package that was compiled from either.

    `context` is in tokens: by default 4096, or the model's own if that is shorter, or the package's.
    Any number of threads may call it, and their texts are made together, `max_sequences` at a time. They
    share a KV cache of `cache_tokens` tokens, whose `cache_dtype` is "float16", "float32" or "int8". Unless
    `speculate` is off, tokens are guessed ahead, from the context or by the smaller model `draft`.
    `quantize`, "q8_0" or "q4_k_m", quantises a model of floats as it loads.
    `device` and the options for a GPU are as for wootz.compile, and `map` as for wootz.load.
    """

    __module__ = "wootz"

    def __init__(
        self, path: str | os.PathLike[str], context: int | None = None, **options: "Unpack[LLMOptions]"
    ) -> None:
        check_keywords("LLM", options, LLMOptions)
        self._version = _Version(path, {**options, "context": context}, None)

    def replace(self, path: str | os.PathLike[str], **options: "Unpack[AllLLMOptions]") -> None:
        """Replaces the model with another of its kind, while calls go on. An Error changes nothing.

        Calls and streams that have begun end on the old model. Later ones use the new, with its own tokenizer
        and template, and an empty KV cache. The options are the constructor's. Any that is not given stays as
        it was, so draft=None is how to do without a draft model.
        """
        check_keywords("replace", options, AllLLMOptions)
        self._version = _Version(path, {**self._version.options, **options}, self._version.role)

    @property
    def device(self) -> str:
        """Where it runs: "cpu", or "cuda:N" if that GPU has it or a part of it."""
        return self._version.device

    @property
    def context(self) -> int:
        """The most tokens that one text may have, with its prompt."""
        return self._version.model.context

    @property
    def dimensions(self) -> int:
        """The length of an embedder's vectors. For any other model it is 0."""
        model = self._version.model
        return model.dimensions if isinstance(model, _native.Embedder) else 0

    @property
    def _generator(self) -> _native.Generator:
        model = self._version.model
        return model if isinstance(model, _native.Generator) else _native.refuse_to_generate()

    @property
    def _embedder(self) -> _native.Embedder:
        model = self._version.model
        return model if isinstance(model, _native.Embedder) else _native.refuse_to_embed()

    def embed(
        self,
        texts: str | Iterable[str | Iterable[int]],
        *,
        prompt_name: str | None = None,
        dimensions: int | None = None,
        normalize: bool | None = None,
        truncate: bool | None = None,
    ) -> NDArray[np.float32]:
        """An embedder's vectors, [len(texts), dimensions], or one for a str. A text may be a list of tokens.

        `prompt_name` puts one of the model's prompts before each text. `dimensions` keeps the start of each
        vector, and `normalize` then scales it to a length of 1. With `truncate`, a text that is longer than
        the context is cut, and not refused. What is None is the model's own setting.
        """
        if dimensions is not None and not 0 < operator.index(dimensions) < 2**31:
            raise _native.Error(f"a vector cannot have {dimensions} dimensions")
        options = _native.EmbedOptions(
            _flag(truncate), prompt_name, operator.index(dimensions or 0), _flag(normalize)
        )
        is_one = isinstance(texts, str)
        vectors = self._embedder.embed([*map(_text_or_tokens, [texts] if is_one else texts)], options)
        return vectors.reshape(-1) if is_one else vectors

    def rerank(
        self,
        query: str,
        documents: Iterable[str],
        *,
        prompt_name: str | None = None,
        truncate: bool | None = None,
    ) -> NDArray[np.float32]:
        """A reranker's score for each document, in their order: the higher, the better it answers the query.

        The options are as for embed().
        """
        if isinstance(documents, str):
            raise TypeError("rerank takes a list of documents, not a str")
        options = _native.EmbedOptions(_flag(truncate), prompt_name, 0, None)
        texts = [_utf8(document, "a document") for document in documents]
        return self._embedder.rerank(_utf8(query, "the query"), texts, options)

    def logits(self, ids: Iterable[int]) -> NDArray[np.float32]:
        """The scores of the token after each of these, [len(ids), vocabulary], from an empty cache."""
        return self._generator.logits(_tokens(ids))

    def generate(
        self, prompt: str, *, parse_special: bool = False, **options: "Unpack[Options]"
    ) -> ReplyStream:
        """Yields the text that follows the prompt, as it comes. Then it has a finish_reason and a usage.

        The options are max_tokens, stop, seed and n; temperature, top_k, top_p and min_p; repeat_penalty,
        presence_penalty, frequency_penalty and logit_bias; logprobs; and json, json_schema, regex or grammar.
        """
        settings = generate_options(options, parse_special=bool(parse_special))
        generator = self._generator
        return ReplyStream(generator.generate(_utf8(prompt, "the prompt"), settings), generator.context)

    def generate_many(
        self, prompts: Iterable[str], *, parse_special: bool = False, **options: "Unpack[Options]"
    ) -> list[Reply]:
        """What generate() gives for each prompt, made together: the first's n replies, then the second's."""
        if isinstance(prompts, str):
            raise TypeError("generate_many takes a list of prompts, not a str")
        options = _repeatable(options)
        pinned = self._pinned()
        streams = [pinned.generate(prompt, parse_special=parse_special, **options) for prompt in prompts]
        return read_together(streams, pinned.context)

    def chat(
        self,
        messages: Iterable[Mapping[str, Any]],
        tools: Iterable[Mapping[str, Any]] | None = None,
        *,
        tool_choice: str | Mapping[str, Any] | None = None,
        parallel_tool_calls: bool | None = None,
        thinking: bool | None = None,
        separate_reasoning: bool | None = None,
        continue_final_message: bool | str = False,
        chat_template: str | None = None,
        **options: Any,
    ) -> ReplyStream:
        """Yields the reply to messages that each have a "role" and a "content". Then it has tool_calls too.

        `tool_choice` is "auto", "none", "required" or the name of a tool. With `separate_reasoning`, which
        tools and forms turn on, the model's thought is not yielded, but kept as `reasoning`. The options are
        generate()'s, and any variable that the template reads. The rest is as for
        Tokenizer.apply_chat_template.

        Pass the whole conversation each time: what the cache holds of it is not computed again.
        """
        conversation = _chat.messages_of(messages)
        for message in conversation:
            _chat.check_for_reply(message)
        variables = {name: options.pop(name) for name in list(options) if name not in Options.__annotations__}
        template = _chat.template_options(tools, continue_final_message, chat_template, variables)
        settings = generate_options(
            options,
            chat=template,
            tool_choice=tool_choice,
            parallel_tool_calls=parallel_tool_calls,
            thinking=thinking,
            separate_reasoning=separate_reasoning,
        )
        generator = self._generator
        for name in variables.keys() - {"documents", "enable_thinking"}:
            if not generator.template_mentions(template, name):
                raise TypeError(f"{no_option(name)}, and the chat template reads no such variable")
        return ReplyStream(generator.chat(_chat.as_json(conversation).encode(), settings), generator.context)

    def chat_many(
        self,
        conversations: Iterable[Iterable[Mapping[str, Any]]],
        tools: Iterable[Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> list[Reply]:
        """What chat() gives for each conversation, made together as by generate_many()."""
        options = _repeatable({"tools": tools, **options})
        pinned = self._pinned()
        return read_together([pinned.chat(messages, **options) for messages in conversations], pinned.context)

    def _pinned(self) -> "LLM":
        """The present model, which no replacement reaches."""
        return copy.copy(self)


class _Version:
    """All that a replacement changes, in one assignment. A call reads it once."""

    def __init__(
        self, path: str | os.PathLike[str], options: dict[str, Any], replaced: _native.Role | None
    ) -> None:
        context = options["context"]
        if context is not None and not 0 < operator.index(context) < 2**31:
            raise _native.Error(f"the context cannot be {context} tokens")
        placement = Placement(options)
        loading = placement.load_options(**options | {"context": operator.index(context or 0)})
        settings = _native.GeneratorOptions(loading, options)
        with progress_line() as progress:
            opened = _native.open_language_model(os.fsencode(path), settings, replaced, progress)
        self.model, self.role, outcome, notices = opened
        self.options = options
        self.device = placement.report(outcome, stacklevel=3)
        for notice in notices:
            warnings.warn(notice, RuntimeWarning, stacklevel=3)


def _repeatable(options: Mapping[str, Any]) -> Any:
    """An iterator would serve only the first prompt."""
    return {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}


def _utf8(text: object, what: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}")
    return text.encode(errors="surrogatepass")  # The tokenizer replaces what is invalid.


def _limit(max_tokens: int | None) -> int:
    limit = sys.maxsize if max_tokens is None else operator.index(max_tokens)
    if limit < 0:
        raise _native.Error(f"max_tokens cannot be {limit}")
    return min(limit, sys.maxsize)  # Some tokenizer_config.json files give 10**30 for none.


def _flag(value: object) -> bool | None:
    return None if value is None else bool(value)


def _text_or_tokens(text: object) -> bytes | list[int]:
    if isinstance(text, bytes | bytearray) or not isinstance(text, Iterable):
        raise TypeError(f"a text must be a str or a list of tokens, not {type(text).__name__}")
    return _utf8(text, "a text") if isinstance(text, str) else _tokens(text)


def _tokens(ids: Iterable[int]) -> list[int]:
    tokens = [operator.index(token) for token in ids]
    for token in tokens:
        if not 0 <= token < 2**31:
            raise _native.Error(f"the token {token} is not in the vocabulary")
    return tokens
