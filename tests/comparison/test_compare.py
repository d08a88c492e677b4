"""`anytok.compare`, its views and its command."""

import csv
import io
import json
import random
import subprocess
import sys
from html.parser import HTMLParser

import generated
import pytest
import tokenizers
import zoo

import anytok
from anytok.cli import main
from anytok.comparison import compare_texts, languages
from anytok.comparison.changes import changes

THAI = "ภาษาไทยเขียนติดกัน โดยไม่เว้นวรรค"
MARKUP = '<img src=x onerror="alert(1)"><script>&amp;'


@pytest.fixture(scope="module")
def models():
    return {name: anytok.load(zoo.folder(name)) for name in ("gpt2", "smollm2", "bert", "t5", "roberta")}


@pytest.fixture
def command(capsys):
    def run(*arguments, using=("gpt2", "bert")):
        status = main(["compare", *map(str, arguments), "-t", *(str(zoo.folder(name)) for name in using)])
        return status, capsys.readouterr().out

    return run


def parse_html(markup):
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(markup)
    return tags, "".join(texts)


def test_is_imported_on_first_use_and_stays_a_function():
    code = """import sys, anytok
assert not {"numpy", "msgspec", "anytok.comparison"} & set(sys.modules) and "compare" in dir(anytok)
import anytok.cli.compare
from anytok import compare
assert compare is anytok.compare and callable(compare)"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("add_special_tokens", [False, True])
@pytest.mark.parametrize("parse_special", [False, True])
def test_ids_are_the_references_with_the_same_switches_for_all(models, add_special_tokens, parse_special):
    text = "Hello, 世界 <|endoftext|> [SEP]</s>"
    for result in anytok.compare(text, models, add_special_tokens=add_special_tokens, parse_special=parse_special):
        reference = tokenizers.Tokenizer.from_file(str(zoo.folder(result.name) / "tokenizer.json"))
        reference.encode_special_tokens = not parse_special
        assert result.ids == reference.encode(text, add_special_tokens=add_special_tokens).ids
        assert result.count == len(result.ids)


def test_figures_and_pieces(models):
    [result] = anytok.compare("Hello, 世界", models["gpt2"])
    assert [piece.text for piece in result.pieces] == ["Hello", ",", " ", "世", "界"]
    assert [len(piece.ids) for piece in result.pieces] == [1, 1, 1, 2, 2]
    assert (result.count, result.chars_per_token, result.bytes_per_token) == (7, 9 / 7, 13 / 7)
    assert (result.unknown, result.lost, result.lossless, result.error) == (0, 0, True, None)


def test_losing_text_is_no_way_to_win(models):
    comparison = anytok.compare(THAI, {name: models[name] for name in ("bert", "gpt2")})
    bert = comparison["bert"]
    assert (bert.count, bert.unknown, bert.lost, bert.lossless) == (2, 2, len(THAI) - 1, False)
    assert comparison.best.name == "gpt2"
    assert [entry["fewest"] for entry in comparison.to_list()] == [False, True]
    for view in (repr(comparison), comparison.to_html()):
        assert f"loses {len(THAI) - 1} characters (2 unknown)" in view


def test_a_deleted_character_is_lost_and_a_lowercased_one_is_not(models):
    assert anytok.compare("a\x04b", models["smollm2"])[0].verdict == "loses 1 character"
    assert anytok.compare("A  b", models["bert"])[0].verdict == "changes the text"
    assert anytok.compare("[UNK]", models["bert"], parse_special=True)[0].verdict == "lossless"
    [composed] = anytok.compare("cafe\u0301 ok", models["t5"])
    assert (composed.lost, composed.pieces[0].text) == (0, "cafe\u0301")


def test_says_what_changed_and_where(models, command):
    [bert] = anytok.compare("one Two\nthree  Ten", models["bert"])
    found = [(change.start, change.before, change.after) for change in bert.changes]
    assert found == [(4, "T", "t"), (7, "\n", " "), (14, " T", "t")]
    assert "line 2, column 3: 'T' → 't', and 1 more like it" in command("one\na Two Ten")[1]
    assert "line 1, column 1: 'T' → 't'" in parse_html(command("Two", "--html")[1])[1]
    assert json.loads(command("Two", "--json")[1])[1]["changes"] == [
        {"start": 0, "end": 1, "before": "T", "after": "t"}
    ]


def test_the_changes_turn_the_text_into_its_decoding(models):
    rng = random.Random(6)
    others = {name: zoo.folder(name) for name in ("qwen2.5", "llama-2", "xlm-r")}
    using = models | {name: anytok.load(folder) for name, folder in others.items()}
    for _ in range(100):
        text = "".join(generated.text(rng, ["</s>", "[UNK]", " 's", " ."]) for _ in range(rng.choice([1, 1, 12])))
        for result in anytok.compare(text, using, add_special_tokens=rng.random() < 0.5, parse_special=True):
            patched = text
            for change in reversed(result.changes):
                assert text[change.start : change.end] == change.before != change.after
                patched = patched[: change.start] + change.after + patched[change.end :]
            assert patched == result.layout.decoded
            cut = rng.randint(0, len(text))
            later = [change for change in changes(result.layout, cut) if change.start > cut]
            assert later == [change for change in result.changes if change.start > cut]


def test_normalizing_is_named_and_is_no_bar_to_winning(models):
    using = {"gpt2": models["gpt2"], "qwen": anytok.load(zoo.folder("qwen2.5"))}
    comparison = anytok.compare("\u095bरूर", using)
    qwen = comparison["qwen"]
    assert (qwen.lossless, qwen.equivalent, qwen.verdict) == (False, True, "only normalizes")
    assert list(map(str, qwen.changes)) == ["U+095B → U+091C U+093C"]
    assert comparison.best is qwen
    assert [total["files"][0]["fewest"] for total in compare_texts({"a": comparison.text}, using).to_list()] == [
        False,
        True,
    ]
    assert anytok.compare("ﬁne", models["t5"])[0].verdict == "changes the text"


def test_spans_include_the_spaces_that_offsets_trim(models):
    assert [piece.text for piece in anytok.compare("a  b", models["roberta"])[0].pieces] == ["a", " ", " b"]
    pieces = anytok.compare("The  cat wörld", models["t5"])[0].pieces
    assert [piece.text for piece in pieces] == ["The", " cat", " ", "w", "ör", "l", "d"]


def test_tokens_around_the_text_are_empty_pieces_and_no_loss(models):
    [result] = anytok.compare("hi", models["bert"], add_special_tokens=True)
    assert [(piece.start, piece.end, piece.ids) for piece in result.pieces] == [
        (0, 0, [101]),
        (0, 2, [7632]),
        (2, 2, [102]),
    ]
    assert result.lossless


def test_pieces_hold_every_token_and_windows_every_piece(models):
    rng = random.Random(5)
    for _ in range(300):
        text = generated.text(rng, ["</s>", "[UNK]", "\ud800"])
        cut = rng.randint(1, len(text) or 1)
        for result in anytok.compare(text, models, add_special_tokens=rng.random() < 0.5, parse_special=True):
            assert [id_ for piece in result.pieces for id_ in piece.ids] == result.ids
            assert "".join(piece.text for piece in result.layout.pieces(gaps=True)) == text
            assert all(piece.text == text[piece.start : piece.end] for piece in result.pieces)
            assert result.lost == 0 or not result.lossless
            first, second = list(result.layout.pieces(0, cut)), list(result.layout.pieces(cut))
            assert first + [piece for piece in second if piece not in first] == result.pieces


def test_a_failure_stops_nothing(models):
    failed, worked = anytok.compare("hi", ["gtp-2", models["gpt2"]])
    assert (failed.name, failed.count, failed.lossless) == ("gtp-2", None, None)
    assert "did you mean" in failed.error
    assert worked.count == 1


def test_empty_text(models):
    comparison = anytok.compare("", models)
    assert {(result.count, result.chars_per_token, result.lossless) for result in comparison} == {(0, None, True)}
    assert "fewest" not in repr(comparison)


def test_markup_stays_text(models):
    comparison = anytok.compare(MARKUP, {MARKUP: models["gpt2"]})
    table = compare_texts({MARKUP: "a"}, {MARKUP: models["gpt2"]})
    for shown in (comparison, table, models["gpt2"].encode_with_offsets(MARKUP)):
        tags, text = parse_html(shown._repr_html_())
        assert not tags & {"img", "script"}
        assert MARKUP in text


def test_a_notebook_shows_the_start_of_a_long_text(models):
    assert "5,000 more characters" in models["gpt2"].encode_with_offsets("word " * 2000)._repr_html_()


@pytest.mark.parametrize("label", ["=1+1", " @x", "-2", "a;=1", "\t=1"])
def test_csv_holds_no_formula(models, label):
    written = compare_texts({label: "a"}, {label: models["gpt2"]}).to_csv()
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(written), delimiter=delimiter) for cell in row]
        assert not any(cell.strip().startswith(tuple("=+-@")) for cell in cells)


def test_languages_relative_to_english(models):
    texts = languages.parallel_texts()
    [gpt2] = compare_texts(texts, models["gpt2"]).relative_to("English").to_list()
    ratios = {entry["file"]: entry["ratio"] for entry in gpt2["files"]}
    assert ratios["Thai"] == models["gpt2"].count(texts["Thai"]) / models["gpt2"].count(texts["English"])


def test_command_escapes_controls_and_colours_only_when_asked(command, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    status, out = command("Hello, 世界\x1b[2J")
    assert status == 0
    assert "Hello│,│ │世²│界²│\\x1b│" in out
    assert "⟦界⟧" in out
    assert "\x1b" not in out
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[38;5;16;48;5;153mHello\x1b[0m" in command("Hello")[1]
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in command("Hello")[1]


def test_command_json_keeps_the_order_and_reports_a_failure(command):
    status, out = command("Hello, world", "--json", "-t", "gtp-2")
    assert status == 1
    assert [(entry["count"], bool(entry["error"])) for entry in json.loads(out)] == [
        (None, True),
        (3, False),
        (3, False),
    ]


def test_command_finds_a_text_after_the_tokenizers(capsys):
    assert main(["compare", "--json", "-t", str(zoo.folder("gpt2")), "Hello, world"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["ids"] == [15496, 11, 995]


@pytest.mark.parametrize("on_terminal", [False, True])
def test_command_says_how_to_give_one_word_as_the_text(on_terminal, capsys, monkeypatch):
    empty = io.TextIOWrapper(io.BytesIO())
    empty.isatty = lambda: on_terminal
    monkeypatch.setattr("sys.stdin", empty)
    assert main(["compare", "-t", str(zoo.folder("gpt2")), "word"]) == 1
    assert "after --text or before -t" in capsys.readouterr().err


def test_command_on_a_folder(command, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbfone two\r\n")
    (tmp_path / "sub" / "b.txt").write_text(THAI, encoding="utf-8")
    (tmp_path / ".hidden").write_bytes(b"\xff")
    gpt2, bert = json.loads(command("-f", tmp_path, "--json", "--relative-to", tmp_path / "a.txt")[1])
    assert [(entry["count"], entry["ratio"]) for entry in bert["files"]] == [(2, 1), (2, 1)]
    assert (gpt2["files"][0]["count"], bert["count"], bert["unknown"]) == (4, 4, 2)
    assert " 2!" in command("-f", tmp_path)[1]
    assert len(list(csv.DictReader(io.StringIO(command("-f", tmp_path, "--csv")[1])))) == 4
    assert "table" in parse_html(command("-f", tmp_path, "--html")[1])[0]


@pytest.mark.parametrize("file", ["llama-2-c/tokenizer.bin", "llama-2-sp/tokenizer.model", "gguf/llama-spm.gguf"])
def test_a_dummy_space_that_decoding_takes_back_is_no_change(file):
    tokenizer = anytok.load(zoo.data(f"zoo/{file}"))
    assert all(anytok.compare(text, [tokenizer])[0].lossless for text in ("River bends", " River"))


def test_a_model_with_no_unknown_token_is_compared_on_a_text_that_it_knows(tmp_path):
    made = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0, "cat": 1}))
    made.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    made.save(path := str(tmp_path / "tokenizer.json"))
    (result,) = anytok.compare("a  cat", path)
    assert (result.ids, result.verdict) == ([0, 1], "changes the text")


def test_texts_without_labels_are_refused():
    with pytest.raises(TypeError, match="labels"):
        compare_texts(["en", "el"], [])
