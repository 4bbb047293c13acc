"""Orientation, intensity and colour histograms of images (thesis 7.1), on finer grids."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats
from raysl.core.stored import require, require_array, stored
from raysl.data.features.fences import POOL_REACH, fences
from raysl.data.media import vector_cache
from raysl.data.media.pictures import identity, open_image

Images = NDArray[np.float32]  # (images, height, width, channels), from 0 to 1
SIDE = 32  # what files are resized to
DIRECTIONS, WINDOWS = 8, 7
GREYS, LEVELS, QUARTERS = 16, 3, 2
AXES, AXES_SIDE = 50, 16
BATCH_PIXELS = 2**17


def _windows(size: int, count: int) -> Any:
    """Overlapping triangles, (count, size)."""
    centres = (np.arange(count) + 0.5) * size / count - 0.5
    weights = (1 - np.abs(np.arange(size) - centres[:, None]) * count / size).clip(1e-9)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _pooled(maps: Images, count: int) -> Images:
    """Means under the windows. Each image has a product of its own, so no batch changes it."""
    n, height, width, depth = maps.shape
    rows = _windows(height, count) @ maps.reshape(n, height, width * depth)
    return (_windows(width, count) @ rows.reshape(n, count, width, depth)).reshape(n, -1)


def _binned(places: Any, weights: Any, count: int) -> Images:
    """Each pixel's weight, shared between the two bins that it lies between."""
    low = np.floor(places)
    maps = np.zeros((places.size, count), np.float32)
    pixels, first = np.arange(places.size), low.astype(np.int64).ravel()
    upper = (weights * (places - low)).ravel()
    maps[pixels, first % count] = np.broadcast_to(weights, places.shape).ravel() - upper
    maps[pixels, (first + 1) % count] += upper
    return maps.reshape(*places.shape, count)


def describe(images: Images) -> dict[str, Images]:
    """The histograms' square roots, and the pixels at a coarse grain."""
    grey = images.mean(axis=3)
    padded = np.pad(grey, [(0, 0), (1, 1), (1, 1)], "edge")
    down, across = (
        padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1],
        padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2],
    )
    angles = np.arctan2(down, across) * np.float32(DIRECTIONS / (2 * np.pi))
    maps = {
        "orientation": _pooled(_binned(angles, np.hypot(down, across), DIRECTIONS), WINDOWS),
        "intensity": _pooled(_binned(grey * (GREYS - 1), np.float32(1), GREYS), QUARTERS),
    }
    if images.shape[3] == 3:
        codes = np.rint(images * (LEVELS - 1)) @ np.array([LEVELS**2, LEVELS, 1], np.float32)
        maps["color"] = _pooled(_binned(codes, np.float32(1), LEVELS**3), QUARTERS)
    found = {name: np.sqrt(values.clip(0)) for name, values in maps.items()}
    return found | {"pixels": _pooled(images, min(AXES_SIDE, *images.shape[1:3]))}


@dataclass(frozen=True)
class SmallCopies:
    """A `vector_cache.VectorSource` of images at one size, so that each is decoded once."""

    key = f"pixels-{SIDE}-1"
    width = SIDE * SIDE * 3
    dtype = np.uint8
    identity = staticmethod(identity)

    def compute(self, cells: list[Any]) -> list[Any]:
        images = (open_image(cell, 2 * SIDE) for cell in cells)
        return [
            image and np.asarray(image.resize((SIDE, SIDE), reducing_gap=3)).ravel()
            for image in images
        ]


@stored("histograms")
@dataclass(frozen=True, eq=False)
class Histograms:
    """Of image files, or of pixel columns of a ``shape`` whose values span ``low`` to ``high``."""

    shape: tuple[int, ...] | None
    low: float
    high: float
    colored: bool
    axes: NDArray[np.float32]  # of the coarse pixels
    sizes: dict[str, int]

    @staticmethod
    def fit(cells: Any, shape: tuple[int, ...] | None) -> Histograms:
        low, high = _plausible_range(cells) if shape else (0, 255)
        plain = Histograms(shape, float(low), float(high), True, np.empty((0, 0), np.float32), {})
        images, known = plain._images(cells[:: 1 + len(cells) // 3000])
        colored = bool(np.ptp(images, axis=3).max() > 0.05)
        images = images[known] if known.any() else images
        parts = [describe(batch if colored else batch[..., :1]) for batch in _batches(images)]
        pixels: Floats = np.concatenate([part["pixels"] for part in parts], dtype=np.float64)
        pixels -= pixels.mean(axis=0)
        variances, axes = np.linalg.eigh(pixels.T @ pixels)
        # New images vary along an axis that few or equal ones leave flat, which misleads a model.
        count = max(1, min(AXES, len(pixels) // 2, np.sum(variances > 1e-8 * variances[-1])))
        axes = axes[:, : -count - 1 : -1].astype(np.float32)
        sizes = {name: values.shape[1] for name, values in parts[0].items()} | {
            "pixels": axes.shape[1]
        }
        return Histograms(shape, plain.low, plain.high, colored, np.ascontiguousarray(axes), sizes)

    def views(self) -> dict[str, int]:
        return self.sizes

    def _images(self, cells: Any) -> tuple[Images, NDArray[np.bool_]]:
        if self.shape is None:
            cells, known = vector_cache.vectors(SmallCopies(), cells)
        else:
            known = np.ones(len(cells), bool)
        scaled = (np.asarray(cells, np.float32) - self.low) / np.float32(self.high - self.low or 1)
        shape = (*(self.shape or (SIDE, SIDE, 3)), 1)[:3]
        return np.nan_to_num(scaled).clip(0, 1).reshape(len(cells), *shape), known

    def __call__(self, cells: Any) -> Images:
        """NaN for an image that is missing."""
        images, known = self._images(cells)
        parts = []
        for batch in _batches(images):
            found = describe(batch if self.colored else batch.mean(axis=3, keepdims=True))
            found["pixels"] = (found["pixels"][:, None] @ self.axes)[:, 0]
            parts.append(np.hstack(list(found.values())))
        return np.where(known[:, None], np.concatenate(parts), np.float32(np.nan))

    def check(self) -> None:
        require_array(self.axes, "axes", np.float32, (None, None))
        require(self.shape is None or len(self.shape) in (2, 3), "the shape of an image")


def _plausible_range(pixels: NDArray[Any]) -> tuple[float, float]:
    some = pixels[:: 1 + pixels.size // 2**20]
    low, high = fences(some.reshape(-1, 1), POOL_REACH)[:2, 0]
    plausible = pixels[(pixels >= low) & (pixels <= high)]
    return (plausible.min(), plausible.max()) if len(plausible) else (0, 1)


def _batches(images: Images) -> list[Images]:
    size = max(1, BATCH_PIXELS // (images.shape[1] * images.shape[2]))
    return [images[start : start + size] for start in range(0, len(images), size)]
