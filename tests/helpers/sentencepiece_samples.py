"""Small SentencePiece models."""

import io
import random
from functools import cache

from format_tools import FRAGMENTS
from sentencepiece import SentencePieceTrainer


@cache
def trained(kind, **options):
    rng = random.Random(0)
    words = [word for word in FRAGMENTS[:70] if word.strip()]
    sentences = [" ".join(rng.choices(words, k=6)) + rng.choice(words) for _ in range(150)]
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        model_type=kind,
        vocab_size=250 + 256 * options.get("byte_fallback", False),
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **{"normalization_rule_name": "identity"} | {k: list(v) if type(v) is tuple else v for k, v in options.items()},
    )
    return model.getvalue()
