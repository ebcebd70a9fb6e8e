"""The template language against jinja2. WOOTZ_TEMPLATE_SEEDS=20000 runs more random templates."""

import os
import re
import unicodedata
from collections import Counter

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


def test_random_templates_keep_the_origin_of_text():
    """Only the data has the first character, and only the template has the second."""
    cases = [(re.sub("'[ab, ]'", "'😀'", random_template(seed)), variables("Ж")) for seed in SEEDS]
    seen = Counter()
    for case, result in zip(cases, ours(cases), strict=True):
        text, trusted = result.get("text", ""), "".join(result.get("trusted", []))
        assert not re.search("Ж|u04[13]6|%D0", trusted, re.IGNORECASE), case[0]
        assert trusted.count("😀") == text.count("😀"), case[0]
        seen.update(set(text))
    assert min(seen["Ж"], seen["😀"]) > len(SEEDS) / 50


SOURCES = r"""
{{ {"z": "<é/'>", "a": [1.0, None, True]} | tojson }}
{{ {"z": "é😀\x7f", "a": [1, 2]} | tojson(separators=(',', ':'), sort_keys=true, ensure_ascii=true) }}
{{ 'wootz'[3:0:-1] }} {{ [1, 2, 3][::-1] }} {{ 'wootz'[:-n] }}
{{ y | length }} {{ y is iterable }} {{ y is none }} {% for a in y %}{% else %}empty{% endfor %}
{{ none is defined }} {{ none }} {{ none | selectattr('a') | list }}
{{ '<a>' | safe + '<b>' }} {{ '"' + '<' | safe ~ '<' }}
{% if l | select('none') %}a generator is true{% endif %}
{{ l | select | length }}
{% for a in l %}{{ n }}{% set n = a %}{{ n }}{% endfor %}{{ n }}
{% macro f() %}{{ n }}{% endmacro %}{{ f() }}{% set n = 5 %}{{ f() }}
{% for a in l %}{% continue %}{% else %}no pass was completed{% endfor %}
{% for a in l %}{% set b %}{{ a }}{% break %}{% endset %}{{ b }}{% endfor %}
{% for a in l %}{% for b in l if loop.first %}{{ loop.length }}{% endfor %}{% endfor %}
{% macro f(k) %}{% if k %}{{ k ~ f(k - 1) }}{% endif %}{% endmacro %}{{ f(150) }}
{% if false %}{{ 1 | unknown }}{% endif %}
{% for a in [] %}{{ 1 | unknown }}{% endfor %}
{% break %}
{% for a in l %}{% set loop = 1 %}{% endfor %}
{% set d.a = 1 %}
{{ namespace(_a=1) }}
{{ d.update({}) }}
{{ s.__class__ }}{{ d.pop is defined }}{{ {'items': 1}['items'] }}{{ {'pop': 1}.pop }}
{{ s.__class__.__mro__ }}
{{ -n ** 2 }} {{ 2 ** 3 ** 2 }} {{ -n | abs }} {{ not n in l }}
{{ 1 if n else 2 if y else 3 }} {{ 7 // -n }} {{ n ** -1 }}
{{ 1e15 }} {{ 1e16 }} {{ 0.0001 }} {{ 0.00001 }} {{ 0.1 + 0.2 }} {{ 5e-324 }}
{{ 2.675 | round(2) }} {{ 2.5 | round }}
{{ 9007199254740993 == 9007199254740992.0 }} {{ (1e308 * n) | tojson }} {{ 'nan' | float }} {{ '1e3' | int }}
{{ '\101\x41\u0041\U00000041\q\é' }} {{ {'a': {'b': 1}}}} {{ [[1, 2]].0.1 }}
{{ 'ΔΩΣ ΔΩΣ.Δ Σ' | lower }} {{ "it's o-k (a" | title }} {{ "it's".title() }}
{{ range(1, 9, 2)[1:] }} {{ d.keys() }} {{ d.items() == d.items() }} {{ dict.fromkeys('ab') }}
{% for role, group in messages | groupby('role') %}{{ role }}{{ group | length }}{% endfor %}
{% print n, s %}{% if n: %}{{ 'upper' is filter }}{{ 'upper' is test }}{% endif %}
"""


def test_corners_of_the_language_agree_with_jinja2():
    cases = [(source, variables("w")) for source in SOURCES.strip().splitlines()]
    for case, result in zip(cases, ours(cases), strict=True):
        expected = theirs(*case)
        assert result.get("text") == (None if isinstance(expected, Exception) else expected), (
            case[0],
            result,
        )


def test_characters_have_pythons_cases_and_classes():
    # Later characters may differ with the version of Unicode.
    old = (chr(code) for code in (*range(0x600), *range(0x1E00, 0x2200), *range(0xFB00, 0xFB20)))
    characters = [c for c in old if unicodedata.ucd_3_2_0.category(c) != "Cn"]
    methods = [
        "upper",
        "lower",
        "title",
        "casefold",
        "swapcase",
        "isalpha",
        "isalnum",
        "isspace",
        "islower",
        "isupper",
        "splitlines",
    ]
    cases = [
        (f"{{% for c in text %}}{{{{ [c.{name}()] }}}}{{% endfor %}}", {"text": characters})
        for name in methods
    ]
    assert [result["text"] for result in ours(cases)] == [theirs(*case) for case in cases]
