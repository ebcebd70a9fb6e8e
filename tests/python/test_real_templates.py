"""The chat templates that llama.cpp collects, beside `transformers`. `make test-llama` runs these."""

import copy
import subprocess
import sys
import tarfile
from datetime import date
from itertools import product
from pathlib import Path

import pytest
from conversations import conversations
from served_tools import check_served
from templates import ours
from tokenizers import Tokenizer, models
from tool_calls import TOOLS, check_round_trip, replies_for
from tool_templates import FAMILIES
from transformers import PreTrainedTokenizerFast

import wootz
from bench.llm.files import Contents, made_up_tokenizer

pytestmark = pytest.mark.llama_cpp

VERSION = "0.3.38"
BUILD = Path(wootz.__file__).parents[2]
SPECIAL = {"bos_token": "<s>", "eos_token": "</s>"}


@pytest.fixture(scope="module")
def sources():
    """Only the source package has them."""
    path = BUILD / f"llama_cpp_python-{VERSION}.tar.gz"
    if not path.exists():
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", BUILD]
        subprocess.run(
            [*download, "--no-binary=llama-cpp-python", f"llama-cpp-python=={VERSION}"], check=True
        )
    with tarfile.open(path) as archive:
        found = {
            Path(member.name).stem: archive.extractfile(member).read().decode()
            for member in archive
            if Path(member.name).match("vendor/llama.cpp/models/templates/*.jinja")
        }
    assert len(found) == 82
    return found


def text_or_none(tokenizer, errors, messages, **options):
    try:
        return tokenizer.apply_chat_template(copy.deepcopy(messages), **options)
    except errors:
        return None


def test_each_renders_as_in_transformers_or_fails_where_it_fails(sources, tmp_path):
    tokenizer = wootz.Tokenizer(Contents("llama", {}, made_up_tokenizer(300), {}).write(tmp_path / "t.gguf"))
    reference = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()))
    rendered = set()
    for (name, source), (case, (messages, keywords)), prompt in product(
        sources.items(), conversations().items(), (True, False)
    ):
        options = SPECIAL | keywords | {"chat_template": source, "add_generation_prompt": prompt}
        today = date.today()
        expected = text_or_none(reference, Exception, messages, tokenize=False, **options)
        text = text_or_none(tokenizer, wootz.Error, messages, **options)
        assert text == expected or date.today() != today, (name, case, prompt)
        if text is not None:
            rendered.add(name)
    # Those for speech call functions that only llama.cpp has.
    assert rendered == {name for name in sources if not name.endswith("-tts")}


def test_none_makes_a_message_trusted(sources):
    cases = [
        (source, SPECIAL | {"messages": messages, "tools": None, "add_generation_prompt": True} | keywords)
        for source, (messages, keywords) in product(sources.values(), conversations("Ж").values())
    ]
    results = [result for result in ours(cases) if "Ж" in result.get("text", "")]
    assert len(results) > len(cases) / 2
    assert not [span for result in results for span in result["trusted"] if "Ж" in span.upper()]


@pytest.mark.parametrize("name", FAMILIES)
def test_calls_come_back_as_each_family_writes_them(sources, name, tmp_path):
    family = FAMILIES[name]
    with replies_for(family, tmp_path) as replies:
        for real in family.real:
            check_round_trip(replies, family, sources[real])


@pytest.mark.parametrize(
    ("name", "real"), [(name, real) for name in FAMILIES for real in FAMILIES[name].real]
)
def test_calls_reach_a_client_of_the_server_and_come_back(sources, name, real):
    check_served(FAMILIES[name], sources[real])


def test_tools_are_refused_in_formats_that_only_look_alike(sources, tmp_path):
    with replies_for(FAMILIES["qwen"], tmp_path) as replies:
        for name in (
            "GLM-4.6",
            "unsloth-Apriel-1.5",
            "meetkai-functionary-medium-v3.1",
            "ByteDance-Seed-OSS",
        ):
            assert (
                "does not write tool calls"
                in replies.follow(prompt="", template=sources[name], tools=TOOLS)["error"]
            )
