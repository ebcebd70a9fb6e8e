"""Runs the manual's examples as they are written. Those that download are with the tests of models."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import talker
import torch
import torch.nn.functional as F
from exports import COMMAND, Function, assert_same

import wootz

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits/model.pt2"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(*examples, **names):
    for example in examples:
        exec(example, names)
    return names


def command(*arguments, status=0):
    done = subprocess.run(arguments, input="", capture_output=True, text=True, check=False)
    assert done.returncode == status, (arguments, done.stderr)
    return done.stdout


def run_commands(page, pattern):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if re.match(f"wootz {pattern}", line)]
    assert commands
    for _, *arguments in commands:
        command(COMMAND, *arguments)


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


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_a_module_is_compiled_and_saved(page):
    names = run(blocks(page, "python")[0])
    x = torch.randn(5, 64)
    assert_same(wootz.load("net.wootz")(x), names["net"](x))


def test_torch_compile():
    names = run(*blocks("docs/torch-compile.md", "python"))
    x = torch.randn(32, 64)
    with torch.no_grad():
        assert_same(names["fast"](x), names["net"](x))


def test_jit():
    y = run(*blocks("docs/jit-python.md", "python"))["y"]
    assert_same(torch.from_numpy(y), F.silu(torch.ones(64, 256)) + 1)


def test_text(capsys):
    names = run(*blocks("docs/text.md", "python"), *blocks("docs/llm.md", "python"), wootz=wootz)
    assert names["ids"] == [talker.BOS, *talker.spelled("Hello")]
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "width"),
    [("README.md", 64), ("docs/cli.md", 64), ("docs/debugging.md", 64), ("docs/profile.md", 128)],
)
def test_the_commands_on_an_export(page, width):
    net, x = Net(width), torch.randn(8, width)
    torch.export.save(torch.export.export(net, (x,)), "model.pt2")
    for name in ("x.npy", "input.npy"):
        np.save(name, x.numpy())
    run_commands(page, r"(?!.*\.gguf)")


def test_the_commands_on_a_language_model():
    run_commands("docs/llm.md", "")


def test_exporting():
    run(blocks("docs/exporting.md", "python")[0])
    run_commands("docs/exporting.md", "")


def test_shipping():
    for name in ("model.pt2", "encoder.pt2", "decoder.pt2"):
        torch.export.save(torch.export.export(Net(8), (torch.randn(2, 8),)), name)
    # Code for the other CPU family takes lld, and test_emit.py builds what is emitted.
    run_commands("docs/shipping.md", "compile (?!.*aarch64)")
    run_commands("docs/shipping.md", "inspect")


def test_a_custom_operator():
    @torch.library.custom_op("mine::swish", mutates_args=())
    def swish(x: torch.Tensor, beta: float) -> torch.Tensor:
        return F.silu(beta * x) / beta

    swish.register_fake(lambda x, beta: torch.empty_like(x))
    run(*blocks("docs/operators.md", "python"), torch=torch, wootz=wootz)
    x = torch.randn(8)
    assert_same(wootz.compile(Function(lambda x: swish(x, 2.0)), (x,))(x), swish(x, 2.0))


def test_checking_in_python():
    model, x = Net(8), torch.randn(2, 8)
    (example,) = blocks("docs/check.md", "python")
    names = run(example.replace("encoder.layer.3", "layer"), wootz=wootz, model=model, x=x)
    assert_same(names["layer"].ours, model.layer(x))


def test_the_finding_that_is_shown():
    program = torch.export.load(DIGITS)
    program.state_dict["residual.0.weight"].data[3, 1, 0, 2] = torch.nan
    torch.export.save(program, "broken.pt2")
    finding = command(COMMAND, "check", "broken.pt2", status=1)
    assert f"$ wootz check broken.pt2\n{finding}```" in (ROOT / "docs/check.md").read_text()


def test_c():
    command(COMMAND, "compile", DIGITS, "-o", "digits.wootz", "--target", "native")
    source = f"""
        #include <stdio.h>
        #include <wootz/wootz.h>
        int main(void) {{
          float pixels[64] = {{0}}, logits[10] = {{0}};
          {blocks("docs/c-api.md", "c")[0]}
          for (int i = 0; i < 10; ++i) printf("%.9g ", logits[i]);
        }}"""
    logits = [float(word) for word in run_program("cc", "main.c", source, "-lwootz_runtime").split()]
    assert_same(torch.tensor([logits]), torch.export.load(DIGITS).module()(torch.zeros(1, 1, 8, 8)))


def test_cpp():
    Path("model.pt2").symlink_to(DIGITS)
    first, handle, _on_a_gpu, saving = blocks("docs/jit.md", "cpp")
    examples = [handle, saving, *blocks("docs/install.md", "cpp"), *blocks("docs/llm.md", "cpp")]
    body = first + 'std::cout << values[0] << " ";\n' + "".join(f"{{\n{example}}}" for example in examples)
    include = re.compile("#include .*\n")
    source = f"""
        {"".join(include.findall(body))}
        #include <iostream>
        #include <wootz/llm.hpp>
        int main() {{
          float data[5][2] = {{{{1}}, {{2}}, {{3}}}};
          const auto row = [&](int i) {{ return wootz::Tensor::borrow(data[i], {{2}}); }};
          const auto a = row(0), b = row(1), c = row(2), next = row(3), out = row(4);
          const auto function = [](const wootz::Tensor& x) {{ return x + 1; }};
          {include.sub("", body)}
        }}"""
    printed = run_program("c++ -std=c++20", "main.cpp", source, "-lwootz", "-lwootz_runtime")
    assert float(printed.split()[0]) == pytest.approx(F.silu(torch.tensor(1.0)).item() * 2 + 3, rel=1e-5)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
