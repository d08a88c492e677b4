"""The WordPiece and WordLevel models."""

import cython
from cython import Py_ssize_t, p_uchar, p_ulonglong, uint, ulonglong

if not cython.compiled:
    from typing import Any

    from anytok.kernel.lexicon import NO_ID, Lexicon
    from anytok.kernel.memory import address_of
    from anytok.kernel.stage import ModelStage
    from anytok.kernel.trie import descend, longest_prefix
    from anytok.kernel.utf8 import count_chars


@cython.final
@cython.cclass
class WordPieceStage(ModelStage):
    trie: p_ulonglong
    after_prefix: ulonglong
    most_chars: Py_ssize_t

    def prepare(self, tables: "dict[str, Any]") -> None:
        self.trie = cython.cast(p_ulonglong, address_of(tables["trie"]))
        self.most_chars = tables["most_chars"]
        self.after_prefix = self.trie[0]
        for byte in bytes(tables["prefix"]):
            if not descend(self.trie, cython.address(self.after_prefix), byte):
                self.after_prefix = 0  # a node with no children
                break

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        self.sink.start_word()
        first_record: Py_ssize_t = self.sink.length
        root: ulonglong = self.trie[0]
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
        if at == size:
            return 0
        self.require_unk(text, size)
        self.sink.length = first_record
        return self.sink.emit(self.unk_id, spans, 0, size)


@cython.final
@cython.cclass
class WordLevelStage(ModelStage):
    lexicon: Lexicon

    def prepare(self, tables: "dict[str, Any]") -> None:
        self.lexicon = Lexicon(tables["lexicon"])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        self.sink.start_word()
        token: uint = self.lexicon.find(text, size)
        if token == NO_ID:
            self.require_unk(text, size)
            token = self.unk_id
        return self.sink.emit(token, spans, 0, size)


@cython.final
@cython.cclass
class EchoStage(ModelStage):
    """Stands in for a model, to show the pieces that would reach it."""

    def prepare(self, tables: "dict[str, Any]") -> None:
        pass

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def feed(self, text: p_uchar, size: Py_ssize_t, spans: p_ulonglong, flags: ulonglong) -> cython.int:
        return self.sink.emit_as_text(0, text, spans, 0, size)
