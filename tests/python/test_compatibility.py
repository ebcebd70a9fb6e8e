"""What users stored and wrote with earlier releases: packages, IR text and C programs."""

import json
from pathlib import Path

import numpy as np
import pytest
import talker
import torch
from cuda_arrays import gpu_count
from emulation import aarch64, aarch64_prefix, execute, needs_x86_host, on_aarch64
from exports import COMMAND, assert_same
from tiny_llms import worst_error

import wootz

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/compatibility/2d765e6"
FORMS = [".wootz", "-first.wir", "-last.wir"]
INT8_ACTIVATIONS = 0.03  # The relative error that rounding them leaves in the logits.


def opened(name):
    return (wootz.load if name.endswith(".wootz") else wootz.compile)(STORED / name)


def recorded_calls(name):
    """The inputs and outputs of each call, in order."""
    calls = {}
    for key, array in np.load(STORED / f"{name}.npz").items():
        call, side, _ = key.split(".")
        calls.setdefault(call, {}).setdefault(side, []).append(torch.from_numpy(array))
    assert calls
    return [(tuple(call["input"]), tuple(call["output"])) for call in calls.values()]


def check_calls(model, name):
    for inputs, outputs in recorded_calls(name):
        assert_same(model(*inputs), outputs)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["net", "stream"])
def test_a_stored_model_gives_its_results(name, form):
    check_calls(opened(name + form), name)


@pytest.mark.parametrize("name", ["net", "stream"])
def test_a_stored_package_can_be_saved_again(name, tmp_path):
    opened(f"{name}.wootz").save(tmp_path / "again.wootz")
    check_calls(wootz.load(tmp_path / "again.wootz"), name)


@needs_x86_host
@pytest.mark.parametrize("name", ["net", "stream"])
def test_a_stored_package_gives_its_results_on_aarch64(name):
    inputs, outputs = zip(*recorded_calls(name), strict=True)
    assert_same(tuple(aarch64().run(STORED / f"{name}.wootz", inputs)), outputs)


def test_a_stored_package_for_a_gpu_also_runs_on_the_cpu():
    assert b"cuda:sm_80" in execute(COMMAND, "inspect", "--verify", STORED / "net-cuda.wootz")
    check_calls(opened("net-cuda.wootz"), "net")


@pytest.mark.parametrize("name", ["net-cuda.wootz", "net-first.wir", "llm-first.wir", "llm-last.wir"])
def test_a_stored_model_can_be_divided_between_devices(name):
    options = ("--json", "--gpu-memory", "1GiB", "--gpu-layers", 1)
    described = json.loads(execute(COMMAND, "inspect", STORED / name, *options))
    for entry in described["placement"]["entries"]:
        assert entry["splits"][-1]["device"] == "cuda"


@pytest.mark.gpu
@pytest.mark.skipif(gpu_count() == 0, reason="its machine code needs a real GPU")
def test_a_stored_package_runs_on_a_gpu():
    check_calls(wootz.load(STORED / "net-cuda.wootz", device="cuda"), "net")


@pytest.mark.parametrize("form", FORMS)
def test_a_stored_language_model_gives_its_logits(form):
    recorded = np.load(STORED / "llm.npz")
    tokens = recorded["tokens"]
    logits = opened(f"llm{form}").entry("score")(tokens, np.arange(len(tokens)))
    assert worst_error(logits, recorded["logits"]) < INT8_ACTIVATIONS


@pytest.mark.parametrize("command", ["generate", "chat"])
def test_a_stored_language_model_writes_its_text_whatever_keys_it_has(command):
    written = execute(COMMAND, command, STORED / "llm.wootz", "-p", "Hello", "-n", 8, "--temperature", 0)
    assert written.decode() == json.loads((STORED / "llm.json").read_text())[command]


def test_streams_of_a_stored_language_model_take_turns_and_keep_their_texts():
    llm = wootz.LLM(STORED / "llm.wootz")
    options = {"max_tokens": 8, "temperature": 0}
    streams = [llm.generate("Hello", **options), llm.chat([{"role": "user", "content": "Hello"}], **options)]
    for stream in streams:
        next(stream)
    expected = json.loads((STORED / "llm.json").read_text())
    assert [f"{stream.finish()}\n" for stream in streams] == [expected["generate"], expected["chat"]]
    assert [f"{reply}\n" for reply in llm.generate_many(["Hello"], n=2, **options)] == [
        expected["generate"]
    ] * 2


def test_a_program_built_with_the_old_header_of_language_models_runs_old_and_new_packages(tmp_path):
    libraries, program = COMMAND.parents[1] / "lib", tmp_path / "ask"
    linking = ["-L", libraries, f"-Wl,-rpath,{libraries}", "-lwootz_llm"]
    execute("cc", "-std=c11", "-I", STORED / "include", STORED / "ask.c", *linking, "-o", program)
    expected = json.loads((STORED / "llm.json").read_text())["chat"].removesuffix("\n")
    assert execute(program, STORED / "llm.wootz", "Hello").decode().startswith(expected)
    assert execute(program, talker.package(), "Hello").decode() == talker.reply(64, ("user", "Hello")) + "\n"


each_release = pytest.mark.parametrize(
    "source", sorted(ROOT.glob("tests/compatibility/*.c")), ids=lambda path: path.stem
)


def build(compiler, source, libraries, program):
    linking = ["-L", libraries, f"-Wl,-rpath,{libraries}", "-lwootz_runtime"]
    execute(compiler, "-std=c11", "-I", ROOT / "include", source, *linking, "-o", program)
    return program


@each_release
def test_an_old_program_runs_its_old_package(source, tmp_path):
    package = source.with_suffix(".wootz")
    execute(build("cc", source, COMMAND.parents[1] / "lib", tmp_path / "program"), package)
    execute(COMMAND, "inspect", "--verify", package)


@needs_x86_host
@each_release
def test_it_does_so_on_aarch64(source, tmp_path):
    program = build("aarch64-linux-gnu-gcc-12", source, aarch64_prefix() / "lib", tmp_path / "program")
    execute(*on_aarch64(program).command, source.with_suffix(".wootz"))
