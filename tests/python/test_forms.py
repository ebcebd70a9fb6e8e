"""What a schema, a regular expression or a grammar lets through is what `jsonschema`, `json` and `re` accept."""

import json
import random
import re
from decimal import Decimal

import pytest
from jsonschema import Draft7Validator, Draft202012Validator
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
    ({"const": 7}, [7]),
    ({"enum": ['é\n"', None, [1, {"a": True}], 2.5]}, ['é\n"', None, [1, {"a": True}], 2.5]),
    ({"type": "string", "enum": ["a", "bbb", 1], "maxLength": 2}, ["a"]),
    ({"type": "integer", "enum": [1, 2.5, 4, 6, True], "multipleOf": 2, "maximum": 4}, [4]),
    ({"type": ["string", "null"], "minLength": 2, "maxLength": 4}, [None, "😀\t", "日本語!"]),
    ({"type": "string", "minLength": 1, "maxLength": 200}, ["a\n" * 100]),
    ({"type": "string", "pattern": r'^["\\\n]+\d?$'}, ['"\\\n7']),
    ({"type": "string", "pattern": "ab+c"}, ["abc", "x abbc\n"]),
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
    for _ in range(60):
        regex = random_regex(generator, 2)
        for reply in replies.samples(3, regex=regex):
            assert re.fullmatch(regex, reply["text"]), regex
        for _ in range(8):
            text = "".join(generator.choices('aab é7."\n', k=generator.randrange(5)))
            assert replies.admits(text, regex=regex) == bool(re.fullmatch(regex, text)), (regex, text)


def test_a_grammar_may_recurse_on_either_side(replies):
    grammar = r"""# Sums.
    root ::= root ("+" | "*") term
           | term
    term ::= [1-9] [0-9]{0,2} | "(" root ")" | dead-end
    dead-end ::= "!" dead-end"""
    assert replies.admits("(1+2)*3", grammar=grammar)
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
        ({"json_schema": {"minLength": -1}}, "'minLength' must be a whole number"),
        ({"json_schema": {"$ref": "other.json"}}, "a place in the same schema"),
        ({"json_schema": {"$ref": "#/$defs/a"}}, "nothing at"),
        ({"json_schema": {"uniqueItems": True}}, "'uniqueItems'"),
        ({"json_schema": record(a={"not": INTEGER})}, "'not'"),
        ({"json_schema": {"multipleOf": 0.5}}, "'multipleOf'"),
        ({"json_schema": {"format": "colour"}}, 'the format "colour"'),
        ({"json_schema": {"pattern": "^a+b+$", "maxLength": 5}}, "a length"),
        ({"json_schema": {"enum": ["a"], "pattern": "b"}}, "beside a pattern"),
        ({"json_schema": {"oneOf": [INTEGER, {"type": "number"}]}}, "use 'anyOf'"),
        ({"json_schema": {"oneOf": [record(a=INTEGER), record(b=INTEGER)]}}, "use 'anyOf'"),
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
        ({"regex": "a(?=b)"}, "lookahead"),
        ({"regex": r"(a)\1"}, "\\1 is not supported"),
        ({"regex": "a^b"}, "only at the ends"),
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
