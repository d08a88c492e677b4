"""llama2.c's tokenizer.bin: the longest token's length, then each token's score, length and bytes."""

import struct

from anytok.errors import UnsupportedError
from anytok.formats.json_text import Buffer
from anytok.formats.pieces import BYTE_PIECES, ranks_by_score, template
from anytok.spec import BPE, AddedToken, Spec
from anytok.spec.checks import check_scores, check_size, checked_ids, damaged, decoded
from anytok.spec.steps import ByteFallback, DummyPrefix, Fuse, Prepend

_ENTRY = struct.Struct("<fI")
_HEADER_BYTES = 4
# run.c fixes these ids, and the 256 bytes follow them.
_UNK, _BOS, _EOS, _FIRST_BYTE = range(4)
_LOWEST_MERGING_SCORE = -1e10


def matches(data: Buffer) -> bool:
    """There is no magic number, but the second token is always the one that begins a text."""
    second = _HEADER_BYTES + _ENTRY.size + int.from_bytes(data[8:12], "little")
    return second < 256 and data[second + 4 : second + 13] == b"\5\0\0\0\n<s>\n"


def read(data: Buffer) -> Spec:
    tokens, scores = _entries(data)
    ids = checked_ids(tokens)
    check_scores(scores)
    if len(tokens) < _FIRST_BYTE + 256 or " " not in ids:
        raise damaged("it lacks the space or some of the 256 bytes")
    if tokens[_FIRST_BYTE : _FIRST_BYTE + 256] != BYTE_PIECES:
        raise UnsupportedError("ids 3 to 258 are not <0x00> to <0xFF>; export the file again with llama2.c")

    # The file pads these with newlines so that no merge forms them.
    surfaces = {_BOS: "", _EOS: tokens[_EOS]}
    for id in surfaces:
        padded, tokens[id] = tokens[id], tokens[id].strip("\n")
        if tokens[id] in ids or any(padded[:cut] in ids and padded[cut:] in ids for cut in range(len(padded))):
            raise UnsupportedError(f"ordinary text can spell the control token {padded!r}; use the .model file")
    unreachable = [id for id, score in enumerate(scores) if score <= _LOWEST_MERGING_SCORE and len(tokens[id]) > 1]

    single, pair = template([_BOS], [])
    return Spec(
        BPE([*tokens], ranks=ranks_by_score(scores), byte_fallback=True, reserved=(_BOS, _EOS, *unreachable)),
        added_tokens=tuple(AddedToken(id, tokens[id], special=True) for id in (_UNK, _BOS, _EOS)),
        normalizers=(Prepend(" "),),
        single=single,
        pair=pair,
        decoders=(DummyPrefix(" ", after=(_BOS,)), ByteFallback(), Fuse()),
        surfaces=surfaces,
        parse_special=False,
        roles={"unk": _UNK, "bos": _BOS, "eos": _EOS},
    )


def _entries(data: Buffer) -> tuple[list[str], list[float]]:
    """The file has no count, so it is read to its end."""
    longest = int.from_bytes(data[:_HEADER_BYTES], "little")
    tokens: list[bytes] = []
    scores = []
    position, end = _HEADER_BYTES, len(data)
    while position + _ENTRY.size <= end:
        score, length = _ENTRY.unpack_from(data, position)
        if not 0 < length <= longest:
            raise damaged(f"token {len(tokens)} has {length} bytes, but the header allows 1 to {longest}")
        position += _ENTRY.size + length
        tokens.append(data[position - length : position])
        scores.append(score)
        check_size(len(tokens))
    if position != end:
        raise damaged("it ends inside a token")
    return decoded(tokens), scores
