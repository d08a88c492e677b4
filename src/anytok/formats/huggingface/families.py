"""What a configuration leaves unsaid because transformers' tokenizer class has it as a default."""

from typing import NamedTuple


class Family(NamedTuple):
    # Tokenizer classes, less "Tokenizer" or "TokenizerFast", and the model types that imply them.
    classes: str
    model_types: str
    roles: dict[str, str]
    pads_left: bool = False


_END = "<|endoftext|>"
_BRACKETED = {"pad": "[PAD]", "unk": "[UNK]", "mask": "[MASK]", "cls": "[CLS]", "sep": "[SEP]"}
_SENTENCE = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_MASKED = _SENTENCE | {"pad": "<pad>", "mask": "<mask>", "cls": "<s>", "sep": "</s>"}
_ALBERT = _BRACKETED | {"bos": "[CLS]", "eos": "[SEP]"}

BERT = Family(
    "Bert DistilBert Electra MobileBert ConvBert SqueezeBert LayoutLM Lxmert RetriBert Realm",
    "bert distilbert electra mobilebert convbert squeezebert layoutlm lxmert megatron-bert ernie nezha nomic_bert "
    "align blip bros chinese_clip flava git vilt visual_bert",
    _BRACKETED,
)
GPT2 = Family(
    "GPT2 CodeGen",
    "gpt2 gpt_neo gptj codegen opt phi starcoder2 dbrx blip-2",
    {"bos": _END, "eos": _END, "unk": _END},
)
ROBERTA = Family(
    "Roberta Bart Longformer LED Mvp",
    "roberta roberta-prelayernorm bart longformer led mvp data2vec-text ibert clap",
    _MASKED,
)
QWEN2 = Family(
    "Qwen2",
    "qwen2 qwen2_moe qwen2_vl qwen2_5_vl qwen2_audio qwen3 qwen3_moe qwen3_next qwen3_vl",
    {"eos": _END, "pad": _END, "unk": _END},
)
FAMILIES = (
    BERT,
    GPT2,
    ROBERTA,
    QWEN2,
    Family("Whisper", "whisper", GPT2.roles),
    Family(
        "XLMRoberta Camembert Barthez MBart MBart50 Nllb Luke Blenderbot",
        "xlm-roberta xlm-roberta-xl xmod camembert barthez mbart nllb luke blenderbot",
        _MASKED,
    ),
    Family("MPNet", "mpnet", _MASKED | {"unk": "[UNK]"}),
    Family("T5 MT5", "t5 mt5 umt5 longt5 switch_transformers", {"eos": "</s>", "pad": "<pad>", "unk": "<unk>"}),
    Family("Llama CodeLlama", "llama code_llama", _SENTENCE, pads_left=True),
    Family(
        "Gemma",
        "gemma gemma2 gemma3 gemma3_text gemma3n recurrent_gemma",
        {"bos": "<bos>", "eos": "<eos>", "pad": "<pad>", "unk": "<unk>", "mask": "<mask>"},
        pads_left=True,
    ),
    Family("GPTNeoX", "gpt_neox mpt olmo olmoe mamba mamba2 rwkv", GPT2.roles | {"pad": "<|padding|>"}),
    Family("CLIP", "clip", {"bos": "<|startoftext|>", "eos": _END, "pad": _END, "unk": _END}),
    Family("Albert FNet RemBert", "albert fnet rembert", _ALBERT | {"pad": "<pad>", "unk": "<unk>"}),
    Family("Deberta DebertaV2", "deberta deberta-v2", _ALBERT),
    Family("XLNet", "xlnet", _MASKED | {"cls": "<cls>", "sep": "<sep>"}, pads_left=True),
    Family("Funnel", "funnel", _MASKED | {"cls": "<cls>", "sep": "<sep>"}),
    Family("BigBird", "big_bird", _BRACKETED | _SENTENCE | {"pad": "<pad>"}),
    Family("OpenAIGPT", "openai-gpt", {"unk": "<unk>"}),
)

# The roles that a special token's spelling gives away, for a file with no configuration beside it.
CONVENTIONAL_ROLES = {
    token: role
    for roles in (_BRACKETED, _SENTENCE, {"bos": "<bos>", "eos": "<eos>", "pad": "<pad>", "mask": "<mask>"})
    for role, token in roles.items()
}


def of_class(name: str) -> Family | None:
    stem = name.removesuffix("Fast").removesuffix("Tokenizer")
    return next((family for family in FAMILIES if stem in family.classes.split()), None)


def of_model_type(name: str) -> Family | None:
    return next((family for family in FAMILIES if name in family.model_types.split()), None)
