"""The template language against jinja2. WOOTZ_TEMPLATE_SEEDS=20000 runs more random templates."""

import os

from random_templates import random_template, variables
from templates import ours, theirs

SEEDS = range(int(os.environ.get("WOOTZ_TEMPLATE_SEEDS", "600")))


def test_random_templates_agree_with_jinja2():
    cases = [(random_template(seed), variables("Wo<z")) for seed in SEEDS]
    rendered = 0
    for seed, case, result in zip(SEEDS, cases, ours(cases), strict=True):
        expected = theirs(*case)
        if isinstance(expected, Exception):
            assert "error" in result, (seed, case[0], expected)
        elif "not supported" not in result.get("error", ""):
            assert result.get("text") == expected, (seed, case[0], result)
            rendered += 1
    assert rendered > 0.8 * len(SEEDS)
