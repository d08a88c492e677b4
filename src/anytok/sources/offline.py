"""Whether the user has turned downloads off."""

from __future__ import annotations

import os


def offline_switch() -> str | None:
    """The variable that does so, by huggingface_hub's rule: the older name counts only if the newer is not set."""
    name = "HF_HUB_OFFLINE" if os.environ.get("HF_HUB_OFFLINE") else "TRANSFORMERS_OFFLINE"
    return name if os.environ.get(name, "").upper() in ("1", "ON", "YES", "TRUE") else None
