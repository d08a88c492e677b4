"""A chat template, compiled once and rendered in the sandbox."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from jinja2 import TemplateSyntaxError, nodes
from jinja2.runtime import Context, Undefined

from anytok import limits
from anytok.chat.jinja.authorship import outline_of, own_of
from anytok.chat.jinja.codegen import SINK, Sink, compile_template
from anytok.chat.jinja.sandbox import ENVIRONMENT, GLOBALS
from anytok.chat.jinja.work import WORK, Work, spend
from anytok.errors import TokenizerError, UnsupportedError
from anytok.support.memo import cached_property


class MisfitError(TokenizerError):
    """The template broke on its input, which it may take in another shape."""


class Output(Sink):
    """One rendering. Its `parts` keep their authorship, of which `outline` is a short form, and `own` the whole."""

    text: str
    outline: list[str]
    work: Work

    @cached_property
    def own(self) -> str:
        return self.own_between(0, len(self.parts))

    def own_between(self, first: int, last: int) -> str:
        return "".join(map(own_of, self.parts[first:last]))

    def own_from(self, first: int) -> str:
        """The outline of a few parts: enough for a control token, and the blanks before it."""
        return "".join(self.outline[first : first + 8])

    def finish(self) -> None:
        self.text, self.outline = "".join(self.parts), outline_of(self.parts)


class Template:
    # What it trims from the end of a message, if it trims that. None is all white space.
    trimmed: str | None = None

    def __init__(self, source: str) -> None:
        if len(source) > limits.MAX_TEMPLATE_LENGTH:
            raise UnsupportedError(f"the chat template is longer than {limits.MAX_TEMPLATE_LENGTH:,} characters")
        with _compiling():
            tree = ENVIRONMENT.parse(source)
            self.variables = {node.name for node in tree.find_all(nodes.Name) if node.ctx == "load"}
            # The strings that it holds, those by which it may look up a field, and those that it seeks in a text.
            self.literals: set[str] = {node.data for node in tree.find_all(nodes.TemplateData)}
            self.literals |= {node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)}
            self.names = self.literals | {node.attr for node in tree.find_all(nodes.Getattr)}
            self.sought = sorted(set(_sought(tree)))
            self._program = compile_template(tree)

    def render(self, variables: dict[str, Any]) -> Output:
        output = Output()
        output.work = Work(variables)
        previous = WORK.set(output.work)
        try:
            self._write(variables, output)
            spend(sum(map(len, output.parts)))
            output.finish()
            return output
        except (TokenizerError, MemoryError):
            raise
        except Exception as error:
            stray = [part for part in output.parts if not isinstance(part, str)]
            cause = _describe(stray[0]) if stray else _one_line(error)
            raise MisfitError(f"the chat template fails on these messages ({cause}); check their fields") from error
        finally:
            WORK.reset(previous)

    def _write(self, variables: dict[str, Any], sink: Sink) -> None:
        next(self._program(Context(ENVIRONMENT, {**GLOBALS, **variables, SINK: sink}, None, {})), None)


def _sought(tree: nodes.Template) -> Iterator[str]:
    """The constants on the left of `in`, other than the names of fields."""
    for node in tree.find_all(nodes.Compare):
        word = node.expr.value if isinstance(node.expr, nodes.Const) else None
        if isinstance(word, str) and not word.isidentifier() and node.ops[0].op in ("in", "notin"):
            yield word


@contextmanager
def _compiling() -> Iterator[None]:
    try:
        yield
    except TemplateSyntaxError as error:
        raise _uncompilable(f"line {error.lineno}: {_one_line(error.message)}") from None
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        # Python's parser reports too deep a nesting as a MemoryError.
        raise _uncompilable(_one_line(error) or "it nests too deeply") from None


def _uncompilable(cause: str) -> TokenizerError:
    return TokenizerError(f"the chat template can't be compiled ({cause}); correct it, or pass another as template=")


def _describe(stray: Any) -> str:
    if isinstance(stray, Undefined):
        return _one_line(stray._undefined_message)
    return f"it needs a string where there is a {type(stray).__name__}"


def _one_line(message: object) -> str:
    """A template can put what it likes in an error, terminal codes included."""
    return repr(str(message)[:300])[1:-1]


compiled = lru_cache(maxsize=64)(Template)
