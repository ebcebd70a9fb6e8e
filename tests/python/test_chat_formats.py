"""A conversation's tokens are those of the text that `transformers` renders from the file's template.

SmolLM2's template is real. The others say in few words what those of their families do without tools.
"""

import json
import subprocess
from pathlib import Path

import pytest
from tokenizers import Tokenizer, decoders, normalizers, pre_tokenizers
from transformers.utils.chat_template_utils import render_jinja_template
from vocabularies import FAMILIES, SMOLLM2, download

PROGRAM = Path(__file__).parents[2] / "build" / "tests" / "chat_tokens"

SPLIT = """{% set system = messages[0].content if messages[0].role == 'system' else none %}
{% set turns = messages if system is none else messages[1:] %}
"""
CHATML = r"""{% for message in messages %}
{{- '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' -}}
{% endfor %}{{ '<|im_start|>assistant\n' }}"""
QWEN2 = (
    r"""{% if tools %}{{ "Here are some functions to call" }}{% elif messages[0].role != 'system' %}
{{- '<|im_start|>system\nYou\'re a plain test model.<|im_end|>\n' }}{% endif %}"""
    + CHATML
)
FORGETFUL = CHATML.replace(
    "message.content",
    r"""(message.content.split('</think>')[-1].lstrip('\n')
         if message.role == 'assistant' and '</think>' in message.content else message.content)""",
)
QWEN3 = FORGETFUL + r"{% if enable_thinking is false %}{{ '<think>\n\n</think>\n\n' }}{% endif %}"
LLAMA2 = (
    SPLIT
    + r"""{% for message in turns %}{% set content = message.content %}
{% if loop.first and system is not none %}
{% set content = '<<SYS>>\n' + system + '\n<</SYS>>\n\n' + content %}{% endif %}
{{- bos_token + '[INST] ' + content.strip() + ' [/INST]' if message.role == 'user'
    else ' ' + content.strip() + ' ' + eos_token -}}
{% endfor %}"""
)
LLAMA3_TURNS = r"""{% for message in turns %}
{{- '<|start_header_id|>' + message.role + '<|end_header_id|>\n\n' + message.content | trim + '<|eot_id|>' -}}
{% endfor %}{{ '<|start_header_id|>assistant<|end_header_id|>\n\n' }}"""
GEMMA3 = (
    SPLIT
    + r"""{{ bos_token }}{% for message in turns %}
{{- '<start_of_turn>' + message.role.replace('assistant', 'model') + '\n' -}}
{{ system + '\n\n' if loop.first and system is not none }}{{ message.content | trim + '<end_of_turn>\n' -}}
{% endfor %}{{ '<start_of_turn>model\n' }}"""
)
GEMMA4 = (
    SPLIT
    + r"""{{ bos_token }}{% if enable_thinking or system is not none %}
{{- '<|turn>system\n' }}{{ '<|think|>\n' if enable_thinking }}{{ (system or '') | trim + '<turn|>\n' -}}
{% endif %}{% for message in turns %}
{{- '<|turn>' + message.role.replace('assistant', 'model') + '\n' -}}
{{ message.content.split('<channel|>')[-1] | trim + '<turn|>\n' -}}
{% endfor %}{{ '<|turn>model\n' }}"""
)
NO_THOUGHT = r"{{ '<|channel>thought\n<channel|>' if not enable_thinking }}"


def mistral(opener, closer, reply, where="first"):
    return (
        SPLIT
        + "{% set system_message = system %}{{ bos_token }}{% for message in turns %}"
        + f"{{% if message.role == 'user' %}}{{{{ '{opener}' }}}}"
        + rf"{{{{ system + '\n\n' if loop.{where} and system_message is not none }}}}"
        + f"{{{{ message.content + '{closer}' }}}}{{% else %}}{{{{ {reply} }}}}{{% endif %}}{{% endfor %}}"
    )


def dated_llama3(date):
    return (
        SPLIT
        + r"""{{ bos_token + '<|start_header_id|>system<|end_header_id|>\n\n' -}}
{{ 'Cutting Knowledge Date: December 2023\n' }}{{ 'Today Date: ' + date_string | default(DATE) + '\n\n' -}}
{{ (system or '') | trim + '<|eot_id|>' }}""".replace("DATE", date)
        + LLAMA3_TURNS
    )


TEMPLATES = {
    "smollm2": ("smollm2", None),
    "chatml": ("qwen", CHATML),
    "qwen2": ("qwen", QWEN2),
    "qwen3": ("qwen", QWEN3),
    "qwen3-thinking": ("qwen", FORGETFUL.replace(r"assistant\n", r"assistant\n<think>\n")),
    "llama2": ("llama2", LLAMA2),
    "mistral-first": ("llama2", mistral("[INST] ", " [/INST]", "message.content + eos_token + ' '")),
    "mistral-0.2": ("llama2", mistral(" [INST] ", " [/INST]", "' ' + message.content + eos_token")),
    "mistral-0.3": (
        "mistral",
        mistral("[INST] ", "[/INST]", "' ' + message.content | trim + eos_token", "last"),
    ),
    "llama3": ("llama3", "{% set turns = messages %}{{ bos_token }}" + LLAMA3_TURNS),
    "llama3.1": ("llama3", dated_llama3("'26 Jul 2024'")),
    "llama3.2": ("llama3", dated_llama3("strftime_now('%d %b %Y')")),
    "gemma3": ("gemma3", GEMMA3),
    "gemma4-small": ("gemma4", GEMMA4),
    "gemma4": ("gemma4", GEMMA4.replace(r"<|think|>\n", "<|think|>") + NO_THOUGHT),
}


class Chat:
    def __init__(self, folder, family, template):
        self.vocabulary = FAMILIES[family]()
        self.template = template or json.loads(download(SMOLLM2, "tokenizer_config.json"))["chat_template"]
        self.path = self.vocabulary.write(folder / "vocabulary.gguf", self.template)
        self.reference = Tokenizer.from_str(self.vocabulary.reference.to_str())
        if self.vocabulary.keys.get("add_space_prefix"):
            # As Mistral's does, it puts a space only before text that has none.
            self.reference.normalizer = normalizers.Sequence([])
            self.reference.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="always", split=False)

    def ours(self, messages, enable_thinking=None, date_string=""):
        return run(self.path, messages, enable_thinking, date_string)

    def theirs(self, messages, **options):
        keys = self.vocabulary.keys
        options |= {f"{name}_token": keys["tokens"][keys[f"{name}_token_id"]] for name in ("bos", "eos")}
        conversation = [{"role": role, "content": content} for role, content in messages]
        texts, _ = render_jinja_template(
            [conversation], chat_template=self.template, add_generation_prompt=True, **options
        )
        return self.reference.encode(texts[0], add_special_tokens=False).ids


def run(path, messages, thinking=None, date=""):
    """The tokens, or the error's message."""
    words = [{None: "default", True: "on", False: "off"}[thinking], date, *(w for m in messages for w in m)]
    result = subprocess.run([PROGRAM, path, *words], capture_output=True, text=True)
    return result.stderr if result.returncode else [int(token) for token in result.stdout.split()]


@pytest.mark.parametrize("name", TEMPLATES)
def test_tokens_equal_those_of_the_rendered_text(name, tmp_path):
    chat = Chat(tmp_path, *TEMPLATES[name])
    thought = "<|channel>thought\nHm<channel|>" if "gemma4" in name else "<think>\nHm\n</think>\n\n"
    turns = [("user", "\n\n Hello\u3000"), ("assistant", " the world \n"), ("user", "é 12345!")]
    conversations = [
        [("user", "Hello")],
        [("user", "")],
        [("system", ""), ("user", "a")],
        turns,
        [("system", " Be brief.\n"), *turns, ("assistant", thought + "Yes"), ("user", "\x1c{{ a }}\r\n")],
    ]
    settings = [{}, {"date_string": "01 Feb 2025"}]
    if "enable_thinking" in chat.template:
        settings += [{"enable_thinking": True}, {"enable_thinking": False}]
    for messages in conversations:
        for options in settings:
            # Rendered before and after, since midnight may pass.
            before, ours = chat.theirs(messages, **options), chat.ours(messages, **options)
            assert ours in (before, chat.theirs(messages, **options)), (messages, options)


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_message_cannot_write_a_special_token(name, tmp_path):
    chat = Chat(tmp_path, *TEMPLATES[name])
    special = {
        t: added.content for t, added in chat.reference.get_added_tokens_decoder().items() if added.special
    }
    text = "".join(special.values())
    plain = chat.theirs([("system", "a"), ("user", "a")])
    tokens = chat.ours([("system", text), ("user", text)])
    assert [t for t in tokens if t in special] == [t for t in plain if t in special]
    assert decoders.ByteFallback().decode([chat.reference.id_to_token(t) for t in tokens]).count(text) == 2


def test_a_file_that_adds_bos_gets_one_whatever_its_template_does(tmp_path):
    for start in ("", "{{ bos_token }}"):
        chat = Chat(tmp_path, "llama3", "{% set turns = messages %}" + start + LLAMA3_TURNS)
        tokens, bos = chat.ours([("user", "a")]), chat.vocabulary.keys["bos_token_id"]
        assert tokens[0] == bos and tokens.count(bos) == 1


@pytest.mark.parametrize(
    ("template", "error"),
    [
        (None, "has no chat template"),
        ("{{ '<|user|>' }}", "'{{ '<|user|>' }}' is not supported; Wootz supports ChatML"),
        (CHATML.replace(r"assistant\n", "assistant<|im_sep|>"), "is not supported"),
        (
            "{% set rule = 'Always answer in French verse' %}" + CHATML,
            "adds the text 'Always answer in French",
        ),
        (CHATML + "{{ '<think>' }}", "is not supported"),
        ("{# <|im_start|>assistant\n<|im_end|> #}", "is not supported"),
        *((cut, "is not supported") for cut in ("{{", "{#", "{%-", "{{ 'a\\", "{% endif %}{% else %}a")),
    ],
)
def test_other_templates_are_refused(template, error, tmp_path):
    assert error in run(FAMILIES["qwen"]().write(tmp_path / "vocabulary.gguf", template), [("user", "a")])


def test_bad_conversations_are_explained(tmp_path):
    chat = Chat(tmp_path, *TEMPLATES["gemma3"])
    assert "must end with a message from the user" in chat.ours([])
    assert "must end with a message from the user" in chat.ours([("system", "a")])
    assert "the role 'tool' is not supported" in chat.ours([("tool", "a")])
    assert "turn 2 is the user's" in chat.ours([("user", "a"), ("user", "b")])
    assert "cannot turn thinking on" in chat.ours([("user", "a")], enable_thinking=True)
