"""The tokenizer that vLLM is given: the transformers drop-in, with chats that go through `tok.chat`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from vllm.tokenizers.hf import ThreadSafeHFTokenizerMixin, get_cached_tokenizer

from anytok.adapters.transformers import AnytokTokenizer
from anytok.adapters.transformers_backend import ENCODING_DIFFERENCES
from anytok.adapters.transformers_chat import apply_template
from anytok.chat.conversation import Chat
from anytok.chat.jinja.authorship import vouched
from anytok.core.controls import any_of


class ChatText(str):
    """A rendered conversation. vLLM hands only text from rendering to encoding, so the text carries its `chat`."""

    __slots__ = ("chat",)
    chat: Chat


class ServedTokenizer(AnytokTokenizer, ThreadSafeHFTokenizerMixin):  # type: ignore[misc]
    """The second base tells vLLM that threads may share it, with no pool of copies."""

    # That of `--chat-template`, which vLLM does not tell its parsers.
    server_template: str | None = None

    def apply_chat_template(self, conversation: Any, *, media_placeholders: Sequence[str] = (), **options: Any) -> Any:
        """vLLM writes `media_placeholders` into the text of messages, where they are meant as tokens."""
        if media_placeholders:
            conversation = [_with_placeholders(message, media_placeholders) for message in conversation]
        options["sanitize_control_tokens"] = True
        result = apply_template(self, conversation, **options)
        if not isinstance(result, Chat):
            return result
        text = ChatText(result.text)
        text.chat = result
        return text


def _with_placeholders(message: dict[str, Any], placeholders: Sequence[str]) -> dict[str, Any]:
    pattern = any_of(placeholders)

    def marked(value: Any) -> Any:
        if isinstance(value, list):
            return [part | {"text": marked(part["text"])} if "text" in part else part for part in value]
        return vouched(value, pattern) if isinstance(value, str) and pattern.search(value) else value

    return message | {
        key: marked(message[key]) for key in message.keys() & {"content", "reasoning", "reasoning_content"}
    }


class Loader:
    @staticmethod
    def from_pretrained(source: Any, *, download_dir: str | None = None, **options: Any) -> Any:
        # vLLM takes no ids from the backend: it streams text through it, and reads its vocabulary for grammars.
        tokenizer = ServedTokenizer.from_pretrained(
            source, cache_dir=download_dir, accept=ENCODING_DIFFERENCES, **options
        )
        tokens = tokenizer.tokenize("a")
        if "".join(tokens) == "▁a" and tokenizer.convert_tokens_to_string(tokens) == "a":
            # Logprobs put back the space that decoding strips. vLLM 0.33 can't find its marker in Llama 2's file.
            tokenizer._vllm_space_marker_cache = "▁"
        return get_cached_tokenizer(tokenizer)
