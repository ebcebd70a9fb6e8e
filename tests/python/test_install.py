"""`cmake --install` into a prefix that then moves, and users' programs built against it."""

import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
import talker
from installed import (
    CMAKE,
    DIGITS,
    HOLDERS,
    ROOT,
    build_tools,
    build_with_config,
    check_notices,
    needed_libraries,
    run,
)
from tiny_encoders import Encoder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run(CMAKE, "--install", ROOT / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libraries(prefix):
    return next(prefix.rglob("libwootz.so")).parent


@pytest.fixture(scope="module")
def package(prefix):
    path = prefix.parent / "digits.wootz"
    run(prefix / "bin" / "wootz", "compile", DIGITS / "model.pt2", "-o", path, "--target", "native")
    return path


@pytest.fixture(scope="module")
def programs(prefix):
    build = prefix.parent / "build"
    configure = [CMAKE, "-S", ROOT / "tests" / "install", "-B", build, "-GNinja"]
    run(*configure, f"-DCMAKE_PREFIX_PATH={prefix}", env=os.environ | build_tools())
    run(CMAKE, "--build", build)
    return build


def build_with_pkg_config(libraries, module, source, program):
    flags = run(
        "pkg-config",
        "--cflags",
        "--libs",
        module,
        env=os.environ | {"PKG_CONFIG_LIBDIR": str(libraries / "pkgconfig")},
    )
    # GCC, so that the libraries are also seen to serve another compiler than their own.
    compiler = ["gcc", "-std=c11"] if source.suffix == ".c" else ["g++", "-std=c++20"]
    run(*compiler, source, "-o", program, *shlex.split(flags), f"-Wl,-rpath,{libraries}")
    return program


def check_reads_a_seven(program, package, is_static):
    assert run(program, package, env={"PATH": ""}) == "7\n"
    assert ("libwootz_runtime" in needed_libraries(program)) != is_static


@pytest.mark.parametrize("is_static", [False, True])
@pytest.mark.parametrize("language", ["c", "cpp"])
def test_the_examples_through_find_package(programs, package, language, is_static):
    name = f"read_digit_{language}_static" if is_static else f"examples/read_digit_{language}"
    check_reads_a_seven(programs / name, package, is_static)


@pytest.mark.parametrize("module", ["wootz-runtime", "wootz-runtime-static"])
@pytest.mark.parametrize("language", ["c", "cpp"])
def test_the_examples_through_pkg_config(libraries, package, tmp_path, language, module):
    program = build_with_pkg_config(
        libraries, module, DIGITS / f"read_digit.{language}", tmp_path / "program"
    )
    check_reads_a_seven(program, package, module.endswith("static"))


@pytest.mark.parametrize("place", ["built", "installed", "linked", "renamed"])
def test_the_example_through_wootz_config(prefix, package, tmp_path, place):
    command = (ROOT / "build" if place == "built" else prefix) / "bin/wootz"
    if place == "linked":
        (tmp_path / "wootz").symlink_to(command)
        command = tmp_path / "wootz"
    elif place == "renamed":
        command = shutil.copytree(prefix, tmp_path / "it's a $(name)", copy_function=os.link) / "bin/wootz"
    program = build_with_config(command, DIGITS / "read_digit.c", tmp_path / "program")
    check_reads_a_seven(program, package, is_static=True)


def test_wootz_config_links_both_libraries_into_one_program(prefix, tmp_path):
    build_with_config(prefix / "bin/wootz", ROOT / "examples/embed/embed.c", tmp_path / "embed", "--llm")
    assert {"wootz_llm_error_message", "wootz_error_message"} <= set(
        run("nm", "-j", tmp_path / "embed").split()
    )
    assert not any("wootz" in name for name in needed_libraries(tmp_path / "embed"))


def test_wootz_config_prints_only_what_is_asked_for_and_only_what_is_there(prefix, libraries, tmp_path):
    assert run(prefix / "bin/wootz", "config", "--cflags") == f"-I{prefix}/include\n"
    assert run(prefix / "bin/wootz", "config", "--libs").startswith(f"-L{libraries} -l:libwootz_runtime.a ")
    assert "--cflags, --libs or both" in run(prefix / "bin/wootz", "config", status=2)
    os.link(prefix / "bin/wootz", tmp_path / "wootz")
    assert "has no libwootz_runtime.a" in run(tmp_path / "wootz", "config", "--libs", status=1)


def test_kmeans(programs, libraries, tmp_path):
    source = ROOT / "examples" / "kmeans" / "kmeans.cpp"
    for program in (
        programs / "kmeans",
        build_with_pkg_config(libraries, "wootz", source, tmp_path / "kmeans"),
    ):
        # The noise has a variance of 1 along each of 32 axes.
        assert float(re.findall(r"distance ([\d.]+)", run(program))[-1]) == pytest.approx(32, abs=0.1)


@pytest.mark.parametrize("runtime", ["runtime", "runtime_static"])
def test_a_program_with_both_libraries(programs, tmp_path, runtime):
    recorded = np.load(DIGITS / "recorded.npz")
    recorded["images"].tofile(tmp_path / "images")
    shutil.copy(DIGITS / "model.pt2", tmp_path)
    *errors, digits = run(programs / f"both_{runtime}", cwd=tmp_path).splitlines()
    assert "abacus" in errors[0] and "absent.wootz" in errors[-1]
    assert digits == "".join(map(str, recorded["logits"].argmax(axis=1)))
    assert list(tmp_path.glob("dumps/*/**/*.wir"))


def written_by(*command):
    """With no compiler in reach."""
    result = subprocess.run(command, env={"PATH": ""}, capture_output=True, check=False)
    assert result.returncode == 0, result
    return result.stdout.decode()


@pytest.mark.parametrize("module", [None, "wootz-llm", "wootz-llm-static"])
def test_a_language_model_from_c(programs, libraries, tmp_path, module):
    source = ROOT / "tests" / "install" / "llm.c"
    program = (
        build_with_pkg_config(libraries, module, source, tmp_path / "llm") if module else programs / "llm_c"
    )
    expected = f"{talker.BOS} {talker.spelled('O')[0]}\n{talker.continuation('Once', 12) * 2}"
    assert written_by(program, talker.package(), talker.gguf()) == expected
    ours = {name for name in needed_libraries(program) if "wootz" in name}
    assert ours == ({"libwootz_llm"} if module == "wootz-llm" else set())


def test_the_chat_example(programs):
    reply = written_by(programs / "examples/ask", talker.package(), "Hello")
    assert reply == talker.reply(64, ("user", "Hello")) + "\n"


def test_the_classify_example(programs):
    lines = written_by(programs / "examples/classify", talker.package(), "Good", "Bad")
    assert re.fullmatch(r" (posi|nega)tive\tGood\n (posi|nega)tive\tBad\n", lines)


def test_an_embedder_and_a_reranker_from_c_and_cpp(prefix, programs, tmp_path):
    embedder, reranker = (Encoder(name, tmp_path / name) for name in ("bert", "bert-reranker"))
    packages, texts = [tmp_path / "embedder.wootz", tmp_path / "reranker.wootz"], ["blue seas", "the cat sat"]
    for encoder, package in zip((embedder, reranker), packages, strict=True):
        run(prefix / "bin" / "wootz", "compile", encoder.folder, "-o", package, "--target", "native")
    expected = [
        *np.ravel([embedder.pooled(text)[:4] for text in texts]),
        *(reranker.score(texts[0], text) for text in texts),
    ]
    for program in "embed_c", "embed_cpp":
        printed = written_by(programs / program, *packages, *texts).split()
        assert [float(number) for number in printed] == pytest.approx(expected, abs=1e-5)


def test_a_language_model_from_cpp(programs):
    assert written_by(programs / "llm_cpp", talker.package()) == (
        f"<s>Once\n64 {talker.greedy_tokens([talker.BOS, *talker.spelled('Once')], 1)[0]}\n"
        f"{talker.continuation('Once', 12)}\n{talker.reply(12, ('user', 'Hello')) * 2}\n"
        "the prompt has 65 tokens, but the context holds 64; shorten it, or choose a longer context"
    )


def test_libwootz_llm_exports_just_its_header_and_needs_nothing_of_the_compiler(prefix, libraries):
    declared = set(
        re.findall(r"^WOOTZ_API [^(]*\b(wootz_\w+)", (prefix / "include/wootz/llm.h").read_text(), re.M)
    )
    shared = run("nm", "-Dj", "--defined-only", libraries / "libwootz_llm.so").split()
    assert {symbol.split("@@WOOTZ_")[0] for symbol in shared} - {"WOOTZ_1", "WOOTZ_2"} == declared
    assert {"wootz_llm_chat@@WOOTZ_1", "wootz_llm_chat_json@@WOOTZ_2"} <= set(shared)
    assert set(run("nm", "-gj", "--defined-only", libraries / "libwootz_llm.a").split()) == declared
    assert not needed_libraries(libraries / "libwootz_llm.so") & {
        "libfmt",
        "libsimdjson",
        "libzip",
        "libwootz",
    }


def test_libwootz_exports_only_what_its_headers_name(prefix, libraries):
    words = set(
        re.findall(r"\w+", "".join(path.read_text() for path in (prefix / "include/wootz").iterdir()))
    )
    symbols = run("nm", "-DCj", "--defined-only", libraries / "libwootz.so").splitlines()
    assert len(symbols) > 100
    for symbol in symbols:
        name = re.fullmatch(r"(?:[a-z ]+ for )?wootz::([\w:]+).*", symbol)
        assert name and set(name[1].rstrip(":").split("::")) <= words, symbol


def test_the_installed_text_names_no_folder_of_the_build(prefix):
    for path in (*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")):
        assert str(ROOT) not in path.read_text() and str(prefix.parent) not in path.read_text(), path


def test_the_licence_notices_are_installed(prefix):
    assert "Apache License" in (prefix / "share/doc/wootz/LICENSE").read_text()
    check_notices(prefix / "share/doc/wootz/licenses", HOLDERS)


def test_only_the_compiler_misses_the_compilers_packages(tmp_path):
    absent = [
        f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("CLI11", "fmt", "nlohmann_json", "simdjson")
    ]
    configure = [CMAKE, "-S", ROOT, "-B", tmp_path, "-GNinja", *absent]
    error = run(*configure, status=1, env=os.environ | build_tools())
    assert "sudo apt install libcli11-dev libfmt-dev nlohmann-json3-dev libsimdjson-dev\n" in error
    run(*configure, "-DWOOTZ_COMPILER=OFF")
    assert not re.search("libzip|simdjson|libfmt", (tmp_path / "build.ninja").read_text())
