"""Fitted attributes and prediction, shared by all estimators."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from raysl import migrations
from raysl.backends.heap import keep_freed_memory
from raysl.backends.threads import one_thread
from raysl.core.errors import InputError
from raysl.core.rows import Floats, Matrix, count_rows, take_rows
from raysl.data.features.surprises import Surprises
from raysl.data.features.unread import unread_rows
from raysl.methods.base.predicting import outputs_of_rows, over_dataset, values_and_spread
from raysl.methods.setup.training import known_labels
from raysl.schema.conform import unwrapped
from raysl.schema.inputs import as_rows, is_dataset
from raysl.storage.model import Model
from raysl.storage.record import FitRecord


class Fitted(BaseEstimator):
    preprocess: Any
    missing_label: Any
    backend: Any

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrations.upgraded_pickle(state, FitRecord))

    def _restore(self, model: Model, record: FitRecord) -> None:
        """Set the fitted attributes, after a fit or from a model file."""
        self._model, self._record = model, record
        layout = model.encoder.layout
        self.n_features_in_ = layout.n_features
        self.__dict__.pop("feature_names_in_", None)
        if layout.names is not None:
            self.feature_names_in_ = np.array(layout.names, dtype=object)
        labels = record.labels
        named = pa.array(labels["label"])
        if model.classes is not None:
            self.classes_ = model.classes
            named = pa.array(model.classes).take(named)
        self.__dict__.pop("promise_", None)
        if model.rule:
            self.promise_ = model.rule.promise
        self.history_ = record.history
        self.n_iter_ = len(self.history_)
        self.termination_condition_ = record.termination_condition
        self.pseudo_labels_ = pa.table(
            {
                "source": pa.array(["unlabeled", "X"]).take(labels["in_X"].astype(np.int8)),
                "row": labels["row"],
                "label": named,
                **{name: labels[name] for name in ("round", "member", "score")},
            }
        )
        for name, value in record.details.items():
            setattr(self, f"{name}_", value)

    def _encoded(self, X: Any) -> Matrix:
        check_is_fitted(self)
        with one_thread():
            X = self._model.encoder.transform(as_rows(X, self.preprocess))
        Surprises.among(self._model.encoder, X).warn(self._model.encoder, stacklevel=4)
        return X

    def _output(self, X: Any, spread: bool = False) -> Floats:
        check_is_fitted(self)
        output = partial(values_and_spread, self._model) if spread else self._model.output
        encoder = self._model.encoder
        if is_dataset(X):
            outputs, surprises = over_dataset(output, encoder, X, self.backend)
        else:
            keep_freed_memory()
            X = X if encoder.raw or encoder.blocks else unwrapped(encoder.layout, X)
            with one_thread():
                outputs, surprises = outputs_of_rows(output, encoder, as_rows(X, self.preprocess))
        surprises.warn(encoder, stacklevel=3)
        return outputs

    def _labeled(self, X: Any, y: Any, weights: Any) -> tuple[Matrix, Any, Any]:
        check_is_fitted(self)
        X = as_rows(X, self.preprocess)
        known, truth = known_labels(
            y, self._model.classes, self.missing_label, self._model.tag_form
        )
        if len(known) != count_rows(X):
            raise InputError(f"X has {count_rows(X)} rows and y has {len(known)}.")
        if unread := unread_rows(self._model.encoder.layout, X):
            is_read = ~np.isin(np.arange(len(known)), list(unread))
            known, truth = known & is_read, truth[is_read[known]]
        return take_rows(X, known), truth, None if weights is None else np.asarray(weights)[known]
