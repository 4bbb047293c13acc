"""A pretrained model as a function from texts or images to vectors."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from raysl.core.errors import InputError
from raysl.data.media import onnx_text, torch_models
from raysl.data.media.model_files import SAFETENSORS, loading, reads_images

# How vectors are made. A model file names its recipe, and so keeps the vectors of its fit.
# 1: a long text is cut, and half-precision text weights run as they are. 2: chunks, and float32.
RECIPE = 2


@cache
def load(
    folder: Path,
    name: str,
    weights: str = SAFETENSORS,
    prefix: str | None = None,
    recipe: int = RECIPE,
    on_gpu: bool = False,
) -> Callable[[list[Any]], Any]:
    """Each process loads a model once, and tries it. Images are Pillow's."""
    with loading(name, weights):
        if reads_images(folder):
            from PIL import Image

            if weights != SAFETENSORS:
                raise InputError(
                    f"{name!r} reads images, which needs safetensors and raysl[embed]."
                )
            embed, was_random = torch_models.image_model(folder, name, on_gpu)
            if was_random and recipe < 2:
                raise InputError(f"This model was fitted on random vectors of {name!r}. Fit again.")
            example: Any = Image.new("RGB", (64, 64))
        else:
            if weights == SAFETENSORS:
                model = torch_models.text_model(folder, name, prefix, recipe >= 2, on_gpu)
            else:
                model = onnx_text.text_model(folder, weights, name, prefix or "")
            embed, example = model.chunked if recipe >= 2 else model.cut, "a"
        if (trial := embed([example])).ndim != 2 or not np.isfinite(trial).all():
            raise InputError(f"The model {name!r} does not give a vector of numbers for each row.")
    return embed
