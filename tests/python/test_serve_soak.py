"""64 clients that disconnect and send bad requests, on a tiny model whose cache holds only a few of them.
Every reply must be the one that its request gets alone. `make test-soak` runs the long tests."""

import json
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import talker
from servers import BUILD, CHAT, COMMAND, COMPLETIONS, RESPONSES, error_of, events_of, posting, serving
from test_cli import wootz

CLIENTS = 64
CONTEXT, CACHE_TOKENS = 512, 1024
SCHEMA = {"type": "array", "items": {"type": "integer"}, "minItems": 3}
BAD_BODIES = ['{"prompt": ', '{"prompt": "a", "top_p": 7}', "[" * 100, json.dumps({"prompt": "a" * CONTEXT})]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    path = tmp_path_factory.mktemp("soak") / "talker.wootz"
    wootz(
        "compile",
        talker.gguf(),
        "-o",
        path,
        "--target",
        "native",
        "-c",
        CONTEXT,
        "--cache-tokens",
        CACHE_TOKENS,
    )
    return path


def make_request(seed):
    """Many share the start of their prompts."""
    rng = random.Random(seed)
    shared = "".join(random.Random(rng.randrange(4)).choices("abcdefgh", k=rng.choice([0, 63, 64, 150])))
    text = shared + "".join(rng.choices("ijklmnop", k=rng.randint(1, 80)))
    length = rng.randint(1, 70)
    options = {"seed": seed, "temperature": rng.choice([0, 1])} | rng.choice(
        [{}, {}, {}, {"regex": "[a-f]+"}]
    )
    form = {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}
    chat = {"messages": [{"role": "user", "content": text}], "max_tokens": length}
    return rng.choice(
        [
            (CHAT, chat | options | {"logprobs": True}),
            (CHAT, chat | form | {"seed": seed}),
            (COMPLETIONS, {"prompt": text, "max_tokens": length, "n": rng.randint(1, 2)} | options),
            (RESPONSES, {"input": text, "max_output_tokens": length} | options),
        ]
    )


def reply_to(connection, path, body, stream):
    """The text, log-probabilities and finish reason of each choice."""
    connection.request("POST", path, json.dumps(body | {"stream": stream}))
    response = connection.getresponse()
    data = response.read()
    assert response.status == 200, data
    objects = events_of(data) if stream else [json.loads(data)]
    if path == RESPONSES:
        whole = objects[-1]["response"] if stream else objects[0]
        text = (
            "".join(each.get("delta", "") for each in objects)
            if stream
            else whole["output"][0]["content"][0]["text"]
        )
        return text, whole["status"]
    assert len({each["id"] for each in objects}) == 1
    choices = {}
    for each in objects:
        for choice in each["choices"]:
            text, logprobs, _ = choices.get(choice["index"], ("", [], None))
            text += (
                choice["text"]
                if path == COMPLETIONS
                else choice["delta" if stream else "message"].get("content", "")
            )
            logprobs += [token["logprob"] for token in (choice["logprobs"] or {"content": []})["content"]]
            choices[choice["index"]] = text, logprobs, choice["finish_reason"]
    return choices


def behave_badly_and_well(server, requests, expected, seed, deadline):
    rng, counts = random.Random(seed), Counter()
    while counts.total() < 3 or time.monotonic() < deadline:
        index, stream = rng.randrange(len(requests)), rng.random() < 0.5
        path, body = requests[index]
        [kind] = rng.choices(["replies", "disconnects", "bad requests"], [6, 3, 1])
        counts[kind] += 1
        if kind == "replies":
            with closing(server.connection()) as connection:
                assert reply_to(connection, path, body, stream) == expected[index], (path, body)
        elif kind == "bad requests":
            error_of(server.call(COMPLETIONS, rng.choice(BAD_BODIES)), 400)
        else:
            # Within the request, as soon as it is sent, or within the reply.
            data, moment = posting(path, body | {"stream": stream}), rng.randrange(3)
            with server.socket(data[: rng.randrange(len(data))] if moment == 0 else data) as connection:
                if moment == 2 and stream:
                    with connection.makefile("rb") as file:
                        file.read(600)
                elif moment == 2:
                    time.sleep(rng.random() / 5)
    return counts


def soak(package, command, seconds, distinct):
    """Gives the resident memory after each quarter."""
    requests = [make_request(seed) for seed in range(distinct)]
    with (
        serving(package, "--threads", 1, "--no-speculate") as server,
        closing(server.connection()) as connection,
    ):
        expected = [reply_to(connection, *request, stream=False) for request in requests]
    assert len(set(map(str, expected))) > distinct / 2

    counts, memory = Counter(), []
    with serving(package, "--threads", 2, command=command) as server, ThreadPoolExecutor(CLIENTS) as pool:
        descriptors = len(os.listdir(f"/proc/{server.process.pid}/fd"))
        for quarter in range(4 if seconds else 1):
            deadline = time.monotonic() + seconds / 4
            seeds = range(quarter * CLIENTS, (quarter + 1) * CLIENTS)
            clients = [
                pool.submit(behave_badly_and_well, server, requests, expected, seed, deadline)
                for seed in seeds
            ]
            counts = sum((client.result() for client in clients), counts)
            metrics = server.await_metrics(
                requests_open=0, sequences_running=0, sequences_waiting=0, cache_used_tokens=0
            )
            memory.append(server.resident_mib())
        assert (
            len(os.listdir(f"/proc/{server.process.pid}/fd")) <= descriptors + 2
        )  # Those that asked for metrics.
        assert server.log() == ""
    seen = {
        name: metrics[f"{name}_total"] for name in ("sequences_paused", "requests_abandoned", "cached_tokens")
    }
    assert all(seen.values()), seen
    print(dict(counts), seen, "MiB after each quarter:", [round(each, 1) for each in memory])
    return memory


def test_a_few_requests_from_each_client(package):
    soak(package, COMMAND, 0, 40)


@pytest.mark.soak
def test_memory_stays_flat(package):
    memory = soak(package, COMMAND, float(os.environ.get("SOAK_SECONDS", 60)), 200)
    assert memory[3] - memory[1] < 2


@pytest.mark.soak
def test_thread_sanitizer_finds_nothing(package):
    soak(package, BUILD / "tests/wootz_tsan", float(os.environ.get("SOAK_SECONDS", 60)), 200)
