"""What tools/fuzz.py runs: for each target its seeds, a mutation that knows its structure, and its check."""

import random
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import fuzz_files
import generated
import numpy as np
import random_patterns
import test_decoding
from format_tools import build
from pattern_tools import REAL_PATTERNS, automaton_spans, backtracking_spans

from anytok import TokenizerError, formats
from anytok.formats.huggingface import tokenizer_json
from anytok.patterns import build_automaton, parse
from anytok.sources import locate
from anytok.spec import Spec, WordLevel, steps

TEXTS = ["", "ab  a\n<s>the 12 É\u0301中😀<unk>\0 ", " " + "ab" * 40 + "▁c."]


class Target(NamedTuple):
    seeds: Callable
    mutate: Callable  # Gives None to leave the turn to libFuzzer.
    check: Callable
    max_size: int


def check_encoding(tokenizer, text, parse_special, step):
    """Every way to encode gives the ids of the path that has no cuts and no cache."""
    options = {"add_special_tokens": False, "parse_special": parse_special}
    ids = tokenizer.core.engine.explain(text, parse_special)[0]
    assert all(id < tokenizer.vocab_size for id in ids)
    assert tokenizer.encode(text, **options) == ids
    assert tokenizer.count(text, **options) == len(ids)
    assert tokenizer.encode_batch([text, "", text], **options).tolist() == [ids, [], ids]
    encoding = tokenizer.encode_with_offsets(text, **options)
    assert encoding.ids == ids
    assert len(encoding.word_ids) == len(ids)
    assert all(0 <= edge <= len(text) for span in encoding.offsets.tolist() for edge in span)
    stream = tokenizer.encoder(**options)
    for start in range(0, len(text), step):
        stream.feed(text[start : start + step])
    stream.flush()
    assert stream.ids == ids
    return ids


def check_decoding(decoder, ids, skip_special):
    """Every way to decode gives the same text."""
    options = {"skip_special_tokens": skip_special, "skip_unknown": True}
    text = decoder.decode(ids, **options)
    text.encode()
    decoder.decode_bytes(ids, **options)
    assert decoder.decode(np.array(ids[::-1], np.int64)[::-1], **options) == text
    assert decoder.decode_batch([ids, [], ids], **options) == [text, "", text]
    stream = decoder.decoder(**options)
    assert "".join([*map(stream.next, ids), stream.flush()]) == text
    return text


def check_files(data):
    with tempfile.TemporaryDirectory() as folder, suppress(TokenizerError):
        path, options = fuzz_files.write(data, Path(folder))
        tokenizer = build(formats.read(locate(path, None, None), **options))
        assert Spec.from_bytes(tokenizer.core._tables["spec"]).to_bytes() == tokenizer.core._tables["spec"]
        added = "a ".join(token.content for token in tokenizer.spec.added_tokens[:4])
        for turn, text in enumerate([*TEXTS, added]):
            check_decoding(tokenizer, check_encoding(tokenizer, text, turn != 2, 3), False)
        check_decoding(tokenizer, [*range(min(tokenizer.vocab_size, 400))], True)
        tokenizer.encode(TEXTS[1])
        tokenizer(TEXTS[1], TEXTS[2])
        for id in [*tokenizer.roles.values(), tokenizer.vocab_size - 1]:
            tokenizer.token_bytes(id)


# A pattern's input is a byte for the dialect, the pattern, a NUL, and a text.


def pattern_seeds():
    rng = random.Random(0)
    makers = [make for make, _ in random_patterns.KINDS.values()]
    sources = [*generated.PATTERNS, REAL_PATTERNS["gpt-2"], *(make(rng) for make in makers * 15)]
    return [f"{index % 2}{source}\0aab A\n1é ".encode() for index, source in enumerate(sources)]


def mutate_pattern(data, seed):
    rng = random.Random(seed)
    pool = rng.choice([random_patterns.SYNTAX, random_patterns.QUANTIFIERS, random_patterns.ATOMS, None, None])
    at = rng.randint(1, max(len(data.partition(b"\0")[0]), 1))
    return pool and data[:at] + rng.choice(pool).encode() + data[at:]


def check_pattern(data):
    source, _, text = data[1:].decode(errors="ignore").partition("\0")
    with suppress(TokenizerError):
        pattern = steps.Regex(source, "fancy" if sum(data[:1]) % 2 else "oniguruma")
        node = parse(pattern)
        spans, automaton = backtracking_spans(node, text), build_automaton(node)
        assert automaton is None or automaton_spans(automaton, text) == spans
        expected = "#".join(text[end:start] for (_, end), (start, _) in pairwise([(0, 0), *spans, (len(text), 0)]))
        tokenizer = build(Spec(WordLevel(["?"], 0), normalizers=(steps.Replace(pattern, "#"),)))
        check_encoding(tokenizer, text, True, 2)
        assert [piece.decode() for _, piece in tokenizer.core.engine.explain(text, True)[2]] in ([expected], [])


# The input of encode and of decode is a byte for the tokenizer, a byte of options, and the text or the ids.


@cache
def pipeline(seed):
    from test_generated_pipelines import beyond_tokenizer_json

    rng = random.Random(seed)
    while True:
        spec = tokenizer_json.read(generated.tokenizer_json(rng)[0].encode())
        with suppress(TokenizerError):
            return build(beyond_tokenizer_json(rng, spec) if seed % 2 else spec)


def text_seeds():
    return [bytes([seed, seed]) + generated.text(random.Random(seed), ["<s>", "<unk>"]).encode() for seed in range(96)]


def mutate_text(data, seed):
    rng = random.Random(seed)
    at = rng.randint(2, max(len(data), 2))
    run = generated.word(rng, 3, 0.6) * rng.choice([1, 1, 1, 1, 9, 70])
    return data[:at] + run.encode() + data[at:] if rng.random() < 0.4 else None


def check_text(data):
    seed, options = data[:2].ljust(2)
    # Bytes that are not UTF-8 become lone surrogates.
    text = data[2:].decode(errors="surrogateescape" if options & 2 else "ignore")
    tokenizer = pipeline(seed % 96)
    with suppress(TokenizerError):
        check_encoding(tokenizer, text, bool(options & 1), 1 + options // 16)


@cache
def chain(seed):
    rng = random.Random(seed)
    chosen = [test_decoding.random_step(rng) for _ in range(rng.randrange(5))] if seed else test_decoding.LLAMA
    return build(tokenizer_json.read(test_decoding.document(chosen).encode()))


def id_seeds():
    return [bytes([seed, seed]) + random.Random(seed).randbytes(24) for seed in range(128)]


def check_ids(data):
    seed, options = data[:2].ljust(2)
    words, special = len(test_decoding.WORDS), len(test_decoding.VOCAB) - 2
    # A low byte picks a word, a special token or an unknown id, and a high one stands for itself.
    ids = [words + byte if byte >= 128 else special + byte % 4 if byte >= 112 else byte % words for byte in data[2:]]
    with suppress(TokenizerError):
        tokenizer, skip = chain(seed % 128), bool(options & 1)
        text = check_decoding(tokenizer, ids, skip)
        if stop := text[options // 8 :][: 1 + options // 2 % 4]:
            stream = tokenizer.decoder(stop=stop, skip_special_tokens=skip, skip_unknown=True)
            assert "".join([*map(stream.next, ids), stream.flush()]) == text.partition(stop)[0]


TARGETS = {
    "readers": Target(fuzz_files.seeds, fuzz_files.mutate, check_files, 1 << 16),
    "patterns": Target(pattern_seeds, mutate_pattern, check_pattern, 200),
    "encode": Target(text_seeds, mutate_text, check_text, 6000),
    "decode": Target(id_seeds, lambda data, seed: None, check_ids, 300),
}
