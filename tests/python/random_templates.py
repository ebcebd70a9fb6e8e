"""Random Jinja templates. An expression mostly has the type that its place needs, so that most render."""

import random
import re

# A word in capitals after @ is a rule to expand. Alternatives are separated by ` ; ` or by lines.
GRAMMAR = r"""
TEXT: s ; u ; m.content ; m['role'] ; '' ; ' ' ; 'a' ; 'b' ; ',' ; "it's" ; 'a,b 😀, c' ; ' Two 😀words\n'
    'é€😀' ; '<b>&"' ; 'x\ty\r\nz\n\nw' ; 'ßǅİ ΔΣ' ; '12' ; '-1.50' ; '\x00\u00a0\\' ; 'a' "b" ; ' 0x1_f '
    'a-b (c'
STR: @TEXT ; @TEXT ; (@STR + @STR) ; (@ANY ~ @ANY) ; (@STR * @SMALL) ; @STR[@SLICE]
    (@STR + 'xy')[@SMALL // 3] ; @STR.@CHANGE() ; @STR.@STRIP(@TEXT) ; @STR.@STRIP()
    @STR.replace(@TEXT, @STR) ; @STR.replace(@TEXT, @STR, @SMALL) ; @STR.join(@STRS)
    @STR.@PAD(@SMALL + 6) ; @STR.@PAD(9, 'é') ; @STR.zfill(@SMALL + 3) ; @STR.expandtabs(@SMALL)
    @STR.removeprefix(@TEXT) ; @STR.removesuffix(@TEXT) ; (@ANY | @TO_TEXT) ; (@ANY | @TO_TEXT)
    (@STR | safe) ; (@STR | trim(@TEXT)) ; (@ANY | replace(@TEXT, @ANY)) ; (@STR | center(@SMALL + 7))
    (@STR | reverse) ; (@STR | indent(@SMALL, @BOOL, blank=@BOOL)) ; (@STR | indent('> '))
    (@STR | truncate(6, @BOOL, leeway=1)) ; (@ITEMS | join(@TEXT))
    (messages | join(@TEXT, attribute='role')) ; (@DATA | tojson) ; (@DATA | tojson(@JSON))
    ('%s|%r' % (@ANY, @ANY)) ; ('%@PERCENT' % @NUMBER) ; ('%-6.2s%%' % @STR) ; ('%(a)s' % d)
    (@STR | urlencode) ; (('<%s>' | safe) % @STR) ; ('%5s %s' | format(@ANY, @ANY))
    '{}{{{!r}}}'.format(@ANY, @ANY) ; (@DICT | xmlattr) ; '{0:@SPEC}'.format(@NUMBER)
    '{x:é^7.3}{0[role]}'.format(m, x=@STR) ; ('{}' | safe).format(@ANY)
    ((@NUMBER * 999) | filesizeformat(@BOOL)) ; (@DICT | urlencode) ; (@STR if @BOOL else @STR) ; f(@ANY)
    f(b=@ANY)
CHANGE: upper ; lower ; title ; capitalize ; swapcase ; casefold
STRIP: strip ; lstrip ; rstrip
PAD: center ; ljust ; rjust
TO_TEXT: string ; string ; trim ; upper ; lower ; title ; capitalize ; e ; forceescape
JSON: indent=@SMALL ; indent='\t' ; true ; sort_keys=@BOOL ; separators=(';', '=')
    indent=1, separators=[',', ':']
PERCENT: d ; 5d ; -5dx ; 05d ; +.3d ; f ; .0f ; 8.2f ; e ; .3g ; G ; #x ; o ;  i
SPEC: 5 ; <6 ; *^7 ; + ; 06 ; , ; .2f ; =+8.1f ; e ; .1% ; g ; #x ; b ; d
SLICE: @SMALL: ; :@SMALL ; @SMALL:@SMALL ; ::-1 ; @SMALL:@SMALL:-1 ; ::2 ; @SMALL::-2 ; none:@INT
SMALL: 0 ; 1 ; 2 ; 3 ; (-1) ; (-2) ; n ; (-n)
INT: @SMALL ; @SMALL ; 7 ; 1_000 ; 0x1F ; true ; (@INT @OPERATOR @INT) ; (@INT // 3) ; (@INT % -4)
    (n ** 3) ; -@INT ; (@STR | length) ; (@LIST | count) ; (@DICT | length) ; (@SCALAR | int)
    (@STR | int(5, 16)) ; (@INT | abs) ; @STR.@SEARCH(@TEXT) ; @STR.@SEARCH(@TEXT, @SMALL, @SMALL)
    @LIST.count(@ANY) ; (@INTS | sum) ; (@STR | wordcount)
SEARCH: find ; rfind ; count
OPERATOR: + ; - ; *
FLOAT: x ; 1.0 ; 0.1 ; 2.5 ; 1e16 ; 1.5e-7 ; (-0.0) ; (@NUMBER @OPERATOR @FLOAT) ; (@NUMBER / 3)
    (@FLOAT // -0.3) ; (@FLOAT % 0.7) ; (x ** @SMALL) ; (@SCALAR | float) ; (@FLOAT | round)
    (@FLOAT | round(2)) ; (x | round(1, 'ceil'))
NUMBER: @INT ; @FLOAT
BOOL: true ; False ; (not @ANY) ; (@ANY == @ANY) ; (@ANY != @ANY) ; (@NUMBER @ORDER @NUMBER)
    (@STR @ORDER @STR) ; (@INT < @INT <= @INT) ; (@INTS @ORDER l) ; (@TEXT in @STR) ; (@ANY not in @ITEMS)
    (@SCALAR in @DICT) ; (@ANY is @TEST) ; (@ANY is not @TEST) ; (@INT is @PARITY) ; (@ANY is in @LIST)
    (@ANY is sameas none) ; @STR.startswith(@TEXT) ; @STR.endswith((@TEXT, @TEXT))
    @STR.startswith(@TEXT, @SMALL) ; @STR.@CLASS() ; (not @BOOL and @BOOL or @INT + 1 > 2 * @INT)
ORDER: < ; <= ; > ; >=
TEST: defined ; undefined ; none ; string ; number ; integer ; float ; boolean ; true ; false ; mapping
    sequence ; iterable ; callable ; escaped ; lower ; upper ; eq 1 ; ne('a')
PARITY: odd ; even ; divisibleby 3
CLASS: isalpha ; isalnum ; isdigit ; isspace ; islower ; isupper ; istitle ; isascii ; isprintable
INTS: l ; [@INT, @INT, @INT] ; (range(@SMALL, 5) | list) ; (@INTS + @INTS) ; @INTS[@SLICE]
    (@INTS | sort(@BOOL))
STRS: [@STR, @STR] ; @STR.split() ; @STR.@SPLIT(',') ; @STR.@SPLIT(none, @SMALL)
    @STR.@SPLIT(' ', maxsplit=@SMALL) ; @STR.splitlines(@BOOL) ; (@STR | list) ; (@STRS | sort)
    (@STRS | unique | list) ; (@STR.partition('b') | list) ; (@STR.rpartition(' ') | list)
    (messages | map(attribute='role') | list) ; (@ITEMS | map('string') | list)
SPLIT: split ; rsplit
LIST: @INTS ; @STRS ; [] ; [@ANY, @ANY,] ; messages ; (@ITEMS | list) ; (@LIST + @LIST) ; (@LIST * @SMALL)
    @LIST[@SLICE] ; (d | dictsort) ; ({'b': @INT, 'A': @INT} | dictsort(by='value', reverse=@BOOL))
    (messages | sort(attribute='role')) ; (messages | groupby('role'))
    (@ITEMS | batch(2, @SCALAR) | list) ; (@ITEMS | slice(3, @SCALAR) | list)
ITEMS: @LIST ; @LIST ; @STR ; @DICT ; missing ; (@ANY, @ANY) ; (@ANY,) ; range(@SMALL)
    range(5, @SMALL, -2)[@SLICE] ; @DICT.keys() ; @DICT.values() ; @PAIRS ; (@ITEMS | select)
    (@ITEMS | reject('string')) ; (@ITEMS | reverse) ; (@INTS | select('gt', @INT))
    (messages | selectattr('role', 'eq', 'user')) ; (messages | rejectattr('calls'))
    (messages | map(attribute='calls.0', default=@SCALAR)) ; (@STRS | map('replace', 'a', @STR))
PAIRS: @DICT.items() ; (@DICT | items) ; (d | dictsort) ; [(1, 2), 'ab', [@ANY, @ANY]]
DICT: d ; m ; {} ; {'a': @ANY, 'items': @ANY} ; {@SCALAR: @ANY, 1: 2, 1.0: 3} ; dict(@DICT, k=@ANY)
    dict(**d)
SCALAR: @STR ; @INT ; @FLOAT ; @BOOL ; none
DATA: @SCALAR ; @LIST ; @DICT ; messages
ANY: @SCALAR ; @SCALAR ; @LIST ; @DICT ; @NAME ; @NAME ; ns.@NAME ; missing ; (@ANY or @ANY)
    (@ANY and @ANY) ; (@ANY if @ANY) ; (@ANY | default(@ANY)) ; (@ANY | d(@ANY, true)) ; @DICT.a
    @DICT[@SCALAR] ; @DICT.get(@SCALAR, @ANY) ; @LIST[@SMALL] ; l.0 ; (@ITEMS | first) ; (@LIST | last)
    (@INTS | max) ; (@STRS | min) ; @LIST.append ; @DICT.pop
NAME: a ; b ; c
LOOP: index ; index0 ; revindex ; revindex0 ; first ; last ; length ; previtem ; nextitem ; cycle(1, 2)
    changed(a) ; depth
STATEMENT: {{@OPEN @ANY @CLOSE_PRINT}} ; {{ @STR }} ; {{ @NAME }} ; {{ @ANY, @ANY }} ; {{ ns }}
    <set @NAME = @ANY> ; <set @NAME = @ANY> ; <set a, b = @ANY, @ANY> ; <set ns.@NAME = @ANY>
    <set ns.a = ns.a ~ @STR> ; {#@OPEN } @CLOSE#} ; <set @NAME>@BODY<endset>
    <set ns.b | @TO_TEXT>@BODY<endset> ; <filter upper | trim>@BODY<endfilter> ; <if @ANY>@BODY<endif>
    <if @BOOL>@BODY<elif @BOOL>@BODY<else>@BODY<endif> ; <with a = @ANY, b = a>@BODY<endwith>
    <for @NAME in @ITEMS>@PASS<endfor> ; <for a, b in @PAIRS>@PASS<else>@BODY<endfor>
    <generation>@BODY<endgeneration>
    <for c in @ITEMS if c != ns.c and @ANY>@PASS<set ns.c = c><else>@BODY<endfor>
    <for a in [1, [2, [@ANY]]] recursive>@PASS{{ loop(a) if a is sequence and a is not string }}<endfor>
    <macro g(a, b=@ANY)>@BODY{{ varargs }}<endmacro>@BODY{{ g(@ARGUMENTS) }}
    <macro h(b=a, a=1)>@BODY{{ kwargs }}{{ caller(@ANY) }}<endmacro><call(c) h(c=2)>@BODY<endcall>
    {%@OPEN raw %}@SPACE{{ a }}@SPACE<endraw>
    <set c = @ITEMS | select>{{ c | first }}{{ c | list }}<set c = 0>
    <set c = cycler(1, @ANY)>{{ c.next(), c.current }}<set c = joiner()>{{ c() ~ c() }}<set c = 0>
ARGUMENTS: @ANY ; @ANY, @ANY, @ANY ; b=@ANY ; *@LIST ; **{'a': @ANY}
BODY: @SPACE@STATEMENT@SPACE ; @SPACE@STATEMENT@SPACE@STATEMENT
PASS: @BODY{{ loop.@LOOP }} ; {{ loop.@LOOP }}@BODY<if @BOOL><@JUMP><endif>{{ @NAME }}
JUMP: break ; continue
"""
RULES = {
    name: re.split(r" ; |\n    ", alternatives)
    for name, alternatives in re.findall(r"^([A-Z_]+): (.*(?:\n    .*)*)", GRAMMAR, re.MULTILINE)
}
# In a statement, <...> stands for a tag that may strip white space.
for name in ("STATEMENT", "PASS"):
    RULES[name] = [re.sub(r"<(.*?)>", r"{%@OPEN \1 @CLOSE%}", rule) for rule in RULES[name]]
RULES |= {
    "OPEN": ["", "", "-", "+"],
    "CLOSE": ["", "", "-", "+"],
    "CLOSE_PRINT": ["", "-"],
    "SPACE": ["", "", " ", "\n", "\n  ", "\r\n\t", " w ", "\n\n", "w\n", "\u2003"],
}
TYPES = ["STR", "INT", "FLOAT", "BOOL", "LIST", "DICT", "ITEMS"]
PRELUDE = "{% set ns = namespace(a='') %}{% macro f(a, b='b') %}({{ a }}{{ b }}){% endmacro %}"


def expand(text, rng, depth):
    def choose(match):
        name = match[1]
        if name in TYPES and depth > -2 and rng.random() < 0.01:
            return "(" + expand("@" + rng.choice(TYPES), rng, depth - 1) + ")"
        choices = RULES[name]
        if depth <= 0:
            # Those that soon end.
            choices = [rule for rule in choices if "@" not in rule] or choices[:2]
        return expand(rng.choice(choices), rng, depth - 1)

    return re.sub(r"@([A-Z_]+)", choose, text)


def random_template(seed):
    rng = random.Random(seed)
    if seed % 2:
        return PRELUDE + expand("{{ @" + rng.choice(TYPES[:-1]) + " }}|{{ @STR }}", rng, 4)
    return PRELUDE + expand("@BODY@BODY", rng, 6)


def variables(word):
    """Every string in them is made from `word`, except for the keys and the roles."""
    message = {"role": "user", "content": f" {word} b, {word}\n"}
    return {
        "s": f"{word}a,{word} b",
        "u": f"é {word}\t'{word}",
        "n": 2,
        "x": 0.375,
        "l": [3, 1, 2],
        "b": word,
        "d": {"z": [1.0, None, True], "a": word, "B": {}},
        "m": message,
        "messages": [message, {"role": "assistant", "calls": [word]}, message | {"content": ""}],
    }
