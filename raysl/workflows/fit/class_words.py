"""The words that mark each class."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.core.rows import Matrix, stack_rows
from raysl.data.media.words import Words
from raysl.storage.model import Model

WORDS, MOST_CLASSES, FEWEST_TEXTS = 8, 100, 2


def class_words(model: Model, labeled: Matrix, y: Any, sample: Matrix) -> dict[str, list[str]]:
    """By how much more they weigh in a class's labeled rows, and in the pool rows that the model
    gives it, than in the other rows."""
    encoder = model.encoder.main
    blocks = [block.features for block in encoder.blocks if isinstance(block.features, Words)]
    if model.classes is None or not blocks:
        return {}
    terms = np.array([term for words in blocks for term in words.terms.split("\n")], object)
    is_word = np.array([" " not in term for term in terms])  # pairs and stems have a space
    if sample is not None:
        labeled, y = stack_rows([labeled, sample]), np.r_[y, model.codes(model.output(sample))]
    X, terms = labeled[:, encoder.views()["words"][is_word]], terms[is_word]
    totals, found = np.asarray(X.sum(axis=0)).ravel(), {}
    for code, name in enumerate(model.classes.tolist()[:MOST_CLASSES]):
        if count := int((inside := y[:, code] if model.tag_form else y == code).sum()):
            rows = X[inside]
            weights = np.asarray(rows.sum(axis=0)).ravel()
            lead = weights / count - (totals - weights) / max(len(y) - count, 1)
            lead[np.bincount(rows.indices, minlength=len(terms)) < min(FEWEST_TEXTS, count)] = 0
            best = np.argsort(-lead, kind="stable")[:WORDS]
            found[str(name)] = list(dict.fromkeys(terms[best[lead[best] > 0]]))
    return found
