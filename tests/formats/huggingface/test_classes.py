"""What anytok knows of transformers' tokenizer classes is what transformers has, and keywords act as they do there."""

import inspect
import re
from pathlib import Path

import folders
import pytest
import transformers
from folders import assert_equal, model
from transformers.models.auto import tokenization_auto

import anytok
from anytok import UnsupportedError
from anytok.core import Core
from anytok.formats.huggingface import affixes, auto
from anytok.formats.huggingface.families import FAMILIES, stem
from anytok.formats.huggingface.settings import with_settings

CLASSES = {stem(name): name for name in dir(transformers) if name.endswith("Tokenizer")}
NOT_OF_MODELS = {"Auto", "Basic", "Character", "Mecab", "PreTrained", "Wordpiece"}
# Arguments that bring the files or the tokens, or that change no id of a text.
UNREAD = re.compile(
    "vocab|merges|errors|_spm|.*_file|.*special_tokens|.*_box|.*_label|only_label.*|max_.*|pad_width|entity.*|tgt_lang|"
    "use_default_system_prompt|clean_up.*|return_token_type_ids|model_max_length|unk_id|offset|mask_token_sent|_spm.*"
)


def keywords(tok, **settings):
    return anytok.Tokenizer(Core.of(with_settings(tok.spec, settings), "test"))


def test_every_class_is_known_or_refused():
    assert CLASSES.keys() - NOT_OF_MODELS - FAMILIES.keys() == auto.UNSUPPORTED


def test_every_model_type_has_its_class():
    for model_type, name in tokenization_auto.TOKENIZER_MAPPING_NAMES.items():
        if name:
            assert auto.of_model_type(model_type) == stem(name.removeprefix("TokenizersBackend")), model_type
    assert set(auto.OVERRULING) == tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS


def test_every_family_has_the_defaults_of_its_class():
    for name in sorted(FAMILIES.keys() & CLASSES.keys()):
        family, theirs = FAMILIES[name], getattr(transformers, CLASSES[name])
        parameters = [
            each for base in reversed(theirs.__mro__) for each in inspect.signature(base.__init__).parameters.values()
        ]
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        defaults = {key: value for key, value in defaults.items() if not UNREAD.fullmatch(key)}
        roles = {
            key[:-6]: token for key, token in defaults.items() if key.endswith("_token") and isinstance(token, str)
        }
        assert {role: token for role, token in family.roles.items() if token} == roles, name
        read = {key for key in defaults if not key.endswith("_token")} - {"trim_offsets"}
        # FNet has no constructor of its own, and so takes a tokenizer.json as it is.
        assert read <= family.options.keys() or name == "FNet", name
        assert all(default in (None, defaults.get(key, default)) for key, default in family.options.items()), name
        assert family.pads_left == (theirs.padding_side == "left"), name
        assert family.gives_type_ids == ("token_type_ids" in theirs.model_input_names), name


def test_the_languages_are_those_of_transformers():
    from transformers.models.mbart50 import tokenization_mbart50
    from transformers.models.nllb import tokenization_nllb
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    assert affixes.MBART50_LANGUAGES == tokenization_mbart50.FAIRSEQ_LANGUAGE_CODES
    assert affixes.NLLB_LANGUAGES == tokenization_nllb.FAIRSEQ_LANGUAGE_CODES
    assert {name: affixes.whisper_code(name) for name in TO_LANGUAGE_CODE} == TO_LANGUAGE_CODE


@pytest.mark.parametrize(
    ("named", "model_type"),
    [
        ("Llama", "mistral"),
        ("Llama", "phi3"),
        ("Llama", "llama"),
        ("Gemma", "idefics"),
        (None, "gemma"),
        (None, "llama"),
        ("PreTrained", "gemma"),
    ],
)
def test_the_model_type_has_its_say_in_the_class(named, model_type, tmp_path):
    model(tmp_path, "Gemma", tokenizer_class=named and f"{named}TokenizerFast", add_bos_token=True)
    folders.write(tmp_path, {"config.json": {"model_type": model_type}})
    ours, theirs = anytok.load(tmp_path), folders.auto(tmp_path)
    assert ours.spec.settings.get("tokenizer_class", "TokenizersBackend") == type(theirs).__name__
    assert [ours.encode(text) for text in folders.TEXTS] == theirs(folders.TEXTS)["input_ids"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Roberta", {"add_prefix_space": True}),
        ("Roberta", {"trim_offsets": False}),
        ("GPT2", {"add_prefix_space": True, "add_eos_token": True}),
        ("Bert", {"do_lower_case": False}),
        ("Bert", {"strip_accents": False, "tokenize_chinese_chars": False}),
        ("Llama", {"legacy": True, "add_bos_token": True}),
        ("Llama", {"add_prefix_space": False}),
        ("Albert", {"keep_accents": True, "do_lower_case": False}),
        ("DebertaV2", {"split_by_punct": True, "add_prefix_space": False}),
        ("MBart50", {"src_lang": "de_DE"}),
        ("Whisper", {"language": "German", "task": "translate"}),
    ],
)
def test_keywords_act_as_in_transformers(name, settings, tmp_path):
    tok = anytok.load(model(tmp_path, name))
    assert_equal(keywords(tok, **settings), folders.auto(tmp_path, **settings))


def test_keywords_act_on_a_tokenizer_of_no_class_if_it_is_built_as_one(tmp_path):
    anytok.load(model(tmp_path / "a", "Roberta")).save(tmp_path / "b")
    saved = anytok.load(tmp_path / "b")
    assert_equal(keywords(saved, add_prefix_space=True), folders.auto(tmp_path / "a", add_prefix_space=True))


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [("GPT2", "do_lower_case", True), ("Bert", "language", "de"), ("T5", "extra_ids", 3), ("T5", "legacy", False)],
)
def test_a_keyword_that_cannot_act_is_refused(name, key, value, tmp_path):
    with pytest.raises(UnsupportedError, match=f"{key}="):
        keywords(anytok.load(model(tmp_path, name)), **{key: value})


def test_the_manual_lists_every_class():
    manual = (Path(__file__).parents[3] / "docs/models.md").read_text(encoding="utf-8")
    assert [name for name in (*FAMILIES, *auto.UNSUPPORTED) if f"`{name}`" not in manual] == []
