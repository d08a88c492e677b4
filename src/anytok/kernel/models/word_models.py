"""The WordPiece and WordLevel models."""

import cython
from cython import Py_ssize_t, p_uchar, p_uint, p_ulonglong, uint, ulonglong
from cython.cimports.libc.string import memcmp

if not cython.compiled:
    from anytok.kernel.base.lexicon import NO_ID, Lexicon
    from anytok.kernel.base.memory import address_of
    from anytok.kernel.base.trie import descend, longest_prefix
    from anytok.kernel.base.utf8 import count_chars
    from anytok.kernel.stages.stage import ModelStage
    from anytok.kernel.tables import ModelTables, WordLevelTables, WordPieceTables


@cython.final
@cython.cclass
class WordPieceStage(ModelStage):
    trie: p_ulonglong
    after_word_start: ulonglong
    after_prefix: ulonglong
    most_chars: Py_ssize_t
    longest_token: Py_ssize_t

    def prepare(self, tables: "WordPieceTables") -> None:
        self.trie = cython.cast(p_ulonglong, address_of(tables["trie"]))
        self.most_chars = tables["most_chars"]
        self.longest_token = tables["longest_token"]
        self.after_word_start = self.node_after(bytes(tables["word_start"]))
        self.after_prefix = self.node_after(bytes(tables["prefix"]))

    @cython.cfunc
    def node_after(self, prefix: bytes) -> ulonglong:
        node: ulonglong = self.trie[0]
        for byte in prefix:
            if not descend(self.trie, cython.address(node), byte):
                return 0  # a node with no children
        return node

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        self.sink.start_word()
        first_record: Py_ssize_t = self.sink.length
        root: ulonglong = self.after_word_start
        token: uint = 0
        at: Py_ssize_t = 0
        if size <= self.most_chars or count_chars(text, size) <= self.most_chars:
            while at < size:
                length: Py_ssize_t = longest_prefix(self.trie, root, text + at, size - at, cython.address(token))
                if length == 0:
                    break
                self.sink.emit(token, spans, at, at + length)
                at += length
                root = self.after_prefix
                self.interrupts.tick(self.longest_token >> 4)
        if at == size:
            return 0
        self.require_unk(text, size)
        self.sink.length = first_record
        return self.sink.emit(self.unk_id, spans, 0, size)


@cython.final
@cython.cclass
class WordLevelStage(ModelStage):
    lexicon: Lexicon
    word_start: p_uchar
    word_start_size: Py_ssize_t
    byte_ids: p_uint

    def prepare(self, tables: "WordLevelTables") -> None:
        self.lexicon = Lexicon(tables["lexicon"])
        self.word_start = cython.cast(p_uchar, address_of(tables["word_start"]))
        self.word_start_size = len(tables["word_start"])
        self.byte_ids = cython.cast(p_uint, address_of(tables["byte_ids"]))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        self.sink.start_word()
        first_record: Py_ssize_t = self.sink.length
        start: Py_ssize_t = 0
        while start < size:
            end: Py_ssize_t = self.word_end(text, size, start)
            token: uint = self.lexicon.find(text + start, end - start)
            if token != NO_ID:
                self.sink.emit(token, spans, start, end)
            elif not self.fall_back(text, spans, start, end):
                self.require_unk(text + start, end - start)
                self.emit_fused_unk(first_record, spans, start, end)
            start = end
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def word_end(self, text: p_uchar, size: Py_ssize_t, start: Py_ssize_t) -> Py_ssize_t:
        at: Py_ssize_t
        if self.word_start_size:
            for at in range(start + 1, size - self.word_start_size + 1):
                if text[at] == self.word_start[0] and memcmp(text + at, self.word_start, self.word_start_size) == 0:
                    return at
        return size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def fall_back(self, text: p_uchar, spans: p_ulonglong, start: Py_ssize_t, end: Py_ssize_t) -> cython.int:
        """Record a token for each byte of a word, and say whether all of them had one."""
        at: Py_ssize_t
        for at in range(start, end):
            if self.byte_ids[text[at]] == NO_ID:
                return False
        for at in range(start, end):
            self.sink.emit(self.byte_ids[text[at]], spans, at, at + 1)
        return True


@cython.final
@cython.cclass
class EchoStage(ModelStage):
    """Stands in for a model, to show the pieces that would reach it."""

    def prepare(self, tables: "ModelTables") -> None:
        pass

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        return self.sink.emit_as_text(0, text, spans, 0, size)
