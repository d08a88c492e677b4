"""vLLM's own renderer, with the ids of `tok.chat` in place of those of the rendered text."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from vllm.exceptions import VLLMValidationError
from vllm.renderers.hf import PROMPT_EMBEDS_PLACEHOLDER_TOKEN, HfRenderer
from vllm.renderers.registry import RENDERER_REGISTRY
from vllm.tokenizers import TokenizerRegistry

from anytok.adapters.vllm import NAME
from anytok.adapters.vllm.tokenizer import ChatText
from anytok.errors import UnsupportedError
from anytok.support.imports import importing

_MODALITIES = ("image", "audio", "video")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal", "thinking", "tool_reference")
# vLLM chooses these only for some models of the type, or only when it is told to.
_OPTIONAL_MODES = (NAME, "mistral", "cohere")


class AnytokRenderer(HfRenderer):  # type: ignore[misc]
    def __init__(self, config: Any, tokenizer: Any) -> None:
        _refuse_own_rendering(config.model_config.hf_config)
        super().__init__(config, tokenizer)

    def warmup(self, *chat_params: Any, **options: Any) -> None:
        if self.tokenizer is not None:
            # Before vLLM 0.36 the server's settings come only as this argument.
            settings = chat_params[0] if chat_params else options.get("chat_params") or self.chat_template_config
            self.tokenizer.server_template = settings.chat_template
            # Else the first request would hold up all others while the backend that streams text is built.
            _ = self.tokenizer.backend_tokenizer
        super().warmup(*chat_params, **options)

    def render_messages(self, messages: list[Any], params: Any) -> Any:
        return super().render_messages(messages, self._with_placeholders(messages, params))

    async def render_messages_async(self, messages: list[Any], params: Any) -> Any:
        return await super().render_messages_async(messages, self._with_placeholders(messages, params))

    def tokenize_prompt(self, prompt: Any, params: Any) -> Any:
        return super().tokenize_prompt(self._with_ids(prompt, params), params)

    async def tokenize_prompt_async(self, prompt: Any, params: Any) -> Any:
        return await super().tokenize_prompt_async(self._with_ids(prompt, params), params)

    def _with_placeholders(self, messages: list[Any], params: Any) -> Any:
        """Sets `media_placeholders` in every case, so that no client can."""
        placeholders = []
        if self.model_config.enable_prompt_embeds:
            placeholders.append(PROMPT_EMBEDS_PLACEHOLDER_TOKEN)
        if self.model_config.is_multimodal_model and (count := sum(map(_count_media, messages))):
            placeholders += self._placeholders(count)
        return replace(params, chat_template_kwargs=params.chat_template_kwargs | {"media_placeholders": placeholders})

    def _placeholders(self, count: int) -> set[str]:
        """All that the model may put for `count` items. Some models number them."""
        with importing:
            from vllm.model_executor.model_loader import get_model_cls

        model = get_model_cls(self.model_config)
        found: set[str | None] = set()
        for modality in _MODALITIES:
            try:
                found.update(model.get_placeholder_str(modality, number + 1) for number in range(count))
            except ValueError:
                continue  # the model does not take this modality
        return set(filter(None, found))

    def _with_ids(self, prompt: dict[str, Any], params: Any) -> dict[str, Any]:
        """A rendered chat's prompt with what vLLM would get by calling the tokenizer. Any other prompt as it is."""
        text, tokenizer = prompt.get("prompt"), self.tokenizer
        if not isinstance(text, ChatText):
            return prompt
        if params.do_lower_case:
            raise VLLMValidationError("--tokenizer-mode anytok can't apply this model's do_lower_case to a chat")
        params.apply_pre_tokenization(tokenizer, dict(prompt))  # refuses a text that is far too long
        prefix, suffix = tokenizer.anytok.core.affixes(params.add_special_tokens)
        ids, kept, cutting = text.chat.ids, slice(None), params.get_encode_kwargs()
        prompt = prompt | {"prompt": text.chat.text}
        if cutting["truncation"] and len(ids) > (room := max(cutting["max_length"] - len(prefix + suffix), 0)):
            kept = slice(room) if tokenizer.truncation_side == "right" else slice(len(ids) - room, None)
            ids = ids[kept]
            if params.needs_detokenization:
                prompt["prompt"] = tokenizer.decode(ids)
        prompt["prompt_token_ids"] = ids
        if prefix or suffix:
            prompt["prompt_token_ids"] = [*prefix, *ids, *suffix]
            prompt["prompt_special_tokens_mask"] = [1] * len(prefix) + [0] * len(ids) + [1] * len(suffix)
        if params.return_token_offsets and not prompt.get("multi_modal_data"):
            spans = [(start, end) for start, end in text.chat.offsets[kept].tolist()]
            prompt["prompt_token_offsets"] = [(0, 0)] * len(prefix) + spans + [(0, 0)] * len(suffix)
        return prompt


def _count_media(message: dict[str, Any]) -> int:
    content = message.get("content")
    parts = content if isinstance(content, list | tuple) else ()
    return sum(isinstance(part, dict) and part.get("type") not in _TEXT_PARTS for part in parts)


def _refuse_own_rendering(hf_config: Any) -> None:
    """For some models vLLM writes the prompt with code of its own, so their chat template would give other ids."""
    stock = TokenizerRegistry.tokenizers["hf"], RENDERER_REGISTRY.renderers["hf"]
    has_own_mode = any(
        hf_config.model_type.startswith(mode) and (TokenizerRegistry.tokenizers.get(mode), renderer) != stock
        for mode, renderer in RENDERER_REGISTRY.renderers.items()
        if mode not in _OPTIONAL_MODES
    )
    if has_own_mode or getattr(hf_config, "use_unified_vision_chunk", False):
        raise UnsupportedError(
            f"vLLM renders the chats of {hf_config.model_type} models with code of its own;"
            " leave out --tokenizer-mode anytok"
        )
