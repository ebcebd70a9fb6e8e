"""Replacing a model while calls go on. Every result must be what PyTorch gives for one version alone."""

import copy
import json
import os
import pickle
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import talker
import torch
from servers import BUILD, CHAT, COMMAND, COMPLETIONS, error_of, posting, response_on, scripted, serving
from test_cli import wootz as command
from tiny_encoders import TEXTS, Encoder
from tiny_llms import contents_of, expected_logits

import wootz

X = np.linspace(-1, 1, 8, dtype=np.float32)
PROMPT, LENGTH = "abc" * 22, 40  # It fills a page of the cache.
GREEDY = {"max_tokens": LENGTH, "temperature": 0}
QUESTION = [{"role": "user", "content": "hi"}]


def is_mapped(path, process="self"):
    return f"{path}\n" in Path(f"/proc/{process}/maps").read_text()


def publish(source, path):
    """As a deployment should: no reader sees half a file."""
    os.replace(shutil.copy(source, f"{path}.new"), path)


@contextmanager
def calling(call):
    """Four threads call throughout. Gives a function that waits for eight more results, and all results."""
    results, arrived, stop = [], threading.Condition(), threading.Event()

    def repeat():
        while not stop.is_set():
            result = call()
            with arrived:
                results.append(result)
                arrived.notify()

    def await_more():
        with arrived:
            wanted = len(results) + 8
            assert arrived.wait_for(lambda: len(results) >= wanted, 120)

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(repeat) for _ in range(4)]
        try:
            yield await_more, results
        finally:
            stop.set()
            for caller in callers:
                caller.result()


class Counter(torch.nn.Module):
    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        self.first, self.second = torch.nn.Linear(8, 8), torch.nn.Linear(8, 8)
        self.register_buffer("calls", torch.tensor(100 * seed))

    def forward(self, x):
        return self.second(self.first(x).tanh()), self.calls.add_(1).clone()


@pytest.fixture(scope="module")
def nets(tmp_path_factory):
    versions = []
    for seed in range(2):
        net, path = Counter(seed).requires_grad_(False), tmp_path_factory.mktemp("net") / "net.wootz"
        wootz.compile(net, (torch.tensor(X),), target="native").save(path)
        versions.append(
            SimpleNamespace(path=path, y=pytest.approx(net(torch.tensor(X))[0].numpy(), abs=1e-5))
        )
    return versions


def test_each_call_sees_one_model_and_its_own_state(nets):
    model = wootz.load(nets[0].path, map=True)
    forward = model.entry("forward")
    with calling(lambda: forward(X)) as (await_more, results):
        for net in nets * 3:
            model.replace(net.path)
            await_more()
    assert {(y == nets[0].y, y == nets[1].y) for y, _ in results} == {(True, False), (False, True)}
    assert all(calls > 100 for y, calls in results if y == nets[1].y)
    assert sum(calls == 101 for y, calls in results if y == nets[1].y) == 3
    assert [is_mapped(net.path) for net in nets] == [False, True]


def test_a_compiled_model_becomes_the_package(nets, tmp_path):
    model = wootz.compile(Counter(0), (torch.tensor(X),), target="native")
    model.write_state({"calls": np.array(7)})
    model.replace(nets[1].path)
    assert not is_mapped(nets[1].path)
    model.save(tmp_path / "saved.wootz")  # The state that was written has gone, so there is none to choose.
    for each in (pickle.loads(pickle.dumps(model)), wootz.load(tmp_path / "saved.wootz"), model):
        y, calls = each(X)
        assert y == nets[1].y and calls == 101


def test_a_bad_package_changes_nothing(nets, tmp_path):
    (tmp_path / "cut.wootz").write_bytes(nets[1].path.read_bytes()[:-9])
    wootz.compile(torch.nn.Identity(), (torch.tensor(X),), target="native").save(tmp_path / "other.wootz")
    model = wootz.load(nets[0].path)
    refusals = {"none": "No such file", "cut": "damaged", "other": "where the old one has the input 'x'"}
    for count, (name, message) in enumerate(refusals.items(), 1):
        with pytest.raises(wootz.Error, match=message):
            model.replace(tmp_path / f"{name}.wootz")
        y, calls = model(X)
        assert y == nets[0].y and calls == count
    with pytest.raises(TypeError, match="unexpected keyword argument 'mmap'"):
        model.replace(nets[1].path, mmap=True)


def test_of_many_replacements_at_once_one_stays(nets):
    model = wootz.load(nets[0].path, map=True)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.replace, [net.path for net in nets * 8]))
    y, _ = model(X)
    assert [y == net.y for net in nets] == [is_mapped(net.path) for net in nets]
    assert y in [net.y for net in nets]


@pytest.fixture(scope="module")
def llms(tmp_path_factory):
    """The second has other weights, words and template, and writes only words."""
    folder = tmp_path_factory.mktemp("llms")
    model = copy.deepcopy(talker.model())
    model.lm_head.weight.data[: talker.FIRST_WORD] = 0
    contents = talker.contents()
    contents.tensors = contents_of(model).tensors
    words = contents.tokenizer["tokenizer.ggml.tokens"]
    words[:] = [word.replace("▁w", "▁v") for word in words]
    contents.tokenizer["tokenizer.chat_template"] = "{{ messages[0].content }}?"
    source, package = contents.write(folder / "new.gguf"), folder / "new.wootz"
    command(
        "compile",
        source,
        "-o",
        package,
        "--target",
        "native",
        "-c",
        talker.CONTEXT,
        "--cache-dtype",
        "float32",
    )

    def new_text(prompt):
        tokens = [talker.BOS, *talker.spelled(prompt)]
        for _ in range(LENGTH):
            tokens.append(int(expected_logits(model, tokens)[-1].argmax()))
        return talker.text_of(tokens[-LENGTH:]).replace(" w", " v")

    old = SimpleNamespace(
        path=shutil.copy(talker.package(), folder / "old.wootz"),
        text=talker.continuation(PROMPT, LENGTH),
        reply=talker.reply(LENGTH, ("user", "hi")),
    )
    new = SimpleNamespace(path=package, text=new_text(PROMPT), reply=new_text("hi?").lstrip())
    assert old.text != new.text
    return old, new


@pytest.fixture(scope="module")
def embedders(tmp_path_factory):
    versions = []
    for scale in (1, -3):
        encoder = Encoder("bert", tmp_path_factory.mktemp("embedder"))
        encoder.model.embeddings.word_embeddings.weight.data *= scale
        encoder.model.save_pretrained(encoder.folder)
        path = encoder.folder / "embedder.wootz"
        command("compile", encoder.folder, "-o", path, "--target", "native")
        vectors = np.array([*map(encoder.vector, TEXTS[:2])])
        versions.append(SimpleNamespace(path=path, vectors=pytest.approx(vectors, abs=1e-4)))
    return versions


def test_a_stream_ends_on_the_model_that_it_began_on(llms):
    old, new = llms
    llm = wootz.LLM(old.path, 128, map=True)
    assert llm.generate(PROMPT, **GREEDY).finish() == old.text
    begun, unread = llm.generate(PROMPT, **GREEDY), llm.chat(QUESTION, **GREEDY)
    next(begun)
    llm.replace(new.path)

    reply = llm.generate(PROMPT, **GREEDY).finish()
    assert (reply, reply.usage.cached_tokens, llm.context) == (new.text, 0, 128)
    assert llm.chat(QUESTION, **GREEDY).finish().lstrip() == new.reply
    assert llm.generate(PROMPT, regex="( v1)+", **GREEDY).finish().startswith(" v1")
    assert begun.finish() == old.text and begun.usage.cached_tokens > 0
    assert is_mapped(old.path)
    assert unread.finish() == old.reply
    assert not is_mapped(old.path) and is_mapped(new.path)


def test_many_prompts_get_one_model(llms):
    old, new = llms
    llm = wootz.LLM(old.path, 128)

    def prompts():
        yield PROMPT
        llm.replace(new.path, context=256)
        yield PROMPT

    assert llm.generate_many(prompts(), **GREEDY) == [old.text] * 2
    assert llm.context == 256


def test_each_text_is_one_models(llms):
    llm = wootz.LLM(llms[0].path, 128)
    with calling(lambda: llm.generate(PROMPT, **GREEDY).finish()) as (await_more, results):
        for version in llms * 2:
            llm.replace(version.path)
            await_more()
    assert set(results) == {version.text for version in llms}


def test_a_draft_model_is_read_again_and_must_still_fit(llms):
    old, new = llms
    llm = wootz.LLM(old.path, 128, draft=old.path)
    with pytest.raises(wootz.Error, match="draft"):
        llm.replace(new.path)
    assert llm.generate(PROMPT, **GREEDY).finish() == old.text
    llm.replace(new.path, draft=None)
    assert llm.generate(PROMPT, **GREEDY).finish() == new.text


def test_a_model_keeps_its_kind(llms, embedders, nets):
    llm, embedder = wootz.LLM(llms[0].path, 128), wootz.LLM(embedders[0].path, 128)
    with pytest.raises(wootz.Error, match=r"gives vectors of \d+, and the old one generates text"):
        llm.replace(embedders[1].path)
    with pytest.raises(wootz.Error, match="not a language model"):
        llm.replace(nets[0].path)
    with pytest.raises(wootz.Error, match="the new model generates text"):
        embedder.replace(llms[0].path)
    assert llm.generate(PROMPT, **GREEDY).finish() == llms[0].text
    assert embedder.embed(TEXTS[:2]) == embedders[0].vectors
    embedder.replace(embedders[1].path)
    assert embedder.embed(TEXTS[:2]) == embedders[1].vectors


@pytest.mark.exhaustive
def test_a_model_whose_tokenizer_cannot_be_read_is_refused(llms, tmp_path):
    contents = talker.contents()
    contents.tokenizer["tokenizer.ggml.model"] = "unheard-of"
    llm = wootz.LLM(llms[1].path, 128)
    with pytest.raises(wootz.Error, match="unheard-of"):
        llm.replace(contents.write(tmp_path / "bad.gguf"), context=talker.CONTEXT, cache_dtype="float32")
    assert llm.generate(PROMPT, **GREEDY).finish() == llms[1].text


@pytest.mark.exhaustive
def test_an_embedder_keeps_its_dimensions_and_is_no_reranker(embedders, tmp_path_factory):
    embedder = wootz.LLM(embedders[0].path)
    for name, message in {"bert-dense": "gives vectors of 40", "bert-reranker": "reranks"}.items():
        with pytest.raises(wootz.Error, match=f"the new model {message}"):
            embedder.replace(Encoder(name, tmp_path_factory.mktemp(name)).folder)


@pytest.mark.parametrize("interface", ["c", "cpp"])
def test_c_and_cpp(llms, embedders, interface):
    old, new = llms
    arguments = [BUILD / "tests/replace_llm", interface, old.path, new.path, embedders[0].path, PROMPT]
    seen = json.loads(subprocess.check_output(arguments, timeout=300))
    assert "the old one generates text" in seen.pop("refusal")
    assert {new.text} <= set(seen.pop("others")) <= {old.text, new.text}
    assert seen == {
        "during": old.text,
        "after": new.text,
        "mapped during": [True, True],
        "mapped after": [False, True],
        "device": "cpu",
    }


COMMANDS = [
    pytest.param(COMMAND, id="plain"),
    pytest.param(BUILD / "tests/wootz_tsan", id="tsan", marks=pytest.mark.soak),
]


def answer(server, path, body):
    response = server.call(path, body)
    assert response.status == 200, response.body
    return json.loads(response.body)


@pytest.mark.parametrize("program", COMMANDS)
def test_the_server_reloads_under_load(llms, tmp_path, program):
    path = tmp_path / "served.wootz"
    publish(llms[0].path, path)
    with serving(path, "-c", 128, "--map", "--threads", 2, command=program) as server:

        def complete():
            reply = answer(server, COMPLETIONS, {"prompt": PROMPT, **GREEDY})
            return reply["choices"][0]["text"]

        with calling(complete) as (await_more, results):
            for count, version in enumerate(llms * 2, 1):
                publish(version.path, path)
                if count < 3:
                    assert answer(server, "/reload", "") == {"status": "ok"}
                else:
                    server.process.send_signal(signal.SIGHUP)
                server.await_metrics(reloads_total=count)
                assert complete() == version.text
                await_more()
        assert set(results) == {version.text for version in llms}
        metrics = server.await_metrics(models_loaded=1, requests_open=0, sequences_running=0)
        assert metrics["completion_tokens_total"] == (len(results) + 4) * LENGTH
        assert is_mapped(path, server.process.pid)
        assert not is_mapped(f"{path} (deleted)", server.process.pid)
        assert server.log() == "wootz: reloaded served\n" * 4


@pytest.mark.parametrize("program", COMMANDS)
def test_the_server_reloads_an_embedder_under_load(embedders, tmp_path, program):
    path = tmp_path / "served.wootz"
    publish(embedders[0].path, path)
    with serving(path, "--threads", 2, command=program) as server:

        def embed():
            server.socket(posting("/v1/embeddings", {"input": TEXTS[:2]})).close()  # A client that leaves.
            data = answer(server, "/v1/embeddings", {"input": TEXTS[:2]})["data"]
            return np.array([each["embedding"] for each in data])

        with calling(embed) as (await_more, results):
            for version in embedders * 3:
                publish(version.path, path)
                answer(server, "/reload", "")
                assert embed() == version.vectors
                server.metrics()
                await_more()
        assert all(result in [version.vectors for version in embedders] for result in results)
        server.await_metrics(models_loaded=1)


def test_a_failed_reload_leaves_the_model_and_its_cache(llms, embedders, tmp_path):
    old, new = llms
    path, asked = tmp_path / "served.wootz", {"prompt": PROMPT, **GREEDY}
    publish(old.path, path)
    with serving(path, "-c", 128) as server:
        answer(server, COMPLETIONS, asked)
        path.write_bytes(new.path.read_bytes()[:-9])
        assert "damaged" in error_of(server.call("/reload", ""), 500)["message"]
        publish(embedders[0].path, path)
        server.process.send_signal(signal.SIGHUP)
        server.await_metrics(reloads_total=0, reloads_failed_total=2, last_reload_failed=1, models_loaded=1)
        assert server.log().count("the old model is still served") == 2
        reply = answer(server, COMPLETIONS, asked)
        assert reply["choices"][0]["text"] == old.text
        assert reply["usage"]["prompt_tokens_details"]["cached_tokens"] > 0

        publish(new.path, path)
        answer(server, "/reload", {})
        assert server.metrics()["last_reload_failed"] == 0
        assert answer(server, COMPLETIONS, asked)["usage"]["prompt_tokens_details"]["cached_tokens"] == 0
        reply = answer(server, CHAT, {"messages": QUESTION, **GREEDY})
        assert reply["choices"][0]["message"]["content"].lstrip() == new.reply


def test_a_reload_is_guarded_and_takes_no_path():
    with scripted(key="secret") as server:
        key = {"Authorization": "Bearer secret"}
        error_of(server.call("/reload", ""), 401)
        error_of(server.call("/reload", **key), 405)
        refusal = error_of(server.call("/reload", {"path": "other.wootz"}, **key), 400)
        assert "takes no parameters" in refusal["message"]
        assert server.log() == ""
        assert server.call("/reload", "", **key).status == 200
    with scripted() as server:
        error_of(server.call("/reload", "", Origin="https://example.com"), 403)
        assert server.metrics()["reloads_total"] == 0


def test_reloads_wait_while_streams_hold_four_models_and_then_share_a_load():
    endless = posting(COMPLETIONS, {"prompt": "a", "max_tokens": 10**6, "stream": True})
    with scripted(step_ms=20) as server, ExitStack() as stack:
        streams = []
        for count in range(1, 5):
            if count > 1:
                answer(server, "/reload", "")
            streams.append(stack.enter_context(server.socket(endless)))
            server.await_metrics(models_loaded=count, sequences_running=count)
        waiting = [stack.enter_context(server.socket(posting("/reload", {}))) for _ in range(3)]
        steps = server.metrics()["steps_total"]
        while (metrics := server.metrics())["steps_total"] < steps + 20:
            assert metrics["reloads_total"] == 3
        streams[0].close()
        for connection in waiting:
            with closing(response_on(connection)) as response:
                assert response.status == 200
        server.await_metrics(reloads_total=4, models_loaded=4, sequences_running=3)
