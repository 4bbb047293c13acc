"""What was read, in a few lines to print before training."""

from __future__ import annotations

from collections import Counter

from raysl.data.dataset import Dataset
from raysl.data.features.encoder import Encoder
from raysl.schema.names import RESERVED_PREFIX, how_many, listing

_WORDS = {"number": "numeric", "category": "categorical", "vector": "embedding", "other": "raw"}


def describe(dataset: Dataset, encoder: Encoder) -> list[str]:
    """The rows, the labeled rows a class, and the columns used and dropped. Notes are apart."""
    layout, labels = encoder.layout, dataset.y[dataset.labeled]
    rows, files = len(dataset.y), listing([f.rpartition("/")[2] for f in dataset.files], 3)
    lines = [
        f"Read {rows:,} rows from {files}: "
        f"{len(labels):,} labeled, {rows - len(labels):,} unlabeled"
    ]
    if dataset.task == "regression":
        held = f"regression, from {labels.min():.6g} to {labels.max():.6g}"
    elif dataset.task == "multilabel":
        counts = Counter(tag for tags in labels for tag in tags)
        shares = [f"{tag}: {counts[tag]:,}" for tag in sorted(counts)]
        n_bare = sum(not tags for tags in labels)
        held = f"{how_many(len(counts), 'tag')} ({listing(shares, 30)})"
        held += f", and {how_many(n_bare, 'row')} with none"
    else:
        counts = Counter(labels.tolist())
        shares = [f"{label}: {counts[label]:,}" for label in sorted(counts)]
        held = f"{len(counts):,} classes ({listing(shares, 30)})"
    lines.append(f"Target {layout.target!r}: {held}")
    used = [(name, kind) for name, kind, _ in layout.columns() if kind != "unused"]
    if layout.is_sparse:
        lines.append(f"Columns used: {layout.n_features:,} sparse features")
    else:
        kinds = Counter(_WORDS.get(kind, kind) for _, kind in used)
        summary = ", ".join(f"{n:,} {kind}" for kind, n in kinds.items())
        lines.append(f"Columns used: {summary} ({listing([name for name, _ in used])})")
    if views := encoder.views():
        lines.append(f"Views: {', '.join(f'{name} ({len(own):,})' for name, own in views.items())}")
    if layout.id_column is not None:
        lines.append(f"Id column: {layout.id_column}")
    tags = map(str.strip, str(layout.target).split(","))  # where each has a column
    kept = {layout.target, *tags, layout.id_column, *(name for name, _ in used)}
    dropped = [
        n for n in layout.file_columns if n not in kept and not n.startswith(RESERVED_PREFIX)
    ]
    if dropped:
        lines.append(f"Columns dropped: {listing(dropped)}")
    return lines
