"""From what a user hands to ``fit`` to what a method trains on."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from raysl.backends.local import LocalBackend
from raysl.backends.threads import one_thread
from raysl.core.errors import InputError
from raysl.core.identity import Added
from raysl.core.limits import check_limit
from raysl.core.pool import Pool
from raysl.core.rows import Ints, Matrix, count_rows, is_sparse, stack_rows, take_rows
from raysl.core.seeds import keyed_rng
from raysl.data.features.encoder import Encoder
from raysl.data.labels.split import split_labels
from raysl.data.pool.open import open_pool
from raysl.engine.encoded_pool import SAMPLE_ROWS, EncodedPool, read_rows, uniform_ids
from raysl.methods.base.embedding_stage import Progress, embed_pool
from raysl.methods.base.pool_encoder import fit_on_pool
from raysl.schema.inputs import as_rows, is_blank
from raysl.storage.checkpoint import LABELED

_MARKED = "the rows without a label"


@dataclass(frozen=True, eq=False)
class Training:
    X: Matrix  # the labeled rows, preprocessed
    y: NDArray[Any]
    classes: NDArray[Any] | None
    encoder: Encoder
    pool: Pool  # the rows of X that had no label, then those given apart
    marked: Ints  # where the former were in X
    seed: int
    survey: Matrix = None  # the rows that the preprocessing saw, if they came from the pool
    groups: Ints | None = None  # of the labeled rows

    def with_groups(self, groups: Any) -> Training:
        """``groups`` has a value for every row of X. A blank one makes a group by itself."""
        if groups is None:
            return self
        names = np.asarray(groups, object).ravel()
        if len(names) != len(self.y) + len(self.marked):
            raise InputError(
                f"groups has {len(names)} rows and X has {len(self.y) + len(self.marked)}."
            )
        codes: dict[Any, int] = {}
        own = enumerate(np.delete(names, self.marked))
        numbers = [
            codes.setdefault((at,) if is_blank(name) else name, len(codes)) for at, name in own
        ]
        if len(codes) < 2:
            raise InputError("The labeled rows are all of one group, so none can be held out.")
        return replace(self, groups=np.array(numbers))

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    def origin(self, ids: Ints) -> tuple[NDArray[np.bool_], Ints]:
        """For pool ids: whether each row came in X, and its position there or in ``unlabeled``."""
        in_X = ids < len(self.marked)
        rows = ids - len(self.marked)
        rows[in_X] = self.marked[ids[in_X]]
        return in_X, rows

    def _units(self) -> tuple[Matrix, ...]:
        encoder = self.encoder
        named = repr((encoder.categories, encoder.layout.names))
        return encoder.center, encoder.scale, np.array(named)

    def encoded_pool(self) -> EncodedPool:
        key = None
        if self.survey is not None:
            seen = digest(*self._units(), self.survey, size=16)
            key = f"{seen} {list(self.pool.fingerprint.values())}"
        return EncodedPool(self.pool, self.encoder.transform, self.X, self.seed, self.survey, key)

    def identity(self) -> dict[str, str]:
        """What a resume compares."""
        classes = None if self.classes is None else self.classes.tolist()
        encoder = self.encoder
        beside = f"digest {digest(self.X[:, : encoder.n_structured])}" if encoder.blocks else "none"
        return {
            "the seed": str(self.seed),
            LABELED: f"{len(self.y)} rows (digest {digest(self.X)})",
            Added("the labeled data beside text and images"): beside,
            # Standardised rows are the same in any units, and their encoding of the pool is not.
            Added("the labeled data's units"): f"digest {digest(*self._units())}",
            **({} if self.groups is None else {"the groups": f"digest {digest(self.groups)}"}),
            "the target": f"digest {digest(self.y, np.array(repr(classes)))}",
            **self.pool.fingerprint,
        }


def prepare(
    estimator: Any, X: Any, y: Any, unlabeled: Any, progress: Progress | None = None
) -> Training:
    X = as_rows(X, estimator.preprocess)
    labels = estimator._split_labels(y)
    if len(labels.labeled) != count_rows(X):
        raise InputError(
            f"X and y have inconsistent numbers of samples: {count_rows(X)} and "
            f"{len(labels.labeled)}."
        )
    if labels.classes is not None:
        check_limit("classes", len(labels.classes))
    known, marked = take_rows(X, labels.labeled), np.flatnonzero(~labels.labeled)
    finds_text = not estimator._first_release
    encoder = Encoder.fit(known, estimator.preprocess, None, finds_text, with_blocks=False)
    layout, seed = encoder.layout, seed_of(estimator.random_state)
    inside = open_pool(take_rows(X, marked) if len(marked) else None, layout, _MARKED)
    apart = open_pool(unlabeled, layout)
    pool, surveyed = inside + apart, list[Matrix]()
    reads_media = layout.has_media and getattr(estimator, "max_iter", 1) != 0
    if pool.n_rows and (reads_media or estimator._learns_from(pool)):
        if pool.n_rows <= SAMPLE_ROWS[1] or estimator._scans(pool):
            for own in inside, apart:
                embed_pool(own, layout, estimator.backend, progress)
        with one_thread():
            encoder, surveyed = fit_on_pool(encoder, known, pool)
    elif layout.has_media:
        with one_thread():
            encoder = Encoder.fit(known, estimator.preprocess, layout, finds_text)
    elif size := min(estimator._encoder_pool_rows(), pool.n_rows):
        ids = uniform_ids(pool.n_rows, size, keyed_rng(seed, "preprocessing"))
        rows = [layout.conform(known, "X"), *read_rows(pool, ids, LocalBackend())]
        encoder = Encoder.fit(stack_rows(rows), estimator.preprocess, layout, finds_text=False)
    if (adjusted := estimator._adjusted(encoder)) is not encoder:
        encoder = adjusted.used_to(known)
    with one_thread():
        survey = stack_rows([encoder.transform(part) for part in surveyed]) if surveyed else None
        X = encoder.transform(known)
    return Training(X, labels.y, labels.classes, encoder, pool, marked, seed, survey)


def known_labels(
    y: Any, classes: NDArray[Any] | None, missing_label: Any
) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Which rows of ``y`` are labeled, and their labels, for a model fitted on ``classes``."""
    if missing_label is None and classes is not None:
        # The fit has settled what -1 means, whatever these few rows would suggest.
        missing_label = np.nan if -1 in classes.tolist() else -1
    task = "regression" if classes is None else "classification"
    labels = split_labels(y, task=task, missing_label=missing_label, training=False)
    return labels.labeled, labels.y if labels.classes is None else labels.classes[labels.y]


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31))
    raise InputError(f"random_state must be a whole number or None, not {random_state!r}.")


def digest(*values: Matrix, size: int = 4) -> str:
    hashed = hashlib.blake2b(digest_size=size)
    for value in values:
        if is_sparse(value):
            hashed.update(digest(value.data, value.indices, value.indptr, size=size).encode())
        elif not isinstance(value, np.ndarray):
            hashed.update(repr(pa.table(value).to_pydict()).encode())
        else:
            hashed.update(
                repr(value.tolist()).encode() if value.dtype.hasobject else value.tobytes()
            )
    return hashed.hexdigest()
