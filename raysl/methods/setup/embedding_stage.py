"""Embed a pool in tasks, before anything reads it. The vectors stay in the cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from raysl.backends.open import open_backend
from raysl.core.pool import Pool
from raysl.core.rows import count_rows, take_rows
from raysl.data.features.containers import pixels_of
from raysl.data.media import vector_cache
from raysl.data.media.blocks import cells_of, embedded_places
from raysl.data.media.histograms import SmallCopies
from raysl.schema.layout import Layout

SECONDS_A_ROW = {"text": 5e-3, "image": 5e-2, "decoding": 2e-3}
Progress = Callable[[str, int, int], None]


def is_costly(layout: Layout) -> bool:
    """Whether rows go through a pretrained model or a decoder of images."""
    return bool(layout.embed) or "image" in layout.kinds


def embed_pool(
    pool: Pool, layout: Layout, backend_choice: Any, progress: Progress | None = None
) -> None:
    """Cache the pool's embeddings. Parts that are already cached are only read."""
    embedding, places = embedded_places(layout)
    work: list[tuple[int, Any]] = [(place, embedding) for place in places]
    work += [(at, SmallCopies()) for at, kind in enumerate(layout.kinds) if kind == "image"]
    if not (work and pool.n_rows) or layout.embed in pool.embedded_by:
        return
    kind = "decoding" if embedding is None else "image" if embedding.of_images else "text"
    rows = 0
    with open_backend(backend_choice, seconds=SECONDS_A_ROW[kind] * pool.n_rows) as backend:
        task = partial(_embed, work, layout)
        share = embedding.gpu_share if embedding else 0.0
        for count in backend.map(task, pool.shards, accelerated=share):
            rows += count
            if progress:
                progress("rows embedded" if embedding else "images read", rows, pool.n_rows)
    pool.embedded_by.add(layout.embed)


def _embed(work: list[tuple[int, Any]], layout: Layout, shard: Any) -> int:
    for rows in _parts(shard):
        pixels = pixels_of(rows, layout)
        for place, source in work:
            vector_cache.vectors(source, cells_of(place, source, rows, pixels, layout), keep=True)
    return int(shard.n_rows)


def _parts(shard: Any) -> Iterator[Any]:
    for block in shard.blocks():
        for start in range(0, count_rows(block), vector_cache.PART_ROWS):
            yield take_rows(block, slice(start, start + vector_cache.PART_ROWS))
