"""Prepare a user's inputs as the training data of a method."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from raysl.backends.local import LocalBackend
from raysl.backends.open import open_backend
from raysl.backends.threads import one_thread
from raysl.core.backend import Backend
from raysl.core.errors import InputError
from raysl.core.members import Predictor
from raysl.core.pool import Pool
from raysl.core.rows import Floats, Ints, Matrix, is_arrow, is_sparse, stack_rows, take_rows
from raysl.core.seeds import keyed_rng
from raysl.core.weak import WeakLabels
from raysl.data.features.encoder import Encoder
from raysl.data.features.pool_encoder import fit_on_pool
from raysl.data.features.unread import has_images
from raysl.data.labeled_file import layout_of_pool
from raysl.data.labels.known_rows import KnownRows
from raysl.data.labels.provenance import Provenance
from raysl.data.labels.split import Labels, check_classes, refuse_doubtful_marks, split_labels
from raysl.data.labels.tag_rows import tag_rows
from raysl.data.pool.open import open_pool
from raysl.data.pool.samples import encode_in_tasks, uniform_sample
from raysl.engine.encoded_pool import SAMPLE_ROWS, DrawnShard, EncodedPool
from raysl.ensemble.validation import Ties
from raysl.learners.combine.tags import Shifted
from raysl.methods.setup.embedding_stage import Progress, embed_pool, is_costly
from raysl.methods.setup.labeled_rows import LabeledRows
from raysl.methods.setup.survey import ROWS as SURVEY_ROWS
from raysl.methods.setup.survey import survey_of
from raysl.methods.setup.unread import readable_labels
from raysl.methods.setup.weak import pool_with, standing_in
from raysl.methods.setup.weak_classes import with_weak_classes
from raysl.schema.conform import as_table, conform
from raysl.schema.inputs import as_rows
from raysl.schema.layout import Layout
from raysl.schema.names import how_many
from raysl.storage import checkpoint
from raysl.storage.model import Model, task_of
from raysl.storage.record import Examples

ALONE_ROWS = 5_000  # for a smaller pool, the labeled rows are also used to fit the scales
EMBEDDED_SURVEY = 5_000  # rows, where only those in use are embedded
_MARKED = "the rows without a label"


@dataclass(frozen=True, eq=False)
class Recoded:
    """A predictor that needs a different encoder from the one in `Training`."""

    encoder: Encoder
    predictor: Predictor

    def predict(self, X: Matrix) -> Floats:
        return self.predictor.predict(X)


@dataclass(frozen=True, eq=False)
class Training:
    labeled: LabeledRows
    X: Matrix  # the labeled rows, preprocessed
    encoder: Encoder
    pool: Pool  # the rows of X that had no label, then those given apart
    marked: Ints  # where the former were in X
    seed: int
    survey: Matrix = None  # the rows that the preprocessing saw, if they came from the pool
    warm: Callable[[Pool, Backend], None] | None = None  # see `EncodedPool`

    @property
    def y(self) -> NDArray[Any]:
        return self.labeled.y

    @property
    def classes(self) -> NDArray[Any] | None:
        return self.labeled.classes

    @property
    def ties(self) -> Ties:
        """What any cross-validation on these rows must respect."""
        return self.labeled.ties

    def model_of(self, predictor: Predictor) -> Model:
        encoder = self.encoder
        if isinstance(predictor, Recoded):
            encoder, predictor = predictor.encoder, predictor.predictor
        lean = predictor.lean if isinstance(predictor, Shifted) else None
        return Model(encoder, predictor, self.classes, None, self.labeled.tag_form, lean)

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def task(self) -> str:
        return task_of(self.classes, self.labeled.tag_form)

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
        encode = self.encoder.transform
        return EncodedPool(self.pool, encode, self.X, self.seed, self.survey, key, self.warm)

    def identity(self) -> dict[str, str]:
        """The values that must match for a checkpoint to be resumed."""
        classes = None if self.classes is None else self.classes.tolist()
        encoder, groups, times = self.encoder, self.labeled.groups, self.labeled.provenance.times
        beside = f"digest {digest(self.X[:, : encoder.n_structured])}" if encoder.blocks else "none"
        return {
            "the seed": str(self.seed),
            **weak_identity(self.pool, encoder.layout),
            checkpoint.LABELED: f"{len(self.y)} rows (digest {digest(self.X)})",
            checkpoint.BESIDE_MEDIA: beside,
            # Standardised rows hide a change of units, which would change the pool's encoding.
            checkpoint.UNITS: f"digest {digest(*self._units())}",
            **({} if groups is None else {checkpoint.GROUPS: f"digest {digest(groups)}"}),
            **({} if times is None else {"the times": f"digest {digest(times)}"}),
            checkpoint.TARGET: f"digest {digest(self.y, np.array(repr(classes)))}",
            "the labeled rows' origin": "chosen" if self.is_chosen else "not chosen",
            **self.pool.fingerprint,
        }

    @property
    def is_weak_alone(self) -> bool:
        """Whether weak labels stand in for the labeled rows."""
        return bool(self.pool.weak and self.pool.weak.stand_alone)

    @property
    def n_labeled(self) -> int:
        return 0 if self.is_weak_alone else len(self.y)

    def examples(self, encoder: Encoder) -> Examples | None:
        """Rows that stand in for labels help to explain a row, but are nothing to look up."""
        found = self.labeled.examples(encoder)
        return replace(found, ids=[None] * len(found.y)) if found and self.is_weak_alone else found

    def known(self, encoder: Encoder) -> KnownRows:
        """The rows that a person has seen."""
        return KnownRows.none() if self.is_weak_alone else self.labeled.known(encoder)

    @property
    def is_plain_table(self) -> bool:
        """Whether it is numbers and categories, with nothing to bound, group or count once."""
        known = self.labeled.provenance
        has_more = self.encoder.bounds is not None or self.encoder.layout.has_media
        return not has_more and known.ids is None and known.groups is None

    @property
    def is_chosen(self) -> bool:
        """Whether raysl chose which rows to label, so that they are not a random sample."""
        return self.labeled.provenance.is_chosen


def prepare(
    estimator: Any,
    X: Any,
    y: Any,
    unlabeled: Any,
    provenance: Provenance | None = None,
    layout: Layout | None = None,
    progress: Progress | None = None,
    weak: WeakLabels | None = None,
) -> Training:
    """``provenance`` is of every row of X, and ``layout`` is given where files decided it."""
    X = as_rows(X, estimator.preprocess)
    is_advised = weak or (isinstance(unlabeled, Pool) and unlabeled.weak)
    if is_advised and estimator._takes_weak_labels:  # weak labels may bring the other classes
        mark = estimator.missing_label
        labels = split_labels(y, task="classification", missing_label=mark, training=False)
    else:
        labels = estimator._split_labels(y)
    if estimator.missing_label is None and layout is None:  # files have settled their own marks
        refuse_doubtful_marks(y, labels, has_pool=unlabeled is not None)
    if layout is None:
        is_aligned = len(labels.labeled) == X.shape[0]
        some = take_rows(X, labels.labeled) if is_aligned else X
        layout = Layout.of(some, raw=estimator.preprocess is None)
        if is_aligned and has_images(layout := layout.with_features(estimator.preprocess)):
            labels = readable_labels(X, labels, layout)
    labeled = LabeledRows.of(X, labels, layout.with_features(estimator.preprocess), provenance)
    return _training(estimator, labeled, np.flatnonzero(~labels.labeled), unlabeled, progress, weak)


def prepare_weak_alone(estimator: Any, weak: WeakLabels, unlabeled: Any) -> Training:
    """For a fit in Python that has no true label."""
    features = estimator.preprocess
    if weak.sources:
        some = weak.sources[0].X
    elif unlabeled is None:
        raise InputError("Class names alone need unlabeled rows to learn from.")
    elif isinstance(unlabeled, str | os.PathLike):
        asked: Any = {"target": None, "id": None, "drop": (), "read": None, "keep_labels": False}
        some = layout_of_pool(unlabeled, features=features, **asked)[1]
    else:
        some = take_rows(as_rows(unlabeled, features), slice(5_000))
    layout = Encoder.fit(some, features, with_blocks=False).layout
    weak = replace(weak, stand_alone=True)
    return prepare(estimator, *standing_in(weak, layout), unlabeled, None, layout, weak=weak)


def without_pool(estimator: Any, data: Training) -> Training:
    """What ``estimator`` would train on if there were no unlabeled rows at all."""
    return replace(_training(estimator, data.labeled, data.marked[:0], None), seed=data.seed)


def of_pool_alone(pool: Pool, layout: Layout, seed: int) -> Training:
    """For choosing rows to label, on the scales that a fit on this pool would take."""
    with one_thread():
        rows = _stacked(layout, survey_of(pool, layout))
        encoder = fit_on_pool(Encoder.fit(rows, "auto", layout, with_blocks=False), rows)
        survey = encoder.transform(rows)
    none = np.empty(0, np.int64)
    labeled = LabeledRows.of(take_rows(rows, none), Labels(none > 0, none, None), layout)
    return Training(labeled, survey[:1], encoder, pool, none, seed, survey)


def _training(
    estimator: Any,
    labeled: LabeledRows,
    marked: Ints,
    unlabeled: Any,
    progress: Progress | None = None,
    weak: WeakLabels | None = None,
) -> Training:
    seed, preprocess = seed_of(estimator.random_state), estimator.preprocess
    encoder = Encoder.fit(labeled.rows, preprocess, labeled.layout, with_blocks=False)
    layout, surveyed = encoder.layout, list[Matrix]()
    inside = open_pool(take_rows(labeled.table, marked) if len(marked) else None, layout, _MARKED)
    pool = inside + (apart := open_pool(unlabeled, layout))
    if weak := weak or pool.weak:
        pool, labeled = pool_with(weak, pool, layout), with_weak_classes(labeled, weak)
        if labeled.classes is not None and not labeled.tag_form:
            check_classes(labeled.classes.tolist())
    warm = None
    reads_media = layout.has_media and getattr(estimator, "max_iter", 1) != 0
    if pool.n_rows and (reads_media or estimator._learns_from(pool)):
        is_partial = estimator._uses_part_of(pool) or (
            pool.n_rows > SAMPLE_ROWS[1] and not estimator._scans(pool)
        )
        for part in () if is_partial else (inside, apart):
            embed_pool(part, layout, estimator.backend, progress)
        if is_partial and is_costly(layout):
            warm = partial(_warm, layout, progress)
        with _for_survey(estimator, pool) as backend:
            most = EMBEDDED_SURVEY if warm and layout.embed else SURVEY_ROWS[1]
            parts = survey_of(pool, layout, backend, most)
            if warm:
                warm(Pool(tuple(map(DrawnShard, parts))), backend)
            keeps_words = estimator._keeps_labeled_words
            encoder, surveyed = _from_pool(
                encoder,
                labeled,
                pool.n_rows,
                parts,
                keeps_words,
                backend,
                bool(weak and weak.stand_alone),
            )
    elif layout.has_media and preprocess is not None:
        encoder = labeled.encoder
    elif size := min(estimator._encoder_pool_rows(), pool.n_rows):
        sample = uniform_sample(pool, size, keyed_rng(seed, "preprocessing"), LocalBackend())
        rows = [conform(layout, labeled.rows, "X"), *sample.parts]
        encoder = Encoder.fit(stack_rows(rows), preprocess, layout)
    if (adjusted := estimator._adjusted(encoder)) is not encoder:
        encoder = adjusted.with_usual_shares(labeled.rows)
    with _for_survey(estimator, pool if surveyed else Pool()) as backend:
        survey = encode_in_tasks(encoder.transform, surveyed, backend) if surveyed else None
        X = encoder.transform(labeled.rows)
    return Training(labeled, X, encoder, pool, marked, seed, survey, warm)


def _for_survey(estimator: Any, pool: Pool) -> AbstractContextManager[Backend]:
    """A cluster's help is worth having for a large pool, but not worth starting Ray for."""
    return open_backend(estimator.backend if pool.n_rows >= ALONE_ROWS else "local")


def _warm(layout: Layout, progress: Progress | None, pool: Pool, backend: Backend) -> None:
    embed_pool(pool, layout, backend, progress)


def _from_pool(
    plain: Encoder,
    labeled: LabeledRows,
    pool_rows: int,
    parts: list[Matrix],
    keeps_words: bool,
    backend: Backend,
    stand_in: bool,
) -> tuple[Encoder, list[Matrix]]:
    """The encoder with the pool's scales, and the rows that it saw.

    Labeled rows that only ``stand_in`` for true ones are mostly pool rows, and would count twice.
    """
    layout, known = plain.layout, conform(plain.layout, labeled.rows, "X")
    parts = [known] * (pool_rows < (len(labeled.y) if stand_in else ALONE_ROWS)) + parts
    if plain.raw:
        return plain, [conform(layout, part, "the pool") for part in parts]
    rows = _stacked(layout, parts)
    encoder = fit_on_pool(plain, rows, (known, labeled.y), keeps_words, backend.map)
    return encoder.with_usual_shares(known), parts


def _stacked(layout: Layout, parts: list[Matrix]) -> Matrix:
    parts = [conform(layout, part, "the pool") for part in parts]
    return stack_rows(
        [as_table(layout, part) for part in parts] if any(map(is_arrow, parts)) else parts
    )


def known_labels(
    y: Any, classes: NDArray[Any] | None, missing_label: Any, tag_form: str | None = None
) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Which rows of ``y`` are labeled, and their labels, for a model fitted on ``classes``."""
    if tag_form and classes is not None:
        cells = tag_rows(y, missing_label, classes.tolist())
        return (labeled := np.not_equal(cells, np.array(None))), cells[labeled]
    if missing_label is None and classes is not None:
        # Interpret -1 as the fit did, instead of inferring its meaning from these rows.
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


def weak_identity(pool: Pool, layout: Layout) -> dict[str, str]:
    if not (weak := pool.weak):
        return {}
    rows = [list(open_pool(s.X, layout, "weak").fingerprint.values()) for s in weak.sources]
    places = [each for s in weak.sources for each in vars(s.places).values() if each is not None]
    labels = np.array(repr([rows, [s.labels.tolist() for s in weak.sources], weak.names]))
    counts = f"{how_many(len(rows), 'source')} and {how_many(len(weak.names), 'class name')}"
    return {checkpoint.WEAK: f"{counts} (digest {digest(labels, *places)})"}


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
