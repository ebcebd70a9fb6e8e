"""Models and jitted functions in pickles and other processes. Children import this, so it avoids torch."""

import copy
import multiprocessing
import os
import pickle
import threading
from contextlib import contextmanager

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import wootz

SIZE = 1 << 20  # Enough for the worker threads, and for a fork to land inside a call.
PATIENCE_SECONDS = 120  # Only a deadlock gets there.
WEIGHTS = np.arange(SIZE, dtype=np.float32)
ONE = np.ones(1, np.float32)


@wootz.jit
def scaled(x):
    return x * WEIGHTS


def doubled(x):
    return x + x


class Shifter:
    by = 3

    @wootz.jit
    def shift(self, x):
        return x + self.by


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    scaled.save(folder / "scale.wootz", ONE)
    return folder


@pytest.fixture(scope="module")
def compiled_counter():
    import torch

    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.full((SIZE,), 5.0))
            self.register_buffer("calls", torch.zeros(1, dtype=torch.bfloat16))

        def forward(self, x):
            self.calls.add_(1)
            return self.total.add_(x)[:1].clone()

    return wootz.compile(
        {"forward": Counter(), "again": Counter()}, dict.fromkeys(["forward", "again"], torch.ones(1))
    )


@pytest.fixture
def counter(compiled_counter):
    compiled_counter.reset_state()
    return compiled_counter


def test_state_is_read_written_and_reset(counter):
    counter(ONE)
    state = counter.read_state()
    counter(ONE)
    assert_array_equal(state["total"], np.full(SIZE, 6))
    assert state["calls"].dtype == ml_dtypes.bfloat16 and state["calls"] == 1
    counter.write_state({"total": WEIGHTS[::-1]})
    assert counter(ONE) == SIZE
    assert counter.read_state()["calls"] == 3
    counter.reset_state()
    assert counter(ONE) == 6


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"totals": WEIGHTS}, "no state 'totals'; it has .*total"),
        ({"total": ONE}, rf"'total' must be float32\[{SIZE}\], but is float32\[1\]"),
        ({"total": WEIGHTS.astype(np.int32)}, "but is int32"),
        ({"total": [1.0]}, "must be a tensor or array"),
    ],
)
def test_a_refused_write_changes_no_state(counter, wrong, message):
    with pytest.raises(wootz.Error, match=message):
        counter.write_state({"calls": np.ones(1, ml_dtypes.bfloat16)} | wrong)
    assert counter.read_state()["calls"] == 0


def test_a_pickle_holds_the_present_state_and_its_copy_goes_its_own_way(counter):
    fresh = pickle.dumps(counter)
    counter(ONE)
    used = pickle.dumps(counter)
    assert len(used) - len(fresh) >= WEIGHTS.nbytes, "initial state is not stored twice"
    twin, again = pickle.loads(pickle.dumps((counter, counter.entry("again"))))
    assert [twin(ONE), again(ONE), counter(ONE), pickle.loads(fresh)(ONE)] == [7, 8, 7, 6]
    assert copy.deepcopy(twin)(ONE) == 9
    twin.reset_state()
    assert twin(ONE) == 6


def test_a_loaded_package_is_copied_only_if_its_file_has_changed(packages, tmp_path, monkeypatch):
    path = tmp_path / "model.wootz"
    os.link(packages / "scale.wootz", path)
    monkeypatch.chdir(tmp_path)
    model = wootz.load("model.wootz")
    monkeypatch.chdir(packages)
    reference = pickle.dumps(model)
    assert len(reference) < 1000
    assert pickle.dumps(pickle.loads(reference)) == reference
    assert_array_equal(pickle.loads(reference)(ONE), WEIGHTS)

    path.unlink()
    with pytest.raises(wootz.Error, match=r"model\.wootz.*must stay where it was"):
        pickle.loads(reference)
    assert_array_equal(pickle.loads(pickle.dumps(model))(ONE), WEIGHTS)

    wootz.jit(lambda x: x * (WEIGHTS + 1)).save(path, ONE)  # Only the weights differ.
    with pytest.raises(wootz.Error, match="has been replaced"):
        pickle.loads(reference)
    assert_array_equal(pickle.loads(pickle.dumps(model))(ONE), WEIGHTS)


def test_jitted_functions_pickle():
    assert pickle.loads(pickle.dumps(scaled)) is scaled
    assert pickle.loads(pickle.dumps(wootz.jit(doubled)))(ONE) == 2
    assert pickle.loads(pickle.dumps(Shifter().shift))(ONE) == 4


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_runs_what_the_parent_has_called(method, packages, counter):
    model = wootz.load(packages / "scale.wootz")
    for function in (model, scaled, counter):
        function(ONE)
    with multiprocessing.get_context(method).Pool(2) as pool:
        for function in (model, scaled):
            results = pool.map_async(function, [ONE, 2 * ONE]).get(PATIENCE_SECONDS)
            assert_array_equal(results, [WEIGHTS, 2 * WEIGHTS])
        assert pool.apply_async(counter, [ONE]).get(PATIENCE_SECONDS) == 7
    assert counter(ONE) == 7


@contextmanager
def called_all_the_while(*functions):
    done = threading.Event()

    def repeat(function):
        while not done.is_set():
            function()

    threads = [threading.Thread(target=repeat, args=[function]) for function in functions]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


@pytest.mark.filterwarnings("ignore:.*is multi-threaded:DeprecationWarning")
def test_a_fork_while_other_threads_are_in_calls(packages, counter):
    model = wootz.load(packages / "scale.wootz")

    def reload():
        wootz.trace_cache.clear()
        scaled(ONE)

    def child():
        total = counter.read_state()["total"]
        assert total.min() == total.max(), "the fork cut a call short"
        assert counter(ONE) == total[0] + 1
        assert_array_equal(model(ONE), WEIGHTS)
        assert_array_equal(scaled(ONE), WEIGHTS)

    scaled(ONE)
    with called_all_the_while(lambda: counter(ONE), lambda: model(ONE), reload):
        for _ in range(20):
            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            process.join(PATIENCE_SECONDS)
            process.kill()
            assert process.exitcode == 0
