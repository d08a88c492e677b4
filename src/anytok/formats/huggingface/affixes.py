"""The tokens that each of transformers' tokenizer classes puts around a text and a pair.

A template is written as in tokenizers, such as "cls $A sep $B:1 sep:1". A word is a role, or else a token.
"""

from anytok.errors import TokenizerError, UnsupportedError
from anytok.formats.huggingface.pipelines import Options
from anytok.spec import Slot, Spec

# The template for one text, and that for a pair.
Templates = tuple[str, str]

BERT = "cls $A sep", "cls $A sep $B:1 sep:1"
ROBERTA = "cls $A sep", "cls $A sep sep $B sep"
XLM_ROBERTA = "bos $A eos", "bos $A eos eos $B eos"
T5 = "$A eos", "$A eos $B eos"

# In the order of their ids, which for mBART are the first 25.
_MBART_CODES = (
    "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV my_MM ne_NP nl_XX "
    "ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN "
    "pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI"
)
MBART50_LANGUAGES = _MBART_CODES.split()
MBART_LANGUAGES = MBART50_LANGUAGES[:25]
_NLLB_CODES = (
    "ace_Arab ace_Latn acm_Arab acq_Arab aeb_Arab afr_Latn ajp_Arab aka_Latn amh_Ethi apc_Arab arb_Arab ars_Arab "
    "ary_Arab arz_Arab asm_Beng ast_Latn awa_Deva ayr_Latn azb_Arab azj_Latn bak_Cyrl bam_Latn ban_Latn bel_Cyrl "
    "bem_Latn ben_Beng bho_Deva bjn_Arab bjn_Latn bod_Tibt bos_Latn bug_Latn bul_Cyrl cat_Latn ceb_Latn ces_Latn "
    "cjk_Latn ckb_Arab crh_Latn cym_Latn dan_Latn deu_Latn dik_Latn dyu_Latn dzo_Tibt ell_Grek eng_Latn epo_Latn "
    "est_Latn eus_Latn ewe_Latn fao_Latn pes_Arab fij_Latn fin_Latn fon_Latn fra_Latn fur_Latn fuv_Latn gla_Latn "
    "gle_Latn glg_Latn grn_Latn guj_Gujr hat_Latn hau_Latn heb_Hebr hin_Deva hne_Deva hrv_Latn hun_Latn hye_Armn "
    "ibo_Latn ilo_Latn ind_Latn isl_Latn ita_Latn jav_Latn jpn_Jpan kab_Latn kac_Latn kam_Latn kan_Knda kas_Arab "
    "kas_Deva kat_Geor knc_Arab knc_Latn kaz_Cyrl kbp_Latn kea_Latn khm_Khmr kik_Latn kin_Latn kir_Cyrl kmb_Latn "
    "kon_Latn kor_Hang kmr_Latn lao_Laoo lvs_Latn lij_Latn lim_Latn lin_Latn lit_Latn lmo_Latn ltg_Latn ltz_Latn "
    "lua_Latn lug_Latn luo_Latn lus_Latn mag_Deva mai_Deva mal_Mlym mar_Deva min_Latn mkd_Cyrl plt_Latn mlt_Latn "
    "mni_Beng khk_Cyrl mos_Latn mri_Latn zsm_Latn mya_Mymr nld_Latn nno_Latn nob_Latn npi_Deva nso_Latn nus_Latn "
    "nya_Latn oci_Latn gaz_Latn ory_Orya pag_Latn pan_Guru pap_Latn pol_Latn por_Latn prs_Arab pbt_Arab quy_Latn "
    "ron_Latn run_Latn rus_Cyrl sag_Latn san_Deva sat_Beng scn_Latn shn_Mymr sin_Sinh slk_Latn slv_Latn smo_Latn "
    "sna_Latn snd_Arab som_Latn sot_Latn spa_Latn als_Latn srd_Latn srp_Cyrl ssw_Latn sun_Latn swe_Latn swh_Latn "
    "szl_Latn tam_Taml tat_Cyrl tel_Telu tgk_Cyrl tgl_Latn tha_Thai tir_Ethi taq_Latn taq_Tfng tpi_Latn tsn_Latn "
    "tso_Latn tuk_Latn tum_Latn tur_Latn twi_Latn tzm_Tfng uig_Arab ukr_Cyrl umb_Latn urd_Arab uzn_Latn vec_Latn "
    "vie_Latn war_Latn wol_Latn xho_Latn ydd_Hebr yor_Latn yue_Hant zho_Hans zho_Hant zul_Latn"
)
NLLB_LANGUAGES = _NLLB_CODES.split()
# Each code, with the names that it goes by.
_WHISPER_LANGUAGES = (
    "af afrikaans,am amharic,ar arabic,as assamese,az azerbaijani,ba bashkir,be belarusian,bg bulgarian,bn bengali,"
    "bo tibetan,br breton,bs bosnian,ca catalan valencian,cs czech,cy welsh,da danish,de german,el greek,en english,"
    "es spanish castilian,et estonian,eu basque,fa persian,fi finnish,fo faroese,fr french,gl galician,gu gujarati,"
    "ha hausa,haw hawaiian,he hebrew,hi hindi,hr croatian,ht haitian haitian_creole,hu hungarian,hy armenian,"
    "id indonesian,is icelandic,it italian,ja japanese,jw javanese,ka georgian,kk kazakh,km khmer,kn kannada,ko korean,"
    "la latin,lb luxembourgish letzeburgesch,ln lingala,lo lao,lt lithuanian,lv latvian,mg malagasy,mi maori,"
    "mk macedonian,ml malayalam,mn mongolian,mr marathi,ms malay,mt maltese,my myanmar burmese,ne nepali,"
    "nl dutch flemish,nn nynorsk,no norwegian,oc occitan,pa punjabi panjabi,pl polish,ps pashto pushto,pt portuguese,"
    "ro romanian moldavian moldovan,ru russian,sa sanskrit,sd sindhi,si sinhala sinhalese,sk slovak,sl slovenian,"
    "sn shona,so somali,sq albanian,sr serbian,su sundanese,sv swedish,sw swahili,ta tamil,te telugu,tg tajik,th thai,"
    "tk turkmen,tl tagalog,tr turkish,tt tatar,uk ukrainian,ur urdu,uz uzbek,vi vietnamese,yi yiddish,yo yoruba,"
    "yue cantonese,zh chinese mandarin"
)


def around(prefix: str, suffix: str) -> Templates:
    """Each text of a pair has its own prefix and suffix."""
    return f"{prefix} $A {suffix}", " ".join(
        [prefix, "$A", suffix, *(f"{w}:1" for w in f"{prefix} $B {suffix}".split())]
    )


def mbart(spec: Spec, options: Options) -> Templates:
    return _around_both("", f"eos {_source_language(spec, options, 'en_XX')}")


def mbart50(spec: Spec, options: Options) -> Templates:
    return _around_both(_source_language(spec, options, "en_XX"), "eos")


def nllb(spec: Spec, options: Options) -> Templates:
    language = _source_language(spec, options, "eng_Latn")
    return _around_both("", f"eos {language}") if options["legacy_behaviour"] else _around_both(language, "eos")


def whisper(spec: Spec, options: Options) -> Templates:
    words = ["startoftranscript"]
    if (language := options["language"]) is not None:
        code = whisper_code(language)
        if not code or f"<|{code}|>" not in spec.tokens():
            raise UnsupportedError(f"language is {language!r:.40}, which this model lacks; give a code such as 'fr'")
        words.append(code)
    if (task := options["task"]) is not None:
        if task not in ("transcribe", "translate"):
            raise UnsupportedError(f"task is {task!r:.40}; give 'transcribe' or 'translate'")
        words.append(task)
    prefix = " ".join(f"<|{word}|>" for word in words + ["notimestamps"] * (not options["predict_timestamps"]))
    return f"{prefix} $A eos", f"{prefix} $A $B:1 eos:1"


def whisper_code(language: str) -> str | None:
    name = language.lower().replace(" ", "_")
    return next((names[0] for names in map(str.split, _WHISPER_LANGUAGES.split(",")) if name in names), None)


def slots(template: str, spec: Spec) -> tuple[Slot, ...]:
    found = []
    for typed in template.split():
        word = typed.removesuffix(":1")
        type_id = int(word != typed)
        if word in ("$A", "$B"):
            found.append(Slot("A" if word == "$A" else "B", type_id))
        else:
            found.append(Slot((_id(word, spec),), type_id))
    return tuple(found)


def _id(word: str, spec: Spec) -> int:
    if word in spec.roles:
        return spec.roles[word]
    if word.isalpha():
        raise TokenizerError(f"there is no {word} token; name it as {word}_token in a tokenizer_config.json")
    if word not in (tokens := spec.tokens()):
        raise TokenizerError(f"its tokenizer class needs the token {word}, which the vocabulary lacks; add it")
    return tokens.index(word)


def _around_both(prefix: str, suffix: str) -> Templates:
    return f"{prefix} $A {suffix}", f"{prefix} $A $B {suffix}"


def _source_language(spec: Spec, options: Options, default: str) -> str:
    tokens, given = spec.tokens(), options["src_lang"]
    if given is None:
        return default if default in tokens else "unk"
    if given not in tokens or not given.isidentifier() or given.isalpha():
        raise UnsupportedError(f"src_lang is {given!r:.40}, which this model lacks; give a code such as {default!r}")
    return str(given)
