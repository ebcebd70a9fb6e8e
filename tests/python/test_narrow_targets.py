"""The 8-bit and 16-bit products of Arm's CPUs, which qemu stands in for."""

import pytest
import torch
from emulation import aarch64, execute, needs_x86_host
from exports import COMMAND, random

pytestmark = needs_x86_host

# The CPU of qemu that runs each target.
CPUS = {"aarch64": "cortex-a53", "aarch64-dotprod": "neoverse-n1", "aarch64-dotprod+bf16+i8mm": "max"}
ROWS = [1, 2, 3, 4, 5, 6, 13]


def whole_numbers(limit, *shape):
    """Each row reaches the limit in each block, so neither precision has anything to round."""
    values = (random(*shape) * limit / 2).round().clamp(-limit, limit)
    values[..., ::50] = limit
    return values


@pytest.fixture(scope="module")
def linear():
    # The depth ends in a part of a block, and leaves an odd number of steps for the matrix instructions.
    layer = torch.nn.Linear(302, 83, bias=False).requires_grad_(False)
    layer.weight.copy_(whole_numbers(127, 83, 302))
    return layer


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
@pytest.mark.parametrize("target", CPUS)
def test_products_of_whole_numbers_are_exact(linear, precision, target, tmp_path):
    program = torch.export.export(linear, (random(4, 302),), dynamic_shapes=({0: torch.export.Dim("rows")},))
    torch.export.save(program, tmp_path / "linear.pt2")
    package = tmp_path / "linear.wootz"
    execute(
        COMMAND,
        "compile",
        tmp_path / "linear.pt2",
        "-o",
        package,
        "--target",
        target,
        "--precision",
        precision,
    )
    calls = [(whole_numbers(127, rows, 302),) for rows in ROWS]
    for (x,), (result,) in zip(calls, aarch64(CPUS[target]).run(package, calls), strict=True):
        torch.testing.assert_close(result, linear(x), rtol=2e-7, atol=0.01)
