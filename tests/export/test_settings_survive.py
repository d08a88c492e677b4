"""After a save, AutoTokenizer sees every role, side and setting."""

import random

import folders
import pytest
from folders import assert_equal, auto, model, write

import anytok
from anytok.cli import main

RESPONSE = {"fields": {"content": {"open": "<|open|>"}}}


def test_keys_that_anytok_does_not_read_are_kept(tmp_path):
    kept = {
        "response_template": RESPONSE,
        "processor_class": "Own",
        "novel": [1, {"a": None}],
        "add_prefix_space": True,
    }
    sides = {"padding_side": "left", "truncation_side": "left", "model_max_length": 77, "split_special_tokens": True}
    tok = anytok.load(model(tmp_path / "a", "Roberta", **kept, **sides, chat_template="{{ bos_token }}"))
    tok.save(tmp_path / "b")
    anytok.load(tmp_path / "b").save(tmp_path / "c")
    theirs = auto(tmp_path / "c")
    assert {key: theirs.init_kwargs[key] for key in kept | sides} == kept | sides
    assert theirs.response_template == RESPONSE
    assert_equal(tok, theirs)


def test_a_role_of_a_token_that_is_not_special_is_seen_and_leaves_it_so(tmp_path):
    tok = anytok.load(model(tmp_path / "a", "GPT2")).with_tokens(["<Tool>"]).with_roles(pad="<Tool>")
    tok.save(tmp_path / "b")
    assert_equal(tok, auto(tmp_path / "b"))
    assert anytok.load(tmp_path / "b").spec.added_tokens == tok.spec.added_tokens


@pytest.mark.parametrize(
    ("name", "settings", "named"),
    [
        ("Whisper", {"language": "de"}, "WhisperTokenizer"),
        ("MBart50", {"src_lang": "de_DE", "tgt_lang": "fr_XX"}, "MBart50Tokenizer"),
        ("Nllb", {"src_lang": "deu_Latn", "additional_special_tokens": ["deu_Latn"]}, "NllbTokenizer"),
        ("Llama", {"add_bos_token": True}, "TokenizersBackend"),
        ("PreTrained", {}, "TokenizersBackend"),
        ("Bert", {"clean_up_tokenization_spaces": True}, "TokenizersBackend"),
        ("T5", {"clean_up_tokenization_spaces": True}, "TokenizersBackend"),
    ],
)
def test_a_model_is_saved_exactly_and_keeps_a_class_that_follows_a_language(name, settings, named, tmp_path):
    tok = anytok.load(model(tmp_path / "a", name, **settings))
    tok.save(tmp_path / "b")
    theirs = auto(tmp_path / "b")
    assert type(theirs).__name__ == named
    assert_equal(tok, theirs)
    assert_equal(tmp_path / "b", theirs)


def test_a_class_is_dropped_if_it_would_undo_a_change(tmp_path):
    tok = anytok.load(model(tmp_path / "a", "Whisper")).with_affixes(prefix=[])
    tok.save(tmp_path / "b")
    assert_equal(tok, auto(tmp_path / "b"))


def seen(theirs):
    names = ("padding_side", "truncation_side", "model_max_length", "split_special_tokens")
    found = {name: getattr(theirs, name) for name in names} | {"inputs": set(theirs.model_input_names)}
    return found | {"roles": theirs.special_tokens_map, "special": sorted(theirs.all_special_tokens)}


@pytest.mark.parametrize("name", folders.CLASSES)
def test_transformers_sees_after_a_save_what_it_saw_before(name, tmp_path):
    for seed in range(folders.ROUNDS):
        folder = folders.random_folder(tmp_path / str(seed), name, random.Random(f"{name} {seed} save"))
        tok = anytok.load(folder)
        tok.save(saved := tmp_path / f"saved {seed}")
        assert seen(auto(saved)) == seen(auto(folder))
        assert_equal(tok, auto(saved), folders.TEXTS[-30:])


def test_a_save_is_refused_where_the_models_class_would_split_text_in_another_way(tmp_path):
    folder = write(tmp_path / "run", {"config.json": {"model_type": "qwen2"}, "tokenizer_config.json": "{"})
    foreign, own = (anytok.load(model(tmp_path / name, name)) for name in ("GPT2", "Qwen2"))
    with pytest.raises(anytok.UnsupportedError, match="model-class"):
        foreign.save(folder)
    assert not (folder / "tokenizer.json").exists()
    foreign.save(folder, accept=["model-class"])
    assert auto(folder)(folders.TEXTS)["input_ids"] != foreign(folders.TEXTS)["input_ids"]
    own.save(tmp_path / "classless")
    anytok.load(tmp_path / "classless").save(folder)
    assert_equal(own, auto(folder))


def test_whispers_spellings_are_kept(tmp_path):
    folder = write(model(tmp_path / "a", "Whisper"), {"normalizer.json": {"colour": "color"}})
    anytok.load(folder).with_tokens(["<Tool>"]).save(tmp_path / "b")
    assert auto(tmp_path / "b").normalize("Colour") == "color"


def test_the_name_of_a_file_is_not_taken_for_a_folder(tmp_path):
    with pytest.raises(anytok.TokenizerError, match="name a folder"):
        anytok.load(model(tmp_path, "GPT2")).save(tmp_path / "tokenizer.json")
    assert not (tmp_path / "tokenizer.json").exists()


def test_convert_replaces_another_tokenizer_only_by_force(tmp_path, capsys):
    first, second = (str(model(tmp_path / name, name, chat_template=name)) for name in ("GPT2", "Bert"))
    output = str(tmp_path / "out")
    assert main(["convert", first, output]) == main(["convert", first, output]) == 0
    assert main(["convert", second, output]) != 0
    assert "--force" in capsys.readouterr().err
    assert anytok.load(output).spec.chat_templates == {"default": "GPT2"}
    assert main(["convert", second, output, "--force"]) == 0
    assert anytok.load(output).spec.chat_templates == {"default": "Bert"}
