"""Models with safetensors weights, through sentence-transformers, transformers and timm."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from raysl.core.errors import InputError
from raysl.data.media.model_files import settings
from raysl.data.media.texts import TextModel, batches


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence transformers' warnings about unused classifier layers and long texts."""
    from transformers.utils import logging

    logging.disable_progress_bar()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


@contextmanager
def _inference() -> Iterator[None]:
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the count changes the sums
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(threads)


def _device(on_gpu: bool) -> str:
    import torch

    return "cuda" if on_gpu and torch.cuda.is_available() else "cpu"


def _untrained(model: Any, missing: Any, name: str) -> bool:
    """Whether the pooler got random weights. Any other layer that did makes the model useless."""
    matrices = {key for key, value in model.named_parameters() if value.ndim > 1}
    random = sorted(key for key in matrices & {*missing} if "mask_token" not in key)
    if others := [key for key in random if "pooler" not in key]:
        raise InputError(f"The model {name!r} has no weights for {others[0]}, so it is untrained.")
    return bool(random)


def check_text_weights(folder: Path, name: str) -> None:
    """transformers fills a layer whose weights it does not find with random numbers."""
    from transformers import AutoModel

    if (folder / "modules.json").exists() or settings(folder).get("is_encoder_decoder"):
        return
    with _quietly():
        model, report = AutoModel.from_pretrained(
            folder, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
    _untrained(model, report["missing_keys"], name)


def text_model(folder: Path, name: str, prefix: str | None, widen: bool, on_gpu: bool) -> TextModel:
    from sentence_transformers import SentenceTransformer

    for module in settings(folder, "modules.json"):
        if not module["type"].startswith("sentence_transformers."):
            raise InputError(f"The model {name!r} needs code of its own, {module['type']}.")
    with _quietly():
        model = SentenceTransformer(str(folder), device=_device(on_gpu), trust_remote_code=False)
    if widen:
        model.float()
    tokenizer = model.tokenizer

    def encode(texts: list[str]) -> Any:
        with _inference():
            vectors = model.encode(
                texts,
                prompt=prefix,
                batch_size=len(texts),
                convert_to_tensor=True,
                show_progress_bar=False,
            )
        return vectors.float().cpu().numpy()

    if not callable(tokenizer):  # a table of word vectors, which reads any length
        return TextModel(encode, len, math.inf)
    if tokenizer.pad_token is None:  # as in GPT-2; padding is masked, so any token will do
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)
    most_tokens = model.max_seq_length or math.inf

    def counts(texts: list[str]) -> list[int]:
        tokens = tokenizer([(prefix or "") + text for text in texts], verbose=False)
        return list(map(len, tokens["input_ids"]))

    def embed(texts: list[str]) -> Any:
        groups = list(batches([int(min(count, most_tokens)) for count in counts(texts)]))
        vectors = np.concatenate([encode([texts[at] for at in group]) for group in groups])
        return vectors[np.argsort(np.concatenate(groups))]

    return TextModel(embed, lambda text: counts([text])[0], most_tokens)


def image_model(folder: Path, name: str, on_gpu: bool) -> tuple[Callable[[list[Any]], Any], bool]:
    """The function, and whether the model as published gives random vectors."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    with _quietly():  # transformers wraps timm's models too
        processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        model, report = AutoModel.from_pretrained(
            folder, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
    no_pooler, device = _untrained(model, report["missing_keys"], name), _device(on_gpu)
    model = getattr(model, "vision_model", model).to(device, torch.float32).eval()
    is_vit, masks = (model.config.model_type == kind for kind in ("vit", "vit_mae"))
    if masks:
        model.config.mask_ratio = 0.0

    def embed(images: list[Any]) -> Any:
        with _inference():
            given = {"pixel_values": processor(images, return_tensors="pt")["pixel_values"]}
            if masks:  # it shuffles the patches by this, even when it hides none
                patches = model.embeddings.patch_embeddings.num_patches
                given["noise"] = torch.arange(float(patches)).expand(len(images), -1)
            output = model(**{key: value.to(device) for key, value in given.items()})
            pooled = None if is_vit or no_pooler else getattr(output, "pooler_output", None)
            if pooled is None and (states := output.last_hidden_state).ndim == 4:
                pooled = states.mean(dim=(2, 3))  # a map of features has no first token
            return (states[:, 0] if pooled is None else pooled.flatten(1)).cpu().numpy()

    return embed, masks or (no_pooler and not is_vit)
