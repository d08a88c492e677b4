"""Real split patterns, and the ways to run a pattern: ours two, and the references'."""

import tiktoken
from tokenizers import Regex, normalizers

from anytok.patterns import fallback_source
from anytok.patterns.fallback import find_spans

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
NOT_HAN = r"&&[^\p{Han}]]"
O200K = (
    rf"{LEAD}{UPPER}*{LOWER}+{CONTRACTION}?|{LEAD}{UPPER}+{LOWER}*{CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{SPACES}"
)
LLAMA_3 = rf"{CONTRACTION}|{LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACES}"
REAL_PATTERNS = {
    "gpt-2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "r50k": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    "cl100k": (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
        r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    "o200k": O200K,
    "llama-3": LLAMA_3,
    "qwen": LLAMA_3.replace("{1,3}", ""),
    "tekken": O200K.replace(f"{CONTRACTION}?", "").replace("{1,3}", ""),
    "kimi": r"[\p{Han}]+|" + O200K.replace(UPPER, UPPER[:-1] + NOT_HAN).replace(LOWER, LOWER[:-1] + NOT_HAN),
    "deepseek-cjk": "[一-龥\u3040-ゟ゠-ヿ]+",
    "deepseek": (
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
        rf"| ?[\p{{P}}\p{{S}}]+[\r\n]*|{SPACES}"
    ),
    "clip": r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+",
    "bloom": r" ?[^(\s|[.,!?…。，、।۔،])]+",
}
MARK = "\ue123"


def automaton_spans(automaton, text):
    classes = [automaton.classes[ord(char)] for char in text] + [automaton.class_count]
    spans, start = [], 0
    while start < len(text):
        state, end = 1, None
        for position in range(start, len(classes)):
            if automaton.accepts[state][classes[position]]:
                end = position
            if position == len(text) or not (state := automaton.next[state][classes[position]]):
                break
        if end is not None:
            spans.append((start, end))
        start = start + 1 if end is None else end
    return spans


def backtracking_spans(node, text):
    return find_spans(fallback_source(node), text)


class Oniguruma:
    """tokenizers shows where its matches are, empty ones too, by replacing each with a mark."""

    def __init__(self, source):
        self.replace = normalizers.Replace(Regex(source), MARK)

    def run(self, text):
        return self.replace.normalize_str(text)

    def render(self, text, spans):
        starts = [0] + [end for _, end in spans]
        ends = [start for start, _ in spans] + [len(text)]
        return MARK.join(text[start:end] for start, end in zip(starts, ends, strict=True))


class Fancy:
    """tiktoken shows its matches as tokens, when every part of the texts is in the vocabulary."""

    def __init__(self, source, texts):
        parts = {text[i:j] for text in texts for j in range(len(text) + 1) for i in range(j + 1)}
        self.parts = sorted(parts)
        ranks = {part.encode(): rank for rank, part in enumerate(self.parts)}
        self.encoding = tiktoken.Encoding("test", pat_str=source, mergeable_ranks=ranks, special_tokens={})

    def run(self, text):
        return [self.parts[rank] for rank in self.encoding.encode_ordinary(text)]

    def render(self, text, spans):
        return [text[start:end] for start, end in spans]


def reference(pattern, texts):
    return Fancy(pattern.source, texts) if pattern.dialect == "fancy" else Oniguruma(pattern.source)
