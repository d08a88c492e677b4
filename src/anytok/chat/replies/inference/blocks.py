"""Works out the headers of a reply that is a series of messages."""

import re

from anytok.chat.replies.formats import Blocks
from anytok.chat.replies.inference.probes import CONTENT, FIRST, KEY, REASONING, SECOND, WORDS, gap, lead
from anytok.chat.replies.markers import MARKS, Pieces, find, pieces

# A call's header runs to the last token before the arguments, or else to the end of its line.
_CALL_HEADER = re.compile(rf"[^<{{]*[{MARKS}]|.*\n")


def infer_blocks(header: Pieces, texts: list[str]) -> Blocks | None:
    """`texts` are replies from the end of `header` on, of which the first is content alone."""
    gaps = [gap(text, word) for text in texts for word in (REASONING, CONTENT) if WORDS.search(text.partition(word)[2])]
    restart = header if any(find(each, header) >= 0 for each in gaps) else ()
    # Where a function's name follows the header at once, less of the header may come again.
    if not restart and any(text.lstrip().startswith(FIRST) for text in texts):
        restart = next((each for each in gaps if each and header[-len(each) :] == each), ())
    if not restart or not lead(texts[0]):
        return None
    blocks = [block for text in texts for block in _split(text, restart)]
    headers: dict[str, list[Pieces]] = {REASONING: [], CONTENT: []}
    header_ends: list[str] = []
    recipient = None
    for block in blocks:
        word = WORDS.search(block)
        before = block[: word.start()] if word else ""
        if word and word[0] in headers and pieces(before) not in headers[REASONING] + headers[CONTENT]:
            headers[word[0]].append(pieces(before))
            header_ends += before.rstrip(" ")[-1:]
        elif word and word[0] == FIRST and not any(FIRST in each and SECOND in each for each in blocks):
            recipient = before.lstrip()
            header_ends += _call_header(block)[-1:]
    closers = [each[:at] for each in gaps if (at := find(each, restart)) > 0]
    reasoning, content = tuple(headers[REASONING]), tuple(headers[CONTENT])
    return Blocks(restart, tuple(sorted({*header_ends})), tuple(sorted({*closers})), reasoning, content, recipient)


def calls_in(text: str, blocks: Blocks) -> str:
    """The first block of calls, less any header that names the function."""
    block = next((each for each in _split(text, blocks.restart) if KEY in each), "")
    return block if blocks.recipient is None else block.removeprefix(_call_header(block))


def _split(text: str, restart: Pieces) -> list[str]:
    return re.split(r"\s*".join(map(re.escape, restart)), text)


def _call_header(block: str) -> str:
    found = _CALL_HEADER.match(block.partition(KEY)[0])
    return found[0] if found else ""
