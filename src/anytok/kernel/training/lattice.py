"""Every way to spell the segments with a set of pieces, and how often each piece is expected in them.

The pieces that start at a place are the longest one there and those of its prefixes that are pieces. So the lattice
is one number for each character and one for each piece, and after it is made no text is read again.
"""

import cython
from cython import Py_ssize_t, double, longlong, p_double, p_longlong, p_uchar, p_uint, p_ulonglong, pointer, uint
from cython.cimports.anytok.kernel.base.cpu import prefetch
from cython.cimports.libc.string import memset

if not cython.compiled:
    from typing import Any

    from anytok.kernel.base.memory import Buffer, address_of
    from anytok.kernel.base.trie import build_trie, longest_prefix
    from anytok.kernel.base.utf8 import char_width, count_chars
    from anytok.kernel.training.segments import MOST_SEGMENT_CHARS, Segment, Segments

NO_PIECE = cython.declare(cython.const[uint], 0xFFFFFFFF)
# Probabilities are multiplied, not added as logarithms, and are scaled up when they fall below this.
FAINT = cython.declare(cython.const[double], 1e-100)
# A place that a smaller share of a word's spellings pass through is taken as never passed.
NEGLIGIBLE_SHARE = cython.declare(cython.const[double], 1e-3)

if cython.compiled:
    LatticePiece = cython.struct(probability=double, prefix=uint, chars=uint)
    LatticeEdge = cython.struct(probability=double, piece=uint, end=uint)
    LatticeNode = cython.struct(rest=double, total=double, share=double, end_of_edges=Py_ssize_t)
else:

    class LatticePiece:
        probability: double
        prefix: uint  # the longest other piece that this one starts with, or NO_PIECE
        chars: uint

    class LatticeEdge:
        probability: double
        piece: uint
        end: uint

    class LatticeNode:
        """The place before a character."""

        rest: double  # the probability of all that follows, in the scale of the nodes that are being worked on
        total: double  # the same in the scale of its own edges
        share: double  # of the word's spellings, those that pass here
        end_of_edges: Py_ssize_t  # they start where those of the next node end


@cython.final
@cython.cclass
class Lattice:
    """Make it, `match` each block of the segments, and `locate`. Each character of the segments must be a piece."""

    segments: Segments
    trie: bytes
    piece_store: Buffer
    pieces: pointer[LatticePiece]
    length: Py_ssize_t
    most_chars: Py_ssize_t
    longest_store: Buffer
    longest: p_uint  # by character of the segments
    place_store: Buffer
    places: p_uint  # by piece: a character at which it starts, or NO_PIECE

    def __init__(self, segments: Segments, pieces: list[bytes]) -> None:
        self.segments, self.trie, self.length = segments, build_trie(pieces), len(pieces)
        self.piece_store, self.longest_store, self.place_store = Buffer(), Buffer(), Buffer()
        self.piece_store.reserve(self.length * cython.sizeof(LatticePiece))
        self.longest_store.reserve(4 * segments.chars)
        self.place_store.reserve(4 * self.length)
        self.pieces = cython.cast(pointer[LatticePiece], self.piece_store.data)
        self.longest = cython.cast(p_uint, self.longest_store.data)
        self.places = cython.cast(p_uint, self.place_store.data)
        trie: p_ulonglong = cython.cast(p_ulonglong, address_of(self.trie))
        index: Py_ssize_t
        for index in range(self.length):
            piece: bytes = pieces[index]
            text: p_uchar = cython.cast(p_uchar, piece)
            longest_prefix(trie, trie[0], text, len(piece) - 1, cython.address(self.pieces[index].prefix))
            self.pieces[index].chars = count_chars(text, len(piece))
            self.most_chars = max(self.most_chars, self.pieces[index].chars)
            self.places[index] = NO_PIECE

    def match(self, block: Py_ssize_t) -> None:
        """Find the longest piece at each character of a block."""
        trie: p_ulonglong = cython.cast(p_ulonglong, address_of(self.trie))
        text: p_uchar = self.segments.text.data
        first: Py_ssize_t = self.segments.blocks[block]
        end: Py_ssize_t = self.segments.blocks[block + 1]
        index: Py_ssize_t
        char: Py_ssize_t
        with cython.nogil:
            for index in range(first, end):
                segment: pointer[Segment] = self.segments.segments() + index
                at: Py_ssize_t = segment[0].first_byte
                for char in range(segment[0].first_char, segment[1].first_char):
                    longest_prefix(trie, trie[0], text + at, segment[1].first_byte - 1 - at, self.longest + char)
                    at += char_width(text[at])

    def locate(self) -> None:
        """Find a place for each piece that occurs."""
        self.trie = b""
        index: Py_ssize_t
        for index in range(self.segments.chars):
            self.places[self.longest[index]] = index
        for index in range(self.length):
            prefix: uint = self.pieces[index].prefix
            while prefix != NO_PIECE and self.places[prefix] == NO_PIECE and self.places[index] != NO_PIECE:
                self.places[prefix] = self.places[index]
                prefix = self.pieces[prefix].prefix

    def set_probabilities(self, probabilities: "Any") -> None:
        """`probabilities` is a contiguous array of float64, by piece."""
        values: p_double = cython.cast(p_double, address_of(probabilities))
        index: Py_ssize_t
        for index in range(self.length):
            self.pieces[index].probability = values[index]

    def keep(self, wanted: "Any") -> None:
        """Drop the pieces that a contiguous array of bool does not mark, and number the others anew."""
        marks: p_uchar = cython.cast(p_uchar, address_of(wanted))
        table = bytearray(4 * self.length)
        heirs: p_uint = cython.cast(p_uint, address_of(table))  # a piece's new number, or that of its longest prefix
        kept: Py_ssize_t = 0
        index: Py_ssize_t
        for index in range(self.length):
            heirs[index] = kept
            kept += marks[index]
        for index in range(self.length):
            piece: uint = index
            while piece != NO_PIECE and not marks[piece]:
                piece = self.pieces[piece].prefix
            heirs[index] = NO_PIECE if piece == NO_PIECE else heirs[piece]
        for index in range(self.length):
            if marks[index]:
                piece = heirs[index]
                self.pieces[piece], self.places[piece] = self.pieces[index], self.places[index]
                if self.pieces[piece].prefix != NO_PIECE:
                    self.pieces[piece].prefix = heirs[self.pieces[piece].prefix]
        self.length = kept
        for index in range(self.segments.chars):
            self.longest[index] = heirs[self.longest[index]]

    def respell(self, probabilities: "Any", lengths: "Any") -> None:
        """Fill two arrays of float64 with the probability and the length of each piece's best spelling by others.

        They may be for the first pieces only. Both are 0 for a single character, and for a piece that does not occur.
        """
        best_probabilities: p_double = cython.cast(p_double, address_of(probabilities))
        best_lengths: p_double = cython.cast(p_double, address_of(lengths))
        scratch = bytearray(16 * (self.most_chars + 1))
        best: p_double = cython.cast(p_double, address_of(scratch))  # from each character to the end
        steps: p_double = best + self.most_chars + 1
        index: Py_ssize_t
        at: Py_ssize_t
        for index in range(len(lengths)):
            if index + 8 < self.length and self.places[index + 8] != NO_PIECE:
                prefetch(self.longest + self.places[index + 8])
            chars: Py_ssize_t = self.pieces[index].chars
            best[0] = steps[0] = 0
            if chars > 1 and self.places[index] != NO_PIECE:
                best[chars], steps[chars] = 1, 0
                for at in range(chars - 1, -1, -1):
                    best[at] = -1
                    piece: uint = self.longest[self.places[index] + at] if at else self.pieces[index].prefix
                    while piece != NO_PIECE:
                        end: Py_ssize_t = at + self.pieces[piece].chars
                        if end <= chars and self.pieces[piece].probability * best[end] > best[at]:
                            best[at], steps[at] = self.pieces[piece].probability * best[end], steps[end] + 1
                        piece = self.pieces[piece].prefix
            best_probabilities[index], best_lengths[index] = best[0], steps[0]


@cython.final
@cython.cclass
class Expectation:
    """One thread's sums of how often each piece is expected, by the forward-backward algorithm.

    `sums` is an array of int64 that counts `scale` for each use. Whole numbers add up alike in any order.
    """

    lattice: Lattice
    scale: double
    sums = cython.declare(Buffer, visibility="readonly")
    nodes: Buffer
    edges: Buffer

    def __init__(self, lattice: Lattice, scale: double) -> None:
        self.lattice, self.scale = lattice, scale
        self.sums, self.nodes, self.edges = Buffer(), Buffer(), Buffer()
        self.sums.size = 8 * lattice.length
        self.sums.reserve(self.sums.size)
        memset(self.sums.data, 0, self.sums.size)
        self.nodes.reserve((MOST_SEGMENT_CHARS + 1) * cython.sizeof(LatticeNode))

    def __call__(self, block: Py_ssize_t) -> None:
        first: Py_ssize_t = self.lattice.segments.blocks[block]
        end: Py_ssize_t = self.lattice.segments.blocks[block + 1]
        index: Py_ssize_t
        with cython.nogil:
            for index in range(first, end):
                segment: pointer[Segment] = self.lattice.segments.segments() + index
                chars: Py_ssize_t = segment[1].first_char - segment[0].first_char
                self.look_backward(self.lattice.longest + segment[0].first_char, chars)
                self.share_forward(chars, segment[0].count * self.scale)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def look_backward(self, longest: p_uint, chars: Py_ssize_t) -> cython.int:
        """List each node's edges, with the probability of all the spellings of the rest that start with each."""
        pieces: pointer[LatticePiece] = self.lattice.pieces
        nodes: pointer[LatticeNode] = cython.cast(pointer[LatticeNode], self.nodes.data)
        reach: Py_ssize_t = self.lattice.most_chars
        nodes[chars].rest, nodes[chars].end_of_edges = 1, 0
        count: Py_ssize_t = 0
        at: Py_ssize_t
        near: Py_ssize_t
        for at in range(chars - 1, -1, -1):
            self.edges.reserve((count + reach) * cython.sizeof(LatticeEdge))
            edges: pointer[LatticeEdge] = cython.cast(pointer[LatticeEdge], self.edges.data)
            total: double = 0
            piece: uint = longest[at]
            while piece != NO_PIECE:
                end: Py_ssize_t = at + pieces[piece].chars
                probability: double = pieces[piece].probability * nodes[end].rest
                edges[count].probability, edges[count].piece, edges[count].end = probability, piece, end
                total += probability
                count += 1
                piece = pieces[piece].prefix
            nodes[at].rest = nodes[at].total = total
            nodes[at].share, nodes[at].end_of_edges = 0, count
            if cython.unlikely(total < FAINT):
                for near in range(at, min(at + reach, chars + 1)):
                    nodes[near].rest = min(nodes[near].rest, 1 / FAINT) / FAINT
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def share_forward(self, chars: Py_ssize_t, weight: double) -> cython.void:
        nodes: pointer[LatticeNode] = cython.cast(pointer[LatticeNode], self.nodes.data)
        edges: pointer[LatticeEdge] = cython.cast(pointer[LatticeEdge], self.edges.data)
        sums: p_longlong = cython.cast(p_longlong, self.sums.data)
        nodes[0].share = 1
        at: Py_ssize_t
        index: Py_ssize_t
        for at in range(chars):
            if nodes[at].share > NEGLIGIBLE_SHARE:
                factor: double = nodes[at].share / nodes[at].total
                for index in range(nodes[at + 1].end_of_edges, nodes[at].end_of_edges):
                    share: double = factor * edges[index].probability
                    nodes[edges[index].end].share += share
                    sums[edges[index].piece] += cython.cast(longlong, share * weight)
