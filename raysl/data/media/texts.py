"""How texts reach a pretrained model: after its prefix, in chunks, and in batches of one length."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from raysl.core.errors import RayslWarning
from raysl.data.media.model_files import settings

BATCH_TOKENS = 2048
MOST_CHARACTERS, UNCHUNKED_CHARACTERS = 100_000, 20_000
# Families whose files do not state the prefix that they were trained with.
_PREFIXES = {
    r"\be5-(small|base|large)(?!.*instruct)": "query: ",
    "nomic-embed-text": "classification: ",
}


def is_named(pattern: str, folder: Path, name: str) -> bool:
    """By its name, or by that of the model that it was exported from."""
    names = name, settings(folder).get("_name_or_path") or ""
    return any(re.search(pattern, Path(text).name.replace("_", "-"), re.I) for text in names)


def prefix_of(folder: Path, name: str) -> str:
    config = settings(folder, "config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    for key in config.get("default_prompt_name"), "classification", "Classification":
        if prompts.get(key):
            return str(prompts[key])
    return next((text for family, text in _PREFIXES.items() if is_named(family, folder, name)), "")


def batches(lengths: list[int], tokens: int = BATCH_TOKENS) -> Iterator[list[int]]:
    """Batches of equal length need no padding, which saves work and changes no vector."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    for length, group in groupby(order, lengths.__getitem__):
        places, size = list(group), max(1, tokens // max(length, 1))
        yield from (places[start : start + size] for start in range(0, len(places), size))


@dataclass(frozen=True)
class TextModel:
    """Both functions put the prefix first. ``embed`` cuts a text at ``most_tokens``."""

    embed: Callable[[list[str]], Any]
    count: Callable[[str], int]
    most_tokens: float

    def cut(self, texts: list[str]) -> Any:
        return self.embed([text[:UNCHUNKED_CHARACTERS] for text in texts])

    def chunked(self, texts: list[str]) -> Any:
        """A long text gets the mean of its chunks' vectors, at their mean length."""
        if any(len(text) > MOST_CHARACTERS for text in texts):
            message = f"Only the first {MOST_CHARACTERS:,} characters of a text are embedded."
            warnings.warn(message, RayslWarning, stacklevel=1)
        spare = self.count("")
        groups = [self._chunks(text[:MOST_CHARACTERS], spare) for text in texts]
        vectors = self.embed([chunk for group in groups for chunk in group])
        starts = np.cumsum([0, *map(len, groups)])
        found = vectors[starts[:-1]]
        for at in np.flatnonzero(np.diff(starts) > 1):
            parts, weights = vectors[starts[at] : starts[at + 1]], list(map(len, groups[at]))
            mean = np.average(parts, axis=0, weights=weights)
            length = np.average(np.linalg.norm(parts, axis=1), weights=weights)
            found[at] = mean * length / (np.linalg.norm(mean) or 1)
        return found

    def _chunks(self, text: str, spare: int) -> list[str]:
        """Of about equal size, and cut between words. ``spare`` tokens are the model's own."""
        room = max(self.most_tokens - spare, 1)
        if len(text) < 2 or len(text.encode()) < room:  # a token takes at least a byte
            return [text]
        if (tokens := self.count(text) - spare) <= room:
            return [text]
        count = min(int(-(-tokens // room)), len(text))
        size = len(text) // count
        ends = [len(text) * number // count for number in range(1, count)]
        cuts = [
            at if (at := text.rfind(" ", end - size // 4, end + 1)) > 0 else end for end in ends
        ]
        pieces = [text[low:high].strip() for low, high in pairwise([0, *cuts, len(text)])]
        return [chunk for piece in pieces if piece for chunk in self._chunks(piece, spare)] or [""]
