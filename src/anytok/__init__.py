"""Load any LLM tokenizer from any format, and get exactly the ids of its reference."""

from anytok.errors import TokenizerError, UnsupportedError
from anytok.loading import load
from anytok.sources.short_names import names
from anytok.tokenizer import Tokenizer

__all__ = ["Tokenizer", "TokenizerError", "UnsupportedError", "compare", "load", "names"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from anytok.comparison import compare
else:

    def __getattr__(name: str) -> object:
        if name in ("corpus", "tiktoken"):
            from importlib import import_module

            return import_module(f"anytok.{name}")
        if name == "__version__":
            from importlib.metadata import version

            return version("anytok")
        if name != "compare":
            raise AttributeError(f"module 'anytok' has no attribute {name!r}")
        from anytok.comparison import compare

        return compare

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
