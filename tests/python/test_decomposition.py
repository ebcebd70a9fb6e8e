"""Operators that the importer lacks: PyTorch's decompositions, and lowerings that users register."""

import inspect
import subprocess

import pytest
import torch
from exports import COMMAND, Function, assert_same, check, export, random
from torch.export import Dim

import wootz
from wootz import _native
from wootz._decomposition import decomposed
from wootz._lowerings import registered

aten = torch.ops.aten
pytestmark = pytest.mark.filterwarnings("error::wootz.FallbackWarning")


@torch.library.custom_op("wootz_test::swish", mutates_args=())
def swish(x: torch.Tensor, beta: float) -> torch.Tensor:
    return x / (1 + torch.exp(-beta * x))


@torch.library.custom_op("wootz_test::accumulate", mutates_args=["total"])
def accumulate(total: torch.Tensor, x: torch.Tensor) -> None:
    total += x


@torch.library.custom_op("wootz_test::twins", mutates_args=())
def twins(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return x.clone(), x.clone()


swish.register_fake(lambda x, beta: torch.empty_like(x))
twins.register_fake(lambda x: (torch.empty_like(x), torch.empty_like(x)))


@pytest.fixture(autouse=True)
def fresh_state():
    yield
    registered.clear()
    torch.compiler.reset()


def register_all():
    wootz.register_lowering(swish)(
        lambda x, beta: x * torch.sigmoid(x * torch.tensor([1.0, 0, 0]).sum() * beta)
    )
    wootz.register_lowering(torch.ops.wootz_test.twins)(lambda x: (x, x))

    @wootz.register_lowering(torch.ops.wootz_test.accumulate.default)
    def _(total, x):
        total.add_(x)


def targets(program):
    return [node.target for node in program.graph.nodes if node.op == "call_function"]


def exotic(x, y):
    with torch.no_grad():
        area = torch.cumulative_trapezoid(x)
    return (
        area,
        torch.trapezoid(x * y),
        torch.nn.functional.layer_norm(torch.linalg.vander(x[:, 0], N=3), [3]),
    )


def custom(x, total):
    first, second = twins(x)
    first += 1  # Neither `second` nor x may see this, though the lowering gives x itself for both.
    accumulate(total[0], second[0])
    return swish(x, 1.5), first, second


def test_only_what_the_importer_lacks_is_decomposed_and_the_export_is_left_alone():
    lacking = [aten.cumulative_trapezoid.dx, aten.trapezoid.dx, aten.linalg_vander.default]
    assert not any(_native.has_lowering(str(target)) for target in lacking), "choose other examples"
    program = export(exotic, random(4, 3), random(1, 3))
    before = str(program)
    after = targets(decomposed(program))
    assert aten.layer_norm.default in after and not set(lacking) & set(after)
    assert str(program) == before


def test_decompositions_serve_every_size_and_keep_the_guards():
    def model(x, y):
        return exotic(x, y) if x.shape[0] % 5 != 0 else None

    inputs = [(random(rows, 3), random(1, 3)) for rows in (4, 1, 17, 10)]
    compiled = check(model, *inputs[0], dynamic=[{0: Dim.DYNAMIC}, None], also=inputs[1:3])
    with pytest.raises(wootz.Error, match="5"):
        compiled(*inputs[3])


def test_a_failure_in_a_decomposition_names_the_users_line():
    class Model(torch.nn.Module):
        def forward(self, x, index):
            return swish(x, 1.0), twins(index)

    wootz.register_lowering(swish)(lambda x, beta: x)
    wootz.register_lowering(twins)(lambda index: (index // index, index))
    model = wootz.compile(Model(), (random(2), torch.tensor([1, 2])))
    line = inspect.getsourcelines(Model.forward)[1] + 1
    with pytest.raises(wootz.Error, match=rf"(?s)test_decomposition.py:{line}\b"):
        model(random(2), torch.tensor([1, 0]))


def test_registered_lowerings_keep_mutation_and_aliasing_right():
    register_all()
    inputs = [(random(rows, 3), random(2, 3)) for rows in (4, 1, 9)]
    check(custom, *inputs[0], dynamic=[{0: Dim.DYNAMIC}, None], also=inputs[1:])
    assert wootz.check(Function(custom), inputs[0])


def test_torch_compile_decomposes_too():
    def model(x, total):
        return custom(x, total), exotic(x, x)

    register_all()
    compiled = torch.compile(model, backend="wootz", dynamic=True, options={"strict": True})
    for rows in (4, 9):
        ours, theirs = random(2, 3), random(2, 3)
        assert_same((compiled(random(rows, 3), ours), ours), (model(random(rows, 3), theirs), theirs))


def test_a_lowering_that_branches_on_a_dynamic_size_is_refused_or_guarded():
    def model(x):
        return swish(x, 1.0)

    wootz.register_lowering(swish)(lambda x, beta: x if x.shape[0] < 5 else -x)
    program = export(model, random(4), dynamic=[{0: Dim.DYNAMIC}])
    with pytest.raises(wootz.Error, match=r"registered for wootz_test\.swish\.default fails"):
        wootz.compile(program)
    compiled = torch.compile(model, backend="wootz", dynamic=True, options={"strict": True})
    assert_same((compiled(random(4)), compiled(random(6))), (random(4), -random(6)))


@pytest.mark.parametrize(
    ("lowering", "message"),
    [
        (None, r"(?s)wootz_test\.swish\.default at .*: not supported.*wootz\.register_lowering"),
        (lambda x, beta: swish(x, beta), r"wootz_test\.swish\.default at .*: not supported"),
        (lambda x: x, r"registered for wootz_test\.swish\.default fails: TypeError"),
        (lambda x, beta: x.double(), "gives torch.float64 of rank 1 where the operator gives torch.float32"),
        (lambda x, beta: x[1:], r"computes float32\[3\] where the export recorded float32\[4\]"),
        (lambda x, beta: torch.poisson(x), r"aten\.poisson\.default at .*: not supported"),
    ],
)
def test_a_missing_or_faulty_lowering_is_refused(lowering, message):
    if lowering:
        wootz.register_lowering(swish)(lowering)
    with pytest.raises(wootz.Error, match=message):
        wootz.compile(Function(lambda x: swish(x, 1.0)), (random(4),))


def test_only_an_operator_can_have_a_lowering():
    with pytest.raises(wootz.Error, match="takes an operator"):
        wootz.register_lowering(torch.sin)


def test_random_backward_and_complex_operators_are_refused_by_their_own_names():
    def model(x):
        return torch.poisson(x), aten.silu_backward(x, x), torch.fft.rfft(x).acos().real

    with pytest.raises(wootz.Error) as refusal:
        wootz.compile(Function(model), (random(4),))
    for name in ("poisson", "silu_backward", "acos"):
        assert f"  aten.{name}.default at " in str(refusal.value)


def test_the_command_refuses_with_the_remedy(tmp_path):
    torch.export.save(export(torch.trapezoid, random(2, 3)), tmp_path / "m.pt2")
    done = subprocess.run(
        [COMMAND, "compile", "m.pt2", "-o", "m"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "aten.trapezoid.dx" in done.stderr and "wootz.compile(torch.export.load(" in done.stderr
