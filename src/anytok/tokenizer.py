"""`Tokenizer`, the thin front of every feature. Each lives in its own module, which is imported on first use."""

from __future__ import annotations

from anytok._kernel import Decoder, Encoder, Engine
from anytok.numpy_start import start_numpy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from os import PathLike
    from typing import Any, Literal

    from anytok import tiktoken
    from anytok._kernel import DecodeStream
    from anytok.budgets import Chunk
    from anytok.chat.conversation import Chat
    from anytok.encode_stream import EncodeStream
    from anytok.inputs.batch import Batch
    from anytok.inputs.options import Padding, Side, Strategy, Tensors
    from anytok.offsets import Encoding
    from anytok.prompt import Prompt
    from anytok.ragged import Ragged
    from anytok.roles import Roles
    from anytok.spec import Spec
    from anytok.vocabulary import Vocabulary


def _ragged_type(_: Tokenizer) -> type[Ragged]:
    start_numpy()
    from anytok.ragged import Ragged

    return Ragged


class Tokenizer(Encoder):
    """An immutable tokenizer, made by `anytok.load`. It is safe to share among threads, to fork and to pickle."""

    def __init__(self, tables: dict[str, Any], source: str, engine: Engine | None = None) -> None:
        """`engine` may be that of a tokenizer with the same pipeline and model, to share its caches."""
        engine = engine or Engine(tables["pipeline"], tables["model"])
        super().__init__(engine, tables["prefix"], tables["suffix"], tables["parse_special"])
        self._tables = tables
        self._source = source
        self._decoder = Decoder(tables["decoding"])
        self._spec: Spec | None = None
        self._vocabulary: Vocabulary | None = None
        self._helpers: dict[tuple[Any, ...], Any] = {}

    def __repr__(self) -> str:
        return f"<anytok.Tokenizer of {self.vocab_size} tokens from {self._source!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        from anytok.pickling import pack, unpack

        return unpack, (type(self), pack(self._tables["spec"]), self._source)

    def __copy__(self) -> Tokenizer:
        return self

    def __deepcopy__(self, memo: object) -> Tokenizer:
        return self

    @property
    def source(self) -> str:
        """The file that it came from."""
        return self._source

    @property
    def spec(self) -> Spec:
        """Its whole description, whatever format it came in."""
        if self._spec is None:
            from anytok.spec import Spec

            self._spec = Spec.from_bytes(self._tables["spec"])
        return self._spec

    @property
    def fingerprint(self) -> str:
        """A SHA-256 of its `spec`, which is the same in every release."""
        from anytok.fingerprint import fingerprint

        return fingerprint(self.spec)

    # Encoding. `encode` and `count` are inherited, already compiled.

    def encode_batch(
        self,
        texts: Iterable[str],
        threads: int | None = None,
        *,
        add_special_tokens: bool = True,
        parse_special: bool | None = None,
    ) -> Ragged:
        """The ids of each text, on all cores unless `threads` says otherwise."""
        if isinstance(texts, str):
            raise TypeError("encode_batch takes a list of texts; for one text, call encode")
        ragged: type[Ragged] = self._prepared(_ragged_type)  # an import here would cost as much as a line of text
        return ragged.of_buffers(*self._encode_rows(tuple(texts), add_special_tokens, parse_special, threads))

    def encode_with_offsets(
        self, text: str, add_special_tokens: bool = True, parse_special: bool | None = None
    ) -> Encoding:
        """The ids of `text`, with the span and the word of each."""
        from anytok.offsets import Encoding

        return Encoding(self, text, add_special_tokens, parse_special)

    def encoder(
        self, add_special_tokens: bool = True, parse_special: bool | None = None, *, keep_ids: bool = True
    ) -> EncodeStream:
        """An encoder for text that comes in parts. Without `keep_ids` it does not collect `.ids`."""
        from anytok.encode_stream import EncodeStream

        prefix, suffix = self._affix_ids(add_special_tokens)
        return EncodeStream(self, prefix, suffix, self._parses(parse_special), keep_ids)

    def _affix_ids(self, add_special_tokens: bool) -> tuple[list[int], list[int]]:
        return (self._tables["prefix"], self._tables["suffix"]) if add_special_tokens else ([], [])

    def _parses(self, parse_special: bool | None) -> bool:
        return bool(self._tables["parse_special"] if parse_special is None else parse_special)

    # A model's inputs, and budgets.

    def __call__(
        self,
        texts: str | Iterable[str] | Iterable[Iterable[str]],
        pairs: str | Iterable[str] | Iterable[Iterable[str]] | None = None,
        *,
        add_special_tokens: bool = True,
        parse_special: bool | None = None,
        is_split_into_words: bool = False,
        padding: Padding = False,
        padding_side: Side | None = None,
        pad_to_multiple_of: int | None = None,
        truncation: bool | Strategy = False,
        truncation_side: Side | None = None,
        max_length: int | None = None,
        stride: int = 0,
        return_tensors: Tensors = None,
        return_attention_mask: bool = True,
        return_token_type_ids: bool | None = None,
        return_special_tokens_mask: bool = False,
        return_offsets_mapping: bool = False,
        return_overflowing_tokens: bool = False,
        return_length: bool = False,
    ) -> Batch:
        """A model's inputs for a text or a list of texts, each with its pair if there are `pairs`.

        The options are transformers'. Nothing is padded or truncated unless they ask for it.
        """
        options = dict(locals())
        from anytok.inputs.call import call

        return call(options.pop("self"), **options)

    def truncate(
        self,
        text: str,
        max_tokens: int,
        *,
        keep: Literal["head", "tail"] = "head",
        add_special_tokens: bool = True,
        parse_special: bool | None = None,
    ) -> str:
        """The head or the tail of `text` that encodes to at most `max_tokens` ids. The rest is not read."""
        from anytok.budgets import Budget

        return Budget(self, max_tokens, add_special_tokens, parse_special).truncate(text, keep)

    def chunk(
        self,
        text: str,
        max_tokens: int,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        parse_special: bool | None = None,
    ) -> list[Chunk]:
        """Slices of `text` that each encode to at most `max_tokens` ids, and share at most `overlap` with the last.

        They end between paragraphs if they can, or else sentences, or else words.
        """
        from anytok.budgets import Budget

        return Budget(self, max_tokens, add_special_tokens, parse_special).chunk(text, overlap)

    # Decoding.

    def decode(self, ids: Iterable[int], skip_special_tokens: bool = False, skip_unknown: bool = False) -> str:
        """The text of `ids`: a list, an array or a tensor. Bytes that are not UTF-8 become U+FFFD."""
        return self._decoder.decode(ids, skip_special_tokens, skip_unknown)

    def decode_bytes(self, ids: Iterable[int], skip_special_tokens: bool = False, skip_unknown: bool = False) -> bytes:
        """The same as bytes, which need not be UTF-8."""
        return self._decoder.decode_bytes(ids, skip_special_tokens, skip_unknown)

    def decode_batch(
        self, rows: Iterable[Iterable[int]], skip_special_tokens: bool = False, skip_unknown: bool = False
    ) -> list[str]:
        """The text of each row of a list, a 2-D array or tensor, or the result of `encode_batch`."""
        return self._decoder.decode_batch(rows, skip_special_tokens, skip_unknown)

    def decoder(
        self,
        prompt_ids: Iterable[int] = (),
        stop: str | Iterable[str] = (),
        *,
        stop_ids: Iterable[int] = (),
        skip_special_tokens: bool = False,
        skip_unknown: bool = False,
        keep_history: bool = True,
    ) -> DecodeStream:
        """A decoder for ids that come one at a time. Without `keep_history` it collects no `.text` or `.ids`."""
        return self._decoder.stream(prompt_ids, stop, stop_ids, skip_special_tokens, skip_unknown, keep_history)

    # Roles, and tokenizers derived from this one.

    @property
    def roles(self) -> Roles:
        """The ids of bos, eos, pad, unk, mask, cls, sep and any other roles, as attributes and as a mapping."""
        from anytok.roles import Roles

        return Roles(self._tables["roles"])

    def with_roles(self, /, *, add_missing: bool = False, **roles: str | int | None) -> Tokenizer:
        """A tokenizer in which each role has the given token or id, or with None has none.

        A token that the vocabulary lacks is an error, unless `add_missing` adds it as a special token.
        """
        from anytok.deriving import with_roles

        return with_roles(self, roles, add_missing)

    def with_tokens(
        self,
        tokens: Iterable[str],
        special: bool = False,
        *,
        normalized: bool | None = None,
        single_word: bool = False,
        lstrip: bool = False,
        rstrip: bool = False,
    ) -> Tokenizer:
        """A tokenizer that takes `tokens` whole out of any text. Those that are new get the next ids.

        They are looked for in the `normalized` text unless they are special. The other flags are tokenizer.json's.
        """
        from anytok.deriving import with_tokens

        return with_tokens(self, tokens, special, normalized, single_word=single_word, lstrip=lstrip, rstrip=rstrip)

    def with_affixes(
        self, prefix: Iterable[str | int] | None = None, suffix: Iterable[str | int] | None = None
    ) -> Tokenizer:
        """A tokenizer that puts other roles, tokens or ids around a text or a pair. None keeps that side."""
        from anytok.deriving import with_affixes

        return with_affixes(self, prefix, suffix)

    def to_transformers(self, *, accept: Iterable[str] = (), **options: Any) -> Any:
        """A transformers tokenizer that runs on this one. `options` are its own, such as `padding_side`.

        `accept` is as in `save`, for the tokenizer.json behind its `save_pretrained` and `backend_tokenizer`.
        """
        from anytok.extras import require

        require("transformers", "transformers")
        from anytok.adapters.transformers import to_transformers

        return to_transformers(self, {"accept": accept, **options})

    # Conversations and prompts.

    def chat(
        self,
        messages: Iterable[Any],
        tools: Iterable[Any] | None = None,
        add_generation_prompt: bool = False,
        *,
        continue_final_message: bool = False,
        template: str | None = None,
        max_tokens: int | None = None,
        add_special_tokens: bool = False,
        parse_special: bool = False,
        variables: Mapping[str, Any] | None = None,
        **named_variables: Any,
    ) -> Chat:
        """A conversation's `.ids`, `.text`, `.assistant_mask` and `.labels`, by the model's chat template.

        The text of a control token in a message stays text, unless `parse_special`. `template` is a Jinja source or the
        name of one of the model's. `max_tokens` drops the oldest turns. Other keywords are the template's variables.
        """
        from anytok.chat.conversation import chat

        return chat(
            self,
            messages,
            tools,
            add_generation_prompt,
            continue_final_message,
            template,
            max_tokens,
            add_special_tokens,
            parse_special,
            variables,
            named_variables,
        )

    def chat_batch(
        self,
        conversations: Iterable[Iterable[Any]],
        *,
        labels: bool = False,
        padding: Padding = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: Side | None = None,
        return_tensors: Tensors = None,
        **options: Any,
    ) -> Batch:
        """Padded `input_ids` and `attention_mask`, with `labels` and `assistant_mask` if asked. See `chat`."""
        from anytok.chat.conversation import pad_chats
        from anytok.chat.messages import read_tools

        if options.get("tools") is not None:
            options["tools"] = read_tools(options["tools"])  # once, since they may come from an iterator
        return pad_chats(
            self,
            [self.chat(messages, **options) for messages in conversations],
            labels,
            padding=padding,
            max_length=max_length,
            pad_to_multiple_of=pad_to_multiple_of,
            padding_side=padding_side,
            return_tensors=return_tensors,
        )

    def prompt(self, add_special_tokens: bool = False, parse_special: bool = False) -> Prompt:
        """An empty builder of ids and masks, for prompts that no template makes."""
        from anytok.prompt import Prompt

        return Prompt(self, add_special_tokens, parse_special)

    def _prepared(self, make: Callable[..., Any], *arguments: str) -> Any:
        """`make(self, *arguments)`, kept for the next call."""
        helper = self._helpers.get((make, arguments))
        if helper is None:
            if len(self._helpers) >= 32:
                self._helpers.clear()
            helper = self._helpers[make, arguments] = make(self, *arguments)
        return helper

    def to_tiktoken(self, name: str | None = None) -> tiktoken.Encoding:
        """This tokenizer behind the interface of `tiktoken.Encoding`."""
        from anytok.tiktoken import Encoding

        return Encoding.of(self, name or self._source)

    # The vocabulary.

    @property
    def vocab_size(self) -> int:
        """One more than the highest id, added tokens included."""
        return int(self._tables["vocab_size"])

    @property
    def vocabulary(self) -> Vocabulary:
        """A read-only mapping from each token's spelling to its id."""
        if self._vocabulary is None:
            from anytok.vocabulary import Vocabulary

            self._vocabulary = Vocabulary(self.spec, self._tables["renamed"])
        return self._vocabulary

    def token_to_id(self, token: str) -> int | None:
        """The id of a token, spelt as the vocabulary spells it, or None if there is none."""
        return self.vocabulary.get(token)

    def id_to_token(self, id: int) -> str:
        return self.vocabulary.token(id)

    def token_bytes(self, id: int) -> bytes:
        """The bytes that a token stands for in the middle of a text."""
        return self._decoder.token_bytes(id)

    # Saving.

    def save(self, folder: str | PathLike[str], *, accept: Iterable[str] = ()) -> None:
        """Writes a tokenizer.json and its configuration, which anytok, tokenizers and transformers all load.

        Raises `UnsupportedError` if that format cannot express this tokenizer exactly, naming each difference.
        `accept` lists the names of those that may be.
        """
        from anytok.export import save

        save(self.spec, folder, accept)
