"""What decoding does to text, in plain Python. Each decoder of a `Spec` is made of these.

An `Edit` rewrites each string of a list alone. The compiler applies edits to the whole vocabulary, and the results
become the kernel's tables. Whatever tables cannot hold runs here as a `Tail` of stages.
"""

from __future__ import annotations

import codecs
from itertools import groupby

from anytok.spec.byte_alphabet import unspell
from anytok.support.imports import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    # A stage as the tables store it: the name of its class, then its arguments.
    Recipe = tuple[Any, ...]

# The spellings that Rust's `u8::from_str_radix` takes for two characters.
_HEX = "0123456789abcdefABCDEF"
BYTE_TOKENS = {f"<0x{high}{low}>": bytes([int(high + low, 16)]) for high in "+" + _HEX for low in _HEX}
# No text holds this surrogate.
_SEPARATOR = "\ud800"


def spelt_bytes(token: str) -> bytes:
    """What a token of a byte-level vocabulary stands for. One with a letter from outside the alphabet is itself."""
    return unspell(token) or token.encode(errors="surrogateescape")


def unfinished_match(text: str, target: str) -> int:
    """The length of the longest end of `text` that starts `target` without completing it."""
    start = text.find(target[0], max(len(text) - len(target) + 1, 0))
    while start >= 0 and not target.startswith(text[start:]):
        start = text.find(target[0], start + 1)
    return len(text) - start if start >= 0 else 0


class TailStep:
    """One step of a stream of strings: of tokens until something joins them, and then of parts of one text."""

    def feed(self, items: list[str], final: bool) -> list[str]:
        """The output that later input cannot change, or with `final` all that is left."""
        raise NotImplementedError


class Edit(TailStep):
    """A rewriting of one string. As a stage it acts on the whole text, and unless it knows better waits for the end."""

    def __init__(self) -> None:
        self.held: list[str] = []

    def apply(self, texts: list[str]) -> list[str]:
        raise NotImplementedError

    def feed(self, items: list[str], final: bool) -> list[str]:
        self.held += items
        return self.apply([self.release()]) if final else []

    def release(self) -> str:
        text = "".join(self.held)
        self.held.clear()
        return text


class ReplaceText(Edit):
    def __init__(self, old: str, new: str) -> None:
        super().__init__()
        self.old, self.new = old, new

    def apply(self, texts: list[str]) -> list[str]:
        return [text and text.replace(self.old, self.new) for text in texts]

    def feed(self, items: list[str], final: bool) -> list[str]:
        if final or not self.old:
            return super().feed(items, final)
        text = self.release() + "".join(items) if self.held else "".join(items)
        if self.old[:2] not in text and text[-1:] != self.old[0]:
            return [text]
        if waiting := unfinished_match(text.split(self.old)[-1], self.old):
            self.held.append(text[-waiting:])
        return self.apply([text[: len(text) - waiting]])


class ReplaceMatches(Edit):
    """Replaces the matches of a pattern. `inert` matches the characters that the pattern never steps over.

    No match contains such a character or looks past it, so the text up to one is settled.
    """

    def __init__(self, source: str, inert: str, new: str) -> None:
        with importing:
            from anytok.patterns.fallback import find_spans

        super().__init__()
        self.find_spans, self.source, self.inert, self.new = find_spans, source, inert, new
        self.context = ""

    def apply(self, texts: list[str]) -> list[str]:
        return [text and self.replace(text, 0, len(text)) for text in texts]

    def replace(self, text: str, first: int, last: int) -> str:
        """`text[first:]`, with the matches replaced that start from `first` to `last`."""
        kept, position = [], first
        for start, end in self.find_spans(self.source, text):
            if first <= start <= last:
                kept.append(text[position:start])
                position = end
        return self.new.join([*kept, text[position:]])

    def feed(self, items: list[str], final: bool) -> list[str]:
        fresh = "".join(items)
        settled = len(fresh) if final else max((end for _, end in self.find_spans(self.inert, fresh)), default=0)
        output = []
        if settled or final:
            text = self.context + self.release() + fresh[:settled]
            output = [text and self.replace(text, len(self.context), len(text) - (not final))]
            self.context = "" if final else text[-1]
        self.held.append(fresh[settled:])
        return output


class StripEnds(Edit):
    """Drops up to `start` copies of `char` from the front, and up to `stop` from the back."""

    def __init__(self, char: str, start: int, stop: int) -> None:
        super().__init__()
        self.char, self.start, self.stop = char, start, stop
        self.waiting = 0

    def apply(self, texts: list[str]) -> list[str]:
        char, start, stop = self.char, self.start, self.stop
        texts = [text[:start].lstrip(char) + text[start:] for text in texts]
        return [text[:-stop] + text[-stop:].rstrip(char) for text in texts] if stop else texts

    def feed(self, items: list[str], final: bool) -> list[str]:
        text = "".join(items)
        body = text[: self.start].lstrip(self.char) + text[self.start :]
        self.start = 0 if body else self.start - len(text)
        core = body.rstrip(self.char)
        settled = self.char * self.waiting + core if core else ""
        run = len(body) - len(core) + (0 if core else self.waiting)
        self.waiting = 0 if final else min(run, self.stop)
        return [settled + self.char * max(run - self.stop, 0)]


class DropPrefix(Edit):
    """Drops `prefix` from a text that has it, and puts `otherwise` before one that does not."""

    def __init__(self, prefix: str, otherwise: str) -> None:
        super().__init__()
        self.prefix, self.otherwise = prefix, otherwise

    def apply(self, texts: list[str]) -> list[str]:
        prefix, otherwise = self.prefix, self.otherwise
        return [text[len(prefix) :] if text.startswith(prefix) else otherwise + text for text in texts]


class Prepend(Edit):
    def __init__(self, prefix: str) -> None:
        super().__init__()
        self.prefix = prefix

    def apply(self, texts: list[str]) -> list[str]:
        return [self.prefix + text for text in texts]


class Interleave(Edit):
    """Puts `new` at both ends and between all characters, as Rust does when it replaces the empty string."""

    def __init__(self, new: str) -> None:
        super().__init__()
        self.new = new

    def apply(self, texts: list[str]) -> list[str]:
        return [text.replace("", self.new) for text in texts]


class Reread(Edit):
    """Runs a stage that expects tokens on a text that is already joined."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe

    def apply(self, texts: list[str]) -> list[str]:
        return ["".join(build(self.recipe).feed([text], True)) for text in texts]


class EachToken(TailStep):
    """Edits each token by its position. `edits` is indexed by `is_first + 2 * is_last`."""

    def __init__(self, edits: Sequence[Sequence[Recipe]]) -> None:
        self.edits = edits
        self.looks_ahead = edits[:2] != edits[2:]
        self.first = True
        self.held: list[str] = []

    def feed(self, items: list[str], final: bool) -> list[str]:
        tokens = self.held + items
        self.held = [tokens.pop()] if self.looks_ahead and tokens and not final else []
        if not tokens:
            return []
        output = apply_edits(self.edits[self.first + 2 * (final and len(tokens) == 1)], tokens[:1])
        self.first = False
        if len(tokens) > 1:
            output += apply_edits(self.edits[0], tokens[1:-1]) + apply_edits(self.edits[2 * final], tokens[-1:])
        return output


class DropRepeats(TailStep):
    def __init__(self) -> None:
        self.previous: str | None = None

    def feed(self, items: list[str], final: bool) -> list[str]:
        output = []
        for token in items:
            if token != self.previous:
                output.append(token)
            self.previous = token
        return output


class DropEmpty(TailStep):
    def feed(self, items: list[str], final: bool) -> list[str]:
        return list(filter(None, items))


class JoinByteTokens(TailStep):
    """Makes one token of a run such as `<0xC3>`, `<0xA9>`, or of an invalid run one token for each character."""

    def __init__(self) -> None:
        self.run = bytearray()

    def feed(self, items: list[str], final: bool) -> list[str]:
        output = []
        for token in items:
            if byte := BYTE_TOKENS.get(token):
                self.run += byte
            else:
                output += [*self.end_run(), token]
        return output + self.end_run() if final else output

    def end_run(self) -> list[str]:
        run, self.run = self.run, bytearray()
        try:
            return [run.decode()] if run else []
        except UnicodeDecodeError:
            return ["\ufffd" if "\udc80" <= char <= "\udcff" else char for char in run.decode(errors="surrogateescape")]


class JoinSpeltBytes(TailStep):
    """Makes text of tokens that spell bytes in GPT-2's alphabet."""

    def __init__(self) -> None:
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def feed(self, items: list[str], final: bool) -> list[str]:
        return [self.decoder.decode(b"".join(map(spelt_bytes, items)), final)]


_STAGES: dict[str, Callable[..., Any]] = {
    stage.__name__: stage for stage in (*TailStep.__subclasses__(), *Edit.__subclasses__())
}


def build(recipe: Recipe) -> TailStep:
    stage: TailStep = _STAGES[recipe[0]](*recipe[1:])
    return stage


def apply_edits(recipes: Sequence[Recipe], texts: list[str]) -> list[str]:
    for replaces, run in groupby(recipes, lambda recipe: recipe[0] == "ReplaceText" and recipe[1] != ""):
        if replaces:
            texts = _replace_in_bulk(run, texts)
        else:
            for name, *arguments in run:
                texts = _STAGES[name](*arguments).apply(texts)
    return texts


def _replace_in_bulk(recipes: Iterable[Recipe], texts: list[str]) -> list[str]:
    """Replacing in the joined texts is much quicker than in each, and no match can take in a separator."""
    joined = edited = _SEPARATOR.join(texts)
    for _, old, new in recipes:
        if old[0] in edited:  # a far quicker search
            edited = edited.replace(old, new)
    return texts if edited == joined else edited.split(_SEPARATOR)


class Tail:
    """The stages that follow the tables, for one text."""

    def __init__(self, recipes: Sequence[Recipe]) -> None:
        self.stages = list(map(build, recipes))

    def feed(self, items: list[str], final: bool) -> str:
        for stage in self.stages:
            items = stage.feed(items, final)
        return "".join(items)
