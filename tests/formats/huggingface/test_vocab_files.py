import json
import shutil

import pytest
import tokenizers
import zoo

import anytok

TEXTS = ["Hello,  World! It's 2024.\n\n", "世界 Café [MASK] [SEP]<|endoftext|>", "a <mask> b</s>", ""]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "##b", "hello", "\x1c"]
VOCAB = ["<s>", "</s>", "<mask>", "a", "b", "Ġ", ".", "1", "ab", "Ġab", "11"]
MERGES = "#version: 0.2\na b\nĠ ab\n1 1\n"
RESAVINGS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": lambda text: text.rstrip("\n"),
    "blank lines at the end": lambda text: text + "\n\n",
    "trailing spaces": lambda text: text.replace("\n", " \n"),
}


def write(folder, name, text, **settings):
    (folder / name).write_bytes(text.encode())
    if name == "merges.txt":
        (folder / "vocab.json").write_text(json.dumps({token: id for id, token in enumerate(VOCAB)}))
    if settings:
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return anytok.load(folder / name)


@pytest.mark.parametrize(("name", "files"), [("gpt2", ["vocab.json", "merges.txt"]), ("bert", ["vocab.txt"])])
def test_bare_files_equal_the_tokenizer_json_beside_them(name, files, tmp_path):
    for file in files:
        shutil.copy(zoo.folder(name) / file, tmp_path)
    ours, reference = anytok.load(tmp_path), tokenizers.Tokenizer.from_file(str(zoo.folder(name) / "tokenizer.json"))
    assert ours.spec.roles == anytok.load(zoo.folder(name)).spec.roles
    for text in TEXTS:
        ids = reference.encode(text).ids
        assert ours.encode(text) == ids
        assert ours.decode(ids) == reference.decode(ids, skip_special_tokens=False)


@pytest.mark.parametrize("resave", RESAVINGS.values(), ids=RESAVINGS)
@pytest.mark.parametrize(("name", "text"), [("merges.txt", MERGES), ("vocab.txt", "\n".join(WORDS) + "\n")])
def test_a_resaved_file_is_the_same_tokenizer(name, text, resave, tmp_path):
    assert write(tmp_path, name, text).spec == write(tmp_path, name, resave(text)).spec


def test_case_follows_the_configuration_or_else_the_vocabulary(tmp_path):
    uncased, cased = "\n".join(WORDS), "\n".join([*WORDS, "Hello"])
    assert write(tmp_path, "vocab.txt", uncased).encode("Hello") == [2, 7, 3]
    assert write(tmp_path, "vocab.txt", cased).encode("Hello") == [2, 9, 3]
    assert write(tmp_path, "vocab.txt", cased, do_lower_case=True).encode("Hello") == [2, 7, 3]


def test_the_class_decides_the_pipeline(tmp_path):
    def encode(text, **settings):
        return write(tmp_path, "merges.txt", MERGES, **settings).encode(text)

    assert encode("ab11<s>") == [8, 10, 0]
    assert encode("ab <mask>", tokenizer_class="RobertaTokenizer") == [0, 8, 2, 1]
    assert encode("ab11", tokenizer_class="Qwen2Tokenizer") == [8, 7, 7]
    with_prefixes = {"add_prefix_space": True, "add_bos_token": True, "bos_token": "</s>"}
    assert encode("ab", tokenizer_class="GPT2Tokenizer", **with_prefixes) == [1, 9]
    assert encode("a<new>", added_tokens_decoder={"11": {"content": "<new>"}}) == [3, 11]
    with pytest.raises(anytok.TokenizerError, match="gives '<new>' the id 15"):
        encode("", added_tokens_decoder={"15": {"content": "<new>"}})
    with pytest.raises(anytok.UnsupportedError, match="BlenderbotTokenizer"):
        encode("", tokenizer_class="BlenderbotTokenizer")


def test_a_vocabulary_of_another_pattern_is_not_taken_for_gpt2s(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({"Ġ": 0, ".": 1, "a": 2, ".a": 3}))
    (tmp_path / "merges.txt").write_text(". a\n")
    with pytest.raises(anytok.UnsupportedError, match=r"'\.a' shows that text is not split as GPT-2"):
        anytok.load(tmp_path)


def test_absent_or_cut_off_merges_are_named(tmp_path):
    shutil.copy(zoo.folder("gpt2") / "vocab.json", tmp_path)
    with pytest.raises(anytok.TokenizerError, match=r"needs its merges\.txt"):
        anytok.load(tmp_path)
    lines = (zoo.folder("gpt2") / "merges.txt").read_bytes().splitlines(keepends=True)
    for kept in (0, -100, -1):
        (tmp_path / "merges.txt").write_bytes(b"".join(lines[:kept]))
        with pytest.raises(anytok.TokenizerError, match=r"^\S*merges\.txt: it lacks the merges of"):
            anytok.load(tmp_path)


def test_a_vocabulary_of_another_kind_is_refused_by_name_and_not_for_its_merges(tmp_path):
    (tmp_path / "vocab.json").write_text('{"<pad>": 0, "|": 1, "E": 2}')
    (tmp_path / "config.json").write_text('{"model_type": "wav2vec2"}')
    with pytest.raises(anytok.UnsupportedError, match="wav2vec2"):
        anytok.load(tmp_path)
