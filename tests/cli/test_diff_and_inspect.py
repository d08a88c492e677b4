"""`anytok diff` and `anytok inspect`."""

import json
import random
from array import array

import generated
import pytest
import tokenizers
import zoo

import anytok
from anytok import inspection
from anytok.cli import main
from anytok.core import Core
from anytok.diffing import differences, witness
from anytok.spec import BPE, Spec, WordLevel

VOCAB = {"a": 0, "b": 1, "c": 2, "ab": 3, "bc": 4, "abc": 5}
MERGES = [["a", "b"], ["b", "c"], ["ab", "c"]]


@pytest.fixture
def run(capsys):
    return lambda *arguments: (main(list(map(str, arguments))), capsys.readouterr().out)


@pytest.fixture
def diff(run, tmp_path, monkeypatch):
    """Compares a small tokenizer with one that has other parts."""
    monkeypatch.setattr(witness, "_RANDOM_TEXTS", 500)

    def compare(*options, merges=MERGES, vocab=VOCAB, **parts):
        model = {"type": "BPE", "vocab": VOCAB, "merges": MERGES}
        (tmp_path / "a.json").write_text(json.dumps({"model": model}))
        (tmp_path / "b.json").write_text(json.dumps({"model": model | {"merges": merges, "vocab": vocab}} | parts))
        status, out = run("diff", tmp_path / "a.json", tmp_path / "b.json", *options)
        return status, json.loads(out) if "--json" in options else out

    return compare


@pytest.mark.parametrize(("model", "file"), [("gpt2", "vocab.json"), ("bert", "vocab.txt")])
def test_one_tokenizer_in_two_formats_is_the_same(run, model, file):
    status, out = run("diff", zoo.folder(model) / "tokenizer.json", zoo.folder(model) / file)
    assert (status, out.endswith("are the same\n")) == (0, True)


def test_a_saved_copy_is_the_same(run, tmp_path):
    anytok.load(zoo.folder("bert")).save(tmp_path / "copy")
    assert run("diff", zoo.folder("bert"), tmp_path / "copy")[0] == 0


def test_a_merge_that_is_never_used_is_no_difference(diff):
    assert diff(merges=[*MERGES, ["a", "bc"]])[0] == 0


def test_reordered_merges_get_a_shortest_example(diff):
    status, report = diff("--json", merges=[MERGES[1], MERGES[0], MERGES[2]])
    assert (status, {each["part"] for each in report["differences"]}) == (1, {"merges"})
    assert report["example"] == {"text": "abc", "a": [5], "b": [0, 4]}


def test_tokens_and_steps_are_listed(diff):
    status, out = diff(vocab=VOCAB | {"\x1b": 6}, normalizer={"type": "Lowercase"})
    assert status == 1
    assert "6  A: none  B: '\\x1b'" in out
    assert "1  A: none  B: Lowercase" in out


def test_a_difference_that_leaves_the_ids_alone_is_still_one(diff):
    status, out = diff(decoder={"type": "Fuse"})
    assert (status, "gave the same ids" in out) == (1, True)


def test_roles_are_listed():
    bert = anytok.load(zoo.folder("bert"))
    (found,) = differences(bert.spec, bert.with_roles(eos="[SEP]").spec)
    assert list(found) == [("roles", "eos", None, "'[SEP]' (102)")]


def test_trouble_has_a_status_of_its_own(run):
    assert run("diff", "gtp-2", "gtp-2") == (2, "")


def test_models_that_are_called_the_same_encode_alike():
    rng, verdicts = random.Random(1), set()
    for _ in range(150):
        vocab = ["a", "b", *dict.fromkeys("".join(rng.choices("ab", k=rng.randint(2, 4))) for _ in range(8))]
        pairs = [(left, right) for left in vocab for right in vocab if left + right in vocab]
        pairs.sort(key=lambda pair: vocab.index("".join(pair)) + 2 * rng.random())
        merges = array("I", [vocab.index(token) for pair in pairs for token in (*pair, "".join(pair))]).tobytes()
        specs = (
            Spec(BPE(vocab, merges)),
            Spec(BPE(vocab, ranks=list(range(len(vocab))), ignore_merges=rng.random() < 0.3)),
        )
        verdicts.add(is_same := not differences(*specs))
        if is_same:
            a, b = (anytok.Tokenizer(Core.of(spec, "generated")) for spec in specs)
            texts = [*vocab, *("".join(rng.choices("ab", k=12)) for _ in range(100))]
            assert a.encode_batch(texts).tolist() == b.encode_batch(texts).tolist()
    assert verdicts == {True, False}


def test_inspect_shows_steps_roles_and_pitfalls(run):
    status, out = run("inspect", zoo.folder("smollm2"))
    assert status == 0
    for part in (
        "Digits(individual_digits=True)",
        "<|im_end|> (2)",
        "pad token is also EOS",
        "04 06 13 14 16 1D F1 F2",
    ):
        assert part in out
    assert "bytes" not in "".join(inspection.pitfalls(anytok.load(zoo.folder("gpt2"))))


def test_inspect_takes_the_name_first_or_as_an_option(run):
    name = zoo.folder("gpt2")
    assert run("inspect", "-t", name) == run("inspect", name)
    assert run("inspect", "-t", name, "Hi") == run("inspect", "Hi", "-t", name) == run("inspect", name, "Hi")
    for arguments in ([], ["-t", name, name, "Hi"]):
        with pytest.raises(SystemExit, match="2"):
            run("inspect", *arguments)


def test_inspect_searches_spellings_and_texts(run):
    for query in (" token", "Ġtoken"):
        matches = json.loads(run("inspect", zoo.folder("gpt2"), "--search", query, "--json")[1])["matches"]
        assert [match["token"] for match in matches] == ["Ġtoken", "ĠToken", "Ġtokens", "ĠTokens"]


@pytest.mark.parametrize("model", ["bert", "t5", "smollm2"])
def test_the_last_step_gives_the_references_pieces(model):
    reference = tokenizers.Tokenizer.from_file(str(zoo.folder(model) / "tokenizer.json"))
    text = generated.text(random.Random(3)) + " Héllo, ﬁne 世界 12"
    *_, last_step, _, _, ids, _ = inspection.stages(anytok.load(zoo.folder(model)), text, True, None)
    normalized = reference.normalizer.normalize_str(text) if reference.normalizer else text
    assert last_step["pieces"] == [piece for piece, _ in reference.pre_tokenizer.pre_tokenize_str(normalized)]
    assert ids["pieces"] == reference.encode(text).ids


def test_a_model_with_no_unknown_token_can_be_inspected():
    tok = anytok.Tokenizer(Core.of(Spec(WordLevel(["a", "cat"], None)), "generated"))
    assert "There are no byte tokens, so text that the vocabulary lacks is an error." in inspection.pitfalls(tok)
