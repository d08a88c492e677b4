# /// script
# requires-python = ">=3.11"
# dependencies = ["tokenizers==0.23.3", "tiktoken==0.14.0", "regex==2025.11.3"]
# ///
"""Writes src/anytok/unicode/data by asking the reference libraries what they do with each character.

Run it as `uv run tools/generate_unicode.py [TABLE ...]`. The pinned `regex` has Unicode 17. It supplies what a probe
cannot reveal: the names of properties, the numbers of combining classes and the grapheme classes.
"""

import json
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import regex
import tiktoken
from regex._regex_core import PROPERTIES
from tokenizers import Regex, normalizers, pre_tokenizers

DATA = Path(__file__).parent.parent / "src/anytok/unicode/data"
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
BYTE_RANKS = {bytes([byte]): byte for byte in range(256)}

# Most planes are unassigned or private, and so uniform: their edges stand for them. The tests sweep them in full.
PLANE_EDGES = [plane << 16 | low for plane in range(4, 17) for low in (0, 0xFFFD, 0xFFFE, 0xFFFF)]
PROBES = "".join(map(chr, sorted({*range(0xD800), *range(0xE000, 0x40000), *range(0xE0000, 0xE1001), *PLANE_EDGES})))
POSITION = {char: position for position, char in enumerate(PROBES)}

POSIX_NAMES = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit".split()  # noqa: SIM905
GRAPHEME_BREAKS = "CR LF Control Extend ZWJ Regional_Indicator Prepend SpacingMark L V T LV LVT".split()  # noqa: SIM905

NORMALIZE_WITH_VERSION_1 = """
import json, sys, tokenizers
form, text = json.load(sys.stdin)
model = {"type": "BPE", "vocab": {f"<0x{b:02X}>": b for b in range(256)}, "merges": [], "byte_fallback": True}
file = {"version": "1.0", "added_tokens": [], "normalizer": {"type": form}, "model": model}
ids = tokenizers.Tokenizer.from_str(json.dumps(file)).compile().encode(text).ids
json.dump(bytes(list(ids)).decode(), sys.stdout)
"""


def ranges(chars):
    positions = sorted(POSITION[char] for char in set(chars))
    runs = ([position for _, position in run] for _, run in groupby(enumerate(positions), lambda p: p[1] - p[0]))
    return [[ord(PROBES[run[0]]), ord(PROBES[run[-1]])] for run in runs]


def each(transform, texts):
    """What `transform` makes of each text, in one call. No normalizer changes a digit or reaches across one."""
    texts = [text for text in texts if "0" not in text]
    parts = transform("0|0".join(texts)).split("0|0")
    return dict(zip(texts, parts, strict=True))


def matched_by_oniguruma(source, text=PROBES):
    split = pre_tokenizers.Split(Regex(f"(?:{source})+"), "removed", invert=True)
    return "".join(piece for piece, _ in split.pre_tokenize_str(text))


def matched_by_fancy(source, text=PROBES):
    encoding = tiktoken.Encoding("probe", pat_str=source, mergeable_ranks=BYTE_RANKS, special_tokens={})
    return bytes(encoding.encode_ordinary(text)).decode()


def matched_by_regex(source):
    return "".join(regex.findall(source, PROBES))


def attached(pre_tokenizer, letter="a"):
    """The characters that stay in one piece with a letter after them."""
    pieces = pre_tokenizer.pre_tokenize_str(letter + letter.join(PROBES) + letter)
    return {char for piece, _ in pieces if letter in piece for char in piece}


def step_sets():
    def dropped(normalizer):
        return [char for char, result in each(normalizer.normalize_str, PROBES).items() if not result]

    def bert(**option):
        off = {"clean_text": False, "handle_chinese_chars": False, "strip_accents": False, "lowercase": False}
        return normalizers.BertNormalizer(**off | option)

    everything = set(PROBES)
    spaced = each(bert(handle_chinese_chars=True).normalize_str, PROBES)
    sets = {
        "white_space": everything - attached(pre_tokenizers.WhitespaceSplit()),
        "word": attached(pre_tokenizers.Whitespace()),
        "numeric": everything - attached(pre_tokenizers.Digits()),
        "punctuation": everything - attached(pre_tokenizers.Punctuation()),
        "bert_control": dropped(bert(clean_text=True)),
        "bert_cjk": [char for char, result in spaced.items() if result != char],
        "nonspacing_mark": dropped(bert(strip_accents=True)),
        "combining_mark": dropped(normalizers.StripAccents()),
    }
    return {name: ranges(chars) for name, chars in sets.items()}


def lowercase():
    return {ord(char): low for char, low in each(normalizers.Lowercase().normalize_str, PROBES).items() if low != char}


def normalization(normalize):
    def apply(form, texts):
        return each(lambda text: normalize(form, text), texts)

    chars = [char for char in PROBES if ord(char) not in HANGUL_SYLLABLES]
    canonical = {char: parts for char, parts in apply("NFD", chars).items() if parts != char}
    compatible = {char: parts for char, parts in apply("NFKD", chars).items() if parts != canonical.get(char, char)}

    # U+0345 has the highest class and U+0334 the lowest, so they change places unless a starter parts them.
    reordered = apply("NFD", [f"\u0345{mark}\u0334" for mark in matched_by_regex(r"\P{ccc=0}")])
    marks = {text[1] for text, result in reordered.items() if result[0] != "\u0345"}
    numbers = [int(name) for name in PROPERTIES["CCC"][1] if name.isdigit() and name != "0"]
    classes = {mark: number for number in numbers for mark in matched_by_regex(rf"\p{{ccc={number}}}")}

    composites = [char for char, result in apply("NFC", canonical).items() if result == char]
    heads = apply("NFC", [canonical[char][:-1] for char in composites])
    return {
        "canonical": {ord(char): parts for char, parts in canonical.items()},
        "compatible_only": {ord(char): parts for char, parts in compatible.items()},
        "combining_class": {ord(mark): classes[mark] for mark in sorted(marks)},
        "compositions": [[ord(heads[canonical[c][:-1]]), ord(canonical[c][-1]), ord(c)] for c in composites],
    }


def normalization_9():
    return normalization(lambda form, text: getattr(normalizers, form)().normalize_str(text))


def normalization_17():
    def normalize(form, text):
        command = ["uv", "run", "--isolated", "--no-project", "--with", "tokenizers==1.0.1", "python", "-c"]
        request = json.dumps([form, text])
        return json.loads(subprocess.check_output([*command, NORMALIZE_WITH_VERSION_1], input=request, text=True))

    return normalization(normalize)


def graphemes():
    properties = {name: f"GCB={name}" for name in GRAPHEME_BREAKS}
    properties["Extended_Pictographic"] = "Extended_Pictographic"
    properties |= {f"InCB_{name}": f"InCB={name}" for name in ("Consonant", "Linker", "Extend")}
    return {name: ranges(matched_by_regex(rf"\p{{{query}}}")) for name, query in properties.items()}


def scripts():
    splitter = pre_tokenizers.UnicodeScripts()
    of_any_script = attached(splitter, "a") & attached(splitter, "α")
    groups = []
    for run, _ in splitter.pre_tokenize_str("".join(char for char in PROBES if char not in of_any_script)):
        group = next((group for group in groups if len(splitter.pre_tokenize_str(group[0] + run[0])) == 1), None)
        if group is None:
            groups.append(list(run))
        else:
            group.extend(run)
    return {f"U+{ord(group[0]):04X}": ranges(group) for group in groups}


def case_folding():
    cased = matched_by_regex(r"[\p{Cased}\p{Changes_When_Casemapped}]")

    def groups(matched_by):
        found = {"".join(sorted(set(matched_by(rf"(?i:\x{{{ord(char):X}}})", " ".join(cased))))) for char in cased}
        return sorted(group for group in found if len(group) > 1)

    expansions = {char: char.casefold() for char in cased if len(char.casefold()) > 1}
    return {"oniguruma": groups(matched_by_oniguruma), "fancy": groups(matched_by_fancy), "expansions": expansions}


def properties():
    """Each dialect's map from the spelling of a class to a set's key, then the sets."""
    binary = [name for name, (_, values) in PROPERTIES.items() if "YES" in values]
    script_names = [name.lower() for name in PROPERTIES["SCRIPT"][1]]
    names = [name.lower() for name in [*PROPERTIES["GC"][1], *binary] if name.isalnum()] + script_names + POSIX_NAMES
    spellings = {name: rf"\p{{{name}}}" for name in names}
    spellings |= {spelling: spelling for spelling in (r"\s", r"\d", r"\w", r"[\w]", r"\h")}
    spellings |= {f"[:{name}:]": f"[[:{name}:]]" for name in POSIX_NAMES}

    keys, tables = {}, {}
    for dialect, matched_by in (("oniguruma", matched_by_oniguruma), ("fancy", matched_by_fancy)):
        tables[dialect] = {}
        for name, source in spellings.items():
            try:
                matched_by(source, "")
            except Exception:  # tokenizers raises nothing narrower for a name that it lacks.
                continue
            key = keys.setdefault(matched_by(source), f"{dialect} {name}")
            tables[dialect][name] = key
    numbers = {key: str(number) for number, key in enumerate(keys.values())}
    indexes = {dialect: {name: numbers[key] for name, key in table.items()} for dialect, table in tables.items()}
    return indexes | {numbers[key]: ranges(chars) for chars, key in keys.items()}


TABLES = [step_sets, lowercase, normalization_9, normalization_17, graphemes, scripts, case_folding, properties]


def main(names):
    for table in TABLES:
        if table.__name__ in names or not names:
            lines = (f'"{key}":{json.dumps(value, separators=(",", ":"))}' for key, value in table().items())
            (DATA / f"{table.__name__}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="ascii")


if __name__ == "__main__":
    main(sys.argv[1:])
