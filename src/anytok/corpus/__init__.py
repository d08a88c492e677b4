"""From any dataset to training shards, on one machine or a Ray cluster, and back from them."""

from anytok.support.extras import require

for _module in ("pyarrow", "fsspec", "filelock", "tqdm"):
    require(_module, "corpus")

from anytok.corpus.manifest import Manifest, Totals  # noqa: E402
from anytok.corpus.reading.dataset import Dataset  # noqa: E402
from anytok.corpus.run import count_tokens, write_shards  # noqa: E402
from anytok.corpus.shards import Row, Shards, open_shards  # noqa: E402
from anytok.corpus.writing.folder import read_manifest  # noqa: E402

__all__ = [
    "Dataset",
    "Manifest",
    "Row",
    "Shards",
    "Totals",
    "count_tokens",
    "open_shards",
    "read_manifest",
    "write_shards",
]
