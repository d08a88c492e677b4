from anytok.support.compiled.byte_alphabet import ByteAlphabet as ByteAlphabet
from anytok.support.compiled.charsmap_survey import CharsmapSurvey as CharsmapSurvey
from anytok.support.compiled.json_number import serde_float as serde_float
from anytok.support.compiled.spans import merge_spans as merge_spans
