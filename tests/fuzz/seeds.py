"""Writes sound inputs for each fuzzer: seeds.py FOLDER fills FOLDER/NAME for each targets/NAME.cpp."""

import io
import json
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from exports import COMMAND, export
from gguf import GGUFReader
from mock_hub import tree_entry
from onnx import ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper
from onnx_models import Graph
from random_templates import random_template, variables
from safetensors.torch import save as safetensors_bytes
from templates import theirs
from test_forms import SCHEMAS
from tiny_encoders import Encoder
from tiny_llms import FOLDER_VARIANTS, VARIANTS, VOCABULARY, contents_of, tiny_model
from tokenizer_parts import CHARSMAP, PARTS, tokenizer_with
from tool_calls import TOOLS, calls_for, exchange
from tool_templates import FAMILIES

from bench.llm.files import Contents, Keys, made_up_tokenizer

TESTS = Path(__file__).parents[1]
EXPORTS = sorted(TESTS.glob("compatibility/exports/*.pt2"))

# Of a float32 [n, 4, 6] and an int64 [3]. They are short, so that a mutation is likely to hit an argument.
FUNCTIONS: list[Callable[[torch.Tensor, torch.Tensor], Any]] = [
    lambda x, i: (
        x.permute(2, 0, 1)[1:5:2].reshape(2, -1),
        x.split(2, 1)[1].unsqueeze(1).expand(-1, 2, 2, 6),
    ),
    lambda x, i: (x[:, i], x.index_select(2, i), torch.cat([x, x.flip(1)], 1), F.pad(x, (1, 2)).tril(1)),
    lambda x, i: (x.softmax(1).sum((0, 2)), x.cumsum(1).argmax(2), F.layer_norm(x, (6,)), x.clamp(0, 1) ** 2),
    lambda x, i: (
        torch.einsum("nab,ncb->nac", x, x),
        F.scaled_dot_product_attention(x, x, x, is_causal=True),
    ),
    lambda x, i: (F.conv1d(x, x.new_ones(2, 2, 3), None, 2, 1, 1, 2), F.max_pool2d(x, 2), F.avg_pool1d(x, 3)),
    lambda x, i: (F.interpolate(x, scale_factor=2), torch.arange(1, x.shape[0] * 2, 3), x.repeat(1, 2, 1)),
    lambda x, i: (x[:, 0].mul_(2).nonzero(), x[x > 0], F.embedding(i, x[0])),
]


def header_of(contents: Contents, folder: Path) -> bytes:
    path = contents.write(folder / "model.gguf")
    return path.read_bytes()[: GGUFReader(path).data_offset]


def archive(folder: Path) -> Iterator[bytes]:
    yield from (path.read_bytes() for path in EXPORTS)
    with (
        zipfile.ZipFile(EXPORTS[0]) as old,
        zipfile.ZipFile(folder / "new", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
    yield (folder / "new").read_bytes()


def documents_of(path: Path) -> bytes:
    def without_metadata(fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"metadata": {}} if "target" in fields else fields

    with zipfile.ZipFile(path) as file:
        names = [name for name in file.namelist() if name.endswith(".json")]
        # The program, the weights, the constants.
        documents = [
            json.loads(file.read(name), object_hook=without_metadata) for name in sorted(names)[::-1]
        ]
    return "\n".join(map(json.dumps, documents)).encode()


def export_json(folder: Path) -> Iterator[bytes]:
    yield documents_of(EXPORTS[0])
    for function in FUNCTIONS:
        inputs = torch.ones(5, 4, 6), torch.tensor([0, 1, 3])
        program = export(function, *inputs, dynamic=({0: torch.export.Dim.AUTO}, None))
        torch.export.save(program, folder / "model.pt2")
        yield documents_of(folder / "model.pt2")


def samples(folder: Path) -> Iterator[bytes]:
    x, weight = torch.ones(2, 3).T, torch.nn.Parameter(torch.ones(4, dtype=torch.bfloat16))
    for inputs in [((x, x), {}), (([x[1:], 0.5, None],), {"weight": weight})]:
        torch.save(inputs, folder / "archive.pt")
        with zipfile.ZipFile(folder / "archive.pt") as file:
            yield file.read("archive/data.pkl")


def gguf(folder: Path) -> Iterator[bytes]:
    for variant in VARIANTS:
        width = 96 if variant == "phi3" else 48  # Its divisors fix its width.
        contents = contents_of(tiny_model(variant, hidden_size=width, intermediate_size=32))
        contents.tokenizer = {}
        contents.keys["vocab_size"] = VOCABULARY
        yield header_of(contents, folder)


def safetensors(folder: Path) -> Iterator[bytes]:
    tensors = {"a.weight": torch.ones(3, 2), "b": torch.ones(2).bfloat16(), "c": torch.ones(()).byte()}
    yield safetensors_bytes(tensors, {"format": "pt"})


def joined_files(model: Path, *more: object) -> bytes:
    weights = (model / "model.safetensors").read_bytes()
    header = weights[8 : 8 + int.from_bytes(weights[:8], "little")]
    texts = [json.loads((model / "config.json").read_text()), *more]
    return b"\f".join([header, *(json.dumps(text).encode() for text in texts)])


def folder(scratch: Path) -> Iterator[bytes]:
    generation = {"eos_token_id": [1, 2], "do_sample": True, "top_p": 0.9, "suppress_tokens": [3]}
    tokens = {"bos_token": {"content": "<s>"}, "chat_template": [{"name": "default", "template": "{{ 1 }}"}]}
    for variant in VARIANTS | FOLDER_VARIANTS:
        tiny_model(variant, intermediate_size=32).bfloat16().save_pretrained(scratch)
        yield joined_files(scratch, generation, tokens)
    settings = {
        "prompts": {"query": "a"},
        "default_prompt_name": "query",
        "activation_fn": "torch.nn.Identity",
    }
    for name in "bert", "xlm-roberta-reranker", "nomic-bert", "modern-bert-reranker", "qwen3-reranker":
        model = Encoder(name, scratch / name, max_seq_length=9).folder
        modules = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
        files = {"modules": modules, "sentence_bert_config": {}, "config_sentence_transformers": settings}
        files |= {"1_Pooling/config": {}, "1_LogitScore/config": {}}
        paths = {model / f"{file}.json": usual for file, usual in files.items()}
        texts = [json.loads(path.read_text()) if path.exists() else usual for path, usual in paths.items()]
        yield joined_files(model, {}, {"model_max_length": 9}, *texts)


def tokenizer(folder: Path) -> Iterator[bytes]:
    def merged(model: str, pre: str, space: str, alphabet: list[str]) -> Keys:
        tokens = ["<s>", "<b>", *alphabet, "ab", space + "ab", "12"]
        keys = {
            "model": model,
            "pre": pre,
            "tokens": tokens,
            "token_type": [3, 4] + [1] * (len(tokens) - 2),
            "merges": ["a b", space + " ab", "1 2"],
            "bos_token_id": 0,
            "unknown_token_id": 0,
        }
        return {f"tokenizer.ggml.{key}": value for key, value in keys.items()}

    # GPT-2's characters for the bytes.
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    alphabet = [chr(code) for code in (*plain, *range(256, 512 - len(plain)))]
    vocabularies = [
        merged("gpt2", pre, "Ġ", alphabet) for pre in ("gpt-2", "llama-bpe", "qwen2", "tekken", "falcon")
    ]
    vocabularies.append(merged("bert", "", "▁", list("▁ab12")) | {"tokenizer.ggml.seperator_token_id": 1})
    scores = {"tokenizer.ggml.scores": [-1.0] * 10, "tokenizer.ggml.precompiled_charsmap": list(CHARSMAP)}
    vocabularies.append(merged("t5", "", "▁", list("▁ab12")) | scores)
    for keys in (*vocabularies, merged("gemma4", "gemma4", "▁", list("▁ab12")), made_up_tokenizer(262)):
        yield header_of(Contents("llama", {}, keys, {}), folder) + "<s>ab  ab'<b>1212 w1 é\n".encode()


def tokenizer_json(folder: Path) -> Iterator[bytes]:
    for parts in PARTS.values():
        yield json.dumps(tokenizer_with(parts, size=20), ensure_ascii=False).encode()


def jinja(folder: Path) -> Iterator[bytes]:
    data = variables("word")
    # The target puts a byte into the data that is not UTF-8, and so cannot go into a URL.
    sources = [source for source in map(random_template, range(100)) if "urlencode" not in source]
    sound = [
        f"{{% with %}}{source}{{% endwith %}}" for source in sources if isinstance(theirs(source, data), str)
    ]
    for start in range(0, len(sound) - 5, 6):
        yield f"{json.dumps(data)}\n{{% if true %}}{''.join(sound[start : start + 6])}{{% endif %}}".encode()


def grammar(folder: Path) -> Iterator[bytes]:
    for schema, _ in SCHEMAS:
        yield f"schema\n{json.dumps(schema)}".encode()
    yield b"regex\n" + rb"(?:[^a-c\d]{2,5}|(\u00e9.)*\w+?|)"
    yield b'grammar\nroot ::= ( item "," )* item? # A list.\nitem ::= [0-9]{1,3} | "(" root ")" | .'


def reply(folder: Path) -> Iterator[bytes]:
    for family in FAMILIES.values():
        text = exchange(family.template, calls_for(family), content="So.", reasoning_content="Hm.")[1]
        yield f"{json.dumps({'template': family.template, 'tools': json.dumps(TOOLS)})}\n{text}".encode()


def package(folder: Path) -> Iterator[bytes]:
    command = [COMMAND, "compile", EXPORTS[0], "--target", "native,cuda:sm_90", "-o", folder / "model.wootz"]
    subprocess.run(command, check=True)
    for path in (folder / "model.wootz", *TESTS.glob("compatibility/*.wootz")):
        file = path.read_bytes()
        yield file[48 : 48 + struct.unpack_from("<Q", file, 24)[0]]


def ir_text(folder: Path) -> Iterator[bytes]:
    yield (TESTS / "compiler/ir/version1/everything.wir").read_bytes()
    # With loops, and with a size from data.
    program = export(
        lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))[x > 0],
        torch.ones(3),
        dynamic=({0: torch.export.Dim.AUTO},),
    )
    torch.export.save(program, folder / "model.pt2")
    yield subprocess.check_output([COMMAND, "opt", folder / "model.pt2"])


def object_file(folder: Path) -> Iterator[bytes]:
    (folder / "unit.cpp").write_text("static int n; float f(float x) { return x * 0.3f + ++n; }")
    for compiler in ("g++", "aarch64-linux-gnu-g++-12"):
        if shutil.which(compiler):
            subprocess.run([compiler, "-O1", "-fPIC", "-c", "unit.cpp"], cwd=folder, check=True)
            yield (folder / "unit.o").read_bytes()


def npy(folder: Path) -> Iterator[bytes]:
    arrays = [np.ones((2, 3), ">f4", order="F"), np.arange(3), np.array(True), np.empty((0, 2), np.float16)]
    for index, array in enumerate(arrays):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version=(1 + index % 3, 0))
        yield file.getvalue()


def npz(folder: Path) -> Iterator[bytes]:
    for save in (np.savez, np.savez_compressed):
        file = io.BytesIO()
        save(file, np.arange(3, dtype=np.uint16), x=np.array([[0.5, 1e300]]))
        yield file.getvalue()


def request(folder: Path) -> Iterator[bytes]:
    schema = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
    function = {"name": "f", "description": "d", "parameters": schema, "strict": True}
    call = {"name": "f", "arguments": '{"a": 1}'}
    shared = {
        "model": "m",
        "temperature": 0.5,
        "top_p": 0.9,
        "top_k": 3,
        "min_p": 0,
        "seed": -1,
        "stop": ["a"],
    }
    shared |= {"logit_bias": {"5": -100}, "presence_penalty": 1, "stream_options": {"include_usage": True}}
    chat = {
        "messages": [
            {"role": "developer", "content": [{"type": "text", "text": "é"}]},
            {"role": "assistant", "reasoning": "r", "tool_calls": [{"id": "1", "function": call}]},
            {"role": "tool", "tool_call_id": "1", "content": "2"},
        ],
        "tools": [{"type": "function", "function": function}],
        "tool_choice": {"type": "function", "function": {"name": "f"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}},
        "chat_template_kwargs": {"enable_thinking": True, "style": [1]},
    } | {"reasoning_effort": "low", "logprobs": True, "top_logprobs": 2, "n": 2, "max_tokens": 5}
    completion = {"prompt": ["a", [3, 4]], "logprobs": 1, "echo": False, "best_of": 1, "regex": "a+"}
    response = {
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "a"}]},
            {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "r"}]},
            {"type": "function_call", "call_id": "1", **call},
            {"type": "function_call_output", "call_id": "1", "output": "2"},
        ],
        "tools": [{"type": "function", **function}],
        "tool_choice": {
            "type": "allowed_tools",
            "mode": "auto",
            "tools": [{"type": "function", "name": "f"}],
        },
        "text": {"format": {"type": "json_object"}},
    } | {"instructions": "i", "reasoning": {"effort": "none"}, "include": ["message.output_text.logprobs"]}
    inputs = {"model": "m", "truncate": True, "prompt_name": "query"}
    for path, fields in [
        ("embeddings", {"input": ["a", [3, 4]], "dimensions": 2, "encoding_format": "base64"}),
        ("embeddings", {"input": [3, 4], "encoding_format": "float", "normalize": False}),
        ("rerank", {"query": "a", "documents": ["b", {"text": "c"}], "top_n": 1, "return_documents": True}),
    ]:
        yield f"POST /v1/{path} HTTP/1.1\r\nHost: localhost\r\n\r\n{json.dumps(inputs | fields)}".encode()
    for path, fields in {"chat/completions": chat, "completions": completion, "responses": response}.items():
        head = f"POST /v1/{path} HTTP/1.1\r\nHost: localhost:80\r\n".encode()
        for stream in (False, True):
            yield head + b"\r\n" + json.dumps(shared | fields | {"stream": stream}).encode()
    body = b'{"input": "a"}'
    head += b"Origin: http://localhost:80\r\nAuthorization: Bearer key\r\nExpect: 100-continue\r\n"
    yield head + b"Connection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    yield head + b"Transfer-Encoding: chunked\r\n\r\n%x;a=b\r\n%s\r\n0\r\nA: b\r\n\r\n" % (len(body), body)


def hub_listing(folder: Path) -> Iterator[bytes]:
    shards = [f"model-0000{part}-of-00002.safetensors" for part in (1, 2)]
    for names in (
        ["config.json", "model.safetensors", "2_Dense/model.safetensors", 'é "\\/\n.bin', "modeling.py"],
        ["config.json", "model.safetensors.index.json", "additional_chat_templates/a.jinja", *shards],
        ["m-UD-Q4_K_M.gguf", "mmproj.gguf", *(f"a/m-Q4_K_M-0000{part}-of-00002.gguf" for part in (1, 2))],
    ):
        page = [{"type": "directory"}, *(tree_entry(name, b"a") | {"xetHash": "0" * 64} for name in names)]
        index = {"weight_map": dict(zip("ab", shards, strict=True)), "link": '<a>; rel="next"'}
        yield f"{json.dumps(page)}\0{json.dumps(index)}".encode()


def onnx_body(inputs: list[str], outputs: list[str], *nodes: Any) -> Any:
    ports = ([ValueInfoProto(name=name) for name in names] for names in (inputs, outputs))
    return helper.make_graph(nodes, "body", *ports)


# Of a float32 [n, 4, 6] and an int64 [3], as FUNCTIONS are.
ONNX_GRAPHS: list[Callable[[Any, str, str], list[str]]] = [
    lambda g, x, i: [g.Reshape(x, g.Concat(g.Gather(g.Shape(x), [0]), [-1], axis=0)), g.Expand(i, [2, 1])],
    lambda g, x, i: [g.Slice(x, [5], [0], [2], [-2]), g.Pad(x, [0, 1, 2, 0, 1, 2], mode="reflect")],
    lambda g, x, i: [*g.Split(x, [1, 3], axis=1, outputs=2), g.Tile(g.Transpose(x, perm=[2, 0, 1]), i)],
    lambda g, x, i: [g.Gather(x, i, axis=2), g.NonZero(g.Greater(x, 0.0)), *g.TopK(x, [2], outputs=2)],
    lambda g, x, i: [g.ReduceSum(g.Softmax(x, axis=1), [0, 2]), g.CumSum(x, 1), g.Cast(i, to=1)],
    lambda g, x, i: [g.Einsum(x, x, equation="nab,ncb->nac"), g.LayerNormalization(x, [1.0] * 6)],
    lambda g, x, i: [
        g.Conv(x, np.ones((2, 2, 3), "float32"), group=2, pads=[1, 1], strides=[2]),
        g.MaxPool(x, kernel_shape=[2], ceil_mode=1),
        g.Resize(x, None, [1.0, 1.0, 2.0], mode="linear"),
    ],
    lambda g, x, i: [g.GRU(x, np.ones((1, 3, 6), "float32"), np.ones((1, 3, 1), "float32"), hidden_size=1)],
    lambda g, x, i: [g.Squeeze(g.Unsqueeze(x, g.input("int64", [1]))), g.Neg(g.input("float32", None))],
    lambda g, x, i: [
        g.Loop(
            g.ReduceMax(i, keepdims=0),
            None,
            x,
            body=onnx_body(["n", "go", "y"], ["go", "z"], helper.make_node("Add", ["y", x], ["z"])),
        ),
        g.If(np.array(True), then_branch=onnx_body([], [x]), else_branch=onnx_body([], [x])),
    ],
]


def onnx_of_every_encoding() -> ModelProto:
    g = Graph()
    outside = TensorProto(name="outside", dims=[4], data_type=TensorProto.FLOAT, data_location="EXTERNAL")
    for key, value in {"location": "weights", "offset": "8", "length": "16"}.items():
        outside.external_data.add(key=key, value=value)
    g.initializers += [
        outside,
        *(helper.make_tensor(f"t{kind}", kind, [3], [0, 1, 1]) for kind in (1, 3, 7, 9, 22)),
    ]
    model = g.model("outside", "t1", "t3", "t7", "t9", g.node("Own", "sparse", domain="local", slope=0.5))
    values, indices = helper.make_tensor("sparse", 1, [1], [2]), numpy_helper.from_array(np.array([[1, 2]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 3]))
    node = helper.make_node("LeakyRelu", ["x"], ["y"], "/a/a.0/Relu", "a.py(1): f")
    node.attribute.add(name="alpha", ref_attr_name="slope", type="FLOAT")
    model.functions.append(helper.make_function("local", "Own", ["x"], ["y"], [node], model.opset_import))
    return model


def onnx(scratch: Path) -> Iterator[bytes]:
    yield onnx_of_every_encoding().SerializeToString()
    for build in ONNX_GRAPHS:
        g = Graph()
        yield g.model(*build(g, g.input("float32", ["n", 4, 6]), g.input("int64", [3]))).SerializeToString()


MAKERS = {
    maker.__name__: maker
    for maker in (
        archive,
        export_json,
        samples,
        onnx,
        gguf,
        safetensors,
        folder,
        tokenizer,
        tokenizer_json,
        jinja,
        grammar,
        reply,
        package,
        ir_text,
        object_file,
        npy,
        npz,
        request,
        hub_listing,
    )
}


def write_seeds(target: str, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        seeds = {folder / f"seed-{i}": seed for i, seed in enumerate(MAKERS[target](Path(scratch)))}
    for path, seed in seeds.items():
        path.write_bytes(seed)
    return list(seeds)


if __name__ == "__main__":
    for target in MAKERS:
        write_seeds(target, Path(sys.argv[1]) / target)
