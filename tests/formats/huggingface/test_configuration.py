import json

import pytest
import zoo

from anytok import TokenizerError, formats
from anytok.sources import locate

ROLES = ["bos", "eos", "pad", "unk", "mask", "cls", "sep"]
TOKENS = ["a", "<s>", "</s>", "<pad>", "<x>"]


def read(source):
    return formats.read(locate(source, None, None))


@pytest.fixture
def configured(tmp_path):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [{"id": id, "content": token, "special": True, **flags} for id, token in enumerate(TOKENS) if id]
    model = {"type": "BPE", "vocab": {"a": 0}, "merges": []}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": model, "added_tokens": added}))

    def configured(**files):
        for name, content in files.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(content))
        return read(tmp_path / "tokenizer.json")

    return configured


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", "roberta", "smollm2", "modernbert"])
def test_real_repositories_get_what_transformers_gives(name):
    from transformers import AutoTokenizer

    spec, reference = read(zoo.folder(name)), AutoTokenizer.from_pretrained(zoo.folder(name))
    assert {role: spec.roles.get(role) for role in ROLES} == {r: getattr(reference, f"{r}_token_id") for r in ROLES}
    assert spec.model_max_length == reference.model_max_length
    assert spec.chat_templates.get("default") == reference.chat_template


def test_xlm_r_gets_its_roles_from_its_model_type():
    assert read(zoo.folder("xlm-r")).roles == dict(zip(ROLES, [0, 2, 1, 3, 250001, 0, 2], strict=True))


def test_a_lone_file_gets_the_roles_that_its_tokens_spell(configured):
    assert configured().roles == {"bos": 1, "eos": 2, "pad": 3}


def test_the_configuration_beats_the_defaults_of_its_class(configured):
    settings = {
        "tokenizer_class": "LlamaTokenizerFast",
        "bos_token": None,
        "pad_token": {"content": "a"},
        "mask_token": "absent",
        "add_bos_token": True,
        "extra_special_tokens": {"image_token": "<x>"},
        "model_max_length": 10**30,
    }
    spec = configured(tokenizer_config=settings)
    assert spec.roles == {"eos": 2, "pad": 0, "image": 4}
    assert spec.model_max_length is None
    assert len(spec.single) == 1
    assert configured(special_tokens_map={"eos_token": "<x>"}).roles["eos"] == 4


def test_template_files_beat_the_configuration(configured, tmp_path):
    listed = [{"name": "default", "template": "D"}, {"name": "rag", "template": "R"}]
    assert configured(tokenizer_config={"chat_template": listed}).chat_templates == {"default": "D", "rag": "R"}
    (tmp_path / "chat_template.jinja").write_bytes(b"\xef\xbb\xbfone\r\ntwo")
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates" / "tool_use.jinja").write_text("T")
    assert configured().chat_templates == {"default": "one\ntwo", "tool_use": "T"}


def test_a_file_under_an_unusual_name_takes_no_configuration(configured, tmp_path):
    configured(tokenizer_config={"model_max_length": 7})
    (tmp_path / "other.json").write_bytes((tmp_path / "tokenizer.json").read_bytes())
    assert read(tmp_path / "tokenizer.json").model_max_length == 7
    assert read(tmp_path / "other.json").model_max_length is None


def test_a_damaged_configuration_is_named(configured, tmp_path):
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": ')
    with pytest.raises(TokenizerError, match=r"^\S*tokenizer_config.json: it is not JSON"):
        configured()
