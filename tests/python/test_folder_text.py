"""The tokenizer, chat template and generation defaults of a Hugging Face folder, against `transformers`."""

import json
import re
import shutil

import pytest
import servers
import talker
import tokenizers
import transformers
from huggingface_hub import snapshot_download
from talker import BOS, CONTEXT, EOS, TEMPLATE
from test_cli import wootz as command
from test_folders import edit_config
from tiny_llms import VOCABULARY, expected_logits, worst_error

import wootz
from bench.llm.convert import SMOLLM2
from bench.llm.files import made_up_tokenizer

HELLO = [{"role": "user", "content": "Hello <|im_start"}]
OPTIONS = {"context": CONTEXT, "cache_dtype": "float32"}  # As talker's, whose kernels then serve.
FLAGS = ["-c", CONTEXT, "--cache-dtype", "float32"]


@pytest.fixture(scope="module")
def theirs():
    """It has fewer tokens than the model has logits, as most have."""
    texts = made_up_tokenizer(VOCABULARY)["tokenizer.ggml.tokens"][:280]
    texts[-2:] = ["<|im_start|>", "<|im_end|>"]
    vocabulary = {text: token for token, text in enumerate(texts)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], byte_fallback=True))
    tokenizer.decoder = tokenizers.decoders.Sequence(
        [tokenizers.decoders.ByteFallback(), tokenizers.decoders.Fuse()]
    )
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", None, [("<s>", BOS)])
    tokenizer.add_special_tokens(texts[:3] + texts[-2:])
    template = "{{ bos_token }}" + TEMPLATE + "{{ pad_token }}"
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<s>",
        eos_token="</s>",
        pad_token="<unk>",
        chat_template=template,
    )


@pytest.fixture
def folder(theirs, tmp_path):
    path = tmp_path / "talker-0.1"
    talker.model().save_pretrained(path)
    theirs.save_pretrained(path)
    edit_config(path, max_position_embeddings=CONTEXT)
    return path


def greedy(theirs, prompt, count):
    tokens = []
    for _ in range(count):
        logits = expected_logits(talker.model(), prompt + tokens)[-1]
        tokens.append(int(logits[: len(theirs)].argmax()))
    return tokens


def made(stream):
    return [entry.token for entry in stream.finish().logprobs]


def test_the_tokenizer_and_its_template(theirs, folder):
    def assert_renders(**options):
        expected = theirs.apply_chat_template(HELLO, tokenize=False, add_generation_prompt=True)
        assert wootz.Tokenizer(folder).apply_chat_template(HELLO, **options) == expected

    assert wootz.Tokenizer(folder).encode("Héllo") == theirs.encode("Héllo")
    assert_renders()
    edit_config(folder, name="tokenizer_config.json", chat_template="the file wins")
    assert_renders()
    (folder / "additional_chat_templates").mkdir()
    shutil.move(folder / "chat_template.jinja", folder / "additional_chat_templates" / "mine.jinja")
    assert_renders(chat_template="mine")
    # As transformers 4 wrote them.
    listed = [{"name": "default", "template": theirs.chat_template}]
    edit_config(
        folder, ["pad_token"], "tokenizer_config.json", chat_template=listed, bos_token={"content": "<s>"}
    )
    edit_config(folder, name="special_tokens_map.json", pad_token="<unk>")
    edit_config(folder, model_type="one that Wootz lacks")
    assert_renders()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version"', '// Mine.\n"version"', "tokenizer.json: not valid JSON: parse error at line 2"),
        (
            '"<s>": 1,',
            '"<s>": 1.0,',
            "tokenizer.json: '<s>' has 1.0 where a whole number with no sign or point",
        ),
        ("(?s).*", "", "tokenizer.json is empty"),
    ],
)
def test_a_damaged_tokenizer_is_named(folder, old, new, message):
    path = folder / "tokenizer.json"
    path.write_text(re.sub(old, new, path.read_text()))
    assert message in command("chat", folder, "-p", "Hello", "--print-prompt", status=1)


def test_a_folder_and_its_package_chat(theirs, folder):
    prompt = theirs.apply_chat_template(HELLO, add_generation_prompt=True, return_dict=False)
    expected = greedy(theirs, prompt, 8)
    edit_config(folder, name="generation_config.json", do_sample=False)
    assert made(wootz.LLM(folder, draft=folder, **OPTIONS).chat(HELLO, max_tokens=8, logprobs=0)) == expected

    package = folder.with_name("talker.wootz")
    command("compile", folder, "-o", package, "--target", "native", *FLAGS)
    shutil.rmtree(folder)
    stream = wootz.LLM(package).chat(HELLO, max_tokens=8, logprobs=0)
    assert made(stream) == expected
    assert stream.usage.prompt_tokens == len(prompt)
    assert json.loads(command("tokenize", package, "-p", "Héllo", "--json")) == theirs.encode("Héllo")


def test_generation_defaults(theirs, folder):
    def generated(**config):
        (folder / "generation_config.json").write_text(json.dumps({"do_sample": True, "top_k": 1} | config))
        return made(wootz.LLM(folder, **OPTIONS).generate("a", max_tokens=6, logprobs=0))

    expected = greedy(theirs, theirs.encode("a"), 6)
    assert generated() == expected
    assert generated(eos_token_id=[EOS, expected[4]]) == expected[: expected.index(expected[4])]
    assert generated(suppress_tokens=expected[:1])[0] != expected[0]
    with pytest.warns(RuntimeWarning, match="num_beams"):
        generated(num_beams=4)


def test_the_server_has_the_name_of_the_folder(folder):
    with servers.serving(f"{folder}/", *FLAGS) as server:
        reply = server.client().chat.completions.create(model="", messages=HELLO, max_tokens=2)
        assert [model.id for model in server.client().models.list()] == ["talker-0.1"]
        assert reply.usage.completion_tokens == 2


@pytest.mark.exhaustive
def test_smollm2_matches_transformers():
    folder = snapshot_download(SMOLLM2, allow_patterns=["*.json", "model.safetensors"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    tokens = model.generate(**prompt, do_sample=False, max_new_tokens=30)[0].tolist()
    llm = wootz.LLM(folder, 512, cache_dtype="float32")
    assert worst_error(llm.logits(tokens), expected_logits(model, tokens)) < 1e-4
    reply = llm.chat(messages, temperature=0, max_tokens=30).finish()
    assert reply == tokenizer.decode(tokens[prompt.input_ids.shape[1] :], skip_special_tokens=True)
    assert reply.finish_reason == "stop"
