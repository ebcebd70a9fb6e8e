"""Models of any size, and their files.

torch.export would take hours over 50,000 layers. So it exports two, and the archive is grown from those.
"""

import io
import json
import re
import struct
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

WIDTH = 16
BATCH = 4
HEADS = 2
Json = dict[str, Any]


class Graph:
    """An exported graph that gains copies of the operations of a small one, with their stacks."""

    def __init__(self, pattern: Json) -> None:
        self.patterns = {node["name"]: node for node in pattern["nodes"]}
        self.pattern_types = pattern["tensor_values"]
        self.nodes: list[Json] = []
        self.types = {"x": self.pattern_types["x"]}

    def call(self, like: str, layer: int, *operands: str | list[str]) -> str:
        """Copies the node named `like`, with other tensors as its first arguments."""
        pattern, name = self.patterns[like], f"{like}_{layer}"
        inputs = list(pattern["inputs"])
        for i, operand in enumerate(operands):
            inputs[i] = inputs[i] | {"arg": argument(operand)}
        modules = pattern["metadata"]["nn_module_stack"].replace("layers.0", f"layers.{layer}")
        metadata = pattern["metadata"] | {"nn_module_stack": modules}
        self.nodes.append(
            pattern | {"name": name, "inputs": inputs, "outputs": [argument(name)], "metadata": metadata}
        )
        self.types[name] = self.pattern_types[like]
        return name

    def layer(self, i: int, x: str) -> str:
        return self.call("relu", i, self.call("linear", i, x, f"p_layers_{i}_weight", f"p_layers_{i}_bias"))

    def repeat_second_layer(self, count: int) -> str:
        """Takes the whole small graph, which is two layers in a row, and goes on to `count` layers."""
        self.nodes, self.types = list(self.patterns.values()), dict(self.pattern_types)
        second = [node for node in self.nodes if "layers.1" in node["metadata"].get("nn_module_stack", "")]
        own: list[str] = [node["name"] for node in second]
        text, operand, x = json.dumps(second), self.nodes[-len(second) - 1]["name"], own[-1]
        names = re.compile(f'(?<="name": ")({"|".join([operand, *own])})(?=")')
        for i in range(2, count):
            renamed = {name: f"{name}_of_{i}" for name in own}
            self.types |= {new: self.pattern_types[old] for old, new in renamed.items()}
            pieces = names.split(text.replace("layers.1", f"layers.{i}").replace("layers_1", f"layers_{i}"))
            pieces[1::2] = [renamed.get(name, x) for name in pieces[1::2]]
            self.nodes += json.loads("".join(pieces))
            x = renamed[own[-1]]
        return x


def argument(tensors: str | list[str]) -> Json:
    if isinstance(tensors, str):
        return {"as_tensor": {"name": tensors}}
    return {"as_tensors": [{"name": name} for name in tensors]}


class Layers(nn.Module):
    shape: tuple[int, ...] = (BATCH, WIDTH)  # Of the input. All but the last axis may be dynamic.

    def __init__(self, count: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(self.new_layer() for _ in range(count))

    def new_layer(self) -> nn.Module:
        return nn.Linear(WIDTH, WIDTH)

    def write(self, graph: Graph) -> str:
        """Does to `graph` what exporting forward() would, and names the result."""
        raise NotImplementedError


class Chain(Layers):
    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = torch.relu(layer(x))
        return x

    def write(self, graph: Graph) -> str:
        x = "x"
        for i in range(len(self.layers)):
            x = graph.layer(i, x)
        return x


class Summed(Layers):
    def forward(self, x: Tensor) -> Tensor:
        total, *rest = [torch.relu(layer(x)) for layer in self.layers]
        for branch in rest:
            total = total + branch
        return total

    def write(self, graph: Graph) -> str:
        total, *rest = [graph.layer(i, "x") for i in range(len(self.layers))]
        for i, branch in enumerate(rest):
            total = graph.call("add", i, total, branch)
        return total


class Concatenated(Layers):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([torch.relu(layer(x)) for layer in self.layers], 1)

    def write(self, graph: Graph) -> str:
        whole = graph.call("cat", 0, [graph.layer(i, "x") for i in range(len(self.layers))])
        part, columns = graph.types[whole], {"as_int": WIDTH * len(self.layers)}
        graph.types[whole] = part | {
            "sizes": [part["sizes"][0], columns],
            "strides": [columns, part["strides"][1]],
        }
        return whole


class Block(nn.Module):
    """Of a transformer, with its attention spelled out."""

    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.q, self.k, self.v, self.o = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.up, self.down = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.attention_norm(x)
        q, k, v = (f(normed).unflatten(2, (HEADS, -1)).transpose(1, 2) for f in (self.q, self.k, self.v))
        weights = torch.softmax(q @ k.transpose(2, 3) * (WIDTH // HEADS) ** -0.5, -1)
        x = x + self.o((weights @ v).transpose(1, 2).flatten(2))
        result: Tensor = x + self.down(nn.functional.gelu(self.up(self.mlp_norm(x))))
        return result


class Transformer(Layers):
    shape = (BATCH, 6, WIDTH)

    def new_layer(self) -> nn.Module:
        return Block()

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x)
        return x

    def write(self, graph: Graph) -> str:
        return graph.repeat_second_layer(len(self.layers))


def export(model: Layers, dynamic: bool) -> bytes:
    axes = {axis: torch.export.Dim(f"axis{axis}") for axis in range(len(model.shape) - 1)}
    sizes = (axes,) if dynamic else None
    file = io.BytesIO()
    torch.export.save(torch.export.export(model, (torch.ones(model.shape),), dynamic_shapes=sizes), file)
    return file.getvalue()


def small_export(kind: type[Layers], dynamic: bool) -> dict[str, bytes]:
    """The members of its archive, without the folder that they are all in."""
    with zipfile.ZipFile(io.BytesIO(export(kind(2), dynamic))) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def write_members(members: dict[str, bytes], path: Path) -> None:
    """As PyTorch does: uncompressed, and padded so that each member starts on a multiple of 64 bytes."""
    header_bytes = 30 + 4  # Its fixed fields, and those of the padding.
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            member = zipfile.ZipInfo(f"model/{name}")
            padding = -(file.tell() + header_bytes + len(member.filename)) % 64
            member.extra = b"FB" + struct.pack("<H", padding) + bytes(padding)
            archive.writestr(member, data)
            member.extra = b""  # The directory has no padding.


def write_archive(model: Layers, dynamic: bool, path: Path) -> None:
    """What torch.export.save would write, in a small part of the time."""
    program_member, weights_member = "models/model.json", "data/weights/model_weights_config.json"
    members = small_export(type(model), dynamic)
    program = json.loads(members[program_member])
    module = program["graph_module"]
    pattern_weights = json.loads(members[weights_member])["config"]

    graph = Graph(module["graph"])
    result = argument(model.write(graph))
    weights, inputs, specs = {}, [], []
    for i, (name, parameter) in enumerate(model.named_parameters()):
        role, placeholder = name.split(".", 2)[2], "p_" + name.replace(".", "_")
        members[f"data/weights/weight_{i}"] = parameter.detach().numpy().tobytes()
        weights[name] = pattern_weights[f"layers.0.{role}"] | {"path_name": f"weight_{i}"}
        graph.types[placeholder] = graph.pattern_types["p_layers_0_" + role.replace(".", "_")]
        inputs.append(argument(placeholder))
        specs.append({"parameter": {"arg": {"name": placeholder}, "parameter_name": name}})

    module["graph"].update(
        inputs=[*inputs, argument("x")], outputs=[result], nodes=graph.nodes, tensor_values=graph.types
    )
    module["signature"].update(
        input_specs=[*specs, {"user_input": {"arg": argument("x")}}],
        output_specs=[{"user_output": {"arg": result}}],
    )
    module["module_call_graph"][1:] = [
        {"fqn": name, "signature": None} for name, _ in model.named_modules() if name
    ]
    members[program_member] = json.dumps(program).encode()
    members[weights_member] = json.dumps({"config": weights}).encode()
    write_members(members, path)


# A Block as PyTorch's TorchScript exporter writes it, with sizes that are computed by tensors. Each name that
# starts with @ is the block's own.
ONNX_BLOCK = """
    @shape = Shape(@x)
    @batch = Gather(@shape, first)
    @length = Gather(@shape, second)
    @split = Concat<axis = 0>(@batch, @length, heads)
    @normed = LayerNormalization(@x, @attention_norm_weight, @attention_norm_bias)
    @q_product = MatMul(@normed, @q_weight)
    @k_product = MatMul(@normed, @k_weight)
    @v_product = MatMul(@normed, @v_weight)
    @q_rows = Add(@q_product, @q_bias)
    @k_rows = Add(@k_product, @k_bias)
    @v_rows = Add(@v_product, @v_bias)
    @q_heads = Reshape(@q_rows, @split)
    @k_heads = Reshape(@k_rows, @split)
    @v_heads = Reshape(@v_rows, @split)
    @q = Transpose<perm = [0, 2, 1, 3]>(@q_heads)
    @k = Transpose<perm = [0, 2, 3, 1]>(@k_heads)
    @v = Transpose<perm = [0, 2, 1, 3]>(@v_heads)
    @scores = MatMul(@q, @k)
    @scaled = Mul(@scores, scale)
    @weights = Softmax(@scaled)
    @mixed = MatMul(@weights, @v)
    @turned = Transpose<perm = [0, 2, 1, 3]>(@mixed)
    @merged = Reshape(@turned, @shape)
    @o_product = MatMul(@merged, @o_weight)
    @o = Add(@o_product, @o_bias)
    @attended = Add(@x, @o)
    @renormed = LayerNormalization(@attended, @mlp_norm_weight, @mlp_norm_bias)
    @up_product = MatMul(@renormed, @up_weight)
    @up = Add(@up_product, @up_bias)
    @hidden = Gelu(@up)
    @down_product = MatMul(@hidden, @down_weight)
    @down = Add(@down_product, @down_bias)
    @next = Add(@attended, @down)
"""


def write_onnx(model: Transformer, path: Path) -> None:
    """With a dynamic batch size and length."""
    count, port = len(model.layers), f"float[batch, length, {WIDTH}]"
    blocks = [
        ONNX_BLOCK.replace("@next", f"layers_{i + 1}_x").replace("@", f"layers_{i}_") for i in range(count)
    ]
    proto = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 20]>'
        f"model ({port} layers_0_x) => ({port} layers_{count}_x) {{{''.join(blocks)}}}"
    )
    constants = {
        "first": np.array([0]),
        "second": np.array([1]),
        "heads": np.array([HEADS, WIDTH // HEADS]),
        "scale": np.array((WIDTH // HEADS) ** -0.5, np.float32),
    }
    constants |= {name.replace(".", "_"): weight.numpy().T for name, weight in model.state_dict().items()}
    proto.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in constants.items()
    )
    onnx.save(proto, path)
