"""vLLM's renderer in both modes, on real templates, and with images and embeddings."""

import base64
import io
from copy import deepcopy
from itertools import product

import agents
import pytest
import vllm_servers
import zoo
from conversations import TOOLS, message, turns
from PIL import Image
from transformers.utils import chat_template_utils
from vllm.exceptions import VLLMValidationError
from vllm.renderers import ChatParams, TokenizeParams

from anytok import UnsupportedError

SEEING = "HuggingFaceTB/SmolVLM-256M-Instruct"
PLAIN = turns("Where do herons nest? 東京", "In tall trees.", "And in winter?")
# As for a model whose template takes no parts, so that vLLM writes the placeholders into the text.
TEXT_TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end_of_utterance>{% endfor %}"


def rendered(renderer, messages, template=None, encoding=None, **variables):
    chat = ChatParams(template, chat_template_kwargs={"add_generation_prompt": True, "tokenize": False} | variables)
    encoding = TokenizeParams(**{"max_total_tokens": 8000, "add_special_tokens": False} | (encoding or {}))
    return renderer.render_chat([messages], chat, encoding)[1][0]


def both(model=vllm_servers.MODEL, **options):
    return [vllm_servers.renderer(model, mode, **options) for mode in ("anytok", "hf")]


def test_real_templates():
    (ours, theirs), compared = both(), 0
    trace = deepcopy(agents.TRACE)
    if not hasattr(chat_template_utils, "_alias_reasoning_fields"):
        del trace[1]["reasoning"]  # this release of transformers loses it for a template that reads `thinking`
    cases = [([message("system", "Be brief."), *PLAIN], {"enable_thinking": False}), (trace, {"tools": TOOLS})]
    for path, (messages, variables) in product(sorted(zoo.data("templates").glob("*.jinja")), cases):
        try:
            expected = rendered(theirs, deepcopy(messages), path.read_text(), **variables)
        except VLLMValidationError:
            continue
        found = rendered(ours, deepcopy(messages), path.read_text(), **variables)
        assert found["prompt"] == expected["prompt"], path.name
        # The stock mode does not split digits as SmolLM2's file says, so the file judges the ids.
        assert found["prompt_token_ids"] == ours.tokenizer.backend_tokenizer.encode(found["prompt"]).ids, path.name
        compared += 1
    assert compared > 80


@pytest.mark.parametrize("side", [None, "left", "right"])
@pytest.mark.parametrize("length", [None, 1, 7])
def test_truncation_treats_the_added_bos_as_the_stock_mode_does(side, length):
    encoding = {"truncate_prompt_tokens": length, "truncation_side": side, "add_special_tokens": True}
    encoding |= {"return_token_offsets": True}
    ours, theirs = (
        rendered(each, PLAIN, TEXT_TEMPLATE, encoding) for each in both(tokenizer=str(zoo.folder("llama-2")))
    )
    for key in "prompt_token_ids", "prompt_token_offsets":
        assert ours[key] == theirs[key]


def with_image(text):
    file = io.BytesIO()
    Image.new("RGB", (64, 48), "teal").save(file, "PNG")
    url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    return [message("user", [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": text}])]


@pytest.mark.parametrize("template", [None, TEXT_TEMPLATE])
def test_images(template):
    renderers = both(SEEING)
    ours, theirs = (rendered(each, with_image("What is this?"), template) for each in renderers)
    assert ours["prompt_token_ids"] == theirs["prompt_token_ids"]
    assert ours["mm_placeholders"]["image"][0].length == theirs["mm_placeholders"]["image"][0].length > 60
    end, image = renderers[0].tokenizer.convert_tokens_to_ids(["<end_of_utterance>", "<image>"])
    assert rendered(renderers[0], with_image("<end_of_utterance>"), template)["prompt_token_ids"].count(end) == 1
    assert image not in rendered(renderers[0], turns("What is <image>?"), template)["prompt_token_ids"]


def test_embeddings_in_a_message():
    import torch

    file = io.BytesIO()
    torch.save(torch.ones(3, 576), file)
    parts = [
        {"type": "prompt_embeds", "data": base64.b64encode(file.getvalue()).decode()},
        {"type": "text", "text": "?"},
    ]
    renderers = both(enable_prompt_embeds=True)
    ours, theirs = (rendered(each, [message("user", parts)], tokenize=True) for each in renderers)
    assert (ours["prompt_token_ids"], ours["is_token_ids"]) == (theirs["prompt_token_ids"], theirs["is_token_ids"])
    assert ours["is_token_ids"].count(False) == 3


def test_a_model_that_vllm_renders_by_its_own_code_is_refused():
    from anytok.adapters.vllm.renderer import AnytokRenderer

    config = vllm_servers.renderer(vllm_servers.MODEL, "anytok").config
    with pytest.MonkeyPatch.context() as patch, pytest.raises(UnsupportedError, match="deepseek_v32"):
        patch.setattr(config.model_config.hf_config, "model_type", "deepseek_v32")
        AnytokRenderer(config, None)
