"""Expresses each step of a `Spec` in the kernel's few kinds of stage."""

from collections.abc import Iterator
from typing import assert_never

from anytok.compiler.charsmap import Charsmap
from anytok.compiler.matching import Replace, Split
from anytok.compiler.rewriting import MOST_REPLACEMENT_BYTES, Affix, CharMap, SpaceAround, SpellBytes, Strip
from anytok.compiler.run_map import EVERY_CHAR
from anytok.compiler.stage import StagePlan
from anytok.compiler.unicode_form import UnicodeForm
from anytok.patterns import Chars, Choice, Node, Repeat, Sequence, parse
from anytok.spec import steps
from anytok.unicode import CharSet, charset_of, complement, intersection, lowercase, named, scripts, union

GPT2_PATTERN = steps.Regex(r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+")
NMT_DROPPED = [*range(0x01, 0x09), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F]
NMT_SPACES = [0x09, 0x0A, 0x0C, 0x0D, 0x1680, *range(0x200B, 0x2010), 0x2028, 0x2029, 0x2581, 0xFEFF, 0xFFFD]


def _run_of(chars: CharSet) -> Node:
    return Repeat(Chars(chars), 1, None)


def lower(step: steps.Step) -> Iterator[StagePlan]:
    match step:
        case steps.UnicodeForm():
            yield UnicodeForm(step)
        case steps.Lowercase():
            yield CharMap.of(lowercase())
        case steps.StripAccents():
            yield CharMap.uniform((named("combining_mark"), ""))
        case steps.Nmt():
            yield CharMap.uniform((charset_of(NMT_DROPPED), ""), (charset_of(NMT_SPACES), " "))
        case steps.BertNormalizer():
            yield from _lower_bert_normalizer(step)
        case steps.Translate():
            yield CharMap.of(step.table)
        case steps.Strip():
            chars = named("white_space") if step.chars is None else charset_of(map(ord, step.chars))
            yield Strip(chars, step.left, step.right)
        case steps.Prepend() | steps.Append():
            if step.text:
                yield Affix(step.text, after=isinstance(step, steps.Append))
        case steps.Prefix():
            yield Affix(step.marker, unless_present=True, first_only=step.first_only)
        case steps.Replace(steps.Exact(old), new) if len(old) == 1 and len(new.encode()) <= MOST_REPLACEMENT_BYTES:
            yield CharMap.of({ord(old): new})
        case steps.Replace():
            yield Replace(parse(step.pattern), step.content)
        case steps.Precompiled():
            if step.charsmap:
                yield Charsmap(step)
        case steps.SpellBytes():
            yield SpellBytes()
        case steps.Split():
            yield Split(parse(step.pattern), step.behavior, step.invert)
        case steps.ByteLevel():
            if step.add_prefix_space:
                yield from lower(steps.Prefix(" "))
            if step.use_regex:
                yield from lower(steps.Split(GPT2_PATTERN))
            yield SpellBytes()
        case steps.Metaspace():
            yield CharMap.of({ord(" "): step.replacement})
            if step.prepend_scheme != "never":
                yield from lower(steps.Prefix(step.replacement, first_only=step.prepend_scheme == "first"))
            if step.split:
                yield from lower(steps.Split(steps.Exact(step.replacement), "MergedWithNext"))
        case steps.Whitespace():
            others = complement(union(named("word"), named("white_space")))
            yield Split(Choice((_run_of(named("word")), _run_of(others))), "Removed", invert=True)
        case steps.WhitespaceSplit():
            yield Split(_run_of(complement(named("white_space"))), "Removed", invert=True)
        case steps.BertPreTokenizer():
            others = complement(union(named("punctuation"), named("white_space")))
            yield Split(Choice((_run_of(others), Chars(named("punctuation")))), "Removed", invert=True)
        case steps.Punctuation():
            yield Split(Chars(named("punctuation")), step.behavior)
        case steps.Digits():
            yield Split(Chars(named("numeric")), "Isolated" if step.individual_digits else "Contiguous")
        case steps.FixedLength():
            yield Split(Repeat(Chars(EVERY_CHAR), 1, step.length), "Isolated")
        case steps.UnicodeScripts():
            neutral = complement(union(*scripts()))
            runs = (Sequence((Chars(script), Repeat(Chars(union(script, neutral)), 0, None))) for script in scripts())
            yield Split(Choice(tuple(runs)), "Removed", invert=True)
        case _:
            assert_never(step)


def _lower_bert_normalizer(step: steps.BertNormalizer) -> Iterator[StagePlan]:
    if step.clean_text:
        dropped = named("bert_control")
        spaces = intersection(named("white_space"), complement(union(dropped, charset_of([ord(" ")]))))
        yield CharMap.uniform((dropped, ""), (spaces, " "))
    if step.handle_chinese_chars:
        yield SpaceAround(named("bert_cjk"))
    if step.strip_accents:
        yield UnicodeForm(steps.UnicodeForm("NFD", step.unicode_version))
        yield CharMap.uniform((named("nonspacing_mark"), ""))
    if step.lowercase:
        yield CharMap.of(lowercase())
