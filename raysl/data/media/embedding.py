"""Text or images as the vectors of a pretrained model."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from raysl.core.errors import InputError, RunError
from raysl.core.stored import require, stored
from raysl.data.media import pictures, pretrained, vector_cache
from raysl.io.cache_folder import cache_folder

IMAGE_SIDE = 448  # no less is decoded of a large photograph


@stored("embedding")
@dataclass(frozen=True)
class Embedding:
    """A `raysl.data.media.vector_cache.Source`. A model file holds this, and not the weights."""

    model: str  # a hub name or a folder
    revision: str | None
    digest: str
    width: int
    of_images: bool
    dtype: ClassVar[Any] = np.float32

    @staticmethod
    def of(model: str) -> Embedding:
        return _described(os.path.abspath(model) if os.path.isdir(model) else model)

    @property
    def key(self) -> str:
        return self.digest

    def views(self) -> dict[str, int]:
        return {"embedding": self.width}

    def identity(self, cell: Any) -> bytes:
        return pictures.identity(cell) if self.of_images else (cell or "").encode()

    def compute(self, cells: list[Any]) -> list[Any]:
        folder, _ = pretrained.locate(self.model, self.revision)
        if pretrained.digest(folder) != self.digest:
            raise InputError(f"The model {self.model!r} has changed since the fit. Restore it.")
        embed = pretrained.load(folder, self.model)
        if not self.of_images:
            return list(embed(cells))
        found: list[Any] = []
        for start in range(0, len(cells), pretrained.BATCH_IMAGES):
            batch = cells[start : start + pretrained.BATCH_IMAGES]
            images = [pictures.open_image(cell, IMAGE_SIDE) for cell in batch]
            whole = [image for image in images if image is not None]
            vectors = iter(embed(whole) if whole else ())
            found += [None if image is None else next(vectors) for image in images]
        return found

    def __call__(self, cells: Any) -> Any:
        """NaN for a text or an image that is missing."""
        values, known = vector_cache.vectors(self, cells)
        return np.where(known[:, None], values, np.float32(np.nan))

    def check(self) -> None:
        require(isinstance(self.model, str) and isinstance(self.revision, str | None), "a model")
        require(isinstance(self.digest, str) and self.digest.isalnum(), "the digest of a model")


@cache
def _described(model: str) -> Embedding:
    folder, revision = pretrained.locate(model)
    digest, of_images = pretrained.digest(folder), pretrained.reads_images(folder)
    # Kept beside the vectors, so that a fit which embeds nothing need not load the model.
    note = cache_folder() / "vectors" / digest / "width"
    if note.exists() and (text := note.read_bytes()).isdigit():
        return Embedding(model, revision, digest, int(text), of_images)
    from PIL import Image

    example = Image.new("RGB", (64, 64)) if of_images else "a"
    width = pretrained.load(folder, model)([example]).shape[1]
    with suppress(InputError, RunError):
        note.write_bytes(str(width).encode())
    return Embedding(model, revision, digest, width, of_images)
