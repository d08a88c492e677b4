"""What pruning asks of a compiled model."""

import cython
from cython import Py_ssize_t, p_ulonglong, ulonglong

if not cython.compiled:
    from anytok.kernel.base.hashing import ALL_BITS
    from anytok.kernel.base.lexicon import NO_ID
    from anytok.kernel.base.memory import Buffer
    from anytok.kernel.base.pair_table import NO_PAIR
    from anytok.kernel.models.bpe import BpeStage
    from anytok.kernel.models.merging import Merger
    from anytok.kernel.training.segmenter import Segmenter
    from anytok.kernel.training.word_counts import WordCounts, fill_with_zeros


def count_tokens(segmenter: Segmenter, words: WordCounts, vocab_size: Py_ssize_t) -> list[int]:
    """How often each id stands in the encoding of the words."""
    space: Buffer = Buffer()
    fill_with_zeros(space, 8 * vocab_size)
    counts: p_ulonglong = cython.cast(p_ulonglong, space.data)
    index: Py_ssize_t
    at: Py_ssize_t
    with cython.nogil:
        for index in range(words.length):
            for at in range(segmenter.segment(words.text_of(index), words.size_of(index))):
                counts[segmenter.ids()[at]] += words.count_of(index)
    return [counts[index] for index in range(vocab_size)]


def live_merges(segmenter: Segmenter) -> list[tuple[int, int, int]]:
    """The left, right and merged id of each merge that the segmenter's model, which must be BPE, may make."""
    merger: Merger = cython.cast(BpeStage, segmenter.model).merger
    found = []
    index: ulonglong
    for index in range(merger.pairs.slot_count):
        slot: ulonglong = merger.pairs.slots[index]
        if slot != ALL_BITS:
            merged: ulonglong = slot & NO_PAIR if merger.merges == cython.NULL else merger.merges[(slot & NO_PAIR) + 1]
            found.append((slot >> 43, slot >> 22 & NO_ID, merged & NO_ID))
    return found
