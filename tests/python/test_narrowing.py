"""What the pass narrow-precision makes of a model, against PyTorch doing the same rounding."""

import copy

import pytest
import torch
import torch.nn.functional as F
from exports import export, random
from model_zoo import decoder, encoder, relative_error, token_ids
from test_weight_sizes import saved, weight_bytes
from torch import nn
from torch.export import Dim

import wootz

LARGEST = torch.finfo(torch.float32).max


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def narrowed(source, precision, **options):
    return wootz.compile(source, precision=precision, target="native", **options)


def choices(model):
    return {layer.module: layer.precision for layer in model.precision_report.layers}


def steps(model, tmp_path):
    return saved(model, tmp_path / "steps.wootz")["entries"][0]["steps"]


def in_bfloat16(x):
    return x.bfloat16().float()


def in_int8(x, limit=127):
    """With a scale for each row."""
    scale = x.abs().amax(-1, keepdim=True) / limit
    return (x / scale).round() * scale


def simulated(module, round_weight, round_input):
    """A copy that rounds both operands of each linear layer and convolution."""
    module = copy.deepcopy(module)
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            layer.weight.copy_(round_weight(layer.weight.flatten(1)).view_as(layer.weight))
            layer.register_forward_pre_hook(lambda _, inputs: round_input(inputs[0]))
    return module


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(64)
        self.query, self.key, self.value, self.out = (nn.Linear(64, 64) for _ in range(4))
        self.mlp = nn.Sequential(nn.Linear(64, 96), nn.GELU(), nn.Linear(96, 64))

    def forward(self, x):
        x = self.norm(x)
        heads = (
            part(x).unflatten(-1, (2, 32)).transpose(1, 2) for part in (self.query, self.key, self.value)
        )
        x = self.norm(x + self.out(F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)))
        return x + self.mlp(x)


class Images(nn.Module):
    """Pooling, a residual, a concatenation and a depthwise layer, each between convolutions."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(4, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.branch = nn.Sequential(nn.Conv2d(32, 16, 1), nn.ReLU(), nn.Conv2d(16, 32, 3, padding=1))
        self.left, self.right = nn.Conv2d(32, 16, 1), nn.Conv2d(32, 24, 1)
        self.tail = nn.Sequential(
            nn.Conv2d(40, 32, 3, padding=1, stride=2),
            nn.ReLU6(),
            nn.Conv2d(32, 32, 3, padding=1, groups=32),
            nn.SiLU(),
            nn.Conv2d(32, 32, 3, padding=1, groups=32),
            nn.Conv2d(32, 8, 1),
        )

    def forward(self, x, stored=lambda x: x):
        x = stored(self.stem(x))
        x = torch.relu(x + self.branch(x))
        return self.tail(torch.cat([self.left(x), torch.relu(self.right(x))], 1))


def pictures(count, side=20):
    return list(torch.randn(count, 2, 4, side, side))


def test_bfloat16_rounds_both_operands_of_every_convolution_and_a_residual_image():
    eager, (x,) = Images(), pictures(1)
    expected = simulated(eager, in_bfloat16, in_bfloat16)(x, stored=in_bfloat16)
    assert relative_error(narrowed(export(eager, x), "bfloat16")(x), expected) < 0.2 * relative_error(
        eager(x), expected
    )


def test_int8_has_a_scale_for_each_output_and_each_row_and_uses_all_codes_after_relu():
    class Two(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Linear(48, 80), nn.Linear(80, 19)

        def forward(self, x):
            hidden = torch.relu(self.first(x))
            return hidden, self.second(hidden)

    eager, x = Two(), random(7, 48) * torch.logspace(-3, 3, 7)[:, None]
    model = narrowed(export(eager, x, dynamic=[{0: Dim("rows")}]), "int8")
    for rows in (x, x[:1]):
        hidden, result = model(rows)
        first = F.linear(in_int8(rows), in_int8(eager.first.weight), eager.first.bias)
        assert relative_error(hidden, first.relu()) < 1e-5
        second = F.linear(in_int8(hidden, 255), in_int8(eager.second.weight), eager.second.bias)
        assert relative_error(result, second) < 1e-5


@pytest.mark.parametrize(("precision", "tolerance"), [("bfloat16", 0.005), ("int8", 0.015)])
def test_rounding_adds_no_step_to_a_transformer_and_no_bit_depends_on_threads(precision, tolerance, tmp_path):
    eager, x = Block(), random(2, 37, 64)
    program = export(eager, x, dynamic=[{1: Dim("tokens")}])
    model = narrowed(program, precision)
    assert steps(model, tmp_path) == steps(wootz.compile(program, target="native"), tmp_path)
    assert 1e-4 < relative_error(model(x), eager(x)) < tolerance
    assert_same_bits_at_any_thread_count(model, random(2, 300, 64))


def assert_same_bits_at_any_thread_count(model, x):
    results = []
    try:
        for threads in (1, 2, 3):
            wootz.set_threads(threads)
            results.append(model(x))
    finally:
        wootz.set_threads(2)
    assert all(torch.equal(result, results[0]) for result in results)


def test_calibrated_convolutions_hand_codes_to_each_other(tmp_path):
    eager, (x, *samples) = Images(), pictures(17)
    program = export(eager, x, dynamic=[{0: Dim("images")}])
    model = narrowed(program, "int8", calibration=samples)
    assert all(layer.fixed_scale for layer in model.precision_report.layers)
    assert relative_error(model(x), eager(x)) < 0.01
    assert_same_bits_at_any_thread_count(model, torch.cat(samples))

    # The convolutions, the pool with its borders, the first rounding, two transposes.
    assert steps(model, tmp_path) <= 9 + 3 + 1 + 2
    x[1, 2, 3, 4] = torch.nan
    with pytest.raises(wootz.Error, match="input 'x' has a NaN"):
        model(x)


@pytest.mark.parametrize("makes_nan", [lambda h, x: (h + 5).sqrt(), lambda h, x: h + (x - x)])
def test_a_nan_that_the_model_makes_fails_the_call_at_a_fixed_scale(makes_nan, tmp_path):
    class Two(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Conv2d(19, 19, 1), nn.Conv2d(19, 19, 1)
            self.first.weight.fill_(-0.1)

        def forward(self, x):
            return self.second(makes_nan(self.first(x), x))

    eager, (x, *samples) = Two(), torch.randn(5, 1, 19, 7, 7)
    model = narrowed(export(eager, x), "int8", calibration=samples)
    assert all(layer.fixed_scale for layer in model.precision_report.layers)
    spoiled = x.clone()
    spoiled[0, :, 6, 6] = torch.inf
    assert eager(spoiled).isnan().any()
    with pytest.raises(wootz.Error, match="the result has a NaN"):
        model(spoiled)
    assert relative_error(model(x), eager(x)) < 0.03


def test_fixed_scales_round_ties_to_even_saturate_and_pad_with_the_zero_point():
    eager = nn.Conv2d(16, 1, (1, 3), padding=(0, 1), bias=False)
    eager.weight.zero_()[0, 0] = 1
    # Every channel runs from -6 to 504, so the scale is 2 and the zero point 3.
    sample = torch.tensor([-6.0, 504.0]).repeat(1, 16, 8, 4)
    x = torch.zeros_like(sample)
    x[0, 0, 0] = torch.tensor([1, 3, 5, -1, -3, 600, -600, 7])
    rounded = torch.zeros_like(x)
    rounded[0, 0, 0] = torch.tensor([0, 4, 4, 0, -4, 504, -6, 8])
    torch.testing.assert_close(
        narrowed(export(eager, x), "int8", calibration=[sample])(x), eager(rounded), atol=1e-3, rtol=0
    )


def test_calibration_keeps_run_time_scales_where_a_few_rows_dwarf_the_rest():
    eager, x = nn.Linear(64, 32), random(200, 64)
    x[0] *= 300
    model = narrowed(export(eager, x), "int8", calibration=[x])
    assert [(layer.precision, layer.fixed_scale) for layer in model.precision_report.layers] == [
        ("int8", False)
    ]
    assert relative_error(model(x)[1:] - model(x * 0)[1:], (eager(x) - eager.bias)[1:]) < 0.02


def test_calibration_leaves_in_bfloat16_a_layer_that_int8_weights_would_spoil():
    eager, x = nn.Linear(64, 32, bias=False), random(100, 64)
    x[:, 0] = 0
    eager.weight[:, 0] = 1e4
    model = narrowed(export(eager, x), "int8", calibration=[x])
    assert list(choices(model).values()) == ["bfloat16"]
    assert relative_error(model(x), eager(x)) < 0.005


@pytest.mark.parametrize("precision", ["bfloat16", "float16", "int8"])
def test_what_is_finite_stays_finite(precision):
    class Extremes(nn.Module):
        def __init__(self):
            super().__init__()
            self.small, self.large = nn.Linear(16, 16, bias=False), nn.Linear(16, 16, bias=False)
            self.small.weight.copy_(torch.eye(16) / 4096)
            self.large.weight.copy_(torch.eye(16) * LARGEST)

        def forward(self, large, small, q, mask):
            return self.small(large), self.large(small), F.scaled_dot_product_attention(q, q, q, mask)

    inputs = (
        torch.eye(16) * -LARGEST,
        torch.eye(16) / 4,
        random(1, 1, 16, 32),
        torch.full((16, 16), -LARGEST),
    )
    eager = Extremes()
    model = narrowed(export(eager, *inputs), precision)
    assert relative_error(model(*inputs), eager(*inputs)) < 0.01
    inputs[0][3, 3] = torch.inf
    assert not model(*inputs)[0][3, 3].isfinite()


def test_long_int8_sums_neither_overflow_nor_underflow():
    eager = nn.Sequential(nn.Conv2d(1024, 16, 3, bias=False))
    eager[0].weight.fill_(1e-4)
    x = torch.tensor([LARGEST, -1e35, 1, 1e-27]).view(4, 1, 1, 1).repeat(1, 1024, 3, 3)
    model = narrowed(export(eager, x), "int8")
    assert choices(model) == {"0": "int8"}
    torch.testing.assert_close(model(x), eager(x), rtol=1e-3, atol=0)


@pytest.mark.parametrize(("precision", "weight"), [("float16", 7e4), ("float16", 1e-6), ("int8", torch.inf)])
def test_weights_that_do_not_fit_stay_wide(precision, weight):
    eager, x = nn.Sequential(nn.Linear(32, 32), nn.Linear(32, 32)), random(3, 32)
    eager[1].weight.mul_(1e-6)[0, 0] = weight
    assert choices(narrowed(export(eager, x), precision)) == {"0": precision, "1": None}


def test_float16_rounds_weights_but_no_activation():
    eager, x = nn.Linear(32, 32), random(3, 32) * 1e6
    expected = simulated(eager, lambda weight: weight.half().float(), lambda x: x)(x)
    assert relative_error(narrowed(export(eager, x), "float16")(x), expected) < 1e-6


def test_keep_wide_holds_through_merged_and_folded_layers():
    x = random(1, 5, 64)
    found = choices(narrowed(export(Block(), x), "int8", keep_wide=["key", "mlp.*2"]))
    assert [found[name] for name in ("query", "key", "mlp.0", "mlp.2")] == ["int8", None, "int8", None]

    eager, (x,) = nn.Sequential(nn.Conv2d(4, 8, 3), nn.BatchNorm2d(8)).eval(), pictures(1)
    program = export(eager, x)
    assert relative_error(narrowed(program, "int8", keep_wide=["1"])(x), eager(x)) < 1e-6
    with pytest.raises(wootz.Error, match=r"'quary', which matches no module.* are 'query'"):
        narrowed(export(Block(), random(1, 5, 64)), "int8", keep_wide=["quary"])


@pytest.mark.parametrize(("precision", "share"), [("bfloat16", 0.52), ("int8", 0.28)])
@pytest.mark.parametrize(("make", "kind"), [(encoder, "bert"), (decoder, "gpt2")], ids=["bert", "tied gpt2"])
def test_a_package_shrinks_with_its_weights_also_beside_a_gpus_plan(make, kind, precision, share, tmp_path):
    sizes = {"vocab_size": 3001, "hidden_size": 384, "intermediate_size": 1536, "max_position_embeddings": 64}
    eager, ids = make(kind, **sizes).make_model(), token_ids(1, 20) * 30
    target = ["native", "cuda:sm_90"] if kind == "gpt2" else "native"
    model = wootz.compile(eager, {"input_ids": ids}, precision=precision, target=target)
    assert saved(model, tmp_path / "model.wootz")["weight_bytes"] <= share * weight_bytes(eager)
    assert relative_error(next(iter(model(input_ids=ids).values())), eager(input_ids=ids)[0]) < 0.05


@pytest.mark.parametrize(("precision", "round_rows"), [("bfloat16", in_bfloat16), ("int8", in_int8)])
@pytest.mark.parametrize("width", [24, 171])
def test_entry_points_share_a_narrow_tied_table(precision, round_rows, width, tmp_path):
    table = nn.Embedding(1003, width)
    head = nn.Linear(width, 1003, bias=False)
    head.weight = table.weight
    ids, x = torch.tensor([[0, 15, 16], [991, 992, 1002]]), random(3, width)
    model = narrowed({"embed": export(table, ids), "project": export(head, x)}, precision)
    assert saved(model, tmp_path / "model.wootz")["weight_bytes"] < 0.55 * weight_bytes(table)
    torch.testing.assert_close(model.entry("embed")(ids), round_rows(table(ids)))
    assert relative_error(model.entry("project")(x), head(x)) < 0.015
    with pytest.raises(wootz.Error, match="index 1003 is out of range"):
        model.entry("embed")(torch.full_like(ids, 1003))


def test_channels_that_a_norm_makes_huge_cost_a_tied_projection_little(tmp_path):
    class Tied(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.norm = nn.Embedding(1000, 128), nn.LayerNorm(128)
            self.table.weight[:, :2] = 2 + self.table.weight[:, :2] / 100
            self.norm.weight[:2] = 50

        def forward(self, ids):
            rows = self.table(ids)
            logits = self.norm(rows) @ self.table.weight.T
            return rows, logits - logits.mean(-1, keepdim=True)

    eager, ids = Tied(), torch.arange(0, 1000, 37)
    model = narrowed(export(eager, ids), "int8")
    assert relative_error(model(ids), eager(ids)) < 0.015
    assert saved(model, tmp_path / "model.wootz")["weight_bytes"] < 0.28 * weight_bytes(eager)


def test_a_large_table_that_is_read_at_fixed_positions_is_narrowed_too(tmp_path):
    table = nn.Embedding(1100, 256)
    x = random(2, 1024, 256)
    model = narrowed(export(lambda x: x + table(torch.arange(1024)), x), "int8")
    assert torch.equal(model(x), x + in_bfloat16(table.weight[:1024]))
    assert saved(model, tmp_path / "model.wootz")["weight_bytes"] <= 0.5 * weight_bytes(table)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_the_body_of_a_loop_is_narrowed(precision):
    eager, x = nn.LSTM(32, 32), random(9, 2, 32)
    model = narrowed(export(eager, x), precision)
    assert [layer.precision for layer in model.precision_report.layers] == [precision] * 2
    assert relative_error(model(x), eager(x)) < 0.015


@pytest.mark.parametrize(
    ("dtype", "precision"),
    [(torch.bfloat16, "int8"), (torch.float16, "bfloat16"), (torch.bfloat16, "float16")],
)
def test_a_16_bit_model_keeps_its_dtypes(dtype, precision):
    eager, x = Block().to(dtype), random(1, 20, 64, dtype=dtype)
    assert relative_error(narrowed(export(eager, x), precision)(x), eager(x)) < 0.015


@pytest.mark.parametrize("precision", ["bfloat16", "float16", "int8"])
def test_rotary_embeddings_keep_their_positions(precision):
    frequencies = 1e-4 ** (torch.arange(32) / 32)
    table = torch.outer(torch.arange(2000.0), frequencies)

    def rotations(positions):
        multiplied = (frequencies[None, :, None] @ positions[:, None].float()).mT
        return [torch.cat([angles, angles], -1).cos() for angles in (multiplied, table[positions])]

    positions = torch.arange(0, 2000, 7)[None]
    model = narrowed(export(rotations, positions), precision)
    torch.testing.assert_close(model(positions), rotations(positions))
