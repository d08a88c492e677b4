"""The well-known rank files. Such a file holds neither its pattern nor its special tokens, so they are kept here."""

from collections.abc import Iterable

from msgspec import Struct


class KnownEncoding(Struct, frozen=True):
    sha256: str
    pattern: str
    # By name. Where two names share an id, the later one is what the id decodes to.
    special_tokens: dict[str, int]
    # The special token that plays each role.
    roles: dict[str, str]


_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

_R50K = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_O200K = (
    f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + _SPACES
)
_LLAMA3 = _CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES


def _numbered(first_id: int, *groups: str) -> dict[str, int]:
    """Special tokens with consecutive ids, from space-separated names."""
    return {f"<|{name}|>": id for id, name in enumerate(" ".join(groups).split(), first_id)}


def _reserved(numbers: Iterable[int], kind: str = "") -> str:
    return " ".join(f"{kind}reserved_special_token_{number}" for number in numbers)


_END = {"eos": "<|endoftext|>"}
_P50K_SHA256 = "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069"
_O200K_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
_O200K_SPECIAL = {"<|endoftext|>": 199999, "<|endofprompt|>": 200018}
_FILL_IN = "fim_prefix fim_middle fim_suffix"

# Of two encodings that share a file, the first is what the file alone means.
ENCODINGS = {
    "r50k_base": KnownEncoding(
        "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930", _R50K, _numbered(50256, "endoftext"), _END
    ),
    "p50k_base": KnownEncoding(_P50K_SHA256, _R50K, _numbered(50256, "endoftext"), _END),
    "p50k_edit": KnownEncoding(_P50K_SHA256, _R50K, _numbered(50256, "endoftext") | _numbered(50281, _FILL_IN), _END),
    "cl100k_base": KnownEncoding(
        "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
        _CL100K,
        _numbered(100257, "endoftext", _FILL_IN) | _numbered(100276, "endofprompt"),
        _END,
    ),
    "o200k_base": KnownEncoding(_O200K_SHA256, _O200K, _O200K_SPECIAL, _END),
    "o200k_harmony": KnownEncoding(
        _O200K_SHA256,
        _O200K,
        _numbered(
            199998,
            "startoftext endoftext reserved_200000 reserved_200001 return constrain reserved_200004",
            "channel start end message reserved_200009 reserved_200010 reserved_200011 call",
            *(f"reserved_{id}" for id in range(200013, 201088)),
        )
        | _O200K_SPECIAL,
        {"bos": "<|startoftext|>", "eos": "<|return|>", "pad": "<|endoftext|>"},
    ),
    "llama3": KnownEncoding(
        "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55",
        _LLAMA3,
        _numbered(
            128000,
            "begin_of_text end_of_text",
            _reserved(range(2)),
            "finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag image",
            _reserved(range(2, 246)),
        ),
        {"bos": "<|begin_of_text|>", "eos": "<|end_of_text|>", "pad": "<|finetune_right_pad_id|>"},
    ),
    "llama4": KnownEncoding(
        "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed",
        _O200K,
        _numbered(
            200000,
            "begin_of_text end_of_text",
            _FILL_IN,
            "header_start header_end eom eot step",
            _reserved(range(6), "text_post_train_"),
            "python_start python_end finetune_right_pad",
            _reserved(range(8, 69), "text_post_train_"),
            "image_start image_end",
            _reserved(range(2), "vision_"),
            "tile_x_separator tile_y_separator",
            _reserved(range(2, 6), "vision_"),
            "image vision_reserved_special_token_6 patch",
            _reserved(range(7, 1048), "vision_"),
            _reserved(range(8), "reasoning_"),
            "reasoning_thinking_start reasoning_thinking_end",
            _reserved(range(904)),
        ),
        {"bos": "<|begin_of_text|>", "eos": "<|end_of_text|>", "pad": "<|finetune_right_pad|>"},
    ),
}
