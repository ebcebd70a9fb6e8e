"""Branches, loops, sequences and functions in ONNX files, against ONNX Runtime."""

import io
import warnings

import downloads
import numpy as np
import onnx
import onnx.parser
import onnx_models
import onnxruntime
import pytest
import torch
from exhaustive import sampled
from huggingface_hub import hf_hub_download
from onnx_models import compiled, imported, interpreted, random
from test_cli import wootz as command
from torch._higher_order_ops.scan import scan

import wootz

FOREVER = 2**63 - 1


def parsed(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>{text}')


@pytest.fixture
def path_of(tmp_path):
    def save(model):
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


@pytest.fixture(params=sampled([interpreted, compiled], [interpreted]))
def run(request):
    return request.param


both_ways = pytest.mark.parametrize("run", [interpreted, compiled])


def check(model, *calls, run):
    """One graph, made without examples, must serve all the calls."""
    assert imported(model) is not None
    onnx_models.check(model, *calls, run=run)


def test_sequences_and_optionals(run):
    model = parsed("""
    g (float[N, 6] x, int64 at) => (float[] joined, float[] stacked, float[] chosen, float[] tail,
                                    int64 count, float[] mapped, bool none)
      <int64 two = {2}, int64 last = {-1}, int64 zero = {0}, int64[3] sizes = {1, 0, 5}> {
      uneven = SplitToSequence <axis = -1> (x, sizes)
      longer = SequenceInsert(uneven, x, last)
      shorter = SequenceErase(longer, zero)
      maybe = Optional(shorter)
      surely = OptionalGetElement(maybe)
      joined = ConcatFromSequence <axis = 1> (surely)
      rows = SplitToSequence <keepdims = 0> (x)
      row = SequenceAt(rows, at)
      more = SequenceInsert(rows, row, zero)
      fewer = SequenceErase(more)
      stacked = ConcatFromSequence <axis = -1, new_axis = 1> (fewer)
      chosen = SequenceAt(longer, at)
      chunks = SplitToSequence(x, two)
      tail = SequenceAt(chunks, last)
      count = SequenceLength(chunks)
      top = ReduceMax(x)
      shifted = SequenceMap <body = b (float[] part, float[] by) => (float[] y) { y = Add(part, by) }>
                (uneven, top)
      mapped = ConcatFromSequence <axis = 1> (shifted)
      nothing = Optional <type = float[1]> ()
      none = OptionalHasElement(nothing)
    }""")
    check(model, (random(5, 6), 3), (random(4, 6), -4), (random(1, 6), 0), run=run)
    with pytest.raises(wootz.Error, match="SequenceAt"):
        run(model)((random(2, 6), 2))


def test_functions_take_attributes_defaults_overloads_and_their_own_opsets():
    model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["": 13, "local": 1]>
    g (float[1, 2, 2] x) => (float[] given, float[] default, float[] unset, float[] clipped, float[] old) {
      given = local.Outer <slope = 0.5> (x)
      default = local.Outer(x)
      unset = local.Leaky(x)
      one = Constant <value_float = 1.0> ()
      clipped = local.Bounded(x, , one)
      old = local.Leaky:other(x)
    }
    <domain: "local", opset_import: ["local": 1]>
    Outer <slope: float = 0.25> (x) => (y) { y = local.Leaky <a: float = @slope> (x) }
    <domain: "local", opset_import: ["": 13]>
    Leaky <a> (x) => (y) { y = LeakyRelu <alpha: float = @a> (x) }
    <domain: "local", overload: "other", opset_import: ["": 11]>
    Leaky (x) => (y) { zeros = Sub(x, x)  y = Softmax(zeros) }
    <domain: "local", opset_import: ["": 13]>
    Bounded (x, low, high) => (y) { y = Clip(x, low, high) }""")
    x = np.float32([[[-4, 2], [0, -100]]])
    results = interpreted(model)([x])
    expected = [[-2, 2, 0, -50], [-1, 2, 0, -25], [-0.04, 2, 0, -1], [-4, 1, 0, -100], [0.25] * 4]
    np.testing.assert_allclose([y.ravel() for y in results], expected, 1e-6)


def test_a_graph_that_a_function_is_given_sees_the_names_of_its_caller():
    model = parsed("""
    g (float[2] x) => (float[] y) {
      minus = Neg(x)
      y = local.Run <work = w () => (float[] r) { r = Add(minus, x) }> (minus)
    }
    <domain: "local", opset_import: ["": 18]>
    Run <work> (x) => (y) {
      yes = Constant <value = bool {1}> ()
      y = If <then_branch: graph = @work, else_branch: graph = @work> (yes)
    }""")
    np.testing.assert_array_equal(interpreted(model)([np.float32([1, 2])]), [[0, 0]])


def test_a_known_condition_leaves_no_branch_and_never_lowers_the_other():
    model = parsed("""
    g (float[N, 3] x) => (float[] y) <int64[1] three = {3}, int64[1] axes = {1}> {
      width = Shape <start = 1> (x)
      is_three = Equal(width, three)
      y = If <then_branch = t () => (float[] a) { a = Neg(x) },
              else_branch = e () => (float[] b) { b = Squeeze(x, axes) }> (is_three)
    }""")
    assert "neg" in str(imported(model)) and "loop" not in str(imported(model))


@both_ways
def test_branches_differ_in_sizes_and_guards(run):
    model = parsed("""
    g (float[N] x, bool flag) => (float[] paired, int64[] found, float[] listed, float[] halved)
      <int64[2] pairs = {-1, 2}, int64[1] zero = {0}, int64[1] two = {2}> {
      paired, found, list = If <
        then_branch = t () => (float[] a, int64[] b, seq(float[]) c) {
          a = Reshape(x, pairs)
          positive = Relu(x)
          b = NonZero(positive)
          c = SequenceConstruct(x, x)
        },
        else_branch = e () => (float[] a, int64[] b, seq(float[]) c) {
          a = Unsqueeze(x, zero)
          b = Constant <value = int64[1, 1] {7}> ()
          c = SequenceConstruct(x)
        }> (flag)
      listed = ConcatFromSequence <axis = 0> (list)
      size = Shape(x)
      half = Div(size, two)
      is_long = Greater(size, two)
      halved = If <then_branch = t () => (float[] d) { d = Slice(x, zero, half) },
                   else_branch = e () => (float[] d) { d = Identity(x) }> (is_long)
    }""")
    check(model, (random(6), True), (random(5), False), (random(2), True), (random(0), False), run=run)
    with pytest.raises(wootz.Error, match="Reshape"):
        run(model)((random(5), True))


SQUEEZE = """
g (float[N, M] x) => (float[] y) <int64[1] one = {1}> {
  width = Shape <start = 1> (x)
  is_one = Equal(width, one)
  y = If <then_branch = t () => (float[] a) { a = Squeeze(x, one) },
          else_branch = e () => (float[] b) { b = Identity(x) }> (is_one)
}"""


def test_branches_of_different_ranks_fix_only_their_condition(path_of):
    model = parsed(SQUEEZE)
    with pytest.raises(wootz.Error, match=r"only one branch can be compiled.*example"):
        wootz.compile(path_of(model))
    squeezing = wootz.compile(path_of(model), (random(3, 1),))
    assert squeezing(random(7, 1)).shape == (7,)
    with pytest.raises(wootz.Error, match=r"must be float32\[N, 1\]"):
        squeezing(random(7, 2))
    keeping = wootz.compile(path_of(model), (random(3, 2),))
    assert keeping(random(7, 5)).shape == (7, 5)
    with pytest.raises(wootz.Error, match="as for the example inputs"):
        keeping(random(7, 1))
    onnx_models.check(model, (random(3, 1),), (random(3, 2),), (random(4, 1),))


def test_a_rank_that_follows_from_a_measured_size_fixes_the_input_that_gives_it():
    model = parsed("""
    g (float[6] x, int64[2] shape) => (float[] y) { matrix = Reshape(x, shape)  y = Squeeze(matrix) }""")
    onnx_models.check(model, (random(6), [1, 6]), (random(6), [2, 3]), run=interpreted)


def test_a_session_compiles_again_for_a_rank_that_is_decided_within_a_loop():
    model = parsed("""
    g (float[N, M] x, int64 count) => (int64[] rank) <int64[1] one = {1}, int64 zero = {0}> {
      rank = Loop <body = b (int64 i, bool go, int64 unused) => (bool go, int64 axes) {
        width = Shape <start = 1> (x)
        is_one = Equal(width, one)
        y = If <then_branch = t () => (float[] a) { a = Squeeze(x, one) },
                else_branch = e () => (float[] b) { b = Identity(x) }> (is_one)
        shape = Shape(y)
        axes = Size(shape)
      }> (count, , zero)
    }""")
    onnx_models.check(model, (random(3, 1), 1), (random(3, 2), 1))


def test_weights_and_sizes_stay_known_in_nested_bodies(path_of):
    model = parsed("""
    g (float[N, 2] x, bool flag, int64 count) => (float[] y)
      <int8[2, 2] codes = {1, 2, 3, 4}, float scale = {0.5}> {
      wide = Cast <to = 1> (codes)
      weight = Mul(wide, scale)
      shape = Shape(x)
      y = Loop <body = b (int64 i, bool go, float[] h) => (bool go, float[] next) {
        next = If <then_branch = t () => (float[] a) { p = MatMul(h, weight)  a = Reshape(p, shape) },
                   else_branch = e () => (float[] c) { c = Identity(h) }> (flag)
      }> (count, , x)
    }""")
    graph = command("opt", path_of(model), "--passes", "all")
    assert graph.count("= loop") == 3 and "measure" not in graph and "convert" not in graph


COUNTING = """
g (float[N] x, int64 limit, bool starts, float until) => (float[] total, float[] totals, int64[] steps) {
  total, totals, steps = Loop <body = b (int64 i, bool go, float[] sum)
                                     => (bool again, float[] next, float[] seen, int64 step) {
    next = Add(sum, x)
    seen = Identity(sum)
    step = Identity(i)
    top = ReduceMax <keepdims = 0> (next)
    again = Less(top, until)
  }> (INPUTS, x)
}"""


def test_a_loop_stacks_as_many_results_as_the_data_asks_for(run):
    model, x = parsed(COUNTING.replace("INPUTS", "limit, starts")), np.float32([1, -2])
    # Some end around the first guess of their number, and one far past it.
    calls = [(2, 9), *((FOREVER, until) for until in (0, 4, 512, 513, 514, 2500))]
    check(model, *((x, limit, True, np.float32(until)) for limit, until in calls), run=run)
    for limit, starts in [(0, True), (-1, True), (5, False)]:
        total, totals, steps = run(model)((x, limit, starts, np.float32(9)))
        assert (total.tolist(), totals.shape, steps.shape) == ([1, -2], (0, 2), (0,))


@pytest.mark.parametrize(("inputs", "count"), [('limit, ""', 5), ('"", starts', 2), ('"", ""', 2)])
def test_a_loop_heeds_its_bodys_condition_unless_it_has_only_a_trip_count(inputs, count):
    model = parsed(COUNTING.replace("INPUTS", inputs))
    total, _, steps = interpreted(model)((np.float32([1]), 5, True, np.float32(3)))
    assert (total.tolist(), steps.tolist()) == ([count + 1], list(range(count)))


GREEDY = """
g (int64[1, N] prompt, float[2, P, 3] past, int64 limit, int64 end) => (int64[] tokens, float[] cache)
  <bool yes = {1}, int64[1] last = {-1}, int64[3] slot = {2, 1, 3}, int64[1] one = {1}> {
  tokens, cache = Loop <body = b (int64 i, bool go, int64[] ids, float[] keys)
                              => (bool again, int64[] more_ids, float[] more_keys) {
    previous = Gather <axis = 1> (ids, last)
    token = Add(previous, one)
    more_ids = Concat <axis = 1> (ids, token)
    number = Cast <to = 1> (token)
    top = ReduceMax <keepdims = 0> (keys)
    mixed = Max(number, top)
    key = Expand(mixed, slot)
    more_keys = Concat <axis = 1> (keys, key)
    flags = Less(token, end)
    again = Squeeze(flags)
  }> (limit, yes, prompt, past)
}"""


@both_ways
def test_a_loop_grows_tokens_and_a_cache(run):
    prompt = np.array([[3, 1]])
    calls = [
        (prompt, random(2, 1, 3), limit, end) for limit, end in [(FOREVER, 6), (3, 9), (0, 9), (2000, 700)]
    ]
    check(parsed(GREEDY), *calls, (prompt, random(2, 0, 3), 4, 99), run=run)


def test_carried_values_double_shrink_and_follow_the_data(run):
    model = parsed("""
    g (float[N] x, int64 count) => (float[] doubled, float[] rest, float[] kept, float[] slices)
      <int64[1] one = {1}, int64[1] zero = {0}, int64[1] end = {9223372036854775807}, float step = {0.25}> {
      doubled, rest, kept, slices = Loop <body = b (int64 i, bool go, float[] a, float[] c, float[] d)
                                            => (bool go, float[] a2, float[] c2, float[] d2, float[] slice) {
        negated = Neg(a)
        a2 = Concat <axis = 0> (negated, a)
        c2 = Slice(c, one, end)
        lower = Sub(d, step)
        is_kept = Greater(d, step)
        d2 = Compress <axis = 0> (lower, is_kept)
        from = Unsqueeze(i, zero)
        to = Add(from, one)
        slice = Slice(x, from, to)
      }> (count, , x, x, x)
    }""")
    check(model, (random(12), 2), (random(12), 11), (random(3), 3), run=run)


def test_a_loop_that_draws_random_numbers_never_starts_again():
    text = """
    g (float least) => (float[] draws) <int64 limit = {LIMIT}, bool yes = {1}> {
      draws = Loop <body = b (int64 i, bool go) => (bool again, float draw) {
        draw = RandomUniform <shape: ints = []> ()
        again = Greater(draw, least)
      }> (limit, yes)
    }"""
    sample = compiled(parsed(text.replace("LIMIT", "1000")))
    assert len(set(sample([np.float32(-1)])[0])) > 990
    (draws,) = sample([np.float32(0.1)])
    assert draws[-1] <= 0.1 and (draws[:-1] > 0.1).all()
    with pytest.raises(wootz.Error, match=r"draws random numbers.* give it a constant trip count"):
        imported(parsed(text.replace("LIMIT", str(FOREVER))))


def test_a_short_loop_that_changes_ranks_is_written_out():
    text = """
    g (float[2] x) => (float[] y) <int64 count = {COUNT}, int64[1] zero = {0}> {
      y = Loop <body = b (int64 i, bool go, float[] a) => (bool go, float[] c) { c = Unsqueeze(a, zero) }>
          (count, , x)
    }"""
    check(parsed(text.replace("COUNT", "3")), [random(2)], run=interpreted)
    with pytest.raises(wootz.Error, match="more than 64 axes"):
        imported(parsed(text.replace("COUNT", "1000")))


@pytest.mark.parametrize(
    ("body", "count", "message"),
    [
        (
            "c = CumSum(a, axis)",
            "long",
            "written out .*changes in a loop.* at most 256 times; export only its body",
        ),
        (
            "c = CumSum(a, axis)",
            "size",
            "written out .* its trip count must be known .* the sizes of the inputs",
        ),
        ("c = Softmax <odd = 1> (a)", "short", "Softmax in node 'c': its attribute odd is not supported"),
        ("c = Neg(a)", "x", "its trip count must be one int64"),
    ],
)
def test_what_no_loop_can_do_is_refused(path_of, body, count, message):
    model = parsed(f"""
    g (float[N, 300] x) => (float[] y)
      <int64 long = {{{FOREVER}}}, int64 short = {{2}}, int64 two = {{2}}> {{
      size = Size(x)
      y = Loop <body = b (int64 i, bool go, float[] a) => (bool go, float[] c) {{
        axis = Mod(i, two)
        {body}
      }}> ({count}, , x)
    }}""")
    with pytest.raises(wootz.Error, match=message):
        wootz.compile(path_of(model))


def test_loops_that_multiply_past_the_limit_are_refused():
    text = ""
    for d in range(4):  # The axis changes, so each is written out.
        text = f"""y{d} = Loop <body = b (int64 i{d}, bool go{d}) => (bool go{d}, float[] z{d}) {{
          {text}
          axis{d} = Mod(i{d}, two)
          z{d} = CumSum(x, axis{d})
        }}> (count, "")"""
    model = parsed(
        f"g (float[2, 2] x) => (float[] y3) <int64 two = {{2}}, int64 count = {{256}}> {{ {text} }}"
    )
    with pytest.raises(wootz.Error, match="more than 262144 nodes"):
        imported(model)


def test_scans_go_along_any_axis_in_either_direction(run):
    model = parsed("""
    g (float[2] start, float[2, N] x, float[N, 2] y) => (float[] last, float[] sums, float[] products) {
      last, sums, products = Scan <
        num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [0, 1],
        scan_output_axes = [1, 0], scan_output_directions = [0, 1],
        body = b (float[2] state, float[2] p, float[2] q) => (float[2] next, float[2] sum, float[2] product) {
          product = Mul(p, q)
          next = Add(state, product)
          sum = Add(next, start)
        }> (start, x, y)
    }""")
    check(model, *((random(2), random(2, n), random(n, 2)) for n in (5, 1)), run=run)


def test_the_scan_of_opset_8_has_a_batch(run):
    text = """
    g (float[B, 2] start, float[B, N, 2] x) => (float[] last, float[] sums) {
      last, sums = Scan <num_scan_inputs = 1, directions = [1],
        body = b (float[2] state, float[2] p) => (float[2] next, float[2] sum) {
          next = Add(state, p)
          sum = Identity(next)
        }> ("", start, x)
    }"""
    check(parsed(text, opset=8), (random(3, 2), random(3, 4, 2)), run=run)


# Each makes a matrix of three columns from two others.
CHANGES = [
    "{0} = Concat <axis = 0> ({1}, {2})",
    "{0} = Concat <axis = 0> ({1}, x)",
    "{0} = Concat <axis = 0> (x, {1}, x)",
    "{0} = Slice({1}, one, end)",
    "{0} = Neg({1})",
    "{0} = Identity({1})",
    "{0} = Identity(x)",
    """{0} = If <then_branch = t () => (float[] {0}t) {{ {0}t = Concat <axis = 0> ({1}, x) }},
                 else_branch = e () => (float[] {0}e) {{ {0}e = Abs({2}) }}> (is_odd)""",
]


@pytest.mark.parametrize("seed", range(12))
def test_random_loops_resize_what_they_carry(run, seed):
    generator = np.random.default_rng(seed)
    changes = [generator.choice(CHANGES).format(f"{x}2", *generator.choice(list("abc"), 2)) for x in "abc"]
    model = parsed(f"""
    g (float[N, 3] x, float[M, 3] y, int64 count) => (float[] p, float[] q, float[] r, int64[] sizes)
      <int64[1] one = {{1}}, int64[1] end = {{{FOREVER}}}, int64 two = {{2}}, int64 six = {{6}}> {{
      starts = Less(two, six)
      p, q, r, sizes = Loop <body = w (int64 i, bool go, float[] a, float[] b, float[] c)
                                   => (bool again, float[] a2, float[] b2, float[] c2, int64 size) {{
        parity = Mod(i, two)
        is_odd = Cast <to = 9> (parity)
        {" ".join(changes)}
        size = Size(a)
        again = {"Less(i, six)" if seed % 2 else "Identity(go)"}
      }}> (count, starts, x, x, y)
    }}""")
    check(model, *((random(n, 3), random(m, 3), count) for n, m, count in [(2, 1, 3), (9, 0, 8)]), run=run)


def exported(module, examples, dynamo, **options):
    with warnings.catch_warnings(action="ignore"):
        if dynamo:
            return torch.onnx.export(module.eval(), examples, verbose=False, **options).model_proto
        torch.onnx.export(module, examples, buffer := io.BytesIO(), dynamo=False, **options)
    return onnx.load_from_string(buffer.getvalue())


class Recurrence(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = torch.nn.Linear(4, 4)

    def forward(self, x):
        h, states = torch.zeros_like(x[0]), []
        for t in range(x.size(0)):
            h = torch.tanh(self.cell(h) + x[t])
            states.append(h)
        return torch.stack(states), torch.cat(states, dim=1)


class Prefixes(torch.nn.Module):
    def forward(self, x):
        pieces = []
        for t in range(x.size(0)):
            if x[t].sum() > 0:
                pieces.append(x[: t + 1])
        pieces.append(x)
        return torch.cat(pieces)


class Halving(torch.nn.Module):
    def forward(self, x):
        history = [x]
        while history[-1].abs().max() > 0.01:
            history.append(history[-1] / 2)
        return torch.stack(history)


class Repeating(torch.nn.Module):
    def forward(self, x):
        return torch.repeat_interleave(x, (x[:, 0, 0].abs() * 2).long() + 1, dim=0)


@pytest.mark.parametrize("module", [Recurrence, Prefixes, Halving, Repeating])
def test_scripted_models_append_to_lists(run, module):
    with warnings.catch_warnings(action="ignore"):
        script = module() if module is Repeating else torch.jit._script.script(module())
    model = exported(script, (torch.ones(3, 2, 4),), False, input_names=["x"], dynamic_axes={"x": {0: "n"}})
    check(model, *([random(n, 2, 4)] for n in (5, 1, 40)), run=run)


class Cond(torch.nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x * 2, (x,))


class While(torch.nn.Module):
    def forward(self, x):
        return torch.while_loop(
            lambda i, x: x.abs().max() > 0.1, lambda i, x: (i + 1, x / 2), (torch.tensor(0), x)
        )


class Scanning(torch.nn.Module):
    def forward(self, x):
        return scan(lambda total, row: (total + row, total * row), torch.zeros(4), x)


@pytest.mark.exhaustive
@pytest.mark.parametrize("module", [Cond, While, Scanning])
def test_the_dynamo_exporters_control_flow(run, module):
    model = exported(module(), (torch.ones(3, 4),), True, dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    check(model, [random(5, 4)], [-random(5, 4)], [random(2, 4)], run=run)


@pytest.mark.zoo
def test_optimums_merged_whisper_decoder_takes_any_length_with_one_compile():
    downloads.skip_if_asked()
    path = hf_hub_download("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx")
    model, reference = wootz.compile(path), onnxruntime.InferenceSession(path)
    pasts = [x.name for x in reference.get_inputs() if x.name.startswith("past")]
    for batch, prompt in [(1, 4), (2, 1)]:
        feeds = {name: random(batch, 6, 0, 64) for name in pasts}
        feeds["input_ids"] = np.tile([50258, 50259, 50359, 50363][:prompt], (batch, 1))
        feeds["encoder_hidden_states"] = random(batch, 1500, 384)
        for step in range(4):
            feeds["use_cache_branch"] = np.array([step > 0])
            logits, *presents = results = model(**feeds)
            for actual, expected in zip(results, reference.run(None, feeds), strict=True):
                assert actual.shape == expected.shape
                assert np.linalg.norm(actual - expected) <= 1e-4 * np.linalg.norm(expected)
            feeds |= {name: x for name, x in zip(pasts, presents, strict=False) if x.size > 0}
            feeds["input_ids"] = logits[:, -1:].argmax(-1)
