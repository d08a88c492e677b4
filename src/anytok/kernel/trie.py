"""A double-array trie over UTF-8.

A node is one word: its value + 1 in the high half, then 24 bits of base and the byte that leads to it. Its child by
a byte stands at base + byte. No two nodes share a base, so that byte proves whose child it is. The root comes first.
"""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong

from anytok.errors import UnsupportedError

if not cython.compiled:
    from anytok.kernel.memory import Buffer

VACANT_NODE = cython.declare(cython.const[ulonglong], 0xFF)  # led to by a byte that UTF-8 never has
MOST_NODES = cython.declare(cython.const[Py_ssize_t], 1 << 24)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def descend(trie: p_ulonglong, node: p_ulonglong, byte: uint) -> cython.bint:
    """Move `node[0]` to its child by `byte`, and say whether there is one."""
    node[0] = trie[(cython.cast(uint, node[0]) >> 8) + byte]
    return (node[0] & 0xFF) == byte


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def longest_prefix(trie: p_ulonglong, node: ulonglong, text: p_uchar, size: Py_ssize_t, value: p_uint) -> Py_ssize_t:
    """The length of the longest key below `node` that `text` starts with, or 0. Its value goes to `value[0]`."""
    longest: Py_ssize_t = 0
    found: uint = 0
    at: Py_ssize_t = 0
    while at < size and descend(trie, cython.address(node), text[at]):
        at += 1
        longest = at if node >> 32 else longest
        found = cython.cast(uint, node >> 32) if node >> 32 else found
    value[0] = found - 1
    return longest


@cython.final
@cython.cclass
class TrieBuilder:
    nodes: Buffer
    base_taken: Buffer
    length: Py_ssize_t
    # Where searches for a base start. Only children fill the holes that larger families leave behind.
    next_hole: Py_ssize_t
    next_room: Py_ssize_t

    def __init__(self) -> None:
        self.nodes, self.base_taken = Buffer(), Buffer()
        self.extend(512)
        self.next_hole = self.next_room = 256

    @cython.cfunc
    def extend(self, length: Py_ssize_t) -> cython.int:
        if length > MOST_NODES:
            raise UnsupportedError(f"the vocabulary needs a trie of more than {MOST_NODES} nodes; use a smaller one")
        self.nodes.reserve(8 * length)
        self.base_taken.reserve(length)
        while self.length < length:
            cython.cast(p_ulonglong, self.nodes.data)[self.length] = VACANT_NODE
            self.base_taken.data[self.length] = False
            self.length += 1
        return 0

    @cython.cfunc
    def place(self, labels: p_uchar, count: Py_ssize_t) -> Py_ssize_t:
        """Claim nodes for children by `labels`, which ascend, and return their base."""
        start: Py_ssize_t = self.next_hole if count == 1 else max(self.next_room, self.next_hole)
        base: Py_ssize_t = start - labels[0] - 1
        child: Py_ssize_t = 0
        nodes: p_ulonglong = cython.NULL
        while child < count:
            base += 1
            if base + 256 > self.length:
                self.extend(base + 512)
            nodes = cython.cast(p_ulonglong, self.nodes.data)
            child = 0
            while child < count and nodes[base + labels[child]] == VACANT_NODE and not self.base_taken.data[base]:
                child += 1
        self.base_taken.data[base] = True
        for child in range(count):
            nodes[base + labels[child]] = labels[child]
        if count == 1:
            self.next_hole = max(start, base + labels[0] - 16)
        else:
            self.next_room = max(start, base + labels[0] - 64)
        return base


def build_trie(values: dict[bytes, int]) -> bytes:
    """The trie of `values`, whose keys are UTF-8 and not empty."""
    keys: list[bytes] = sorted(values)
    builder: TrieBuilder = TrieBuilder()
    labels = cython.declare("unsigned char[256]")
    firsts = cython.declare("Py_ssize_t[257]")
    # Each subtree that is still to place: its root, its range of keys and its depth.
    stack: Buffer = Buffer()
    pending = cython.cast(cython.pointer[Py_ssize_t], stack.data)
    pending[0], pending[1], pending[2], pending[3] = 0, 0, len(keys), 0
    top: Py_ssize_t = 4
    node: Py_ssize_t
    first: Py_ssize_t
    end: Py_ssize_t
    depth: Py_ssize_t
    index: Py_ssize_t
    while top:
        top -= 4
        node, first, end, depth = pending[top], pending[top + 1], pending[top + 2], pending[top + 3]
        fields: ulonglong = 0
        if first < end and len(keys[first]) == depth:
            fields = (cython.cast(ulonglong, values[keys[first]]) + 1) << 32
            first += 1
        count: Py_ssize_t = 0
        for index in range(first, end):
            key: bytes = keys[index]
            if count == 0 or labels[count - 1] != cython.cast(p_uchar, key)[depth]:
                labels[count], firsts[count] = cython.cast(p_uchar, key)[depth], index
                count += 1
        firsts[count] = end
        base: Py_ssize_t = builder.place(labels, count) if count else 0
        cython.cast(p_ulonglong, builder.nodes.data)[node] |= fields | base << 8
        stack.reserve((top + 4 * count) * cython.sizeof(Py_ssize_t))
        pending = cython.cast(cython.pointer[Py_ssize_t], stack.data)
        for index in range(count - 1, -1, -1):
            pending[top], pending[top + 1] = base + labels[index], firsts[index]
            pending[top + 2], pending[top + 3] = firsts[index + 1], depth + 1
            top += 4
    return builder.nodes.data[: 8 * builder.length]
