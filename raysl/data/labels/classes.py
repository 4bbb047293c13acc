"""The classes of labeled files: one spelling each, in the type that writes it back unchanged."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.data.labels.split import ClassNumber
from raysl.data.labels.targets import Target
from raysl.io.csv_writer import spell
from raysl.schema.cells import first
from raysl.schema.labels import class_key
from raysl.schema.names import how_many

_INTEGER = re.compile(r"(0|-?[1-9]\d{0,17}|-?[1-8]\d{18})(\.0+)?")


def read_classes(
    targets: Sequence[Target], exact: bool, known: Sequence[Any] = (), kind: str = "class"
) -> tuple[NDArray[Any], list[Any], list[str]]:
    """Each row's class or None, the classes, and notes. ``known`` classes keep their spelling."""
    encoded = list(map(_spellings, _in_one_coding(targets, known)))
    counts: list[Counter[str]] = []
    for column in encoded:
        times = np.bincount(column.indices.drop_null().to_numpy()).tolist()
        counts.append(Counter(dict(zip(column.dictionary.to_pylist(), times, strict=True))))
    key = str if exact else class_key
    # A class is spelled as it most often is in the first file that has it.
    groups: dict[Any, list[str]] = {}
    for word in dict.fromkeys(word for file in counts for word, _ in file.most_common()):
        groups.setdefault(key(word), []).append(word)
    _refuse_quantity(targets[0], list(groups), sum(file.total() for file in counts), kind)
    booleans = pa.types.is_boolean(targets[0].column.type)
    classes = dict(zip(groups, _typed(list(groups.values()), booleans, exact), strict=True))
    notes = [
        f"The labels {' and '.join(map(repr, words))} were merged as one {kind}. "
        "To keep them apart, pass --read labels=exact."
        for words in groups.values()
        if any(len(file.keys() & words) > 1 for file in counts)
    ]
    notes += _near_twins([words[0] for words in groups.values()])
    earlier = {key(str(label)): label for label in known}
    seen = set(earlier) or {key(word) for word in counts[0]}
    if known:
        classes = {k: earlier.get(k, typed_like(words[0], known[0])) for k, words in groups.items()}
    parts = []
    for target, column, file in zip(targets, encoded, counts, strict=True):
        for word in file:
            if classes[key(word)] is None:
                row = first(pc.equal(column.dictionary_decode(), word))
                raise target.error(row, f"{word!r} is not like the classes, such as {known[0]!r}.")
            if seen and key(word) not in seen:
                rows = how_many(file[word], "row")
                notes.append(f"{target.source} brings a new {kind}, {word!r} ({rows}).")
        seen |= {key(word) for word in file}
        labels = [classes[key(word)] for word in file]
        parts.append(_rows(labels, column.indices.fill_null(-1).to_numpy()))
    filled = [part for part in parts if len(part)] or parts
    if len({part.dtype for part in filled}) > 1:
        filled = [part.astype(object) for part in filled]
    return np.concatenate(filled), sorted(set(classes.values())), notes


def _in_one_coding(targets: Sequence[Target], known: Sequence[Any]) -> list[pa.ChunkedArray]:
    """A ``ClassLabel`` file beside files of its bare codes follows whichever came first."""

    def words_of(target: Target) -> list[str]:
        return list(pc.unique(spell(target.column)).drop_null().to_pylist())

    def are_codes(words: Sequence[Any], names: Sequence[Any]) -> bool:
        keys = {class_key(str(word)) for word in words}
        named = {class_key(str(name)) for name in names}
        return bool(names) and keys <= {*range(-1, len(names))} and not keys <= named

    names = next((target.class_names for target in targets if target.class_names), ())
    if not names:
        if known and not any(isinstance(class_key(str(label)), int) for label in known):
            for target in targets:
                if are_codes(words_of(target), known):
                    raise InputError(
                        f"{target.source}: {target.name!r} holds codes, but the classes are names "
                        f"such as {known[0]!r}. Write the names."
                    )
        return [target.column for target in targets]
    if are_codes(known or words_of(targets[0]), names):
        return [target.codes() if target.class_names else target.column for target in targets]
    columns = []
    for target in targets:
        column, words = target.column, words_of(target)
        if not target.class_names and are_codes(words, names):
            named = pa.array([[*names, None][class_key(word)] for word in words], pa.string())
            column = named.take(pc.index_in(spell(column), pa.array(words)))
        columns.append(column)
    return columns


def _spellings(column: pa.ChunkedArray) -> pa.DictionaryArray:
    """The labels as text, with a decimal comma's 2,0 as 2.0."""
    encoded = spell(column).combine_chunks().dictionary_encode()
    words = pc.replace_substring_regex(encoded.dictionary, r"^(-?\d+),0$", r"\1.0")
    words = words.dictionary_encode()
    return pa.DictionaryArray.from_arrays(words.indices.take(encoded.indices), words.dictionary)


def _refuse_quantity(target: Target, keys: list[Any], n_labels: int, kind: str) -> None:
    """Fractions that seldom repeat were not meant as classes."""
    fractions = [key for key in map(str, keys[:1000]) if re.fullmatch(r"[-+]?\d*[.,]\d+", key)]
    if len(fractions) <= 10:
        return
    found = f"{target.source}: {target.name!r} holds {len(keys):,} different numbers"
    if kind == "class" and 3 * len(keys) > n_labels:
        raise InputError(
            f"{found} in {n_labels:,} rows, which are no classes. Use --task regression, with a "
            "method for it."
        )
    # Codes such as 250.01 are tags, and many of them are rare.
    are_shares = all(re.match(r"0?[.,]", key) for key in fractions)
    if kind == "tag" and (are_shares or len(keys) > 0.9 * n_labels):
        raise InputError(
            f"{found} in its lists, which are no tags. raysl learns neither probabilities nor "
            "several values a row: give each row its tags, its class or one value."
        )


def _near_twins(words: list[str]) -> list[str]:
    """Notes on classes such as "cat" and "cat.", which are kept apart since "A" and "A-" are."""
    return [
        f"The labels {bare!r} and {word!r} count as separate classes. If not, correct the file."
        for word in words[:2000]
        if (bare := word.rstrip(".,;:")) != word and bare in words
    ]


def _typed(groups: list[list[str]], booleans: bool, exact: bool) -> list[Any]:
    """Numbers and booleans, where writing them gives the same spelling, and otherwise text."""
    words = [group[0] for group in groups]
    if booleans and {word.lower() for word in words} <= {"true", "false"}:
        return [word.lower() == "true" for word in words]
    spellings = [word for group in groups for word in group]
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,8})\.0", word) for word in spellings):
        return [float(word) for word in words]
    mixed = not exact and any("." not in word for word in spellings)
    if all(_INTEGER.fullmatch(word) and (mixed or "." not in word) for word in words):
        return [int(word.partition(".")[0]) for word in words]
    return words


def typed_like(word: str, example: Any) -> Any:
    """``word`` in the type of the known classes, or None if it cannot be."""
    if isinstance(example, str):
        return word
    number = class_key(word)
    return type(example)(number) if isinstance(number, int) and type(example) is not bool else None


def _rows(labels: list[Any], codes: NDArray[Any]) -> NDArray[Any]:
    """``labels[codes]``, where code -1 is an unlabeled row."""
    if -1 in labels:
        labels = [ClassNumber(-1) if label == -1 else label for label in labels]
    elif labels and not isinstance(labels[0], str) and codes.min() >= 0:
        return np.array(labels)[codes]
    return np.array([*labels, None], object)[codes]
