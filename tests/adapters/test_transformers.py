"""The drop-in does what transformers' own tokenizer does with the same file. tests/with_torch has its callers."""

import copy
import json
import pickle
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import engines
import families
import numpy as np
import pytest
import stock
import tokenizers
import zoo
from tokenizers import AddedToken, normalizers, processors
from tokenizers.decoders import DecodeStream
from transformers import AutoTokenizer, PreTrainedTokenizerBase, PreTrainedTokenizerFast

import anytok
from anytok import UnsupportedError
from anytok.adapters.transformers import AnytokTokenizer
from anytok.export import DIFFERENCES

TEXT = "The Quick brown fox isn't 東京, is it ?"
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Say <|im_end|> twice."},
    {"role": "assistant", "content": "No."},
]


def both(name):
    theirs = stock.load(name)
    options = {"pad_token": theirs.pad_token, "model_input_names": theirs.model_input_names}
    return families.load(name).to_transformers(**options, extra_special_tokens=[]), theirs


@pytest.mark.parametrize("name", ["gpt2", "bert", "roberta", "t5"])
def test_calls_equal_the_stock_tokenizers(name):
    (ours, theirs), rng = both(name), random.Random(name + " drop-in")
    for _ in range(80):
        inputs, options = stock.random_call(rng)
        if len(inputs) == 2 and isinstance(inputs[0][0], list if options["is_split_into_words"] else ()):
            inputs = [list(zip(*inputs, strict=True))]
        options |= {"padding_side": rng.choice(["left", None]), "split_special_tokens": rng.random() < 0.2}
        ours.truncation_side = theirs.truncation_side = rng.choice(["left", "right"])
        outcomes = [stock.outcome(tokenizer, *inputs, **options) for tokenizer in (ours, theirs)]
        stock.assert_same(*outcomes, (inputs, options))
    assert ours._link.backend is None


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_encodings_answer_as_the_stock_ones(name):
    def answers(tokenizer):
        options = {"padding": True, "truncation": "only_second", "max_length": 24, "stride": 2}
        batch = tokenizer([("Who is it?", TEXT * 2), ("Me", "You")], **options)
        found = [batch.n_sequences, [[window.ids for window in row.overflowing] for row in batch.encodings]]
        for row in pickle.loads(pickle.dumps(batch)).encodings:
            found += [len(row), row.ids, row.type_ids, row.attention_mask, row.special_tokens_mask, row.offsets]
            for at in range(30):
                found += [row.token_to_sequence(at), row.token_to_word(at), row.token_to_chars(at)]
                for look_up in row.word_to_tokens, row.word_to_chars, row.char_to_token, row.char_to_word:
                    found += [look_up(at), look_up(at, 1)]
        return found

    ours, theirs = both(name)
    assert answers(ours) == answers(theirs)


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", "smollm2", "modernbert"])
def test_it_is_configured_as_the_auto_tokenizer(name):
    def answers(tokenizer):
        ids = tokenizer.encode(TEXT)
        return [
            (tokenizer.model_max_length, tokenizer.padding_side, tokenizer.model_input_names, tokenizer.chat_template),
            (len(tokenizer), tokenizer.vocab_size, tokenizer.get_vocab(), tokenizer.get_added_vocab()),
            (tokenizer.special_tokens_map, sorted(tokenizer.all_special_ids), tokenizer.is_fast),
            (tokenizer.num_special_tokens_to_add(), tokenizer.num_special_tokens_to_add(pair=True)),
            (ids, tokenizer.tokenize(TEXT), tokenizer(TEXT, text_target="a target").data),
            (
                tokenizer.decode(ids),
                tokenizer.decode([*ids, 10**6], skip_special_tokens=True),
                tokenizer.decode(ids[1]),
            ),
            (tokenizer.batch_decode([ids, ids[:2]]), tokenizer.convert_tokens_to_string(tokenizer.tokenize("Go on"))),
            (tokenizer.convert_ids_to_tokens([*ids, 10**6], True), tokenizer.convert_tokens_to_ids(["a", "no such"])),
            [row.tolist() for row in tokenizer(["a", TEXT], return_tensors="np").input_ids],
        ]

    ours = families.load(name).to_transformers()
    assert isinstance(ours, PreTrainedTokenizerBase)
    assert answers(ours) == answers(AutoTokenizer.from_pretrained(zoo.folder(name)))


def test_pad_takes_what_the_calls_give():
    ours, theirs = both("bert")
    options = {"pad_to_multiple_of": 8, "padding_side": "left"}
    assert ours.pad([ours("a"), ours(TEXT)], **options) == theirs.pad([theirs("a"), theirs(TEXT)], **options)


@pytest.mark.parametrize(
    "options",
    [
        {"tokenize": False, "add_generation_prompt": True},
        {"continue_final_message": True},
        {"sanitize_control_tokens": True},
        {"sanitize_control_tokens": True, "truncation": True, "max_length": 9},
        {
            "return_assistant_tokens_mask": True,
            "chat_template": "{% for m in messages %}{{ m.role }}{% generation %} {{ m.content }}{% endgeneration %}"
            "{% endfor %}",
        },
    ],
)
def test_chat_templates(options):
    if "sanitize_control_tokens" in options and not hasattr(PreTrainedTokenizerBase, "_mark_chat_inputs"):
        pytest.skip("this release of transformers can't judge it")
    ours, theirs = families.load("smollm2").to_transformers(), AutoTokenizer.from_pretrained(zoo.folder("smollm2"))
    assert ours.apply_chat_template(CHAT, **options) == theirs.apply_chat_template(CHAT, **options)
    assert ours._link.backend is None


@pytest.mark.parametrize("sanitizes", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
def test_the_assistant_mask_needs_no_tags_in_the_template(sanitizes, side):
    tok = families.load("smollm2")
    ours = tok.to_transformers(padding_side=side, truncation_side=side)
    options = {"return_assistant_tokens_mask": True, "sanitize_control_tokens": sanitizes}
    short = [CHAT[0], {"role": "assistant", "content": "Yes."}]
    long, brief = (tok.chat(each, parse_special=not sanitizes) for each in (CHAT, short))
    one = ours.apply_chat_template(CHAT, **options)
    assert (one.input_ids, one.assistant_masks) == (long.ids, long.assistant_mask)
    assert tok.decode(np.compress(one.assistant_masks, one.input_ids)) == "No.<|im_end|>"

    width = len(long) - 2
    shape = {"padding": True, "truncation": True, "max_length": width, "return_tensors": "np"}
    batch = ours.apply_chat_template([CHAT, short], **options, **shape)
    labels = np.where(batch.assistant_masks, batch.input_ids, -100).tolist()
    filler = [-100] * (width - len(brief))
    expected = {"left": [long.labels[2:], filler + brief.labels], "right": [long.labels[:-2], brief.labels + filler]}
    assert labels == expected[side]
    with pytest.raises(ValueError, match="can't have return_overflowing_tokens"):
        ours.apply_chat_template(CHAT, **options, **shape, tokenizer_kwargs={"return_overflowing_tokens": True})


def test_sanitizing_works_in_every_release():
    ours = families.load("smollm2").to_transformers(sanitize_control_tokens=True)
    ids = ours.apply_chat_template(CHAT, return_dict=False)
    assert (ids.count(ours.eos_token_id), ours.decode(ids)) == (3, ours.apply_chat_template(CHAT, tokenize=False))


@pytest.mark.parametrize("name", ["gpt2", "bert", "roberta", "t5"])
@pytest.mark.parametrize("has_backend", [False, True])
def test_small_calls_equal_the_stock_tokenizers(name, has_backend):
    def answers(tokenizer, text, ids):
        tokens = tokenizer.tokenize(text)
        return [
            (tokens, tokenizer.tokenize(text, add_special_tokens=True), tokenizer.encode(text)),
            (tokenizer.convert_tokens_to_ids([*tokens, "no such"]), tokenizer.convert_tokens_to_string(tokens)),
            (tokenizer.convert_ids_to_tokens(ids), tokenizer.convert_ids_to_tokens(np.array(ids), True)),
            (tokenizer.convert_ids_to_tokens(ids[0]), tokenizer.decode(ids[0]), tokenizer.decode(ids, True)),
            tokenizer.decode(ids, clean_up_tokenization_spaces=True),
            tokenizer.convert_tokens_to_string([*tokens[:-1], *tokenizer.convert_ids_to_tokens([130, 200]), "a b"]),
            tokenizer.convert_tokens_to_string(tokens[1:-1]),
        ]

    (ours, theirs), rng = both(name), random.Random(name + " small calls")
    assert not has_backend or ours.backend_tokenizer
    for _ in range(60):
        text = f"{families.text(rng, 4)} {rng.choice(['', *theirs.all_special_tokens])}{families.text(rng, 2)}"
        ids = [
            rng.choice([rng.randrange(len(theirs)), rng.randrange(5), len(theirs) - rng.randrange(2)]) for _ in "abc"
        ]
        assert answers(ours, text, ids) == answers(theirs, text, ids), text


def test_small_calls_see_what_is_changed_in_the_backend():
    (ours, theirs), new = both("t5"), 32100
    steps = [
        (lambda backend: backend.add_tokens(["<a>"]), lambda each: each.convert_tokens_to_ids("<a>")),
        (lambda backend: backend.add_tokens(["<b>"]), lambda each: each.convert_ids_to_tokens([new + 1])),
        (lambda backend: backend.add_tokens(["<c>"]), lambda each: each.decode(new + 2)),
        (lambda backend: setattr(backend.decoder, "replacement", "e"), lambda each: each.decode([8, 9])),
        (lambda backend: setattr(backend, "decoder", None), lambda each: each.convert_tokens_to_string(["▁the", "a"])),
        (lambda backend: setattr(backend, "normalizer", normalizers.Lowercase()), lambda each: each.tokenize("The")),
    ]
    backends = ours.backend_tokenizer, theirs.backend_tokenizer
    for apply, ask in steps:
        before = ask(ours)
        for backend in backends:
            apply(backend)
        assert ask(ours) == ask(theirs) != before


def change(tokenizer):
    counts = [
        tokenizer.add_tokens(["Quick", AddedToken("<tight>", lstrip=True), "Quick"]),
        tokenizer.add_tokens(["Quick"]),
        tokenizer.add_tokens([AddedToken("<Loud>")], special_tokens=True),
        tokenizer.add_special_tokens({"pad_token": "<filler>", "extra_special_tokens": ["<x>"]}),
    ]
    tokenizer.bos_token = "<x>"
    tokenizer.add_bos_token = True
    return counts


def behaviour(tokenizer):
    batch = tokenizer([TEXT + "  <tight><Loud><loud><x>", "a"], padding=True)
    skipped = tokenizer.batch_decode(batch.input_ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return batch.input_ids, skipped, len(tokenizer), tokenizer.pad_token_id, repr(tokenizer.added_tokens_decoder)


@pytest.mark.parametrize(("name", "has_backend"), [("gpt2", False), ("bert", True)])
def test_changes_act_as_on_the_stock_tokenizer_and_survive(name, has_backend, tmp_path):
    ours, theirs = both(name)
    untouched, size = copy.deepcopy(ours), len(ours)
    if has_backend:
        assert ours.backend_tokenizer.get_vocab_size() == size
    assert change(ours) == change(theirs)
    ours.save_pretrained(tmp_path)
    reloaded = [AutoTokenizer.from_pretrained(tmp_path), type(ours).from_pretrained(tmp_path)]
    copies = [pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours), anytok.load(tmp_path).to_transformers()]
    for tokenizer in ours, *reloaded, *copies:
        assert behaviour(tokenizer) == behaviour(theirs)
    assert ours.backend_tokenizer.encode(TEXT).ids == ours.encode(TEXT)
    assert len(untouched) == families.load(name).vocab_size == size


def test_from_pretrained_adds_the_tokens_that_only_the_configuration_lists(tmp_path):
    shutil.copy(zoo.folder("gpt2") / "tokenizer.json", tmp_path)
    listed = {"50257": {"content": "<new>", "lstrip": True}, "50256": {"content": "<|endoftext|>", "rstrip": True}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": listed}))
    ours, theirs = (kind.from_pretrained(tmp_path) for kind in (AnytokTokenizer, PreTrainedTokenizerFast))
    text = "a <new><|endoftext|> b"
    assert ours.encode(text) == theirs.encode(text) == [64, 50257, 50256, 65]


def test_from_pretrained_keeps_to_the_revision_and_subfolder_of_a_bare_vocabulary(tmp_path):
    snapshot = tmp_path / "models--team--model/snapshots" / ("a" * 40)
    for folder, words in {snapshot: "no yes", snapshot / "inner": "yes no"}.items():
        folder.mkdir(parents=True)
        (folder / "vocab.txt").write_text("\n".join(f"[UNK] [CLS] [SEP] [PAD] {words}".split()))
    cached = {"revision": snapshot.name, "cache_dir": tmp_path, "local_files_only": True}
    for source, options in {snapshot: {}, "team/model": cached}.items():
        tokenizer = AnytokTokenizer.from_pretrained(source, subfolder="inner", **options)
        assert tokenizer(["yes", "yes no"], padding=True).input_ids == [[1, 4, 2, 3], [1, 4, 5, 2]]


def test_threads_share_it_with_their_own_lengths():
    ours = families.load("bert").to_transformers()

    def lengths(length):
        options = {"padding": "max_length", "truncation": True, "max_length": length}
        return {len(row) for _ in range(20) for row in ours(["a", TEXT], **options).input_ids}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lengths, range(3, 11))) == [{length} for length in range(3, 11)]


def test_what_is_changed_in_the_backend_takes_effect():
    ours, theirs = both("gpt2")
    changes = [
        lambda backend: setattr(backend, "normalizer", normalizers.Lowercase()),
        lambda backend: setattr(backend.pre_tokenizer, "add_prefix_space", True),
        lambda backend: setattr(backend, "post_processor", processors.BertProcessing(("!", 0), ("#", 2))),
        lambda backend: backend.add_tokens(["own f"]),
    ]
    backends, seen = [ours.backend_tokenizer, theirs.backend_tokenizer], [ours.encode(TEXT)]
    for apply in changes:
        for backend in backends:
            apply(backend)
        assert ours.encode(TEXT) == theirs.encode(TEXT) != seen[-1]
        seen.append(ours.encode(TEXT))
    backends[0].model.dropout = 0.5
    with pytest.raises(UnsupportedError, match="dropout"):
        ours.encode(TEXT)


@pytest.mark.parametrize("family", families.FAMILIES)
def test_every_format_gives_its_own_ids(family):
    tok = families.load(family)
    ours = tok.to_transformers()
    assert ours.encode(TEXT) == tok.encode(TEXT)
    text = ours.decode(ours.encode(TEXT), clean_up_tokenization_spaces=tok.spec.clean_up_spaces)
    assert text == tok.decode(tok.encode(TEXT))


@pytest.mark.parametrize("family", ["byte-level BPE", "WordPiece", "SentencePiece Unigram", "llama2.c"])
def test_the_stream_that_vllm_makes_gives_the_text(family):
    ours, text = families.load(family).to_transformers(), "the quick brown fox jumps over the dog"
    assert isinstance(ours, PreTrainedTokenizerFast)
    stream = DecodeStream(skip_special_tokens=True)
    assert "".join(stream.step(ours._tokenizer, id_) or "" for id_ in ours.encode(text)) == text


def test_a_backend_that_would_be_merely_close_does_not_encode(tmp_path):
    tok = families.load("SentencePiece Unigram")
    ours = tok.to_transformers()
    with pytest.raises(Exception, match="unigram-rounding"):
        ours.backend_tokenizer.encode(TEXT)
    with pytest.raises(UnsupportedError, match="unigram-rounding"):
        ours.save_pretrained(tmp_path)
    assert list(tmp_path.iterdir()) == []
    assert ours.encode(TEXT) == tok.encode(TEXT)
    lenient = tok.to_transformers(accept=DIFFERENCES)
    assert json.loads(lenient.backend_tokenizer.to_str())["model"]["type"] == "Unigram"
    lenient.save_pretrained(tmp_path)
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(TEXT).ids == tok.encode(TEXT)


def test_a_new_tokenizer_can_be_trained_from_it():
    trained = families.load("gpt2").to_transformers().train_new_from_iterator([[TEXT] * 5], 300, show_progress=False)
    assert len(trained) <= 300
    assert trained.decode(trained.encode(TEXT)) == TEXT


@pytest.mark.parametrize("text", [5, {"a": "b"}, [["a", "b", "c"]], [("a", "b"), "c"]])
def test_what_is_not_text_is_refused(text):
    with pytest.raises(ValueError, match="must"):
        families.load("gpt2").to_transformers()(text)


def test_without_transformers_the_error_says_how_to_install_it():
    script = "import sys, anytok; sys.modules['transformers'] = None; anytok.load(sys.argv[1]).to_transformers()"
    done = subprocess.run(
        [sys.executable, "-c", script, families.load("gpt2").source], capture_output=True, text=True, check=False
    )
    assert "pip install '.[transformers]'" in done.stderr


def test_a_numpy_integer_is_one_id():
    assert engines.ours("gpt2").to_transformers().convert_ids_to_tokens(np.int64(15496)) == "Hello"


@pytest.mark.parametrize("ids", [-100, [-100, 5], np.array([5, -100]), [[5], [2**32]]])
def test_what_cannot_be_an_id_is_not_passed_over(ids):
    for tokenizer in both("gpt2"):
        with pytest.raises(OverflowError):
            tokenizer.decode(ids)
