"""How a model writes its replies. `inference` works one out, and `turns` and `calls` read by it."""

from typing import Literal, NamedTuple

from anytok.chat.replies.literals import Dialect
from anytok.chat.replies.markers import Pieces


class Envelope(NamedTuple):
    """A call that is one object, as in `{"name": "tide", "arguments": {...}}`."""

    # With None, the function's name is the key of its arguments.
    name: str | None
    arguments: str
    id: str | None = None
    # The keys of objects that hold the others, such as "function".
    wrappers: tuple[str, ...] = ()
    # Keys that say nothing about the call, such as a counter.
    ignored: tuple[str, ...] = ()


class Value(NamedTuple):
    """One way to write what follows an argument's key."""

    # "string" is text as it is, "untyped" text that only the schema gives a type, and "literal" is of the dialect.
    kind: Literal["string", "untyped", "literal"]
    open: Pieces
    close: Pieces
    # The blanks that the template puts around a text.
    padding: tuple[str, str] = ("", "")


class Pairs(NamedTuple):
    """Arguments one by one, as in `<parameter=port>Cork</parameter>` and in `port="Cork", days=3`."""

    open: Pieces
    values: tuple[Value, ...]
    separator: Pieces


class Slot(NamedTuple):
    """A word that comes before the arguments, and the delimiter after it. An "id with name" is `functions.tide:0`."""

    kind: Literal["name", "id", "id with name"]
    then: Pieces


class Calls(NamedTuple):
    """`section_open open CALL close separator open CALL close section_close`. A call is `head`, then `body`."""

    head: tuple[Slot, ...]
    # With None, the arguments are an object.
    body: Envelope | Pairs | None
    dialect: Dialect
    section_open: Pieces = ()
    open: Pieces = ()
    close: Pieces = ()
    separator: Pieces = ()
    section_close: Pieces = ()


class Blocks(NamedTuple):
    """A reply that is a series of messages, each with a header that says what it is, as in OpenAI's harmony."""

    # What comes before each header but the first, what ends a header, and what ends a message.
    restart: Pieces
    header_ends: Pieces
    closers: tuple[Pieces, ...]
    reasoning: tuple[Pieces, ...]
    content: tuple[Pieces, ...]
    # What comes before a function's name in a header, if calls are known.
    recipient: str | None


class Format(NamedTuple):
    # The marks that end a reply, and the delimiters that mean nothing when it ends with them.
    ends: frozenset[str]
    endings: tuple[Pieces, ...]
    # In a prompt, the reply starts after the last of these.
    anchors: tuple[Pieces, ...]
    # When a reply may be reasoning from its first word, with nothing to open it.
    unopened: Literal["never", "without a prompt", "always"] = "never"
    reasoning_open: Pieces = ()
    reasoning_close: Pieces = ()
    # What the template writes around the content.
    wrappers: tuple[Pieces, ...] = ()
    calls: Calls | None = None
    blocks: Blocks | None = None
