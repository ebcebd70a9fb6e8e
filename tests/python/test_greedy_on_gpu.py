"""Greedy decoding in which the stand-in for a GPU picks each token. The texts come from transformers."""

import copy
import json
import resource

import pytest
import talker
from talker import BOS, spelled, text_of
from test_cli import COMMAND, wootz
from tiny_llms import VOCABULARY, contents_of, expected_logits

PROMPT = "Once"
FAULT_BYTES = 32  # The record of failed checks.


def generate(model, folder, count, *options, keys=None, status=0):
    """Gives the text, and what the stand-in has counted."""
    contents = contents_of(model)
    contents.tokenizer = talker.contents().tokenizer | (keys or {})
    counts = folder / "counts.json"
    text = wootz(
        *("generate", contents.write(folder / "model.gguf"), "-p", PROMPT, "-n", count, "--temperature", 0),
        *("--device", "cuda", "-c", 64, "--cache-dtype", "float32", *options),
        environment={"LD_LIBRARY_PATH": f"{COMMAND.parents[1]}/tests/cuda/standin", "STANDIN_COUNTS": counts},
        status=status,
    )
    return text.removesuffix("\n"), json.loads(counts.read_text())


def greedy_tokens(model, count, suppressed=()):
    tokens = [BOS, *spelled(PROMPT)]
    for _ in range(count):
        logits = expected_logits(model, tokens)[-1]
        logits[list(suppressed)] = float("-inf")
        tokens.append(int(logits.argmax()))
    return tokens[-count:]


@pytest.fixture
def model():
    return copy.deepcopy(talker.model())


def test_a_token_is_one_launch_of_one_graph_and_copies_no_logits(model, tmp_path):
    _, before = generate(model, tmp_path, 2)
    text, counts = generate(model, tmp_path, 9)
    assert text == text_of(greedy_tokens(model, 9))
    assert (counts["captures"], counts["graph_launches"]) == (1, 8)
    more = {name: count - before[name] for name, count in counts.items()}
    assert (more["launches"], more["allocations"], more["synchronisations"]) == (0, 0, 2 * 7)
    assert (more["bytes_to_device"], more["bytes_to_host"]) == (7 * 16, 7 * (8 + FAULT_BYTES))


def test_the_first_of_equal_logits_wins(model, tmp_path):
    (best,) = greedy_tokens(model, 1)
    first = talker.FIRST_BYTE + ord("A")
    assert first < best
    model.lm_head.weight.data[[first, first + 1, first + 130]] = model.lm_head.weight.data[best].clone()
    assert generate(model, tmp_path, 1)[0] == "A"


def test_a_suppressed_token_is_passed_over(model, tmp_path):
    suppressed = greedy_tokens(model, 3)[-1:]
    text, _ = generate(model, tmp_path, 6, keys={"tokenizer.ggml.suppress_tokens": suppressed})
    assert text == text_of(greedy_tokens(model, 6, suppressed)) != text_of(greedy_tokens(model, 6))


def test_a_penalty_needs_the_logits(model, tmp_path):
    _, counts = generate(model, tmp_path, 3, "--repeat-penalty", 1.5)
    assert counts["bytes_to_host"] >= 3 * 4 * VOCABULARY


def test_a_logit_that_is_not_a_number_is_reported(model, tmp_path):
    model.lm_head.weight.data[200] = float("nan")
    assert "the logit of token 200 is NaN" in generate(model, tmp_path, 1, status=1)[0]


def test_only_the_cache_that_stays_on_the_host_must_fit_there(model, tmp_path):
    limit, context = 2_000_000_000, 8_000_000  # Its cache is about four times the limit.
    contents = contents_of(model)
    contents.keys["context_length"] = context
    path = contents.write(tmp_path / "model.gguf")

    def run(*arguments, status):
        return wootz(
            *(*arguments, path, "-c", context, "--cache-dtype", "float32"),
            environment={"LD_LIBRARY_PATH": f"{COMMAND.parents[1]}/tests/cuda/standin"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
            status=status,
        )

    run("compile", "--target", "native,cuda:sm_90", "-o", tmp_path / "model.wootz", status=0)
    refusal = run("generate", "-p", PROMPT, "--device", "cuda", "--gpu-memory", "200MB", status=1)
    assert f"a context of {context} tokens needs 8." in refusal
