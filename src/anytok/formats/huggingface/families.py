"""What each of transformers' tokenizer classes does by itself, and which of a configuration's settings it reads."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from anytok.formats.huggingface import affixes, pipelines
from anytok.formats.huggingface.pipelines import Options, Pipeline
from anytok.spec import Spec

_NONE: Mapping[str, Any] = {}


class Family(NamedTuple):
    # The token of each role, unless the configuration names another.
    roles: Mapping[str, str | None]
    # The settings that it reads, with their defaults.
    options: Options = _NONE
    # None if anytok knows the class only by its tokenizer.json.
    pipeline: Callable[[Options], Pipeline] | None = None
    # None if the class leaves them to the file or to add_bos_token and add_eos_token. A function follows a language.
    templates: affixes.Templates | Callable[[Spec, Options], affixes.Templates] | None = None
    # What it reads where there is no tokenizer.json: "vocab.txt", "vocab.json", or SentencePiece as "BPE" or "Unigram".
    reads: str = ""
    # The flags of its mask token, unless the files give them.
    mask_flags: Mapping[str, bool] = _NONE
    # Its other special tokens, unless the configuration lists some.
    special_tokens: Sequence[str] = ()
    pads_left: bool = False
    gives_type_ids: bool = False
    # Whether it clears the flags of all its special tokens.
    clears_flags: bool = False


_END = "<|endoftext|>"
_ENDS = {"bos": _END, "eos": _END, "unk": _END}
_BRACKETED = {"pad": "[PAD]", "unk": "[UNK]", "mask": "[MASK]", "cls": "[CLS]", "sep": "[SEP]"}
_SENTENCE = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_PADDED = _SENTENCE | {"pad": "<pad>"}
_MASKED = _PADDED | {"mask": "<mask>", "cls": "<s>", "sep": "</s>"}
_XLNET = _MASKED | {"cls": "<cls>", "sep": "<sep>"}
_DEBERTA = _BRACKETED | {"bos": "[CLS]", "eos": "[SEP]"}
_ALBERT = _DEBERTA | {"pad": "<pad>", "unk": "<unk>"}
_T5 = {"eos": "</s>", "pad": "<pad>", "unk": "<unk>"}
_GEMMA = {"bos": "<bos>", "eos": "<eos>", "pad": "<pad>", "unk": "<unk>", "mask": "<mask>"}
_FILL_IN = {"prefix": "▁<PRE>", "middle": "▁<MID>", "suffix": "▁<SUF>", "eot": "▁<EOT>", "fill": "<FILL_ME>"}
_COHERE = {role: f"<{role.upper()}>" for role in ("unk", "pad", "cls", "sep")}
_COHERE |= {"bos": "<BOS_TOKEN>", "eos": "<|END_OF_TURN_TOKEN|>", "mask": "<MASK_TOKEN>"}

_FOLDING: dict[str, Any] = {"do_lower_case": True, "tokenize_chinese_chars": True, "strip_accents": None}
_SPACE, _NO_SPACE = {"add_prefix_space": True}, {"add_prefix_space": False}
_TRIMMED = _NO_SPACE | {"trim_offsets": True}
_KEEPING = {"do_lower_case": False, "remove_space": True}
_TAKES_SPACE = {"lstrip": True}

# PreTrainedTokenizerFast, which takes a tokenizer.json as it is written.
GENERIC = Family({})
BERT = Family(_BRACKETED, _FOLDING, pipelines.bert, affixes.BERT, "vocab.txt", gives_type_ids=True)
GPT2 = Family({**_ENDS, "pad": None}, _NO_SPACE, pipelines.gpt2, reads="vocab.json")
ROBERTA = Family(_MASKED, _TRIMMED, pipelines.roberta, affixes.ROBERTA, "vocab.json")
CLIP = Family(_ENDS | {"bos": "<|startoftext|>", "pad": _END}, {}, pipelines.clip, affixes.XLM_ROBERTA, "vocab.json")
_QWEN2 = Family(
    {"eos": _END, "pad": _END, "unk": _END}, {"add_prefix_space": None}, pipelines.qwen2, reads="vocab.json"
)
_XLM_ROBERTA = Family(_MASKED, _SPACE, pipelines.xlm_roberta, affixes.XLM_ROBERTA, "Unigram")
_MBART = Family(
    _MASKED, {"src_lang": None}, pipelines.mbart, affixes.mbart, "Unigram", _TAKES_SPACE, affixes.MBART_LANGUAGES
)

# By class, less "Tokenizer" or "TokenizerFast".
_BY_NAMES = {
    "Bert ConvBert Electra LayoutLM Lxmert MobileBert Realm RetriBert SqueezeBert": BERT,
    "DistilBert": BERT._replace(gives_type_ids=False),
    "DPRContextEncoder DPRQuestionEncoder": BERT._replace(options=_FOLDING | {"do_lower_case": False}),
    "MPNet": Family(
        _MASKED | {"unk": "[UNK]"}, _FOLDING, pipelines.mpnet, affixes.ROBERTA, "vocab.txt", mask_flags=_TAKES_SPACE
    ),
    "GPT2 CodeGen": GPT2,
    "Roberta Bart LED Longformer Mvp": ROBERTA,
    "CLIP": CLIP,
    "GPTNeoX": Family(_ENDS | {"pad": "<|padding|>"}, _NO_SPACE, pipelines.gpt_neox, reads="vocab.json"),
    "Deberta": Family(_DEBERTA, _NO_SPACE, pipelines.gpt2, affixes.ROBERTA, "vocab.json", gives_type_ids=True),
    "Cohere": Family(_COHERE, _NO_SPACE, pipelines.cohere, pads_left=True, clears_flags=True),
    "Qwen2": _QWEN2._replace(clears_flags=True),
    "Qwen3_5": _QWEN2._replace(pipeline=pipelines.qwen3_5, reads=""),
    "Whisper": Family(
        _ENDS,
        {**_NO_SPACE, "language": None, "task": None, "predict_timestamps": False},
        pipelines.gpt2,
        affixes.whisper,
        "vocab.json",
    ),
    "Llama": Family(
        _SENTENCE, {"add_prefix_space": None, "legacy": False}, pipelines.llama, reads="BPE", pads_left=True
    ),
    "CodeLlama": Family(
        _SENTENCE | _FILL_IN,
        {"add_prefix_space": None, "add_bos_token": True},
        pipelines.code_llama,
        reads="BPE",
        pads_left=True,
    ),
    "Gemma": Family(_GEMMA, {}, pipelines.gemma, reads="BPE", pads_left=True),
    "Siglip2": Family(_GEMMA, {"do_lower_case": True}, pipelines.siglip2, pads_left=True),
    "T5 MT5": Family(_T5, {"extra_ids": 100}, pipelines.t5, affixes.T5, "Unigram"),
    "XLMRoberta": _XLM_ROBERTA,
    "Camembert": _XLM_ROBERTA._replace(
        mask_flags=_TAKES_SPACE, special_tokens=("<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED")
    ),
    "Albert": Family(
        _ALBERT, _SPACE | {"do_lower_case": True, "keep_accents": False}, pipelines.albert, affixes.BERT, "Unigram"
    ),
    "DebertaV2": Family(
        _DEBERTA,
        {**_SPACE, "do_lower_case": False, "split_by_punct": False},
        pipelines.deberta_v2,
        affixes.BERT,
        "Unigram",
        gives_type_ids=True,
    ),
    "MBart": _MBART,
    "MBart50": _MBART._replace(
        roles={role: token for role, token in _MASKED.items() if role != "bos"},
        pipeline=pipelines.mbart50,
        templates=affixes.mbart50,
        special_tokens=affixes.MBART50_LANGUAGES,
    ),
    "Nllb": Family(
        _MASKED,
        {"src_lang": None, "legacy_behaviour": False},
        pipelines.nllb,
        affixes.nllb,
        "BPE",
        {"lstrip": True, "normalized": True},
        affixes.NLLB_LANGUAGES,
    ),
    "Barthez Blenderbot LayoutLMv3 LayoutXLM": Family(_MASKED, _SPACE),
    "BigBird": Family(_BRACKETED | _PADDED, _SPACE),
    "FNet": Family(_ALBERT, gives_type_ids=True),
    "Funnel": Family(_XLNET, _FOLDING | {"clean_text": True, "wordpieces_prefix": "##"}),
    "Herbert": Family({role: token for role, token in _MASKED.items() if role not in ("bos", "eos")}),
    "LayoutLMv2": Family(_BRACKETED, _FOLDING, gives_type_ids=True),
    "Luke": Family(_MASKED, {**_NO_SPACE, "task": None}),
    "MarkupLM": Family(_MASKED, _NO_SPACE | {"trim_offsets": False}, gives_type_ids=True),
    "Nougat": Family(_PADDED),
    "OpenAIGPT": Family({"unk": "<unk>"}),
    "Parakeet": Family({}),
    "Pegasus": Family(_T5 | {"mask": "<mask_2>"}),
    "Reformer": Family({"eos": "</s>", "unk": "<unk>"}),
    "RemBert": Family(_ALBERT, _KEEPING | _SPACE | {"keep_accents": True}),
    "Udop": Family(_T5 | {"sep": "</s>"}),
    "XGLM": Family(_PADDED | {"cls": "<s>", "sep": "</s>"}, _SPACE),
    "XLNet": Family(_XLNET, _KEEPING | {"keep_accents": False}, pads_left=True),
}
FAMILIES = {name: family for names, family in _BY_NAMES.items() for name in names.split()}

# The roles that a special token's spelling gives away, for a file with no configuration beside it.
CONVENTIONAL_ROLES = {token: role for roles in (_BRACKETED, _SENTENCE, _GEMMA) for role, token in roles.items()}


def stem(class_name: str) -> str:
    return class_name.removesuffix("Fast").removesuffix("Tokenizer")


def of(spec: Spec) -> Family:
    return FAMILIES.get(stem(spec.settings.get("tokenizer_class", "")), GENERIC)
