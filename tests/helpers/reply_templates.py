"""Small chat templates, one for each way of writing calls, and response templates for some of them."""


def _template(calls, opening="", reasoning="<think>\n{{ m.reasoning_content }}\n</think>\n\n"):
    return (
        "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}{% for m in messages %}<|turn|>{{ m.role }}\n"
        "{% if m.role == 'assistant' %}{% if m.reasoning_content" + (" or true" if opening else "") + " %}"
        f"{reasoning}{{% endif %}}{{{{ m.content }}}}{{% if m.tool_calls %}}{calls}{{% endif %}}"
        "{% else %}{{ m.content }}{% endif %}<|end|>{{ '\\n' }}{% endfor %}"
        f"{{% if add_generation_prompt %}}<|turn|>assistant\n{opening}{{% endif %}}"
    )


def _each(text, separator=""):
    return (
        "{% for c in m.tool_calls %}{% set f = c.function %}"
        f"{text}{{% if not loop.last %}}{separator}{{% endif %}}{{% endfor %}}"
    )


def _pairs(text, separator=""):
    return (
        f"{{% for k, v in f.arguments.items() %}}{text}{{% if not loop.last %}}{separator}{{% endif %}}{{% endfor %}}"
    )


_OBJECT = '{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}'
_TEXT = "{{ v if v is string else v | tojson }}"
_QUOTED = """{% macro show(v) %}{% if v is string %}<|"|>{{ v }}<|"|>{% elif v is mapping %}{{ '{' }}\
{% for k in v %}{{ k }}:{{ show(v[k]) }}{{ '' if loop.last else ',' }}{% endfor %}}{% elif v is iterable %}[\
{% for x in v %}{{ show(x) }}{{ '' if loop.last else ',' }}{% endfor %}]{% else %}{{ v | tojson }}{% endif %}\
{% endmacro %}"""

CHAT = {
    "json": _template(_each(f"<tool_call>\n{_OBJECT}\n</tool_call>", "{{ '\\n' }}")),
    "thinking": _template(_each(f"<tool_call>{_OBJECT}</tool_call>"), opening="<think>\n"),
    "bare": _template(_each(_OBJECT)),
    "list": _template("[CALLS][" + _each(_OBJECT[:-1] + ', "id": "{{ c.id }}"}', ", ") + "]"),
    "nested": _template(_each('<tool_call>{{ {"type": "function", "function": f} | tojson }}</tool_call>')),
    "keyed": _template("<|calls|>[" + _each("{{ {f.name: f.arguments} | tojson }}", ", ") + "]<|/calls|>"),
    "headed": _template(
        "<|calls|>" + _each("<|call|>ns.{{ f.name }}:{{ loop.index0 }}<|args|>{{ f.arguments | tojson }}<|/call|>")
    ),
    "quoted": _QUOTED + _template(_each("<|call>do:{{ f.name }}{{ show(f.arguments) }}<call|>")),
    "tagged": _template(
        _each(
            "<tool_call>\n<function={{ f.name }}>\n"
            + _pairs(f"<parameter={{{{ k }}}}>\n{_TEXT}\n</parameter>\n")
            + "</function>\n</tool_call>"
        )
    ),
    "printed": _template(
        _each(
            "<tool_call>{{ f.name }}"
            + _pairs("<arg_key>{{ k }}</arg_key><arg_value>{{ v }}</arg_value>")
            + "</tool_call>"
        )
    ),
    "flagged": _template(
        "<function_calls>"
        + _each(
            '<run tool="{{ f.name }}">'
            + _pairs(f'<arg key="{{{{ k }}}}" text="{{{{ v is string }}}}">{_TEXT}</arg>')
            + "</run>"
        )
        + "</function_calls>"
    ),
    "python": _template(
        "<|calls|>[" + _each("{{ f.name }}(" + _pairs("{{ k }}={{ v | tojson }}", ", ") + ")", ", ") + "]<|/calls|>"
    ),
    "unescaped": _template(
        "<|calls|>["
        + _each(
            "{{ f.name }}(" + _pairs("{{ k }}={% if v is string %}'{{ v }}'{% else %}{{ v }}{% endif %}", ", ") + ")",
            ", ",
        )
        + "]<|/calls|>"
    ),
    "bare python": _template("[" + _each("{{ f.name }}(" + _pairs("{{ k }}={{ v | tojson }}", ", ") + ")", ", ") + "]"),
    "channels": (
        "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}{% for m in messages %}<|start|>{{ m.role }}"
        "{% if m.role != 'assistant' %}<|message|>{{ m.content }}<|end|>{% else %}{% if m.reasoning_content %}"
        "<|channel|>analysis<|message|>{{ m.reasoning_content }}<|end|><|start|>assistant{% endif %}"
        "{% if m.tool_calls %}{% if m.content %}<|channel|>commentary<|message|>{{ m.content }}<|end|>"
        "<|start|>assistant{% endif %}"
        + _each(
            " to=functions.{{ f.name }}<|channel|>commentary json<|message|>{{ f.arguments | tojson }}<|call|>",
            "<|start|>assistant",
        )
        + "{% else %}<|channel|>final<|message|>{{ m.content }}<|return|>{% endif %}{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}<|start|>assistant{% endif %}{# <|constrain|> #}"
    ),
}


def declaration(calls, **others):
    fields = {"reasoning_content": {"open": "<think>", "close": "</think>"}, "content": {"close": "<|end|>"}}
    fields |= {"tool_calls": calls} if calls else {}
    return {"defaults": {"role": "assistant"}, "start_anchor": "<|turn|>assistant\n", "fields": fields | others}


def _function(name, arguments):
    return {"type": "function", "function": {"name": name, "arguments": arguments}}


_JSON = {"open_pattern": r"\s*<tool_call>", "close": "</tool_call>", "repeats": True, "content": "json"}
_NAMED = {"repeats": True, "transform": _function("{name}", "{content}")}
_LISTED = {"transform_each": True, "transform": _function("{name}", "{arguments}")}
DECLARED = {
    "json": declaration(_JSON | {"transform": {"type": "function", "function": "{content}"}}),
    "thinking": declaration(
        _JSON | {"transform": _function("{content.name}", "{content.arguments}")},
        reasoning_content={"open_pattern": r"(?=[\s\S]*?</think>)", "close_pattern": r"</think>\s*"},
        content={"close_pattern": r"<\|end\|>\s*|$"},
    )
    | {"start_anchor": "<|turn|>assistant\n<think>"},
    "nested": declaration(_JSON),
    "list": declaration({"open": "[CALLS]", "close": "<|end|>", "content": "json", **_LISTED}),
    "quoted": declaration(
        {"open_pattern": r"<\|call>do:(?P<name>\w+)", "close": "<call|>", "content": "json", **_NAMED}
        | {"content_args": {"unquoted_keys": True, "string_delims": [['<|"|>', '<|"|>']]}}
    ),
    "tagged": declaration(
        {"open_pattern": r"<tool_call>\s*<function=(?P<name>[^>]+)>", "close": "</tool_call>", **_NAMED}
        | {"content": "xml-inline"}
        | {"content_args": {"tag_pattern": r"<parameter=(?P<key>[^>]+)>\n(?P<value>.*?)\n</parameter>"}}
    ),
    "flagged": declaration(
        {"open_pattern": r'(?:<function_calls>)?<run tool="(?P<name>[^"]+)">', **_NAMED}
        | {"close_pattern": "</run>(?:</function_calls>)?", "content": "xml-inline"}
        | {
            "content_args": {
                "tag_pattern": r'<arg key="(?P<key>\w+)" text="(?P<text>\w+)">(?P<value>.*?)</arg>',
                "value_parser_by": {"group": "text", "parsers": {"False": {"name": "json"}}},
            }
        }
    ),
    "python": declaration({"open": "<|calls|>", "close": "<|/calls|>", "content": "python-call-list", **_LISTED}),
}
