"""Models' folders with small vocabularies and seeded configurations, to compare with AutoTokenizer."""

import io
import json
import os
from functools import cache

from format_tools import texts
from sentencepiece import SentencePieceTrainer
from tokenizers import ByteLevelBPETokenizer
from tokenizers.pre_tokenizers import ByteLevel

import anytok

ROUNDS = int(os.environ.get("ANYTOK_FOLDER_ROUNDS", "3"))
ROLES = ["bos", "eos", "pad", "unk", "mask", "cls", "sep"]
MARKERS = ["<|open|>", "<|shut|>", "<Tool>", "River"]
PHRASES = [*MARKERS, "<mask>", "[MASK]", "<pad>", "[SEP]", "<extra_id_0>", "de_DE", "<sep>", "``", "''", "<s>NOTUSED"]
TEXTS = texts(40, PHRASES)[-70:] + [f"a {phrase} b" for phrase in PHRASES] + ["", " a", "The Café . isn 't  1234"]
CORPUS = [text for text in texts(300, seed=1) if text.strip()]
BRACKETED = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "pad_piece": "[PAD]", "bos_piece": "[CLS]"}
# How each class's SentencePiece file is named and trained.
PIECES = {
    "Llama": ("tokenizer.model", "bpe"),
    "CodeLlama": ("tokenizer.model", "bpe"),
    "Gemma": ("tokenizer.model", "gemma"),
    "PreTrained": ("tokenizer.model", "gemma"),
    "Unknown": ("tokenizer.model", "unigram"),
    "T5": ("spiece.model", "t5"),
    "Albert": ("spiece.model", "albert"),
    "DebertaV2": ("spm.model", "deberta"),
    "Nllb": ("sentencepiece.bpe.model", "nllb"),
    **dict.fromkeys(["XLMRoberta", "Camembert", "MBart", "MBart50"], ("sentencepiece.bpe.model", "unigram")),
}
_PLAIN = {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"}
_TRAINING = {
    "bpe": _PLAIN | {"remove_extra_whitespaces": False},
    "gemma": _PLAIN | {"pad_id": 3, "bos_piece": "<bos>", "eos_piece": "<eos>", "user_defined_symbols": ["<sep>"]},
    "nllb": {"model_type": "bpe"},
    "unigram": {"user_defined_symbols": ["<sep>"]},
    "t5": {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
    "albert": {"pad_id": 0, "unk_id": 1, "bos_id": -1, "eos_id": -1, "control_symbols": ["[CLS]", "[SEP]", "[MASK]"]},
    "deberta": BRACKETED | {"eos_piece": "[SEP]", "unk_piece": "[UNK]"},
}
WORD_PIECES = ["Bert", "DistilBert", "MPNet"]
BYTE_LEVEL = ["GPT2", "Roberta", "Qwen2", "GPTNeoX", "Deberta", "Whisper"]
CLASSES = [*PIECES, *WORD_PIECES, *BYTE_LEVEL, "CLIP"]
_WHISPER = [
    f"<|{name}|>" for name in ("startoftranscript", "en", "zh", "de", "translate", "transcribe", "notimestamps")
]
FLAGS = (
    "add_prefix_space do_lower_case legacy keep_accents split_by_punct strip_accents tokenize_chinese_chars "
    "trim_offsets add_bos_token add_eos_token split_special_tokens clean_up_tokenization_spaces legacy_behaviour "
    "predict_timestamps"
)


@cache
def sentencepiece(kind):
    model = io.BytesIO()
    options = {"vocab_size": 520, "hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1} | _TRAINING[kind]
    SentencePieceTrainer.train(sentence_iterator=iter(CORPUS), model_writer=model, **options)
    return model.getvalue()


@cache
def byte_level(*special):
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(CORPUS, 400, show_progress=False, special_tokens=list(special))
    model = json.loads(trained.to_str())["model"]
    merges = "".join(f"{left} {right}\n" for left, right in model["merges"])
    return {"vocab.json": json.dumps(model["vocab"]), "merges.txt": "#version: 0.2\n" + merges}


@cache
def clip():
    """As in CLIP's own files, every byte is there both within a word and at its end."""
    trained = ByteLevelBPETokenizer(lowercase=True, end_of_word_suffix="</w>")
    trained.train_from_iterator(" ".join(CORPUS).split(), 500, show_progress=False)
    merges = json.loads(trained.to_str())["model"]["merges"]
    letters = [letter + end for end in ("", "</w>") for letter in sorted(ByteLevel.alphabet())]
    tokens = dict.fromkeys([*letters, *map("".join, merges), "<|startoftext|>", "<|endoftext|>"])
    lines = "".join(f"{left} {right}\n" for left, right in merges)
    return {"vocab.json": {token: id for id, token in enumerate(tokens)}, "merges.txt": "#version: 0.2\n" + lines}


def vocabulary(name):
    """The content of each file."""
    if name == "CLIP":
        return clip()
    if name in PIECES:
        return {PIECES[name][0]: sentencepiece(PIECES[name][1])}
    if name in BYTE_LEVEL:
        return byte_level("<|endoftext|>", *(_WHISPER if name == "Whisper" else ["<s>", "</s>"]))
    letters = sorted({letter for text in CORPUS for letter in text if letter.isprintable() and letter != " "})
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "The", "cafe", "café", *letters, *(f"##{x}" for x in letters)]
    return {"vocab.txt": "".join(word + "\n" for word in words)}


def write(folder, files):
    """Anything but bytes and text is written as JSON."""
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def model(folder, name, **settings):
    return write(
        folder, vocabulary(name) | {"tokenizer_config.json": {"tokenizer_class": f"{name}Tokenizer"} | settings}
    )


def random_settings(rng, name):
    settings = {key: rng.random() < 0.5 for key in FLAGS.split() if rng.random() < 0.35}
    if name == "Qwen2":
        settings.pop("add_bos_token", None)  # it has none
    choices = {"extra_ids": [0, 3]} if name == "T5" else {}
    choices |= {"src_lang": ["de_DE"]} if "MBart" in name else {}
    choices |= {"language": ["de", "Mandarin"], "task": ["translate", "transcribe"]} if name == "Whisper" else {}
    return settings | {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.6}


def random_tokens(rng, first_id):
    """Files that declare tokens in one of transformers' ways, to be merged with the configuration."""

    def flags(token):
        chosen = {flag: rng.random() < 0.3 for flag in ("lstrip", "rstrip", "normalized", "single_word")}
        # tokenizers goes on decoding a token in lower case after its flags have changed.
        return {"content": token, **chosen, "normalized": chosen["normalized"] and token.islower()}

    numbered = list(enumerate(rng.sample(MARKERS[:3], rng.randrange(3)), first_id))
    settings, older = {}, {}
    is_old = rng.random() < 0.5
    for key in rng.sample(["pad_token", "image_token", "additional_special_tokens", "extra_special_tokens"], 2):
        place = older if is_old and rng.random() < 0.4 else settings
        # Some classes give the pad token a place in the vocabulary, which would shift the numbered ones.
        token = "<fill>" if key == "pad_token" else rng.choice(MARKERS)
        if key.endswith("s"):
            place[key] = rng.choice([[], [token], [token, "<Tool>"], *[{"audio_token": token}] * key.startswith("e")])
        else:
            place[key] = rng.choice([token, flags(token) | ({} if place is older else {"__type": "AddedToken"})])
    if is_old:
        return settings, {"added_tokens.json": {token: id for id, token in numbered}, "special_tokens_map.json": older}
    listed = {id: flags(token) | {"special": rng.random() < 0.5} for id, token in numbered}
    return settings | {"added_tokens_decoder": listed}, {}


def random_folder(folder, name, rng):
    """One with vocabulary files alone."""
    settings = random_settings(rng, name)
    first_id = auto(model(folder, name, **settings)).vocab_size
    tokens, files = random_tokens(rng, first_id)
    return write(model(folder, name, **settings, **tokens), files)


def auto(folder, **keywords):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder, **keywords)


def assert_equal(ours, theirs, samples=TEXTS):
    """In ids, roles and decoding. `ours` may be a folder."""
    ours = ours if isinstance(ours, anytok.Tokenizer) else anytok.load(ours)
    roles = {role: getattr(theirs, f"{role}_token_id") for role in ROLES}
    assert {role: ours.roles.get(role) for role in ROLES} == roles | {"unk": roles["unk"] or ours.roles.get("unk")}
    assert ours.vocab_size == max(theirs.get_vocab().values()) + 1
    for text, ids in zip(samples, theirs(samples)["input_ids"], strict=True):
        assert ours.encode(text) == ids, text
        for skip in (False, True):
            # Where a character is cut short, anytok keeps the valid ones beside it.
            if "\ufffd" not in (decoded := theirs.decode(ids, skip_special_tokens=skip)):
                assert ours.decode(ids, skip) == decoded, text
    options = {"return_token_type_ids": True, "return_offsets_mapping": True}
    assert dict(ours("The café", "a b", **options)) == dict(theirs("The café", "a b", **options))
