"""Git LFS pointers, which a clone leaves in the place of large files."""

from anytok.errors import TokenizerError


def refuse_pointer(head: bytes, name: str) -> None:
    """`head` is the start of the file `name`."""
    if head.removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs.github.com/spec/"):
        raise TokenizerError(f"{name} is a Git LFS pointer, not the file itself; run `git lfs pull`")
