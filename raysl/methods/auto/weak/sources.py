"""Encodes the weak sources, judges each against a reference model, and merges their votes."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raysl.core.errors import RayslWarning
from raysl.core.rows import Floats, Ints, Matrix, stack_rows, take_rows
from raysl.core.weak import NAMES, NOWHERE, Places
from raysl.data.labels.chance import equal_rows
from raysl.data.labels.known_rows import KnownRows, sketch
from raysl.data.pool.open import open_pool
from raysl.methods.setup.embedding_stage import embed_pool
from raysl.methods.setup.near_copies import are_near
from raysl.methods.setup.training import Training
from raysl.methods.setup.weak import name_rows
from raysl.methods.setup.weak_classes import answer_key
from raysl.schema.conform import conform
from raysl.schema.names import listing

EVIDENCE = 3.0  # standard errors by which a source must agree with the reference beyond chance


@dataclass(frozen=True, eq=False)
class Votes:
    name: str
    X: Matrix  # on the pool's scales
    y: Ints
    # Its votes on rows that also have a true label, which it is scored on and never trained on.
    n_checked: int = 0
    n_right: int = 0
    rows: Matrix = None  # before preprocessing
    places: Places = NOWHERE

    def take(self, rows: Ints) -> Votes:
        raw = None if self.rows is None else take_rows(self.rows, rows)
        return replace(
            self, X=take_rows(self.X, rows), y=self.y[rows], rows=raw, places=self.places.take(rows)
        )


def encoded_sources(data: Training, backend: Any) -> tuple[tuple[Votes, ...], Votes | None]:
    """The sources, and the class names as rows."""
    weak, encoder, found = data.pool.weak, data.encoder, []
    assert weak is not None

    def encode(rows: Matrix, name: str) -> Matrix:
        embed_pool(open_pool(rows, encoder.layout, name), encoder.layout, backend, None)
        return encoder.transform(conform(encoder.layout, rows, name))

    held_out = [] if weak.held_out is None else [encode(weak.held_out, "the held-out rows")]
    scored = [*(encode(rows, "the test rows") for rows in weak.tested), *held_out]
    tested = list(map(KnownRows.of, scored))
    labeled = KnownRows.none() if weak.stand_alone else KnownRows.of(data.X)
    parts = held_out if weak.stand_alone else [data.X, *held_out]
    validating = stack_rows(parts) if parts else None
    for source in weak.sources:
        X, y = encode(source.X, source.name), _codes(source.name, source.labels.tolist(), data)
        same = labeled.find(X, None)
        once = np.unique(same, return_index=True)[1]  # the first vote on each labeled row
        once = once[same[once] >= 0]
        n_checked, n_right = len(once), np.sum(data.y[same[once]] == y[once])
        is_free = np.all([y >= 0, same < 0, *(rows.find(X, None) < 0 for rows in tested)], axis=0)
        votes = Votes(source.name, X, y, int(n_checked), int(n_right), source.X, source.places)
        votes = votes.take(np.flatnonzero(is_free))
        if validating is not None:  # no fold may learn from a near-copy of a row that scores it
            is_near = are_near(votes.X, validating, encoder)
            votes = votes.take(np.flatnonzero(~is_near))
        found.append(votes)
    if not weak.names:
        return tuple(found), None
    X = encoder.transform(name_rows(weak.names, encoder.layout))
    y = _codes(f"The {NAMES}", [label for label, _ in weak.names], data)
    _warn_of_unmatched(names := Votes(NAMES, X, y).take(np.flatnonzero(y >= 0)), data)
    return tuple(found), names


def _warn_of_unmatched(names: Votes, data: Training) -> None:
    views = data.encoder.views()
    if data.survey is None or data.classes is None or "embedding" in views or "words" not in views:
        return
    survey, X = (rows[:, views["words"]] for rows in (data.survey, names.X))
    is_shared = np.bincount(survey.indices, minlength=X.shape[1]) > 0
    if lacking := sorted({*names.y.tolist()} - {*names.y[X @ is_shared > 0].tolist()}):
        named = listing([repr(label) for label in data.classes[lacking].tolist()], 5)
        message = (
            f"The pool has hardly any word of the names of {named}. Add words that their rows use."
        )
        warnings.warn(message, RayslWarning, stacklevel=2)


def _codes(name: str, labels: list[Any], data: Training) -> Ints:
    """-1 for a class that no true label has, since nothing could tell how far to trust it."""
    assert data.classes is not None
    classes = data.classes.tolist()
    codes = {answer_key(label): code for code, label in enumerate(classes)}
    exact = {label: code for code, label in enumerate(classes)}
    known = {each: exact.get(each, codes.get(answer_key(each), -1)) for each in set(labels)}
    if lacking := sorted(repr(label) for label, code in known.items() if code < 0):
        why = "no class is" if data.is_weak_alone else "no true label is"
        message = f"{name}: {why} {listing(lacking, 3)}, so those rows are left out."
        warnings.warn(message, RayslWarning, stacklevel=2)
    return np.array([known[label] for label in labels], np.int64)


@dataclass(frozen=True)
class Trust:
    # Its accuracy lies between these, as its mistakes are like the reference's or unrelated.
    least: float
    most: float
    weight: float  # of a vote, in log-odds; 0 for a source that does no better than chance


def _likeliest_accuracy(votes: Ints, agreement: Floats) -> float:
    """A source knows the class with some probability, and otherwise draws from its own habits.

    Each vote is then right with a posterior probability, whose mean is the accuracy.
    """
    habit, knowing = (np.bincount(votes) / len(votes))[votes], np.linspace(0, 0.999, 200)[:, None]
    knows = knowing[np.log(knowing * agreement + (1 - knowing) * habit).sum(axis=1).argmax(), 0]
    guessing = (1 - knows) * habit
    return float(np.mean(agreement * (knows + guessing) / (knows * agreement + guessing)))


def beats_chance(votes: Ints, reference: Floats, shares: Floats, least: float = EVIDENCE) -> bool:
    """Whether ``reference`` gives the votes more than their classes' ``shares``."""
    lead = reference[np.arange(len(votes)), votes] - shares[votes]
    return bool(lead.mean() > least * lead.std() / np.sqrt(len(votes)))


def trust(votes: Ints, reference: Floats, shares: Floats) -> Trust:
    """From calibrated probabilities for the source's rows, (rows, classes)."""
    if not len(votes):
        return Trust(0.0, 0.0, 0.0)
    agreement = reference[np.arange(len(votes)), votes].clip(1e-9)
    accuracy = _likeliest_accuracy(votes, agreement)
    # Few labels calibrate a reference only roughly, and too sure a one would hide right votes.
    flatter = np.sqrt(agreement) / np.sqrt(reference).sum(axis=1)
    most = max(accuracy, _likeliest_accuracy(votes, flatter))
    # A rule for one class has no other votes to show how much it knows.
    ends = min(float(agreement.mean()), accuracy), most if np.ptp(votes) else 1.0
    if not beats_chance(votes, reference, shares):
        return Trust(*ends, 0.0)
    chance = float(shares[votes].mean())
    odds = np.clip([accuracy, chance], 0.01, 0.99) / (1 - np.clip([accuracy, chance], 0.01, 0.99))
    return Trust(*ends, max(float(np.log(odds[0] / odds[1])), 0.01))


def merged(name: str, sources: Sequence[Votes], weights: Sequence[float], n_classes: int) -> Votes:
    """Each distinct row once, with the class that its weighted votes favour. A tie abstains."""
    X, y = stack_rows([each.X for each in sources]), np.concatenate([each.y for each in sources])
    firsts, rows = equal_rows(sketch(X).astype(np.float32).round(4) + np.float32(0))
    tally = np.zeros((len(firsts), n_classes))
    np.add.at(tally, (rows, y), np.repeat(weights, [len(each.y) for each in sources]))
    top = np.sort(tally, axis=1)
    kept = np.flatnonzero(top[:, -1] > top[:, -2])
    kept = kept[np.argsort(firsts[kept])]
    return Votes(name, take_rows(X, firsts[kept]), tally.argmax(axis=1)[kept])
