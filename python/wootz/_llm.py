"""Language models and their tokenizers."""

import operator
import os
import threading
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._progress import progress_line


class LLM:
    """A language model, from a GGUF file or from a package that was compiled from one."""

    __module__ = "wootz"

    def __init__(
        self, path: str | os.PathLike[str], context: int | None = None, *, cache_dtype: str | None = None
    ) -> None:
        with progress_line() as progress:
            self._model = _native.open_language_model(os.fsencode(path), context or 0, cache_dtype, progress)
        self._turn = threading.Lock()

    def logits(self, ids: Iterable[int]) -> NDArray[np.float32]:
        """The scores of the token after each of these, [len(ids), vocabulary], from an empty cache."""
        with self._turn:
            return self._model.logits([operator.index(token) for token in ids])
