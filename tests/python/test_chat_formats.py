"""A conversation's text is what `transformers` renders from the template, and its tokens are that text's.

SmolLM2's template is real. The others say in few words what those of their families do.
"""

import dataclasses
import json
import subprocess
from pathlib import Path

import pytest
from tokenizers import Tokenizer, decoders, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast
from vocabularies import FAMILIES, SMOLLM2, download

import wootz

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
{{ (message.content.split('<channel|>')[-1] if message.role == 'assistant' else message.content) | trim -}}
{{ '<turn|>\n' -}}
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
    # Near misses of those.
    "brief": ("qwen", QWEN2.replace(r"You\'re a plain test model.", "Be brief.")),
    "chinese": (
        "qwen",
        r"{% if not tools %}{{ '<|im_start|>system\n你好<|im_end|>\n' }}{% endif %}" + CHATML,
    ),
    "reasoning": ("qwen", CHATML + r"{{ '<reasoning>\n' }}"),
    "eos": ("qwen", CHATML.replace(r"'<|im_end|>\n'", "eos_token")),
    "human": ("qwen", CHATML.replace("message.role", "message.role.replace('user', 'human')")),
    "llama3-dated": ("llama3", dated_llama3("'01 Jan 2025'").replace(" | trim", "")),
    "gemma3-system": (
        "gemma3",
        "{{ bos_token }}"
        + CHATML.replace("<|im_start|>", "<start_of_turn>").replace("<|im_end|>", "<end_of_turn>"),
    ),
}


class Chat:
    def __init__(self, folder, family, template, **named):
        self.vocabulary = FAMILIES[family]()
        self.template = template or json.loads(download(SMOLLM2, "tokenizer_config.json"))["chat_template"]
        self.path = self.vocabulary.write(folder / "vocabulary.gguf", self.template, **named)
        self.reference = Tokenizer.from_str(self.vocabulary.reference.to_str())
        if self.vocabulary.keys.get("add_space_prefix"):
            # As Mistral's does, it puts a space only before text that has none.
            self.reference.normalizer = normalizers.Sequence([])
            self.reference.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="always", split=False)
        keys = self.vocabulary.keys
        self.transformers = PreTrainedTokenizerFast(
            tokenizer_object=self.reference,
            chat_template={"default": self.template, **named},
            **{f"{name}_token": keys["tokens"][keys[f"{name}_token_id"]] for name in ("bos", "eos")},
        )

    def ours(self, messages, thinking=None, **variables):
        return run(self.path, messages, thinking, variables)

    def theirs(self, messages, **options):
        return self.ids(self.their_text(messages, **options))

    def their_text(self, messages, **options):
        options.setdefault("add_generation_prompt", not options.get("continue_final_message"))
        return self.transformers.apply_chat_template(as_dicts(messages), tokenize=False, **options)

    def ids(self, text):
        return self.reference.encode(text, add_special_tokens=False).ids


def as_dicts(messages):
    return [{"role": m[0], "content": m[1]} if isinstance(m, tuple) else m for m in messages]


def run(path, messages, thinking=None, variables=None):
    """The tokens, or the error's message."""
    switch = {None: "default", True: "on", False: "off"}[thinking]
    words = [json.dumps(as_dicts(messages)), json.dumps(variables or {}), switch]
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
    settings = [{}, {"date_string": "01 Feb 2025"}] if "date_string" in chat.template else [{}]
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
    for start in ("", "{{ bos_token }}", "{{ ' ' + bos_token }}"):
        chat = Chat(tmp_path, "llama3", "{% set turns = messages %}" + start + LLAMA3_TURNS)
        tokens, bos = chat.ours([("user", "a")]), chat.vocabulary.keys["bos_token_id"]
        assert bos in tokens[:2] and tokens.count(bos) == 1


def test_only_a_standard_role_can_become_a_special_token(tmp_path):
    template = "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content + '|>' }}{% endfor %}"
    vocabulary = FAMILIES["qwen"]()
    ids = {text: vocabulary.keys["tokens"].index(text) for text in ("<|endoftext|>", "<|im_end|>")}
    tokens = [text.replace("<|endoftext|>", "<|user|>") for text in vocabulary.keys["tokens"]]
    renamed = dataclasses.replace(vocabulary, keys=vocabulary.keys | {"tokens": tokens})
    path = renamed.write(tmp_path / "vocabulary.gguf", template)
    assert run(path, [("user", "a")])[0] == ids["<|endoftext|>"]
    for message in [("im_end", "a"), ("user|><|im_end", "a"), ("cook", "<|user"), ("cook", "<|im_end|>")]:
        text = f"<|{message[0]}|>{message[1]}|>"
        assert run(path, [message]) == vocabulary.encode(text, parse_special=False)


EVERYTHING = """{{ bos_token }}{{ [unk_token is defined, tools, documents, add_generation_prompt, extra] }}
{% for m in messages %}{{ m.role }}: {{ m.reasoning_content }}
{% if m.content is string %}{{ m.content | trim }}
{% else %}{{ m.content | map(attribute='text') | select | join }}{% endif %}{{ m | tojson if not loop.last }}
{% endfor %}{{ eos_token }}"""
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"z": 1.0, "a": None}}}]


def calling(arguments):
    call = {"type": "function", "function": {"name": "f", "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def test_a_template_is_given_what_transformers_gives_it(tmp_path):
    chat = Chat(tmp_path, "qwen", EVERYTHING, tool_use="With tools. " + EVERYTHING, plain=CHATML)
    ours = wootz.Tokenizer(chat.path)
    parts = [{"type": "text", "text": "é😀"}, {"type": "text", "text": " b "}, {"image": object()}]
    history = [
        {"role": "user", "content": parts, "name": "Ann"},
        calling({"n": 1}) | {"reasoning": "Hm"},
        calling('{"n": 1}'),
        {"role": "tool", "content": "2", "tool_call_id": None},
    ]
    started = [*history, {"role": "assistant", "content": "It is ", "thinking": "So "}]
    cases = [
        (history, {}),
        (history, {"tools": TOOLS, "add_generation_prompt": False}),
        (history, {"tools": []}),
        (history, {"documents": [{"title": "T", "text": "x"}], "extra": {"a": [True]}, "eos_token": "!"}),
        (started, {"continue_final_message": True}),
        (started, {"continue_final_message": "thinking"}),
        (history[:1], {"continue_final_message": True}),
        (history[3:], {"chat_template": "plain", "tools": TOOLS}),
        (started[4:], {"chat_template": CHATML, "continue_final_message": True}),
    ]
    for messages, options in cases:
        assert ours.apply_chat_template(messages, **options) == chat.their_text(messages, **options), options


@pytest.mark.parametrize(
    "arguments",
    ["a | tojson", "'' + a", "a", "a if a is string else a | tojson", "a | tojson if a is mapping"],
)
def test_past_arguments_reach_a_template_in_the_form_that_it_takes(arguments, tmp_path):
    template = "{% for m in messages %}{% set a = m.tool_calls[0].function.arguments %}{{ @ }}{% endfor %}"
    chat = Chat(tmp_path, "qwen", template.replace("@", arguments))
    assert chat.ours([calling('{"n": 1}')]) == chat.ids('{"n": 1}')


def test_a_call_without_content_suits_a_template_that_needs_one(tmp_path):
    template = "{{ 'a' + messages[0].content }}{{ messages[0].tool_calls[0].function.arguments | tojson }}"
    chat = Chat(tmp_path, "qwen", template)
    assert chat.ours([calling('{"n": 1}') | {"content": None}]) == chat.ids('a{"n": 1}')


def test_thinking_is_turned_by_whichever_switch_the_template_has(tmp_path):
    messages = [("user", "a")]
    for variable in ("enable_thinking", "thinking"):
        chat = Chat(tmp_path, "qwen", QWEN3.replace("enable_thinking", variable))
        assert chat.ours(messages, False) == chat.theirs(messages, **{variable: False}) != chat.ours(messages)
        assert chat.ours(messages, True) == chat.ours(messages)
    for name, always in (("chatml", False), ("qwen3-thinking", True)):
        chat = Chat(tmp_path, *TEMPLATES[name])
        assert chat.ours(messages, always) == chat.theirs(messages)
        assert "cannot turn thinking" in chat.ours(messages, not always)


def test_a_message_is_never_left_out(tmp_path):
    chat = Chat(tmp_path, "qwen", CHATML.replace("in messages", "in messages if message.role == 'user'"))
    assert "leave out message 1, whose role is 'system'" in chat.ours([("system", "a"), ("user", "a")])
    assert "leave out message 2, whose role is 'tool'" in chat.ours([("user", "a"), ("tool", "1")])
    assert chat.ours([("system", ""), ("user", "a")]) == chat.theirs([("user", "a")])
    for change in ("lower", "capitalize", "replace('_', ' ')"):
        chat = Chat(tmp_path, "qwen", CHATML.replace("message.content", f"message.content | {change}"))
        assert chat.ours([("user", "A_b")]) == chat.theirs([("user", "A_b")])


@pytest.mark.parametrize(
    ("template", "messages", "options", "error"),
    [
        (None, [("user", "a")], {}, "has no chat template, so it may be a base model"),
        ("a\n{% endif %}", [("user", "a")], {}, "the chat template is not valid: line 2"),
        (
            "{{ raise_exception('Take turns') }}",
            [("user", "a")],
            {},
            "fails on this conversation: .*Take turns",
        ),
        (CHATML, [], {}, "the conversation is empty"),
        (CHATML, [("user", "a")], {"chat_template": "rag"}, "called 'rag'; choose one of default"),
        (CHATML, [("user", "a")], {"documents": ["a"]}, "the documents must be a list of objects"),
        (CHATML, [("user", None)], {"continue_final_message": True}, "no text in 'content' to continue"),
        ("{{ 1 }}", [("user", "a")], {"continue_final_message": True}, "cannot be continued"),
        (
            CHATML,
            [("user", "a")],
            {"continue_final_message": True, "add_generation_prompt": True},
            "cannot go with",
        ),
    ],
)
def test_what_cannot_be_rendered_is_explained(template, messages, options, error, tmp_path):
    tokenizer = wootz.Tokenizer(FAMILIES["qwen"]().write(tmp_path / "vocabulary.gguf", template))
    assert tokenizer.decode(tokenizer.encode("a")) == "a"
    with pytest.raises(wootz.Error, match=error):
        tokenizer.apply_chat_template(as_dicts(messages), **options)
