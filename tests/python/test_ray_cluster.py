"""The rest of wootz.ray, on one cluster of two nodes, beside PyTorch and `transformers`."""

import contextlib
import gc
import json
import logging
import re
import shutil
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pytest
import ray
import ray_cluster
import talker
import tiny_encoders
import torch
from ray_cluster import eventually
from servers import CHAT, COMPLETIONS, Server, error_of, events_of, posting, response_on

import wootz
import wootz.ray

pytestmark = [pytest.mark.exhaustive, pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")]

GUIDE = Path(__file__).parents[2] / "docs/guides/ray.md"
DYNAMIC = torch.export.Dim.DYNAMIC
GREEDY = {"max_tokens": 6, "temperature": 0}
CLOSE = {"rtol": 1e-4, "atol": 1e-5}


@pytest.fixture(scope="module")
def cluster():
    with ray_cluster.two_nodes(2, 2) as nodes:
        yield nodes


@pytest.fixture
def nodes(cluster):
    yield cluster
    assert ray_cluster.open_addresses() == set()
    gc.collect()


def mappers(nodes):
    return [process for node in nodes for process in node.mappers()]


def one_worker():
    return ray.data.ActorPoolStrategy(size=1)


def in_order(dataset):
    return sorted(dataset.take_all(), key=lambda row: row["row"])


def numbered(**columns):
    count = len(next(iter(columns.values())))
    return ray.data.from_arrow(pa.table({"row": range(count), **columns}))


class Proxy(Server):
    """Serve's, seen as a server of the other tests is."""

    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def started(cluster):
    from ray import serve

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve.start(proxy_location="HeadOnly", http_options={"host": "127.0.0.1", "port": port})
    yield Proxy(port)
    serve.shutdown()


@pytest.fixture
def proxy(started, nodes):
    from ray import serve

    yield started
    assert ray_cluster.open_addresses() == set()
    for name in serve.status().applications:
        serve.delete(name)
    eventually(lambda: not mappers(nodes))


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoders.Encoder("bert", tmp_path_factory.mktemp("encoder"))


class Tagger(torch.nn.Module):
    """It has state, writes to an input, and draws random numbers."""

    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(50, 4)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, ids, scale):
        self.calls += 1
        scale *= 2
        vectors = self.table(ids) * scale[:, None, None] + self.calls
        return {
            "vectors": vectors,
            "best": ids.amax(1),
            "noise": torch.rand(ids.shape[0], dtype=torch.float64),
        }


def test_ragged_rows_failures_state_and_a_fixed_batch(nodes):
    net = Tagger()
    example = torch.zeros(3, 5, dtype=torch.int32), torch.ones(3)
    model = wootz.compile(net, example, dynamic_shapes=({1: DYNAMIC}, None), target="native")
    model.write_state({"calls": np.float32(10)})
    ids = [[row, row + 1, 2][: 2 + row // 8 % 2] for row in range(20)]
    scales = [row / 4 for row in range(20)]
    failures = {
        4: "out of range",
        9: "'scale' is null",
        10: "int32, which cannot hold",
        19: "cannot hold 1e+300",
    }
    ids[4][0], scales[9], ids[10][0], scales[19] = 50, None, 2**32 + 1, 1e300
    kept = [None, 2**62 + 1] * 10
    dataset = numbered(tokens=ids, scale=scales, kept=kept)
    options = {"inputs": {"ids": "tokens"}, "batch_size": 7, "compute": one_worker()}

    rows = in_order(wootz.ray.predict(dataset, model, error_column="error", **options))
    assert [(row["row"], row["scale"], row["kept"]) for row in rows] == [
        *zip(range(20), scales, kept, strict=True)
    ]
    assert {row["row"] for row in rows if row["error"]} == failures.keys()
    for index, row in enumerate(rows):
        if index in failures:
            assert failures[index] in row["error"]
            assert (row["vectors"].shape, row["best"], np.isnan(row["noise"])) == ((0, 4), 0, True)
        else:
            expected = net.table(torch.tensor(ids[index])).detach() * 2 * scales[index] + 11
            np.testing.assert_allclose(row["vectors"], expected, **CLOSE)
            assert row["best"] == max(ids[index])
    assert len({row["noise"] for row in rows if not row["error"]}) == 16

    with pytest.raises(Exception, match=r"a row failed: .*out of range.*error_column"):
        wootz.ray.predict(dataset, model, **options).take_all()


def test_threads_bfloat16_and_wrong_columns(nodes):
    net = torch.nn.Linear(512, 512, bias=False).bfloat16()
    x = torch.randn(256, 512).bfloat16()
    model = wootz.compile(net, (x,), dynamic_shapes=({0: DYNAMIC},), target="native")
    dataset = ray.data.from_numpy(np.split(x.float().numpy(), 2))

    def count_threads(rows):
        """Ray runs this in the model's worker, so the second block sees the threads of the first."""
        names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
        return rows | {"threads": [1 + names.count("wootz-worker\n")] * len(rows["data"])}

    for cpus in 1, 2:
        options = {"num_cpus": cpus, "batch_size": 128}
        counted = dataset.map_batches(count_threads, **options)
        result = wootz.ray.predict(counted, model, inputs={"input": "data"}, compute=one_worker(), **options)
        rows = result.materialize().take_batch(256)
        assert max(rows["threads"]) == cpus
        assert rows["output"].dtype == np.float32
        expected = net(torch.tensor(rows["data"]).bfloat16()).detach()
        torch.testing.assert_close(torch.tensor(rows["output"]).bfloat16(), expected)

    # These are no row's fault.
    options = {"error_column": "error", "compute": one_worker()}
    with pytest.raises(Exception, match=r"no column 'input' for the model; it has \['data'\]"):
        wootz.ray.predict(dataset, model, **options).take_all()
    with pytest.raises(Exception, match="already has a column 'data'"):
        wootz.ray.predict(
            dataset, model, inputs={"input": "data"}, outputs={"output": "data"}, **options
        ).take_all()


def test_a_package_that_is_replaced_is_not_mixed_up(nodes, tmp_path):
    path = tmp_path / "net.wootz"
    for run in range(2):
        wootz.compile(torch.nn.Linear(2, 2), (torch.ones(1, 2),), target="native").save(path)
        if run == 0:
            dataset = wootz.ray.predict(numbered(input=[[1, 2]]), path, compute=one_worker())
    with pytest.raises(Exception, match="has been replaced"):
        dataset.take_all()


def test_chats_over_a_dataset(nodes):
    chats = [[{"role": "user", "content": text}] for text in ("Hi", "x" * 100, "Why?")]
    chats[0].insert(0, {"role": "system", "content": "Be brief.", "name": "rules"})
    loading = {"context": 80, "draft": talker.package()}
    options = {"options": GREEDY, "error_column": "error", "load_options": loading, "compute": one_worker()}
    rows = in_order(wootz.ray.generate(numbered(chat=chats), talker.package(), input="chat", **options))
    assert (rows[1]["reply"], "context" in rows[1]["error"]) == (None, True)
    for index in 0, 2:
        turns = [(message["role"], message["content"]) for message in chats[index]]
        reply = rows[index]["reply"]
        assert (reply["text"], reply["finish_reason"]) == (talker.reply(6, *turns), "length")
        assert (reply["prompt_tokens"], reply["completion_tokens"]) == (len(talker.conversation(*turns)), 6)


def test_embeddings_over_a_dataset(nodes, encoder):
    texts = [*tiny_encoders.TEXTS, ""]
    options = {"error_column": "error", "compute": one_worker()}
    rows = in_order(wootz.ray.embed(numbered(text=texts), encoder.folder, **options))
    np.testing.assert_allclose([row["embedding"] for row in rows[:-1]], encoder.expected(), **CLOSE)
    assert [row["error"] is None for row in rows] == [True] * len(tiny_encoders.TEXTS) + [False]
    assert np.isnan(rows[-1]["embedding"]).all()


def test_the_guide(proxy, encoder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, path in (
        ("model.gguf", talker.gguf()),
        ("model.wootz", talker.package()),
        ("embedder", encoder.folder),
    ):
        Path(name).symlink_to(path)
    handlers, names = logging.getLogger().handlers[:], {}
    *blocks, last = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    for block in blocks:
        exec(block, names)
    capsys.readouterr()
    exec(last.replace(":8000", f":{proxy.port}"), names)
    assert capsys.readouterr().out == talker.reply(6, ("user", "Why is the sky blue?"))
    assert logging.getLogger().handlers == handlers

    def expected(x):
        return names["net"](torch.tensor(x, dtype=torch.float32)).detach()

    np.testing.assert_allclose(names["first"]["scores"], expected(names["first"]["data"]), **CLOSE)
    assert names["texts"] == {text: talker.continuation(text, 6) for text in ("The sky is", "The sea is")}
    for row in names["vectors"]:
        np.testing.assert_allclose(row["embedding"], encoder.vector(row["prompt"]), **CLOSE)
    np.testing.assert_allclose(names["scores"], expected([[1] * 64]), **CLOSE)

    x = [[0.5] * 64, [-2] * 64]
    for path in "/net", "/net/forward":
        np.testing.assert_allclose(
            json.loads(proxy.call(path, {"input": x}).body)["output"], expected(x), **CLOSE
        )
    refused = [
        ("/net", {"x": x}, "takes ['input']"),
        ("/net", {"input": [[1, 2]]}, "64"),
        ("/net", {"input": [[1, 2], [3]]}, "different lengths"),
        ("/net", {"input": [["1"] * 64]}, "only numbers"),
        ("/net", {"input": [[None] * 64]}, "only numbers"),
        ("/net", "[" * 100_000, "JSON object"),
        ("/net/other", {"input": x}, "no entry point"),
    ]
    for path, body, message in refused:
        assert message in error_of(proxy.call(path, body), 400)["message"]
    error_of(proxy.call("/net"), 405)

    # With no key, the server's guard against web pages sees the client's own headers.
    assert proxy.call("/llm/v1/models").status == 200
    assert b"<html" in proxy.call("/llm/").body
    assert "serve.run" in error_of(proxy.call("/llm/reload", {}), 404)["message"]
    error_of(proxy.call("/llm/v1/models", Host="elsewhere.example"), 403)
    error_of(proxy.call("/llm/v1/models", Origin="http://elsewhere.example"), 403)

    other = torch.nn.Linear(64, 3)
    wootz.compile(other, (torch.ones(1, 64),), target="native").save("other.wootz")
    handle = ray.serve.run(wootz.ray.model_app("other.wootz"), name="net", route_prefix="/net")
    result = handle.run.remote({"input": x[:1]}).result()["output"]
    np.testing.assert_allclose(result, other(torch.tensor(x[:1])).detach(), **CLOSE)
    names.clear()


def test_an_embedder_under_another_name_and_a_server_that_cannot_start(proxy, encoder, tmp_path):
    package = tmp_path / "embedder.wootz"
    wootz.compile(encoder.folder, target="native").save(package)
    ray.serve.run(wootz.ray.openai_app(package, allow_hosts=["models.example"]))
    reply = proxy.call("/v1/embeddings", {"input": tiny_encoders.TEXTS}, Host="models.example")
    vectors = [one["embedding"] for one in json.loads(reply.body)["data"]]
    np.testing.assert_allclose(vectors, encoder.expected(), **CLOSE)

    with pytest.raises(RuntimeError, match="Failed to update"):
        ray.serve.run(wootz.ray.openai_app(package, api_key="", max_constructor_retry_count=1))
    status = ray.serve.status().applications["default"].deployments["LanguageModel"]
    assert "WOOTZ_API_KEY must be one or more ASCII characters" in status.message


def servers_of(nodes):
    """Each replica's `wootz serve`, by its process."""
    ports = ray_cluster.each(mappers(nodes), lambda process: process.net_connections())
    return {p: Proxy(one.laddr.port) for p, found in ports.items() for one in found if one.status == "LISTEN"}


KEY = {"Authorization": "Bearer secret"}


def counts(servers, name):
    pattern = rf"^wootz_{name} (\d+)"
    return [int(re.search(pattern, one.call("/metrics", **KEY).body.decode(), re.M)[1]) for one in servers]


def test_replicas_of_a_language_model(proxy, nodes, tmp_path):
    # The application is built before its driver connects, as by `serve run`, and outlives that driver.
    package = shutil.copy(talker.package(), tmp_path / "my model.wootz")
    options = {"num_replicas": 2, "max_replicas_per_node": 1, "ray_actor_options": {"num_cpus": 2}}
    program = (
        f"import ray.serve, wootz.ray; app = wootz.ray.openai_app({str(package)!r}, api_key='secret', "
        f"max_imbalance=2, **{options}); ray.serve.run(app)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    found = servers_of(nodes)
    assert [len(node.mappers()) for node in nodes] == [1, 1]
    assert all("--threads=2" in process.cmdline() for process in found)
    servers, client = list(found.values()), proxy.client("secret")

    assert [model.id for model in client.models.list()] == ["my model"]
    error_of(proxy.call("/v1/models"), 401)
    error_of(proxy.call(CHAT, "[" * 100_000, **KEY), 400)
    error_of(proxy.call(CHAT, {"messages": [{"role": 7, "content": "\ud800"}]}, **KEY), 400)
    error_of(proxy.call(CHAT, " " * (9 << 20), **KEY), 413)
    error_of(proxy.call("/a%20b%3Fc", **KEY), 404)

    def ask(system, question):
        """Gives the replica that answered, and how many tokens it had cached."""
        before = counts(servers, "completion_tokens_total")
        messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
        reply = client.chat.completions.create(model="any", messages=messages, **GREEDY)
        assert reply.choices[0].message.content == talker.reply(6, ("system", system), ("user", question))
        made = [
            new - old for new, old in zip(counts(servers, "completion_tokens_total"), before, strict=True)
        ]
        assert sorted(made) == [0, 6]
        return made.index(6), reply.usage.prompt_tokens_details.cached_tokens

    systems = [letter * 130 for letter in "abcd"]
    homes = {system: ask(system, "First?")[0] for system in systems}
    assert Counter(homes.values()) == {0: 2, 1: 2}
    for question in "Second?", "Third?", "Why?":
        for system in systems:
            replica, cached = ask(system, question)
            assert (replica, cached >= 130) == (homes[system], True)

    def stream():
        endless = {"prompt": "e" * 130, "max_tokens": 100_000, "stream": True}
        connection = stack.enter_context(
            proxy.socket(posting(COMPLETIONS, endless, "Authorization: Bearer secret"))
        )
        response = stack.enter_context(response_on(connection))
        assert response.status == 200
        return response

    # One prefix does not pile up on one replica, and clients that leave free their places.
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            stream()
        load = counts(servers, "requests_open")
        assert (sum(load), abs(load[0] - load[1]) <= 3) == (8, True)
    eventually(lambda: counts(servers, "requests_open") == [0, 0])

    # A server is killed, and then a replica. Their streams end with an error, and Ray replaces them.
    for victim_of in (lambda server: server), psutil.Process.parent:
        with contextlib.ExitStack() as stack:
            response = stream()
            busy = list(found)[counts(servers, "requests_open").index(1)]
            victim_of(busy).kill()
            assert "has gone" in events_of(response.read())[-1]["error"]["message"]
        eventually(lambda: busy not in mappers(nodes) and len(servers_of(nodes)) == 2)  # noqa: B023
        eventually(lambda: not busy.is_running() or busy.status() == psutil.STATUS_ZOMBIE)  # noqa: B023
        found = servers_of(nodes)
        servers = list(found.values())
        eventually(lambda: proxy.call(COMPLETIONS, {"prompt": "e" * 130}, **KEY).status == 200)
        assert [len(node.copies()) for node in nodes] == [1, 1]

    # Ray's router cannot work without the actor that holds its prompts.
    def ingresses():
        return {actor["name"] for actor in ray.util.list_named_actors(True) if "#OpenAI#" in actor["name"]}

    before = ingresses()
    ray.kill(ray.get_actor("LlmPrefixTreeActor", "serve::default::LanguageModel"))
    eventually(lambda: ingresses() - before)
    patient = client.with_options(max_retries=20, timeout=10)
    reply = patient.chat.completions.create(
        model="any", messages=[{"role": "user", "content": "Hi"}], **GREEDY
    )
    assert reply.choices[0].message.content == talker.reply(6, ("user", "Hi"))

    ray.serve.delete("default")
    eventually(lambda: not any(node.copies() for node in nodes))
