"""The first queries, drawn at random until the labels are enough to train a committee."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.backends.local import LocalBackend
from raysl.core.errors import InputError
from raysl.core.rows import Ints, count_rows, stack_rows
from raysl.core.seeds import keyed_rng
from raysl.data.features.encoder import Encoder
from raysl.data.labels.split import NoLabels, split_labels
from raysl.data.pool.open import open_pool
from raysl.data.pool.samples import read_rows, uniform_ids
from raysl.methods.base.oracle import answers_of, class_code, values_of
from raysl.methods.setup.training import seed_of
from raysl.schema.conform import conform
from raysl.schema.inputs import as_rows


@dataclass(frozen=True, eq=False)
class ColdStart:
    X: Any
    y: Any  # with the answers
    answered: Ints  # positions, as the oracle was given them
    barred: Ints  # pool rows excluded from further queries
    rounds: int


def cold_start(
    estimator: Any, X: Any, y: Any, unlabeled: Any, oracle: Callable[[Ints], Any]
) -> ColdStart | None:
    """None if ``y`` already holds two different labels."""
    task, missing = estimator._task, estimator.missing_label
    try:
        given = split_labels(y, task=task, missing_label=missing, training=False)
    except NoLabels:
        labels = np.full(len(y), None)
    else:
        if len(np.unique(given.y)) > 1:
            return None
        labels = np.full(len(given.labeled), None)
        labels[given.labeled] = given.y if given.classes is None else given.classes[given.y]
    X, unlabeled_rows = (
        as_rows(X, estimator.preprocess),
        np.flatnonzero(np.equal(labels, np.array(None))),
    )
    if unlabeled is not None:
        if len(unlabeled_rows) or not len(labels):
            raise InputError(
                "To start without labels, give the rows in X, with None for every y. For a pool "
                "in files, `raysl sample` picks the first rows to label."
            )
        layout = Encoder.fit(X, estimator.preprocess, with_blocks=False).layout
        pool = open_pool(unlabeled, layout)
    size = len(unlabeled_rows) if unlabeled is None else pool.n_rows
    rng, batch = keyed_rng(seed_of(estimator.random_state), "cold start"), estimator.n_queries
    order = rng.permutation(uniform_ids(size, min(size, estimator.max_iter * batch), rng))
    order = unlabeled_rows[order] if unlabeled is None else order

    seen, answers = list({*labels.tolist()} - {None}), list[Any]()
    while len(seen) < 2:
        if not len(ids := order[len(answers) :][:batch]):
            raise InputError(
                f"After {len(answers)} queries there are not two different labels to learn from. "
                "Raise max_iter or n_queries, or label one row of another class."
            )
        replies = answers_of(oracle, ids)
        if task == "regression":
            answers += [None if np.isnan(value) else value for value in values_of(replies)]
            seen = list({*seen, *answers} - {None})
        else:
            codes = [class_code(answer, seen) for answer in replies]
            answers += [None if code < 0 else seen[code] for code in codes]
    asked, new = order[: len(answers)], np.array(answers, object)
    known, rounds = np.not_equal(new, np.array(None)), -(-len(asked) // batch)
    if unlabeled is None:
        labels[asked] = new
        rest = np.flatnonzero(np.equal(labels, np.array(None)))
        return ColdStart(
            X, labels, asked[known], np.searchsorted(rest, np.sort(asked[~known])), rounds
        )
    by_row = np.argsort(asked[known])
    rows = read_rows(pool, asked[known][by_row], LocalBackend())
    X = stack_rows([conform(layout, part, "X") for part in (X, *rows)])
    assert count_rows(X) == len(labels) + known.sum()
    return ColdStart(X, np.r_[labels, new[known][by_row]], asked[known], np.sort(asked), rounds)
