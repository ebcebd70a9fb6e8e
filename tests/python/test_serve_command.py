"""`wootz serve` on SmolLM2-135M-Instruct, through OpenAI's own client, beside `transformers`."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from typing import Literal

import pytest
import talker
import torch
import transformers
import tutorial
from downloads import skip_if_asked
from pydantic import BaseModel
from servers import COMMAND, COMPLETIONS, error_of, lenient, posting, serving

from bench.llm import convert

# The client marks its completions endpoint as deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
PROMPT = "The three primary colours are"
LENGTH = 12
GREEDY = {"model": "any", "temperature": 0}
WITHOUT_KEY = {name: value for name, value in os.environ.items() if name != "WOOTZ_API_KEY"}


class City(BaseModel):
    size: Literal["small", "large"]
    is_capital: bool


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    skip_if_asked()
    path = convert.smollm2("135M").write(tmp_path_factory.mktemp("serve") / "smollm2.gguf")
    options = "--context", 512, "--cache-dtype", "float32", "--threads", 1
    with serving(path, *options, env=os.environ | {"WOOTZ_API_KEY": "secret"}) as result:
        path.unlink()
        yield result
        assert "France" not in result.log()


@pytest.fixture(scope="module")
def client(server):
    with server.client("secret") as result:
        yield result


@pytest.fixture(scope="module")
def reference():
    """For a chat or a prompt: its length, the greedy text, and the log-probability of each token of that."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(convert.SMOLLM2)
    model = transformers.AutoModelForCausalLM.from_pretrained(convert.SMOLLM2, dtype=torch.float32)

    def run(text):
        ids = tokenizer(text, return_tensors="pt")
        output = model.generate(
            **ids, max_new_tokens=LENGTH, do_sample=False, output_logits=True, return_dict_in_generate=True
        )
        count = ids.input_ids.shape[1]
        written = [token for token in output.sequences[0, count:].tolist() if token != tokenizer.eos_token_id]
        logprobs = [row.log_softmax(-1).max().item() for row in output.logits[: len(written)]]
        return count, tokenizer.decode(written), pytest.approx(logprobs, abs=2e-3)

    chat = tokenizer.apply_chat_template(QUESTION, tokenize=False, add_generation_prompt=True)
    return {"chat": run(chat), "prompt": run(PROMPT)}


def test_it_says_where_it_is_and_what_it_serves(server, client):
    assert server.greeting == f"serving smollm2 at {server.url}\n"
    assert [model.id for model in client.models.list()] == [client.models.retrieve("any").id] == ["smollm2"]
    error_of(server.call("/v1/models"), 401)


def test_chat(client, reference):
    count, text, logprobs = reference["chat"]
    asked = GREEDY | {"messages": QUESTION, "max_completion_tokens": LENGTH}
    whole = client.chat.completions.create(**asked, logprobs=True)
    assert "Paris" in text
    assert (whole.usage.prompt_tokens, whole.choices[0].message.content) == (count, text)
    assert [token.logprob for token in whole.choices[0].logprobs.content] == logprobs
    chunks = client.chat.completions.create(**asked, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text


def test_completions(client, reference):
    count, text, logprobs = reference["prompt"]
    asked = GREEDY | {"prompt": PROMPT, "max_tokens": LENGTH}
    whole = client.completions.create(**asked, logprobs=1)
    assert (whole.usage.prompt_tokens, whole.choices[0].text) == (count, text)
    assert whole.choices[0].logprobs.token_logprobs == logprobs
    assert (
        "".join(chunk.choices[0].text for chunk in lenient(client).completions.create(**asked, stream=True))
        == text
    )


def test_responses(client, reference):
    count, text, _ = reference["chat"]
    asked = GREEDY | {"input": QUESTION[0]["content"], "max_output_tokens": LENGTH}
    whole = client.responses.create(**asked)
    assert (whole.usage.input_tokens, whole.output_text) == (count, text)
    events = client.responses.create(**asked, stream=True)
    assert "".join(event.delta for event in events if event.type == "response.output_text.delta") == text


def test_a_repeated_prompt_comes_from_the_cache(client):
    asked = GREEDY | {"prompt": "one two three four " * 20, "max_tokens": 2}
    first, second = (client.completions.create(**asked) for _ in range(2))
    assert first.usage.prompt_tokens_details.cached_tokens == 0
    assert second.usage.prompt_tokens_details.cached_tokens >= 64
    assert first.choices == second.choices


def test_json_follows_its_schema_in_the_order_of_its_keys(client):
    message = (
        client.chat.completions.parse(**GREEDY, messages=QUESTION, response_format=City).choices[0].message
    )
    assert list(json.loads(message.content)) == ["size", "is_capital"]
    with client.chat.completions.stream(**GREEDY, messages=QUESTION, response_format=City) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == message.parsed
    with client.responses.stream(**GREEDY, input=QUESTION, text_format=City) as stream:
        assert stream.get_final_response().output_parsed == message.parsed
    form = {"type": "json_schema", "json_schema": {"name": "city", "schema": City.model_json_schema()}}
    completion = client.completions.create(
        **GREEDY, prompt=PROMPT, max_tokens=64, extra_body={"response_format": form}
    )
    City.model_validate_json(completion.choices[0].text)


def test_json_mode_regex_and_grammar(client):
    def reply(content, **options):
        messages = [{"role": "user", "content": content}]
        completion = client.chat.completions.create(
            **GREEDY, messages=messages, max_tokens=64, extra_body=options
        )
        return completion.choices[0].message.content

    asked = "Give the capital of France as JSON, with the one key city."
    assert isinstance(json.loads(reply(asked, response_format={"type": "json_object"})), dict)
    assert re.fullmatch(r"\d{4}", reply("When was Rome founded?", regex=r"\d{4}"))
    assert reply("Is ice hot?", grammar='root ::= "oui" | "non"') in ("oui", "non")


def test_tools_are_refused_since_its_template_has_none(server):
    body = {"messages": QUESTION, "tools": [{"type": "function", "function": {"name": "f"}}]}
    assert (
        "tool"
        in error_of(server.call("/v1/chat/completions", body, Authorization="Bearer secret"), 400)["message"]
    )


def test_allowed_names_and_the_limit_on_requests_reach_the_server():
    options = "--allow-host", "Box.example", "--max-requests", 1, "--threads", 1
    with serving(talker.package(), *options, env=WITHOUT_KEY) as server:
        assert server.call("/health", Host="box.example:80").status == 200
        assert "--allow-host" in error_of(server.call("/health", Host="other.example"), 403)["message"]
        with server.socket(posting(COMPLETIONS, {"prompt": "a", "max_tokens": talker.CONTEXT})):
            server.await_metrics(requests_open=1)
            error_of(server.call(COMPLETIONS, {"prompt": "a"}), 503)


def complaint(*arguments, status, **environment):
    """These come before the model is opened, and so before it listens."""
    command = [COMMAND, "serve", "absent.gguf", *arguments]
    result = subprocess.run(
        command, env=WITHOUT_KEY | environment, capture_output=True, text=True, timeout=60, check=False
    )
    assert (result.returncode, result.stdout) == (status, "")
    return result.stderr


def test_another_address_needs_a_key_or_a_waiver():
    everywhere = "--host", "0.0.0.0", "--port", "0"
    assert "--no-api-key" in complaint(*everywhere, status=2)
    assert "WOOTZ_API_KEY must" in complaint(*everywhere, status=2, WOOTZ_API_KEY="")
    assert "--api-key must" in complaint(*everywhere, "--api-key", "a b", status=2)
    for allowed in (["--no-api-key"], ["--api-key", "k"]):
        assert "absent.gguf" in complaint(*everywhere, *allowed, status=1)
    assert "absent.gguf" in complaint("--host", "localhost", "--port", "0", status=1)


def test_a_port_in_use_is_found_at_once():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in complaint("--port", str(taken.getsockname()[1]), status=1)


@pytest.mark.exhaustive
def test_the_tutorial(tmp_path):
    skip_if_asked()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    path = os.pathsep.join([str(COMMAND.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = WITHOUT_KEY | {"PATH": path, "no_proxy": "127.0.0.1"}
    tutorial.follow("serve-a-language-model", tmp_path, variables, [("8080", port)])
    assert (tmp_path / "smollm.wootz").stat().st_size < 150e6  # The weights have 270 MB.
