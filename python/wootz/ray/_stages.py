"""What a worker of Ray Data does with each batch of rows."""

import abc
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ray.data.block import BlockAccessor

from .._llm import LLM
from .._model import set_threads
from .._native import Error
from .._reply import Reply
from ._language_model import LanguageModel, LocalLanguageModel, without_chat_options
from ._tensor_model import Entry, LoadedTensorModel, Port, TensorModel, output_dtype
from ._worker import thread_count


class Stage(abc.ABC):
    """Yields each row once, in order, with new columns. Only an Error counts as the fault of a row."""

    def __init__(self, inputs: Iterable[str], error_column: str | None) -> None:
        self._inputs = list(dict.fromkeys(inputs))
        self._error_column = error_column

    @abc.abstractmethod
    def compute(self, rows: pa.Table) -> dict[str, Any]:
        """The new columns."""

    @abc.abstractmethod
    def placeholders(self) -> dict[str, Any]:
        """The new columns of one row that has failed."""

    def __call__(self, rows: pa.Table) -> Iterator[pa.Table]:
        for name in self._inputs:
            if name not in rows.column_names:
                raise ValueError(
                    f"the dataset has no column {name!r} for the model; it has {rows.column_names}"
                )
        yield from self._answered(rows)

    def _answered(self, rows: pa.Table) -> Iterator[pa.Table]:
        try:
            for name in self._inputs:
                _refuse_nulls(name, rows[name])
            columns, message = self.compute(rows.select(self._inputs)), None
        except Error as error:
            columns, message = self.placeholders(), str(error)
        # Halving finds the rows that are at fault, and parts those that cannot share a call.
        if message is not None and len(rows) > 1:
            yield from self._answered(rows[: len(rows) // 2])
            yield from self._answered(rows[len(rows) // 2 :])
        elif message is not None and self._error_column is None:
            raise Error(f"a row failed: {message}; to go on past such rows, give an error_column")
        else:
            yield self._joined(rows, columns, message)

    def _joined(self, rows: pa.Table, columns: dict[str, Any], message: str | None) -> pa.Table:
        new = BlockAccessor.batch_to_arrow_block(columns)
        if self._error_column is not None:
            new = new.append_column(self._error_column, pa.array([message] * len(rows), pa.string()))
        for name, column in zip(new.column_names, new.columns, strict=True):
            if name in rows.column_names:
                raise ValueError(f"the dataset already has a column {name!r}; give the new one another name")
            rows = rows.append_column(name, column)
        return rows


def _refuse_nulls(name: str, values: pa.ChunkedArray) -> None:
    if values.null_count > 0:
        raise Error(f"the column {name!r} is null")
    while isinstance(values.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        values = pc.list_flatten(values)
        if values.null_count > 0:  # NumPy would read it as NaN.
            raise Error(f"the column {name!r} has a list with a null in it")


class Predict(Stage):
    def __init__(
        self,
        model: TensorModel,
        entry: Entry,
        inputs: Mapping[str, str],
        outputs: Mapping[str, str],
        error_column: str | None,
    ) -> None:
        super().__init__(inputs.values(), error_column)
        self._model, self._entry = LoadedTensorModel(model), entry
        self._input_columns, self._output_columns = inputs, outputs
        batch = [port.shape[0] for port in entry.inputs.values()]
        self._least_rows = max(axis.min for axis in batch)
        self._most_rows = min((axis.max for axis in batch if axis.max), default=None)

    def __call__(self, rows: pa.Table) -> Iterator[pa.Table]:
        step = self._most_rows or len(rows)
        for start in range(0, len(rows), step):
            yield from super().__call__(rows.slice(start, step))

    def compute(self, rows: pa.Table) -> dict[str, Any]:
        columns = BlockAccessor.for_block(rows).to_numpy()
        if len(rows) < self._least_rows:
            padded = np.arange(self._least_rows) % len(rows)
            columns = {name: values[padded] for name, values in columns.items()}
        inputs = {name: columns[column] for name, column in self._input_columns.items()}
        outputs = self._model.run(self._entry, inputs)
        return {column: outputs[name][: len(rows)] for name, column in self._output_columns.items()}

    def placeholders(self) -> dict[str, Any]:
        return {column: _blank(self._entry.outputs[name]) for name, column in self._output_columns.items()}


def _blank(port: Port) -> Any:
    """Ray's columns of tensors cannot hold a null."""
    shape = [axis.size if isinstance(axis.size, int) else 0 for axis in port.shape[1:]]
    return np.full([1, *shape], np.nan if "float" in port.dtype else 0, output_dtype(port))


class LanguageStage(Stage):
    def __init__(
        self, model: LanguageModel, input: str, output: str, options: dict[str, Any], error_column: str | None
    ) -> None:
        super().__init__([input], error_column)
        set_threads(thread_count())
        self._files = LocalLanguageModel(model)
        self._llm = LLM(self._files.path, **self._files.options)
        self._output, self._options = output, options
        self.check_model()

    @abc.abstractmethod
    def check_model(self) -> None:
        """Otherwise the wrong kind of model, or an option that it refuses, would fail in every row."""


_FUNCTION = pa.struct(dict.fromkeys(["name", "arguments"], pa.string()))
_TOOL_CALL = pa.struct({"id": pa.string(), "type": pa.string(), "function": _FUNCTION})
_TEXTS = dict.fromkeys(["text", "reasoning", "finish_reason"], pa.string())
_COUNTS = dict.fromkeys(["prompt_tokens", "cached_tokens", "completion_tokens"], pa.int64())
_REPLY = pa.struct({**_TEXTS, "tool_calls": pa.list_(_TOOL_CALL), **_COUNTS})


class Generate(LanguageStage):
    def check_model(self) -> None:
        self._llm.generate("a", **without_chat_options(self._options)).close()  # Unread, it runs nothing.

    def compute(self, rows: pa.Table) -> dict[str, Any]:
        prompts = rows.column(0).to_pylist()
        if isinstance(prompts[0], str):
            replies = self._llm.generate_many(prompts, **self._options)
        else:
            replies = self._llm.chat_many(map(_without_nulls, prompts), **self._options)
        return {self._output: pa.array([_fields(reply) for reply in replies], _REPLY)}

    def placeholders(self) -> dict[str, Any]:
        return {self._output: pa.nulls(1, _REPLY)}


def _without_nulls(value: Any) -> Any:
    """Arrow gives each message every key that any message has."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _fields(reply: Reply) -> dict[str, Any]:
    counts = {name: getattr(reply.usage, name) for name in _COUNTS}
    return {name: getattr(reply, name) for name in [*_TEXTS, "tool_calls"]} | counts


class Embed(LanguageStage):
    def check_model(self) -> None:
        self._llm.embed([], **self._options)

    def compute(self, rows: pa.Table) -> dict[str, Any]:
        return {self._output: self._llm.embed(rows.column(0).to_pylist(), **self._options)}

    def placeholders(self) -> dict[str, Any]:
        dimensions = self._options.get("dimensions") or self._llm.dimensions
        return {self._output: np.full((1, dimensions), np.nan, np.float32)}
