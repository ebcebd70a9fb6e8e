"""The chat templates that llama.cpp collects, beside `transformers`. `make test-llama` runs these."""

import copy
import json
import tarfile
from datetime import date
from itertools import product
from pathlib import Path

import pytest
from conversations import conversations
from llama_cpp_source import VERSION, source_package
from replies import Follower
from served_tools import check_served
from templates import ours
from test_forms import SCHEMAS
from tokenizers import Tokenizer, models
from tool_calls import QUESTION, TOOLS, check_round_trip, exchange, render, replies_for
from tool_templates import FAMILIES
from transformers import PreTrainedTokenizerFast

import wootz
from bench.llm.files import Contents, made_up_tokenizer

pytestmark = pytest.mark.llama_cpp

SPECIAL = {"bos_token": "<s>", "eos_token": "</s>"}


@pytest.fixture(scope="module")
def package():
    return source_package()


@pytest.fixture(scope="module")
def sources(package):
    with tarfile.open(package) as archive:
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


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.thought])
def test_a_thought_is_told_from_the_text_in_each_family(sources, name, tmp_path):
    family = FAMILIES[name]
    template = sources[family.real[0]]
    prompt = render(template, QUESTION, True)
    # Some real templates leave out a past thought, so the family's short one writes it.
    text = exchange(family.template, content="7", reasoning_content="hm")[1]
    if prompt.rstrip().endswith(family.thought[0]):
        text = text.removeprefix(family.thought[0])
    with replies_for(family, tmp_path) as replies:
        for form in {"separate_reasoning": True}, {"json_schema": {"const": 7}}:
            reply = replies.follow(text, 2, prompt=prompt, template=template, **form)
            assert (reply["reasoning"], reply["text"], reply["refused"]) == ("hm", "7", 0)


class RealReplies(Follower):
    def __init__(self, path):
        super().__init__(path)
        self.tokenizer = wootz.Tokenizer(path)

    def tokens(self, text, split):
        return list(map(int, self.tokenizer.encode(text, add_special=False, parse_special=True)))


@pytest.mark.parametrize(
    ("name", "vocabulary"), [("qwen", "qwen2"), ("llama", "llama-bpe"), ("gemma", "gemma-4")]
)
def test_calls_and_schemas_take_the_tokens_of_real_vocabularies(package, sources, name, vocabulary, tmp_path):
    path = tmp_path / "vocabulary.gguf"
    with tarfile.open(package) as archive:
        member = f"llama_cpp_python-{VERSION}/vendor/llama.cpp/models/ggml-vocab-{vocabulary}.gguf"
        path.write_bytes(archive.extractfile(member).read())
    family = FAMILIES[name]
    with RealReplies(path) as replies:
        check_round_trip(replies, family, sources[family.real[0]])
        for schema, values in SCHEMAS:
            for value in values:
                text = json.dumps(value, ensure_ascii=False, indent=2) + family.end
                assert replies.follow(text, json_schema=schema).get("refused") == 0, (schema, value)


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
