"""A chat template, compiled once and rendered in the sandbox."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from jinja2 import TemplateSyntaxError, nodes
from jinja2.runtime import Context, Undefined

from anytok import limits
from anytok.chat.jinja.codegen import Program, compile_template
from anytok.chat.jinja.sandbox import ENVIRONMENT, GLOBALS, RejectedError
from anytok.chat.jinja.work import WORK, Work, spend
from anytok.chat.messages import Message, reshaped
from anytok.errors import TokenizerError, UnsupportedError
from anytok.support.memo import cached_property


class MisfitError(TokenizerError):
    """The template broke on its input, which it may take in another shape."""


class Output(NamedTuple):
    text: str
    # The pieces of the text, each with its authorship.
    parts: list[str]
    lost: list[tuple[str, str, str]]


class Template:
    def __init__(self, source: str) -> None:
        if len(source) > limits.MAX_TEMPLATE_LENGTH:
            raise UnsupportedError(f"the chat template is longer than {limits.MAX_TEMPLATE_LENGTH:,} characters")
        self._source = source
        with _compiling():
            tree = ENVIRONMENT.parse(source)
            # The variables that it reads, and the strings that it holds.
            self.variables = {node.name for node in tree.find_all(nodes.Name) if node.ctx == "load"}
            self.literals: set[str] = {node.data for node in tree.find_all(nodes.TemplateData)}
            self.literals |= {node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)}
            self._program = compile_template(tree, landmarks=False)

    @cached_property
    def _program_with_landmarks(self) -> Program:
        with _compiling():
            return compile_template(ENVIRONMENT.parse(self._source), landmarks=True)

    def render(self, variables: dict[str, Any], landmarks: bool = False) -> Output:
        program = self._program_with_landmarks if landmarks else self._program
        work = Work(variables)
        previous = WORK.set(work)
        parts: list[str] = []
        try:
            parts += chain.from_iterable(program(Context(ENVIRONMENT, GLOBALS | variables, None, {})))
            spend(sum(map(len, parts)))
            return Output("".join(parts), parts, work.lost)
        except (TokenizerError, MemoryError):
            raise
        except Exception as error:
            stray = [part for part in parts if not isinstance(part, str)]
            cause = _describe(stray[0]) if stray else _one_line(error)
            raise MisfitError(f"the chat template fails on these messages ({cause}); check their fields") from error
        finally:
            WORK.reset(previous)

    def fit(self, messages: list[Message], variables: dict[str, Any]) -> tuple[list[Message], Output]:
        """Renders `messages` in the first shape that the template takes, and returns that shape too."""
        try:
            return messages, self.render(variables | {"messages": messages})
        except MisfitError:
            for other in reshaped(messages):
                with suppress(MisfitError, RejectedError):
                    return other, self.render(variables | {"messages": other})
            raise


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
