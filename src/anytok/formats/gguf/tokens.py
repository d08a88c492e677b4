"""The tokens of a GGUF file, with the roles and the matching rules that llama.cpp infers from their names."""

from anytok.formats.pieces import CONTROL, NORMAL, UNKNOWN, USER_DEFINED
from anytok.sources.gguf_header import Header
from anytok.spec import AddedToken
from anytok.spec.checks import check_scores, checked_ids, damaged

PREFIX = "tokenizer.ggml."
# The keys that name each role's id, without "_token_id". A later key beats an earlier one.
_ROLE_KEYS = {
    "bos": ["bos"],
    "eos": ["eos"],
    "unk": ["unknown"],
    "sep": ["seperator"],
    "pad": ["padding"],
    "cls": ["cls"],
    "mask": ["mask"],
    "eot": ["eot"],
    "eom": ["eom"],
    "fim_prefix": ["fim_pre", "prefix"],
    "fim_suffix": ["fim_suf", "suffix"],
    "fim_middle": ["fim_mid", "middle"],
    "fim_pad": ["fim_pad"],
    "fim_repo": ["fim_rep"],
    "fim_separator": ["fim_sep"],
}
# A role that the file leaves out goes to a token with one of these names, which then is a control token.
_ROLE_NAMES = {
    "fim_prefix": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> <|prefix|>"
    " <|plamo:fim_prefix|>",
    "fim_suffix": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> <|suffix|>"
    " <|plamo:fim_suffix|>",
    "fim_middle": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> <|middle|>"
    " <|plamo:fim_middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_repo": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_separator": "<|file_sep|> <|plamo:file_separator|>",
}
# These end a generation, and are control tokens whatever the file says.
_ENDINGS = (
    "<|eot_id|> <|eot|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> <|endoftext|> </s>"
    " <|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> <eos> <turn|> <|tool_response>"
    " <｜end▁of▁sentence｜> [e~[ <|ifm|im_end|>"
)
# These match in any text, whatever the file says.
_ALWAYS_MATCHED = "<|channel|> <|message|> <|start|> <|constrain|>"
_MASK_TAKES_SPACE = ("jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert")


class Tokens:
    def __init__(self, header: Header, default_roles: dict[str, int]) -> None:
        self._header = header
        texts = header.texts(PREFIX + "tokens")
        if not texts:
            raise damaged("it lists no tokens")
        self.texts = [text or f"[EMPTY_{id}]" for id, text in enumerate(texts)]
        self.ids = checked_ids(self.texts)
        self.scores = list(map(float, self._column("scores", header.numbers(PREFIX + "scores"), 0)))
        check_scores(self.scores)
        self.kinds = self._column("token_type", header.integers(PREFIX + "token_type"), NORMAL)
        self.roles = {role: id for role, id in default_roles.items() if id < len(texts)}
        for role, keys in _ROLE_KEYS.items():
            for key in keys:
                id = header.number(f"{PREFIX}{key}_token_id")
                if id is not None and 0 <= id < len(texts):
                    self.roles[role] = id
        # For each token that is cut out of the text, whether that happens only when special tokens are parsed.
        self.special = {
            id: kind != USER_DEFINED for id, kind in enumerate(self.kinds) if kind in (UNKNOWN, CONTROL, USER_DEFINED)
        }
        self._infer_from_names()

    def added(self) -> tuple[AddedToken, ...]:
        name = self._header.text("general.name").lower()
        pre, architecture = self._header.text(PREFIX + "pre"), self._header.text("general.architecture")
        lstrip: list[int] = []
        rstrip: set[int] = set()
        if pre in _MASK_TAKES_SPACE or architecture in ("nomic-bert-moe", "jina-bert-v3"):
            lstrip = self._named("<mask>")
        elif "phi-3" in name or "phi3" in name:
            rstrip = self.special.keys() - self._named("<unk> <s> <|endoftext|>")
        elif "modern-bert" in name:
            lstrip = self._named("[MASK]")
        return tuple(
            AddedToken(id, self.texts[id], special, lstrip=id in lstrip, rstrip=id in rstrip)
            for id, special in sorted(self.special.items())
        )

    def _column(self, key: str, values: tuple[int, ...], default: int) -> list[int]:
        if not values:
            return [default] * len(self.texts)
        if len(values) < len(self.texts):
            raise damaged(f"it has {len(self.texts)} tokens but {len(values)} entries in {key}")
        return list(values[: len(self.texts)])

    def _named(self, names: str) -> list[int]:
        return [self.ids[name] for name in names.split() if name in self.ids]

    def _infer_from_names(self) -> None:
        for role, names in _ROLE_NAMES.items():
            if role not in self.roles and (found := self._named(names)):
                self.special[found[0]] = True
        is_flint = self._header.text(PREFIX + "pre") == "flint"
        for id in self._named(_ENDINGS + " <|user|> <|observation|>" * is_flint):
            self.special[id] = True
        for id in self._named(_ALWAYS_MATCHED):
            self._set_kind(id, USER_DEFINED)
        # Where other tokens end a turn, <|end|> only ends a message, and </s> is an HTML tag.
        if self._named("<|return|> <|flush|>") and self._named("<|call|> <|calls|>"):
            for id in self._named("<|end|>"):
                self._set_kind(id, USER_DEFINED)
        if "<|tool_response>" in self.ids or '<rfl:parameter name="' in self.ids:
            for id in self._named("</s>"):
                self.kinds[id] = NORMAL
                del self.special[id]

    def _set_kind(self, id: int, kind: int) -> None:
        self.kinds[id] = kind
        self.special[id] = kind != USER_DEFINED
