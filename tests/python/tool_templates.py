"""Chat templates that write thoughts and calls as those of each family do, and say little else."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    template: str
    real: tuple[str, ...]  # Names in llama.cpp's collection.
    end: str  # After a call.
    special: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    thought: tuple[str, str] | None = None
    has_parallel_calls: bool = True


def chat(start, thought, call, end, text="{{ m.content }}", calls="EACH"):
    each = "{% for c in m.tool_calls or [] %}{% set f = c.function %}" + call + "{% endfor %}"
    return (
        "{% for m in messages %}{% if m.role != 'assistant' %}{{ m.role }}: {{ m.content }}{% else %}"
        + (start + "{% if m.reasoning_content %}" + thought + "{% endif %}")
        + ("{% if m.content %}" + text + "{% endif %}")
        + ("{% if m.tool_calls %}" + calls.replace("EACH", each) + "{% endif %}" + end)
        + ("{% endif %}{% endfor %}{% if add_generation_prompt %}" + start + "{% endif %}")
    )


QWEN_START = "<|im_start|>assistant\n"
QWEN_THOUGHT = r"<think>{{ '\n' + m.reasoning_content + '\n' }}</think>{{ '\n\n' }}"
QWEN_CALL = r"{{ '\n' if m.content or not loop.first }}<tool_call>{{ '\n' }}CALL{{ '\n' }}</tool_call>"
QWEN = {
    "end": "<|im_end|>",
    "special": ("<|im_end|>",),
    "added": ("<think>", "</think>", "<tool_call>", "</tool_call>"),
    "thought": ("<think>", "</think>"),
}
JSON_CALL = '{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}'
XML_CALL = r"""<function={{ f.name }}>
{% for key, value in f.arguments.items() %}<parameter={{ key }}>
{{ value | tojson if value is mapping or (value is sequence and value is not string) else value }}
</parameter>
{% endfor %}</function>"""
MISTRAL = {"end": "</s>", "special": ("[TOOL_CALLS]", "[CALL_ID]", "[ARGS]", "[THINK]", "[/THINK]")}
GEMMA_VALUE = """{% macro write(v) %}{% if v is string %}<|"|>{{ v }}<|"|>{% elif v is mapping %}{{ '{' }}
{%- for k, x in v | dictsort %}{{ k }}:{{ write(x) }}{{ ',' if not loop.last }}{% endfor %}}
{%- elif v is sequence %}[{% for x in v %}{{ write(x) }}{{ ',' if not loop.last }}{% endfor %}]
{%- else %}{{ v if v is none else v | tojson }}{% endif %}{% endmacro %}"""

FAMILIES = {
    "qwen": Family(
        chat(QWEN_START, QWEN_THOUGHT, QWEN_CALL.replace("CALL", JSON_CALL + "}"), "<|im_end|>"),
        ("Qwen-Qwen3-0.6B", "Qwen-Qwen2.5-7B-Instruct", "NousResearch-Hermes-3-Llama-3.1-8B-tool_use"),
        **QWEN,
    ),
    "qwen-xml": Family(
        chat(QWEN_START, QWEN_THOUGHT, QWEN_CALL.replace("CALL", XML_CALL), "<|im_end|>"),
        ("Qwen3.5-4B", "Qwen3-Coder"),
        **QWEN,
    ),
    "llama": Family(
        chat(
            "<|end_header_id|>\n\n", "", JSON_CALL.replace('"arguments"', '"parameters"') + "}", "<|eot_id|>"
        ),
        (
            "meta-llama-Llama-3.1-8B-Instruct",
            "meta-llama-Llama-3.2-3B-Instruct",
            "meta-llama-Llama-3.3-70B-Instruct",
        ),
        "<|eot_id|>",
        ("<|eot_id|>", "<|python_tag|>"),
        has_parallel_calls=False,
    ),
    "mistral-list": Family(
        chat(
            "[/INST]",
            "",
            JSON_CALL + ', "id": "{{ c.id }}"}{{ ", " if not loop.last }}',
            "</s>",
            calls="[TOOL_CALLS][EACH]",
        ),
        ("mistralai-Mistral-Nemo-Instruct-2407",),
        **MISTRAL,
    ),
    "mistral-ids": Family(
        chat(
            "[/INST]",
            "",
            "[TOOL_CALLS]{{ f.name }}[CALL_ID]{{ c.id }}[ARGS]{{ f.arguments | tojson }}",
            "</s>",
        ),
        ("Mistral-Small-3.2-24B-Instruct-2506",),
        **MISTRAL,
    ),
    "mistral": Family(
        chat(
            "[/INST]",
            "[THINK]{{ m.reasoning_content }}[/THINK]",
            "[TOOL_CALLS]{{ f.name }}[ARGS]{{ f.arguments | tojson }}",
            "</s>",
        ),
        ("mistralai-Ministral-3-14B-Reasoning-2512", "unsloth-mistral-Devstral-Small-2507"),
        thought=("[THINK]", "[/THINK]"),
        **MISTRAL,
    ),
    "gemma": Family(
        GEMMA_VALUE
        + chat(
            "<|turn>model\n",
            "<|channel>thought\n{{ m.reasoning_content }}\n<channel|>",
            "<|tool_call>call:{{ f.name }}"
            "{{ '{' + f.arguments + '}' if f.arguments is string else write(f.arguments) }}<tool_call|>",
            "{{ '<|tool_response>' if m.tool_calls else '<turn|>' }}",
        ),
        ("google-gemma-4-31B-it",),
        "<|tool_response>",
        ("<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", '<|"|>', "<|tool_response>", "<turn|>"),
        thought=("<|channel>thought", "<channel|>"),
    ),
    "gpt-oss": Family(
        chat(
            "<|start|>assistant",
            "<|channel|>analysis<|message|>{{ m.reasoning_content }}<|end|><|start|>assistant",
            " to=functions.{{ f.name }}<|channel|>commentary json<|message|>{{ f.arguments | tojson }}",
            "{{ '<|call|>' if m.tool_calls else '<|return|>' }}",
            text="<|channel|>final<|message|>{{ m.content }}",
        ),
        ("openai-gpt-oss-120b",),
        "<|call|>",
        ("<|start|>", "<|channel|>", "<|message|>", "<|constrain|>", "<|end|>", "<|call|>", "<|return|>"),
        thought=("<|channel|>analysis<|message|>", "<|end|><|start|>assistant"),
        has_parallel_calls=False,
    ),
}
