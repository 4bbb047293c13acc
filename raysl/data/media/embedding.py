"""Text or images as the vectors of a pretrained model."""

from __future__ import annotations

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from raysl.core import devices
from raysl.core.stored import require, stored
from raysl.data.media import model_files, pictures, pretrained, texts, torch_models, vector_cache
from raysl.data.media.decoding import without_long_ends
from raysl.data.media.model_files import SAFETENSORS
from raysl.io.cache_folder import FAULTS, cache_folder, create

IMAGE_SIDE = 448  # minimum size at which a large photograph is decoded
BATCH_IMAGES = 16
# A task also tokenises or decodes, on one CPU, so tasks with a small model share a card.
SHARED_BYTES, SHARE = 2**30, 0.25


@stored("embedding")
@dataclass(frozen=True)
class Embedding:
    """A `vector_cache.VectorSource`. A model file holds this, and not the weights."""

    model: str  # a hub name or a folder
    revision: str | None
    digest: str
    width: int
    of_images: bool
    weights: str = SAFETENSORS  # or an ONNX file
    prefix: str | None = None  # None leaves it to sentence-transformers
    recipe: int = 1
    dtype: ClassVar[Any] = np.float32

    @staticmethod
    def of(model: str) -> Embedding:
        return _described(*model_files.split_name(model))

    @property
    def key(self) -> str:
        if self.recipe == 1:
            return self.digest
        return hashlib.sha256(repr((self.digest, self.prefix, self.recipe)).encode()).hexdigest()[
            :16
        ]

    @property
    def gpu_share(self) -> float:
        """How much of a card a task asks for. ONNX weights run on CPUs."""
        if self.weights != SAFETENSORS:
            return 0.0
        size = sum(file.stat().st_size for file in self._folder().rglob(SAFETENSORS))
        return SHARE if size <= SHARED_BYTES else 1.0

    def _folder(self) -> Path:
        return model_files.restore(self.model, self.revision, self.weights, self.digest)

    def views(self) -> dict[str, int]:
        return {"embedding": self.width}

    def identity(self, cell: Any) -> bytes:
        return pictures.identity(cell) if self.of_images else (cell or "").encode()

    def compute(self, cells: list[Any]) -> list[Any]:
        how = self.weights, self.prefix, self.recipe, devices.may_use_gpu
        embed = pretrained.load(self._folder(), self.model, *how)
        if not self.of_images:
            return list(embed(cells))
        found: list[Any] = []
        for start in range(0, len(cells), BATCH_IMAGES):
            batch = cells[start : start + BATCH_IMAGES]
            images = [pictures.open_image(cell, IMAGE_SIDE) for cell in batch]
            whole = [without_long_ends(image) for image in images if image is not None]
            vectors = iter(embed(whole) if whole else ())
            found += [None if image is None else next(vectors) for image in images]
        return found

    def __call__(self, cells: Any, keep: bool = False) -> Any:
        """NaN for a text or an image that is missing."""
        values, known = vector_cache.vectors(self, cells, keep)
        return np.where(known[:, None], values, np.float32(np.nan))

    def check(self) -> None:
        require(isinstance(self.model, str) and isinstance(self.revision, str | None), "a model")
        require(isinstance(self.digest, str) and self.digest.isalnum(), "the digest of a model")
        require(isinstance(self.prefix, str | None), "the prefix of a model")
        is_onnx = isinstance(self.weights, str) and re.fullmatch(r"(onnx/)?\w+\.onnx", self.weights)
        require(is_onnx or self.weights == SAFETENSORS, "the weights of a model")
        require(self.recipe in range(1, pretrained.RECIPE + 1), "vectors that this raysl can make")


@cache
def _described(model: str, kind: str | None) -> Embedding:
    folder, revision, weights = model_files.choose(model, kind)
    with model_files.loading(model, weights):
        digest = model_files.digest(model_files.files(folder, weights))
        of_images, prefix = model_files.reads_images(folder), texts.prefix_of(folder, model)
    found = Embedding(model, revision, digest, 0, of_images, weights, prefix, pretrained.RECIPE)
    # Kept beside the vectors, so that a fit which embeds nothing need not load the model.
    vectors = cache_folder("vectors")
    note = vectors / found.key / "width"
    with suppress(*FAULTS):
        if (text := note.read_bytes()).isdigit():
            return replace(found, width=int(text))
    from PIL import Image

    embed = pretrained.load(folder, model, weights, prefix, found.recipe, False)
    if weights == SAFETENSORS and not of_images:
        with model_files.loading(model, weights):
            torch_models.check_text_weights(folder, model)
    width = embed([Image.new("RGB", (64, 64)) if of_images else "a"]).shape[1]
    with suppress(*FAULTS):
        create(vectors)
        note.write_bytes(str(width).encode())
    return replace(found, width=width)
