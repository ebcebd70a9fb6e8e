"""Runs the manual's examples as they are written, and checks what they give."""

import itertools
import json
import re
import shlex
import subprocess
from pathlib import Path

import downloads
import numpy as np
import pytest
import talker
import torch
import torch.nn.functional as F
from exports import COMMAND, Function, assert_same

import wootz

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits/model.pt2"

# The examples sample at random, and the tiny model never stops. So they are made greedy and short.
TOKENS = 6
QUESTION = "Why is the sky blue?"
PROMPTS = ["The sky is", "The sea is"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(*examples, **names):
    for example in examples:
        exec(example, names)
    return names


def command(*arguments, status=0, typed=""):
    done = subprocess.run(arguments, input=typed.encode(), capture_output=True, check=False)
    assert done.returncode == status, (arguments, done.stderr)
    return done.stdout.decode()


def commands(page, pattern):
    """The arguments of each `wootz` command on the page that starts so."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    found = [shlex.split(line, comments=True)[1:] for line in lines if re.match(f"wootz {pattern}", line)]
    assert found
    return found


def run_commands(page, pattern, net, x):
    """Their models are exports of `net`, and their input files hold `x`."""
    for arguments in commands(page, pattern):
        printed = command(COMMAND, *arguments)
        options = dict(itertools.pairwise(arguments))
        match arguments[0]:
            case "compile":
                model = wootz.load(options["-o"])
                for entry in re.findall(r"(\w+)=", " ".join(arguments)) or ["forward"]:
                    assert_same(model.entry(entry)(x), net(x))
                if "--dump-dir" in options:
                    assert list(Path(options["--dump-dir"]).glob("compile-0001/001-*.wir"))
            case "opt":
                assert_same(wootz.compile(options["-o"])(x), net(x))
            case "run":
                assert "output.npy" in printed
                assert_same(torch.from_numpy(np.load(f"{options['-o']}/output.npy")), net(x))
            case "inspect":
                assert re.search(rf"input .*: float32\[.*, {x.shape[1]}\]", printed)
                assert re.search(r"output .*: float32\[.*, 4\]", printed)
            case "bench":
                assert f"float32{list(x.shape)}" in printed
                assert float(re.search(r"median +([\d.]+)", printed)[1]) > 0
            case "check":
                assert re.search(r"\bagree", printed)
            case "profile":
                assert re.search(r"\d% .*test_manual\.py:\d+", printed)
            case "report":
                assert "return self.layer(x).relu()" in Path(options["-o"]).read_text()
            case other:
                pytest.fail(f"nothing checks the output of `wootz {other}`")


def run_program(compiler, name, source, *libraries):
    Path(name).write_text(source)
    folder = COMMAND.parents[1] / "lib"
    command(*compiler.split(), name, f"-I{ROOT}/include", f"-L{folder}", f"-Wl,-rpath,{folder}", *libraries)
    return command("./a.out")


class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layer = torch.nn.Linear(width, 4)

    def forward(self, x):
        return self.layer(x).relu()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.gguf").symlink_to(talker.gguf())


@pytest.mark.parametrize("page", ["README.md", "docs/reference/python.md"])
def test_a_module_is_compiled_and_saved(page):
    names = run(blocks(page, "python")[0])
    x = torch.randn(5, 64)
    assert_same(wootz.load("net.wootz")(x), names["net"](x))


def test_torch_compile():
    names = run(blocks("docs/guides/jit.md", "python")[0])
    x = torch.randn(32, 64)
    with torch.no_grad():
        assert_same(names["fast"](x), names["net"](x))


def test_precision():
    names = run(*blocks("docs/guides/precision.md", "python"))
    net, x = names["net"], names["x"]
    for name in ("model", "careful", "calibrated"):
        assert 0 < (names[name](x) - net(x)).norm() / net(x).norm() < 0.03

    # The commands' output is that for the example's model, on the inputs that were recorded for it.
    page = (ROOT / "docs/guides/precision.md").read_text()
    Path("model.pt2").symlink_to(DIGITS)
    images = np.load(DIGITS.parent / "recorded.npz")["images"][:8]
    Path("samples").mkdir()
    for name in ("x.npy", "samples/0.npy"):
        np.save(name, images)
    compiling, checking, calibrating = (
        command(COMMAND, *arguments, *["--target=native"] * (arguments[0] == "compile"))
        for arguments in commands("docs/guides/precision.md", "")
    )
    figures = re.compile(r"\d\.\d+(e-\d+)? *")
    for excerpt in (compiling, checking[checking.index("The layers") :]):
        assert figures.sub("", excerpt) in figures.sub("", page)
    assert "Against float32" in calibrating


def test_jit():
    y = run(*blocks("docs/guides/jit.md", "python")[1:])["y"]
    assert_same(torch.from_numpy(y), F.silu(torch.ones(64, 256)) + 1)


def test_text():
    model = {"type": "WordPiece", "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2}, "unk_token": "[UNK]"}
    ends = {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]}
    Path("tokenizer.json").write_text(json.dumps({"model": model, "post_processor": ends}))
    names = run(*blocks("docs/reference/text.md", "python"), wootz=wootz)
    assert (names["pair_ids"], names["type_ids"]) == ([1, 0, 2, 0, 2], [0, 0, 0, 1, 1])
    assert names["ids"] == [talker.BOS, *talker.spelled("Hello")]


def test_a_language_model(capsys):
    chat, many, schema, _tools, _embedding = blocks("docs/guides/language-models.md", "python")
    names = run(re.sub(r"max_tokens=\d+", f"max_tokens={TOKENS}, temperature=0", chat + many), schema)
    answer = talker.reply(TOKENS, ("user", QUESTION))
    many = "".join(f"{talker.continuation(prompt, TOKENS)} length\n" for prompt in PROMPTS)
    assert capsys.readouterr().out == f"{answer}length {TOKENS}\n{many}"
    assert names["messages"][-1] == {"role": "assistant", "content": answer}
    assert names["city"].model_dump() == json.loads(names["reply"])


@pytest.mark.exhaustive
def test_embedding_and_reranking():
    downloads.skip_if_asked()
    page = "docs/guides/language-models.md"
    names = run(blocks(page, "python")[-1], wootz=wootz)
    assert names["similarities"][0] > 0.6 > 0.2 > names["similarities"][1]
    assert names["scores"][0] > 0.9 > 0.1 > names["scores"][1]
    Path("texts.txt").write_text("\n".join(names["documents"]))
    _, scores = (command(COMMAND, *arguments) for arguments in commands(page, "(embed|rerank)"))
    assert np.array_equal(np.load("vectors.npy"), names["embedder"].embed(names["documents"]))
    assert [json.loads(line) for line in scores.splitlines()] == pytest.approx(names["scores"].tolist())


@pytest.mark.parametrize("page", ["README.md", "docs/reference/command.md", "docs/guides/debugging.md"])
def test_the_commands_on_an_export(page):
    net, x = Net(64), torch.randn(8, 64)
    torch.export.save(torch.export.export(net, (x,)), "model.pt2")
    for name in ("x.npy", "input.npy"):
        np.save(name, x.numpy())
    run_commands(page, r"(?!.*\.gguf|chat)", net, x)  # test_hub.py chats with the README's model.


def test_the_commands_on_a_language_model():
    chat, generate, compiling = commands("docs/guides/language-models.md", r".*\.gguf")
    greedy = [f"--max-tokens={TOKENS}", "--temperature=0"]
    story = talker.continuation("Once upon a time", TOKENS) + "\n"
    assert generate[-2] == "-n" and command(COMMAND, *generate[:-2], *greedy) == story
    assert command(COMMAND, *chat, *greedy, typed=QUESTION) == talker.reply(TOKENS, ("user", QUESTION)) + "\n"
    command(COMMAND, *compiling)
    assert command(COMMAND, "generate", compiling[-1], *generate[2:-2], *greedy) == story


def test_exporting():
    names = run(blocks("docs/guides/exporting.md", "python")[0])
    run_commands("docs/guides/exporting.md", "", names["model"], torch.randn(5, 8))


def test_shipping():
    net, x = Net(8), torch.randn(2, 8)
    for name in ("model.pt2", "encoder.pt2", "decoder.pt2"):
        torch.export.save(torch.export.export(net, (x,)), name)
    # Code for the other CPU family takes lld, test_emit.py builds what is emitted, and the
    # example with a tokenizer has a test of its own.
    run_commands("docs/guides/shipping.md", "compile (?!.*(aarch64|--emit|--tokenizer))", net, x)
    run_commands("docs/guides/shipping.md", "inspect", net, x)
    (emitting,) = commands("docs/guides/shipping.md", "compile .*--emit")
    command(COMMAND, *emitting)
    emitted = {path.name for path in Path("digits").rglob("*")}
    assert {"CMakeLists.txt", "digits_model.h", "digits.weights"} <= emitted


def test_a_custom_operator():
    @torch.library.custom_op("mine::swish", mutates_args=())
    def swish(x: torch.Tensor, beta: float) -> torch.Tensor:
        return F.silu(beta * x) / beta

    swish.register_fake(lambda x, beta: torch.empty_like(x))
    run(*blocks("docs/reference/pytorch-operators.md", "python"), torch=torch, wootz=wootz)
    x = torch.randn(8)
    assert_same(wootz.compile(Function(lambda x: swish(x, 2.0)), (x,))(x), swish(x, 2.0))


def test_checking_in_python():
    model, x = Net(8), torch.randn(2, 8)
    (example,) = blocks("docs/guides/debugging.md", "python")
    names = run(example.replace("encoder.layer.3", "layer"), wootz=wootz, model=model, x=x)
    assert_same(names["layer"].ours, model.layer(x))


def test_the_finding_that_is_shown():
    program = torch.export.load(DIGITS)
    program.state_dict["residual.0.weight"].data[3, 1, 0, 2] = torch.nan
    torch.export.save(program, "broken.pt2")
    finding = command(COMMAND, "check", "broken.pt2", status=1)
    assert f"$ wootz check broken.pt2\n{finding}```" in (ROOT / "docs/guides/debugging.md").read_text()


def test_c():
    command(COMMAND, "compile", DIGITS, "-o", "digits.wootz", "--target", "native")
    source = f"""
        #include <stdio.h>
        #include <wootz/wootz.h>
        int main(void) {{
          float pixels[64] = {{0}}, logits[10] = {{0}};
          {blocks("docs/reference/c.md", "c")[0]}
          for (int i = 0; i < 10; ++i) printf("%.9g ", logits[i]);
        }}"""
    logits = [float(word) for word in run_program("cc", "main.c", source, "-lwootz_runtime").split()]
    assert_same(torch.tensor([logits]), torch.export.load(DIGITS).module()(torch.zeros(1, 1, 8, 8)))


def test_cpp():
    Path("model.pt2").symlink_to(DIGITS)
    first, handle, saving, _on_a_gpu = blocks("docs/guides/jit.md", "cpp")
    (chat,) = blocks("docs/guides/language-models.md", "cpp")
    greedy = re.sub(r"max_tokens = \d+", f"max_tokens = {TOKENS}, .temperature = 0", chat)
    rebound = handle + 'std::cout << data[4][0] << " ";\n'
    (narrow,) = blocks("docs/guides/precision.md", "cpp")
    narrow += 'std::cout << error << " ";\n'
    examples = [rebound, saving, narrow, *blocks("docs/guides/install.md", "cpp"), greedy]
    body = first + 'std::cout << values[0] << " ";\n' + "".join(f"{{\n{example}}}" for example in examples)
    include = re.compile("#include .*\n")
    source = f"""
        {"".join(include.findall(body))}
        #include <iostream>
        #include <wootz/llm.hpp>
        int main() {{
          float data[5][2] = {{{{1}}, {{2}}, {{3}}, {{4}}}};
          const auto row = [&](int i) {{ return wootz::Tensor::borrow(data[i], {{2}}); }};
          const auto a = row(0), b = row(1), c = row(2), next = row(3), out = row(4);
          {include.sub("", body)}
        }}"""
    printed = run_program("c++ -std=c++20", "main.cpp", source, "-lwootz", "-lwootz_runtime")
    first, second, error, reply = printed.split(" ", 3)
    assert 1e-4 < float(error) < 0.1
    expected = F.silu(torch.tensor([1.0, 4.0])) * 2 + 3
    assert [float(first), float(second)] == pytest.approx(expected.tolist(), rel=1e-5)
    many = "".join(f"{talker.continuation(prompt, TOKENS)} length {TOKENS}\n" for prompt in PROMPTS)
    assert reply == talker.reply(TOKENS, ("user", QUESTION)) + many
    a, b, c = torch.randn(3, 2)
    assert_same(wootz.load("f.wootz")(a, b, c), F.silu(a) * b + c)
    images = torch.randn(1, 1, 8, 8)
    assert_same(wootz.load("model.wootz")(images), torch.export.load(DIGITS).module()(images))


def test_the_architecture_quotes_real_dumps():
    run(*blocks("docs/architecture.md", "python"), torch=torch, wootz=wootz)
    folder = Path("wootz-dumps/compile-0001")
    stages = [re.sub(r" hash \w+| from #.*|^ +", "", f.read_text(), flags=re.M) for f in folder.glob("*.wir")]
    excerpts = blocks("docs/architecture.md", "wir")
    assert len(excerpts) == 3
    for excerpt in excerpts:
        assert any(excerpt in stage for stage in stages), excerpt
    generated = "".join(file.read_text() for file in folder.glob("*-kernels/*.cpp"))
    (kernel,) = blocks("docs/architecture.md", "cpp")
    for line in kernel.splitlines():
        assert f"  {line}\n" in generated
