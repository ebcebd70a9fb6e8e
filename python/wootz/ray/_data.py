"""Adds a model's results to the rows of a Ray Data dataset."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._generate_options import generate_options
from .._model import Model
from .._native import Error
from .._options import AllLLMOptions, DeviceOptions
from ._language_model import LanguageModel, PathLike, without_chat_options
from ._package import existing_package, temporary_package
from ._tensor_model import Entry, TensorModel

if TYPE_CHECKING:
    from ray.data import Dataset


def predict(
    dataset: Dataset,
    model: Model | PathLike,
    *,
    inputs: Mapping[str, str] | None = None,
    outputs: Mapping[str, str] | None = None,
    entry: str | None = None,
    error_column: str | None = None,
    load_options: DeviceOptions | None = None,
    **ray_options: Any,
) -> Dataset:
    """The dataset with a column for each output of a model, whose first axis must be the batch.

    Args:
        dataset: Like its own methods, this only plans the work.
        model: A compiled model, the path of a package, or a file that `wootz compile` takes.
        inputs: By the name of an input, its column. By default that has the input's name.
        outputs: The outputs to keep, each with the name of its column. By default all, under their own names.
        entry: The entry point, if there are several.
        error_column: A column for the message of each row that fails. Without one, such a row ends the job.
        load_options: As for wootz.load.
        ray_options: For Dataset.map_batches, such as batch_size, compute and num_cpus.
    """
    from ._stages import Predict

    package = None if isinstance(model, Model) else existing_package(model)
    described = TensorModel(package or temporary_package(model, {}), load_options)
    chosen = described.entry(entry)
    inputs = {name: name for name in chosen.inputs} | dict(inputs or {})
    outputs = {name: name for name in chosen.outputs} if outputs is None else dict(outputs)
    _require_rows(chosen, inputs, outputs)
    return _mapped(dataset, Predict, (described, chosen, inputs, outputs, error_column), ray_options)


def generate(
    dataset: Dataset,
    model: PathLike,
    *,
    input: str = "prompt",
    output: str = "reply",
    options: Mapping[str, Any] | None = None,
    error_column: str | None = None,
    load_options: AllLLMOptions | None = None,
    **ray_options: Any,
) -> Dataset:
    """The dataset with a language model's reply to each row.

    Args:
        model: Whatever wootz.LLM opens. Unless it is a package, this process compiles it.
        input: A column of prompts for LLM.generate, or of lists of messages for LLM.chat.
        output: The new column. Each value has the fields text, reasoning, tool_calls, finish_reason,
            prompt_tokens, cached_tokens and completion_tokens.
        options: Those of LLM.generate or LLM.chat, such as max_tokens, except n and logprobs.
        load_options: As for wootz.LLM.

    The rest is as for predict.
    """
    from ._stages import Generate

    options = dict(options or {})
    settings = without_chat_options(options)
    generate_options(settings)  # A mistake should not wait for a worker.
    if settings.get("n") not in (None, 1):
        raise Error("a row gets one reply, so n must be 1; for more, repeat the row")
    if settings.get("logprobs") is not None and settings["logprobs"] is not False:
        raise Error("a row's reply has no logprobs; for them, call wootz.LLM in Dataset.map_batches")
    described = LanguageModel(model, load_options, temporary_package)
    return _mapped(dataset, Generate, (described, input, output, options, error_column), ray_options)


def embed(
    dataset: Dataset,
    model: PathLike,
    *,
    input: str = "text",
    output: str = "embedding",
    options: Mapping[str, Any] | None = None,
    error_column: str | None = None,
    load_options: AllLLMOptions | None = None,
    **ray_options: Any,
) -> Dataset:
    """The dataset with an embedder's vector for the text, or the list of tokens, in each row.

    `options` are those of LLM.embed, such as prompt_name. The rest is as for generate.
    """
    from ._stages import Embed

    described = LanguageModel(model, load_options, temporary_package)
    return _mapped(dataset, Embed, (described, input, output, dict(options or {}), error_column), ray_options)


def _require_rows(entry: Entry, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
    for kind, named, ports in ("input", inputs, entry.inputs), ("output", outputs, entry.outputs):
        for name in named.keys() - ports.keys():
            raise Error(f"{entry.name!r} has no {kind} {name!r}; it has {list(ports)}")
    for name, port in entry.inputs.items():
        if not port.shape:
            raise Error(f"input {name!r} has no axis for the rows; export the model with one")
    batch = {port.shape[0].size for port in entry.inputs.values()}
    for name in outputs:
        if not (shape := entry.outputs[name].shape) or shape[0].size not in batch:
            raise Error(
                f"the first axis of output {name!r} is not that of an input, so it has no value for each "
                "row; name the outputs to keep with outputs="
            )
    if len(set(outputs.values())) < len(outputs):
        raise Error(f"each output needs a column of its own, but outputs is {outputs}")


def _mapped(dataset: Dataset, stage: type, arguments: tuple[Any, ...], given: Mapping[str, Any]) -> Dataset:
    return dataset.map_batches(
        stage,
        fn_constructor_args=arguments,
        batch_format="pyarrow",  # The other columns then pass unchanged, nulls and all.
        udf_modifying_row_count=False,
        **{"batch_size": 64, "num_cpus": 1, **given},
    )
