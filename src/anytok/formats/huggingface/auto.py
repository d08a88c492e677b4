"""Which tokenizer class AutoTokenizer chooses. A class is named as in `families`, and "" is the generic one."""

from collections.abc import Mapping
from typing import Any

from anytok.errors import UnsupportedError
from anytok.formats.huggingface.families import FAMILIES, stem

LOAD_THE_FILE = "for the ids of the file alone, which may not be the model's, load it by its own path"
# mistral-common itself, if the model has a tekken.json, and else the generic class.
MISTRAL = "MistralCommonBackend"

# transformers' other classes. Each runs Python code of its own on a text, whatever a tokenizer.json says.
_UNSUPPORTED_NAMES = (
    "Bartpho BertGeneration BertJapanese Bertweet BioGpt BlenderbotSmall ByT5 CTRL Canine Clvp Cpm CpmAnt DPRReader "
    "Dia Ergo Esm Esmc FSMT FastSpeech2Conformer Flaubert GPTNeoXJapanese GPTSw3 Lasr M2M100 MLuke Marian Mgpstr MyT5 "
    "PLBart Perceiver Phobert Pop2Piano ProphetNet Rag RoCBert RoFormer SeamlessM4T Siglip Speech2Text SpeechT5 "
    "Splinter Tapas Tipsv2 VideoPrism Vits Wav2Vec2CTC Wav2Vec2PhonemeCTC XLM"
)
UNSUPPORTED = frozenset(_UNSUPPORTED_NAMES.split())
# For these, AutoTokenizer passes over the class that the files name.
_OVERRULING_TYPES = (
    "arctic chatlm cohere_asr ernie4_5 ernie4_5_moe fuyu h2ovl_chat hyperclovax hyperclovax_vision_v2 hyperclovax_vlm "
    "internlm2 internlm3 iquestcoder jamba llava llava_next minicpm3 minicpmv minimax_m2 modernbert modernbert-decoder "
    "molmo molmo2 nemotron nvfp4 opencua openvla paddleocr_vl phi3 phi3_v phimoe qwen2 qwen3_5 qwen3_5_moe "
    "qwen3_5_moe_text qwen4_exp siglip2 smolvlm step3_vl vipllava"
)
OVERRULING = _OVERRULING_TYPES.split()
_MODEL_TYPES = {
    "": f"{_OVERRULING_TYPES} EvollaModel aria beam bigbird_pegasus canary flex_olmo glm glm4 glm4_moe "
    "glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2 gpt_bigcode gradium_phonon_tts granite granitemoe "
    "granitemoehybrid granitemoeshared kimi_k25 kimi_linear kosmos-2 mimo_v2_flash minicpm_ocr minicpmv4_6 "
    "minicpmv4_7 nemo_speechlm nystromformer olmo2 olmo3 olmo_hybrid omniasr pegasus_x persimmon pix2struct "
    "pocket_tts stablelm umt5 xlm-roberta-xl",
    MISTRAL: "ministral ministral3 mistral mistral3 mistral_large4 mixtral pixtral voxtral voxtral_realtime",
    "Albert": "albert yoso",
    "Bart": "florence2",
    "Bert": "align bark bert blip bros chinese_clip convbert distilbert electra ernie flava git grounding-dino "
    "layoutlm megatron-bert mm-grounding-dino nezha nomic_bert qdqbert realm retribert squeezebert tvp vilt "
    "visual_bert",
    "CLIP": "aimv2 clip clipseg groupvit omdet-turbo oneformer owlv2 owlvit sam3 sam3_video xclip",
    "Cohere": "aya_vision cohere cohere2",
    "DPRQuestionEncoder": "dpr",
    "Esmc": "esmc esmfold2",
    "Gemma": "diffusion_gemma gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma shieldgemma2 "
    "t5gemma zaya",
    "GPT2": "blip-2 codegen dbrx emu3 gpt2 gpt_neo gptj hyperclovax_vision_v2 instructblip instructblipvideo jais2 "
    "opt phi starcoder2",
    "GPTNeoX": "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm",
    "Lasr": "lasr_ctc lasr_encoder",
    "Llama": "idefics idefics2",
    "Nllb": "nllb nllb-moe",
    "Nougat": "nougat pp_formulanet",
    "Parakeet": "granite_speech5_ctc nemotron3_5_asr nemotron_asr_streaming omniasr_ctc parakeet_ctc parakeet_rnnt "
    "parakeet_tdt",
    "Qwen2": "audioflamingo3 colqwen2 cosmos3_omni dots3_note fun_asr_nano hunyuan_vl internvl lighton_ocr "
    "llava_onevision1_5 moss_transcribe_diarize ovis2 qianfan_ocr qwen2 qwen2_5_omni qwen2_5_vl qwen2_audio qwen2_moe "
    "qwen2_vl qwen3 qwen3_asr qwen3_moe qwen3_next qwen3_omni_moe qwen3_vl qwen3_vl_moe vibevoice",
    "Qwen3_5": "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen4 qwen4_exp qwen4_moe qwen4_moe_text qwen4_text",
    "Roberta": "bart bridgetower clap data2vec-text ibert lilt longformer mega mra roberta roberta-prelayernorm",
    "SeamlessM4T": "seamless_m4t seamless_m4t_v2",
    "Siglip2": "siglip2",
    "Speech2Text": "speech_to_text",
    "T5": "mt5 musicgen musicgen_melody switch_transformers t5",
    "Wav2Vec2CTC": "data2vec-audio hubert unispeech unispeech-sat wav2vec2 wav2vec2-bert wav2vec2-conformer",
    "Wav2Vec2PhonemeCTC": "wav2vec2_phoneme",
    "XLMRoberta": "gte jina_embeddings_v3 metaclip_2 trocr xlm-roberta xmod",
}
_CLASS_OF_TYPE = {model_type: name for name, types in _MODEL_TYPES.items() for model_type in types.split()}
_CLASS_OF_SPELLING = {name.lower().replace("_", ""): name for name in (*FAMILIES, *UNSUPPORTED)}


def namesake(model_type: str) -> str | None:
    """The class that is named after a model type, as BigBird is after big_bird."""
    return _CLASS_OF_SPELLING.get(model_type.replace("-", "").replace("_", ""))


def of_model_type(model_type: str) -> str | None:
    """None for a type that AutoTokenizer does not list."""
    return _CLASS_OF_TYPE.get(model_type, None if model_type == "llama" else namesake(model_type))


def choose(class_name: str, model: Mapping[str, Any], remote_code: bool, byte_level: bool) -> str:
    """`class_name` is the class that the files name, if any, and `model` is config.json."""
    model_type = str(model.get("model_type", ""))
    listed, named = of_model_type(model_type), stem(class_name) or None
    is_overruled = bool({model_type, str(model.get("model_name"))} & set(OVERRULING))
    if named is None:
        encoder = model.get("encoder") if model_type == "encoder-decoder" else None
        chosen = of_model_type(str(encoder.get("model_type"))) if isinstance(encoder, dict) else listed
    elif remote_code:
        chosen = named
    elif listed is not None and (is_overruled or listed in ("", MISTRAL)):
        chosen = listed
    else:
        chosen = "" if named == "Llama" and byte_level else named
    if chosen in UNSUPPORTED:
        raise UnsupportedError(
            f"{model_type or 'the model'!r:.60} has the class {chosen}Tokenizer, which anytok lacks; {LOAD_THE_FILE}"
        )
    if chosen in FAMILIES or chosen == MISTRAL:
        return str(chosen)
    if remote_code and named != "PreTrained" and model_type not in OVERRULING:
        raise UnsupportedError(f"auto_map names the model's own code, which anytok never runs; {LOAD_THE_FILE}")
    return ""
