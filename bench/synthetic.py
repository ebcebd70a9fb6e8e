"""Models of any size, and their archives.

torch.export would take hours over 50,000 layers. So it exports two, and the archive is grown from those.
"""

import io
import json
import struct
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

WIDTH = 16
BATCH = 4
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


def argument(tensors: str | list[str]) -> Json:
    if isinstance(tensors, str):
        return {"as_tensor": {"name": tensors}}
    return {"as_tensors": [{"name": name} for name in tensors]}


class Layers(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(count))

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


def export(model: Layers, dynamic_batch: bool) -> bytes:
    sizes = ({0: torch.export.Dim("batch")},) if dynamic_batch else None
    file = io.BytesIO()
    torch.export.save(torch.export.export(model, (torch.ones(BATCH, WIDTH),), dynamic_shapes=sizes), file)
    return file.getvalue()


def small_export(kind: type[Layers], dynamic_batch: bool) -> dict[str, bytes]:
    """The members of its archive, without the folder that they are all in."""
    with zipfile.ZipFile(io.BytesIO(export(kind(2), dynamic_batch))) as archive:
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


def write_archive(model: Layers, dynamic_batch: bool, path: Path) -> None:
    """What torch.export.save would write, in a small part of the time."""
    program_member, weights_member = "models/model.json", "data/weights/model_weights_config.json"
    members = small_export(type(model), dynamic_batch)
    program = json.loads(members[program_member])
    module = program["graph_module"]
    pattern_weights = json.loads(members[weights_member])["config"]

    graph = Graph(module["graph"])
    result = argument(model.write(graph))
    weights, inputs, specs = {}, [], []
    for i, (name, parameter) in enumerate(model.named_parameters()):
        role, placeholder = name.rpartition(".")[2], "p_" + name.replace(".", "_")
        members[f"data/weights/weight_{i}"] = parameter.detach().numpy().tobytes()
        weights[name] = pattern_weights[f"layers.0.{role}"] | {"path_name": f"weight_{i}"}
        graph.types[placeholder] = graph.pattern_types[f"p_layers_0_{role}"]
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
