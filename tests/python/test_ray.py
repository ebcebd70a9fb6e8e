"""wootz.ray: a dataset on two nodes with a worker killed, and the parts that need no cluster."""

import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import ray
import ray_cluster
import talker
import tiny_encoders
import torch
from ray_cluster import eventually

import wootz
import wootz.ray
from wootz.ray import _stages, _tensor_model
from wootz.ray._node_copy import NodeCopy
from wootz.ray._package import Package, existing_package

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")


def test_a_killed_worker_loses_no_row_and_repeats_none(tmp_path):
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Embedding(330_000, 64), torch.nn.Linear(64, 8)).eval()
    package, gate = tmp_path / "net.wootz", tmp_path / "gate"
    shapes = ({0: torch.export.Dim.DYNAMIC},)
    wootz.compile(net, (torch.arange(4),), dynamic_shapes=shapes, target="native").save(package)
    assert package.stat().st_size > ray_cluster.STORE_BYTES
    ids = np.random.default_rng(0).permutation(330_000)[:2400]

    def wait_midway(rows):
        """Ray runs this in the model's workers. Each block but the first three stops half done."""
        if rows["row"][0] >= 600 and rows["row"][0] % 200 == 100:
            (tmp_path / f"waiting-{os.getpid()}").touch()
            ray_cluster.eventually(gate.exists)
        return rows

    with ray_cluster.two_nodes(1, 2) as nodes, ThreadPoolExecutor(1) as driver:
        blocks = [pa.table({"row": rows, "input": ids[rows]}) for rows in np.split(np.arange(2400), 12)]
        dataset = ray.data.from_arrow(blocks).map_batches(wait_midway, batch_size=50, num_cpus=1)
        dataset = wootz.ray.predict(
            dataset, package, batch_size=50, compute=ray.data.ActorPoolStrategy(size=3)
        )
        job = driver.submit(dataset.take_all)
        try:
            eventually(lambda: job.done() or len(list(tmp_path.glob("waiting-*"))) == 3)
            assert not job.done(), job.result()
            inodes = []
            for node, workers in zip(nodes, (1, 2), strict=True):
                (copy,) = node.copies()
                inodes.append(copy.stat().st_ino)
                assert list(node.mappers().values()) == [{inodes[-1]}] * workers
                assert (copy.parent.stat().st_mode & 0o777, copy.stat().st_mode & 0o777) == (0o700, 0o400)
            assert ray_cluster.open_addresses() == set()

            package.unlink()  # So a second transfer would fail.
            victim = next(iter(nodes[1].mappers()))
            assert (tmp_path / f"waiting-{victim.pid}").exists()
            victim.kill()
            eventually(lambda: job.done() or len(nodes[1].mappers().keys() - {victim}) == 2)
            assert list(nodes[1].mappers().values()) == [{inodes[1]}] * 2
        finally:
            gate.touch()

        rows = sorted(job.result(), key=lambda row: row["row"])
        assert [(row["row"], row["input"]) for row in rows] == list(enumerate(ids))
        expected = net(torch.from_numpy(ids)).detach().numpy()
        np.testing.assert_allclose(np.stack([row["output"] for row in rows]), expected, rtol=1e-4, atol=1e-5)
        eventually(lambda: not any(node.copies() for node in nodes))


def test_only_wootz_ray_needs_ray():
    program = "import sys; sys.modules['ray'] = None; import wootz; print('imported'); import wootz.ray"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "imported\n"
    assert "pip install 'wootz[ray]'" in done.stderr


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    class Net(torch.nn.Module):
        def forward(self, x):
            return {"twice": 2 * x, "total": x.sum(0)}

    path = tmp_path_factory.mktemp("ray") / "small.wootz"
    shapes = ({0: torch.export.Dim.DYNAMIC},)
    wootz.compile(Net(), (torch.ones(3, 3),), dynamic_shapes=shapes, target="native").save(path)
    return path


@pytest.fixture
def store(tmp_path, monkeypatch):
    """This process's folder of copies. Pieces come straight from the file, and each transfer is counted."""

    def pieces(package):
        store.transfers.append(package.path)
        yield np.fromfile(package.path, np.uint8)

    store = SimpleNamespace(folder=tmp_path / f"wootz-ray-{os.geteuid()}", transfers=[])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(Package, "pieces", pieces)
    return store


def test_workers_that_start_together_fetch_once_and_the_last_cleans_up(small, store):
    together = threading.Barrier(8)

    def start(_):
        together.wait()
        return NodeCopy(existing_package(small))

    with ThreadPoolExecutor(8) as pool:
        copies = list(pool.map(start, range(8)))
    assert store.transfers == [small]
    for copy in copies:
        assert [path.read_bytes() for path in store.folder.iterdir()] == [small.read_bytes()]
        copy.release()
    assert list(store.folder.iterdir()) == []


def test_what_killed_workers_left_is_used_again_or_removed(small, store):
    package = existing_package(small)
    store.folder.mkdir(mode=0o700)
    for name in "other.wootz", f"{package.checksum}.partial":
        (store.folder / name).write_bytes(b"left")
    copy = NodeCopy(package)
    assert list(store.folder.iterdir()) == [copy.path]
    copy.release.detach()[2][0].close()  # As the system does for a killed process.
    again = NodeCopy(package)
    assert (again.path, store.transfers) == (copy.path, [small])


def test_a_damaged_copy_is_never_published(small, store, tmp_path):
    damaged = bytearray(small.read_bytes())
    damaged[-100] ^= 1
    (tmp_path / "damaged.wootz").write_bytes(damaged)
    with pytest.raises(wootz.Error, match=r"copy of '.*damaged\.wootz' fails its check: .*damaged"):
        NodeCopy(existing_package(tmp_path / "damaged.wootz"))
    assert list(store.folder.iterdir()) == []


@pytest.mark.parametrize("kind", ["open", "link"])
def test_a_folder_that_others_could_fill_is_refused(small, store, tmp_path, kind):
    if kind == "link":
        store.folder.symlink_to(tempfile.mkdtemp())
    else:
        store.folder.mkdir()
        store.folder.chmod(0o777)
    with pytest.raises(wootz.Error, match="only this user"):
        NodeCopy(existing_package(small))
    assert store.transfers == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "first axis of output 'total'"),
        ({"outputs": {"thrice": "y"}}, r"no output 'thrice'; it has \['twice', 'total'\]"),
        ({"inputs": {"y": "x"}}, r"no input 'y'; it has \['x'\]"),
        ({"entry": "encode"}, r"no entry point 'encode'; it has \['forward'\]"),
        ({"load_options": {"device": "tpu"}}, "tpu"),
    ],
)
def test_mistakes_are_found_before_any_worker_starts(small, options, message):
    with pytest.raises(wootz.Error, match=message):
        wootz.ray.predict(None, small, **options)


@pytest.fixture
def here(store, monkeypatch):
    """Stands for a dataset. What is planned on it gives the worker's stage, made in this process."""
    for module in _stages, _tensor_model:
        monkeypatch.setattr(module, "thread_count", lambda: 1)
        monkeypatch.setattr(module, "set_threads", lambda count: None)
    return SimpleNamespace(map_batches=lambda stage, fn_constructor_args, **_: stage(*fn_constructor_args))


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.int64()), pa.list_(pa.float64(), 3)]
)
def test_a_null_in_a_list_fails_only_its_row(small, here, kind):
    stage = wootz.ray.predict(here, small, outputs={"twice": "y"}, error_column="error")
    table = pa.table({"x": pa.array([[1, 2, 3], [4, None, 6], [7, 8, 9]], kind)})
    rows = [row for part in stage(table) for row in part.to_pylist()]
    assert [row["error"] for row in rows] == [None, "the column 'x' has a list with a null in it", None]
    np.testing.assert_array_equal([row["y"] for row in rows], [[2, 4, 6], [np.nan] * 3, [14, 16, 18]])


@pytest.mark.exhaustive
def test_what_would_fail_in_every_row_ends_the_job(here, tmp_path_factory):
    embedder, reranker = (
        tiny_encoders.Encoder(name, tmp_path_factory.mktemp(name)).folder
        for name in ("bert", "bert-reranker")
    )
    for function, model, options, message in [
        (wootz.ray.generate, reranker, {}, "reranker"),
        (wootz.ray.generate, talker.package(), {"regex": "("}, "regular expression"),
        (wootz.ray.embed, talker.package(), {}, "generates"),
        (wootz.ray.embed, embedder, {"prompt_name": "none"}, "'none'"),
        (wootz.ray.embed, embedder, {"dimensions": 9999}, "cannot be cut"),
    ]:
        with pytest.raises(wootz.Error, match=message):
            function(here, model, options=options, error_column="error")

    table = pa.table({"prompt": [[{"role": "user", "content": "Hi"}]], "text": tiny_encoders.TEXTS[:1]})
    options = {"max_tokens": 6, "temperature": 0, "thinking": False}
    (replied,) = wootz.ray.generate(here, talker.package(), options=options)(table)
    assert replied["reply"][0]["text"].as_py() == talker.reply(6, ("user", "Hi"))
    (embedded,) = wootz.ray.embed(here, embedder, options={"dimensions": 5})(table)
    assert len(embedded.to_pylist()[0]["embedding"]) == 5


def test_replicas_need_a_package_that_outlasts_the_driver():
    export = Path(__file__).parents[2] / "examples/digits/model.pt2"
    for build in wootz.ray.model_app, wootz.ray.openai_app:
        with pytest.raises(wootz.Error, match=r"no package '.*model\.pt2'.*wootz compile"):
            build(export)
