"""The template language against transformers' Jinja, and the limits on a template's work."""

import subprocess
import sys

import pytest
from conversations import TOOLS, turns
from transformers.utils.chat_template_utils import render_jinja_template

from anytok import TokenizerError
from anytok.chat.template import Template

VARIABLES = {"messages": turns(" a,b\n c ", "<i>é</i>", "z"), "tools": TOOLS}
SOURCES = [
    "{% for n in range(-1, 5) %}{{ 'ab'.replace('', '.', n) }}{% endfor %}{{ '{{{}}}'.format(1) }}{{ '%%%s' % 1 }}",
    "{% for m in messages %}\n  {{ loop.index }}{{ loop.revindex0 }}{{ loop.first }}{{ loop.last }}{{ loop.length }}"
    "{{ loop.previtem }}{{ (loop.nextitem or m).role }}{{ loop.cycle('x', 'y') }}{{ loop.changed(m.role) }}"
    "{% endfor %}",
    "{% for m in messages if m.role == 'user' %}{{ loop.last }}{% break %}{% endfor %}{% for x in no %}"
    "{% else %}e{% endfor %}",
    "{% set n = namespace(t='', k=1) %}{% for m in messages %}{% set n.t = n.t ~ m.content ~ 1 %}"
    "{% set n.k = n.k * 3 - 1 %}"
    "{% set leak = 1 %}{% endfor %}{{ n.t }}{{ n['k'] ** 2 % 7 }}{{ n.none is defined }}{{ leak }}",
    "{% macro f(x, y='-') %}[{{ x }}{{ y }}{{ caller() if caller }}]{% endmacro %}{{ f(1) | upper }}"
    "{% call f(2, y=3) %}c{% endcall %}",
    "{% set b %} x{{ 1 + 2 }} {% endset %}{{ b | trim }}{% filter title %}ab cd{% endfilter %}{% with q = 1 %}"
    "{{ q }}{% endwith %}",
    "{{ tools | tojson }}{{ tools[0] | tojson(indent=2, sort_keys=true) }}{{ tools[0].function.items() | list }}",
    "{{ '<' + messages[1].content | safe + '>' }}{{ messages[1].content | e }}{% set s = '&' + 'a' | safe %}"
    "{{ s + '&' }}",
    "{{ messages | selectattr('role', 'equalto', 'user') | map(attribute='content') | map('trim') | join('|') }}"
    "{{ no | map('trim') | list }}{{ none | select | list }}{{ messages | join(',', attribute='role') }}",
    "{% set c = '>' + messages[0].content %}{{ c.split(',') }}{{ c.rsplit(None, 1) }}{{ c.splitlines() }}"
    "{{ c[1::2] }}{{ c[-1] }}"
    "{{ c.rpartition('b') }}{{ c.replace('', '.') }}{{ c.removeprefix('>') }}{{ c | indent(2, true) }}"
    "{{ c.zfill(12) }}{{ c * 2 }}",
    "{{ '%5s|%d' % ('a', 2) }}{{ '{:>4}{k}'.format('a', k=none) }}{{ '%s' | format(1.5) }}"
    "{{ 2.567 | round(1) }}{{ '7' | int + 1 }}",
    "{{ {'b': 1, 'a': 2} | dictsort }}{{ [3, 1, 3] | unique | sort }}{{ [1, 2] | sum }}"
    "{{ dict(a=1).get('b', 0) }}{{ [1] + [2] }}",
    "{{ 'a' in messages[0].content }}{{ 1 < 2 < 3 }}{{ 'role' not in messages[0] }}{{ 3 is odd }}"
    "{{ messages[9] is defined }}",
    "{{ dict.fromkeys(['b', 'a', 'b']) | list }}{{ {}.fromkeys('xy', 0) }}{{ tools | pprint }}{{ 'a b ' | pprint }}"
    "{{ (messages[0].content * 9) | truncate(20) }}{{ 'abcdefghijklmno' | truncate(5, true, '!', 0) }}"
    "{{ 'a' | truncate }}",
    # Output that is gathered in a namespace, and some that looks alike and must not be written as it goes.
    *(
        "{% macro peek() %}" + macro + "{% endmacro %}{% set n = namespace(t='b', k=0) %}{% for i in range(3) %}"
        "{% if i %}{% set n.t = n.t ~ i ~ peek() %}{% else %}" + other + "{% endif %}{% endfor %}{{ n.t }}{{ n.k }}"
        for macro, other in [
            ("{% set n = namespace(t='c') %}{{ n.t }}", "{% set n.k = 1 %}"),
            ("{{ n.t }}", ""),
            ("", "{% set n.k = [n.t.endswith('b'), n.t.endswith('ab')] %}"),
            ("", "d"),
            ("", "{% set n.t = 'e' ~ n.t %}"),
            ("", "{% set n.k = n.t %}"),
            ("", "{% set n.k = n['t'] %}"),
            ("", "{% set n.t %}f{% endset %}"),
        ]
    ),
    # Loops that stop early, and some that look alike and must not.
    *(
        f"{{% set n = namespace(on=true, off=false) %}}{{% for i in range(6) %}}{body}{{% endfor %}}"
        for turn in ["{{ i }}{{ loop.last }}{% set n.on = i < 2 %}{% set n.off = i > 1 %}"]
        for body in (
            f"{{% set k = i %}}{{% if n.on and k %}}{turn}{{% endif %}}",
            f"{{% if not n.off %}}{turn}{{% endif %}}",
            f"{{% if n.off %}}{{% elif i %}}{turn}{{% endif %}}",
            f"{{% if not n.on %}}{{% else %}}{turn}{{% endif %}}",
            f"{{% if n.on %}}{turn}{{% else %}}e{{% endif %}}",
            f"{{% if n.off or i > 3 %}}{turn}{{% endif %}}",
            "{% set n.on = i is odd %}{% if n.on %}{{ i }}{% endif %}",
            "{% set n = {'on': i is odd} %}{% if n.on %}{{ i }}{% endif %}",
            "{% if loop.last %}{{ i }}{% endif %}",
        )
    ),
]


@pytest.mark.parametrize("source", SOURCES)
def test_renders_as_transformers_does(source):
    expected = render_jinja_template([VARIABLES["messages"]], TOOLS, chat_template=source)[0][0]
    assert Template(source).render(VARIABLES).text == expected


@pytest.mark.parametrize(
    "source",
    [
        "{{ ''.__class__.__mro__ }}",
        "{{ messages.append(1) }}",
        "{{ messages[0].clear() }}",
        "{{ '{0.__class__}'.format(1) }}",
        "{{ raise_exception.__globals__.keys() }}",
        "{{ dict.mro() }}",
        "{% include 'other' %}",
    ],
)
def test_a_template_reaches_nothing_but_its_data(source):
    with pytest.raises(TokenizerError):
        Template(source).render(VARIABLES)


def repeated(start, step, end="", times=200):
    loop = f"{{% for _ in range({times}) %}}{{% set n.x = {step} %}}{{% endfor %}}"
    return f"{{% set n = namespace(x={start}) %}}{loop}{end}"


GREEDY = [
    "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{{ 'x' * 99 }}{% endmacro %}{{ f(60) }}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{% set s = 'x' * 9999999 %}{% for a in range(9999) %}{{ s }}{% endfor %}",
    "{% set s = 'x' * 9999999 %}{% for a in range(99999) %}{{ 'y' in s }}{% endfor %}",
    *(repeated("'ab'", step) for step in ("n.x + n.x", "n.x ~ n.x", "n.x.replace('a', n.x)", "[n.x, n.x] | join")),
    *(repeated("'\"'", step) for step in ("n.x | tojson", "'%s%s' % (n.x, n.x)", "'{0}{0}'.format(n.x)")),
    *(
        repeated("(1,)", "(n.x, n.x)", f"{{{{ {use} }}}}")
        for use in ("n.x", "n", "{n.x: 1}", "n.x in {}", "n.x | tojson", "n.x | pprint", "{}.fromkeys([n.x])")
    ),
    "{% set n = namespace(on=true) %}{% for a in range(99999) %}{% if n.on %}"
    "{% for b in range(99999) %}{% if n.on %}{{ b }}{% endif %}{% endfor %}{% endif %}{% endfor %}",
    "{{ {'k' * 99999: 'a ' * 999999} | pprint }}",
    repeated("[1]", "n.x + n.x"),
    repeated("3", "n.x * n.x"),
    *(
        f"{{{{ {expression} }}}}"
        for expression in (
            "'x' * 10 ** 10",
            "9 ** (9 ** 9)",
            "'x' | center(10 ** 10)",
            "'x'.ljust(10 ** 10)",
            "'a\\nb' | indent(10 ** 10)",
            "[[1]] | tojson(indent=10 ** 10)",
            "'%9999999999d' % 1",
            "'%*d' % (10 ** 10, 1)",
            "'{:9999999999}'.format(1)",
            "'%9999999999d' is odd",
            "'\\t'.expandtabs(10 ** 9)",
            "1 | round(10 ** 9, 'ceil')",
            "('é ' * 9999999).split()",
            "(" * 5000,
            " " * 200_000,
        )
    ),
]
UNDER_A_CAP = """
import resource, sys
from anytok import TokenizerError
from anytok.chat.template import Template
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for source in sys.stdin.read().split("\\0"):
    try:
        Template(source).render({})
    except TokenizerError:
        print("refused", flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_greedy_templates_are_refused_under_a_cap_on_memory_and_time():
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP], input="\0".join(GREEDY), capture_output=True, text=True, check=False
    )
    assert (done.stdout.count("refused"), done.stderr) == (len(GREEDY), "")


def test_a_long_input_earns_more_work():
    text = "x" * (20 << 20)
    assert len(Template("{{ (text + '.') | trim }}").render({"text": text}).text) == len(text) + 1
