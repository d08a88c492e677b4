"""Load any LLM tokenizer from any format, and get exactly the ids of its reference."""

from anytok import adapters
from anytok.errors import TokenizerError, UnsupportedError
from anytok.loading import load
from anytok.sources.short_names import names
from anytok.support.imports import imported
from anytok.tokenizer import Tokenizer

__all__ = [
    "Tokenizer",
    "TokenizerError",
    "UnsupportedError",
    "compare",
    "extend",
    "load",
    "names",
    "prune",
    "token_map",
    "train",
]

Tokenizer.to_tiktoken = adapters.to_tiktoken
Tokenizer.to_transformers = adapters.to_transformers

# These are imported on first use: public modules, and the module of each public function.
_MODULES = ("comparison", "corpus", "export", "tiktoken")
_FUNCTIONS = {"compare": "comparison"} | dict.fromkeys(("extend", "prune", "token_map", "train"), "training")

TYPE_CHECKING = False
if TYPE_CHECKING:
    from anytok.comparison import compare
    from anytok.training import extend, prune, token_map, train
else:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return imported(f"anytok.{name}")
        if name in _FUNCTIONS:
            return getattr(imported(f"anytok.{_FUNCTIONS[name]}"), name)
        if name == "__version__":
            return imported("importlib.metadata").version("anytok")
        raise AttributeError(f"module 'anytok' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
