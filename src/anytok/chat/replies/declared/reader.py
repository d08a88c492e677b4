"""Cuts a reply into the regions of a `response_template`'s fields."""

import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import NamedTuple

import regex

from anytok.chat.replies.cursor import Sink
from anytok.chat.replies.declared.delimiters import Delimiter, Quiet
from anytok.chat.replies.declared.fields import Declaration, Field, seconds_for, unusable
from anytok.chat.replies.declared.regions import REASONING_FIELDS, CallRegion, ProseRegion, Region, Shape
from anytok.chat.replies.draft import Draft
from anytok.chat.replies.markers import SPELT
from anytok.chat.replies.schemas import Schemas
from anytok.errors import TokenizerError

# Longer text that is held back is searched again only when it has grown by a share, or gains a new control token.
_MAX_EAGER = 256


class _Way(NamedTuple):
    delimiter: Delimiter
    # The field that it opens. With None, it closes the one that is open.
    opens: str | None


class Defuser:
    """Puts `SPELT` before the last character of each control token that ordinary text spells."""

    def __init__(self, rules: "Declared") -> None:
        self._rules, self.tail = rules, ""

    def __call__(self, text: str) -> str:
        rules = self._rules
        whole, known = self.tail + text, len(self.tail)
        recent = rules.token_start.search(whole, max(len(whole) - rules.longest_token, 0))
        self.tail = whole[recent.start() :] if recent else ""
        if rules.token_lasts.isdisjoint(text):
            return text
        cuts = [at for found in rules.tokens.finditer(whole) if (at := found.end() - 1) >= known]
        return SPELT.join([whole[start:end] for start, end in zip([known, *cuts], [*cuts, None], strict=True)])


class Declared:
    """A declaration with its patterns compiled. `controls` has the text of each control token, by id."""

    def __init__(self, declaration: Declaration, controls: Mapping[int, str], end_ids: frozenset[int]) -> None:
        self.declaration, self.controls, self.end_ids = declaration, controls, end_ids
        names = sorted((name for name in controls.values() if len(name) > 1), key=len, reverse=True)
        self.tokens = re.compile("|".join(map(re.escape, names)) or "(?!)")
        self.token_firsts, self.token_lasts = (frozenset(name[at] for name in names) for at in (0, -1))
        self.token_start = re.compile("|".join(map(re.escape, self.token_firsts)) or "(?!)")
        self.longest_token = len(names[0]) if names else 0
        self._anchor = Delimiter("start_anchor", declaration.start_anchor, declaration.start_anchor_pattern)
        self.implicit: str | None = None
        self.shapes: dict[str, Shape] = {}
        self.reasoning_markers: tuple[str, str] | None = None
        # The delimiters to watch for inside each field, and with None between them.
        self.ways: dict[str | None, list[_Way]] = {None: []}
        for name, field in sorted(declaration.fields.items()):
            self._add(name, field)
        # How much of the text that has been passed is kept, for patterns that look behind.
        self.context = 256 * any(way.delimiter.looks_back for ways in self.ways.values() for way in ways)
        self.quiet = {
            name: Quiet([way.delimiter for way in ways], self.token_firsts) for name, ways in self.ways.items()
        }

    def _add(self, name: str, field: Field) -> None:
        opener, closer = (
            None if texts is None and pattern is None else Delimiter(what, texts, pattern)
            for what, texts, pattern in (
                ("open", field.open, field.open_pattern),
                ("close", field.close, field.close_pattern),
            )
        )
        if field.transform is None and any(each and each.pattern.groupindex for each in (opener, closer)):
            raise unusable(f"{name!r} has named groups, but no `transform` to use them")
        self.shapes[name] = Shape(field, set(opener.pattern.groupindex if opener else ()))
        closing = [_Way(closer, None)] if closer else []
        if opener:
            self.ways[None].append(_Way(opener, name))
            self.ways[name] = closing
        else:
            self.implicit = name
            self.ways[None] += closing
        if name in REASONING_FIELDS and opener and opener.texts and closer and closer.texts:
            self.reasoning_markers = opener.texts[0], closer.texts[0]

    def spell(self, parts: Iterable[str | int]) -> str:
        return "".join([Defuser(self)(part) if isinstance(part, str) else self.controls[part] for part in parts])

    def prefill(self, prompt: str, is_whole: bool) -> str | None:
        """What the end of a prompt holds of the reply, or None if that may start further back."""
        ends = [found.end() for found in self._anchor.pattern.finditer(prompt, timeout=seconds_for(prompt))]
        rest = prompt[ends[-1] :] if ends else prompt
        if any(self.controls[id_] in rest for id_ in self.end_ids):
            return ""
        if not ends and not is_whole:
            return None
        # With no anchor, a prompt is the start of a reply only if it looks like one.
        opened = (way.delimiter.pattern.match(rest, timeout=seconds_for(rest)) for way in self.ways[None] if way.opens)
        return rest if ends or any(found and found[0] for found in opened) else ""

    def reader(self, draft: Draft, schemas: Schemas, prefill: str | None) -> "RegionReader":
        return RegionReader(self, draft, schemas, prefill or "")


class RegionReader:
    # Of the field that is open, if one is.
    _ways: list[_Way]
    _region: Region | None
    _captures: dict[str, str]
    # Where quiet text goes, while nothing is held back.
    _write_plain: Sink | None

    def __init__(self, rules: Declared, draft: Draft, schemas: Schemas, prefill: str) -> None:
        self._rules, self._draft, self._schemas = rules, draft, schemas
        self._defuser = Defuser(rules)
        draft.others = deepcopy(rules.declaration.defaults)
        draft.thought = rules.declaration.fields.keys().isdisjoint(REASONING_FIELDS)
        self._text, self._at = prefill, 0
        self._unsearched: list[str] = []
        # How many more characters may come before the next search, and the tokens that have asked for one meanwhile.
        self._patience = 0
        self._tokens_held: set[int] = set()
        self._end_token = ""
        self._empty_matches = 0
        self._seen = set(draft.others)
        self._leave()
        self._search(False)

    def text(self, text: str) -> None:
        if self._write_plain and self._quiet[text]:
            self._text, self._at = text, len(text)
            self._write_plain(text)
            return
        text = self._defuser(text)
        self._unsearched.append(text)
        self._patience -= len(text)
        if self._patience <= 0:
            self._search(False)

    def token(self, id_: int) -> None:
        name, self._defuser.tail = self._rules.controls[id_], ""
        self._unsearched.append(name)
        if id_ in self._rules.end_ids:
            self._end_token = name
        elif id_ not in self._tokens_held:
            self._tokens_held.add(id_)
            self._search(False)

    def close(self) -> None:
        unopened = self._take_unopened_call()
        self._search(True)
        if unopened:
            self._draft.reject_call(True, "expected the rest of the call's opening", unopened)
        fields = self._rules.declaration.fields
        if missing := [name for name, field in fields.items() if not field.optional and name not in self._seen]:
            raise TokenizerError(f"the reply has no {missing[0]!r}, which the response_template requires")

    def _take_unopened_call(self) -> str:
        """Takes off the end of the reply a token that announces a call, with as much of the opening as came."""
        end_token, self._end_token = self._end_token, ""
        del self._unsearched[len(self._unsearched) - bool(end_token) :]
        self._search(False)
        opener = next((way.delimiter for way in self._ways if way.opens == "tool_calls"), None)
        start = opener.find(self._text, self._at, False)[0] if opener else len(self._text)
        taken = self._text[start:].strip()
        if opener and self._rules.tokens.match(taken) and not opener.pattern.match(self._text, start):
            self._text = self._text[:start]
        else:
            taken = ""
        self._end_token = end_token
        self._unsearched.append(end_token)
        return taken.replace(SPELT, "")

    def _search(self, is_final: bool) -> None:
        kept = max(self._at - self._rules.context, 0)
        self._text, self._at = "".join([self._text[kept:], *self._unsearched]), self._at - kept
        self._unsearched.clear()
        try:
            self._cut(is_final)
        except TimeoutError:
            raise unusable("a pattern backtracks too much on this reply") from None
        held = len(self._text) - self._at
        self._patience = held // 4 if held > _MAX_EAGER else 0
        is_idle = not held and not self._defuser.tail
        self._write_plain = self._region.write_plain if self._region and is_idle else None
        if not self._patience:
            self._tokens_held.clear()

    def _cut(self, is_final: bool) -> None:
        text = self._text
        known: dict[Delimiter, tuple[int, regex.Match[str] | None]] = {}
        while True:
            # What may yet match comes first, then the longest match, then an opening.
            best: tuple[tuple[int, int, bool], regex.Match[str] | None, str | None] = (len(text), 1, True), None, None
            for delimiter, opens in self._ways:
                if delimiter not in known or known[delimiter][0] < self._at:
                    known[delimiter] = delimiter.find(text, self._at, is_final)
                start, found = known[delimiter]
                rank = start, start - found.end() if found else 1 if is_final else -len(text) - 1, not opens
                best = (rank, found, opens) if rank < best[0] else best
            (start, _, _), found, opens = best
            if not found:
                self._finish() if is_final else self._pass(start)
                return None
            self._empty_matches = self._empty_matches + 1 if found.end() == self._at else 0
            if self._empty_matches > 3:
                # Delimiters of no width would take turns here for ever.
                if self._at == len(text):
                    return self._finish()
                self._pass(self._at + 1)
                continue
            self._pass(start)
            self._at = found.end()
            captures = {key: value for key, value in found.groupdict().items() if value is not None}
            if self._region:
                self._region.close(self._captures | ({} if opens else captures), found[0])
            self._leave()
            if opens:
                self._ways, self._quiet, self._captures = self._rules.ways[opens], self._rules.quiet[opens], captures
                self._region = self._open(opens, found[0])

    def _pass(self, end: int) -> None:
        """The text up to `end` belongs to the open field. The token that ends the reply never does."""
        text, self._at = self._text[self._at : min(end, len(self._text) - len(self._end_token))], end
        if text and not self._region and self._rules.implicit is not None:
            self._region = self._open(self._rules.implicit, "")
        if text:
            self._empty_matches = 0
        if text and self._region:
            self._region.write(text)

    def _finish(self) -> None:
        region, end = self._region, len(self._text) - len(self._end_token)
        if isinstance(region, CallRegion) and region.live and self._ways:
            self._pass(min(self._ways[0].delimiter.find(self._text[:end], self._at, False)[0], end))
            region.close(self._captures, None, self._text[self._at : end])
            return
        self._pass(len(self._text))
        if self._region:
            self._region.close(self._captures, None)

    def _leave(self) -> None:
        self._ways, self._quiet = self._rules.ways[None], self._rules.quiet[None]
        self._region, self._captures = None, {}

    def _open(self, name: str, opener: str) -> Region:
        field, draft = self._rules.declaration.fields[name], self._draft
        self._seen.add(name)
        if name == "tool_calls":
            return CallRegion(field, self._rules.shapes[name], draft, self._schemas, opener, self._captures)
        is_prose = field.content == "text" and field.transform is None and (field.join is not None or not field.repeats)
        if is_prose and name in ("content", *REASONING_FIELDS):
            return ProseRegion(draft.content if name == "content" else draft.reasoning, field, draft)
        return Region(name, field, draft)
