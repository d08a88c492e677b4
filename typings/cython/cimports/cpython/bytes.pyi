from typing import Any

from cython import pointer

def PyBytes_FromStringAndSize(text: pointer[Any], size: int) -> bytes: ...
