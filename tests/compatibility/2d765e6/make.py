"""How release 2d765e6 made the files in this folder. Never run it again over them.

Each model is stored as a package, and as IR text from its first and last stages. NAME.npz has its calls,
with the results of PyTorch or `transformers`, which that release matched.
"""

import copy
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from gguf import GGMLQuantizationType, TokenType
from tiny_llms import VOCABULARY, expected_logits, quantise, random_tokens, tiny_model

TARGETS = "x86-64,x86-64-v3,x86-64-v4-vnni,aarch64"
TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


class Net(torch.nn.Module):
    """Has each kind of kernel: Winograd, depthwise, matmul, attention, rows, a scan, a sort and a gather."""

    def __init__(self):
        super().__init__()
        self.convolve = torch.nn.Conv2d(16, 16, 3, padding=1)
        self.norm = torch.nn.BatchNorm2d(16)
        self.depthwise = torch.nn.Conv2d(16, 16, 3, stride=4, groups=16)
        self.embed = torch.nn.Embedding(10, 16)
        self.project = torch.nn.Linear(16, 48)
        self.head = torch.nn.Linear(16, 10)

    def forward(self, image, ids):
        pixels = self.depthwise(self.norm(self.convolve(image)).relu()).flatten(2).transpose(1, 2)
        tokens = F.layer_norm(pixels + self.embed(ids)[:, None], (16,))
        heads = self.project(tokens).unflatten(-1, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        scores = self.head(F.gelu(mixed)).mean(1).softmax(-1)
        return scores.cumsum(-1), scores.topk(3).values


class Stream(torch.nn.Module):
    """Has state, a loop, and a size that depends on data."""

    def __init__(self):
        super().__init__()
        self.register_buffer("history", torch.arange(12.0).reshape(3, 4))
        self.register_buffer("calls", torch.zeros((), dtype=torch.int64))

    def forward(self, x):
        self.history[(self.calls % 3)[None]] = x[None]
        self.calls += 1
        start = (torch.tensor(0), self.history.sum(0))
        _, doubled = torch.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, v * 2), start)
        return doubled, x[x > 0].sum()


def wootz(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], check=True, stdout=subprocess.PIPE).stdout


def store(name, source, *options):
    wootz("compile", source, "-o", FOLDER / f"{name}.wootz", "--target", TARGETS, *options)
    wootz("compile", source, "-o", "unused", "--keep-intermediate", "pipeline", "--dump-dir", name, *options)
    (dump,) = Path(name).iterdir()
    first, *_, last = sorted(dump.glob("*.wir"))
    shutil.copy(first, FOLDER / f"{name}-first.wir")
    shutil.copy(last, FOLDER / f"{name}-last.wir")
    texts = first.read_text() + last.read_text()
    for weight in dump.glob("weights/*"):
        if weight.name in texts:
            shutil.copy(weight, FOLDER / "weights")


@torch.no_grad()
def store_module(name, module, calls, shapes=None):
    program = torch.export.export(copy.deepcopy(module), calls[0], dynamic_shapes=shapes)
    torch.export.save(program, f"{name}.pt2")
    store(name, f"{name}.pt2")
    arrays = {}
    for call, inputs in enumerate(calls):
        arrays |= {f"{call}.input.{i}": x.numpy() for i, x in enumerate(inputs)}
        arrays |= {f"{call}.output.{i}": y.numpy() for i, y in enumerate(module(*inputs))}
    np.savez_compressed(FOLDER / f"{name}.npz", **arrays)


def store_language_model():
    model = tiny_model("llama3", hidden_size=64, intermediate_size=64, num_hidden_layers=1)
    contents = quantise(model, lambda: GGMLQuantizationType.Q4_0)
    contents.keys["unknown_to_any_release"] = 7
    contents.tokenizer["tokenizer.ggml.tokens"][VOCABULARY - 2 :] = ["<|im_start|>", "<|im_end|>"]
    contents.tokenizer["tokenizer.ggml.token_type"][VOCABULARY - 2 :] = [TokenType.CONTROL.value] * 2
    contents.tokenizer["tokenizer.ggml.add_space_prefix"] = False
    contents.tokenizer["tokenizer.chat_template"] = TEMPLATE
    store("llm", contents.write(Path("llm.gguf")), "--context", 64)
    tokens = random_tokens(12)
    np.savez_compressed(FOLDER / "llm.npz", tokens=tokens, logits=expected_logits(model, tokens))
    sampled = ["-p", "Hello", "-n", 8, "--temperature", 0]
    texts = {name: wootz(name, FOLDER / "llm.wootz", *sampled).decode() for name in ("generate", "chat")}
    (FOLDER / "llm.json").write_text(json.dumps(texts, indent=2) + "\n")


if __name__ == "__main__":
    COMMAND, FOLDER = (Path(argument).resolve() for argument in sys.argv[1:])
    (FOLDER / "weights").mkdir()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        batch = {0: torch.export.Dim("batch", max=8)}
        images = [(torch.randint(-2, 3, (n, 16, 24, 24)).float(), torch.randint(10, (n,))) for n in (2, 1)]
        store_module("net", Net().eval(), images, (batch, batch))
        wootz("compile", "net.pt2", "-o", FOLDER / "net-cuda.wootz", "--target", "x86-64,aarch64,cuda:sm_80")
        store_module("stream", Stream(), [(torch.randn(4),) for _ in range(4)])
        store_language_model()
