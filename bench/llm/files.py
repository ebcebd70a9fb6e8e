"""The contents of a GGUF file, and how they are written."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from gguf import GGUFValueType, TokenType
from numpy.typing import NDArray

Keys = dict[str, Any]


@dataclass(frozen=True)
class Tensor:
    type: Type
    shape: tuple[int, ...]  # As in PyTorch, with the contiguous axis last.
    data: Callable[[], NDArray[Any]]  # Called when it is written, so that a file may be larger than memory.

    @staticmethod
    def of(values: NDArray[Any], type: Type = Type.F32) -> "Tensor":
        """For the types that the gguf package can quantise to."""
        return Tensor(type, values.shape, lambda: gguf.quantize(np.ascontiguousarray(values, "f4"), type))

    @property
    def byte_shape(self) -> tuple[int, ...]:
        return gguf.quant_shape_to_byte_shape(self.shape, self.type)

    def values(self) -> NDArray[np.float32]:
        return gguf.dequantize(self.data().view(np.uint8).reshape(self.byte_shape), self.type)


@dataclass
class Contents:
    architecture: str
    keys: Keys  # Of the model, without the architecture in front.
    tokenizer: Keys  # With their whole names.
    tensors: dict[str, Tensor]

    def write(self, path: Path, alignment: int | None = None, tensors_per_part: int = 0) -> Path:
        """Gives the path of the first part."""
        writer = gguf.GGUFWriter(path, self.architecture, split_max_tensors=tensors_per_part)
        if alignment:
            writer.add_custom_alignment(alignment)
        for key, value in (
            {f"{self.architecture}.{k}": v for k, v in self.keys.items()} | self.tokenizer
        ).items():
            writer.add_key_value(
                key, value, GGUFValueType.UINT32 if type(value) is int else GGUFValueType.get_type(value)
            )
        for name, tensor in self.tensors.items():
            size = int(np.prod(tensor.byte_shape))
            writer.add_tensor_info(name, tensor.byte_shape, np.dtype(np.uint8), size, tensor.type)
        first = writer.format_shard_names(path)[0]
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in self.tensors.values():
            writer.write_tensor_data(tensor.data())
        writer.close()
        return first


def made_up_tokenizer(size: int) -> Keys:
    """Three special tokens, one for each byte, and then numbered words."""
    words = size - 3 - 256
    return {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": ["<unk>", "<s>", "</s>"]
        + [f"<0x{byte:02X}>" for byte in range(256)]
        + [f"▁w{word}" for word in range(words)],
        "tokenizer.ggml.scores": [0.0] * size,
        "tokenizer.ggml.token_type": [TokenType.UNKNOWN.value]
        + [TokenType.CONTROL.value] * 2
        + [TokenType.BYTE.value] * 256
        + [TokenType.NORMAL.value] * words,
        "tokenizer.ggml.unknown_token_id": 0,
        "tokenizer.ggml.bos_token_id": 1,
        "tokenizer.ggml.eos_token_id": 2,
    }
