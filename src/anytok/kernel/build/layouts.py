"""The layouts of tables, for the compiler that writes them. Python can't see the kernel's C constants."""

import cython

if not cython.compiled:
    from anytok.kernel.stages.stage import CLOSES
    from anytok.kernel.stages.charsmap import CONJUNCT_EXTEND
    from anytok.kernel.stages.charsmap import CONSONANT
    from anytok.kernel.decode.decoder import DECODE_ENDS_RUN
    from anytok.kernel.decode.decoder import DECODE_RESTARTS
    from anytok.kernel.decode.decoder import DECODE_SPECIAL
    from anytok.kernel.decode.decoder import DECODE_SPLITS
    from anytok.kernel.decode.decoder import DECODE_STAYS
    from anytok.kernel.decode.decoder import DECODE_UNKNOWN
    from anytok.kernel.stages.unicode_form import DECOMPOSITION_SHIFT
    from anytok.kernel.stages.charsmap import ENDS_RULE
    from anytok.kernel.stages.added_tokens import IS_SPECIAL
    from anytok.kernel.stages.unicode_form import JOINS_PREVIOUS
    from anytok.kernel.stages.charsmap import LINKER
    from anytok.kernel.build.table_building import MARKER_KIND
    from anytok.kernel.base.lexicon import NO_ID
    from anytok.kernel.stages.stage import NO_SPECIALS
    from anytok.kernel.stages.stage import OPENS
    from anytok.kernel.build.table_building import OTHER_KIND
    from anytok.kernel.stages.charsmap import PICTOGRAPHIC
    from anytok.kernel.stages.rewriting import SAME_CHAR
    from anytok.kernel.stages.added_tokens import SINGLE_WORD
    from anytok.kernel.stages.stage import STARTS_TEXT
    from anytok.kernel.stages.added_tokens import STRIPS_LEFT
    from anytok.kernel.stages.added_tokens import STRIPS_RIGHT
    from anytok.kernel.stages.unicode_form import UNSTABLE

ABSENT_ID = int(NO_ID)
ADDED_TOKEN_FLAGS = IS_SPECIAL, SINGLE_WORD, STRIPS_LEFT, STRIPS_RIGHT
CHARSMAP_FLAGS = PICTOGRAPHIC, CONSONANT, LINKER, CONJUNCT_EXTEND, ENDS_RULE
DECODE_FLAGS = DECODE_UNKNOWN, DECODE_SPECIAL, DECODE_STAYS, DECODE_RESTARTS, DECODE_SPLITS, DECODE_ENDS_RUN
EDGE_FLAGS = OPENS, CLOSES, STARTS_TEXT, NO_SPECIALS
KINDS_PAST_ASCII = MARKER_KIND, OTHER_KIND
SAME_CHAR_BYTE = bytes([SAME_CHAR])
UNICODE_FORM_FIELDS = UNSTABLE, JOINS_PREVIOUS, DECOMPOSITION_SHIFT
