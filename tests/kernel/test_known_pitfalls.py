"""Cases that other tokenizers are known to have got wrong, and that random pipelines would meet only by luck."""

import json

import engines
import families
import gguf_samples
import pytest
import tokenizers
import zoo

import anytok

UNFLAGGED = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
LETTERS = "abcdefghijklmnopqrstuvwxyz"
UNIGRAM = {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.0] for piece in ["<unk>", "▁", *LETTERS]]}
METASPACE = {"type": "Metaspace", "replacement": "▁"}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
BYTES = {char: id for id, char in enumerate(sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()))}
BYTE_BPE = {"type": "BPE", "vocab": BYTES, "merges": []}


def added(*contents, **flags):
    return [{"id": 0, "content": content, **UNFLAGGED, **flags} for content in contents]


def checked(text, **parts):
    """The encoding of `text`, once it has been compared with the reference's."""
    ours, reference = engines.both(parts)
    expected = reference.encode(text)
    engines.assert_same_encoding(ours, expected, text)
    assert ours.decode(expected.ids) == reference.decode(expected.ids, skip_special_tokens=False)
    return ours.encode_with_offsets(text)


def test_a_single_word_token_needs_no_word_character_beside_it():
    text = "orb orbit orb, _orb 4orb ñorb [orb]"
    assert checked(text, model=UNIGRAM, added_tokens=added("orb", single_word=True)).tokens.count("orb") == 3


@pytest.mark.parametrize(("normalized", "matches"), [(True, 1), (False, 2)])
def test_a_normalized_token_gets_the_prepended_space_too(normalized, matches):
    space = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    encoding = checked(
        "a quux and,quux b",
        model=UNIGRAM,
        normalizer={"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, space]},
        decoder={"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        added_tokens=added("quux", normalized=normalized),
    )
    assert encoding.ids.count(len(UNIGRAM["vocab"])) == matches


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"prepend_scheme": "always"}, "▁up</s>▁down"),
        ({"prepend_scheme": "first"}, "▁up</s>down"),
        ({"prepend_scheme": "never"}, "up</s>down"),
        ({"add_prefix_space": True}, "▁up</s>▁down"),
        ({}, "▁up</s>▁down"),
    ],
)
def test_metaspace_as_old_and_new_files_spell_it(settings, expected):
    step = METASPACE | settings
    encoding = checked("up</s>down", model=UNIGRAM, pre_tokenizer=step, decoder=step, added_tokens=added("</s>"))
    assert "".join(encoding.tokens) == expected


@pytest.mark.parametrize(("byte_fallback", "count"), [(True, 7), (False, 2)])
def test_unigram_falls_back_to_bytes_or_fuses_unknowns(byte_fallback, count):
    vocab = UNIGRAM["vocab"] + [[f"<0x{byte:02X}>", -1.0] for byte in range(256)]
    assert len(checked("a世界", model=UNIGRAM | {"vocab": vocab, "byte_fallback": byte_fallback})) == count


def test_a_string_pattern_is_no_regex():
    split = {"type": "Split", "pattern": {"String": r"\d+"}, "behavior": "Removed", "invert": False}
    assert "".join(checked(r"7\d+89", model=BYTE_BPE, pre_tokenizer=split).tokens) == "789"


def test_a_byte_that_the_vocabulary_lacks_is_dropped():
    model = BYTE_BPE | {"vocab": {"a": 0, "b": 1}}
    assert checked("a\x04b", model=model, pre_tokenizer=BYTE_LEVEL).ids == [0, 1]


@pytest.mark.parametrize("lowercase", [True, False])
@pytest.mark.parametrize("strip_accents", [True, False, None])
def test_berts_accents_follow_its_case_unless_set(lowercase, strip_accents):
    options = {"clean_text": True, "handle_chinese_chars": True, "lowercase": lowercase, "strip_accents": strip_accents}
    model = {"type": "WordLevel", "vocab": {"Öl": 0, "öl": 1, "Ol": 2, "ol": 3}, "unk_token": "?"}
    strips = lowercase if strip_accents is None else strip_accents
    assert checked("Öl", model=model, normalizer={"type": "BertNormalizer", **options}).ids == [2 * strips + lowercase]


def test_offsets_are_trimmed_of_a_prefix_space_after_an_added_token():
    step = BYTE_LEVEL | {"add_prefix_space": True}
    model = BYTE_BPE | {"vocab": BYTES | {"Ġr": 256}, "merges": ["Ġ r"]}
    encoding = checked("<s>ra", model=model, pre_tokenizer=step, post_processor=step, added_tokens=added("<s>"))
    assert encoding.offsets.tolist() == [[0, 3], [4, 4], [4, 5]]


@pytest.mark.parametrize("has_bos", [True, False])
@pytest.mark.parametrize("settings", [{}, {"add_bos_token": True}, {"add_bos_token": False}])
def test_the_file_beats_the_class_and_the_settings_beside_it(tmp_path, has_bos, settings):
    reference = tokenizers.Tokenizer.from_str(json.dumps({"model": BYTE_BPE, "pre_tokenizer": BYTE_LEVEL}))
    reference.add_special_tokens(["<s>"])
    if has_bos:
        reference.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 256)])
    reference.save(str(tmp_path / "tokenizer.json"))
    configuration = {"tokenizer_class": "LlamaTokenizerFast", "bos_token": "<s>", **settings}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(configuration))
    assert anytok.load(tmp_path).encode("a b") == [256] * has_bos + [BYTES[char] for char in "aĠb"]


def test_a_wordpiece_gguf_keeps_cls_and_sep():
    gguf = anytok.load(zoo.data("zoo/gguf/bert-bge.gguf"))
    assert gguf.encode("two words") == engines.reference("bert").encode("two words").ids
    assert (gguf.roles.cls, gguf.roles.sep) == (101, 102)


def test_a_unigram_gguf_gives_the_unknown_token_though_it_has_byte_pieces(tmp_path):
    """llama.cpp's Unigram has no byte fallback, unlike sentencepiece's."""
    tokens = {"<pad>": gguf_samples.CONTROL, "</s>": gguf_samples.CONTROL, "<unk>": gguf_samples.UNKNOWN}
    tokens |= {"a": gguf_samples.NORMAL} | {f"<0x{byte:02X}>": gguf_samples.BYTE for byte in range(256)}
    (tmp_path / "t5.gguf").write_bytes(gguf_samples.gguf_file(gguf_samples.vocabulary("t5", tokens, {})))
    assert anytok.load(tmp_path / "t5.gguf").encode("a🦉𓀀a", add_special_tokens=False) == [3, 2, 3]


@pytest.mark.parametrize("unit", ["k", "~", " ", "\n", "7"])
def test_a_run_of_a_million_characters_neither_overflows_a_stack_nor_hangs(unit):
    tokenizer, text = families.load("rank file"), unit * 1_000_000
    assert tokenizer.decode(tokenizer.encode(text)) == text
