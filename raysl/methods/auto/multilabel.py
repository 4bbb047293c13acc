"""The default method for rows with any number of tags."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from raysl.core.errors import InputError
from raysl.core.method import Outcome
from raysl.core.rows import Floats
from raysl.data.labels.tag_rows import INDICATORS, marked
from raysl.ensemble import tags
from raysl.methods.auto.estimators import AutoCommittee
from raysl.methods.base.types import MatrixLike, PoolSource, TargetLike
from raysl.methods.setup.training import Training


class MultiLabelClassifier(ClassifierMixin, AutoCommittee):
    """A blend that gives each row any number of tags, and uses the pool only where that helps.

    ``y`` is a list of tags for each row, or a matrix of 0 and 1 with a column for each tag. None,
    or a row of NaN or -1, is unlabeled. An empty list is a row without a tag.

    Parameters
    ----------
    scoring : str, optional
        The metric to set thresholds for and to report: ``"f1_micro"`` by default, or one such as
        ``"f1_macro"``, ``"accuracy"`` (all of a row's tags are right) or ``"average_precision"``.
    positive : None
        Only for classes.
    candidates : dict of {name: estimator}, optional
        Further scikit-learn classifiers, each of which is fitted once for each tag.
    members, n_estimators, max_iter, pool_size
        As in `AutoCommitteeClassifier`.
    preprocess, missing_label, backend, random_state, verbose
        As in `AutoCommitteeClassifier`, whose attributes it also has.

    Attributes
    ----------
    classes_ : array
        The tags.
    by_tag_ : dict
        How often each tag was true, predicted and right on held-out rows, and both F1 scores.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = [["east"] * int(a > 0) + ["north"] * int(b > 0) for a, b in X[:60]]
    >>> model = MultiLabelClassifier(random_state=0).fit(X[:60], y, unlabeled=X[60:])
    >>> model.predict([[2, 2], [-2, -2]])
    [['east', 'north'], []]
    """

    _name = "auto"
    _task = "multilabel"

    def predict_proba(self, X: PoolSource) -> Floats:
        """(n_rows, n_tags), shifted so that a tag is predicted from one half."""
        return self._output(X)

    def predict(self, X: PoolSource) -> Any:
        """Each row's tags: as lists or as a matrix of 0 and 1, whichever ``y`` was.

        A row whose image cannot be read gets None, or -1 in every column.
        """
        output, model = self._output(X), self._model
        is_unread = np.isnan(output[:, 0])
        if model.tag_form == INDICATORS:
            return model.codes(output) - is_unread[:, None].astype(np.int64)
        lists = model.listed(model.codes(output)).to_pylist()
        return [None if unread else row for row, unread in zip(lists, is_unread, strict=True)]

    def score(self, X: MatrixLike, y: TargetLike) -> float:
        """Micro-averaged F1 on the labeled rows of ``X``."""
        X, truth, _ = self._labeled(X, y, None)
        (marks, names), output = marked(truth, self.classes_.tolist()), self.predict_proba(X)
        if marks.any() and not marks[:, : len(self.classes_)].any():
            raise InputError(
                f"y has tags such as {names[-1]!r}, and the model such as {names[0]!r}."
            )
        return tags.score(tags.METRIC, marks, tags.padded(output, marks.shape[1]))

    def _details(self, method: Any, outcome: Outcome, data: Training) -> dict[str, Any]:
        held_out = self._held_out(outcome, data)
        assert held_out is not None and data.classes is not None
        counts = tags.counted(data.y[held_out.rows], held_out.outputs)
        by_tag = tags.by_tag(data.classes.tolist(), counts)
        return super()._details(method, outcome, data) | {"by_tag": by_tag}

    def __sklearn_tags__(self) -> Any:
        found = super().__sklearn_tags__()
        found.classifier_tags.multi_label = found.target_tags.multi_output = True
        found.target_tags.single_output = False
        return found
