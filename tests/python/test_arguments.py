"""Each argument of a call reaches the input that it would in PyTorch, however the model was exported."""

import pytest
import torch
from exports import assert_same, random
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
