"""A schema, a regular expression or a grammar lets through what `jsonschema`, `json` and `re` accept."""

import json
import random
import re
import uuid
from datetime import date
from decimal import Decimal
from enum import Enum
from itertools import product
from pathlib import Path
from typing import Literal

import pytest
from jsonschema import Draft7Validator, Draft202012Validator
from openai import pydantic_function_tool
from pydantic import UUID4, BaseModel, Field, HttpUrl
from replies import END, Replies

CORPUS = r"""{"name": "Zoë said \"hi\"\n", "tags": ["a", "b c"], "n": -12.5e3, "ok": true, "x": null}
{
  "kind": "cat",
  "lives": [1, 20, 300], "日本語": {"😀": false}
}	2024-02-29T10:00:00Z ann@example.org hello world (1+2)*3 \u00e9"""


@pytest.fixture(scope="module")
def replies(tmp_path_factory):
    with Replies(tmp_path_factory.mktemp("forms"), CORPUS, special=["<|hidden|>"]) as replies:
        yield replies


def record(required=None, **properties):
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties] if required is None else required,
    }


INTEGER, STRING = {"type": "integer"}, {"type": "string"}
PETS = {
    "cat": record(kind={"const": "cat"}, lives=INTEGER),
    "dog": record(kind={"const": "dog"}, name=STRING),
}
FORMATS = {
    "date": "2024-02-29",
    "time": "23:59:59.5+01:00",
    "date-time": "2024-02-29T10:00:00Z",
    "duration": "P1Y2MT3H",
    "email": "ann.b+c@example.org",
    "hostname": "a-b.example.org",
    "ipv4": "192.0.2.255",
    "ipv6": "2001:db8::1",
    "uri": "https://example.org:80/a%20b?c=d#e",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
}

# Each with values that must get through.
SCHEMAS = [
    (True, [None, 1.5, "a", [[], {"a": [1]}]]),
    ({"title": "Anything"}, [7]),
    ({"const": 7}, [7]),
    ({"enum": ['é\n"', None, [1, {"a": True}], 2.5]}, ['é\n"', None, [1, {"a": True}], 2.5]),
    ({"type": "string", "enum": ["a", "bbb", 1], "maxLength": 2}, ["a"]),
    ({"type": "integer", "enum": [1, 2.5, 4, 6, True], "multipleOf": 2, "maximum": 4}, [4]),
    ({"type": ["string", "null"], "minLength": 2, "maxLength": 4}, [None, "😀\t", "日本語!"]),
    ({"type": "string", "minLength": 1, "maxLength": 200}, ["a\n" * 100]),
    ({"type": "string", "pattern": r'^["\\\n]+\d?$'}, ['"\\\n7']),
    ({"type": "string", "pattern": "o+r"}, ["or", "x oor\n"]),
    ({"type": "string", "pattern": "^id-[a-z]+$", "minLength": 5, "maxLength": 6}, ["id-ab", "id-abc"]),
    ({"type": "string", "pattern": "^[^a]{3}$|^$"}, ['\0"é', ""]),
    ({"type": "integer", "minimum": -15, "exclusiveMaximum": 230, "multipleOf": 7}, [-14, 0, 224]),
    ({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}, [0.5, 0.001]),
    ({"type": "number", "minimum": -1.7976931348623157e308, "maximum": -2.25}, [-2.25, -1000]),
    ({"type": "integer", "minimum": 2**64 - 3, "maximum": 2**64 - 1}, [2**64 - 1]),
    ({"type": "array", "items": INTEGER, "minItems": 2, "maxItems": 3}, [[1, 2], [1, 2, 3]]),
    ({"prefixItems": [STRING, {"type": "boolean"}], "items": False}, [[], ["a"], ["a", True]]),
    ({"prefixItems": [STRING], "items": INTEGER, "minItems": 3}, [["a", 1, 2, 3]]),
    (record(["b"], a=STRING, b=INTEGER, c=False, d=True), [{"b": 1}, {"a": "", "b": 1, "d": [2]}]),
    (
        record([], a=INTEGER, b=INTEGER, c=INTEGER) | {"minProperties": 2, "maxProperties": 2},
        [{"a": 1, "c": 2}],
    ),
    (record(["a", 'q"'], a=STRING) | {"additionalProperties": INTEGER}, [{"a": "", 'q"': 1}]),
    (
        {"additionalProperties": INTEGER, "propertyNames": {"pattern": "^k.$"}, "maxProperties": 2},
        [{"k1": 1}],
    ),
    (
        {"allOf": [record(a={"minimum": 3}), record(a=INTEGER | {"maximum": 4}, b=STRING)]},
        [{"a": 4, "b": ""}],
    ),
    ({"$ref": "#/$defs/a~1b", "maxLength": 1, "$defs": {"a/b": STRING}}, ["a"]),
    ({"type": "integer", "anyOf": [{"maximum": -5}, {"minimum": 5}, STRING]}, [-5, 5]),
    (
        {"oneOf": [{"$ref": "#/$defs/cat"}, {"$ref": "#/$defs/dog"}], "$defs": PETS},
        [{"kind": "dog", "name": "a"}],
    ),
    (record(["n"], n=INTEGER, next={"$ref": "#"}), [{"n": 1, "next": {"n": 2, "next": {"n": 3}}}]),
    ({"anyOf": [record(again={"$ref": "#/anyOf/0"}), INTEGER]}, [1]),
    (record(title=STRING | {"title": "T", "description": "d", "default": 1, "x-own": 2}), [{"title": "a"}]),
    (STRING | {"pattern": "^[a-z]+(-[a-z]+)*$", "minLength": 3, "maxLength": 40}, ["a-b", "ab-" * 13 + "c"]),
    (STRING | {"pattern": r'^(?=.*\d)(?!.*")(?=.*[A-Z]).{4,}$'}, ["é7\\Z"]),
    ({"allOf": [{"pattern": "(^a|b$)"}, {"pattern": "^[a-c]{2}$"}]}, ["ac", "cb"]),
    (
        STRING | {"format": "email", "pattern": r"^(?!\.)(?!.*\.\.)[\w.]+@([a-z]+\.)+[a-z]{2,}$"},
        ["a.b@c.org"],
    ),
    (
        STRING | {"format": "uri", "maxLength": 2083},
        ["https://www.example.org/wiki/Caf%C3%A9_society?a=b&c=d#top"],
    ),
    (STRING | {"format": "email", "maxLength": 254}, ["ann@example.org"]),
    ({"type": "number", "multipleOf": 0.25, "minimum": -1.3, "exclusiveMaximum": 20}, [-1.25, 0, 0.5, 19.75]),
    ({"type": "integer", "allOf": [{"multipleOf": 1.5}, {"multipleOf": 2}]}, [-6, 12]),
    ({"enum": [0.5, 0.75, 2, 2.51], "multipleOf": 0.5}, [0.5, 2]),
    *((STRING | {"format": name}, [value]) for name, value in FORMATS.items()),
]


@pytest.mark.parametrize(("schema", "values"), SCHEMAS, ids=lambda value: json.dumps(value)[:40])
def test_a_schema_admits_its_values_and_no_others(replies, schema, values):
    validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    for value in values:
        validator.validate(value)
        for style in ({}, {"indent": 2}, {"separators": (",", ":")}):
            assert replies.admits(json.dumps(value, ensure_ascii=False, **style), json_schema=schema), value
    for reply in replies.samples(20, json_schema=schema):
        validator.validate(json.loads(reply["text"]))


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    size: Enum("Size", {"small": "s", "large": "l"})


class Owner(BaseModel):
    id: UUID4
    name: str = Field(min_length=1, max_length=50, description="In full.")
    born: date | None = None
    site: HttpUrl | None = None
    home: Path
    weight: float = Field(gt=0, lt=500, multiple_of=0.5)
    place: tuple[float, float]
    scores: dict[str, int]
    pet: Cat | Dog = Field(discriminator="kind")
    friends: list["Owner"] = Field([], max_length=1)


def test_pydantic_gets_what_its_schema_describes(replies):
    ann = {"id": uuid.UUID(int=7, version=4), "name": "Ann", "home": "/a", "weight": 61.5, "place": (1e-7, 2)}
    ann |= {"scores": {"a": 1}, "pet": Cat()}
    owner = Owner(**ann, born="2000-02-29", site="https://example.org/a?b=c", friends=[ann])
    schema = Owner.model_json_schema()
    assert replies.admits(owner.model_dump_json(indent=2), json_schema=schema)
    assert replies.admits(
        owner.model_dump_json(), json_schema=pydantic_function_tool(Owner)["function"]["parameters"]
    )
    # A random URI is seldom one of HTTP.
    schema["$defs"]["Owner"]["properties"]["site"] = {"type": "null"}
    for reply in replies.samples(10, json_schema=schema):
        Owner.model_validate_json(reply["text"], strict=True)


def test_items_as_a_list_are_those_of_draft_7(replies):
    schema = {"items": [STRING], "additionalItems": INTEGER, "minItems": 2}
    for reply in replies.samples(10, json_schema=schema):
        Draft7Validator(schema).validate(json.loads(reply["text"]))


def test_json_mode_gives_an_object_with_bounded_white_space(replies):
    for reply in replies.samples(30, json=True):
        assert isinstance(json.loads(reply["text"].encode()), dict)
    assert replies.admits('{"a": [1e-05, "\\ud83d\\ude00"]}', json=True)
    for text in (
        "[]",
        "{}\n",
        "{" + "\n" * 3 + "}",
        "{\n" + " " * 50 + "}",
        '{"\\ud83d": 1}',
        '{"<|hidden|>": 1}',
    ):
        assert not replies.admits(text, json=True), text


def test_strings_have_escapes_and_no_raw_controls(replies):
    short, digits = STRING | {"maxLength": 2}, STRING | {"pattern": r"^\d{2}$"}
    assert replies.admits('"a\\n"', json_schema=short)
    assert not replies.admits('"\t"', json_schema=short)
    assert not replies.admits('"a\\nb"', json_schema=short)
    assert replies.admits('"42"', json_schema=digits)
    assert not replies.admits('"dd"', json_schema=digits)


@pytest.mark.parametrize(
    ("least", "most"), [(0, 129), (1, 256), (130, 200), (192, 192), (150, None), (3, 8300)]
)
def test_long_counts_are_exact(replies, least, most):
    schema = {"items": {"const": 1}, "minItems": least} | ({"maxItems": most} if most else {})
    near = {0, 63, 64, 65, 128, least - 1, least, *((most - 64, most - 1, most, most + 1) if most else [999])}
    for count in near - {-1}:
        is_admitted = replies.follow(json.dumps([1] * count) + END, json_schema=schema)["refused"] == 0
        assert is_admitted == (least <= count <= (most or count)), count


def test_an_ambiguous_pattern_takes_a_long_text(replies):
    text = "hello world " * 400
    assert replies.follow(json.dumps(text) + END, json_schema={"pattern": r"\S"}).get("refused") == 0
    assert replies.follow(text + END, regex=r"(\w+ ?)+").get("refused") == 0


def test_long_strings_stay_within_the_steps_of_a_large_vocabulary(tmp_path):
    corpus = "".join(random.Random(4).choices('etaoinshr  ,"\n', k=30_000))
    schema = {"items": STRING | {"maxLength": 500}}
    with Replies(tmp_path, corpus, cuts=15_000) as replies:
        reply = replies.follow(json.dumps([re.sub('["\n]', "", corpus)[:400]] * 2) + END, json_schema=schema)
        assert reply.get("refused") == 0, reply


@pytest.mark.parametrize("name", ["email", "uri"])
def test_a_format_goes_with_any_length(replies, name):
    for least, length in (*product([1], (100, 253, 254, 599, 600, 799, 800, 2048, 10**9)), (10, 800)):
        schema = STRING | {"format": name, "minLength": least, "maxLength": length}
        assert replies.follow(f'"{FORMATS[name]}"{END}', json_schema=schema).get("refused") == 0, length
        text = f'"{FORMATS[name]}{"a" * min(length, 3000)}"{END}'
        assert replies.follow(text, json_schema=schema)["refused"] > 0


def test_memory_grows_with_a_grammar_and_not_with_its_square(tmp_path):
    chain = "".join(f'r{i} ::= r{i + 1} "a"\n' for i in range(20_000))
    uses = "|".join(f'a "{i}"' for i in range(10_000))
    with Replies(tmp_path, CORPUS) as replies:
        assert replies.follow("aa", grammar=f'root ::= r0\n{chain}r20000 ::= "a"')["refused"] == 0
        assert "smaller" in replies.follow(grammar=f'root ::= {uses}\na ::= "{"x" * 100_000}"')["error"]
        status = Path(f"/proc/{replies.process.pid}/status").read_text()
        assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 600_000


def test_bounds_are_exact(replies):
    generator = random.Random(1)
    for _ in range(40):
        scale = generator.choice([1, 10, 1000])
        low, high = sorted(Decimal(number) / scale for number in generator.sample(range(-1200, 1200, 3), 2))
        names = (
            generator.choice(["minimum", "exclusiveMinimum"]),
            generator.choice(["maximum", "exclusiveMaximum"]),
        )
        schema = {"type": "number" if scale > 1 else "integer", names[0]: float(low), names[1]: float(high)}
        for near in (low, high, Decimal(0), (low + high) // 2):
            for number in (
                near,
                near - Decimal(1) / scale,
                near + Decimal(1) / scale,
                near + Decimal("0.0001"),
            ):
                text = format(number + 0, "f")
                assert replies.admits(text, json_schema=schema) == Draft202012Validator(schema).is_valid(
                    json.loads(text)
                ), (schema, text)


def random_regex(generator, depth=3):
    atoms = ["a", "b", " ", "é", ".", r"\d", "[^a]", "[a-c]", r"\.", r'[^\n"]']
    if depth == 0:
        return generator.choice(atoms)
    parts = [random_regex(generator, generator.randrange(depth)) for _ in range(generator.randint(1, 3))]
    if generator.random() < 0.4:
        return "(?:" + generator.choice(["|", "||"]).join(parts) + ")"
    return "".join(
        f"({part})" + generator.choice(["", "", "?", "*", "+", "{2}", "{0,3}", "{2,}?"]) for part in parts
    )


def test_regular_expressions_match_as_in_python(replies):
    generator = random.Random(2)
    ended = 0
    for _ in range(60):
        regex = random_regex(generator, 2)
        for seed in range(3):
            reply = replies.follow(seed=seed, regex=regex)
            if reply["ending"] == "end_token":  # Chance may never find the way out of a `.*`.
                ended += 1
                assert re.fullmatch(regex, reply["text"]), regex
        for _ in range(8):
            text = "".join(generator.choices('aab é7."\n', k=generator.randrange(5)))
            assert replies.admits(text, regex=regex) == bool(re.fullmatch(regex, text)), (regex, text)
    assert ended > 150


def test_lookahead_anchors_and_lengths_match_as_in_python(replies):
    generator = random.Random(3)
    texts = ["".join(letters) for size in range(4) for letters in product("ab7", repeat=size)]
    for _ in range(40):
        forms = generator.choices(["{}", "{}", "(?={})", "(?!{})", "(^|{})", "({}|$)", "(?:(?!a7){})*"], k=3)
        pattern = "".join(form.format(random_regex(generator, 1)) for form in forms)
        least, most = sorted(generator.choices(range(5), k=2))
        schema = {"type": ["string", "null"], "pattern": pattern, "minLength": least, "maxLength": most}
        for text in texts:
            is_admitted = replies.follow(json.dumps(text) + END, json_schema=schema)["refused"] == 0
            assert is_admitted == bool(least <= len(text) <= most and re.search(pattern, text)), (
                schema,
                text,
            )


def test_a_grammar_may_recurse_on_either_side(replies):
    grammar = r"""# Sums.
    root ::= root ("+" | "*") term
           | term
    term ::= [1-9] [0-9]{0,2} | "(" root ")" | dead-end
    dead-end ::= "!" dead-end"""
    assert replies.admits("(1+2)*3", grammar=grammar)
    assert replies.admits("(1+2)*3", grammar="\ufeff" + grammar.replace("\n", "\r\n"))
    assert not replies.admits("(1+2", grammar=grammar)
    for reply in replies.samples(20, grammar=grammar):
        assert eval(reply["text"]) > 0


def test_a_space_that_the_tokenizer_drops_is_no_part_of_the_form(tmp_path):
    with Replies(tmp_path, CORPUS, adds_space=True) as replies:
        assert replies.follow(" hello" + END, regex="hello")["refused"] == 0
        for regex in ("hello", " ?w.", " hello"):
            for reply in replies.samples(20, regex=regex):
                assert re.fullmatch(regex, reply["text"])


def nested(depth):
    return INTEGER if depth == 0 else {"items": nested(depth - 1)}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"json": True, "regex": "a"}, "only one of"),
        ({"json_schema": "{"}, "not valid JSON"),
        ({"json_schema": {"type": "dict"}}, '"dict" is not a type'),
        ({"json_schema": {"name": "city", "schema": INTEGER}}, "give the schema itself"),
        ({"json_schema": {"minLength": -1}}, "'minLength' must be a whole number"),
        ({"json_schema": {"$ref": "other.json"}}, "a place in the same schema"),
        ({"json_schema": {"$ref": "#/$defs/a"}}, "nothing at"),
        ({"json_schema": {"uniqueItems": True}}, "'uniqueItems'"),
        ({"json_schema": record(a={"not": INTEGER})}, "'not'"),
        ({"json_schema": {"multipleOf": 0.125}}, "'multipleOf'"),
        ({"json_schema": {"format": "colour"}}, 'the format "colour"'),
        ({"json_schema": {"pattern": "^a+b+$", "maxLength": 9000}}, "more than 10000 states"),
        ({"json_schema": {"enum": ["a"], "pattern": "b"}}, "beside a pattern"),
        ({"json_schema": {"oneOf": [INTEGER, {"type": "number"}]}}, "use 'anyOf'"),
        ({"json_schema": {"oneOf": [record(a=INTEGER), record(b=INTEGER)]}}, "use 'anyOf'"),
        (
            {
                "json_schema": {"type": "object", "minProperties": 1}
                | {"oneOf": [{"additionalProperties": STRING}, record([], a=INTEGER)]}
            },
            "use 'anyOf'",
        ),
        ({"json_schema": False}, "satisfies the schema"),
        ({"json_schema": INTEGER | {"minimum": 1.2, "maximum": 1.8}}, "satisfies the schema"),
        ({"json_schema": record(a={"$ref": "#"})}, "satisfies the schema"),
        ({"json_schema": nested(200)}, "128 levels"),
        ({"json_schema": {"description": "x" * 2**20}}, "at most 1048576"),
        (
            {"json_schema": {"allOf": [{"anyOf": [{"minimum": i}, {"maximum": i}]} for i in range(40)]}},
            "smaller",
        ),
        ({"regex": "(a"}, "a ) is missing"),
        ({"regex": "(?<=a)b"}, "lookbehind"),
        ({"regex": "(?=.)[ab]*a[ab]{14}"}, "more than 10000 states"),
        ({"regex": r"(a)\1"}, "\\1 is not supported"),
        ({"regex": "a^b"}, "satisfies the regular expression"),
        ({"regex": "a{9999999}"}, "at most 1000000 repeats"),
        ({"regex": "(" * 100000}, "128 levels"),
        ({"regex": r"[^\s\S]"}, "satisfies the regular expression"),
        ({"grammar": 'start ::= "a"'}, "no rule named 'root'"),
        ({"grammar": 'root ::= "a"\n  | "b'}, "line 2"),
        ({"grammar": 'root ::= root "a"'}, "satisfies the grammar"),
        ({"grammar": 'root ::= root root root | [^"] | ""', "text": "hello world " * 100}, "less ambiguous"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_enforced_is_refused_with_its_cause(replies, options, cause):
    assert cause in replies.follow(**options).get("error", "")
    assert replies.admits("7", json_schema=INTEGER)
