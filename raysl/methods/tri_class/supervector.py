"""GMM supervectors: sequences of any length as rows of one width (thesis 12.4.2)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.mixture import GaussianMixture
from sklearn.utils.validation import check_is_fitted

from raysl.core.errors import InputError
from raysl.core.rows import Floats
from raysl.methods.base import checks
from raysl.methods.base.types import RandomState, TargetLike


class GMMSupervector(TransformerMixin, BaseEstimator):
    """Describe each sequence by how it would move the means of a Gaussian mixture.

    A background mixture is fitted to the frames of all sequences, which need no labels. Its
    means are adapted to each sequence (Eqs. 12.60 to 12.67 of M. F. Abdel Hady,
    *Semi-Supervised Learning with Committees*, 2010) and joined. The order of frames is lost.

    ``X`` is a list, array or series of sequences, each of shape (n_frames, n_features), or
    (n_frames,) for one feature.

    Parameters
    ----------
    n_components : int, default=2
    covariance_type : {"diag", "full", "tied", "spherical"}, default="diag"
    relevance : float, default=16.0
        The number of frames that move a mean half way to their own.
    random_state : int, optional

    Attributes
    ----------
    mixture_ : sklearn.mixture.GaussianMixture
        The background model.

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> rng = default_rng(0)
    >>> clips = [rng.normal(size=(frames, 3)) for frames in (20, 35, 8)]
    >>> GMMSupervector(random_state=0).fit_transform(clips).shape
    (3, 6)
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        covariance_type: str = "diag",
        relevance: float = 16.0,
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.relevance = relevance
        self.random_state = random_state

    def fit(self, X: Iterable[ArrayLike], y: TargetLike | None = None) -> Self:
        """Fit the background model. ``y`` is ignored."""
        count = checks.whole("n_components", self.n_components)
        kinds = ["diag", "full", "tied", "spherical"]
        checks.number("relevance", self.relevance)
        frames, _ = _frames(X)
        if len(frames) < max(count, 2):
            raise InputError(f"{len(frames)} frames are too few for n_components={count}.")
        self.mixture_ = GaussianMixture(
            count,
            covariance_type=checks.choice("covariance_type", self.covariance_type, kinds),
            random_state=self.random_state,
        ).fit(frames)
        return self

    def transform(self, X: Iterable[ArrayLike]) -> Floats:
        """The adapted means, of shape (n_sequences, n_components * n_features).

        An empty sequence gets the background's own.
        """
        check_is_fitted(self)
        means = self.mixture_.means_
        frames, ends = _frames(X, means.shape[1])
        shares = self.mixture_.predict_proba(frames) if len(frames) else np.empty((0, len(means)))
        vectors = []
        for sequence, share in zip(
            np.split(frames, ends[:-1]), np.split(shares, ends[:-1]), strict=True
        ):
            mass = share.sum(axis=0)[:, None]
            shift = (share.T @ sequence - mass * means) / np.maximum(mass + self.relevance, 1e-300)
            vectors.append((means + shift).ravel())
        return np.array(vectors)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """``component0_x0``, ``component0_x1`` and so on."""
        check_is_fitted(self)
        shape = self.mixture_.means_.shape
        return np.array([f"component{m}_x{j}" for m, j in np.ndindex(shape)], dtype=object)


def _frames(X: Any, width: int | None = None) -> tuple[Floats, NDArray[Any]]:
    """All frames in one matrix, and where each sequence ends."""
    if hasattr(X, "columns"):  # a column of sequences, as a ColumnTransformer hands it over
        X = np.asarray(X)
        X = X[:, 0] if X.shape[1] == 1 else X
    sequences = []
    for number, given in enumerate(X):
        try:
            sequence = np.asarray(given)
            sequence = np.asarray(
                sequence.tolist() if sequence.dtype == object else sequence, np.float64
            )
        except (TypeError, ValueError):
            raise InputError(f"Sequence {number} is not a table of numbers.") from None
        sequence = sequence[:, None] if sequence.ndim == 1 else sequence
        if sequence.ndim != 2 or not np.isfinite(sequence).all():
            raise InputError(f"Sequence {number} must be finite, of shape (n_frames, n_features).")
        if len(sequence) and sequence.shape[1] != (width := width or sequence.shape[1]):
            raise InputError(
                f"Sequence {number} has {sequence.shape[1]} features a frame, not {width}."
            )
        sequences.append(sequence)
    if not sequences:
        raise InputError("X holds no sequence.")
    frames = np.concatenate([sequence.reshape(len(sequence), width or 1) for sequence in sequences])
    return frames, np.cumsum([len(sequence) for sequence in sequences])
