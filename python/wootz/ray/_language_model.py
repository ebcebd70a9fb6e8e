"""A language model, as the driver describes it to workers."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from .. import _native
from .._devices import Placement
from .._generate_options import Options
from .._options import AllLLMOptions, check_keywords
from ._node_copy import NodeCopy
from ._package import Package, existing_package

PathLike: TypeAlias = str | os.PathLike[str]


def without_chat_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in Options.__annotations__}


class LanguageModel:
    def __init__(
        self,
        path: PathLike,
        options: AllLLMOptions | None,
        make_package: Callable[[PathLike, Mapping[str, object]], Package],
    ) -> None:
        """`make_package` is for a model that is not one yet."""
        self.options: dict[str, Any] = {**(options or {}), "map": True}
        check_keywords("LLM", self.options, AllLLMOptions)
        # A mistake should not wait for a compile, or for a worker.
        _native.GeneratorOptions(Placement(self.options).load_options(**self.options), self.options)
        cache = {name: self.options.get(name) for name in ("context", "cache_tokens", "cache_dtype")}
        self.package = existing_package(path) or make_package(
            path, cache | {"quantize": self.options.pop("quantize", None)}
        )
        draft = self.options.pop("draft", None)
        self.draft = None if draft is None else existing_package(draft) or make_package(draft, cache)


class LocalLanguageModel:
    """Its files on this node, and the options to open them with."""

    def __init__(self, model: LanguageModel) -> None:
        self._copies = [NodeCopy(package) for package in (model.package, model.draft) if package]
        self.path = self._copies[0].path
        draft = self._copies[1].path if model.draft else None
        self.options: dict[str, Any] = model.options | {"draft": draft}

    def release(self) -> None:
        for copy in self._copies:
            copy.release()
