"""`anytok names`: the short names, and what each stands for."""

import argparse

from anytok.cli import options
from anytok.sources.short_names import names


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.json:
        options.print_json(names())
        return
    width = max(map(len, names()))
    for name, target in names().items():
        print(f"{name:{width}}  {target if '/' in target else f'tiktoken {target}'}")
