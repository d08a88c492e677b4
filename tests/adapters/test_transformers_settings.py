"""The drop-in's keywords and attributes, the classes that models have of their own, and what is saved."""

import copy
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import families
import pytest
import transformers
import zoo
from huggingface_hub import snapshot_download
from tokenizers import AddedToken
from transformers import AutoTokenizer

import anytok
from anytok import UnsupportedError
from anytok.adapters.transformers import AnytokTokenizer

WORDS = ["Herons", "wait", "Déjà"]


def both(folder, **options):
    return anytok.load(folder).to_transformers(**options), AutoTokenizer.from_pretrained(folder, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("roberta", {"add_prefix_space": True}),
        ("gpt2", {"add_prefix_space": True, "add_bos_token": True}),
        ("bert", {"do_lower_case": False}),
        ("bert", {"strip_accents": False}),
    ],
)
def test_keywords_act_as_on_the_auto_tokenizer(name, options, tmp_path):
    def answers(tokenizer):
        return tokenizer(WORDS, is_split_into_words=True, return_offsets_mapping=True).data

    ours, theirs = both(zoo.folder(name), **options)
    ours.save_pretrained(tmp_path)
    others = AnytokTokenizer.from_pretrained(zoo.folder(name), **options), AutoTokenizer.from_pretrained(tmp_path)
    for tokenizer in ours, *others:
        assert answers(tokenizer) == answers(theirs)
    assert answers(ours) != answers(anytok.load(zoo.folder(name)).to_transformers())


@pytest.mark.parametrize("keyword", ["pading_side", "do_lower_case", "language", "revision", "use_auth_token"])
def test_a_keyword_that_would_do_nothing_is_refused(keyword):
    with pytest.raises(UnsupportedError, match=keyword):
        anytok.load(zoo.folder("gpt2")).to_transformers(**{keyword: True})


def test_the_keywords_that_choose_a_class_can_stay_in_a_program():
    tok = anytok.load(zoo.folder("gpt2"))
    assert tok.to_transformers(use_fast=True, trust_remote_code=True).init_kwargs == tok.to_transformers().init_kwargs
    with pytest.raises(UnsupportedError, match="use_fast=False"):
        tok.to_transformers(use_fast=False)


def test_the_anytok_tokenizer_follows_every_assignment():
    tok = anytok.load(zoo.folder("gpt2"))
    ours = tok.to_transformers()
    assert ours.anytok is tok
    ours.pad_token, ours.bos_token, ours.chat_template = ours.eos_token, None, "{{ messages[0].content }}!"
    ours.padding_side, ours.model_max_length, ours.split_special_tokens = "left", 3, True
    now = ours.anytok
    assert now is ours.anytok
    assert (now.roles.pad, now.roles.bos, tok.roles.pad) == (50256, None, None)
    assert now.chat([{"role": "user", "content": "Hi"}]).text == "Hi!"
    texts, options = ["a", "<|endoftext|> b c"], {"padding": True, "truncation": True}
    assert now(texts, **options)["input_ids"] == ours(texts, **options)["input_ids"]


def test_saving_keeps_every_setting(tmp_path):
    source, saved = tmp_path / "source", tmp_path / "saved"
    shutil.copytree(zoo.folder("smollm2"), source)
    kept = {"response_template": {"fields": {"content": {}}}, "house_style": {"tone": "dry"}}
    configuration = source / "tokenizer_config.json"
    configuration.write_text(json.dumps(json.loads(configuration.read_bytes()) | kept))
    ours = anytok.load(source).to_transformers(image_token="<image>")
    assigned = {"padding_side": "left", "truncation_side": "left", "model_max_length": 77, "mask_token": "<filename>"}
    assigned |= {"split_special_tokens": True, "chat_template": "{{ 1 }}", "model_input_names": ["input_ids"]}
    for name, value in assigned.items():
        setattr(ours, name, value)
    ours.save_pretrained(saved)
    for loaded in AutoTokenizer.from_pretrained(saved), AnytokTokenizer.from_pretrained(saved):
        assert {name: getattr(loaded, name) for name in assigned} == assigned
        assert (loaded.response_template, loaded.init_kwargs["house_style"]) == tuple(kept.values())
        assert (loaded.special_tokens_map, loaded.all_special_ids) == (ours.special_tokens_map, ours.all_special_ids)


def test_whisper_has_its_languages_and_timestamps(tmp_path):
    def answers(tokenizer):
        ids = tokenizer.encode("<|0.00|> Grey herons wait.<|1.50|>")
        found = [ids, tokenizer.get_decoder_prompt_ids(language="de"), tokenizer.get_prompt_ids("mill").tolist()]
        for options in {}, {"decode_with_timestamps": True}, {"output_offsets": True}, {"normalize": True}:
            found += [tokenizer.decode(ids, skip_special_tokens=skip, **options) for skip in (False, True)]
        tokenizer.set_prefix_tokens(language="spanish", predict_timestamps=False)
        return [*found, tokenizer("Hola").input_ids, tokenizer.batch_decode([ids]), tokenizer.decode([2421])]

    folder = snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "merges.txt"])
    ours, theirs = both(folder, language="french", task="translate", predict_timestamps=True)
    ours.save_pretrained(tmp_path)
    others = pickle.loads(pickle.dumps(ours)), AutoTokenizer.from_pretrained(tmp_path)
    expected = answers(theirs)
    assert ours.anytok.spec.english_spellings
    assert "gray herons" in str(expected)
    for tokenizer in ours, *others:
        assert answers(tokenizer) == expected


def small(kind, folder, **options):
    """The drop-in and the stock tokenizer for a tiny model of one of transformers' classes."""
    stock = getattr(transformers, f"{kind}Tokenizer")
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "▁", "a", "b", "▁a", "Ġ", "Ċ", "#", "a</w>", "b</w>", "<|endoftext|>"]
    if kind.startswith("MBart"):
        stock(vocab=[(token, -1.0) for token in tokens]).save_pretrained(folder)
    else:
        stock(vocab={token: id_ for id_, token in enumerate(tokens)}, merges=[("▁", "a")]).save_pretrained(folder)
    return both(folder, **options)


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        ("CodeLlama", lambda each: [each.encode("a<FILL_ME>b"), each.tokenize("a b"), each("a", suffix="b").data]),
        ("CodeGen", lambda each: each.decode(each.encode("a\n#b"), truncate_before_pattern=["^#"])),
        ("CLIP", lambda each: [each.decode([11, 5, 12]), each.batch_decode([[11], [12]])]),
    ],
)
def test_a_class_keeps_its_own_behaviour(kind, call, tmp_path):
    ours, theirs = small(kind, tmp_path)
    assert call(ours) == call(copy.deepcopy(ours)) == call(theirs)


@pytest.mark.parametrize(
    ("kind", "languages"),
    [("Nllb", "deu_Latn fra_Latn spa_Latn"), ("MBart", "de_DE fr_XX es_XX"), ("MBart50", "de_DE fr_XX es_XX")],
)
def test_a_translator_frames_sources_and_targets(kind, languages, tmp_path):
    source, target, other = languages.split()
    ours, theirs = small(kind, tmp_path, src_lang=source, tgt_lang=target)
    for _ in range(2):
        assert ours("a b", text_target="b").data == theirs("a b", text_target="b").data
        assert ours.anytok.encode("a b") == theirs.encode("a b")
        ours.src_lang = theirs.src_lang = other


def test_behaviour_that_it_lacks_is_refused_by_name():
    tok = anytok.load(zoo.folder("roberta"))
    with pytest.raises(UnsupportedError, match=r"LukeTokenizer .*__call__"):
        tok.to_transformers(tokenizer_class="LukeTokenizer")
    assert tok.to_transformers(tokenizer_class=None).encode("Herons") == tok.encode("Herons")


def test_grammar_libraries_are_told_the_remedy():
    backend = families.load("SentencePiece Unigram").to_transformers().backend_tokenizer
    # As xgrammar and llguidance do it.
    for serialize in backend.to_str, lambda: copy.copy(backend):
        with pytest.raises(UnsupportedError, match=r"anytok .* to_transformers\(accept=\[.*'unigram-rounding'"):
            serialize()


def test_a_pickle_of_the_first_release_opens():
    ours, batch = pickle.loads(Path(__file__).with_name("drop_in_0.1.0.pickle").read_bytes())
    assert ours(["Herons wait", "millrace"], padding=True).input_ids == batch.input_ids
    assert (batch.input_ids, batch.word_ids(1)) == ([[1, 5, 6, 7, 2], [3, 3, 1, 8, 2]], [None, None, None, 0, None])
    assert ours.decode(ours.convert_tokens_to_ids(ours.tokenize("Herons wait"))) == "herons wait"
    assert ours.apply_chat_template([{"role": "user", "content": "wait"}]).input_ids == [7, 2]
    assert ours.anytok.encode("millrace") == ours.backend_tokenizer.encode("millrace").ids == [1, 8, 2]


def test_an_older_transformers_gets_one_line():
    script = (
        "import sys, types, anytok; sys.modules['transformers'] = types.SimpleNamespace(__version__='4.57.1');"
        "anytok.load(sys.argv[1]).to_transformers()"
    )
    command = [sys.executable, "-c", script, families.load("gpt2").source]
    last = subprocess.run(command, capture_output=True, text=True, check=False).stderr.splitlines()[-1]
    assert last.endswith("needs transformers 5.16 or later, not 4.57.1; upgrade transformers")
    assert "UnsupportedError" in last


@pytest.mark.parametrize(("name", "size"), [("gpt2", 500), ("roberta", 500), ("bert", 300), ("t5", 220)])
def test_a_new_tokenizer_is_trained_with_its_roles(name, size):
    lines = Path(__file__).parents[2].joinpath("LICENSE").read_text().splitlines()
    ours, theirs = both(zoo.folder(name))
    renamed = {ours.unk_token: "<?>"}
    options = {"new_special_tokens": ["<a>", AddedToken("<b>", lstrip=True)], "special_tokens_map": renamed}
    new, stock = (each.train_new_from_iterator(iter([lines]), size, **options) for each in (ours, theirs))
    assert isinstance(new, AnytokTokenizer)
    assert (len(new), new.special_tokens_map) == (size, stock.special_tokens_map)
    assert set(new.all_special_tokens) == set(stock.all_special_tokens)
    assert new.tokenize("<a>", add_special_tokens=True) == stock.tokenize("<a>", add_special_tokens=True)
    assert new.encode("the  <b>") == new.encode("the<b>")
    if name in ("gpt2", "roberta"):
        assert [new.tokenize(line) for line in lines] == [stock.tokenize(line) for line in lines]
    with pytest.raises(UnsupportedError, match="shrinking_factor"):
        ours.train_new_from_iterator([lines], size, shrinking_factor=0.5)
