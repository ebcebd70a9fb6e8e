"""Whether our results for a sample agree with PyTorch's."""

from typing import Any

import torch
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride

from .samples import Sample

# PyTorch's tests that compare an operator's results on ordinary samples with those of other code.
_COMPARING_TESTS = (
    None,
    "test_comprehensive",
    "test_quick",
    "test_noncontiguous_samples",
    "test_numpy_ref",
    "test_numpy_refs",
    "test_ref_small_input",
    "test_reference_masked",
    "test_reference_numerics",
    "test_reference_numerics_normal",
)


def difference(sample: Sample, dtype: torch.dtype, ours: list[Any], theirs: list[Any]) -> str | None:
    """Each list has the results and then the inputs, which the operator may have changed."""
    if len(ours) != len(theirs):
        return f"{len(ours)} results and inputs, not {len(theirs)}"
    try:
        if sample.entry.has_nondeterministic_output:  # The likes of `empty` define a shape and a dtype.
            ours, theirs = ([torch.zeros_like(x) for x in side] for side in (ours, theirs))
        if sample.entry.name in _TIES:
            ours, theirs = (_without_ties(sample, side) for side in (ours, theirs))
        if sample.entry.name in ("sort", "argsort") and not sample.kwargs.get("stable"):
            ours, theirs = (_with_sorted_elements(sample, side) for side in (ours, theirs))
        for position, (actual, expected) in enumerate(zip(ours, theirs, strict=True)):
            _assert_close(actual, expected, _override(sample.entry, dtype), f"result {position}")
    except (AssertionError, TypeError) as error:
        if sample.draws() and list(map(_type_of, ours)) == list(map(_type_of, theirs)):
            return None
        return " ".join(str(error).split())
    return None


def _type_of(x: Any) -> Any:
    return (x.dtype, x.shape) if isinstance(x, torch.Tensor) else x


def _assert_close(actual: Any, expected: Any, override: tuple[float, float], label: str) -> None:
    if not isinstance(expected, torch.Tensor | float):
        assert type(actual) is type(expected) and actual == expected, f"{label}: {actual!r}, not {expected!r}"
        return
    if isinstance(expected, float):
        rtol, atol = default_tolerances(torch.float64)
    else:
        rtol, atol = default_tolerances(expected)
    if rtol:  # Integers are always exact.
        rtol, atol = max(rtol, override[0]), max(atol, override[1])
    torch.testing.assert_close(
        actual, expected, rtol=rtol, atol=atol, equal_nan=True, msg=lambda text: f"{label}: {text}"
    )


def _override(entry: Any, dtype: torch.dtype) -> tuple[float, float]:
    """The relative and absolute tolerances that OpInfo itself gives this entry on the CPU."""
    decorators = []
    for decorator in entry.decorators:
        if not hasattr(decorator, "test_name"):
            decorators.append(decorator)
        elif decorator.test_name in _COMPARING_TESTS and decorator.is_active(
            decorator.cls_name, decorator.test_name, "cpu", dtype, {}
        ):
            decorators += decorator.decorators
    rtol = atol = 0.0
    for decorator in decorators:
        if isinstance(decorator, precisionOverride):
            atol = max(atol, decorator.d.get(dtype, 0))
        elif isinstance(decorator, toleranceOverride) and dtype in decorator.d:
            rtol, atol = max(rtol, decorator.d[dtype].rtol), max(atol, decorator.d[dtype].atol)
    return rtol, atol


# The operators that may give any of several equal elements. From their arguments: the axis, and whether
# the order of the results is defined.
_TIES = {
    "topk": lambda x, k, dim=-1, largest=True, sorted=True: (dim, sorted),
    "kthvalue": lambda x, k, dim=-1, keepdim=False: (dim, True),
    "mode": lambda x, dim=-1, keepdim=False: (dim, True),
}


def _chosen(x: torch.Tensor, axis: int, indices: torch.Tensor) -> torch.Tensor:
    """The elements that the indices point to, having seen that each is in range and that none repeats."""
    assert indices.dtype == torch.int64, "the indices have another type"
    assert ((indices >= 0) & (indices < x.shape[axis])).all(), "an index is out of range"
    assert indices.sort(axis).values.diff(dim=axis).all(), "an index repeats"
    return x.gather(axis, indices)


def _without_ties(sample: Sample, side: list[Any]) -> list[Any]:
    """Puts the elements that the indices point to in their place."""
    values, indices, x = side
    axis, is_ordered = _TIES[sample.entry.name](*sample.args, **sample.kwargs)
    if x.ndim == 0 or indices.numel() == 0:
        return side
    assert indices.shape == values.shape, "the indices have another shape"
    chosen = _chosen(x, axis, indices if indices.ndim == x.ndim else indices.unsqueeze(axis)).view(
        values.shape
    )
    torch.testing.assert_close(chosen, values, rtol=0, atol=0, equal_nan=True)
    return [values if is_ordered else values.sort(axis).values, x]


def _with_sorted_elements(sample: Sample, side: list[Any]) -> list[Any]:
    """The same for a sort that may put equal elements in any order."""
    *values, indices, x = side
    if x.ndim == 0 or x.numel() == 0:
        return side
    axis = sample.args[1] if len(sample.args) > 1 else sample.kwargs.get("dim", -1)
    assert indices.shape == x.shape, "the indices have another shape"
    return [*values, _chosen(x, axis, indices), x]
