"""The files of a pretrained model: which they are, where they lie, and their digest."""

from __future__ import annotations

import atexit
import hashlib
import json
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import Any

from raysl.core.errors import InputError, RayslWarning
from raysl.io.cache_folder import FAULTS, cache_folder, create

SAFETENSORS = "*.safetensors"
_SETTINGS = ["*.json", "*.txt", "*.model"]  # no pickles, and no code
_OTHER_RUNTIMES = ["onnx/*.json", "onnx/*.txt", "onnx/*.model", "openvino/*"]
MOST_OPTIONAL_FILES = 16


@contextmanager
def loading(name: str, weights: str) -> Iterator[None]:
    """One error for whatever keeps a model from being used."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub's client and the loaders have many kinds
        reason = " ".join(str(error).split())[:300]
        if isinstance(error, ImportError):
            extra = "embed" if weights == SAFETENSORS else "onnx"
            raise InputError(f"{name!r} needs: pip install 'raysl[{extra}]' ({reason})") from None
        raise InputError(
            f"Cannot use the model {name!r}. Check its name and the network, or give a folder "
            f"that holds it. {type(error).__name__}: {reason}"
        ) from None


def split_name(name: str) -> tuple[str, str | None]:
    """``MODEL:quantized`` as the model, with a folder's whole path, and the kind of weights."""
    match = None if os.path.isdir(name) else re.fullmatch(r"(.{2,}):(\w+)", name)
    model, kind = match.groups() if match else (name, None)
    return os.path.abspath(model) if os.path.isdir(model) else model, kind


def choose(model: str, kind: str | None) -> tuple[Path, str | None, str]:
    """The model's folder, its revision on the hub, and the weights to run."""
    file = "model.onnx" if kind in (None, "onnx") else f"model_{kind}.onnx"
    has_torch = find_spec("sentence_transformers") is not None
    if not (has_torch or find_spec("onnxruntime")):
        raise InputError("--embed needs: pip install 'raysl[embed]', or 'raysl[onnx]' for text.")
    for weights in [SAFETENSORS] * (has_torch and not kind) + [f"onnx/{file}", file]:
        folder, revision = locate(model, weights)
        if any(path.match(weights) for path in files(folder, weights)):
            return folder, revision, weights
    if kind:
        raise InputError(f"The model {model!r} has no onnx/{file}.")
    if has_torch:
        raise InputError(f"The model {model!r} has no safetensors or ONNX weights.")
    raise InputError(f"{model!r} has no ONNX weights, so it needs: pip install 'raysl[embed]'")


def _snapshot(model: str, weights: str, revision: str | None, offline: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    with disable_progress_bars():
        folder = snapshot_download(
            model,
            revision=revision,
            local_files_only=offline,
            allow_patterns=_patterns(weights),
            ignore_patterns=_OTHER_RUNTIMES,
        )
    return Path(folder)


@cache
def locate(model: str, weights: str = SAFETENSORS) -> tuple[Path, str | None]:
    """The model's folder, and its revision on the hub.

    Another library may have fetched part of a snapshot, which only the hub can tell. So the hub
    is asked once, and the files that made the snapshot whole are noted.
    """
    if (folder := Path(model).expanduser()).is_dir():
        return folder, None
    notes = cache_folder("models", local=True)

    def note(folder: Path) -> Any:
        names = [str(folder), weights, *map(str, files(folder, weights))]
        return notes / hashlib.sha256(repr(names).encode()).hexdigest()[:32]

    with loading(model, weights):
        from huggingface_hub import model_info

        here = None
        with suppress(OSError):
            here = _snapshot(model, weights, None, offline=True)
        if here and note(here).exists():
            return here, here.name
        try:
            revision = model_info(model, timeout=10).sha
        except Exception:
            if here is None:
                raise
            if not any((here / f).exists() for f in ("modules.json", "preprocessor_config.json")):
                message = f"The hub did not answer, so the copy of {model!r} here may be partial."
                warnings.warn(message, RayslWarning, stacklevel=1)
            return here, here.name
        # A copy that is here keeps its revision, so that two fits a day apart agree.
        folder = _snapshot(model, weights, here.name if here else None, offline=False)
    with suppress(*FAULTS):
        create(notes)
        note(folder).write_bytes(str(revision).encode())
    return folder, folder.name


@cache
def restore(model: str, revision: str | None, weights: str, wanted: str) -> Path:
    """A folder with exactly the files whose digest is ``wanted``. One here needs no network."""
    if (folder := Path(model).expanduser()).is_dir():
        found = _matching(folder, weights, wanted)
    elif revision is None:
        raise InputError(f"The folder of the pretrained model, {model}, is gone. Restore it.")
    else:
        with loading(model, weights):
            found = None
            with suppress(OSError):
                found = _matching(_snapshot(model, weights, revision, True), weights, wanted)
            found = found or _matching(_snapshot(model, weights, revision, False), weights, wanted)
    if found is None:
        raise InputError(f"The model {model!r} has changed since the fit. Restore it.")
    return found


def _matching(folder: Path, weights: str, wanted: str) -> Path | None:
    """A fit may have seen part of the snapshot. Settings that it lacked would change vectors."""
    every = files(folder, weights)
    if digest(every) == wanted:
        return folder
    optional = [file for file in every if any(map(file.match, _SETTINGS))][:MOST_OPTIONAL_FILES]
    hashes = {file: _file_digest(file) for file in every}
    for count in range(1, len(optional) + 1):
        for absent in map(set, combinations(optional, count)):
            kept = [file for file in every if file not in absent]
            if _joined(map(hashes.__getitem__, kept)) == wanted:
                view = Path(tempfile.mkdtemp(prefix="raysl-model-"))
                atexit.register(shutil.rmtree, view, ignore_errors=True)
                for file in kept:
                    (link := view / file.relative_to(folder)).parent.mkdir(0o700, True, True)
                    link.symlink_to(file.resolve())
                return view
    return None


def _patterns(weights: str) -> list[str]:
    return [*_SETTINGS, weights, *([] if weights == SAFETENSORS else [f"{weights}?data*"])]


def files(folder: Path, weights: str) -> list[Path]:
    """The weights, the vocabulary and the settings."""
    found = {file for pattern in _SETTINGS for file in folder.rglob(pattern)}
    search = folder.rglob if weights == SAFETENSORS else folder.glob
    found |= {file for pattern in _patterns(weights) for file in search(pattern)}
    return sorted(f for f in found if not any(map(f.relative_to(folder).match, _OTHER_RUNTIMES)))


@cache
def _file_digest(file: Path) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _joined(digests: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def digest(paths: list[Path]) -> str:
    return _joined(map(_file_digest, paths))


def settings(folder: Path, file: str = "config.json") -> Any:
    return json.loads((folder / file).read_bytes()) if (folder / file).exists() else {}


def reads_images(folder: Path) -> bool:
    if (folder / "modules.json").exists():
        return False
    return "pretrained_cfg" in settings(folder) or (folder / "preprocessor_config.json").exists()
