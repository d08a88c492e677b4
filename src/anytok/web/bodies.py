"""What a request may hold. A text is refused here if encoding it could take too much memory."""

import json
import re
import unicodedata
from itertools import accumulate
from typing import Annotated, Any, Literal, Self

from fastapi import HTTPException
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from anytok import limits
from anytok.comparison.results import Switches

# No character grows more than this by normalization, in bytes.
_MOST_GROWTH = 33
# Normalizing takes quadratic time in a run of marks, so a text is measured in blocks.
_BLOCK = 256


def normalized_size(text: str) -> int:
    blocks = (text[at : at + _BLOCK] for at in range(0, len(text), _BLOCK))
    return sum(max(len(block.encode()), len(unicodedata.normalize("NFKC", block).encode())) for block in blocks)


def _check_size(text: str) -> None:
    """A tokenizer takes memory for each byte that its normalizer writes, and most for a word, which it holds whole."""
    if len(text) * _MOST_GROWTH <= limits.MAX_REQUEST_WORD_BYTES:
        return
    advice = "use `anytok count` or `anytok compare --file`"
    if normalized_size(text) > limits.MAX_REQUEST_BYTES:
        raise HTTPException(413, f"the text is over {limits.MAX_REQUEST_BYTES >> 20} MiB once normalized; {advice}")
    least = limits.MAX_REQUEST_WORD_BYTES // _MOST_GROWTH
    for word in re.finditer(f"(?<![^ ])[^ ]{{{least},}}|(?<! ) {{{least},}}", text.replace("\n", " ")):
        if normalized_size(word[0]) > limits.MAX_REQUEST_WORD_BYTES:
            size = limits.MAX_REQUEST_WORD_BYTES >> 20
            raise HTTPException(413, f"the text has over {size} MiB with no blank, or of only blanks; {advice}")


def _checked(text: str) -> str:
    """JSON can hold a lone surrogate, which is encoded as U+FFFD anyway, and which no reply could hold."""
    text = text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    _check_size(text)
    return text


Text = Annotated[str, AfterValidator(_checked)]
Name = Annotated[str, Field(max_length=4096)]
Index = Annotated[int, Field(ge=0)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _keep_one_unknown_field(cls, given: Any) -> Any:
        """Only the first fault is reported, and a million would take a gigabyte."""
        if isinstance(given, dict) and len(given) > len(cls.model_fields):
            unknown = next(name for name in given if name not in cls.model_fields)
            return {name: given[name] for name in (*cls.model_fields, unknown) if name in given}
        return given


class OneTokenizer(Body):
    tokenizer: Name | None = Field(None, description="By default, the server's first.")


class LoadBody(OneTokenizer):
    wait: bool = Field(True, description="If false, the reply comes at once, with `loading` while that lasts.")


class TokenizeBody(OneTokenizer):
    text: Text
    add_special_tokens: bool = True
    parse_special: bool | None = None


class DetokenizeBody(OneTokenizer):
    ids: list[int] = Field(fail_fast=True)
    skip_special_tokens: bool = False


class SeveralTokenizers(Body):
    tokenizers: list[Name] | None = Field(None, max_length=limits.MAX_SERVED_TOKENIZERS, fail_fast=True)
    add_special_tokens: bool = False
    parse_special: bool = False
    format: Literal["json", "csv"] = "json"

    def switches(self) -> Switches:
        return {"add_special_tokens": self.add_special_tokens, "parse_special": self.parse_special}


class PagedBody(SeveralTokenizers):
    start: Index = Field(0, description="List the pieces from this code point on. The figures cover the whole text.")
    end: Index | None = None


class CompareBody(PagedBody):
    text: Text
    gaps: bool = Field(False, description="Also list text that has no token, as pieces with no ids.")


class ChatBody(PagedBody):
    messages: list[dict[str, Any]] = Field(fail_fast=True)
    tools: list[dict[str, Any]] | None = Field(None, fail_fast=True)
    variables: dict[str, Any] | None = None
    add_generation_prompt: bool = False
    strict: bool = True

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        """It is measured as templates write it: indented, which makes deep JSON many times longer."""
        parts = json.JSONEncoder(ensure_ascii=False, indent=4).iterencode([self.messages, self.tools, self.variables])
        most = limits.MAX_REQUEST_CHAT_BYTES
        try:
            if any(size > most for size in accumulate(map(normalized_size, parts))):
                raise HTTPException(413, f"the conversation is over {most >> 20} MiB; use `anytok chat`")
        except UnicodeEncodeError:
            raise HTTPException(422, "the conversation holds half of a surrogate pair; remove it") from None
        return self


class TableBody(SeveralTokenizers):
    texts: dict[Name, Text] | None = Field(None, max_length=limits.MAX_REQUEST_TEXTS, fail_fast=True)
    baseline: Name | None = None
