"""Times `anytok corpus` and `anytok count` beside their peers, each in a process of its own.

    python benchmarks/corpus.py text corpus.jsonl tokenizer.json --datatrove PYTHON --gigatoken PYTHON
    python benchmarks/corpus.py chat corpus.jsonl MODEL_FOLDER --trl PYTHON
    python benchmarks/corpus.py count corpus.jsonl MODEL_FOLDER

`text` writes shards of the corpus. Every peer's ids are compared with anytok's. They differ where a text spells a
special token, which the peers take for that token. `chat` makes conversations of the corpus's text, and packs them.
TRL's time leaves out its imports and its model, and anytok's leaves out nothing. `count` makes small files of the text.

Each PYTHON is an interpreter that has that peer: `datatrove tokenizers orjson regex`, `gigatoken`, or `trl`.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from operator import attrgetter
from pathlib import Path

import numpy as np

import anytok
from anytok.corpus import read_manifest

ANYTOK = [sys.executable, "-m", "anytok"]
LENGTH = 4096
# One task, whose tokenizer uses all cores, and no shuffling.
DATATROVE = """
import os, sys
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.tokens import DocumentTokenizer
corpus, tokenizer, output, eos = sys.argv[1:]
reader = JsonlReader(os.path.dirname(corpus), glob_pattern=os.path.basename(corpus), recursive=False)
writer = DocumentTokenizer(output, tokenizer_name_or_path=tokenizer, eos_token=eos, shuffle_documents=False)
LocalPipelineExecutor([reader, writer], logging_dir=output + "/logs").run()
"""
GIGATOKEN = """
import sys
import awkward, gigatoken, numpy
corpus, tokenizer, output, _ = sys.argv[1:]
rows = gigatoken.Tokenizer(tokenizer).encode_files(gigatoken.JsonlFileSource([corpus]))
numpy.save(output + "/ids.npy", awkward.flatten(rows).to_numpy())
"""
# What SFTTrainer does to a dataset before it trains, in a process for each core.
TRL = """
import json, os, sys, time
import datasets, pyarrow.compute as pc
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
from trl import SFTConfig, SFTTrainer
source, folder, output, length = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(folder)
sizes = dict(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1)
model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes))
config = SFTConfig(
    output, packing=True, max_length=int(length), assistant_only_loss=True, dataset_num_proc=os.cpu_count(),
    use_cpu=True, bf16=False, report_to="none",
)
start, used = time.perf_counter(), sum(os.times()[:4])
dataset = datasets.Dataset.from_json(source, cache_dir=output)
packed = SFTTrainer(model, config, train_dataset=dataset, processing_class=tokenizer).train_dataset
figures = [time.perf_counter() - start, sum(os.times()[:4]) - used]
labels = pc.list_flatten(packed.data["labels"])
figures += len(labels), pc.sum(pc.not_equal(labels, -100)).as_py(), len(packed)
json.dump(figures, open(output + "/figures.json", "w"))
"""
LOOP = """
import os, sys, anytok
tokenizer, total = anytok.load(sys.argv[2]), 0
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        with open(os.path.join(folder, name), encoding="utf-8", newline="") as file:
            total += tokenizer.count(file.read())
print(total)
"""
# A child's peak starts from its parent's, so a fresh, small process starts each program.
MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status)
"""


def measure(command, output):
    """Seconds on the clock, seconds of processor time and the peak of memory in bytes."""
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    os.sync()
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, *map(float, done.stdout.split())


def same_ids(shards, theirs, dropped):
    """Whether `theirs` is the ids of `shards`, with each document's EOS `dropped` or not."""
    dtype = read_manifest(shards).options.dtype
    at = 0
    for path in sorted(shards.glob("*.ds")):
        ours = np.fromfile(path, dtype)
        if dropped:
            ours = np.delete(ours, np.fromfile(f"{path}.index", np.int64) - 1)
        if not np.array_equal(ours, theirs[at : at + len(ours)]):
            return False
        at += len(ours)
    return at == len(theirs)


def repeated(path, times, scratch):
    with open(scratch / "repeated.jsonl", "wb") as copies:
        for _ in range(times):
            with open(path, "rb") as file:
                shutil.copyfileobj(file, copies)
    return copies.name


def passages(corpus, pick, sizes):
    """Endless slices of the corpus's text, one after another, with about each of `sizes` characters in turn."""
    with open(corpus, encoding="utf-8") as lines:
        text = "\n".join(json.loads(line)["text"] for line in lines)
    at = 0
    for size in cycle(sizes):
        length = 1 + int(size * pick.lognormvariate(-0.3, 0.8))
        at = at if at + length <= len(text) else 0
        yield text[at : (at := at + length)].strip() or "?"


def time_text(args, scratch):
    tokenizer = anytok.load(args.tokenizer)
    eos = args.eos or tokenizer.id_to_token(tokenizer.roles.eos)

    def ours(corpus):
        options = ["-t", args.tokenizer, "-o", scratch / "anytok", "--format", "datatrove", "--suffix", eos]
        return [*ANYTOK, "corpus", corpus, *options]

    commands = {"anytok": ours(args.corpus)}
    for name, code in (("gigatoken", GIGATOKEN), ("datatrove", DATATROVE)):
        if python := getattr(args, name):
            commands[name] = [python, "-c", code, args.corpus, args.tokenizer, scratch / name, eos]
    results = {name: [] for name in commands}
    for round_ in range(args.rounds):
        for name, command in commands.items():
            if name != "datatrove" or round_ == 0:
                results[name].append(measure(command, scratch / name))

    size = os.path.getsize(args.corpus)
    print(f"{size / 1e6:,.0f} MB on {os.cpu_count()} cores")
    print(f"{'':10} {'seconds':>8} {'MB/s':>6} {'CPU s':>7} {'peak MB':>8} {'time / anytok':>14}  same ids")
    for name, runs in results.items():
        seconds, processor, peak = min(runs)
        same = ""
        if name == "gigatoken":
            same = same_ids(scratch / "anytok", np.load(scratch / name / "ids.npy", mmap_mode="r"), True)
        elif name == "datatrove":
            theirs = np.memmap(next((scratch / name).glob("*.ds")), read_manifest(scratch / "anytok").options.dtype)
            same = same_ids(scratch / "anytok", theirs, False)
        ratio = seconds / min(results["anytok"])[0]
        figures = f"{seconds:8.2f} {size / seconds / 1e6:6.0f} {processor:7.1f} {peak / 1e6:8.0f} {ratio:14.2f}"
        print(f"{name:10} {figures}  {same}", flush=True)
    peak = measure(ours(repeated(args.corpus, 3, scratch)), scratch / "anytok")[2]
    print(f"anytok's peak on three times the input: {peak / 1e6:.0f} MB")


def time_chat(args, scratch):
    pick, source = random.Random(0), scratch / "chats.jsonl"
    texts = passages(args.corpus, pick, [200, 700])
    with open(source, "w", encoding="utf-8") as file:
        for _ in range(args.conversations):
            messages = [{"role": role, "content": next(texts)} for role in ["user", "assistant"] * pick.randint(1, 3)]
            print(json.dumps({"messages": messages}), file=file)

    def ours(path, *more):
        options = ["-t", args.tokenizer, "-o", scratch / "anytok", "--chat", "--pack", "--max-length", str(LENGTH)]
        return measure([*ANYTOK, "corpus", path, *options, *more], scratch / "anytok")

    def show(name, seconds, processor, peak, *counts):
        tokens, learnt, rows = counts or attrgetter("tokens", "learnt_tokens", "rows")(
            read_manifest(scratch / "anytok")
        )
        figures = f"{seconds:8.2f} {processor:7.1f} {peak / 1e6:8.0f} {tokens:12,} {learnt:12,}"
        print(f"{name:24} {figures} {tokens / rows / LENGTH:7.2%}", flush=True)

    print(f"{args.conversations:,} conversations, {source.stat().st_size / 1e6:,.0f} MB, on {os.cpu_count()} cores")
    print(f"{'':24} {'seconds':>8} {'CPU s':>7} {'peak MB':>8} {'tokens':>12} {'learnt':>12} {'full':>7}")
    best = min(ours(source) for _ in range(args.rounds))
    show("anytok", *best)
    if args.trl:
        peak = measure([args.trl, "-c", TRL, source, args.tokenizer, scratch / "trl", str(LENGTH)], scratch / "trl")[2]
        seconds, processor, *counts = json.loads((scratch / "trl/figures.json").read_text())
        show("TRL", seconds, processor, peak, *counts)
        print(
            f"TRL takes {seconds / best[0]:.1f} times as long, and {processor / best[1]:.1f} times the processor time"
        )
    larger = repeated(source, 10, scratch)
    show("anytok, ten times", *ours(larger))
    show("the same with --shuffle", *ours(larger, "--shuffle", "7"))


def time_count(args, scratch):
    texts = passages(args.corpus, random.Random(0), [args.file_size])
    for number in range(args.files):
        (scratch / f"tree/{number // 100}").mkdir(parents=True, exist_ok=True)
        (scratch / f"tree/{number // 100}/{number}.txt").write_text(next(texts), encoding="utf-8")
    commands = {
        "a loop over count": [sys.executable, "-c", LOOP, scratch / "tree", args.tokenizer],
        "anytok count FOLDER": [*ANYTOK, "count", "-t", args.tokenizer, scratch / "tree"],
        "anytok count FILE...": [*ANYTOK, "count", "-t", args.tokenizer, *(scratch / "tree").glob("*/*")],
    }
    rounds = [[measure(command, scratch / "none") for command in commands.values()] for _ in range(args.rounds)]
    print(f"{args.files:,} files of about {args.file_size:,} bytes\n{'':24} {'seconds':>8} {'CPU s':>7}")
    for name, runs in zip(commands, zip(*rounds, strict=True), strict=True):
        print(f"{name:24} {min(runs)[0]:8.3f} {min(run[1] for run in runs):7.3f}")


def main():
    jobs = {"text": time_text, "chat": time_chat, "count": time_count}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("corpus", type=os.path.abspath, help="a JSON Lines file with the field text")
    parser.add_argument("tokenizer", help="for text, a tokenizer.json that puts no tokens around a text")
    parser.add_argument("--datatrove", metavar="PYTHON", help="time datatrove too, once")
    parser.add_argument("--gigatoken", metavar="PYTHON", help="time gigatoken too")
    parser.add_argument("--trl", metavar="PYTHON", help="time TRL too, once")
    parser.add_argument("--eos", help="the token that ends a document (default: the tokenizer's EOS)")
    parser.add_argument("--conversations", type=int, default=50_000, help="(default: %(default)s)")
    parser.add_argument("--files", type=int, default=5000, help="(default: %(default)s)")
    parser.add_argument("--file-size", type=int, default=2000, help="(default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="the best of these counts (default: %(default)s)")
    parser.add_argument("--scratch", help="where to write (default: the temporary folder)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
        jobs[args.job](args, Path(folder))


if __name__ == "__main__":
    main()
