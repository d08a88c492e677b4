from typing import Any

from cython import pointer

def PyByteArray_FromStringAndSize(text: pointer[Any], size: int) -> bytearray: ...
