"""Conversations, lengths, packing, shuffling and splitting."""

import json
import random
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import shards
import zoo

from anytok import TokenizerError
from anytok.cli import main
from anytok.corpus import count_tokens, open_shards, runners, write_shards
from anytok.corpus.writing import packing

CONVERSATIONS = shards.conversations(300)
QUESTION, ANSWER = {"role": "user", "content": "Hi <|im_end|>"}, {"role": "assistant", "content": "Hello"}
SYSTEM = {"role": "system", "content": "Be brief."}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(records, output="out", model="smollm2", **options):
        if not Path("a.jsonl").exists():
            Path("a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return write_shards("a.jsonl", shards.tokenizer(model), output, **options)

    return run


def documents(folder, split="train"):
    """The ids and mask of each document, whether packed or not."""
    return [
        (tuple(row.ids[start:end].tolist()), tuple(row.mask[start:end].tolist()))
        for row in open_shards(folder, split)
        for start, end in pairwise([*row.starts, len(row.ids)])
    ]


def expected(messages, model="smollm2", **options):
    chat = shards.tokenizer(model).chat(messages, **options)
    return tuple(chat.ids), tuple(map(bool, chat.assistant_mask))


@pytest.mark.parametrize("format", ["parquet", "megatron"])
def test_each_conversation_has_its_ids_and_mask(run, format):
    manifest = run(CONVERSATIONS, chat=True, format=format, shard_size=20_000)
    rows = [expected(record["messages"]) for record in CONVERSATIONS]
    assert documents("out") == rows and len(manifest.shards) > 2
    assert manifest.learnt_tokens == sum(sum(mask) for _, mask in rows)
    ids, mask = rows[0]
    if format == "parquet":
        labels = [id_ if learnt else -100 for id_, learnt in zip(ids, mask, strict=True)]
        assert pq.read_table("out/shard-000000-00000.parquet").to_pylist()[0] == {
            "input_ids": list(ids),
            "labels": labels,
        }
    else:
        assert shards.read(Path("out")) == [list(ids) for ids, _ in rows]
        assert Path("out/shard-000000-00000.mask").read_bytes().startswith(bytes(mask))


@pytest.mark.parametrize(
    ("record", "messages"),
    [
        ({"conversations": [{"from": "human", "value": QUESTION["content"]}, {"from": "gpt", "value": "Hello"}]}, []),
        ({"system": "Be brief.", "conversations": [QUESTION, ANSWER], "tools": ""}, [SYSTEM]),
        ({"messages": json.dumps([QUESTION, ANSWER]), "prompt": "Hi", "tools": []}, []),
        ([QUESTION, ANSWER], []),
        ({"prompt": json.dumps([SYSTEM, QUESTION]), "completion": json.dumps([ANSWER]), "label": True}, [SYSTEM]),
        ({"prompt": QUESTION["content"], "completion": "Hello"}, []),
        ({"prompt": [SYSTEM, QUESTION], "completion": [ANSWER]}, [SYSTEM]),
    ],
)
def test_each_shape_of_conversation(run, record, messages):
    run([record], chat=True)
    assert documents("out") == [expected([*messages, QUESTION, ANSWER])]


def test_only_the_completion_is_learnt(run):
    run([{"prompt": [QUESTION, ANSWER | {"content": "Earlier"}, QUESTION], "completion": [ANSWER]}], chat=True)
    row = open_shards("out")[0]
    assert shards.tokenizer("smollm2").decode(row.ids[row.mask]) == "Hello<|im_end|>"


def test_another_role_is_taken_if_the_template_names_it_or_when_not_strict(run):
    messages = [QUESTION | {"role": "narrator"}, ANSWER]
    template = "{# 'narrator' #}" + shards.tokenizer("smollm2").spec.chat_templates["default"]
    run([{"messages": messages}], chat=True, template=template)
    run([], "loose", chat=True, strict=False)
    assert documents("out") == documents("loose") == [expected(messages)]


@pytest.mark.parametrize("mark", [{"loss": False}, {"loss_scale": 0}, {"train": False}, {"masked": True}])
def test_each_way_to_mark_an_answer_as_not_learnt(run, mark):
    opposite = {name: not value for name, value in mark.items()}
    run([{"conversations": [QUESTION, {"from": "gpt", "value": "No"} | mark, QUESTION, ANSWER | opposite]}], chat=True)
    assert documents("out") == [expected([QUESTION, ANSWER | {"content": "No", "weight": 0}, QUESTION, ANSWER])]


@pytest.mark.parametrize("field", ["data", "data.messages"])
def test_what_stands_beside_nested_messages_goes_with_them(run, field):
    inner = with_tool("clock", "zone") | {"system": "Be brief."}
    run([{"data": inner}, {"data": inner, "system": "Other"}], model="qwen2.5", chat=True, field=field, skip_bad=True)
    assert documents("out") == [expected([SYSTEM, *inner["messages"]], "qwen2.5", tools=inner["tools"])]


def test_the_command_advises_its_own_options(run, capsys):
    run([{"messages": [QUESTION | {"mood": "calm"}, ANSWER]}], chat=True, strict=False)
    for model, advice in (("gpt2", "--template"), ("smollm2", "--no-strict")):
        assert main(["corpus", "a.jsonl", "--chat", "--count-only", "-t", str(zoo.folder(model))]) == 1
        assert advice in (error := capsys.readouterr().err) and "=" not in error


def test_an_answer_that_looks_like_messages_stays_text(run):
    run([{"prompt": QUESTION["content"], "completion": (answer := json.dumps([ANSWER]))}], chat=True)
    assert documents("out") == [expected([QUESTION, ANSWER | {"content": answer}])]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_record_that_is_marked_as_bad_is_not_learnt(run, name):
    table = pa.table({"prompt": [*"abc"], "completion": [*"xyz"], "label": [True, False, True], "weight": [1, 1, 0]})
    (pyarrow.csv.write_csv if name == "a.csv" else pq.write_table)(table, name)
    totals = count_tokens(name, shards.tokenizer("smollm2"), chat=True)
    assert (totals.documents, totals.nothing_to_learn) == (1, 2)


def test_a_template_in_a_file_of_jinja_or_json(run):
    template = shards.tokenizer("smollm2").spec.chat_templates["default"].replace("helpful", "terse")
    Path("t.jinja").write_text(template, "utf-8-sig", newline="\r\n")
    Path("t.json").write_text(json.dumps({"chat_template": template}))
    for given in ("t.jinja", Path("t.json")):
        assert not run([[QUESTION, ANSWER]], chat=True, template=given).without_stop_token
        assert documents("out") == [expected([QUESTION, ANSWER], template=template)]
    with pytest.raises(TokenizerError, match="JSON without one chat_template"):
        run([], chat=True, template="out/manifest.json")


def test_answers_that_never_stop_are_pointed_out(run, caplog):
    template = shards.tokenizer("smollm2").spec.chat_templates["default"]
    assert run([[QUESTION, ANSWER]], model="gpt2", chat=True, template=template).without_stop_token == 1
    assert "won't learn to stop" in caplog.text


def test_an_empty_split_is_not_passed_over(run, caplog):
    run([{"text": "a"}], validation=1e-9)
    assert "that split is empty" in caplog.text
    with pytest.raises(TokenizerError, match="no row to train on"):
        run([], "other", validation=0.999999)


def test_an_empty_cell_is_no_answer_to_learn(run):
    Path("a.csv").write_text("prompt,completion,system\nHi,Hello,\nHi,,\n")
    totals = count_tokens("a.csv", shards.tokenizer("smollm2"), chat=True, skip_bad=True)
    assert (totals.documents, [bad.line for bad in totals.skipped]) == (1, [3])


def with_tool(name, argument):
    call = {"name": name, "arguments": {argument: "x"}}
    tool = {
        "type": "function",
        "function": {"name": name, "parameters": {"properties": {argument: {"type": "string"}}}},
    }
    calling = {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": call}]}
    return {"messages": [QUESTION, calling, {"role": "tool", "content": "1"}, ANSWER], "tools": [tool]}


def test_tools_in_json_sharegpt_and_parquet(run):
    records = [with_tool("weather", "city"), with_tool("clock", "zone")]
    rows = [expected(record["messages"], "qwen2.5", tools=record["tools"]) for record in records]
    turns = [("human", QUESTION["content"]), ("function_call", '{"name": "clock", "arguments": {"zone": "x"}}')]
    turns += [("observation", "1"), ("gpt", "Hello")]
    sharegpt = {
        "conversations": [{"from": who, "value": what} for who, what in turns],
        "tools": json.dumps(records[1]["tools"]),
    }
    calling = {"role": "assistant", "content": None, "function_call": {"name": "clock", "arguments": '{"zone": "x"}'}}
    result = {"role": "function", "name": "clock", "content": "1"}
    earlier = {"messages": [QUESTION, calling, result, ANSWER], "functions": records[1]["tools"]}
    run([*records, sharegpt, earlier], model="qwen2.5", chat=True)
    assert documents("out") == [*rows, rows[1], rows[1]]
    # Parquet gives each call the arguments of the other too, as nulls.
    pq.write_table(pa.Table.from_pylist(records), "a.parquet")
    write_shards("a.parquet", shards.tokenizer("qwen2.5"), "table", chat=True)
    assert documents("table") == rows


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"text": "a"}, "no 'messages'.*'text'"),
        ({"messages": [QUESTION, ANSWER, ANSWER | {"role": "Assistant"}]}, "message 2 has the role 'Assistant'"),
        ({"messages": [QUESTION | {"role": "human"}, ANSWER]}, "role 'human'.*--no-strict"),
        ({"messages": [QUESTION | {"mood": "calm"}, ANSWER]}, "'mood'"),
        ({"messages": [QUESTION, ANSWER], "chat_template_kwargs": {"thinkin": False}}, "no variable 'thinkin'"),
        ({"messages": [QUESTION, ANSWER | {"loss_scale": 2}]}, "'loss_scale' is '2'"),
        ({"messages": [QUESTION, ANSWER | {"train": False, "weight": 1}]}, "contradicts"),
        ({"prompt": "Hi", "completion": None}, "'completion' is null"),
        (QUESTION, "one message"),
        ({"prompt": repr([QUESTION]), "completion": repr([ANSWER])}, "not JSON"),
        ({"messages": ["a"]}, "not JSON"),
        ({"messages": [7]}, "not a list of objects"),
        ({"conversations": [{"from": "narrator", "value": "a"}]}, "narrator"),
        ({"messages": [QUESTION], "completion": "a"}, "both"),
        (with_tool("weather", "city"), "tools"),
    ],
)
def test_a_bad_conversation_is_named_with_its_line(run, record, message):
    with pytest.raises(TokenizerError, match=f"line 2: .*{message}"):
        run([CONVERSATIONS[0], record], chat=True)
    assert [bad.line for bad in run([], chat=True, skip_bad=True).skipped] == [2]


@pytest.mark.parametrize("overlong", [None, "truncate"])
def test_nothing_is_cut_silently(run, overlong):
    records = [*CONVERSATIONS, {"messages": [QUESTION]}]
    manifest = run(records, chat=True, max_length=80, overlong=overlong)
    rows = [expected(record["messages"]) for record in records]
    long = sum(len(ids) > 80 for ids, _ in rows)
    fitting = [(ids[:80], mask[:80]) for ids, mask in rows if overlong or len(ids) <= 80]
    kept = [row for row in fitting if any(row[1])]
    assert documents("out") == kept and manifest.nothing_to_learn == len(fitting) - len(kept) > 0
    assert manifest.dropped == (0 if overlong else long) and long > 20
    assert manifest.truncated == (sum(len(ids) > 80 and any(mask[:80]) for ids, mask in rows) if overlong else 0)
    with pytest.raises(TokenizerError, match="no document is left"):
        run([], "none", chat=True, max_length=3, overlong=overlong)


@pytest.mark.parametrize("format", ["parquet", "megatron"])
def test_packing_keeps_each_conversation_whole_and_fills_the_rows(run, format):
    manifest = run(CONVERSATIONS, chat=True, format=format, max_length=512, pack=True, shard_size=8000)
    assert Counter(documents("out")) == Counter(expected(record["messages"]) for record in CONVERSATIONS)
    lengths = [len(row.ids) for row in open_shards("out")]
    assert max(lengths) <= 512 and sum(lengths) / (512 * len(lengths)) >= 0.97
    assert (manifest.rows, manifest.tokens, manifest.documents) == (len(lengths), sum(lengths), 300)


@pytest.mark.parametrize(
    "draw",
    [
        lambda pick: pick.randint(1, 4096),
        lambda pick: pick.randint(700, 1500),
        lambda pick: min(max(int(pick.gauss(1400, 400)), 1), 4096),
        lambda pick: min(int(pick.lognormvariate(6, 1)) + 1, 4096),
    ],
)
def test_best_fit_fills_awkward_lengths(draw):
    pick = random.Random(0)
    lengths = [draw(pick) for _ in range(2000)]
    rows = packing.best_fit(lengths, 4096)
    assert sorted(index for row in rows for index in row) == list(range(2000))
    assert max(sum(lengths[index] for index in row) for row in rows) <= 4096
    assert sum(lengths) / (4096 * len(rows)) >= 0.97


def test_short_documents_are_kept_for_those_that_they_can_join():
    assert sorted(map(len, packing.best_fit([25] * 30 + [33] * 21 + [24, 26] * 5, 100))) == [3] * 7 + [4] * 10
    assert len(packing.best_fit([20] * 20 + [40] * 40 + [49] * 20, 100)) == 30


def test_packing_in_many_windows(run, monkeypatch):
    monkeypatch.setattr(packing, "_WINDOW_TOKENS", 1)
    monkeypatch.setattr(packing, "_WINDOW_ROWS", 3)
    run(CONVERSATIONS, chat=True, max_length=512, pack=True, shard_size=40_000)
    assert Counter(documents("out")) == Counter(expected(record["messages"]) for record in CONVERSATIONS)


@pytest.mark.parametrize("shard_size", [3000, 1 << 20])
def test_packed_text_has_rows_of_one_length(run, shard_size):
    texts = shards.texts(200)
    manifest = run([{"text": text} for text in texts], model="gpt2", max_length=64, pack=True, shard_size=shard_size)
    stream = [id_ for row in shards.expected(texts) for id_ in row]
    rows = list(open_shards("out"))
    assert {len(row.ids) for row in rows} == {64} and len(rows) == len(stream) // 64
    assert (manifest.left_over_tokens, manifest.documents) == (len(stream) % 64, 200)
    assert all(set(np.flatnonzero(row.ids[:-1] == 50256) + 1) <= set(row.starts) for row in rows)
    ids = np.concatenate([row.ids for row in rows]).tolist()
    assert ids == stream[: len(ids)] if shard_size > 3000 else Counter(ids) <= Counter(stream)


def test_a_shuffle_mixes_the_whole_corpus(run):
    records, gpt2 = [{"text": str(number)} for number in range(3000)], shards.tokenizer()

    def order(output, seed, **options):
        run(records, output, "gpt2", shuffle=seed, shard_size=5000, **options)
        return [int(gpt2.decode(row.ids[:-1])) for row in open_shards(output)]

    numbers = order("out", 0)
    assert sorted(numbers) == list(range(3000)) and numbers != order("other", 1)
    assert (
        abs(np.corrcoef(numbers, range(3000))[0, 1]) < 0.06 and abs(np.corrcoef(numbers[1:], numbers[:-1])[0, 1]) < 0.06
    )
    assert len({number // 300 for number in numbers[:100]}) == 10


def test_a_duplicate_is_never_on_both_sides(run):
    manifest = run(CONVERSATIONS * 2, chat=True, validation=0.2, shard_size=30_000)
    train, validation = documents("out"), documents("out", "validation")
    assert not set(train) & set(validation) and len(train) + len(validation) == 600
    assert len(validation) == manifest.validation_documents > 0
    run([], "shuffled", chat=True, validation=0.2, shuffle=3)
    assert Counter(documents("shuffled", "validation")) == Counter(validation)


def test_the_share_that_is_held_out(run):
    manifest = run([{"text": str(number)} for number in range(20_000)], model="gpt2", validation=0.2)
    assert manifest.validation_documents == pytest.approx(4000, rel=0.05)


def test_the_bytes_are_the_same_on_any_number_of_cores(run, monkeypatch):
    monkeypatch.setattr(runners, "_LEAST_FOR_PROCESSES", 0)
    options = {"chat": True, "max_length": 512, "pack": True, "shuffle": 7, "validation": 0.1, "shard_size": 20_000}
    for threads in (1, 3):
        run(CONVERSATIONS, f"out{threads}", threads=threads, **options)
    assert shards.contents(Path("out1")) == shards.contents(Path("out3"))
    assert Counter(documents("out1") + documents("out1", "validation")) == Counter(
        expected(record["messages"]) for record in CONVERSATIONS
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pack": True}, "--max-length"),
        ({"overlong": "truncate"}, "--max-length"),
        ({"max_length": 0}, "at least 1"),
        ({"max_length": 9, "overlong": "cut"}, "'drop'"),
        ({"validation": 5}, "share"),
        ({"shuffle": True}, "seed"),
        ({"template": "default"}, "--chat"),
        ({"chat": True, "suffix": []}, "no prefix, suffix"),
        ({"chat": True, "format": "nanogpt"}, "parquet or megatron"),
        ({"chat": True, "model": "gpt2"}, "no chat template"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(run, options, message):
    with pytest.raises(TokenizerError, match=message):
        run(CONVERSATIONS[:1], **options)
    assert not Path("out").exists()


def test_counting_shows_lengths_and_the_share_that_is_learnt(run, capsys):
    manifest = run(CONVERSATIONS, chat=True, max_length=128, pack=True)
    totals = count_tokens("a.jsonl", shards.tokenizer("smollm2"), chat=True, max_length=128, pack=True)
    lengths = [len(expected(record["messages"])[0]) for record in CONVERSATIONS]
    assert totals.lengths == Counter(lengths)
    assert (totals.tokens, totals.rows, totals.dropped) == (manifest.tokens, manifest.rows, manifest.dropped)
    command = ["corpus", "a.jsonl", "-t", str(zoo.folder("smollm2")), "--chat", "--count-only"]
    assert main([*command, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["percentiles"]["p90"] == np.percentile(lengths, 90, method="inverted_cdf")
    assert all(bin["documents"] == sum(bin["from"] <= n <= bin["to"] for n in lengths) for bin in figures["histogram"])
    assert main(command) == 0
    output = capsys.readouterr().out
    assert (
        f"({figures['learnt_tokens'] / sum(lengths):.1%})" in output
        and "█" in output
        and f"max {max(lengths)}" in output
    )
