"""Pretrained models, through sentence-transformers, transformers and timm."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from raysl.core.errors import InputError

_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]  # no pickles, and no code
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]
BATCH_TOKENS, BATCH_IMAGES = 2048, 16
MOST_CHARACTERS = 20_000


@contextmanager
def _errors(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(f"--embed needs: pip install 'raysl[embed]' ({error})") from None
    except InputError:
        raise
    except Exception as error:  # the hub's client and the loaders have many kinds
        reason = " ".join(str(error).split())[:300]
        raise InputError(
            f"Cannot load the model {name!r}. Check its name and the network, or give a folder "
            f"that holds it. {type(error).__name__}: {reason}"
        ) from None


@cache
def locate(name: str, revision: str | None = None) -> tuple[Path, str | None]:
    """The model's folder, and its revision on the hub. A copy on this machine needs no network."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder, None
    with _errors(name):
        from huggingface_hub import snapshot_download
        from huggingface_hub.errors import LocalEntryNotFoundError
        from huggingface_hub.utils import disable_progress_bars

        options: Any = {"allow_patterns": _FILES, "ignore_patterns": _OTHER_RUNTIMES}
        try:
            folder = Path(
                snapshot_download(name, revision=revision, local_files_only=True, **options)
            )
        except LocalEntryNotFoundError:
            folder = Path(name)
        if not any(folder.glob("*.safetensors")):
            with disable_progress_bars():
                folder = Path(snapshot_download(name, revision=revision, **options))
    return folder, folder.name


@cache
def digest(folder: Path) -> str:
    """Of the weights, the vocabulary and the settings."""
    files = {file for pattern in _FILES for file in folder.rglob(pattern)}
    total = hashlib.sha256()
    for file in sorted(own for own in files if not any(map(own.match, _OTHER_RUNTIMES))):
        with file.open("rb") as stream:
            total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:16]


def _config(folder: Path, file: str = "config.json") -> Any:
    return json.loads((folder / file).read_bytes()) if (folder / file).exists() else {}


def reads_images(folder: Path) -> bool:
    if (folder / "modules.json").exists():
        return False
    return "pretrained_cfg" in _config(folder) or (folder / "preprocessor_config.json").exists()


@cache
def load(folder: Path, name: str) -> Callable[[list[Any]], Any]:
    """A function from texts or Pillow images to vectors. Each process loads a model once."""
    with _errors(name):
        import torch
        from transformers.utils import logging

        if not any(folder.rglob("*.safetensors")):
            raise InputError(f"The model {name!r} has no safetensors weights, which raysl needs.")
        logging.disable_progress_bar()
        device = "cuda" if torch.cuda.is_available() else "cpu"
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # or it reports a classifier's unused last layer
        try:
            embed = (_image_model if reads_images(folder) else _text_model)(folder, device)
        finally:
            logging.set_verbosity(verbosity)

    def quietly(items: list[Any]) -> Any:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # the count changes the sums
        try:
            with torch.inference_mode():
                return np.concatenate([own.float().cpu().numpy() for own in embed(items)])
        finally:
            torch.set_num_threads(threads)

    return quietly


def _text_model(folder: Path, device: str) -> Callable[[list[str]], list[Any]]:
    import torch
    from sentence_transformers import SentenceTransformer

    for module in _config(folder, "modules.json"):
        if not module["type"].startswith("sentence_transformers."):
            raise InputError(f"The model in {folder} needs code of its own, {module['type']}.")
    model = SentenceTransformer(str(folder), device=device, trust_remote_code=False)

    def embed(texts: list[str]) -> list[Any]:
        """Batches of equal length need no padding, which saves work and changes no vector."""
        texts = [text[:MOST_CHARACTERS] for text in texts]
        tokens = model.tokenizer(texts, truncation=True, max_length=model.max_seq_length)
        lengths = list(map(len, tokens["input_ids"]))
        order, parts = np.argsort(lengths, kind="stable"), []
        for length, group in groupby(order, lengths.__getitem__):
            batch, size = [texts[at] for at in group], max(1, BATCH_TOKENS // max(length, 1))
            parts.append(
                model.encode(
                    batch, batch_size=size, convert_to_tensor=True, show_progress_bar=False
                )
            )
        return [torch.cat(parts)[np.argsort(order)]]

    return embed


def _image_model(folder: Path, device: str) -> Callable[[list[Any]], list[Any]]:
    import torch
    from transformers import AutoImageProcessor, AutoModel

    # transformers wraps timm's models too.
    processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    model = AutoModel.from_pretrained(folder, trust_remote_code=False, use_safetensors=True)
    model = getattr(model, "vision_model", model).to(device, torch.float32).eval()

    def embed(images: list[Any]) -> list[Any]:
        pixels = processor(images, return_tensors="pt")["pixel_values"].to(device)
        output = model(pixel_values=pixels)
        # A ViT that was trained to classify comes without weights for its pooler.
        if model.config.model_type == "vit" or getattr(output, "pooler_output", None) is None:
            return [output.last_hidden_state[:, 0]]
        return [output.pooler_output.flatten(1)]

    return embed
