"""All that raysl knows of its older formats. It is applied when a file is opened."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

# Checkpoints and finished folds before this version come from these methods' older algorithms,
# from other preprocessing of text, times and wild values, and from folds that split near-copies.
SOUND_FORMAT = 3
REVISED_METHODS = ("auto", "s3vm")
RESTARTED = "{} was begun by an earlier release of raysl, which would have fitted another model"

_DROPPED_FIELDS = {"layout": ("chosen",)}
_DROPPED_FACTS = ("raysl's version",)


def upgraded_fields(tag: str, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a stored type as its class takes them today."""
    return {name: node for name, node in fields.items() if name not in _DROPPED_FIELDS.get(tag, ())}


def upgraded_identity(identity: dict[str, str]) -> dict[str, str]:
    """What a stopped run recorded, less the facts that no longer stand in the way of a resume."""
    return {name: value for name, value in identity.items() if name not in _DROPPED_FACTS}


def upgraded_pickle(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of an estimator that joblib or pickle saved."""
    from raysl.storage.record import FitRecord

    state = {name: value for name, value in state.items() if name != "_first_release"}
    if "_about" in state:
        state["_record"] = FitRecord(**state.pop("_about"))
    return state


def is_outdated(version: int, methods: Collection[str], is_prepared_anew: bool) -> bool:
    """Whether stored rounds or folds must be run again."""
    return version < SOUND_FORMAT and (
        is_prepared_anew or any(m in REVISED_METHODS for m in methods)
    )
