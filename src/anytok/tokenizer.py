"""`Tokenizer`, whose methods hand its core to the features. Each of those is imported on first use."""

from __future__ import annotations

from anytok._kernel import Encoder
from anytok.support.imports import LazyModule
from anytok.support.memo import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from os import PathLike
    from typing import Any, ClassVar, Literal, Unpack

    from anytok import export, pickling
    from anytok._kernel import Decoder, DecodeStream
    from anytok.chat import conversation, replies
    from anytok.chat import prompt as prompts
    from anytok.core import Core, deriving
    from anytok.core.roles import Roles
    from anytok.core.vocabulary import Vocabulary
    from anytok.encoding import budgets, offsets, ragged, sampling, stream
    from anytok.inputs import call
    from anytok.inputs.batch import Batch
    from anytok.inputs.options import CallOptions, Padding, Side, Tensors
    from anytok.spec import Spec
    from anytok.spec import fingerprint as fingerprints
else:
    budgets = LazyModule("anytok.encoding.budgets")
    call = LazyModule("anytok.inputs.call")
    conversation = LazyModule("anytok.chat.conversation")
    deriving = LazyModule("anytok.core.deriving")
    export = LazyModule("anytok.export")
    fingerprints = LazyModule("anytok.spec.fingerprint")
    offsets = LazyModule("anytok.encoding.offsets")
    pickling = LazyModule("anytok.pickling")
    prompts = LazyModule("anytok.chat.prompt")
    ragged = LazyModule("anytok.encoding.ragged")
    replies = LazyModule("anytok.chat.replies")
    sampling = LazyModule("anytok.encoding.sampling")
    stream = LazyModule("anytok.encoding.stream")


class Tokenizer(Encoder):
    """An immutable tokenizer, made by `anytok.load`. It is safe to share among threads, to fork and to pickle."""

    # Adapters are built on a `Tokenizer`, so these are defined in `anytok.adapters` and bound in `anytok`, above both.
    to_tiktoken: ClassVar[Callable[..., Any]]
    to_transformers: ClassVar[Callable[..., Any]]
    _make_core: Callable[[], Core] | None = None

    def __init__(self, core: Core) -> None:
        self.core = core
        self._start()

    @staticmethod
    def later(make_core: Callable[[], Core]) -> Tokenizer:
        """One whose core is made when it is first used."""
        tokenizer = Tokenizer.__new__(Tokenizer)
        tokenizer._make_core = make_core
        return tokenizer

    @cached_property
    def core(self) -> Core:
        if self._make_core is None:
            raise TypeError("this tokenizer was never initialised; make one with anytok.load")
        return self._make_core()

    @cached_property
    def _decoder(self) -> Decoder:
        return self.core.decoder

    def _start(self) -> None:
        super().__init__(self.core.engine, *self.core.affixes(True), self.core.parses(None))

    def __repr__(self) -> str:
        return f"<anytok.Tokenizer of {self.vocab_size} tokens from {self.source!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.unpack, (type(self), self.core.packed(), self.source)

    def __copy__(self) -> Tokenizer:
        return self

    def __deepcopy__(self, memo: object) -> Tokenizer:
        return self

    @property
    def source(self) -> str:
        """The file that it came from."""
        return self.core.source

    @property
    def spec(self) -> Spec:
        """Its whole description, whatever format it came in."""
        return self.core.spec

    @property
    def fingerprint(self) -> str:
        """A SHA-256 of its `spec`, which is the same in every release."""
        return fingerprints.fingerprint(self.spec)

    # Encoding. `encode` and `count` are inherited, already compiled.

    def encode_batch(
        self,
        texts: Iterable[str],
        threads: int | None = None,
        *,
        add_special_tokens: bool = True,
        parse_special: bool | None = None,
    ) -> ragged.Ragged:
        """The ids of each text, on all cores unless `threads` says otherwise."""
        ids, starts = self.core.encode_rows(texts, add_special_tokens, parse_special, threads)
        return ragged.Ragged(ids, starts)

    def encode_with_offsets(
        self, text: str, add_special_tokens: bool = True, parse_special: bool | None = None
    ) -> offsets.Tokenization:
        """The ids of `text`, with the span and the word of each."""
        return offsets.Tokenization(self.core, text, add_special_tokens, parse_special)

    def encoder(
        self, add_special_tokens: bool = True, parse_special: bool | None = None, *, keep_ids: bool = True
    ) -> stream.EncodeStream:
        """An encoder for text that comes in parts. Without `keep_ids` it does not collect `.ids`."""
        return stream.EncodeStream(self.core, add_special_tokens, parse_special, keep_ids)

    def sample(
        self,
        text: str,
        dropout: float | None = None,
        alpha: float | None = None,
        seed: int | None = None,
        *,
        add_special_tokens: bool = True,
        parse_special: bool | None = None,
    ) -> list[int]:
        """The ids of a random segmentation of `text`, by BPE `dropout` or Unigram's `alpha`. The default is 0.1."""
        return sampling.sample(self.core, text, dropout, alpha, seed, add_special_tokens, parse_special)

    # A model's inputs, and budgets.

    def __call__(
        self,
        texts: str | Iterable[str] | Iterable[Iterable[str]],
        pairs: str | Iterable[str] | Iterable[Iterable[str]] | None = None,
        **options: Unpack[CallOptions],
    ) -> Batch:
        """A model's inputs for a text or a list of texts, each with its pair if there are `pairs`.

        The options are transformers', and `CallOptions` lists them. Nothing is padded or truncated unasked.
        """
        return call.call(self.core, texts, pairs, options)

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
        return budgets.Budget(self.core, max_tokens, add_special_tokens, parse_special).truncate(text, keep)

    def chunk(
        self,
        text: str,
        max_tokens: int,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        parse_special: bool | None = None,
    ) -> list[budgets.Chunk]:
        """Slices of `text` that each encode to at most `max_tokens` ids, and share at most `overlap` with the last.

        They end between paragraphs if they can, or else sentences, or else words.
        """
        return budgets.Budget(self.core, max_tokens, add_special_tokens, parse_special).chunk(text, overlap)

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
        return self.core.roles

    def with_roles(self, /, *, add_missing: bool = False, **roles: str | int | None) -> Tokenizer:
        """A tokenizer in which each role has the given token or id, or with None has none.

        A token that the vocabulary lacks is an error, unless `add_missing` adds it as a special token.
        """
        return self._with(deriving.with_roles(self.core, roles, add_missing))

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
        return self._with(
            deriving.with_tokens(
                self.core, tokens, special, normalized, single_word=single_word, lstrip=lstrip, rstrip=rstrip
            )
        )

    def with_affixes(
        self, prefix: Iterable[str | int] | None = None, suffix: Iterable[str | int] | None = None
    ) -> Tokenizer:
        """A tokenizer that puts other roles, tokens or ids around a text or a pair. None keeps that side."""
        return self._with(deriving.with_affixes(self.core, prefix, suffix))

    def _with(self, core: Core) -> Tokenizer:
        return self if core is self.core else Tokenizer(core)

    # Conversations and prompts.

    def chat(
        self,
        messages: Iterable[Any],
        tools: Iterable[Any] | None = None,
        add_generation_prompt: bool = False,
        *,
        documents: Iterable[Any] | None = None,
        continue_final_message: bool | str = False,
        template: str | None = None,
        strict: bool = True,
        max_tokens: int | None = None,
        add_special_tokens: bool = False,
        add_stop_token: bool = False,
        parse_special: bool = False,
        variables: Mapping[str, Any] | None = None,
        **named_variables: Any,
    ) -> conversation.Chat:
        """A conversation's `.ids`, `.text`, `.assistant_mask` and `.labels`, by the model's chat template.

        The text of a control token in a message stays text, unless `parse_special`. A part that the template would
        leave out is an error, unless `strict` is off. `template` is a Jinja source or the name of one of the model's.
        `max_tokens` drops the oldest turns. Other keywords are the template's variables.
        """
        return conversation.ChatEncoder(
            self.core,
            tools,
            add_generation_prompt,
            documents=documents,
            continue_final_message=continue_final_message,
            template=template,
            strict=strict,
            max_tokens=max_tokens,
            add_special_tokens=add_special_tokens,
            add_stop_token=add_stop_token,
            parse_special=parse_special,
            variables=variables,
            **named_variables,
        )(messages)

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
        return conversation.chat_batch(
            self.core,
            conversations,
            labels,
            options,
            padding=padding,
            max_length=max_length,
            pad_to_multiple_of=pad_to_multiple_of,
            padding_side=padding_side,
            return_tensors=return_tensors,
        )

    def parse_reply(
        self,
        ids: Iterable[int],
        prompt_ids: Iterable[int] = (),
        tools: Iterable[Any] | None = None,
        template: str | Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The message that generated `ids` hold: its `content`, and any `reasoning_content` and `tool_calls`.

        The prompt shows where the reply starts, and `tools` give the arguments their types. The format is that of the
        model's `response_template`, or else is worked out from its chat template. `template` is one of either kind.
        """
        return replies.parse_reply(self.core, ids, prompt_ids, tools, template)

    def reply_stream(
        self,
        prompt_ids: Iterable[int] = (),
        tools: Iterable[Any] | None = None,
        template: str | Mapping[str, Any] | None = None,
        stop: str | Iterable[str] = (),
    ) -> replies.ReplyStream:
        """`parse_reply` for ids that come one at a time, giving OpenAI-style deltas. It ends before any of `stop`."""
        return replies.reply_stream(self.core, prompt_ids, tools, template, stop)

    def prompt(self, add_special_tokens: bool = False, parse_special: bool = False) -> prompts.Prompt:
        """An empty builder of ids and masks, for prompts that no template makes."""
        return prompts.Prompt(self.core, add_special_tokens, parse_special)

    # The vocabulary.

    @property
    def vocab_size(self) -> int:
        """One more than the highest id, added tokens included."""
        return self.core.vocab_size

    @property
    def vocabulary(self) -> Vocabulary:
        """A read-only mapping from each token's spelling to its id."""
        return self.core.vocabulary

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
        export.save(self.spec, folder, accept)
