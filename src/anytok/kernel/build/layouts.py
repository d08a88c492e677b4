"""The layouts of tables, for the compiler that writes them. Python can't see the kernel's C constants."""

import cython

if not cython.compiled:
    from anytok.kernel.stages.added_tokens import IS_SPECIAL, SINGLE_WORD, STRIPS_LEFT, STRIPS_RIGHT
    from anytok.kernel.stages.charsmap import CONJUNCT_EXTEND, CONSONANT, ENDS_RULE, LINKER, PICTOGRAPHIC
    from anytok.kernel.decode.decoder import (
        DECODE_ENDS_RUN,
        DECODE_RESTARTS,
        DECODE_SPECIAL,
        DECODE_SPLITS,
        DECODE_STAYS,
        DECODE_UNKNOWN,
    )
    from anytok.kernel.base.lexicon import NO_ID
    from anytok.kernel.stages.rewriting import SAME_CHAR
    from anytok.kernel.stages.stage import CLOSES, NO_SPECIALS, OPENS, STARTS_TEXT
    from anytok.kernel.build.table_building import MARKER_KIND, OTHER_KIND
    from anytok.kernel.stages.unicode_form import DECOMPOSITION_SHIFT, JOINS_PREVIOUS, UNSTABLE

ABSENT_ID = int(NO_ID)
ADDED_TOKEN_FLAGS = IS_SPECIAL, SINGLE_WORD, STRIPS_LEFT, STRIPS_RIGHT
CHARSMAP_FLAGS = PICTOGRAPHIC, CONSONANT, LINKER, CONJUNCT_EXTEND, ENDS_RULE
DECODE_FLAGS = DECODE_UNKNOWN, DECODE_SPECIAL, DECODE_STAYS, DECODE_RESTARTS, DECODE_SPLITS, DECODE_ENDS_RUN
EDGE_FLAGS = OPENS, CLOSES, STARTS_TEXT, NO_SPECIALS
KINDS_PAST_ASCII = MARKER_KIND, OTHER_KIND
SAME_CHAR_BYTE = bytes([SAME_CHAR])
UNICODE_FORM_FIELDS = UNSTABLE, JOINS_PREVIOUS, DECOMPOSITION_SHIFT
