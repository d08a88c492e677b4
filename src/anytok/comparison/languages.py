"""The same four sentences in several languages. A language model wrote them, and no native speaker has checked them."""

import json
from functools import cache
from importlib.resources import files

BASELINE = "English"


@cache
def parallel_texts() -> dict[str, str]:
    texts: dict[str, str] = json.loads(files("anytok.comparison").joinpath("languages.json").read_bytes())
    return texts
