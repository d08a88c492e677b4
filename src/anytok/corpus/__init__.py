"""From a corpus to training shards, on one machine or a Ray cluster."""

from anytok.support.extras import require

for _module in ("pyarrow", "fsspec", "filelock", "tqdm"):
    require(_module, "corpus")

from anytok.corpus.manifest import Manifest, Totals, read_manifest  # noqa: E402
from anytok.corpus.run import count_tokens, write_shards  # noqa: E402

__all__ = ["Manifest", "Totals", "count_tokens", "read_manifest", "write_shards"]
