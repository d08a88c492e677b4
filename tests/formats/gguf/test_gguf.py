import json
import mmap
import struct
from hashlib import sha256
from pathlib import Path

import pytest
import zoo
from format_tools import build
from gguf import GGUFWriter
from gguf_samples import MORE_TEXTS, SAMPLES, TEXTS, bert, by_characters, gguf_file, gpt2, llama, t5

from anytok import TokenizerError, UnsupportedError
from anytok.formats.gguf import reader as gguf
from anytok.formats.gguf.families import FAMILIES

# What `digest` gives for each sample with llama.cpp, as bundled in llama-cpp-python 0.3.38. They depend on TEXTS.
DIGESTS = {
    "30f50d93fbf7": ["default", "gpt2 with no pre"],
    "fd0ca153a161": [
        "gpt-2",
        "phi-2",
        "mpt",
        "olmo",
        "jais",
        "gigachat",
        "a.x-4.0",
        "mellum",
        "modern-bert",
        "roberta-bpe",
        "jina-es",
        "jina-de",
        "jina-v1-en",
    ],
    "9bee5aa467e1": ["jina-v2-es", "jina-v2-de", "jina-v2-code"],
    "94849895ed11": ["exaone4", "trillion", "granite-docling"],
    "c07ecfca2fe6": ["falcon"],
    "1f019e1a81eb": ["starcoder", "refact", "codeshell", "exaone", "minerva-7b"],
    "2440789ebb05": ["command-r", "smollm", "mellum2"],
    "e53efb23a354": ["bloom", "gpt3-finnish"],
    "c845dd05e107": ["poro-chat"],
    "3a4ab69d9dbd": ["viking"],
    "4d0835ce2ffc": ["llama3", "llama-v3", "llama-bpe", "falcon3", "falcon-h1", "midm-2.0", "jina-v5-nano"],
    "7644eff862dc": ["lfm2"],
    "7cbbda7da3c6": ["smaug-bpe"],
    "b6243a43a9e4": ["dbrx", "chatglm-bpe"],
    "1987cdd4d9c2": ["glm4", "glm5"],
    "54ddb1bef317": ["minicpm5"],
    "d4a9826a6989": [
        "qwen2",
        "deepseek-r1-qwen",
        "kormo",
        "f2llmv2",
        "domyn-edge",
        "hunyuan",
        "solar-open",
        "grok-2",
        "bailingmoe",
        "bailingmoe2",
        "llada-moe",
    ],
    "b6d2238bce01": ["stablelm2", "megrez"],
    "317563332076": ["qwen35"],
    "e886d03be6a9": ["seed-coder"],
    "fd278fc961b5": ["deepseek-coder"],
    "bccbb1d84d06": ["deepseek-llm"],
    "8fbdb3b1a5d2": ["deepseek-v3", "hunyuan-dense", "hy_v4", "joyai-llm"],
    "4987a8ee2ad5": ["tekken", "pixtral"],
    "96cdd00f194a": ["gpt-4o", "llama4", "kanana2", "talkie", "minimax-m2"],
    "8fe710060150": ["inkling2", "granite-embed-multi-97m"],
    "5ffb5b87380e": ["kimi-k2"],
    "cfb698b4697a": ["gpt2 lacking bytes"],
    "5d570c83bee4": ["gpt2 with flags"],
    "1c6df6c9873e": ["llama"],
    "10864bb95964": ["llama with no prefix"],
    "989e6208443c": ["llama as phi-3"],
    "0066c1f31796": ["bert"],
    "2e9069eb6ad3": ["bert with a bare marker"],
    "ce495c54f276": ["bert cased"],
    "d1fe75c926fe": ["bert with accents"],
    "3e6b9bd78361": ["t5"],
    "301c111f9cf9": ["t5 with spanning pieces"],
    "a5b9f3f752f5": ["t5 keeping spaces"],
    "b51c9a05346a": ["t5 with no prefix"],
}
# The same for TEXTS and MORE_TEXTS together.
MORE_DIGESTS = {
    "7b0dfbaadecf": ["flint"],
    "7c59fcc84b87": ["spark2_5"],
    "9bb7ccfa7789": ["youtu"],
    "6f84e57aeb68": ["jais-2"],
    "e06c924078a5": ["k2-horizon"],
    "44f227218a14": ["exaone-moe"],
    "7ef35fb2a6d2": ["chameleon"],
    "96eed47c850f": ["laguna"],
    "292f7c101fad": ["ufakzeka"],
    "f00211bff6c0": ["zonos3"],
    "6567a155bc2b": ["superbpe"],
    "c81aebeba2dc": ["tekken-num3"],
    "57b2861fae3d": ["nemotron-3.5-embed"],
    "21406f1cbdaa": ["tiny_aya", "cohere2moe"],
    "de6b2612d1fe": ["afmoe"],
    "def505ee0e57": ["gemma4", "granite-embed-multi-311m", "the kind gemma4"],
    "a039b655e173": ["mmbert"],
    "51b67f7b24e6": ["sarvam-moe"],
    "60a8447fb191": ["domyn-small"],
    "a0d7c1855605": ["soprano"],
    "960b9ef8176c": ["kimi-k2 with no merges"],
    "44af0e5edd55": ["gpt2 with no BOS id"],
    "6c61590d39fb": ["the kind gemma4 with no bytes"],
    "69f14bf8d4df": ["whitespace"],
    "a3823b43bcf5": ["whitespace in lower case"],
}
ALL_DIGESTS = DIGESTS | MORE_DIGESTS


def digest(encode, decode_bytes, texts):
    encodings = [encode(text, parse_special) for text in texts for parse_special in (False, True)]
    decodings = [decode_bytes(ids).hex() for ids in encodings]
    return sha256(json.dumps([encodings, decodings]).encode()).hexdigest()[:12]


@pytest.mark.parametrize("name", ["bert-bge", "deepseek-coder", "falcon", "gpt-2", "llama-spm", "starcoder"])
def test_real_files_give_their_recorded_ids(name):
    data, texts, lines = (zoo.data(f"zoo/gguf/{name}.gguf{suffix}").read_bytes() for suffix in ("", ".inp", ".out"))
    assert gguf.matches(data)
    ours = build(gguf.read(data))
    for text, line in zip(texts.decode().split("\n__ggml_vocab_test__\n")[:-1], lines.splitlines(), strict=True):
        assert ours.encode(text, add_special_tokens=False) == list(map(int, line.split())), text


def test_the_texts_are_those_that_the_digests_were_recorded_for():
    found = sha256(json.dumps(TEXTS).encode()).hexdigest()[:12]
    assert found == "db561bb5a5bb", "format_tools.texts or TEXTS has changed: undo that, or record DIGESTS again"
    assert sha256(json.dumps(MORE_TEXTS).encode()).hexdigest()[:12] == "162430bf22c0"


@pytest.mark.parametrize("expected", ALL_DIGESTS, ids=[names[0] for names in ALL_DIGESTS.values()])
def test_samples_equal_llama_cpp(expected):
    name = ALL_DIGESTS[expected][0]
    ours = build(gguf.read(gguf_file(SAMPLES[name]())))
    # llama.cpp decodes the tokens of this kind as if they were spelt in the byte alphabet, so only the ids count.
    decode = (lambda ids: b"") if name.startswith("whitespace") else ours.decode_bytes
    texts = TEXTS if expected in DIGESTS else TEXTS + MORE_TEXTS
    assert digest(lambda text, parse: ours.encode(text, parse_special=parse), decode, texts) == expected


def test_the_smallest_gemma_4_vocabulary():
    tokens = ["<pad>", "<eos>", "<bos>", "<unk>", "▁", "t", "é", "té", "▁té", "\n"]
    keys = {"model": "gemma4", "tokens": tokens, "merges": ["t é", "▁ té"], "bos_token_id": 2}
    assert build(gguf.read(gguf_file(keys))).encode("té té") == [2, 7, 8]


def test_every_name_is_checked_or_means_the_same_as_one_that_is():
    assert sorted(name for names in ALL_DIGESTS.values() for name in names) == sorted(SAMPLES)
    for names in ALL_DIGESTS.values():
        assert len({FAMILIES[name] for name in names if name in FAMILIES}) <= 1


def test_a_token_of_the_user_always_matches_and_a_prefix_follows_it():
    ours = build(gguf.read(gguf_file(llama())))
    turn = ours.token_to_id("<|turn|>")
    assert ours.encode("<|turn|>pilot") == [ours.encode("")[0], turn, *ours.encode("pilot", add_special_tokens=False)]
    assert ours.token_to_id("<|user|>") not in ours.encode("<|user|>")


def test_a_space_byte_counts_as_the_dummy_space():
    ours = build(gguf.read(gguf_file(llama())))
    assert ours.decode([ours.token_to_id("<0x20>")] * 2) == " "


def test_only_the_header_of_a_large_file_is_read(tmp_path):
    path, keys = tmp_path / "model.gguf", gpt2()
    writer = GGUFWriter(path, "qwen2")
    writer.add_context_length(4096)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list(keys["tokens"])
    writer.add_token_merges(keys["merges"])
    writer.add_eos_token_id(7)
    writer.add_chat_template([{"name": "default", "template": "A"}, {"name": "tool_use", "template": "B"}])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    with open(path, "r+b") as file:
        file.truncate(64 << 30)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            spec = gguf.read(data)
    path.unlink()
    assert spec.model.vocab == keys["tokens"]
    assert spec.chat_templates == {"default": "A", "tool_use": "B"}
    assert (spec.roles, spec.model_max_length) == ({"eos": 7}, 4096)


def test_a_header_that_is_cut_off_anywhere_is_refused():
    data = gguf_file({"model": "gpt2", "tokens": ["a", "b", "ab"], "scores": [0.0] * 3, "merges": ["a b"]})
    assert build(gguf.read(data)).encode("aba") == [2, 0]
    for size in range(4, len(data)):
        with pytest.raises(TokenizerError, match="cut off"):
            gguf.read(data[:size])


@pytest.mark.parametrize(
    ("base", "keys", "message"),
    [
        (gpt2, {"pre": "novel"}, "pre-tokenizer 'novel'"),
        (by_characters, {"model": "gemma4", "merges": ["t h"]}, "no merges form the token"),
        (gpt2, {"model": "rwkv"}, "kind 'rwkv'"),
        (gpt2, {"metaspace.prepend_scheme": "first"}, "prepend_scheme"),
        (bert, {"model": "llama"}, "lacks the token <0x"),
        (t5, {"normalizer.nfc": True}, "normalizer.nfc"),
        (llama, {"model": "t5"}, "begins like the token '▁<x>'"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(base, keys, message):
    with pytest.raises(UnsupportedError, match=message):
        gguf.read(gguf_file(base() | keys))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "none"}, "no vocabulary"),
        ({"tokens": ["a", "a"]}, "listed twice"),
        ({"tokens": "a"}, "wrong type"),
        ({"token_type": [1]}, "1 entries in token_type"),
        ({"token_type": [1.0] * 9000}, "wrong type"),
        ({"scores": [float("nan")] * 9000}, "not a finite number"),
        ({"merges": ["a nothing"]}, "vocabulary lacks"),
        ({"pre": "glm4", "add_bos_token": True, "bos_token_id": 10**6}, "role bos"),
    ],
)
def test_faults_are_named(keys, message):
    with pytest.raises(TokenizerError, match=message):
        gguf.read(gguf_file(gpt2() | keys))


@pytest.mark.parametrize(("version", "message"), [(1, "version 1"), (3 << 24, "big-endian")])
def test_other_layouts_are_refused(version, message):
    with pytest.raises(UnsupportedError, match=message):
        gguf.read(b"GGUF" + struct.pack("<IQQ", version, 0, 0))


def test_an_array_of_arrays_is_valid_and_refused_by_name(tmp_path):
    writer = GGUFWriter(tmp_path / "a.gguf", "llama")
    writer.add_array("general.nested", [[1, 2], [3]])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    with pytest.raises(UnsupportedError, match="array of arrays"):
        gguf.read((tmp_path / "a.gguf").read_bytes())


def test_the_manual_lists_every_name():
    manual = (Path(__file__).parents[3] / "docs/formats.md").read_text(encoding="utf-8")
    assert [name for name in FAMILIES if f"`{name}`" not in manual] == []
