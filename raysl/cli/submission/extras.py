"""The libraries of raysl's extras that ``--install`` and ``--wheels`` add to a job."""

from __future__ import annotations

from itertools import chain

from raysl.backends.versions import EXTRAS, pins
from raysl.core.errors import InputError
from raysl.io.locations import Location
from raysl.storage.model import read_model


def requirements(embeds: bool, models: list[str]) -> list[str]:
    """Every extra that is installed here. PyTorch is gigabytes, so only where the job embeds."""
    extras = {*EXTRAS}
    if not (embeds or any(map(_may_embed, models))):
        extras -= {"embed", "onnx"}
    names = chain.from_iterable(EXTRAS[extra] for extra in sorted(extras))
    return [f"{name}=={version}" for name, version in pins(names).items()]


def in_wheels(files: list[str]) -> list[str]:
    """The extras' libraries among the wheel ``files``, since pip has no index to use."""
    held = {file.partition("-")[0].lower().replace("_", "-") for file in files}
    names = [name for name in chain(*EXTRAS.values()) if name in held]
    versions = pins(names)
    return [f"{name}=={versions[name]}" if name in versions else name for name in names]


def _may_embed(path: str) -> bool:
    if not Location.of(path).exists():  # it may lie on the cluster alone
        return True
    try:
        return bool(read_model(path)[0].encoder.layout.embed)
    except InputError:  # the job will say why
        return False
