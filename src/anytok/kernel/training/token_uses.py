"""How often a compiled model uses each token, for pruning."""

import cython
from cython import Py_ssize_t, p_ulonglong

if not cython.compiled:
    from anytok.kernel.base.memory import Buffer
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
