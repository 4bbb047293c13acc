"""The candidates for rows with text or images, by the views that those rows have."""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Ints, Matrix
from raysl.learners.linear.key_words import KeyWordLearner, has_deciding_word
from raysl.learners.sklearn.adapter import SklearnLearner
from raysl.learners.sklearn.presets import PresetLearner
from raysl.learners.trees.learner import TreeLearner
from raysl.methods.auto.candidates.base import Name, Supervised
from raysl.methods.auto.candidates.whole_em import ByEM
from raysl.methods.auto.candidates.whole_pool import OnGraph
from raysl.methods.auto.inputs import Selected
from raysl.methods.auto.portfolio import Candidates

Views = dict[str, Ints]
MOST_WORD_WEIGHTS = 2**22  # words times classes, which EM holds for every fold


def main_view(views: Views) -> Selected | None:
    """The columns for the standard candidates: dense text and image features, if any."""
    if "words" not in views or not views.keys() - {"words", "columns"}:
        return None
    return Selected(
        np.concatenate([columns for name, columns in views.items() if name != "words"]), True
    )


def labels_only(
    views: Views, X: Matrix, y: Ints, n_classes: int, n_trees: int
) -> list[tuple[Selected, Candidates]]:
    """Candidates for each kind of column separately, since one kind can dominate the other."""
    from sklearn.naive_bayes import ComplementNB

    found: list[tuple[Selected, Candidates]] = []
    linear = Supervised(PresetLearner("linear"))
    if "words" in views:
        on_words: Candidates = {Name("linear model of words"): linear} if len(views) > 1 else {}
        if n_classes:
            on_words[Name("naive Bayes of words")] = Supervised(SklearnLearner(ComplementNB()))
        if n_classes and has_deciding_word(X[:, views["words"]], y):
            on_words[Name("linear model of key words")] = Supervised(KeyWordLearner())
        found.append((Selected(views["words"], False), on_words))
    if "columns" in views:
        trees = TreeLearner("sqrt", 1, laplace=False, n_trees=n_trees, random_cuts=True)
        on_columns: Candidates = {
            Name("trees of columns"): Supervised(trees),
            Name("linear model of columns"): linear,
        }
        found.append((Selected(views["columns"], True), on_columns))
    return found


def whole_pool(views: Views, n_classes: int) -> dict[Name, OnGraph | ByEM]:
    # Raw pixels are left out: they are worse than edge features, but few labels cannot show it.
    dense: list[str] = [name for name in ("embedding", "orientation", "color") if name in views]
    found: dict[Name, OnGraph | ByEM] = {
        Name(f"whole-pool graph of {name}"): OnGraph("angles", views[name])
        for name in dense[:2] or ["words"]
    }
    if n_classes and "embedding" in views:
        found[Name("whole-pool EM of embedding")] = ByEM("angles", views["embedding"])
    if "words" in views and 0 < n_classes * len(views["words"]) <= MOST_WORD_WEIGHTS:
        found[Name("whole-pool EM of words")] = ByEM(None, views["words"])
    return found
