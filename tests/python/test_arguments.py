"""Each argument of a call reaches the input that it would in PyTorch, however the model was exported."""

import math
import subprocess

import numpy as np
import pytest
import torch
from exports import COMMAND, Function, assert_same, random
from torch import nn

import wootz

DYNAMIC = torch.export.Dim.DYNAMIC


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([1.0, 2, 3]))
        self.register_buffer("shift", torch.tensor([4.0, 5, 6]))
        self.attention = nn.MultiheadAttention(3, 1).eval()  # It asks whether `query is key`.

    def forward(self, a, b, nested, like_weight, like_buffer):
        c, d = nested["pair"]
        mixed = self.attention(a[None], torch.stack([b, c]), torch.stack([c, d]))[0]
        return a - 2 * b, 3 * c - d, like_weight - 2 * self.weight, like_buffer - 2 * self.shift, mixed


@pytest.mark.parametrize("by_keyword", [False, True])
def test_examples_may_repeat_each_other_and_the_weights(by_keyword):
    net, x = Mixer(), torch.arange(3.0)
    examples = {"a": x, "b": x, "nested": {"pair": (x, x[:])}}
    examples |= {"like_weight": net.weight, "like_buffer": net.shift}
    examples = examples if by_keyword else tuple(examples.values())
    c, d, e, f = random(4, 3)
    call = (x, -x, {"pair": (c, d)}, e, f)
    results = wootz.compile(net, examples)(*call)
    assert results[0].tolist() == [0, 3, 6]
    assert_same(results, net(*call))
    assert wootz.check(net, examples)


class Outer(nn.Module):
    def forward(self, a, b):
        return a[:, None] - 2 * b


def test_repeated_examples_and_views_keep_sizes_of_their_own():
    x, a, b = random(6), random(2), random(5)
    collection = torch.export.ShapesCollection()
    collection[x] = {0: DYNAMIC}
    for examples, shapes in [((x, x), collection), ((x[:4], x[2:]), ({0: DYNAMIC},) * 2)]:
        assert_same(wootz.compile(Outer(), examples, dynamic_shapes=shapes)(a, b), Outer()(a, b))


def test_a_jitted_function_is_saved_with_repeated_examples(tmp_path):
    x = torch.arange(3.0)
    function = wootz.jit(lambda a, b: a - 2 * b + x)
    function.save(tmp_path / "f.wootz", x, x)
    assert function(x, x).tolist() == [0, 0, 0]
    assert wootz.load(tmp_path / "f.wootz")(x + 1, -x).tolist() == [1, 5, 9]


class Area(nn.Module):
    def forward(self, input):
        return torch.trapezoid(input)


class Builtins(nn.Module):
    def forward(self, input, input_1, max, **others):
        return torch.trapezoid(input - 2 * input_1) + max * others["lambda_"], input


def test_arguments_named_after_builtins_survive_a_decomposition():
    x, y = random(2, 4, 5)
    net = nn.Sequential(nn.Tanh(), Area())
    assert_same(wootz.compile(net, (x,))(y), net(y))
    call = {"input": x, "input_1": y, "max": random(4), "lambda_": random(1)}
    assert_same(wootz.compile(Builtins(), call)(**call), Builtins()(**call))
    assert wootz.check(Builtins(), call)


class Difference(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(3))

    def forward(self, a, b):
        return a - 2 * b * self.weight


def saved(program, path):
    torch.export.save(program, path)
    return path


def test_an_export_that_merged_two_inputs_takes_only_equal_ones(tmp_path):
    x, y = torch.arange(3.0), torch.tensor([1, torch.nan, 5])
    program = torch.export.export(Difference(), (x,), {"b": x})
    for source in (program, program.run_decompositions(), saved(program, tmp_path / "m.pt2")):
        model = wootz.compile(source)
        with pytest.raises(wootz.Error, match=r"one example for both 'a' and 'b'.*x\.clone\(\)"):
            model(x, b=-x)
        assert_same(model(y, b=y.clone()), -y)


def test_an_unused_input_is_not_taken_for_a_merged_one(tmp_path):
    x = torch.arange(3.0)
    program = torch.export.export(Function(lambda a, b: b * 2), (x, x.clone()))
    assert_same(wootz.compile(saved(program, tmp_path / "m.pt2"))(-x, x), x * 2)


def test_an_export_that_lost_a_weight_or_a_write_is_refused(tmp_path):
    net, x = Difference(), torch.arange(3.0)
    for module, examples, message in [
        (net, (x, net.weight), "'weight' as .* example"),
        (Function(lambda a, b: a.add_(1) * b), (x, x), "which of them it writes to"),
    ]:
        program = torch.export.export(module, examples)
        for source in (program, saved(program, tmp_path / "m.pt2")):
            with pytest.raises(wootz.Error, match=message):
                wootz.compile(source)


class Recurrent(nn.Module):
    def __init__(self, persistent):
        super().__init__()
        self.register_buffer("h0", torch.ones(3), persistent=persistent)
        self.register_buffer("unused", torch.zeros(3, dtype=torch.int32))
        self.register_buffer("position_ids", torch.arange(3))
        self.register_buffer("empty", torch.empty(0))

    def forward(self, x):
        return x - 2 * self.h0


@pytest.mark.parametrize("persistent", [True, False])
def test_a_saved_export_that_lost_a_buffer_is_refused(tmp_path, persistent):
    net = Recurrent(persistent)
    with pytest.raises(wootz.Error, match="buffer 'h0' as the example for 'x'"):
        wootz.compile(saved(torch.export.export(net, (net.h0,)), tmp_path / "m.pt2"))
    for example in (torch.ones(3), torch.zeros(3), torch.arange(3)):  # Each is like one of the buffers.
        model = wootz.compile(saved(torch.export.export(net, (example,)), tmp_path / "m.pt2"))
        assert_same(model(torch.arange(3).to(example.dtype)), torch.tensor([-2.0, -1, 0]))


def test_a_modules_example_may_equal_an_unused_buffer():
    net, x = Recurrent(True), torch.arange(3, dtype=torch.int32)
    assert_same(wootz.compile(net, (torch.zeros_like(x),))(x), net(x))


class Keywords(nn.Module):
    def forward(self, a, b, scale=None, shift=None, *, floor=None, limit=None):
        result = a - b if shift is None else a - b + 10 * shift
        return result if floor is None else torch.maximum(result, floor).clamp(max=limit)


def run_command(model, folder, *inputs):
    """Each input is a number, or a name and a number."""
    options = []
    for index, one in enumerate(inputs):
        name, value = one if isinstance(one, tuple) else ("", one)
        np.save(folder / f"{index}.npy", np.float32([value]))
        options += ["-i", f"{name}{'=' if name else ''}{folder / f'{index}.npy'}"]
    done = subprocess.run([COMMAND, "run", model, *options, "-o", folder], capture_output=True, text=True)
    return np.load(folder / "output.npy").item() if done.returncode == 0 else done.stderr


def test_keywords_by_position_bind_as_in_the_signature(tmp_path):
    five, one, two, low = torch.tensor([[5.0], [1], [2], [-99]])
    rest = {"floor": low, "shift": two, "limit": math.inf}
    compiled = wootz.compile(Keywords(), {**rest, "b": one, "a": five}, target="native")
    compiled.save(tmp_path / "m.wootz")
    for model in (compiled, wootz.load(tmp_path / "m.wootz")):
        assert model(five, one, **rest).item() == model(five, b=one, **rest).item() == 24
        with pytest.raises(wootz.Error, match=r"takes \(a, b, \*, floor, shift, limit\).*by name"):
            model(five, one, two, floor=low)  # PyTorch would take it for the scale.
    assert run_command(tmp_path / "m.wootz", tmp_path, 5, 1, ("shift", 2), -99) == 24
    assert "any of 2 inputs" in run_command(tmp_path / "m.wootz", tmp_path, 5, 1, 2, -99)


def test_the_order_of_keywords_in_an_export_is_not_taken_for_the_signature(tmp_path):
    five, one = torch.tensor([[5.0], [1]])
    program = torch.export.export(Keywords(), (), {"b": one, "a": five})
    path = saved(program, tmp_path / "m.pt2")
    for model in map(wootz.compile, (program, path)):
        assert model(a=five, b=one).item() == 4
        with pytest.raises(wootz.Error, match="by name"):
            model(five, one)
    with pytest.raises(wootz.Error, match="by name"):
        wootz.check(path, (five, one))
    assert "NAME=FILE.npy" in run_command(path, tmp_path, 5, 1)
    assert run_command(path, tmp_path, 5, ("b", 1)) == 4

    only = wootz.compile(torch.export.export(nn.Tanh(), (), {"input": one}))
    assert_same(only(five), five.tanh())


def test_a_saved_function_keeps_the_positions_of_its_arguments(tmp_path):
    five, one = np.float32([[5], [1]])
    wootz.jit(lambda a, b=one, c=None: a - b + 10 * c).save(tmp_path / "f.wootz", c=one, a=five)
    model = wootz.load(tmp_path / "f.wootz")
    assert model(five, c=one).item() == 14
    with pytest.raises(wootz.Error, match="by name"):
        model(five, one)
