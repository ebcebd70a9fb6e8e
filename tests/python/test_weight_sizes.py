"""Weights take the space that they have in PyTorch: 16 bits stay 16 bits, and a tied table is stored once."""

import json

import pytest
import torch
from exports import assert_same, export, random
from model_zoo import decoder, relative_error, token_ids
from test_cli import wootz as command
from torch import nn
from torch.export import Dim

import wootz

# The vocabulary is not whole panels.
SIZES = {"vocab_size": 3001, "hidden_size": 128, "num_hidden_layers": 2, "intermediate_size": 256}


def weight_bytes(module):
    return sum(weight.nbytes for weight in module.parameters())


def saved(model, path):
    """Saves a model, and gives what `wootz inspect` says of the file."""
    model.save(path)
    return json.loads(command("inspect", path, "--json"))


@pytest.mark.parametrize(
    ("kind", "dtype", "target"),
    [("llama", torch.bfloat16, ["native", "cuda:sm_90"]), ("gpt2", torch.float16, "native")],
    ids=["bfloat16 with a GPU", "float16 with a position table"],
)
def test_a_16_bit_transformer_is_as_large_as_its_weights_and_code(kind, dtype, target, tmp_path):
    eager = decoder(kind, tie_word_embeddings=True, **SIZES).make_model().to(dtype)
    assert eager.get_output_embeddings().weight is eager.get_input_embeddings().weight
    shapes = {"input_ids": {1: Dim("tokens", max=512)}}
    model = wootz.compile(eager, {"input_ids": token_ids(1, 5)}, dynamic_shapes=shapes, target=target)

    facts = saved(model, tmp_path / "model.wootz")
    code_bytes = sum(code["code_bytes"] for code in facts["targets"] + facts["cuda_targets"])
    assert (tmp_path / "model.wootz").stat().st_size <= 1.05 * weight_bytes(eager) + code_bytes

    for ids in (torch.tensor([[3000]]), token_ids(1, 20) * 30):
        with torch.no_grad():
            expected = eager(input_ids=ids).logits
        assert relative_error(model(input_ids=ids)["logits"], expected) < 2 * torch.finfo(dtype).eps


def test_a_16_bit_convolutional_network_keeps_its_filters_and_its_batch_norms(tmp_path):
    def layer(size, groups=1):
        return nn.Conv2d(64, 64, size, padding=size // 2, groups=groups), nn.BatchNorm2d(64), nn.ReLU()

    torch.manual_seed(0)
    eager = nn.Sequential(*layer(3), *layer(3, groups=64), *layer(5, groups=2), *layer(1)).eval().bfloat16()
    image = random(1, 64, 40, 40, dtype=torch.bfloat16)
    model = wootz.compile(export(eager, image), target="native")
    assert saved(model, tmp_path / "model.wootz")["weight_bytes"] <= 1.05 * weight_bytes(eager)
    with torch.no_grad():
        assert relative_error(model(image), eager(image)) < torch.finfo(torch.bfloat16).eps


class Head(nn.Module):
    """A scale and a sibling, which would otherwise each change the weights."""

    def __init__(self, table):
        super().__init__()
        self.table = table
        self.value = nn.Linear(table.embedding_dim, 1)

    def forward(self, x):
        return x @ self.table.weight.T * 0.5, self.value(x)


def test_entry_points_share_a_tied_table_whose_own_size_bounds_an_index(tmp_path):
    torch.manual_seed(0)
    table = nn.Embedding(1003, 24)
    head = Head(table)
    ids, x = torch.tensor([[0, 15, 16], [991, 992, 1002]]), random(3, 24)
    # Files, so that the entry points share no memory.
    sources = {"embed": tmp_path / "embed.pt2", "project": tmp_path / "project.pt2"}
    torch.export.save(export(table, ids), sources["embed"])
    torch.export.save(export(head, x), sources["project"])
    model = wootz.compile(sources, target="native")

    assert saved(model, tmp_path / "model.wootz")["weight_bytes"] <= 1.05 * weight_bytes(head)
    assert torch.equal(model.entry("embed")(ids), table(ids))
    assert_same(model.entry("project")(x), head(x))
    for bad in (1003, -1, 2**62):
        with pytest.raises(wootz.Error, match=f"index {bad} is out of range.* 1003"):
            model.entry("embed")(torch.full_like(ids, bad))


@pytest.mark.parametrize("fused", [False, True])
def test_a_bias_for_each_head_is_not_stored_again_for_each_windows_mask(fused, tmp_path):
    class Windows(nn.Module):
        def __init__(self):
            super().__init__()
            self.bias, self.masks = nn.Parameter(random(6, 49, 49)), nn.Parameter(random(8, 1, 49, 49))

        def forward(self, q):
            if fused:
                return nn.functional.scaled_dot_product_attention(q, q, q, self.bias + self.masks)
            return (q @ q.mT + (self.bias + self.masks)).softmax(-1)

    eager, q = Windows().requires_grad_(False), random(8, 6, 49, 8)
    model = wootz.compile(export(eager, q), target="native")
    assert relative_error(model(q), eager(q)) < 1e-5
    model.save(tmp_path / "windows.wootz")
    assert (tmp_path / "windows.wootz").stat().st_size < (eager.bias + eager.masks).nbytes
