"""From a block of records to the documents of each split."""

from array import array
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from anytok.core import Core
from anytok.core.controls import control_tokens
from anytok.corpus.conversations import check_names, find_conversation
from anytok.corpus.documents import LEARNT, Documents
from anytok.corpus.loss import LossMeter
from anytok.corpus.manifest import Counts, Options
from anytok.corpus.reading.blocks import Block
from anytok.corpus.reading.records import Parsed, Texts, read_conversations, read_texts, utf8
from anytok.errors import TokenizerError
from anytok.support.imports import importing


class Encoded(NamedTuple):
    """`lengths` are those of all the good records, kept or not. `lines` and `bad` are as in `Parsed`."""

    splits: dict[str, Documents]
    counts: Counts
    lengths: Any
    lines: int
    bad: list[tuple[int, str]]


class BlockEncoder(NamedTuple):
    """`core` puts the affixes around a text, and `template` is as in `chat`."""

    core: Core
    options: Options
    template: str | None

    def encode(self, block: Block) -> Encoded:
        options = self.options
        parsed = self._encode_chats(block) if options.chat else read_texts(block, options.field, self._encode_texts)
        documents, counts = parsed.content
        splits = _split(_select(documents, options, counts), options.validation)
        counts.documents = sum(len(part.lengths) for part in splits.values())
        counts.validation_documents = len(splits["validation"].lengths) if options.validation else 0
        return Encoded(splits, counts, documents.lengths, parsed.lines, parsed.bad)

    def _encode_texts(self, texts: Texts) -> tuple[Documents, Counts]:
        options = self.options
        ids, starts = self.core.encode_utf8(texts.data, texts.bounds.data, True, options.parse_special, 1)
        lengths = np.diff(np.frombuffer(starts, np.int64)).astype(np.int32)
        documents = Documents(np.frombuffer(ids, np.uint32).astype(options.dtype), lengths)
        counts = self.core.memo(LossMeter).measure(texts, documents, options.parse_special)
        return self._affixed_once(texts, documents) if options.parse_special else documents, counts

    def _affixed_once(self, texts: Texts, documents: Documents) -> Documents:
        """A text that is already templated may have its own BOS or EOS, and a line end after that."""
        prefix, suffix, bounds = self.options.prefix, self.options.suffix, documents.bounds
        spelt = {id_: name for name, id_ in self.core.special_ids.items()}
        ending = "".join(spelt[id_] for id_ in suffix) if spelt.keys() >= set(suffix) else None
        starts, ends = bounds[:-1].copy(), bounds[1:].copy()
        for index, (start, end) in enumerate(pairwise(bounds.tolist())):
            own = documents.ids[start + len(prefix) : end - len(suffix)]
            is_closed = own[len(own) - len(suffix) :].tolist() == suffix
            starts[index] += len(prefix) * (own[: len(prefix)].tolist() == prefix)
            ends[index] -= len(suffix) * (is_closed or bool(ending and texts[index].rstrip().endswith(ending)))
        return documents.slices(starts, ends - starts)

    def chat_encoder(self, setting: dict[str, Any]) -> Any:
        with importing:
            from anytok.chat.conversation import ChatEncoder

        template, parses, strict = self.template, self.options.parse_special, self.options.strict
        try:
            return ChatEncoder(
                self.core, template=template, parse_special=parses, strict=strict, add_stop_token=True, **setting
            )
        except TypeError as error:
            raise TokenizerError(str(error)) from None

    def _encode_chats(self, block: Block) -> Parsed[tuple[Documents, Counts]]:
        ids, lengths, learnt, unclosed = array("I"), [], [], list[bool]()
        stops = self.core.memo(_stop_ids)
        encoders: dict[str, Any] = {}
        templates = [self.template or "", *self.core.spec.chat_templates.values()]

        def encode(record: dict[str, Any]) -> bytes:
            messages, setting = conversation = find_conversation(record, self.options.field)
            if self.options.strict:
                check_names(conversation, templates)
            if (key := repr(setting)) not in encoders:
                encoders[key] = self.chat_encoder(setting)
            chat = encoders[key](messages)
            learnt.extend([slice(len(ids) + run.start, len(ids) + run.stop) for run in chat.learnt])
            unclosed.extend(stops.isdisjoint(chat.ids[run.start : run.stop][-3:]) for run in chat.learnt[-1:])
            ids.fromlist(chat.ids)
            lengths.append(len(chat.ids))
            return utf8(chat.text)

        texts, lines, bad = read_conversations(block, encode)
        documents = Documents(np.frombuffer(ids, np.uint32), np.array(lengths, np.int32))
        counts = self.core.memo(LossMeter).measure(Texts.of(texts), documents, True)
        counts.without_stop_token = sum(unclosed)
        for run in learnt:
            documents.ids[run] |= LEARNT
        return Parsed((documents, counts), lines, bad)


def _stop_ids(core: Core) -> set[int | None]:
    return {core.roles.eos, *(token.id for token in control_tokens(core))}


def _select(documents: Documents, options: Options, counts: Counts) -> Documents:
    """Drops or truncates what is too long, and then drops the conversations that have nothing to learn."""
    kept = np.ones(len(documents.lengths), bool)
    overlong = ~kept
    if options.max_length and options.overlong:
        overlong = documents.lengths > options.max_length
        if options.overlong == "drop":
            kept, counts.dropped = ~overlong, int(overlong.sum())
        elif overlong.any():
            documents = documents.slices(documents.bounds[:-1], np.minimum(documents.lengths, options.max_length))
    if options.chat:
        learnt = documents.count_each(documents.ids >= LEARNT)
        counts.nothing_to_learn = int((kept & (learnt == 0)).sum())
        kept &= learnt > 0
        counts.learnt_tokens = int(learnt[kept].sum())
    counts.truncated = int((kept & overlong).sum())
    return documents if kept.all() else documents.take(np.flatnonzero(kept))


def _split(documents: Documents, validation: float | None) -> dict[str, Documents]:
    """A document's side depends on its ids alone, so its duplicates are there too, whatever is learnt of them."""
    if not validation:
        return {"train": documents}
    ids = (documents.ids.astype("<u4") & ~LEARNT).data
    limit = int(validation * 2**64)
    held_out = np.array([xxh3_64_intdigest(ids[a:b]) < limit for a, b in pairwise(documents.bounds.tolist())], bool)
    return {"train": documents.take(np.flatnonzero(~held_out)), "validation": documents.take(np.flatnonzero(held_out))}
