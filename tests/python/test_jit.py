"""Jitted functions with threads, packages, dumps and the trace cache."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from jitted import Pair, floats, gate, raises
from torch.testing import assert_close

import wootz as wz


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_threads_have_their_own_traces():
    meeting = threading.Barrier(4)

    @wz.jit
    def f(x, scale):
        y = x * scale
        meeting.wait(60)  # All four are in the middle of a trace.
        return y + x

    def calls(scale):
        for size in [8, 100_000] * 10:
            x = np.full(size, scale, np.float32)
            assert (f(x, scale) == scale * scale + scale).all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(calls, range(4)))


def test_other_threads_run_during_a_compile(tmp_path, monkeypatch):
    compiler = tmp_path / "c++"
    compiler.write_text(
        f"#!/bin/sh\ncd '{tmp_path}'; touch asked\n"
        "for i in $(seq 2000); do [ -e answered ] && echo heard && break; sleep 0.01; done; exit 1\n"
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("WOOTZ_CXX", str(compiler))
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(wz.jit(lambda x: wz.mish(wz.cos(x))), floats(3))
        while not (tmp_path / "asked").exists() and not call.done():
            time.sleep(0.01)
        (tmp_path / "answered").touch()
        with raises("heard"):
            call.result()


def test_a_package_is_called_like_the_function(tmp_path):
    weight, total = floats(3), np.zeros(3, np.float32)

    class Model:
        @wz.jit
        def step(self, x, extras, scale=1.0, *, shift):
            nonlocal total
            total += x
            shift *= 2
            return {"y": Pair(x * weight * scale + shift, extras["a"][1] - total), "scale": scale}

    x, shift = floats(3), floats(3)
    start = shift.copy()
    Model().step.save(tmp_path / "step.wootz", x, {"a": [None, x]}, 3, shift=shift)
    assert not total.any() and (shift == start).all()

    loaded = wz.load(tmp_path / "step.wootz")
    first = loaded(x, {"a": [None, -x]}, 3, shift=shift)
    second = loaded(extras={"a": [None, -x]}, x=x, shift=shift)
    assert_close(first, {"y": Pair(x * weight * 3 + start * 2, -2 * x), "scale": 3})
    assert_close(second["y"].high, -3 * x)
    assert_close(shift, start * 4)
    with raises("scale was frozen as 3"):
        loaded(x, {"a": [None, x]}, 4, shift=shift)
    with raises("cannot record 'extras'", "object"):
        Model().step.save(tmp_path / "other.wootz", x, object(), shift=shift)
    assert [path.name for path in tmp_path.iterdir()] == ["step.wootz"]


def test_dumps_name_the_python_line(tmp_path):
    f = wz.jit(keep_intermediate=True, dump_dir=tmp_path)(gate.__wrapped__)
    assert f.dump_folder is None
    for _ in range(2):
        f(*[floats(256)] * 4)
    assert list(tmp_path.iterdir()) == [f.dump_folder]
    line = gate.__wrapped__.__code__.co_firstlineno + 3
    assert any(f"jitted.py:{line}" in path.read_text() for path in f.dump_folder.rglob("*.wir"))
    with raises("sometimes"):
        wz.jit(keep_intermediate="sometimes")


def test_the_cache_explains_evicts_and_clears():
    cache, capacity = wz.trace_cache, wz.trace_cache.stats().capacity
    cache.clear()
    for size in (256, 48):
        gate(*[floats(size)] * 4)
    miss = cache.recent_misses()[-1]
    assert "jitted.py" in miss.place and re.search("256.*48", miss.reason) and miss.compile_us > 0
    before = cache.stats()
    try:
        cache.set_capacity(1)
        assert (before.entries, cache.stats().entries, cache.stats().evictions) == (
            2,
            1,
            before.evictions + 1,
        )
    finally:
        cache.set_capacity(capacity)
    with raises("at least 1"):
        cache.set_capacity(0)
