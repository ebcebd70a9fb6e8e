"""keep_intermediate, `wootz opt`, and compiling from a kept stage."""

import re
import subprocess

import pytest
import torch
from exports import export, random
from test_cli import COMMAND
from test_cli import wootz as command

import wootz

PIPELINES = ["input.wir", "pipeline-clean.wir", "pipeline-prepare.wir", "pipeline-lower.wir"]
LAST = ["kernels", "remarks.txt", "times.txt"]


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = torch.nn.Linear(24, 40)
        self.norm = torch.nn.LayerNorm(40)
        self.gain = 3.5

    def forward(self, x):
        return self.norm(self.first(x)) * self.gain


@pytest.fixture(scope="module")
def net():
    torch.manual_seed(0)
    return Net().requires_grad_(False)


@pytest.fixture(scope="module")
def model_file(net, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "net.pt2"
    torch.export.save(export(net, random(5, 24)), path)
    return path


@pytest.fixture(scope="module")
def stages(model_file, tmp_path_factory):
    model = wootz.compile(model_file, keep_intermediate="pass", dump_dir=tmp_path_factory.mktemp("dumps"))
    return {path.stem[4:]: path for path in sorted(model.dump_folder.glob("*.wir"))}


def kept(folder):
    return [path.name[4:] for path in sorted(folder.glob("[0-9]*"))]


def pass_names(pipelines=("clean", "prepare", "lower")):
    rows = [line.split() for line in command("opt", "--list").splitlines()[1:]]
    return [name for pipeline, name, _ in rows if pipeline in pipelines]


def edited(path, old, new):
    text = path.read_text()
    assert old in text
    copy = path.with_name("edited.wir")
    copy.write_text(text.replace(old, new))
    return copy


@pytest.mark.parametrize("level", [False, 0, "none"])
@pytest.mark.filterwarnings("error:.*dump_dir")
def test_nothing_is_kept(model_file, tmp_path, level):
    assert wootz.compile(model_file, keep_intermediate=level, dump_dir=tmp_path).dump_folder is None
    assert not list(tmp_path.iterdir())


def test_a_folder_without_a_level_keeps_nothing_and_says_so(model_file, tmp_path):
    with pytest.warns(UserWarning, match="add keep_intermediate"):
        assert wootz.compile(model_file, keep_intermediate=None, dump_dir=tmp_path).dump_folder is None
    arguments = [COMMAND, "opt", model_file, "--dump-dir", tmp_path]
    assert b"add --keep-intermediate" in subprocess.run(arguments, capture_output=True, check=True).stderr
    assert not subprocess.run(
        [*arguments, "--keep-intermediate=none"], capture_output=True, check=True
    ).stderr
    assert not list(tmp_path.iterdir())


def test_each_compile_gets_a_folder_even_from_the_cache(model_file, tmp_path):
    levels = [True, 1, "pipeline"]
    folders = [wootz.compile(model_file, keep_intermediate=x, dump_dir=tmp_path).dump_folder for x in levels]
    assert folders == sorted(tmp_path.iterdir())
    assert [kept(folder) for folder in folders] == [PIPELINES + LAST] * 3


@pytest.mark.parametrize("level", [2, "pass"])
def test_passes_are_kept_in_order(model_file, tmp_path, level):
    names = kept(wootz.compile(model_file, keep_intermediate=level, dump_dir=tmp_path).dump_folder)
    assert [name for name in names if name not in PIPELINES + LAST] == [f"{x}.wir" for x in pass_names()]


def test_the_passes_for_a_gpu_are_run_kept_and_skipped_by_name(net, model_file, tmp_path):
    options = ("--skip-passes", "merge-matmuls", "--keep-intermediate", "pass", "--dump-dir", tmp_path)
    subprocess.run(
        [COMMAND, "opt", model_file, "--passes", "cuda", "-o", tmp_path / "lowered.wir", *options], check=True
    )
    (folder,) = tmp_path.glob("compile-*")
    names = [name for name in kept(folder) if name not in [*PIPELINES, *LAST, "pipeline-cuda.wir"]]
    assert names == [f"{x}.wir" for x in pass_names(("clean", "cuda")) if x != "merge-matmuls.cuda"]
    x = random(5, 24)
    torch.testing.assert_close(wootz.compile(tmp_path / "lowered.wir")(x), net(x))


def test_changed_keeps_only_passes_that_changed_something(model_file, tmp_path):
    names = kept(wootz.compile(model_file, keep_intermediate="changed", dump_dir=tmp_path).dump_folder)
    assert {"pack-weights.wir", "fuse.wir", *PIPELINES} <= set(names)
    assert not {"merge-matmuls.wir", "lower-concat.wir", "arrange-operands.2.wir"} & set(names)


@pytest.mark.parametrize("level", [3, -1, 1.0, "1", "all", "", b"pass", []])
def test_another_level_lists_the_right_ones(model_file, level):
    with pytest.raises(wootz.Error, match=r"'none'.*'pipeline'.*'pass'.*'changed'"):
        wootz.compile(model_file, keep_intermediate=level)


def test_the_command_keeps_the_same_and_its_commands_rebuild_the_kernels(model_file, tmp_path):
    arguments = ["compile", model_file, "-o", "net.wootz", "--target", "native", "--keep-intermediate"]
    assert "'changed'" in command(*arguments, "3", status=2, cwd=tmp_path)
    result = subprocess.run(
        [COMMAND, *arguments, "1"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    (folder,) = (tmp_path / "wootz-dumps").iterdir()
    assert folder.name in result.stderr and kept(folder) == PIPELINES + LAST

    (kernels,) = folder.glob("*-kernels")
    subprocess.run(["sh", kernels / "commands.sh"], check=True)
    library = kernels / (kernels / "commands.sh").read_text().split()[-1]
    assert library.read_bytes() in (tmp_path / "net.wootz").read_bytes()
    source = "".join(path.read_text() for path in kernels.glob("*.cpp"))
    assert re.search(
        r"// #\d+ aten.linear.default in 'first' at test_dumps.py:\d+\n.*void k0_matmul_in_first\(", source
    )


def test_a_compile_resumes_from_every_stage(net, stages):
    x = random(5, 24)
    for path in stages.values():
        torch.testing.assert_close(wootz.compile(path)(x), net(x))


@pytest.mark.parametrize("stage", ["input", "fuse"])
def test_an_edit_takes_effect(net, stages, stage):
    x = random(5, 24)
    torch.testing.assert_close(wootz.compile(edited(stages[stage], "fill 3.5", "fill 7"))(x), net(x) * 2)


def test_a_mistyped_stage_gets_its_place_and_the_nearest_name(stages):
    with pytest.raises(wootz.Error, match=r"edited.wir:\d+:7: .*did you mean 'simplify'"):
        wootz.compile(edited(stages["simplify"], '"simplify"', '"simplfy"'))


def test_an_edit_that_breaks_a_guarantee_is_refused(stages):
    with pytest.raises(wootz.Error, match=r"not dense.*arrange-operands"):
        wootz.compile(edited(stages["pack-weights"], "pack-weights", "arrange-operands.2"))


def test_opt_runs_passes_and_pipelines_as_a_compile_does(model_file, stages):
    assert command("opt", model_file) == stages["input"].read_text()
    assert (
        command("opt", stages["pack-weights"], "--passes", "prepare")
        == stages["pipeline-prepare"].read_text()
    )
    two = command("opt", stages["input"], "--passes", "remove-dead-code,merge-views")
    assert two == stages["merge-views"].read_text()
    assert command("opt", model_file, "--passes", "clean,all") == stages["fuse"].read_text()


def test_a_pass_out_of_turn_leaves_ir_that_still_compiles(net, stages, tmp_path):
    command("opt", stages["fuse"], "--passes", "choose-layout", "-o", tmp_path / "again.wir")
    x = random(5, 24)
    torch.testing.assert_close(wootz.compile(tmp_path / "again.wir")(x), net(x))


def test_passes_can_be_skipped_timed_and_explained(model_file, tmp_path):
    arguments = ["compile", model_file, "-o", tmp_path / "net.wootz", "--target", "native"]
    text = command(*arguments, "--skip-passes", "fold-constants", "--time-passes", "--explain")
    timed = re.findall(r"ms +\d+  (\S+)", text)
    assert [x for x in timed if x in pass_names()] == [x for x in pass_names() if "fold-constants" not in x]
    assert re.search(r"#\d+ linear .*test_dumps.py:\d+: its matmul is not fused .* whole rows \[fuse\]", text)
    assert "cannot be skipped" in command(*arguments, "--skip-passes", "fuse", status=2)


@pytest.mark.parametrize("option", ["--passes", "--skip-passes"])
def test_a_mistyped_pass_suggests_the_nearest(model_file, option):
    assert "did you mean 'fold-constants'" in command("opt", model_file, option, "fold_constant", status=2)


def test_a_failing_pass_leaves_its_input_and_says_how_to_rerun_it(tmp_path):
    program = export(lambda x: x + torch.arange(4)[torch.arange(3, 6)], random(3))
    with pytest.raises(wootz.Error, match=r"fold-constants failed.*aten.index.Tensor. at ") as failure:
        wootz.compile(program, keep_intermediate=False, dump_dir=tmp_path / "ann's dumps")
    rerun = str(failure.value).splitlines()[-1].replace("wootz", str(COMMAND), 1)
    again = subprocess.run(
        f"{rerun} --dump-dir .", shell=True, cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert again.returncode == 1 and str(failure.value).splitlines()[0] in again.stderr


def test_an_edited_access_is_checked_before_it_runs(tmp_path):
    program = export(lambda x: x[1:] * 2, random(6), dynamic=[{0: torch.export.Dim("n", min=3, max=99)}])
    folder = wootz.compile(program, keep_intermediate=True, dump_dir=tmp_path).dump_folder
    model = wootz.compile(edited(folder / "000-input.wir", "strides [1] offset 1", "strides [2]"))
    torch.testing.assert_close(model(torch.arange(3.0)), torch.tensor([0.0, 4.0]))
    with pytest.raises(wootz.Error, match="does not hold"):
        model(random(6))


@pytest.mark.parametrize(("old", "new"), [("kwargs", "words"), (":0}", ":7}"), ("result", 'result\\"')])
def test_an_edited_call_structure_is_refused(stages, old, new):
    with pytest.raises(wootz.Error, match="call structure"):
        wootz.compile(edited(stages["input"], old, new))
