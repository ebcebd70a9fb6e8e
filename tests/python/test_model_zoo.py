"""Compares the tested models with eager PyTorch, and prints the relative error of each."""

import re
from pathlib import Path

import downloads
import pytest
import torch
from exports import check, random
from model_zoo import PRETRAINED, SMALL, relative_error

import wootz

PAGE = Path(__file__).parents[2] / "docs/guides/exporting.md"
DECODER_RECIPE, WHISPER_RECIPE = (
    code for code in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S) if "wootz.compile" in code
)

# Few enough for `make test`, and as unlike each other as can be.
QUICK = {"mixtral", "efficientnet", "hifi-gan"}


def run_recipe(code):
    variables = {}
    downloads.skip_if_asked()
    exec(code, variables)
    return variables


def assert_matches(actual, expected):
    error = relative_error(actual, expected)
    print(f"{error:.1e}")
    assert error < 1e-4


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in QUICK else pytest.mark.zoo) for name in SMALL | PRETRAINED],
)
def test_one_compile_matches_eager_at_each_size(name, tmp_path):
    case = (SMALL | PRETRAINED)[name]
    if name in PRETRAINED:
        downloads.skip_if_asked()
    eager = case.make_model()
    # Through a file, so that Python decomposes nothing.
    path = tmp_path / "model.pt2"
    torch.export.save(case.export(eager), path)
    model = wootz.compile(path)
    path.unlink()  # pytest keeps its folders, and some of these files are large.
    for inputs in case.calls():
        with torch.no_grad():
            assert_matches(model(**inputs), eager(**inputs))


@pytest.mark.zoo
def test_a_decoder_with_a_static_cache_writes_what_eager_does():
    recipe = run_recipe(DECODER_RECIPE)
    ids = recipe["ids"]
    with torch.no_grad():
        expected = recipe["eager"](ids[:, :-1], use_cache=False).logits
    assert ids[:, -8:].tolist() == expected[:, -8:].argmax(-1).tolist()
    assert_matches(recipe["logits"], expected[:, -1:])


@pytest.mark.zoo
def test_whisper_has_two_entry_points():
    recipe = run_recipe(WHISPER_RECIPE)
    features = random(1, 80, 3000) * 0.3
    audio = recipe["whisper"].entry("encode")(features).last_hidden_state
    with torch.no_grad():
        encoded = recipe["eager"].model.encoder(features)
        assert_matches(audio, encoded.last_hidden_state)
        for length in 1, 37, 448:
            ids = torch.randint(50000, (1, length), generator=torch.Generator().manual_seed(length))
            expected = recipe["eager"](encoder_outputs=encoded, decoder_input_ids=ids).logits
            assert_matches(recipe["whisper"].entry("decode")(ids, audio), expected)


def test_experts_may_get_no_rows_or_all_of_them():
    def call(*ends):
        rows, matrices = random(ends[-1], 8, dtype=torch.bfloat16), random(3, 8, 24, dtype=torch.bfloat16)
        return rows, matrices, torch.tensor(ends, dtype=torch.int32)

    model = check(
        torch._grouped_mm,
        *call(2, 3, 7),
        dynamic=({0: torch.export.Dim.DYNAMIC}, None, None),
        also=[call(0, 0, 70), call(9, 9, 9), call(0, 1, 1)],
    )
    with pytest.raises(wootz.Error, match="_grouped_mm"):
        model(*call(5, 3, 7))
