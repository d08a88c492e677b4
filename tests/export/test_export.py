import json
import os
import random
from contextlib import suppress

import generated
import pytest
import tokenizers
import zoo
from msgspec.structs import fields, replace

import anytok
from anytok import TokenizerError, export
from anytok.cli import main
from anytok.core import Core
from anytok.formats.huggingface import tokenizer_json
from anytok.formats.ranks.encodings import ENCODINGS
from anytok.spec import BPE, AddedToken, Spec, Unigram, WordLevel, WordPiece, steps
from anytok.support._compiled import serde_float

TEXTS = [
    "",
    " ",
    "Hello,  wor1d!\n\n",
    "   indented\t 12345 it's",
    " " * 37 + "x",
    "世界 🦊 café e\u0301 ▁x",
    "a <s> b",
]
LETTERS = BPE([*"abc ▁_"])


def build(spec):
    return anytok.Tokenizer(Core.of(spec, "test"))


def exported(spec):
    return tokenizers.Tokenizer.from_str(export.tokenizer_json(spec))


def short_texts(rng, alphabet, count=60):
    return ["".join(rng.choices(alphabet, k=rng.randint(0, 12))) for _ in range(count)]


def test_any_tokenizer_json_comes_back_as_the_same_spec():
    for seed in range(150):
        spec = tokenizer_json.read(generated.tokenizer_json(random.Random(seed))[0].encode())
        again = tokenizer_json.read(export.tokenizer_json(spec).encode())
        assert replace(again, added_tokens=()) == replace(spec, added_tokens=()), seed
        assert set(again.added_tokens) == set(spec.added_tokens), seed


@pytest.mark.parametrize("tied", [False, True])
def test_ranks_become_merges_exactly_or_are_refused(tied):
    written = 0
    for seed in range(120):
        rng = random.Random(seed)
        vocab = [*"ab"]
        while len(vocab) < 9:
            vocab = list(dict.fromkeys([*vocab, rng.choice(vocab) + rng.choice(vocab)]))
        ranks = [rng.randrange(6) for _ in vocab] if tied else rng.sample(range(9), 9)
        spec = Spec(BPE(vocab, ranks=ranks))
        if export.differences(spec):
            assert tied
            assert export.differences(spec) == ["tied-ranks"]
            continue
        written += 1
        ours, reference = build(spec), exported(spec)
        for text in short_texts(rng, vocab):
            assert reference.encode(text).ids == ours.encode(text), (seed, text)
    assert 30 < written < 120 if tied else written == 120


@pytest.mark.parametrize(
    "step",
    [
        steps.Append("_"),
        steps.Prefix("▁"),
        steps.Strip(True, True, " ▁"),
        steps.Strip(False, True, "a]^"),
        steps.Translate({ord(" "): "▁▁", ord("a"): ""}),
        steps.Replace(steps.Regex(r"a{1,2}+a|b$|(?s:c.)", "fancy"), "_"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("place", ["normalizers", "pre_tokenizers"])
def test_steps_that_the_format_lacks_are_built_from_others(step, place):
    spec = replace(Spec(LETTERS), **{place: (step,)})
    ours, reference = build(spec), exported(spec)
    for text in short_texts(random.Random(0), "abc ▁\n", 300):
        assert reference.encode(text).ids == ours.encode(text), text


@pytest.mark.parametrize("name", ENCODINGS)
def test_known_patterns_stay_readable(name):
    split = steps.Split(steps.Regex(ENCODINGS[name].pattern, "fancy"))
    written = json.loads(export.tokenizer_json(Spec(LETTERS, pre_tokenizers=(split,))))
    assert len(written["pre_tokenizer"]["pattern"]["Regex"]) < len(split.pattern.source) + 10


def test_scores_are_written_so_that_the_reference_reads_them_back():
    rng = random.Random(0)
    scores = [serde_float(f"-{rng.uniform(0, 20):.{rng.randint(1, 22)}f}") for _ in range(3000)]
    spec = Spec(Unigram([f"t{id}" for id in range(len(scores))], scores, 0, min(scores) - 10))
    assert [score for _, score in json.loads(exported(spec).to_str())["model"]["vocab"]] == scores


def test_added_tokens_keep_their_ids_across_gaps():
    added = (AddedToken(0, "<a>", special=True), AddedToken(9, "<b>"))
    assert exported(Spec(BPE([None, "x", None, "y"]), added)).encode("<b>xy<a>").ids == [9, 1, 3, 0]


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("unigram-rounding", Spec(Unigram(["a"], [-1.0], 0, -11.0, summing="text"))),
        ("reserved-tokens", Spec(Unigram(["a", "<s>"], [-1.0, 0.0], 0, -11.0, reserved=(1,)))),
        ("reserved-tokens", Spec(replace(LETTERS, reserved=(0,)))),
        ("reserved-tokens", Spec(WordPiece(["a"], 0), (AddedToken(5, "b", special=True),))),
        ("unused-pieces", Spec(BPE(["a", "aa"], ranks=[0, 1], expansions={1: (0, 0)}))),
        ("missing-characters", Spec(replace(LETTERS, lacking_chars={"z": ()}))),
        ("character-map", Spec(LETTERS, normalizers=(steps.Precompiled(generated.charsmap({"a": "b"}), True),))),
        ("character-map", Spec(LETTERS, normalizers=(steps.Translate({ord("a"): "b", ord("b"): "a"}),))),
        ("unicode-version", Spec(LETTERS, normalizers=(steps.UnicodeForm("NFC", 17),))),
        (
            "user-defined-tokens",
            Spec(LETTERS, (AddedToken(6, "ab", stage="verbatim"),), normalizers=(steps.Prepend("_"),)),
        ),
        ("added-token-matching", Spec(LETTERS, (AddedToken(6, "ab"), AddedToken(7, "bcc")), longest_added_first=True)),
        ("added-token-ids", Spec(LETTERS, (AddedToken(6, "ab"), AddedToken(6, "bc")))),
        ("added-token-ids", Spec(LETTERS, (AddedToken(6, "a"),))),
        ("pipeline", Spec(LETTERS, pre_tokenizers=(steps.WhitespaceSplit(), steps.Prepend("_")))),
        ("pipeline", Spec(WordLevel(["a"], 0, word_start="_"))),
        ("decoding", Spec(LETTERS, (AddedToken(6, "ab"),), surfaces={6: ""})),
    ],
)
def test_a_difference_is_refused_by_name_until_accepted(name, spec, tmp_path):
    with pytest.raises(anytok.UnsupportedError, match=f"--accept {name}$"):
        export.save(spec, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    export.save(spec, tmp_path / "out", accept=[name])
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json")).token_to_id("a") == 0


def test_export_has_been_taught_every_field():
    """A new field must be written or refused, and only then be counted here."""
    parts = (Spec, AddedToken, BPE, Unigram, WordPiece, WordLevel)
    assert [len(fields(part)) for part in parts] == [21, 7, 12, 7, 4, 5]


@pytest.mark.parametrize(
    "source",
    ["bert", "smollm2", "llama-2-sp", "llama-2-c", "tiktoken/r50k_base.tiktoken"],
)
def test_real_tokenizers_reload_with_the_same_ids_everywhere(source, tmp_path):
    from transformers import AutoTokenizer

    ours = anytok.load(zoo.folder(source))
    ours.save(tmp_path)
    # A model's configuration must not make transformers choose a class with a pipeline of its own.
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    again, auto = anytok.load(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    plain = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for text in TEXTS:
        ids = ours.encode(text)
        assert again.encode(text) == auto.encode(text) == ids
        assert plain.encode(text).ids == ours.encode(text, parse_special=True)
        assert again.decode(ids) == plain.decode(ids, skip_special_tokens=False) == ours.decode(ids)
    assert (auto.eos_token_id, auto.chat_template) == (ours.roles.eos, ours.spec.chat_templates.get("default"))
    for name in ("roles", "chat_templates", "model_max_length"):
        assert getattr(again.spec, name) == getattr(ours.spec, name)


def test_roles_survive_without_changing_what_transformers_encodes(tmp_path):
    from transformers import AutoTokenizer

    roles = {"pad": 0, "speech_start": 6, "speech_end": 1}
    templates = {"default": "D", "rag": "R"}
    spec = Spec(BPE([*"abc ▁_"], unk_id=5), (AddedToken(6, "<x>", True),), roles=roles, chat_templates=templates)
    (tmp_path / "special_tokens_map.json").write_text('{"eos_token": "c"}')
    export.save(spec, tmp_path)
    again, auto = anytok.load(tmp_path).spec, AutoTokenizer.from_pretrained(tmp_path)
    assert (again.roles, again.chat_templates) == (roles, templates)
    assert (auto.all_special_tokens, auto.speech_start_token, auto.chat_template) == (["<x>"], "<x>", templates)


def test_a_template_file_of_another_tokenizer_is_replaced_or_named(tmp_path):
    (tmp_path / "chat_template.jinja").write_text("old")
    with pytest.raises(TokenizerError, match=r"chat_template\.jinja would be taken"):
        export.save(Spec(LETTERS), tmp_path)
    export.save(Spec(LETTERS, chat_templates={"default": "new"}), tmp_path)
    assert anytok.load(tmp_path).spec.chat_templates == {"default": "new"}


def test_a_failed_save_changes_nothing(tmp_path, monkeypatch):
    export.save(Spec(LETTERS), tmp_path)
    before, outcomes = {path: path.read_bytes() for path in tmp_path.iterdir()}, iter([None])

    def fill_the_disk(descriptor):
        with suppress(StopIteration):
            return next(outcomes)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(TokenizerError, match="No space left"):
        export.save(Spec(BPE(["z"]), model_max_length=5), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_convert_names_what_must_be_accepted(tmp_path, capsys):
    source, folder = str(zoo.folder("t5") / "spiece.model"), str(tmp_path / "out")
    assert main(["convert", source, folder]) == 1
    names = capsys.readouterr().err.split()[-1]
    assert names == "character-map,reserved-tokens,unigram-rounding"
    assert main(["convert", "-t", source, "-o", folder, "--accept", names]) == 0
    assert anytok.load(folder).encode("Hello there") == anytok.load(source).encode("Hello there")
