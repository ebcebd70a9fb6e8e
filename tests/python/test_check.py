"""wootz.check and `wootz check`, on healthy models and on planted faults."""

import inspect
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from exports import both_forms, export, random
from test_cli import COMMAND
from test_models import padded, run_recipe
from torch import nn
from torch.testing import assert_close

import wootz

DIGITS = Path(__file__).parents[2] / "examples/digits"


def command(*arguments, status, **options):
    result = subprocess.run(
        [COMMAND, "check", *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def rerun(folder, status, env=os.environ):
    env = {**env, "PATH": f"{COMMAND.parent}:{env['PATH']}"}
    result = subprocess.run(
        ["sh", folder / "rerun.sh", "--json"], env=env, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)["finding"]


def line_of(code, text):
    """Where `text` is in a function or class, as "file:line"."""
    lines, first = inspect.getsourcelines(code)
    return f"{inspect.getsourcefile(code)}:{first + next(i for i, line in enumerate(lines) if text in line)}"


@pytest.fixture(scope="module")
def images():
    return torch.from_numpy(np.load(DIGITS / "recorded.npz")["images"][:5])


@pytest.fixture(scope="module")
def digits(images):
    return wootz.check(DIGITS / "model.pt2", (images,))


def test_a_healthy_model_passes(digits):
    assert digits and digits.finding is None
    assert str(digits).startswith("No finding.\n  import  ")
    verdict = json.loads(command(DIGITS / "model.pt2", "--shape", "images=7,1,8,8", "--json", status=0))
    assert verdict["finding"] is None and 0 < verdict["compared"] < verdict["values"]
    assert 0 < verdict["output_error"] < 1e-5


def test_intermediates_are_fetched_whatever_became_of_them(digits, images):
    weights = torch.export.load(DIGITS / "model.pt2").state_dict
    expected = {
        "stem.0": (nn.functional.conv2d(images, weights["stem.0.weight"], padding=1), "fused"),
        "head": (torch.from_numpy(np.load(DIGITS / "recorded.npz")["logits"][:5]), "stored"),
    }
    for path, (right, how) in expected.items():
        fetched = digits.fetch(path)
        assert fetched.how == how
        assert_close((fetched.ours, fetched.pytorch), (right, right), atol=1e-4, rtol=1e-4)
        assert_close(digits.fetch(fetched.id).ours, fetched.ours, atol=0, rtol=0)
    stem = digits.fetch("stem")
    assert (stem.id, stem.how) == (digits.fetch("stem.1").id, "in-kernel")
    assert_close(stem.ours, stem.pytorch)

    with pytest.raises(wootz.Error, match=r"no module 'resdiual\.1' .* did you mean 'residual\.1'"):
        digits.fetch("resdiual.1")
    with pytest.raises(wootz.Error, match="no operation with the ID 999"):
        digits.fetch(999)


def test_a_nan_in_a_weight_names_its_layer(images, tmp_path):
    program = torch.export.load(DIGITS / "model.pt2")
    program.state_dict["residual.0.weight"].data[3, 1, 0, 2] = torch.nan
    torch.export.save(program, tmp_path / "broken.pt2")
    line = "examples/digits/train.py:36"

    result = wootz.check(program, (images,))
    assert not result
    finding = result.finding
    assert (finding.kind, finding.module, finding.location) == ("non-finite", "residual.0", line)

    text = command(tmp_path / "broken.pt2", "--stack", "--reproducer", tmp_path / "a part", status=1)
    assert f"#{finding.id} conv2d_1" in text and line in text and "x = (x + self.residual(x)).relu()" in text
    assert "reads a NaN from the weight 'residual.0.weight', at [3, 1, 0, 2]" in text
    assert "torch/nn/modules/conv.py" in text and f"sh '{tmp_path}/a part/rerun.sh'" in text
    again = rerun(tmp_path / "a part", status=1)
    assert (again["id"], again["location"]) == (finding.id, line)
    part = (tmp_path / "a part/model.wir").read_text()
    assert "residual.0.weight" in part and "stem.0.weight" not in part and "head.weight" not in part


def test_minilm_passes_until_a_layer_makes_a_nan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, inputs = run_recipe("minilm"), padded(3, 11)
    result = wootz.check("minilm.pt2", inputs)
    assert result, result
    with torch.no_grad():
        hidden = model(**inputs, output_hidden_states=True).hidden_states
    assert_close(result.fetch("encoder.layer.3").ours, hidden[4], atol=1e-4, rtol=1e-4)

    class Root(nn.Module):
        def forward(self, x):
            return x.sqrt()  # Half of them are negative.

    model.encoder.layer[4].intermediate.intermediate_act_fn = Root()
    torch.export.save(torch.export.export(model, (), inputs), "minilm.pt2")
    place = ("encoder.layer.4.intermediate.intermediate_act_fn", line_of(Root, "sqrt"))
    finding = wootz.check("minilm.pt2").finding
    assert (finding.kind, finding.module, finding.location) == ("non-finite", *place)
    finding = json.loads(command("minilm.pt2", "--json", status=1))["finding"]
    assert (finding["module"], finding["location"]) == place
    assert finding["message"].endswith("makes a NaN from finite operands")
    Path("minilm.pt2").unlink()


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mask", torch.full((4, 4), -torch.inf).triu(1))

    def forward(self, x, scale, drop):
        safe = torch.where(x > 0, x.log(), 0)
        scores = (safe * scale).exp()
        scores = (scores + self.mask).masked_fill(drop, -torch.inf)
        return scores.softmax(-1).argmax(-1), x.masked_fill(drop, -torch.inf)


def test_masks_neither_fail_a_model_nor_hide_a_cause():
    x, one, drop = random(4, 4), torch.tensor(1.0), torch.arange(4) == 2
    program = export(Masked(), x, one, drop)
    healthy = wootz.check(program)
    assert healthy
    assert "log (aten.log.default) makes a NaN from finite operands, but it reaches no result" in str(healthy)

    overflow = wootz.check(program, (x.abs() + 2, one * 1000, drop))
    assert overflow.finding.location == line_of(Masked, "exp()") and "makes +inf from finite" in str(overflow)
    all_masked = wootz.check(program, (x, one, torch.arange(4) == 0))
    assert all_masked.finding.location == line_of(Masked, "softmax") and "from the -inf of" in str(all_masked)
    given = wootz.check(program, (x, one * torch.nan, drop))
    assert given.finding.location == line_of(Masked, "exp()") and "from the input 'scale'" in str(given)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.act = nn.ReLU(inplace=True)
        self.register_buffer("cache", torch.ones(3, 8))

    def forward(self, x, times):
        self.cache[1].add_(x.sum(0))
        first, second = (x * times).split(4, -1)
        joined = torch.empty(2, 8)
        joined[:, :4], joined[:, 4:] = second, first
        with torch.no_grad():
            x.mul_(self.cache[1])
        return self.act(joined - 1).add_(5), None, nn.functional.layer_norm(x, (8,)).sum(-1)


@both_forms
def test_state_and_in_place_operations_pass_and_are_left_alone(decomposed):
    model, x = Stateful(), random(2, 8)
    before = x.clone()
    result = wootz.check(export(model, x, 3, decomposed=decomposed), (x, 3))
    assert result, result
    assert_close((x, model.cache), (before, torch.ones(3, 8)))
    act = result.fetch("act")  # As it was before the add_ that follows.
    assert_close((act.ours, act.pytorch), ((3 * x.roll(4, -1) - 1).relu(),) * 2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bit_floats_get_a_looser_tolerance(dtype):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.LayerNorm(64), nn.Softmax(-1)).to(dtype)
    result = wootz.check({"only": model}, {"only": (random(8, 64, dtype=dtype),)})
    assert result, result


def test_fills_and_views_may_have_sizes_that_the_data_gives():
    def function(x):
        doubled, kept = x * 2, x[x > 0]
        return torch.cat([torch.full_like(kept, 3), kept, doubled[: kept.shape[0]]])

    assert wootz.check(export(function, torch.tensor([1.0, -2, 3, -4])))


class Waves(nn.Module):
    def forward(self, x):
        y = (x * 2).sin()
        return (y.flip(0) + y.tanh()).cumsum(0).flip(1).exp()


def test_a_wrong_import_is_told_from_a_wrong_pass():
    class OtherTanh(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            return result * 1.01 if function is torch.ops.aten.tanh.default else result

    program = export(Waves(), random(5, 3))
    with OtherTanh():
        finding = wootz.check(program).finding
        assert wootz.check(program, tolerance=0.02)
    assert (finding.kind, finding.pass_name) == ("import", None)
    assert finding.error == pytest.approx(0.01, rel=1e-3)
    assert line_of(Waves, "tanh") == finding.location


def test_a_wrong_kernel_is_blamed_on_code_generation(tmp_path, monkeypatch):
    compiler = tmp_path / "g++"
    compiler.write_text("#!/bin/sh\nsed -i 's/= sin(/= (/' ./*.cpp\nexec g++ \"$@\"\n")
    compiler.chmod(0o755)
    healthy = dict(os.environ)
    monkeypatch.setenv("WOOTZ_CXX", str(compiler))
    monkeypatch.setenv("WOOTZ_CACHE_DIR", str(tmp_path / "cache"))

    result = wootz.check(export(Waves(), random(5, 3)), reproducer=tmp_path / "part")
    finding = result.finding
    assert (finding.kind, finding.pass_name, finding.location) == ("kernel", None, line_of(Waves, "sin"))
    assert "sin" in finding.kernel and len(finding.index) == 2
    assert_close(result.fetch(finding.id).ours, random(5, 3) * 2)
    assert rerun(tmp_path / "part", status=1)["kind"] == "kernel"
    assert rerun(tmp_path / "part", status=0, env=healthy) is None


def test_bad_input_is_refused(images, tmp_path):
    model = DIGITS / "model.pt2"
    wootz.compile(model, target="native").save(tmp_path / "model.wootz")
    assert "give the .pt2 or ONNX file" in command(tmp_path / "model.wootz", status=1)
    assert "needs a new or empty folder" in command(model, "--reproducer", tmp_path, status=1)
    assert "--tolerance" in command(model, "--tolerance", "-1", status=2)
    assert "winograd" in command(model, "--skip-passes", "winogard", status=2)
    subprocess.run([COMMAND, "opt", model, "-o", tmp_path / "model.wir"], check=True)
    for arguments, options, message in [
        ((tmp_path / "model.wir",), {}, "is IR text, which holds no PyTorch graph"),
        ((tmp_path / "model.wootz",), {}, r"give the \.pt2 or ONNX file"),
        ((model, (images[:, 0],)), {}, "input 'images' must"),
        ((model, (images.double(),)), {}, "input 'images' must be a float32"),
        ((model,), {"tolerance": float("nan")}, "from 0 to 1"),
        ((model,), {"entry": "decode"}, "no entry point 'decode'"),
    ]:
        with pytest.raises(wootz.Error, match=message):
            wootz.check(*arguments, **options)


def test_made_up_inputs_have_a_negative_element_however_small(tmp_path):
    torch.export.save(export(torch.log, random(2)), tmp_path / "log.pt2")
    assert "NaN" in command(tmp_path / "log.pt2", status=1)


def test_a_single_value_is_counted_grammatically(tmp_path):
    torch.export.save(export(torch.neg, random(2)), tmp_path / "neg.pt2")
    assert "the values that it stores, 1 of 1, agree" in command(tmp_path / "neg.pt2", status=0)
