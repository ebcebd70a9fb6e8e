"""What a package shares, checks and leaves out, and what a failing machine does to a compile."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from exports import COMMAND, both_forms, export


def wootz(*arguments, status=0, environment=None, **options):
    env = {**os.environ, **(environment or {})}
    result = subprocess.run(
        [COMMAND, *arguments], env=env, capture_output=True, text=True, timeout=300, **options
    )
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


def build(*arguments, **options):
    return wootz("compile", *arguments, "-o", "model.wootz", "--target", "native", **options)


def describe():
    return json.loads(wootz("inspect", "model.wootz", "--json", "--verify"))


def run(*inputs, status=0):
    for index, array in enumerate(inputs):
        np.save(f"{index}.npy", array)
    return wootz(
        "run", "model.wootz", "-o", "out", "-i", *(f"{i}.npy" for i in range(len(inputs))), status=status
    )


def save(name, source, *inputs, **options):
    torch.export.save(export(source, *inputs, **options), name)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Asserting(torch.nn.Module):
    def forward(self, x, n):
        torch._assert_async((x < 100).all(), "x is too large")
        torch._assert_async(x.sum() > 0, "x must add up to something")
        count = n.item()
        torch._check(count != 7)
        torch.sym_constrain_range(count, min=-5, max=50)
        return x * count


@both_forms
def test_assertions_report_message_value_and_line(decomposed):
    save("a.pt2", Asserting(), torch.ones(3), torch.tensor(2), decomposed=decomposed)
    wootz("opt", "a.pt2", "--passes", "all", "-o", "a.wir")
    build("a.wir")
    assert describe()["state"] == []
    run(np.float32([1, 2, 3]), np.int64(-4))
    assert np.load(next(Path("out").iterdir())).tolist() == [-4, -8, -12]
    for x, n, words in [
        (100, 1, "'x is too large'"),
        (-0.5, 1, "value -1.5"),
        (1, 7, "value 7"),
        (1, 51, "value 51"),
    ]:
        error = run(np.float32([x] * 3), np.int64(n), status=1)
        assert words in error
        assert n == 51 or "test_package.py:" in error  # PyTorch rewrites the checks of a range.


class Private(torch.nn.Module):
    def forward(self, x):
        torch._assert_async(x.sum() > 0, "a secret message")
        return x + 1


def test_stripping_keeps_the_checks():
    model = torch.nn.Sequential()
    model.add_module("secret_module", Private())
    save("a.pt2", model, torch.ones(3))
    words = (b"secret_module", b"secret message", b"test_package.py")
    build("a.pt2")
    assert all(word in Path("model.wootz").read_bytes() for word in words)
    build("a.pt2", "--strip")
    assert not any(word in Path("model.wootz").read_bytes() for word in words)
    assert "fails for the value -3 in #2 aten._assert_async" in run(np.float32([-1] * 3), status=1)


def test_equal_weights_are_stored_once_and_another_checkpoint_needs_no_compiler():
    counted = Path("cxx").resolve()
    counted.write_text(f'#!/bin/sh\necho >> "{counted}.runs"\nexec {shutil.which("c++")} "$@"\n')
    counted.chmod(0o700)
    runs = []
    for checkpoint in (torch.nn.Linear(64, 32), torch.nn.Linear(64, 32)):
        save("one.pt2", checkpoint, torch.ones(1, 64))
        save("many.pt2", checkpoint, torch.ones(5, 64))
        build(
            "one=one.pt2",
            "many=many.pt2",
            environment={"WOOTZ_CXX": str(counted), "WOOTZ_CACHE_DIR": str(Path.cwd())},
        )
        assert describe()["weight_bytes"] == 4 * (64 + 1) * 32
        runs.append(Path("cxx.runs").stat().st_size)
    assert runs[1] == runs[0] > 0


class Cache(torch.nn.Module):
    def __init__(self, name="cache", initial=0.0, length=4096):
        super().__init__()
        self.name = name
        self.register_buffer(name, torch.full((3, 2, 4, length, 16), initial))

    def forward(self, k, position):
        cache = getattr(self, self.name)
        cache[0].index_copy_(2, position, k)
        first = cache[0].sum()
        cache[1][:, :, position] = k + first
        second = cache[1].sum()
        cache[2].transpose(0, 1)[:, :, 5:6].copy_(k.transpose(0, 1) * second)
        return cache[2].sum()


STEP = (torch.ones(2, 4, 1, 16), torch.tensor([3]))


def test_a_cache_takes_no_room_and_is_never_copied():
    save("a.pt2", Cache(), *STEP)
    build("a.pt2")
    description = describe()
    assert description["state_bytes"] == Cache().cache.nbytes
    assert Path("model.wootz").stat().st_size < description["state_bytes"] / 50
    assert description["entries"][0]["most_memory"]["arena_bytes"] < 4096
    run(*STEP)
    torch.testing.assert_close(torch.from_numpy(np.load(next(Path("out").iterdir()))), Cache()(*STEP))


def test_state_is_shared_by_a_mapping():
    for name, module in {
        "a": Cache(),
        "b": Cache("kv"),
        "ones": Cache(initial=1.0),
        "short": Cache(length=8),
    }.items():
        save(f"{name}.pt2", module, *STEP)
    build("a=a.pt2", "b=b.pt2", "--state-name", "b:kv=cache")
    assert [state["name"] for state in describe()["state"]] == ["cache"]
    assert "initial value" in build("a=a.pt2", "b=ones.pt2", status=1)
    assert "8, 16]" in build("a=a.pt2", "b=short.pt2", status=1)
    assert "no buffer 'vk'" in build("a=a.pt2", "b=b.pt2", "--state-name", "b:vk=cache", status=1)
    assert "ENTRY:BUFFER=NAME" in build("a=a.pt2", "--state-name", "kv=cache", status=2)


def test_a_full_disk_or_no_memory_loses_nothing():
    save("a.pt2", torch.nn.Linear(1024, 1024), torch.ones(1, 1024))
    build("a.pt2")
    before = Path("model.wootz").read_bytes()

    def limited(kind, size):
        return build("a.pt2", status=1, preexec_fn=lambda: resource.setrlimit(kind, (size, size)))

    assert "cannot write" in limited(resource.RLIMIT_FSIZE, 1 << 20)
    assert "out of memory" in limited(resource.RLIMIT_DATA, 4 << 20)
    assert "WOOTZ_CACHE_DIR" in build("a.pt2", status=1, environment={"WOOTZ_CACHE_DIR": "a.pt2"})
    assert Path("model.wootz").read_bytes() == before
    assert sorted(os.listdir()) == ["a.pt2", "model.wootz"]


def test_two_processes_fill_one_cache_and_one_is_killed():
    save("a.pt2", lambda x: x * 3, torch.ones(3))
    environment = {"WOOTZ_CACHE_DIR": str(Path("cache").resolve())}
    command = [COMMAND, "compile", "a.pt2", "--target", "native", "-o"]
    victim, survivor = (
        subprocess.Popen([*command, name], env={**os.environ, **environment}, start_new_session=True)
        for name in ("victim.wootz", "survivor.wootz")
    )

    while len(list(Path("cache").glob("kernels/wootz-build-*/.lock"))) < 2 and victim.poll() is None:
        time.sleep(0.001)
    os.killpg(victim.pid, signal.SIGKILL)
    assert (victim.wait(), survivor.wait()) == (-signal.SIGKILL, 0)
    assert not Path("victim.wootz").exists()
    assert len(list(Path("cache").glob("kernels/wootz-build-*"))) == 1
    build("a.pt2", environment=environment)  # It finds everything in the cache.
    assert list(Path("cache").glob("kernels/wootz-build-*")) == []
    assert Path("model.wootz").read_bytes() == Path("survivor.wootz").read_bytes()
    run(np.float32([1, 2, 3]))
    assert np.load(next(Path("out").iterdir())).tolist() == [3, 6, 9]
