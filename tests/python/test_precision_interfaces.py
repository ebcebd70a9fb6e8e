"""precision, calibration and keep_wide through each interface. Expected values come from PyTorch."""

import copy
import json
import pickle
import re
import subprocess

import numpy as np
import pytest
import talker
import torch
import torch.nn.functional as F
from exports import COMMAND
from torch.export import Dim

import wootz

WIDTH = 128


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = torch.nn.Linear(WIDTH, WIDTH)
        self.middle = torch.nn.Linear(WIDTH, WIDTH)
        self.last = torch.nn.Linear(WIDTH, WIDTH)

    def forward(self, x, mask):
        return self.last(self.middle(self.first(x * mask).tanh()).tanh())


def call(rows=4):
    return torch.randn(rows, WIDTH), torch.rand(rows, 1) + 0.5


def error_of(actual, expected):
    return float((actual - expected).norm() / expected.norm())


def command(*arguments, status=0):
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture(autouse=True)
def _seeded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(1)


@pytest.fixture(scope="module")
def net():
    """One weight in each row of `middle` dwarfs the rest, and meets an input that is always zero."""
    torch.manual_seed(0)
    net = Net().requires_grad_(False)
    net.first.weight[0] = net.first.bias[0] = 0
    net.middle.weight[:, 0] = 3
    return net


@pytest.fixture(scope="module")
def file(net, tmp_path_factory):
    path = tmp_path_factory.mktemp("precision") / "net.pt2"
    rows = {0: Dim("rows", max=16)}
    torch.export.save(torch.export.export(net, call(), dynamic_shapes=(rows, rows)), path)
    return path


@pytest.mark.parametrize(
    ("precision", "name"), [("int8", "int8"), (torch.bfloat16, "bfloat16"), (np.float16, "float16")]
)
def test_the_report_has_the_error_against_pytorch(net, file, precision, name):
    inputs = call()
    model = wootz.compile(file, inputs, precision=precision)
    ours, right = model(*inputs), net(*inputs)
    report = model.precision_report
    assert (model.precision, report.precision, report.samples) == (name, name, 1)
    assert [(layer.module, layer.precision) for layer in report.layers] == [
        (m, name) for m in ("first", "middle", "last")
    ]
    (output,) = report.outputs
    assert ours.dtype == torch.float32 and 1e-5 < output.error < 0.3
    assert output.error == pytest.approx(error_of(ours, right), rel=0.01)
    assert 1 - output.cosine == pytest.approx(
        1 - float(F.cosine_similarity(ours.double(), right.double()).min()), rel=0.01
    )
    assert f"{name} in 3 of 3 layers" in repr(report)


def test_a_package_and_a_pickle_keep_the_precision(file):
    model = wootz.compile(file, precision="int8", target="native")
    assert model.precision_report.outputs == []
    assert pickle.loads(pickle.dumps(model)).precision_report == model.precision_report
    model.save("net.wootz")
    loaded = wootz.load("net.wootz")
    assert (loaded.precision, loaded.precision_report) == ("int8", None)
    assert "\nprecision int8\n" in command("inspect", "net.wootz")
    assert json.loads(command("inspect", "net.wootz", "--json"))["precision"] == "int8"
    assert wootz.compile(file).precision is None
    for name in ("run -o out", "bench", "profile", "inspect"):
        assert "is a package" in command(*name.split(), "net.wootz", "--precision", "int8", status=1)


def test_measuring_disturbs_no_state_and_no_input():
    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(WIDTH, WIDTH).requires_grad_(False)
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x):
            return self.layer(x.mul_(2)) + self.calls.add_(1)

    x = torch.randn(4, WIDTH)
    before = x.clone()
    model = wootz.compile(Counter(), (x.clone(),), precision="int8", calibration=[x, x, x])
    assert model.read_state()["calls"] == 0 and torch.equal(x, before)
    assert model.precision_report.samples == 3 and model.precision_report.outputs[0].error < 0.02


def test_a_model_too_large_to_interpret_is_measured_alike():
    layer, x = torch.nn.Linear(1024, 1024).requires_grad_(False), torch.randn(2048, 1024)
    model = wootz.compile(layer, x, precision="bfloat16")
    assert model.precision_report.outputs[0].error == pytest.approx(error_of(model(x), layer(x)), rel=0.01)


def test_calibration_takes_what_people_have(file):
    samples = [call(), call()]

    def reusing_its_buffers():
        buffers = call()
        for sample in samples:
            yield tuple(buffer.copy_(value) for buffer, value in zip(buffers, sample, strict=True))

    dataset = torch.utils.data.TensorDataset(*map(torch.cat, zip(*samples, strict=True)))
    expected = wootz.compile(file, precision="int8", calibration=samples).precision_report
    assert expected.samples == 2
    for calibration in (
        [{"mask": mask.numpy(), "x": x.T.contiguous().T} for x, mask in samples],
        torch.utils.data.DataLoader(dataset, batch_size=4),
        reusing_its_buffers(),
    ):
        assert wootz.compile(file, precision="int8", calibration=calibration).precision_report == expected


def with_value(value):
    x, mask = call()
    x[2, 5] = value
    return x, mask


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "int4"}, "unknown precision 'int4'; give 'bfloat16', 'float16' or 'int8'"),
        ({"precision": torch.float64}, "unknown precision 'float64'"),
        ({"precision": 8}, "unknown precision '8'"),
        ({"precision": None, "calibration": [call()]}, "calibration is for the precision int8, but none"),
        ({"precision": "bfloat16", "calibration": [call()]}, "calibration is for .* but it is bfloat16"),
        ({"precision": None, "keep_wide": "last"}, "no precision was given"),
        ({"keep_wide": [3]}, "keep_wide must be a module's name"),
        ({"keep_wide": "lost"}, "'lost', which matches no module"),
        ({"calibration": []}, "calibration is empty"),
        ({"calibration": iter(())}, "calibration is empty"),
        ({"calibration": "samples"}, "iterable of samples.* not a str"),
        ({"calibration": [call(), None]}, r"calibration\[1\] is None"),
        ({"calibration": [call(), call()[:1]]}, r"calibration\[1\]: .*'mask' is missing"),
        ({"calibration": [(*call(), 0)]}, r"calibration\[0\]: .*3 arguments were given"),
        ({"calibration": [([1.0], call()[1])]}, r"calibration\[0\]: input 'x' must be .* list"),
        (
            {"calibration": [(call()[0].double(), call()[1])]},
            r"calibration\[0\]: input 'x' .*convert it to float32",
        ),
        ({"calibration": [(torch.ones(4, 7), call()[1])]}, r"calibration\[0\]: input 'x' .* float32\[4, 7\]"),
        ({"calibration": [call(), call(17)]}, r"calibration\[1\]: input 'x' .*axis 0 must be from \d to 16"),
        ({"calibration": [(call(3)[0], call(4)[1])]}, r"calibration\[0\]: input 'mask' .*does not fit"),
        ({"calibration": [call(0)]}, r"calibration\[0\]: input 'x' .*\[0, 128\]"),
        ({"calibration": [with_value(torch.nan)]}, r"calibration\[0\]: input 'x' has a NaN at \[2, 5\]"),
        ({"calibration": [with_value(-torch.inf)]}, r"calibration\[0\]: input 'x' has an infinity"),
        ({"example_inputs": call(17)}, "example_inputs: input 'x'"),
    ],
)
def test_bad_input_is_refused_before_any_code_is_compiled(file, options, message, monkeypatch):
    monkeypatch.setenv("WOOTZ_CXX", "/no/compiler")
    with pytest.raises(wootz.Error, match=message):
        wootz.compile(file, **{"precision": "int8"} | options)


def test_a_language_model_takes_no_precision():
    with pytest.raises(wootz.Error, match="is a GGUF file, whose weights keep"):
        wootz.compile(talker.gguf(), precision="int8")
    for name in ("compile -o out.wootz", "bench", "check", "inspect"):
        assert "is a GGUF file" in command(*name.split(), talker.gguf(), "--precision", "int8", status=1)


def test_a_check_ranks_the_layers_and_its_suggestion_helps(net, file):
    x, mask = inputs = call()
    result = wootz.check(file, inputs, precision="int8")
    assert result, result
    report = result.precision_report
    errors = [layer.error for layer in report.layers]
    assert errors == sorted(errors, reverse=True)
    assert report.layers[0].module == "middle" and report.keep_wide == ["middle"]
    assert "try --keep-wide middle" in repr(result)

    # The large weights cost the others their bits, which is nearly all of that layer's error.
    weight, hidden = net.middle.weight, net.first(x * mask).tanh()
    step = weight.abs().amax(1, keepdim=True) / 127
    rounded = (weight / step).round() * step
    assert errors[0] == pytest.approx(error_of(hidden @ rounded.T, hidden @ weight.T), rel=0.2)

    careful = wootz.compile(file, inputs, precision="int8", keep_wide=report.keep_wide).precision_report
    assert [layer.precision for layer in careful.layers] == ["int8", None, "int8"]
    assert re.search(r"wide +middle .*\n +since keep_wide", repr(careful))
    assert careful.outputs[0].error < report.outputs[0].error / 3


@pytest.mark.parametrize("precision", ["bfloat16", "float16", "int8 --calibration x.npz"])
def test_the_command_checks_and_runs_at_a_precision(net, file, precision):
    x, mask = call()
    np.savez("x.npz", x=x, mask=mask)
    options = [file, "-i", "x.npz", "--precision", *precision.split()]
    verdict = json.loads(command("check", *options, "--json"))
    assert verdict["finding"] is None and len(verdict["precision"]["layers"]) == 3
    command("run", *options, "-o", "out")
    error = error_of(torch.from_numpy(np.load("out/output.npy")), net(x, mask))
    assert error == pytest.approx(verdict["precision"]["outputs"][0]["error"], rel=0.01)
    assert f"  {error:.2g} " in command("compile", *options, "-o", "out.wootz", "--target", "native")


def test_the_other_commands_compile_at_the_precision(file):
    options = [file, "--precision", "int8"]
    assert "precision int8" in command("inspect", *options)
    assert "quantized_product" in command("opt", *options, "--passes", "all")
    assert json.loads(command("bench", *options, "--runs", 1, "--json"))["flops"] >= 6 * WIDTH**2
    assert "middle" in command("profile", *options, "--runs", 1)
    command("report", *options, "--runs", 1, "-o", "page.html")
    with open("page.html") as page:
        assert "quantized_product" in page.read()
    printed = command("compile", *options, "--keep-wide", "first,la*", "--emit", "cpp", "-o", "source")
    assert "int8 in 1 of 3 layers" in printed and "give --input" in printed


def save_samples(folder, pattern, samples):
    for number, sample in enumerate(samples):
        for name, tensor in zip(("x", "mask"), sample, strict=True):
            path = folder / pattern.format(number=number, name=name)
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, tensor.double().numpy())


def test_the_command_reads_calibration_as_people_save_it(file, tmp_path):
    samples = [call(), call(7)]
    expected = repr(wootz.compile(file, precision="int8", calibration=samples).precision_report) + "\n"
    patterns = [
        "{number}/{name}.npy",
        "{name}/{number}.npy",
        "{name}_{number}.npy",
        "example{number}-{name}.npy",
    ]
    for index, pattern in enumerate(patterns):
        save_samples(tmp_path / str(index), pattern, samples)
    archives = tmp_path / str(len(patterns))
    archives.mkdir()
    np.savez(archives / "a.npz", *samples[0])
    np.savez_compressed(archives / "b.npz", mask=samples[1][1], x=samples[1][0])
    for litter in ("._a.npz", "README.txt"):
        (archives / litter).write_text("not an array")
    for folder in range(len(patterns) + 1):
        options = ["--precision", "int8", "--calibration", folder, "--target", "native"]
        assert command("compile", file, "-o", "out.wootz", *options) == expected


def test_the_command_refuses_bad_input(file, tmp_path):
    def refusal(*options, status=1):
        message = command("compile", file, "-o", "out.wootz", *options, status=status)
        assert not (tmp_path / "out.wootz").exists()
        return message

    def calibrating(folder):
        return refusal("--precision", "int8", "--calibration", folder)

    assert "unknown precision 'int3'" in refusal("--precision", "int3", status=2)
    assert "calibration is for the precision int8" in refusal("--calibration", ".", status=2)
    assert "no precision was given" in refusal("--keep-wide", "last", status=2)
    assert "--input is for measuring" in refusal("-i", "x.npy", status=2)
    assert "narrow-precision" in refusal("--precision", "int8", "--skip-passes", "narrow-precision", status=2)
    assert "among --passes" in command("opt", file, "--precision", "int8", status=2)
    assert "'missing'" in calibrating("missing")
    assert "has no .npy or .npz file" in calibrating(".")
    save_samples(tmp_path / "nan", "{name}_{number}.npy", [call(), with_value(torch.nan)])
    assert "'nan/*_1.npy': input 'x' has a NaN at [2, 5]" in calibrating("nan")
    (tmp_path / "nan/mask_0.npy").unlink()
    assert "'nan/*_0.npy': no file was given for input 'mask'" in calibrating("nan")
    (tmp_path / "nan/x_0.npy").rename(tmp_path / "nan/pixels.npy")
    assert "'pixels.npy' names none of the model's inputs (x, mask)" in calibrating("nan")
    np.savez("long.npz", *call(17))
    assert re.search("'long.npz': input 'x' .*axis 0", calibrating("long.npz"))


def test_the_backend_narrows_each_graph_but_for_the_modules_named(net):
    class Broken(Net):
        def forward(self, x, mask):
            hidden = self.first(x * mask).tanh()
            torch._dynamo.graph_break()
            return self.last(self.middle(hidden).tanh())

    broken = Broken().requires_grad_(False)
    broken.load_state_dict(copy.deepcopy(net.state_dict()))
    inputs = call()

    def error_with(**options):
        torch.compiler.reset()
        compiled = torch.compile(broken, backend="wootz", options={"strict": True, **options})
        return error_of(compiled(*inputs), net(*inputs))

    assert 1e-4 < error_with(precision="int8", keep_wide=["middle"]) < error_with(precision="int8") / 3
    for options, message in [
        ({"freeze": False}, "needs them frozen"),
        ({"calibration": []}, "no calibration"),
        ({"keep_wide": ["middle", "lost"]}, "'lost', which matches no module.*'last'"),
    ]:
        with pytest.raises(Exception, match=message):
            error_with(precision="int8", **options)


@pytest.mark.parametrize("in_place", [False, True])
def test_the_backend_refuses_a_name_that_lacks_its_start(net, in_place):
    class Outer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = net

        def forward(self, x, mask):
            return self.inner(x, mask)

    torch.compiler.reset()
    model, arguments = Outer(), {"backend": "wootz", "options": {"precision": "int8", "keep_wide": "middle"}}
    if in_place:
        model.compile(**arguments)
    else:
        model = torch.compile(model, **arguments)
    with pytest.raises(Exception, match=r"'middle', which matches no module.*'inner\.middle'"):
        model(*call())


def test_the_trace_cache_tells_precisions_apart():
    a, b = torch.randn(2, 64, 64)

    def product(a, b):
        return a @ b

    for _ in range(2):
        narrow = wootz.jit(product, precision="bfloat16")(a, b)
        torch.testing.assert_close(narrow, a.bfloat16().float() @ b.bfloat16().float(), atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(wootz.jit(product)(a, b), a @ b, atol=1e-4, rtol=1e-4)
    with pytest.raises(wootz.Error, match="int8 needs constant weights"):
        wootz.jit(product, precision="int8")(a, b)
