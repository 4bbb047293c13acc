"""``raysl distill``: a small, fast student, trained on a pool as a given model labels it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from raysl.backends.open import open_backend
from raysl.core.errors import InputError
from raysl.core.rows import Floats, Matrix, count_rows, stack_rows, take_rows
from raysl.core.seeds import keyed_rng
from raysl.core.version import __version__
from raysl.data.features.unread import unread_among
from raysl.data.pool.open import open_pool
from raysl.data.pool.samples import uniform_sample
from raysl.ensemble.metrics import mistakes
from raysl.io.locations import Location
from raysl.learners.network import Perceptron, train_network
from raysl.methods.base.predicting import values_and_spread
from raysl.methods.plugins import import_plugins
from raysl.runs import repeats
from raysl.runs.listener import Listener
from raysl.runs.run_folder import SUMMARY_FORMAT, RunFolder
from raysl.storage.model import MODEL_FILE, Model, find_model_file, read_model, write_model
from raysl.workflows.preflight import check_cluster
from raysl.workflows.summary import finish, versions

ROWS, CELLS = 200_000, 2**27
UNITS = (64, 256)  # of two students. The smaller is kept unless it follows the teacher less well.
UNPROMISED = "The teacher's promise does not pass to it: calibrate the student too."
CHECKED_ROWS, FEWEST_ROWS = 5_000, 50


def distill_files(
    model_path: Any,
    sources: Sequence[Any],
    out: Any,
    *,
    seed: int,
    id: str | None,
    read: dict[str, Any],
    backend: Any,
    resume: bool,
    overwrite: bool,
    trust: bool,
    listener: Listener,
) -> dict[str, Any]:
    """Write a run folder with the student as its model, and return the summary."""
    began, places, folder = time.monotonic(), list(map(Location.of, sources)), Location.of(out)
    import_plugins()
    teacher, record = read_model(model_path, trust)
    if find_model_file(model_path) == folder / MODEL_FILE:
        raise InputError("--out would replace the model that is being distilled.")
    repeats.check_folder(folder, "distill", resume, overwrite)
    if teacher.encoder.raw:
        raise InputError("A student needs preprocessed rows, and this model has preprocess=None.")
    check_cluster(backend, pools=places, out=folder)
    pool, rng = (
        open_pool(places, teacher.encoder.layout.with_read(read, id)),
        keyed_rng(seed, "distill"),
    )
    model = repeats.contents(find_model_file(model_path))
    identity = pool.fingerprint | {"the model": model, "--seed": str(seed)}
    if resume and (earlier := repeats.finished(folder, identity)):
        return earlier
    if pool.n_rows < FEWEST_ROWS:
        raise InputError(
            f"A student needs at least {FEWEST_ROWS} rows, and there are {pool.n_rows}."
        )
    size = min(pool.n_rows, ROWS, CELLS // min(teacher.encoder.n_outputs, 2_000))
    with open_backend(backend, seconds=1e-4 * size) as opened:
        parts = uniform_sample(pool, size, rng, opened).parts
        taught = list(opened.map(partial(_teach, teacher), parts))
        X, targets = stack_rows([X for X, _ in taught]), np.concatenate([out for _, out in taught])
        size = len(targets)
        listener.say(f"The model has labeled {size:,} rows. Training the student.")
        held, rest = np.split(rng.permutation(size), [min(CHECKED_ROWS, size // 10)])
        encoder = teacher.encoder.main  # one encoding of a row is enough for a student
        train = partial(
            _train,
            take_rows(X, rest)[:, : encoder.n_outputs],
            targets[rest],
            teacher.task,
            seed,
        )
        students = [
            replace(teacher, encoder=encoder, predictor=network, rule=None)
            for network in opened.map(train, UNITS)
        ]
        tried = [
            _compared(teacher, student, take_rows(X, held), targets[held]) for student in students
        ]
    chosen = 0 if _as_good(*tried) else 1
    student, facts = students[chosen], tried[chosen] | {"hidden_units": UNITS[chosen]}
    # The teacher's rounds and pseudo-labels are not the student's.
    record = replace(
        record,
        history=[],
        labels={name: values[:0] for name, values in record.labels.items()},
        unlabeled_rows=size,
        termination_condition="distilled",
        details={"distillation": facts},
        raysl=__version__,
    )
    summary = {"format": SUMMARY_FORMAT, "command": "distill", "method": record.method, **facts}
    summary |= {
        "unlabeled_rows": size,
        "verdict": _verdict(facts) + [UNPROMISED] * bool(teacher.rule),
        "identity": identity,
        "versions": versions(),
    }
    with RunFolder.open(folder, resume=resume, overwrite=overwrite, kind="distill") as run:
        write_model(run / MODEL_FILE, student, record, trust=False)
        finish(run, summary | {"timings": {"total": time.monotonic() - began}})
    return summary | {"already_done": False}


def _teach(teacher: Model, rows: Matrix) -> tuple[Matrix, Floats]:
    """The encoded rows, and targets: (n_rows, n_classes), or (n_rows, 2) of value and spread."""
    X = teacher.encoder.transform(rows)
    if unread := list(unread_among(teacher.encoder, rows, X)):
        X = take_rows(X, np.delete(np.arange(count_rows(X)), unread))
    return X, values_and_spread(teacher, X) if teacher.classes is None else teacher.output(X)


def _train(X: Matrix, targets: Floats, task: str, seed: int, units: int) -> Perceptron:
    rng = keyed_rng(seed, "student")
    return train_network(X, targets, task != "regression", rng, units, task == "multilabel")


def _as_good(small: dict[str, Any], large: dict[str, Any]) -> bool:
    if "agreement" in small:
        return bool(small["agreement"] >= large["agreement"] - 0.01)
    return bool(small["rmse_to_teacher"] <= 1.1 * large["rmse_to_teacher"])


def _compared(teacher: Model, student: Model, X: Matrix, targets: Floats) -> dict[str, Any]:
    def seconds(model: Model, X: Matrix) -> float:
        model.output(take_rows(X, slice(0, 1)))  # loads the kernels
        start = time.process_time()
        model.output(X)
        return max(time.process_time() - start, 1e-6)

    slow, X = seconds(teacher, X), X[:, : student.encoder.n_outputs].copy()
    facts = {"compared_rows": count_rows(X), "speedup": slow / seconds(student, X)}
    if teacher.classes is None:
        return facts | {
            "rmse_to_teacher": float(np.sqrt(np.mean((student.output(X) - targets[:, 0]) ** 2)))
        }
    return facts | {
        "agreement": float(np.mean(~mistakes(teacher.codes(targets), student.output(X))))
    }


def _verdict(facts: dict[str, Any]) -> list[str]:
    rows = f"{facts['compared_rows']:,} rows that it did not train on"
    if "agreement" in facts:
        first = f"The student agrees with its teacher on {facts['agreement']:.2%} of {rows}."
    else:
        first = f"Its RMSE against the teacher is {facts['rmse_to_teacher']:.4g} on {rows}."
    speed = f"Apart from preprocessing, it predicts {facts['speedup']:.3g} times as fast."
    return [first, speed + " Keep the teacher." * (facts["speedup"] < 1)]
