"""A small tekken.json."""

import json
from base64 import b64encode


def small(special_tokens=("<unk>", "<s>", "</s>", "[THINK]"), **config):
    tokens = [*(bytes([byte]) for byte in range(256)), b"th", b"the", b" the", b"of"]
    document = {
        "config": {"pattern": r" ?\S+|\s", "default_vocab_size": 289, "default_num_special_tokens": 30}
        | {"num_vocab_tokens": len(tokens), "version": "v13"}
        | config,
        "vocab": [
            {"rank": rank, "token_bytes": b64encode(token).decode(), "token_str": None}
            for rank, token in enumerate(tokens)
        ],
    }
    if special_tokens is not None:
        document["special_tokens"] = [
            {"rank": rank, "token_str": name, "is_control": True} for rank, name in enumerate(special_tokens)
        ]
    return json.dumps(document).encode()
