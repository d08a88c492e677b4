"""A double-array trie over UTF-8.

A node is one word: its value + 1 in the high half, then 24 bits of base and the byte that leads to it. Its child by
a byte stands at base + byte. No two nodes share a base, so that byte proves whose child it is. The root comes first.
"""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong
from cython.cimports.libc.string import memset

from anytok.errors import UnsupportedError

if not cython.compiled:
    from anytok.kernel.base.memory import Buffer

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


@cython.cfunc
@cython.exceptval(check=False)
def insert_label(labels: p_uchar, count: Py_ssize_t, label: uint) -> cython.void:
    """Add to `count` labels that ascend."""
    while count and labels[count - 1] > label:
        labels[count] = labels[count - 1]
        count -= 1
    labels[count] = label


def build_trie(keys: list[bytes], values: list[int] | None = None) -> bytes:
    """The trie that gives each key its value, or else its index.

    Keys are UTF-8. Empty ones are left out, and of equal ones the last counts.
    """
    builder: TrieBuilder = TrieBuilder()
    # The keys below a node form a chain, in which each is known by its index + 1, and 0 is the end.
    links: Buffer = Buffer()
    links.reserve(4 * (len(keys) + 1))
    next_key: p_uint = cython.cast(p_uint, links.data)
    number: uint
    for number in range(len(keys)):
        next_key[number + 1] = number
    labels = cython.declare("unsigned char[256]")
    chains = cython.declare("unsigned int[256]")
    memset(chains, 0, 4 * 256)
    # Each subtree that is still to place: its root, its chain of keys and its depth.
    stack: Buffer = Buffer()
    pending: p_uint = cython.cast(p_uint, stack.data)
    pending[0], pending[1], pending[2] = 0, len(keys), 0
    top: Py_ssize_t = 3
    node: uint
    depth: uint
    index: Py_ssize_t
    while top:
        top -= 3
        node, number, depth = pending[top], pending[top + 1], pending[top + 2]
        ending: uint = 0
        count: Py_ssize_t = 0
        while number:
            key: bytes = keys[number - 1]
            following: uint = next_key[number]
            if len(key) == depth:
                ending = max(ending, number)
            else:
                label: uint = cython.cast(p_uchar, key)[depth]
                if not chains[label]:
                    insert_label(labels, count, label)
                    count += 1
                next_key[number], chains[label] = chains[label], number
            number = following
        fields: ulonglong = 0
        if ending and depth:
            value: ulonglong = ending - 1 if values is None else values[ending - 1]
            fields = (value + 1) << 32
        base: Py_ssize_t = builder.place(labels, count) if count else 0
        cython.cast(p_ulonglong, builder.nodes.data)[node] |= fields | base << 8
        stack.reserve(4 * (top + 3 * count))
        pending = cython.cast(p_uint, stack.data)
        for index in range(count - 1, -1, -1):
            pending[top], pending[top + 1], pending[top + 2] = base + labels[index], chains[labels[index]], depth + 1
            chains[labels[index]] = 0
            top += 3
    return builder.nodes.data[: 8 * builder.length]
