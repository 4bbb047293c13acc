"""What every fitted estimator offers for putting it to work: a promise, and reasons."""

from __future__ import annotations

import warnings
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from raysl.backends.threads import one_thread
from raysl.core.errors import InputError, RayslWarning
from raysl.core.rows import Floats, count_rows, evenly_spaced, take_rows
from raysl.data.features.unread import unread_among
from raysl.ensemble.metrics import indicators
from raysl.methods.base import checks
from raysl.methods.base.fitted import Fitted
from raysl.methods.base.types import Label, MatrixLike, PoolSource, TargetLike
from raysl.methods.deciding import fairness
from raysl.methods.deciding.explaining import Explainer
from raysl.methods.deciding.promising import CheckedRows, coded, rule_of, weakly_trained_on
from raysl.methods.setup.training import known_labels
from raysl.schema.conform import unwrapped
from raysl.schema.inputs import as_rows, is_dataset


class Deciding(Fitted):
    def calibrate(
        self,
        X: MatrixLike,
        y: TargetLike,
        precision: float | None = None,
        coverage: float | None = None,
        *,
        positive: Label | None = None,
    ) -> Self:
        """A new model that carries a rule, with what it promises in ``promise_``.

        Parameters
        ----------
        X, y
            Checked rows: a random sample of those to be predicted. Rows that were trained on
            are left out, and blank labels count as mistakes.
        precision : float, optional
            With 95% confidence, at least this share of the rows that `accepts` takes is right.
        coverage : float, optional
            On average `predict_set` or `predict_interval` holds the truth for this share of rows.
        positive : optional
            The only class to accept.
        """
        check_is_fitted(self)
        precision, coverage = (
            None if value is None else checks.number(name, value, 0, 1)
            for name, value in (("precision", precision), ("coverage", coverage))
        )
        model, rows = self._model, self._rows(X)
        is_known, truth = known_labels(y, model.classes, self.missing_label, model.tag_form)
        if len(is_known) != count_rows(rows):
            raise InputError(f"X has {count_rows(rows)} rows and y has {len(is_known)}.")
        labels = np.full(len(is_known), None)
        labels[is_known] = truth
        codes, new = coded(labels.tolist(), model)
        if new:
            classes = self.classes_.tolist()
            lacking = f"The model lacks the class {new[0]!r}, and has such as {classes[0]!r}."
            if not indicators(codes, len(classes))[is_known, : len(classes)].any():
                raise InputError(f"No label in y is one of the model's classes. {lacking}")
            warnings.warn(f"{lacking} Such rows count as mistakes.", RayslWarning, stacklevel=2)
        with one_thread():
            encoded, main = model.encoder.transform(rows), model.encoder.main
            is_fresh = ~self._record.known.among(main_X := main.transform(rows), None, main)
            is_fresh &= ~weakly_trained_on(self._record.weakly_known, main_X, main)
        if n_trained_on := int((~is_fresh).sum()):
            message = f"{n_trained_on:,} checked rows were trained on, and are left out."
            warnings.warn(message, RayslWarning, stacklevel=2)
        is_fresh[list(unread_among(model.encoder, rows, encoded))] = False
        if (is_fresh & is_known).sum() < 2:
            raise InputError("Calibrating needs labeled rows that the model was not trained on.")
        fresh = np.flatnonzero(is_fresh)
        checked = CheckedRows(model, take_rows(encoded, fresh), codes[fresh], 0, True, new)
        rule = rule_of(checked, precision, positive, coverage)
        if precision and not rule.promise["accepted_share"]:
            warnings.warn(rule.promise["text"][0], RayslWarning, stacklevel=2)
        calibrated = copy(self)
        calibrated._restore(replace(model, rule=rule), self._record)
        return calibrated

    def accepts(self, X: PoolSource) -> NDArray[np.bool_]:
        """Whether each row is sure enough for the calibrated precision."""
        rule = self._rule("acceptance", "precision")
        return np.asarray(rule(self._covered_output(X)))

    def predict_set(self, X: PoolSource) -> NDArray[np.bool_]:
        """Which of ``classes_`` each row may have, at the calibrated coverage."""
        rule = self._rule("sets", "coverage", "a classifier")
        return np.asarray(rule(self._covered_output(X)))

    def predict_interval(self, X: PoolSource) -> Floats:
        """Each row's lower and upper end, (n_rows, 2), at the calibrated coverage."""
        rule = self._rule("intervals", "coverage", "a regressor")
        return np.asarray(rule(*self._covered_output(X, spread=True).T))

    def explain(self, X: MatrixLike) -> pa.Table:
        """For each row, ``reasons``: up to three columns or words that moved it most. And
        ``similar``: the three nearest labeled rows, by id or by their place in the fit's X."""
        check_is_fitted(self)
        explainer, encoder, rows = (
            Explainer.of(self._model, self._record),
            self._model.encoder,
            self._rows(X),
        )
        with one_thread():
            table = pa.table(explainer(rows, encoded := encoder.transform(rows)))
            unread = list(unread_among(encoder, rows, encoded))
        places = np.arange(len(table))
        return table.take(pa.array(places, mask=np.isin(places, unread)))

    def _rows(self, X: Any) -> Any:
        encoder = self._model.encoder
        X = X if encoder.raw or encoder.blocks else unwrapped(encoder.layout, X)
        return as_rows(X, self.preprocess)

    def _rule(self, part: str, asked: str, kind: str = "a classifier") -> Any:
        check_is_fitted(self)
        if (found := getattr(self._model.rule, part, None)) is None:
            raise InputError(f"This needs {kind} from calibrate(X, y, {asked}=...).")
        return found

    def _covered_output(self, X: Any, spread: bool = False) -> Floats:
        """Warns of a batch that is unlike the checked rows."""
        output, model = self._output(X, spread), self._model
        if len(output) >= fairness.FEWEST_COMPARED and model.rule:
            top = output[:, 0] if spread else output
            some = np.flatnonzero(~np.isnan(output[:, 0]))
            some = some[evenly_spaced(len(some), fairness.COMPARED_ROWS)]
            checked, encoder = model.rule.checked, model.encoder.main
            if is_dataset(X):  # its rows are not here, so only the outputs are compared
                checked, batch = replace(checked, columns=checked.columns[:0]), None
            else:
                with one_thread():
                    batch = encoder.transform(take_rows(self._rows(X), some))
            if name := fairness.difference(
                checked, fairness.profile(batch, top[some], encoder), encoder
            ):
                warnings.warn(fairness.unlike_checked(name), RayslWarning, stacklevel=3)
        return output
