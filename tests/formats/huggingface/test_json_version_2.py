import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import generated
import pytest
import zoo

import anytok
from anytok.core import Core
from anytok.formats.huggingface import tokenizer_json

REAL = ["bert", "t5", "modernbert"]
TEXTS = ["Hello,  world!\n", " \t▁a ▁ b▁\u3000", "b\u1df6\u0323 ㋿ 世界", "a[MASK] </s> b", ""]
SEEDS = range(200)


def generated_case(seed):
    rng = random.Random(seed)
    content, phrases = generated.tokenizer_json(rng)
    return content, [generated.text(rng, phrases) for _ in range(15)]


def piece_normalizer_cases():
    texts = ["".join(random.Random(seed).choices("ab ▁\n", k=seed % 9)) for seed in range(150)]
    model = {"type": "Unigram", "unk_id": 0, "vocab": [[token, -1.0] for token in ["?", *"ab ▁", "a▁", "▁▁", "▁b"]]}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special", "control"], False)
    split = {"type": "Split", "pattern": {"String": "▁"}, "behavior": "MergedWithNext"}
    kinds = [(prepend, spaces) for prepend in ("always", "never") for spaces in ("only_space", "any_unicode")]
    normalizers = [{"type": "PrefixSpace"}] + [
        {"type": "Metaspace", "replacement": "▁", "prepend": prepend, "whitespace_match": spaces}
        for prepend, spaces in [*kinds, ("first", "only_space")]
    ]
    file = {"version": "2.0", "model": model, "added_tokens": [{"id": 8, "content": "bb", **flags}]}
    return [
        (json.dumps({**file, "piece_normalizer": normalizer, "pre_tokenizer": pre_tokenizer}), texts)
        for normalizer in normalizers
        for pre_tokenizer in (None, split)
    ]


def answers(cases):
    """tokenizers 1.0 cannot share an environment with the reference for version 1.0."""
    if not shutil.which("uv"):
        pytest.skip("needs uv")
    script = Path(zoo.__file__).with_name("tokenizers_1.py")
    uv = [
        "uv",
        "run",
        "--quiet",
        "--isolated",
        "--no-project",
        "--python",
        sys.executable,
        "--with",
        "tokenizers==1.0.1",
    ]
    return json.loads(subprocess.check_output([*uv, script], input=json.dumps(cases).encode()))


def build(content):
    assert json.loads(content)["version"] == "2.0"
    return anytok.Tokenizer(Core.of(tokenizer_json.read(content.encode()), "test"))


def test_real_files_and_each_piece_normalizer_equal_the_reference():
    cases = [((zoo.folder(name) / "tokenizer.json").read_text("utf-8"), TEXTS) for name in REAL]
    cases += piece_normalizer_cases()
    for (_, texts), (content, rows, decoded) in zip(cases, answers(cases), strict=True):
        ours = build(content)
        assert [ours.encode(text) for text in texts] == rows
        assert ours.decode_batch(rows) == decoded


def test_generated_files_equal_the_reference():
    cases, compared = [generated_case(seed) for seed in SEEDS], 0
    for seed, (_, texts), answer in zip(SEEDS, cases, answers(cases), strict=True):
        try:
            ours = answer and build(answer[0])
        except anytok.UnsupportedError:
            continue
        if ours:
            assert [ours.encode(text) for text in texts] == answer[1], seed
            compared += 1
    assert compared > len(SEEDS) / 4


def test_roles_come_from_the_file():
    model = {"type": "WordPiece", "vocab": {"a": 0, "b": 1}, "unk_token": "a", "continuing_subword_prefix": ""}
    file = {"version": "2.0", "model": model, "role_to_token": {"eos_token": "b"}}
    assert build(json.dumps(file)).roles.eos == 1
