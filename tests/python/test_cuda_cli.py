"""The wootz command with --device, through the stand-in for CUDA. Expected values come from NumPy."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import wootz as package

BUILD = Path(package.__file__).parents[2]
STANDIN = BUILD / "tests/cuda/standin"
SIZE = 1024
BYTES = 4 * SIZE
X, FIRST, SECOND = np.random.default_rng(0).integers(1, 9, (3, SIZE)).astype(np.float32)
EXPECTED = ((X * FIRST)[::-1] + SECOND) * 3

# Reading backwards keeps the two layers from fusing.
MODEL = f"""wootz-ir 1
graph "forward" {{
  %x = input "x" : float32[{SIZE}]
  %first = constant "first" data {FIRST.tolist()} : float32[{SIZE}]
  %second = constant "second" data {SECOND.tolist()} : float32[{SIZE}]
  %scaled = mul %x, %first : float32[{SIZE}] from #0
  %flipped = view %scaled strides [-1] offset {SIZE - 1} : float32[{SIZE}] from #1
  %shifted = add %flipped, %second : float32[{SIZE}] from #1
  %three = fill 3 : float32[{SIZE}] from #1
  %tripled = mul %shifted, %three : float32[{SIZE}] from #1
  output "y" = %tripled
  values {{
    #0 = %scaled
    #1 = %tripled
  }}
}}
sources {{
  #0 = "scale" target "scale" module "layers.0"
  #1 = "shift" target "shift" module "layers.1"
}}
"""
ONE_LAYER = ("--device", "cuda", "--gpu-layers", 1)
SPLIT_NOTICE = "wootz: the CPU runs 1 of 2 steps; 'wootz inspect' with the same device options says why\n"


def wootz(*arguments, status=0, **environment):
    result = subprocess.run(
        [BUILD / "bin/wootz", *map(str, arguments)],
        env=os.environ | {"LD_LIBRARY_PATH": str(STANDIN)} | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def as_json(*arguments, **options):
    return json.loads(wootz(*arguments, "--json", **options).stdout)


def run(model, *options, **environment):
    """Gives what it says on stderr, and how many kernels the GPU ran."""
    for stale in ("out/y.npy", "counts.json"):
        Path(stale).unlink(missing_ok=True)
    said = wootz(
        "run", model, "-i", "x.npy", "-o", "out", *options, STANDIN_COUNTS="counts.json", **environment
    )
    np.testing.assert_array_equal(np.load("out/y.npy"), EXPECTED)
    counts = Path("counts.json")
    return said.stderr, json.loads(counts.read_text())["kernels_run"] if counts.exists() else 0


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("cuda"))
        Path("model.wir").write_text(MODEL)
        np.save("x.npy", X)
        # The loader gives up at a file that is no library, so these hide the machine's own.
        for name, broken in (("no-driver", "libcuda.so.1"), ("no-nvrtc", "libnvrtc.so.13")):
            Path(name).mkdir()
            Path(name, broken).touch()
        Path("no-nvrtc/libcuda.so.1").symlink_to(STANDIN / "libcuda.so.1")
        Path("no-nvrtc/libnvrtc.so.12").symlink_to(STANDIN / "libcuda.so.1")
        wootz("compile", "model.wir", "-o", "cpu.wootz", "--target", "native")
        wootz("compile", "model.wir", "-o", "sm_90.wootz", "--target", "native,cuda:sm_90")
        yield


@pytest.mark.parametrize("model", ["model.wir", "sm_90.wootz"])
def test_runs_where_it_is_told_and_says_what_is_left_on_the_cpu(model):
    assert run(model) == ("", 0)
    assert run(model, "--device", "cuda") == ("", 2)
    assert run(model, "--device", "auto", "--tf32", "--dependent-launch") == ("", 2)
    assert run(model, "--device", "cuda:1", STANDIN_DEVICES="2") == ("", 2)
    assert run(model, *ONE_LAYER) == (SPLIT_NOTICE, 1)


@pytest.mark.parametrize(
    ("model", "options", "environment", "message"),
    [
        ("model.wir", (), {"LD_LIBRARY_PATH": "no-driver"}, "driver .* not found; install it"),
        ("sm_90.wootz", (), {"LD_LIBRARY_PATH": "no-driver"}, "driver .* not found; install it"),
        ("model.wir", (), {"LD_LIBRARY_PATH": "no-nvrtc"}, "NVRTC.* too old.*; upgrade it"),
        ("sm_90.wootz", (), {"STANDIN_DEVICES": "0"}, "sees no GPU; check nvidia-smi"),
        ("sm_90.wootz", (), {"STANDIN_DRIVER_VERSION": "11080"}, "too old: it runs CUDA 11.8.*; upgrade"),
        (
            "sm_90.wootz",
            (),
            {"STANDIN_DRIVER_VERSION": "12040"},
            "too old: .* compiled with CUDA 13.*; upgrade",
        ),
        ("model.wir", (), {"STANDIN_CHIP": "75"}, "sm_75 is too old.*; use the device 'cpu'"),
        ("sm_90.wootz", (), {"STANDIN_CHIP": "86"}, "has code for sm_90.*; compile .* cuda:sm_86"),
        ("cpu.wootz", (), {}, "no code for a GPU; compile .* cuda:sm_90"),
        (
            "sm_90.wootz",
            ("--gpu-memory", "1K"),
            {},
            "too little GPU memory: 1024 bytes.*; raise --gpu-memory",
        ),
        ("sm_90.wootz", (), {"STANDIN_MEMORY_BYTES": "2000"}, "too little GPU memory.*; free some"),
    ],
)
def test_each_obstacle_is_an_error_for_cuda_and_a_notice_for_auto(model, options, environment, message):
    command = ("run", model, "-i", "x.npy", "-o", "never", "--device", "cuda", *options)
    error = wootz(*command, status=1, **environment).stderr
    assert re.fullmatch(f"wootz: error: .*{message}.*\n", error) and not Path("never").exists()
    notice = error.replace("error", "running on the CPU", 1)
    assert run(model, "--device", "auto", *options, **environment) == (notice, 0)


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("bench model.wir --device gpu", 2, "the devices are cpu, cuda"),
        ("bench model.wir --device cuda --gpu-memory lots", 2, "as in 512M or 20GiB"),
        ("bench model.wir --tf32", 2, "add --device cuda"),
        ("bench model.wir --device cuda:1", 1, "there is no GPU cuda:1"),
        ("compile model.wir -o never --target cuda:90", 2, "as in cuda:sm_90"),
        ("compile model.wir -o never --target cuda:sm_70", 2, "sm_70 is too old"),
        ("compile model.wir -o never --target cuda:sm_91", 1, "does not know sm_91"),
        ("compile model.wir -o never --target cuda --emit cpp", 1, "runs on CPUs only"),
        ("inspect cpu.wootz --gpu-memory 1G", 1, "compile it again with the target cuda"),
    ],
)
def test_refuses(command, status, message):
    assert message in wootz(*command.split(), status=status).stderr
    assert not Path("never").exists()


def test_of_two_nvrtcs_the_drivers_release_decides(tmp_path):
    (tmp_path / "libnvrtc.so.12").symlink_to(STANDIN / "libcublasLt.so.13")  # Its use shows as an error.
    both = {"LD_LIBRARY_PATH": f"{STANDIN}:{tmp_path}"}
    assert run("model.wir", "--device", "cuda", **both) == ("", 2)
    said, _ = run("model.wir", "--device", "auto", STANDIN_DRIVER_VERSION="12040", **both)
    assert "libnvrtc.so.12" in said


def test_a_package_for_cuda_serves_every_chip_and_the_cpu():
    wootz("compile", "model.wir", "-o", "any.wootz", "--device", "cuda", "--strip", STANDIN_DEVICES="0")
    described = as_json("inspect", "any.wootz")
    targets = [(code["name"], code["ptx"]) for code in described["cuda_targets"]]
    assert targets == [("cuda:sm_80", False), ("cuda:sm_90", False), ("cuda:sm_90", True)]
    assert any(target["runs_here"] for target in described["targets"]) and described["placement"] is None
    assert "PTX for later chips" in wootz("inspect", "any.wootz").stdout
    for chip in ("86", "100"):
        assert run("any.wootz", "--device", "cuda", STANDIN_CHIP=chip) == ("", 2)
    assert b"layers" in Path("sm_90.wootz").read_bytes() and b"layers" not in Path("any.wootz").read_bytes()


def test_compile_for_auto_takes_this_gpu_or_says_that_it_has_none():
    command = ("compile", "model.wir", "-o", "auto.wootz", "--target", "native", "--device", "auto")
    assert wootz(*command).stderr == ""
    assert Path("auto.wootz").read_bytes() == Path("sm_90.wootz").read_bytes()
    assert "sees no GPU" in wootz(*command, STANDIN_DEVICES="0").stderr
    assert Path("auto.wootz").read_bytes() == Path("cpu.wootz").read_bytes()


def test_inspect_shows_splits_copies_and_reasons():
    placement = as_json("inspect", "sm_90.wootz", *ONE_LAYER)["placement"]
    assert (placement["device"], placement["weight_bytes"]) == ("cuda:0", BYTES)
    (entry,) = placement["entries"]
    on_cpu, on_gpu = entry["splits"]
    (why,) = on_cpu["reasons"]
    assert why["operation"] == "scale in layers.0" and "layers that the GPU was given" in why["reason"]
    assert (on_cpu["device"], on_cpu["copies_before"], on_gpu["device"]) == ("cpu", [], "cuda")
    assert on_gpu["copies_before"] == [{"value": "result of step 0", "to": "cuda", "bytes": BYTES}]
    assert entry["copies_after"] == [{"value": "output y", "to": "cpu", "bytes": BYTES}]
    assert wootz("inspect", "sm_90.wootz", *ONE_LAYER).stdout.endswith(
        "splits of forward\n"
        "  cpu     step 0\n"
        "          step 0 (scale in layers.0)\n"
        f"            since {why['reason']}\n"
        "  copy    to cuda: result of step 0 (4.1 kB)\n"
        "  cuda    step 1\n"
        "  copy    to cpu: output y (4.1 kB)\n"
    )


@pytest.mark.parametrize("model", ["model.wir", "sm_90.wootz"])
def test_inspect_plans_for_a_budget_without_a_gpu_as_a_run_would(model):
    def planned(budget):
        return as_json("inspect", model, "--gpu-memory", budget, LD_LIBRARY_PATH="no-driver")["placement"]

    working = planned("1GiB")["working_bytes"]
    for weights, devices in enumerate((["cpu"], ["cpu", "cuda"], ["cuda"])):
        (entry,) = planned(working + weights * BYTES)["entries"]
        assert [split["device"] for split in entry["splits"]] == devices
    assert run(model, "--device", "cuda", "--gpu-memory", working + BYTES) == (SPLIT_NOTICE, 1)


def test_profile_and_bench_show_devices_and_copies():
    command = ("sm_90.wootz", *ONE_LAYER, "--runs", 2)
    profile = as_json("profile", *command, "--trace", "trace.json")
    assert [step["device"] for step in profile["steps"]] == ["cpu", "cuda"]
    assert profile["cuda_ms"] == profile["steps"][1]["ms"] > 0
    for result in (profile, as_json("bench", *command)):
        copies = [(copy["to"], copy["before_step"], copy["bytes"]) for copy in result["copies"]]
        assert (result["device"], copies) == ("cuda:0", [("cuda", 1, BYTES), ("cpu", 2, BYTES)])
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    names = [event["name"].split(":")[0] for event in events if event["cat"] in ("step", "copy")]
    assert names == ["cpu", "copy to cuda", "cuda", "copy to cpu"]
    text = wootz("profile", *command).stdout
    for part in (
        "cuda     1 of 2 steps",
        "copies   2, of 8.2 kB",
        "  cuda: k1_",
        "  to cpu: output y (4.1 kB)",
    ):
        assert part in text


def test_report_has_the_cuda_kernels():
    wootz("report", "model.wir", *ONE_LAYER, "--runs", 1, "-o", "page.html")
    page = Path("page.html").read_text()
    assert '"cuda: k1_' in page and '"cpu: k0_' in page and "__global__" in page


def test_check_finds_a_fault_in_a_cuda_kernel(tmp_path):
    verdict = as_json("check", "model.wir", *ONE_LAYER)
    assert verdict["finding"] is None
    faulty = {"STANDIN_REPLACE": "splat(3.0F)=>splat(4.0F)", "WOOTZ_CACHE_DIR": str(tmp_path / "cache")}
    command = ("check", "model.wir", "--device", "cuda", "--reproducer", tmp_path / "small")
    finding = as_json(*command, status=1, **faulty)["finding"]
    assert (finding["kind"], finding["name"], finding["device"]) == ("kernel", "shift", "cuda")
    assert finding["kernel"].endswith("in_layers_1")
    assert "--device cuda:0" in (tmp_path / "small/rerun.sh").read_text()


def test_keeps_the_cuda_source_and_its_options():
    options = ("--target", "native,cuda:sm_90", "--keep-intermediate", "pipeline", "--dump-dir", "dumps")
    wootz("compile", "model.wir", "-o", "kept.wootz", *options)
    (kept,) = Path("dumps").glob("*/*-cuda-kernels")
    source = "".join(unit.read_text() for unit in kept.glob("*.cu"))
    assert source.count("__global__") >= 2
    headers = re.findall(r'#include "(.*)"', source)
    assert headers and all((kept / header).is_file() for header in headers)
    assert "--gpu-architecture=sm_90" in (kept / "nvrtc-options.txt").read_text().split()
