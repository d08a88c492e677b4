from anytok.kernel.decode_stream import DecodeStream as DecodeStream
from anytok.kernel.decoder import DECODE_FLAGS as DECODE_FLAGS
from anytok.kernel.decoder import Decoder as Decoder
