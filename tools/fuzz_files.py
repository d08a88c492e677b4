"""Small tokenizers in every format, to seed the readers' fuzzer, and mutations that leave them well-formed.

An input is a byte that picks a layout, then the content of each of its files, with SEPARATOR between them.
"""

import copy
import json
import random
import struct

import generated
import gguf_samples
import test_decoding
import test_json_version_2
import test_llama2c
import test_rank_file
import test_sentencepiece
import test_tekken
import test_vocab_files

SEPARATOR = b"\n@@@@\n"
LAYOUTS = [
    ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"],
    ["tokenizer.model", "tokenizer_config.json", "added_tokens.json"],
    ["vocab.json", "merges.txt", "tokenizer_config.json"],
    ["vocab.txt", "tokenizer_config.json"],
    ["ranks.tiktoken"],
]
NUMBERS = [-1, 0, 1, 2, 255, 256, 300, 70_000, 2**23 - 1, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63, 2**64, -(2**63)]
VALUES = [
    *NUMBERS,
    None,
    True,
    False,
    0.5,
    1e39,
    -1e308,
    [],
    {},
    [[]],
    "",
    " ",
    "▁",
    "\0",
    "\ud800",
    "<unk>",
    "a" * 300,
]
CONFIGURATION = {
    "tokenizer_class": "PreTrainedTokenizerFast",
    "bos_token": "<s>",
    "eos_token": {"content": "</s>", "lstrip": True},
    "add_bos_token": True,
    "additional_special_tokens": ["<x>"],
    "added_tokens_decoder": {"0": {"content": "<unk>", "special": True}},
    "model_max_length": 9,
    "padding_side": "left",
    "clean_up_tokenization_spaces": True,
    "chat_template": "{{ messages }}",
}
TEMPLATE = {
    "type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "s", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
    "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}],
    "special_tokens": {"s": {"id": "s", "ids": [0], "tokens": ["<unk>"]}},
}


def write(data, folder):
    """Writes an input's files, and returns the main one and the options that it needs."""
    names = LAYOUTS[sum(data[:1]) % len(LAYOUTS)]
    for name, content in zip(names, data[1:].split(SEPARATOR), strict=False):
        (folder / name).write_bytes(content)
    is_ranks = names is LAYOUTS[-1]
    return folder / names[0], {"pattern": r" ?\S+|\s", "special_tokens": {"<s>": 300}} if is_ranks else {}


def joined(layout, *contents):
    files = [content if isinstance(content, bytes) else json.dumps(content).encode() for content in contents]
    return bytes([layout]) + SEPARATOR.join(files)


def json_seeds():
    for seed in range(24):
        rng = random.Random(seed)
        document = json.loads(generated.tokenizer_json(rng)[0])
        document["decoder"] = {"type": "Sequence", "decoders": [test_decoding.random_step(rng) for _ in range(2)]}
        if seed % 3:
            yield joined(0, document)
        else:
            yield joined(0, document | {"post_processor": TEMPLATE}, CONFIGURATION, {"pad_token": "a"})
    for content, _ in test_json_version_2.piece_normalizer_cases()[::4]:
        yield joined(0, content.encode())


def gguf_seeds():
    tokens = {"<unk>": 2, "<s>": 3, "</s>": 3} | dict.fromkeys(["a", "b", "ab", "▁", "▁a", "Ġ"], 1)
    with_bytes = tokens | {f"<0x{byte:02X}>": 6 for byte in range(256)}
    ids = {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "add_bos_token": True}
    for keys in [
        gguf_samples.vocabulary("gpt2", tokens) | {"merges": ["a b"], "pre": "gpt-2"},
        gguf_samples.vocabulary("llama", with_bytes),
        gguf_samples.vocabulary("bert", tokens) | {"seperator_token_id": 2},
        gguf_samples.vocabulary("t5", tokens) | {"precompiled_charsmap": generated.charsmap({"é": "a"})},
    ]:
        yield joined(1, gguf_samples.gguf_file(keys | ids))


def seeds():
    yield from json_seeds()
    yield from gguf_seeds()
    for kind in test_sentencepiece.KINDS:
        model = test_sentencepiece.small(kind, byte_fallback=kind == "bpe", user_defined_symbols=("he",))
        yield joined(1, model.SerializeToString())
        model.normalizer_spec.precompiled_charsmap = generated.charsmap({"ab": "c"})
        yield joined(1, model.SerializeToString(), CONFIGURATION, {"<y>": len(model.pieces)})
    yield joined(1, test_llama2c.pack(test_llama2c.SMALL))
    yield joined(1, test_tekken.small())
    vocab = {token: id for id, token in enumerate(test_vocab_files.VOCAB)}
    yield joined(2, vocab, test_vocab_files.MERGES.encode(), {"tokenizer_class": "GPT2Tokenizer"})
    yield joined(3, "\n".join(test_vocab_files.WORDS).encode(), {"do_lower_case": True})
    yield joined(4, test_rank_file.lines([*test_rank_file.BYTES, b"ab", b" ab", b"abab"]))


def mutate(data, seed):
    rng = random.Random(seed)
    contents = data[1:].split(SEPARATOR)
    index = rng.randrange(len(contents))
    try:
        document = [json.loads(contents[index])]
    except (ValueError, RecursionError):
        if rng.random() < 0.5:
            return None
        # Overwriting keeps a binary file's lengths right.
        at = rng.randrange(len(contents[index]) + 1)
        floats = [struct.pack("<f", number) for number in (float("nan"), float("inf"), -3e38)]
        new = rng.choice([rng.randbytes(1), bytes([rng.randrange(8)]), rng.choice([*floats, b"\xff" * 4, bytes(4)])])
        contents[index] = contents[index][:at] + new + contents[index][at + len(new) :]
    else:
        if rng.random() < 0.1:
            return None
        alter(rng, document)
        contents[index] = json.dumps(document[0] if document else None).encode()
    return joined(sum(data[:1]), *contents)


def pick(rng, document):
    """A container and one of its keys, mostly at a leaf."""
    parent, key = document, 0
    while isinstance(child := parent[key], list | dict) and child and rng.random() < 0.92:
        parent, key = child, rng.choice(list(child) if isinstance(child, dict) else range(len(child)))
    return parent, key


def alter(rng, document):
    (parent, key), (other, other_key) = pick(rng, document), pick(rng, document)
    value, kind = parent[key], rng.randrange(10)
    if kind == 0:
        del parent[key]
    elif kind == 1:
        parent[key] = copy.deepcopy(other[other_key])
    elif kind == 2 and isinstance(parent, list):
        parent.insert(key, rng.choice([value, generated.normalizer(rng), generated.pre_tokenizer(rng)]))
    elif kind == 2:
        parent[rng.choice(["", generated.word(rng)])] = parent.pop(key)
    elif kind < 8 and isinstance(value, bool):
        parent[key] = not value
    elif kind < 8 and isinstance(value, int | float):
        parent[key] = rng.choice([*NUMBERS, value + 1, -value])
    elif kind < 8 and isinstance(value, str):
        at = rng.randint(0, len(value))
        parent[key] = rng.choice(["", generated.word(rng), value[:at] + rng.choice("Aa/9 ") + value[at + 1 :]])
    else:
        parent[key] = rng.choice(VALUES)
