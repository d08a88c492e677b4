"""Unicode as the reference libraries have it, whichever version Python has."""

from anytok.unicode.charset import CODE_POINTS, CharSet, charset_of, complement, contains, intersection, union
from anytok.unicode.tables import Normalization, grapheme_classes, lowercase, named, normalization, scripts

__all__ = [
    "CODE_POINTS",
    "CharSet",
    "Normalization",
    "charset_of",
    "complement",
    "contains",
    "grapheme_classes",
    "intersection",
    "lowercase",
    "named",
    "normalization",
    "scripts",
    "union",
]
