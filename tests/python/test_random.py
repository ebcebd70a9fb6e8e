"""The random operators of ATen: their bits, their distributions, and the generator as state."""

import math
import pickle
import subprocess

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from draws import STATE, assert_follows, discrete_cdf, normal_cdf, philox, words
from exhaustive import sampled
from exports import COMMAND, Function, assert_same, compile_and_reread, export, random
from torch import distributions
from torch.export import Dim

import wootz

COUNT = 100_000


def test_the_reference_gives_the_known_answers_of_random123():
    assert philox((0, 0, 0, 0), (0, 0)) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    assert philox((2**32 - 1,) * 4, (2**32 - 1,) * 2) == (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)
    pi = philox((0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0))
    assert pi == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


def noise(x):
    return torch.randint(2**62, x.shape), torch.randn_like(x, dtype=torch.float64)


@pytest.fixture(scope="module")
def compiled():
    return compile_and_reread(export(noise, random(5), dynamic=[{0: Dim.AUTO}]))


@pytest.fixture
def model(compiled):
    compiled.reset_state()
    return compiled


@pytest.mark.parametrize(("seed", "draws"), [(0, 0), (-1, -1), (0x299F31D0A4093822, 2**32 - 1)])
def test_the_bits_are_those_of_philox(model, seed, draws):
    model.write_state({STATE: np.array([seed, draws])})
    integers, normal = (x.tolist() for x in model(random(65_537)))
    for i in (*range(19), 65_536):
        a, b, _, _ = words(seed, draws, i)
        assert integers[i] == (b << 32 | a) % 2**62
        a, b, c, d = words(seed, draws + 1, i)
        radius, turn = ((b << 32 | a) % 2**63 + 0.5) / 2**63, (d << 32 | c) % 2**53 / 2**53
        assert normal[i] == pytest.approx(math.sqrt(-2 * math.log(radius)) * math.cos(2 * math.pi * turn))
    assert model.read_state()[STATE].tolist() == [seed, draws + 2]


def test_each_call_draws_anew_until_a_reset_or_a_seed(model):
    x = random(17)
    first, second = model(x), model(x)
    assert (first[0] != second[0]).all()
    twin = pickle.loads(pickle.dumps(model))
    assert_same(twin(x), model(x), atol=0, rtol=0)
    model.reset_state()
    assert_same(model(x), first, atol=0, rtol=0)
    model.seed(2**64 - 7)
    assert model.read_state()[STATE].tolist() == [-7, 0]


def test_the_command_takes_a_seed(model, tmp_path):
    model.save(tmp_path / "m.wootz")
    np.save(tmp_path / "x.npy", random(3))
    subprocess.run(
        [COMMAND, "run", "m.wootz", "-i", "x.npy", "-o", "out", "--seed", "9"], cwd=tmp_path, check=True
    )
    [integers] = (x for x in map(np.load, (tmp_path / "out").iterdir()) if x.dtype == np.int64)
    assert integers.tolist() == [(b << 32 | a) % 2**62 for a, b, _, _ in (words(9, 0, i) for i in range(3))]


WEIGHTS = [0.0, 1, 0, 5, 2, 0]
# A function of COUNT zeros, and the distribution of its result.
DISTRIBUTIONS = {
    "rand": (lambda x: torch.rand(x.shape), lambda x: x),
    "uniform_": (lambda x: x.double().uniform_(-1, 3), lambda x: (x + 1) / 4),
    "randn": (torch.randn_like, normal_cdf(0, 1)),
    "two draws": (lambda x: torch.randn(x.shape) - torch.randn(x.shape), normal_cdf(0, 2**0.5)),
    "normal": (lambda x: torch.normal(x + 2, x + 3), normal_cdf(2, 3)),
    "normal_": (lambda x: x.clone().normal_(1, 0.5), normal_cdf(1, 0.5)),
    "log_normal_": (lambda x: x.clone().log_normal_().log(), normal_cdf(1, 2)),
    "exponential_": (lambda x: x.clone().exponential_(4), distributions.Exponential(4.0).cdf),
    "cauchy_": (lambda x: x.clone().cauchy_(1, 2), distributions.Cauchy(1, 2).cdf),
    "geometric_": (lambda x: x.int().geometric_(0.3), lambda x: 1 - 0.7**x),
    "bernoulli": (lambda x: torch.bernoulli(x + 0.2), discrete_cdf(4, 1)),
    "bernoulli_": (lambda x: x.bool().bernoulli_(), discrete_cdf(1, 1)),
    "randint": (lambda x: torch.randint_like(x, -2, 3), discrete_cdf(1, 1, 1, 1, 1, start=-2)),
    "random_": (lambda x: x.byte().random_(), lambda x: (x + 1) / 256),
    "with replacement": (
        lambda x: torch.multinomial(torch.tensor(WEIGHTS), COUNT, True),
        discrete_cdf(*WEIGHTS),
    ),
    "without replacement": (
        lambda x: torch.multinomial(x[:, None] + torch.tensor(WEIGHTS), 3)[:, 0],
        discrete_cdf(*WEIGHTS),
    ),
    "gumbel_softmax": (
        lambda x: F.gumbel_softmax((x[:, None] + torch.tensor(WEIGHTS)).log()).argmax(1),
        discrete_cdf(*WEIGHTS),
    ),
    "dropout": (lambda x: F.dropout(x + 3, 0.25) / 4, discrete_cdf(1, 3)),
}
QUICK = ["rand", "two draws", "without replacement", "dropout"]
CASES = {"a few": (QUICK, False), "raw": (DISTRIBUTIONS, False), "decomposed": (DISTRIBUTIONS, True)}


@pytest.mark.parametrize("case", sampled(CASES, ["a few"]))
def test_distributions(case):
    names, decomposed = CASES[case]
    x = torch.zeros(COUNT)
    program = export(lambda x: [DISTRIBUTIONS[name][0](x) for name in names], x, decomposed=decomposed)
    for name, samples in zip(names, wootz.compile(program)(x), strict=True):
        function, cdf = DISTRIBUTIONS[name]
        assert samples.dtype == function(x).dtype, name
        assert_follows(samples, cdf, name)


def test_the_ends_of_a_range():
    def model(x):
        return torch.rand_like(x), x.clone().exponential_(), x.half().uniform_(1, 2), x.bfloat16().uniform_()

    x = torch.zeros(COUNT)
    compiled = wootz.compile(export(model, x))
    _, _, half, brain = compiled(x)
    assert (half.min(), half.max()) == (1, 2 - 2**-10) and (brain.min(), brain.max()) == (0, 1 - 2**-8)

    def first_element(result, draw):
        compiled.write_state({STATE: np.array([0, draw - result])})
        return compiled(x)[result][0].item()

    # A search found the draws whose first 31 bits are all zeros, and all ones.
    lowest, highest = 748_582_185, 297_716_614
    assert [words(0, draw, 0)[0] % 2**31 for draw in (lowest, highest)] == [0, 2**31 - 1]
    assert (first_element(0, lowest), first_element(0, highest)) == (0, 1 - 2**-24)
    assert (first_element(1, lowest), first_element(1, highest)) == pytest.approx((32 * math.log(2), 2**-24))


@pytest.mark.exhaustive
def test_permutations_and_other_kinds_of_dropout():
    def model(x):
        return torch.randperm(50), F.dropout1d(x + 1, 0.5), F.alpha_dropout(x, 0.3, True), F.dropout(x, 1.0)

    x = random(40, 50, 20)
    order, channels, alpha, nothing = wootz.compile(export(model, x))(x)
    assert sorted(order.tolist()) == list(range(50)) != order.tolist()
    kept = channels[..., :1] != 0
    assert_same(channels, (x + 1) * 2 * kept)
    assert_follows(kept, discrete_cdf(1, 1))
    assert abs(alpha.mean()) < 0.03 and abs(alpha.std() - 1) < 0.03
    assert_same(alpha.flatten().mode().values, F.alpha_dropout(x, 0.3, True).flatten().mode().values)
    assert not nothing.any()


def test_loops_branches_and_entry_points_share_the_generator():
    def one():
        return torch.randint(2**32, (1,))

    def looped(count):
        def step(i, drawn):
            return i + 1, torch.cat([drawn[1:], torch.cond(i != 1, one, lambda: -one())])

        before = one()
        _, drawn = torch.while_loop(
            lambda i, _: i < count, step, (count * 0, torch.zeros(3, dtype=torch.int64))
        )
        return torch.cat([before, drawn, one()])

    count = torch.tensor(3)
    model = compile_and_reread({"looped": export(looped, count), "plain": export(lambda _: one(), count)})
    a, b, c, d, e, f, g, h = (words(0, draw, 0)[0] for draw in range(8))
    assert model.entry("looped")(count).tolist() == [a, b, -c, d, e]
    assert model.entry("plain")(count).tolist() == [f]
    assert model.entry("looped")(count * 0).tolist() == [g, 0, 0, 0, h]


def test_a_failed_call_leaves_the_generator_as_it_was():
    p = torch.tensor([0.0, 1])
    model = wootz.compile(export(lambda p: torch.bernoulli(torch.bernoulli(p) * p.sum()), p))
    for wrong in (1.5, 0.5, -1.0, math.nan):
        with pytest.raises(wootz.Error, match="probabilities are from 0 to 1"):
            model(torch.tensor([wrong, 1]))
    assert model.read_state()[STATE].tolist() == [0, 0]
    assert_same(model(p), p)


def test_a_draw_inside_vmap_is_refused():
    program = export(torch.vmap(lambda x: x + torch.rand(()), randomness="different"), random(3))
    with pytest.raises(wootz.Error, match="draws random numbers; draw them outside"):
        wootz.compile(program)


def test_dropout_in_training_mode_warns_and_passes_a_check():
    net = torch.nn.Sequential(
        torch.nn.Dropout(0.5), torch.nn.Tanh(), Function(lambda x: x + x.clone().uniform_())
    )
    with pytest.warns(UserWarning, match=r"Dropout in training mode.*eval\(\)"):
        wootz.compile(net, (random(9),))
    assert wootz.check(net, (random(9),))


def test_torch_compile_follows_manual_seed():
    def model(x):
        return x + torch.randn_like(x)

    torch.compiler.reset()
    compiled = torch.compile(model, backend="wootz")
    with pytest.warns(wootz.FallbackWarning, match=r"randn_like.*test_random\.py:\d+.*manual_seed"):
        compiled(random(4))
    results = []
    for function in (compiled, model):
        torch.manual_seed(3)
        results.append(function(random(4)))
    assert_same(*results)
