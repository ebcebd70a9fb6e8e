"""A decoder whose KV cache is state, and attention that passes over hidden keys."""

import json
import math

import numpy as np
import pytest
import torch
from exports import assert_same, export, random
from model_zoo import GROUPED, decoder, relative_error, token_ids
from test_cli import wootz as command
from torch.export import Dim
from torch.nn.functional import scaled_dot_product_attention

import wootz

LAYERS = 3
SLOTS = 20_000  # So many that the cache, and even one row of the mask, outweigh all else.


def cached_llama(dtype):
    """The eager model, which has no cache, and its compiled form, which has one."""
    from transformers import GenerationConfig, TorchExportableModuleWithStaticCache

    model = decoder("llama", num_hidden_layers=LAYERS, **GROUPED).make_model().to(dtype)
    model.generation_config = GenerationConfig(use_cache=True, cache_implementation="static")
    cached = TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=SLOTS)
    inputs = {"input_ids": token_ids(1, 2), "cache_position": torch.arange(2)}
    tokens = Dim("tokens", min=1, max=512)
    shapes = {"input_ids": {1: tokens}, "cache_position": {0: tokens}}
    return model, wootz.compile(cached, inputs, dynamic_shapes=shapes, target="native")


@pytest.fixture(scope="module")
def llama():
    return cached_llama(torch.float32)


def test_a_prefill_and_steps_match_eager_whatever_numbers_unused_slots_hold(llama):
    eager, model = llama
    caches = {name: piece for name, piece in model.read_state().items() if piece.ndim == 4}
    assert len(caches) == 2 * LAYERS
    model.write_state({name: np.full_like(piece, 1e6) for name, piece in caches.items()})

    ids = token_ids(1, 200)
    with torch.no_grad():
        expected = eager(ids).logits
    # The last goes back, as a new turn would.
    for start, end in [(0, 126), (126, 127), (127, 128), (128, 129), (129, 199), (199, 200), (5, 6)]:
        logits = model(input_ids=ids[:, start:end], cache_position=torch.arange(start, end))
        assert relative_error(logits, expected[:, start:end]) < 1e-5, start


def profiled_steps(model, tokens, folder):
    """Leaves the package in the folder."""
    model.save(folder / "llama.wootz", state="initial")
    np.save(folder / "ids.npy", token_ids(1, tokens).numpy())
    np.save(folder / "positions.npy", np.arange(tokens))
    inputs = "-i", f"input_ids={folder}/ids.npy", "-i", f"cache_position={folder}/positions.npy"
    return json.loads(command("profile", folder / "llama.wootz", *inputs, "--runs", 1, "--json"))["steps"]


@pytest.mark.parametrize("tokens", [1, 4])
def test_a_step_copies_no_cache_and_one_mask(llama, tokens, tmp_path):
    steps = profiled_steps(llama[1], tokens, tmp_path)

    # Attention reads the cache where it lies, and the products read their weights. The rest only move data.
    moved = sum(step["bytes"] for step in steps if step["flops"] == 0)
    mask = 4 * tokens * SLOTS
    # All layers share a mask, which is written, and then read and written to transpose it.
    assert 3 * mask <= moved < 3.5 * mask
    assert sum(step["flops"] > 0 for step in steps) == 5 * LAYERS + 1


def test_a_16_bit_cache_is_read_where_it_lies(tmp_path):
    eager, model = cached_llama(torch.bfloat16)
    steps = profiled_steps(model, 1, tmp_path)
    keys = 2 * SLOTS * GROUPED["num_key_value_heads"] * GROUPED["head_dim"]  # The bytes of one layer's.
    # Only two steps for the mask grow with the cache, and each layer's attention.
    large = [step["bytes"] for step in steps if step["bytes"] > SLOTS]
    assert len(large) == 2 + LAYERS and max(large) < 2.2 * keys
    entry = json.loads(command("inspect", tmp_path / "llama.wootz", "--json"))["entries"][0]
    assert 4 * SLOTS <= entry["least_memory"]["arena_bytes"] < keys / 2

    ids = token_ids(1, 140)
    with torch.no_grad():
        expected = eager(ids).logits
    for start, end in [(0, 139), (139, 140)]:
        logits = model(input_ids=ids[:, start:end], cache_position=torch.arange(start, end))
        assert relative_error(logits, expected[:, start:end]) < 2 * torch.finfo(torch.bfloat16).eps


@pytest.fixture(scope="module")
def attend():
    queries, keys = Dim("queries"), Dim("keys")
    inputs = random(2, 2, 3, 8), random(2, 2, 5, 8), random(2, 2, 5, 9), random(2, 1, 3, 5)
    dynamic = {2: queries}, {2: keys}, {2: keys}, {2: queries, 3: keys}
    return wootz.compile(export(scaled_dot_product_attention, *inputs, dynamic=dynamic))


def operands(queries, keys=1000):
    return random(2, 2, queries, 8), random(2, 2, keys, 8), random(2, 2, keys, 9), random(2, 1, queries, keys)


@pytest.mark.parametrize("queries", [1, 17, 150])
def test_hidden_keys_are_passed_over_unless_they_give_nan(attend, queries):
    q, k, v, mask = operands(queries)
    mask[0, ..., :131] = mask[0, ..., 777:] = mask[1, ..., 4:900] = -math.inf
    assert_same(attend(q, k, v, mask), scaled_dot_product_attention(q, k, v, mask))
    # Hidden ends do not move the tiles, and so change no bit.
    seen = slice(131, 777)
    assert torch.equal(attend(q, k, v, mask)[0], attend(q, k[:, :, seen], v[:, :, seen], mask[..., seen])[0])
    k[0, 0, 0, 7] = v[0, 1, 999, 8] = k[1, 0, 450, 0] = v[1, 1, 450, 0] = math.nan
    assert_same(attend(q, k, v, mask), scaled_dot_product_attention(q, k, v, mask))


@pytest.mark.parametrize("queries", [1, 17, 150])
@pytest.mark.parametrize("low", [-math.inf, torch.finfo(torch.float32).min])
def test_masks_that_hide_nearly_all_are_as_in_pytorch(attend, queries, low):
    """A row of -inf gives zeros, and a row of the lowest float the mean of the values."""
    q, k, v, mask = operands(queries)
    mask[:] = low
    assert_same(attend(q, k, v, mask), scaled_dot_product_attention(q, k, v, mask))
    # One query is enough to keep a tile, wherever it stands.
    generator = torch.Generator().manual_seed(queries)
    for _ in range(12):
        mask[tuple(torch.randint(extent, (), generator=generator) for extent in mask.shape)] = 0
        assert_same(attend(q, k, v, mask), scaled_dot_product_attention(q, k, v, mask))


def test_nan_in_a_mask_or_a_query_is_not_hidden(attend):
    q, k, v, mask = operands(17)
    mask[:] = -math.inf
    mask[0, 0, 16, 500] = q[1, 1, 3, 0] = math.nan
    rows = attend(q, k, v, mask).isnan().all(-1).nonzero().tolist()
    assert rows == [[0, 0, 16], [0, 1, 16], [1, 1, 3]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_only_heads_that_are_repeated_in_a_row_are_grouped(dtype):
    def attend(q, k, v):
        def in_a_row(x):
            return x.repeat_interleave(3, 1)

        def in_turn(x):
            return x.repeat(1, 3, 1, 1)

        def longer(x):
            return x[:, :1].repeat_interleave(2, 2)

        pairs = [
            (in_a_row(k), in_a_row(v)),
            (in_turn(k), in_turn(v)),
            (in_a_row(k), in_turn(v)),
            (in_a_row(k), v[:, [0, 1, 0]].repeat_interleave(2, 1)),
            (longer(k), longer(v)),
            tuple(x.repeat_interleave(4, 1)[:, 1:7] for x in (k, v)),
            tuple(x.repeat_interleave(6, 1)[:, 6:] for x in (k, v)),
        ]
        return [
            scaled_dot_product_attention(q.float(), keys.float(), values.float()) for keys, values in pairs
        ]

    inputs = random(2, 6, 5, 8, dtype=dtype), random(2, 2, 7, 8, dtype=dtype), random(2, 2, 7, 4, dtype=dtype)
    assert_same(wootz.compile(export(attend, *inputs))(*inputs), attend(*inputs))
