"""Fuzzes anytok with atheris. The only allowed outcomes are a right result and a TokenizerError.

    tools/checked --fuzz tools/fuzz.py TARGET -max_total_time=600

TARGET is readers, patterns, encode or decode. The options are libFuzzer's. Seeds, the growing corpus and failing inputs
go to build/fuzz/TARGET. To run one input again, give its file in place of the options.
"""

import os
import sys
from importlib import import_module
from pathlib import Path

import atheris

import anytok.unicode  # noqa: F401

# The kernel reports its own coverage. Of the Python, only what reads strangers' input does, since that slows it.
with atheris.instrument_imports(include=["anytok"]):
    import_module("anytok.patterns")
    for reader in (*import_module("anytok.formats").READERS, "huggingface.vocab_files", "huggingface.model"):
        import_module(f"anytok.formats.{reader}")

import fuzz_targets


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in fuzz_targets.TARGETS:
        sys.exit(__doc__)
    target, options = fuzz_targets.TARGETS[sys.argv[1]], sys.argv[2:]
    # The program that names the frames of a report could not load the mutator, which needs Python.
    os.environ.pop("LD_PRELOAD", None)
    folder = Path("build/fuzz", sys.argv[1])
    if all(option.startswith("-") for option in options):
        (folder / "corpus").mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(target.seeds()):
            (folder / f"corpus/seed-{index}").write_bytes(seed)
        options.append(str(folder / "corpus"))

    def mutate(data, max_size, seed):
        return (target.mutate(data, seed) or atheris.Mutate(data, max_size))[:max_size]

    defaults = [f"-artifact_prefix={folder}/", f"-max_len={target.max_size}", "-timeout=120", "-rss_limit_mb=4096"]
    defaults += ["-len_control=0", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *defaults, *options], target.check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
