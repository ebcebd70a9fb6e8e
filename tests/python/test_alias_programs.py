"""Random programs of views and writes, called with other strides and sizes than their examples.

WOOTZ_ALIAS_SEEDS=0-99 runs more of them.
"""

import itertools
import math
import os
import random
import re

import pytest
import torch
from exports import assert_same

import wootz

FIRST_SEED, LAST_SEED = map(int, os.environ.get("WOOTZ_ALIAS_SEEDS", "0-1").split("-"))
PROGRAMS_PER_SEED = 8
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
EXAMPLE_BATCH = 5

# In each, {x} is a tensor, {y} one of its shape, {a} and {b} axes of it, and {s} and {t} numbers.
VIEWS = [
    "{x}.transpose({a}, {b})",
    "{x}.movedim({a}, -1)",
    "{x}[..., ::2]",
    "{x}.narrow({a}, 0, 1)",
    "{x}.select({a}, -1)",
    "{x}.unsqueeze({a})",
    "{x}.diagonal(0, -2, -1)",
    "torch.einsum('...ij->j...i', {x})",
    "torch.atleast_3d({x})",
    "torch.dropout({x}, 0.5, False)",
    "{x}.to({x}.dtype)",
    "{x}.view(other_integer({x}))",
]
VIEWS_OR_COPIES = [
    "{x}.contiguous()",
    "{x}.contiguous()",
    "{x}.transpose({a}, {b}).contiguous()",
    "{x}.reshape(-1)",
    "{x}.flatten({a})",
    "{x}.flatten(0, {a})",
    "{x}.ravel()",
    "{x}.view(-1)",
    "{x}.sum_to_size(1, *{x}.shape[1:])",
    "{x}[None].contiguous(memory_format=torch.channels_last)",
    "{x}[None].to(memory_format=torch.channels_last)",
]
COPIES = [
    "{x} + {s}",
    "{x} - {y}",
    "{x}.clone()",
    "{x}.clone(memory_format=torch.contiguous_format)",
    "{x}.clamp({s}, {t})",
    "{x}.flip({a})",
    "{x}.amax({a})",
    "torch.where({x} < {s}, {x}, {y})",
]
ADDRESSES = ["{x}.as_strided((2,), (1,))", "{x}.as_strided((2,), (2,), 1)"]
WRITES = [
    "{x}.add_(1)",
    "{x}.add_({s})",
    "{x}.mul_({s})",
    "{x}.fill_({s})",
    "{x}.clamp_(max={s})",
    "{x}.neg_()",
    "{x}.copy_({y}.flip({a}))",
    "{x}.masked_fill_({y} > 3, {s})",
    "torch.add({y} * 1, 7, out={x})",
    "torch._foreach_sub_([{x}], 2)",
]


def other_integer(x):
    """Not of floats, since the bits of a NaN are left open."""
    assert x.dtype in INTEGERS
    return torch.int8 if x.dtype == torch.uint8 else torch.uint8


def edges(dtype):
    if dtype in FLOATS:
        info = torch.finfo(dtype)
        return [0.0, -0.0, 2, -3, info.max, info.min, info.tiny, 1 + info.eps, math.inf, -math.inf, math.nan]
    info = torch.iinfo(dtype)
    return [0, 2, -1, info.max, info.min, info.max - 1, min(info.max + 1, 2**62), max(info.min - 1, -(2**62))]


def laid_out(values, layout):
    """`layout` is an order of the axes, from the outermost in memory, or a name."""
    if layout == "gaps":
        return values.repeat_interleave(2, -1)[..., ::2]
    if layout == "offset":
        return torch.cat([values, values])[len(values) :]
    return values.permute(layout).contiguous().movedim(tuple(range(len(layout))), layout).clone()


class Program(torch.nn.Module):
    def __init__(self, seed):
        super().__init__()
        choose = self.choose = random.Random(seed)
        self.dtype = choose.choice(INTEGERS + FLOATS)
        self.sizes = choose.choice([(3,), (4,), (2, 4), (3, 3), (1, 4)])
        orders = list(itertools.permutations(range(len(self.sizes) + 1)))
        self.layouts = [*orders, "gaps", "offset"]
        self.example_layout = choose.choice([orders[0], choose.choice(orders)])
        self.lines, self.names, self.written = [], ["x", "y"], []
        while len(self.lines) < 8:
            self.try_line(
                choose.choices([VIEWS, VIEWS_OR_COPIES, COPIES, WRITES, ADDRESSES], [5, 4, 5, 5, 0.3])[0]
            )
        self.results = [self.names[-1], *choose.sample(self.names, 2)]

    def __repr__(self):
        return "\n".join([f"{self.dtype} {self.sizes} {self.example_layout}", *self.lines, str(self.results)])

    def inputs(self, batch=EXAMPLE_BATCH, layout=None):
        values = torch.arange(batch * math.prod(self.sizes)).view(batch, *self.sizes)
        x = laid_out((values % 23).to(self.dtype), layout or self.example_layout)
        return x, laid_out((values * 7 % 11).to(self.dtype), self.example_layout)

    def variables(self, x, y, lines):
        scope = {"torch": torch, "other_integer": other_integer, "inf": math.inf, "nan": math.nan}
        scope |= {"x": x, "y": y}
        exec("\n".join(lines), scope)
        return scope

    def try_line(self, kind):
        choose, before = self.choose, self.variables(*self.inputs(), self.lines)
        name = choose.choice(self.names + self.names[-2:])
        x = before[name]
        if x.dim() == 0:
            return
        alike = [n for n in self.names if (before[n].shape, before[n].dtype) == (x.shape, x.dtype)]
        a, b = choose.randrange(x.dim()), choose.randrange(x.dim())
        s, t = choose.choices(edges(x.dtype), k=2)
        line = choose.choice(kind).format(x=name, y=choose.choice(alike), a=a, b=b, s=s, t=t)
        new = [] if kind is WRITES else [f"v{len(self.lines)}"]
        line = " = ".join([*new, line])
        try:
            self.variables(*self.inputs(), [*self.lines, line])
        except (RuntimeError, IndexError, AssertionError, OverflowError):
            return
        self.lines.append(line)
        self.names += new
        self.written += [] if new else [name]

    def forward(self, x, y):
        variables = self.variables(x, y, self.lines)
        return [variables[name] for name in self.results]

    def outcome(self, batch, layout):
        """The results and the inputs afterwards, or None if eager raises."""
        inputs = self.inputs(batch, layout)
        try:
            return self(*inputs), inputs
        except (RuntimeError, IndexError):
            return None

    def depends_on_strides(self):
        """Whether some write reaches other tensors, or eager raises, for some strides or sizes."""
        if any("as_strided" in line for line in self.lines):
            return True
        # It also reads the strides of axes of size 1, which the layouts here do not vary.
        if self.written and any(".to(memory_format" in line for line in self.lines):
            return True
        reaches = set()
        for batch, layout in itertools.product([1, EXAMPLE_BATCH], self.layouts):
            try:
                variables = self.variables(*self.inputs(batch, layout), self.lines)
            except (RuntimeError, IndexError):
                return True
            storage = {name: variables[name].untyped_storage().data_ptr() for name in self.names}
            reaches.add(tuple(storage[a] == storage[b] for a in self.written for b in self.names))
        return len(reaches) > 1


def examples(program):
    x, y = program.inputs()
    return (x, x) if program.choose.random() < 0.3 else (x, y)


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_a_call_gives_the_answer_of_eager_or_is_refused_for_a_reason(seed):
    programs = {f"p{i}": Program(seed * PROGRAMS_PER_SEED + i) for i in range(PROGRAMS_PER_SEED)}
    batch = {0: torch.export.Dim.AUTO}
    model = wootz.compile(
        programs,
        {name: examples(program) for name, program in programs.items()},
        dynamic_shapes=dict.fromkeys(programs, (batch, batch)),
    )
    calls = answers = 0
    needless = {}
    for name, program in programs.items():
        for size, layout in itertools.product([EXAMPLE_BATCH, 1, 7], program.layouts):
            if (expected := program.outcome(size, layout)) is None:
                continue
            calls += 1
            inputs = program.inputs(size, layout)
            try:
                assert_same((model.entry(name)(*inputs), inputs), expected, rtol=0, atol=0)
                answers += 1
            except wootz.Error as error:
                context = f"{program}\n{size} {layout}: {error}"
                assert (size, layout) != (EXAMPLE_BATCH, program.example_layout), context
                if re.search("must have the (strides|storage offset)|operations can tell", str(error)):
                    if name not in needless and not program.depends_on_strides():
                        needless[name] = context
                else:  # The export's own guards.
                    assert size != EXAMPLE_BATCH and re.search("was exported", str(error)), context
            except AssertionError as error:
                pytest.fail(f"{program}\n{size} {layout}: {error}")
    assert answers > calls / 2
    # A few programs depend only on strides that no layout here has.
    assert len(needless) <= 1, "\n\n".join(needless.values())
