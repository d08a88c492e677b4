"""A model's folder gives AutoTokenizer's ids."""

import json
import random

import folders
import pytest
import zoo
from folders import ROUNDS, assert_equal, auto, model, random_folder, write
from format_tools import documents

import anytok
from anytok import TokenizerError, inspection


@pytest.mark.parametrize("name", folders.CLASSES)
def test_vocabulary_files_with_any_settings(name, tmp_path):
    assert_equal(model(tmp_path, name), auto(tmp_path))
    for seed in range(ROUNDS):
        folder = random_folder(tmp_path / str(seed), name, random.Random(f"{name} {seed}"))
        assert_equal(folder, auto(folder))


@pytest.mark.parametrize("name", folders.CLASSES)
def test_a_tokenizer_json_with_any_settings(name, tmp_path):
    saved = auto(model(tmp_path, name))
    document = json.loads(saved.backend_tokenizer.to_str())
    own = {token.pop("id"): token for token in json.loads(json.dumps(document["added_tokens"]))}
    for seed in range(ROUNDS):
        rng = random.Random(f"{name} {seed} json")
        settings = folders.random_settings(rng, name)
        settings.pop("extra_ids", None)
        tokens, files = folders.random_tokens(rng, max(saved.get_vocab().values()) + 1)
        if "added_tokens_decoder" in tokens:
            tokens["added_tokens_decoder"] |= own
        folder = write(model(tmp_path / str(seed), name, **settings, **tokens), files | {"tokenizer.json": document})
        assert_equal(folder, auto(folder))


def test_a_diffusion_models_tokenizer_pads_with_an_ordinary_token(tmp_path):
    folder = model(tmp_path / "tokenizer", "CLIP", pad_token="!", do_lower_case=True, model_max_length=77)
    tok, prompts = anytok.load(tmp_path, subfolder="tokenizer"), ["A River, at dusk!", "\x1c the mill \x1f"]
    assert dict(tok(prompts, padding="max_length")) == dict(auto(folder)(prompts, padding="max_length"))
    assert_equal(tok, auto(folder), prompts)


# Real vocabularies.


def copy(folder, source, *names, **files):
    """`files` are JSON files, by their stems."""
    copied = {name: (zoo.folder(source) / name).read_bytes() for name in names}
    return write(folder, copied | {f"{stem}.json": content for stem, content in files.items()})


def test_xlm_r_has_the_ids_of_fairseq(tmp_path):
    copy(tmp_path, "xlm-r", "sentencepiece.bpe.model", "config.json", "tokenizer_config.json")
    assert anytok.load(tmp_path).encode("Hello world") == [0, 35378, 8999, 2]
    assert anytok.load(tmp_path / "sentencepiece.bpe.model").encode("Hello world") == [35377, 8998]


def test_t5_has_its_end_and_its_sentinels(tmp_path):
    copy(tmp_path, "t5", "spiece.model", "config.json", "tokenizer_config.json")
    assert anytok.load(tmp_path).encode("A <extra_id_0>") == [71, 32099, 1]
    assert_equal(tmp_path, auto(tmp_path))


def test_llama_adds_the_bos_that_it_is_set_to(tmp_path):
    settings = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}
    copy(tmp_path, "llama-2-sp", "tokenizer.model", tokenizer_config=settings)
    assert anytok.load(tmp_path).encode("Hello") == [1, 15043]
    assert anytok.load(tmp_path / "tokenizer.model").encode("Hello") == [15043]
    assert_equal(tmp_path, auto(tmp_path), [*folders.TEXTS, *documents(2)])


@pytest.mark.parametrize("model_type", ["mistral", "other"])
def test_tekken_follows_the_model_type(model_type, tmp_path):
    document = json.loads((zoo.folder("tekken") / "tekken.json").read_bytes())
    document["config"]["default_vocab_size"], document["vocab"] = 3000, document["vocab"][:2000]
    write(tmp_path, {"tekken.json": document, "config.json": {"model_type": model_type}})
    ours, theirs = anytok.load(tmp_path), auto(tmp_path)
    assert [ours.encode(text) for text in folders.TEXTS] == [theirs.encode(text) for text in folders.TEXTS]


# Tokens that only the configuration has.

CHATML = "{% for m in messages %}{{ '<|open|>' + m.content + eos_token }}{% endfor %}"
TIDE = [{"role": "user", "content": "tide"}]


@pytest.fixture(params=["added_tokens.json", "added_tokens_decoder"])
def chatml(request, tmp_path):
    ids = {"<|shut|>": 32000, "<|open|>": 32001}
    settings = {"tokenizer_class": "LlamaTokenizer", "eos_token": "<|shut|>", "pad_token": "<|shut|>"}
    settings |= {"additional_special_tokens": ["<|open|>"], "chat_template": CHATML}
    if request.param == "added_tokens_decoder":
        settings[request.param] = {id: {"content": token, "special": True} for token, id in ids.items()}
    return copy(tmp_path, "llama-2-sp", "tokenizer.model", tokenizer_config=settings, added_tokens=ids)


def test_a_folder_has_its_chat_markers(chatml):
    tok = anytok.load(chatml)
    ids = tok.chat(TIDE).ids
    assert (ids[0], ids[-1], tok.roles.eos, tok.vocab_size) == (32001, 32000, 32000, 32002)


def test_the_file_alone_says_to_load_the_folder(chatml):
    tok = anytok.load(chatml / "tokenizer.model")
    assert (tok.vocab_size, tok.roles.bos, tok.roles.mask) == (32000, 1, None)
    for use in (lambda: tok.roles.eos, lambda: tok(["a", "b c"], padding=True), lambda: tok.chat(TIDE)):
        with pytest.raises(TokenizerError, match=r"lacks the token '<\|.*load its folder"):
            use()
    assert any("load the folder" in pitfall for pitfall in inspection.pitfalls(tok))
    assert tok.with_roles(eos="</s>").roles.eos == 2


def json_model(folder, name, change=dict, **settings):
    """A folder with the tokenizer.json that the class `name` makes by default, with `change` merged in."""
    document = json.loads(auto(model(folder, name)).backend_tokenizer.to_str())
    return write(model(folder, name, **settings), {"tokenizer.json": document | change()})


@pytest.mark.parametrize("named", ["Qwen2Tokenizer", "PreTrainedTokenizerFast"])
def test_a_tokenizer_json_gains_the_tokens_of_its_configuration(named, tmp_path):
    listed = {0: {"content": "<|endoftext|>", "special": True}, 400: {"content": "<|image_pad|>", "special": True}}
    json_model(tmp_path, "Qwen2", tokenizer_class=named, added_tokens_decoder=listed, pad_token="<|pad|>")
    tok = anytok.load(tmp_path)
    assert (tok.encode("<|image_pad|>"), tok.roles.pad) == ([400], 401)
    assert_equal(tok, auto(tmp_path))
    assert len(anytok.load(tmp_path / "tokenizer.json").encode("<|image_pad|>")) > 1


def test_the_padding_and_truncation_of_a_tokenizer_json_give_defaults(tmp_path):
    padding = {"strategy": "BatchLongest", "direction": "Left", "pad_id": 1, "pad_type_id": 0, "pad_token": "<s>"}
    truncation = {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}
    calls = {"padding": padding, "truncation": truncation}
    json_model(tmp_path, "GPT2", lambda: calls, tokenizer_class="PreTrainedTokenizerFast")
    options = {"padding": True, "truncation": True, "max_length": 3}
    texts = ["a", "the River bends quickly"]
    assert dict(anytok.load(tmp_path)(texts, **options)) == dict(auto(tmp_path)(texts, **options))


# Where the file stands.


def test_the_file_stands_against_the_defaults_of_its_class_and_inspect_says_so(tmp_path):
    tok, file = anytok.load(zoo.folder("smollm2")), anytok.load(zoo.folder("smollm2") / "tokenizer.json")
    assert tok.encode("a  12") == file.encode("a  12") != auto(zoo.folder("smollm2")).encode("a  12")
    assert any("GPT2Tokenizer" in line and "pre-tokenizers" in line for line in inspection.pitfalls(tok))
    assert not any("Tokenizer" in line for line in inspection.pitfalls(anytok.load(zoo.folder("bert"))))


def test_a_setting_that_disagrees_with_the_file_brings_the_pipeline_of_the_class(tmp_path):
    marking = [{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
    older = {"normalizer": {"type": "Sequence", "normalizers": marking}, "pre_tokenizer": None}
    stands = anytok.load(json_model(tmp_path, "Llama", lambda: older, legacy=True))
    assert stands.fingerprint == anytok.load(tmp_path / "tokenizer.json").fingerprint
    assert_equal(model(tmp_path, "Llama", legacy=False), auto(tmp_path))


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [
        ("bert", "89dc6b7fc3a7"),
        ("gpt2", "fe53b3e4b7c2"),
        ("roberta", "4d8a7100c84d"),
        ("t5", "9d31cc1834c3"),
        ("smollm2", "e89f2d1cbd7c"),
        ("modernbert", "4f7c6584cea7"),
        ("llama-2", "f3fcbfb55816"),
    ],
)
def test_a_folder_whose_ids_were_right_keeps_the_fingerprint_of_the_first_release(name, fingerprint):
    assert anytok.load(zoo.folder(name)).fingerprint.startswith(fingerprint)


# Refusals.


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("T5", {"tokenizer_class": "PegasusTokenizer"}, "as PegasusTokenizer does; .* by its own path"),
        ("T5", {"tokenizer_class": "SiglipTokenizer"}, "class SiglipTokenizer, .* by its own path"),
        ("T5", {"tokenizer_class": None, "model_max_length": 9}, "names no tokenizer_class"),
        ("Unknown", {"auto_map": {"AutoTokenizer": ["code.Own", None]}}, "auto_map names the model's own code"),
        ("Llama", {"fast_tokenizer_files": ["tokenizer.4.0.0.json"]}, "fast_tokenizer_files"),
        ("Llama", {"legacy": "false"}, "legacy is 'false'"),
        ("Llama", {"eos_token": 2}, "eos_token cannot be 2"),
        ("Llama", {"padding_side": "both"}, "padding_side is 'both'"),
        ("Qwen2", {"add_bos_token": True}, "no bos token"),
        ("MBart", {"src_lang": "xx_YY"}, "src_lang is 'xx_YY'"),
        ("Whisper", {"language": "elvish"}, "language is 'elvish'"),
        ("Llama", {"added_tokens_decoder": {999: {"content": "<far>"}}}, "gives '<far>' the id 999"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(name, settings, words, tmp_path):
    with pytest.raises(TokenizerError, match=words):
        anytok.load(model(tmp_path, name, **settings))


def test_a_class_that_is_known_only_by_its_file_refuses_a_setting_that_disagrees(tmp_path):
    assert anytok.load(json_model(tmp_path, "T5", tokenizer_class="XLNetTokenizer", do_lower_case=False)).encode("A")
    for settings in ({"do_lower_case": True}, {"remove_space": False}):
        with pytest.raises(TokenizerError, match=f"{next(iter(settings))}="):
            anytok.load(model(tmp_path, "T5", tokenizer_class="XLNetTokenizer", **settings))


def test_mistrals_pattern_is_corrected_if_the_configuration_asks(tmp_path):
    document = json.loads(auto(model(tmp_path, "Qwen2")).backend_tokenizer.to_str())
    # transformers corrects only a large vocabulary.
    document["model"]["vocab"] |= {f"<{id}>": id for id in range(400, 100_001)}
    write(
        tmp_path, {"tokenizer.json": document, "config.json": {"model_type": "mistral", "transformers_version": "4.5"}}
    )
    encodings = []
    for fix in (False, True):
        tok = anytok.load(model(tmp_path, "Qwen2", tokenizer_class="LlamaTokenizer", fix_mistral_regex=fix))
        encodings.append([tok.encode(text) for text in folders.CORPUS])
    assert encodings[0] != encodings[1] == auto(tmp_path)(folders.CORPUS)["input_ids"]


def test_a_vocab_txt_is_held_to_the_size_of_its_model(tmp_path):
    copy(tmp_path, "bert", "config.json", "tokenizer_config.json")
    lines = (zoo.folder("bert") / "vocab.txt").read_bytes().splitlines(keepends=True)
    assert anytok.load(write(tmp_path, {"vocab.txt": b"".join(lines[:-6])})).vocab_size == 30516
    write(tmp_path, {"vocab.txt": b"".join(lines[:2000])})
    for source in (tmp_path, tmp_path / "vocab.txt"):
        with pytest.raises(TokenizerError, match=r"vocab\.txt: it has 2,000 tokens, but .* is 30,522"):
            anytok.load(source)
