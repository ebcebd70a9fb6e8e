"""The entry point `step`. test_gguf_architectures.py compares its logits with those of `transformers`."""

import re
from pathlib import Path

import numpy as np
import pytest
import talker
from paged_steps import PAGE, Sequences
from test_api import run_python
from test_cli import wootz as command
from tiny_llms import VOCABULARY, contents_of, expected_logits, random_tokens, tiny_model, worst_error

import wootz

TOKENS = random_tokens(70)


def sequences_of(package):
    return Sequences(package, [TOKENS], talker.model().config.sliding_window, np.random.default_rng(0))


def graphs_of(*arguments):
    parts = re.split(r'^graph "(\w+)"', command("opt", *arguments), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_wanted_rows_come_in_the_order_given():
    package = wootz.load(talker.package())
    tokens, positions, sequences, *tables = sequences_of(package).inputs({0: len(TOKENS)})
    wanted = np.array([69, 3, 4, 4, 0])
    logits = package.entry("step")(tokens, positions, sequences, wanted, *tables)
    assert worst_error(logits, expected_logits(talker.model(), TOKENS)[wanted]) < 1e-4


@pytest.mark.parametrize("variant", ["llama3", "gemma4-shared-kv", "gemma4-experts"])
def test_an_unwanted_row_takes_only_the_products_of_prefill(variant, tmp_path):
    graphs = graphs_of(contents_of(tiny_model(variant)).write(tmp_path / "model.gguf"), "--passes", "all")
    step, prefill, score = (
        re.findall(r"= block_matmul .* : (float32\[(?:\d+\*)?n, \d+\])", graphs[name])
        for name in ("step", "prefill", "score")
    )
    assert step == prefill
    assert 0 < len(step) < len(score)


def test_pools_are_named_after_their_tables_and_take_memory_as_they_fill():
    pools = re.findall(r'writes state "(\w+)\.blk\.(\d)\S+" : \w+\[(\d+),', graphs_of(talker.gguf())["step"])
    pages = str(16 * 4096 // PAGE)
    assert set(pools) == {("pages", "0", pages), ("window_pages", "1", pages), ("pages", "2", pages)}

    # In a process of its own, since the system goes on making huge pages of what earlier tests left.
    code = f"""
        import resource, sys
        from pathlib import Path
        sys.path.insert(0, sys.argv[1])
        import numpy as np, wootz
        from paged_steps import Sequences

        def resident_bytes():
            return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

        texts, generator = [{TOKENS}], np.random.default_rng(0)
        before = resident_bytes()
        package = wootz.load(sys.argv[2])
        Sequences(package, texts, {talker.model().config.sliding_window}, generator).alone(0)
        print(resident_bytes() - before)
    """
    one_pool = 2 * talker.CONTEXT * 64 * 4
    assert int(run_python(code, Path(__file__).parent, talker.package()).stdout) < one_pool / 2


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("tokens", 0, VOCABULARY),
        ("positions", 0, -1),
        ("positions", 0, 2 * PAGE),
        ("sequences", 0, 1),
        ("wanted", 0, 1),
        ("wanted", 0, -1),
        ("pages", (0, 0), -1),
        ("pages", (0, 1), 2**40),
        ("window_pages", (0, 0), 2 * talker.CONTEXT // PAGE),
        ("window_pages", (0, 1), -1),
    ],
)
def test_an_index_out_of_range_is_an_error(name, place, value):
    package = wootz.load(talker.package())
    sequences = sequences_of(package)
    sequences.step({0: 69})
    names = ["tokens", "positions", "sequences", "pages", "window_pages"]
    inputs = dict(zip(names, sequences.inputs({0: 1}), strict=True), wanted=np.array([0]))
    inputs[name][place] = value
    with pytest.raises(wootz.Error, match="out of range"):
        package.entry("step")(*(inputs[each] for each in [*names[:3], "wanted", *names[3:]]))
