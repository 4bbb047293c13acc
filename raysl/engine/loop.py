"""The one loop. It gives every method history, checkpoints, progress and a time limit."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import OutOfTime
from raysl.core.members import Predictor
from raysl.core.method import Context, Method, Outcome, Step
from raysl.core.rows import Picks
from raysl.core.stored import stored
from raysl.storage.checkpoint import Checkpoint

Record = dict[str, Any]


@dataclass
class Meter:
    """Shared by the loop and the context: when to give up, and the pool rows seen this round."""

    deadline: float = math.inf
    rows: int = 0


@stored("progress")
@dataclass(frozen=True, eq=False)
class Progress:
    """A run after a whole number of rounds."""

    state: Any
    labels: dict[str, NDArray[Any]]
    initial: Record
    history: list[Record] = field(default_factory=list)
    # Kept out of the history, which must be reproducible.
    seconds: list[float] = field(default_factory=list)
    stop: str | None = None


@dataclass(frozen=True)
class Control:
    """How a run is watched and bounded. Only the limits can change its result."""

    checkpoint: Checkpoint | None = None
    deadline: float = math.inf  # on the clock of time.monotonic
    stop_after: int | None = None  # a round limit, to reproduce a run that a time limit stopped
    prepare: Callable[[], None] | None = None  # before the first round, within the time limit
    watch: Callable[[Predictor], Record] | None = None  # measures the model after each round
    # Also receives the maximum number of rounds.
    report: Callable[[Progress, int], None] | None = None


def run(
    method: Method[Any], context: Context, meter: Meter, control: Control | None = None
) -> Outcome:
    control = control or Control()

    def watch(state: Any) -> Record:
        return control.watch(method.model(state)) if control.watch else {}

    def publish(progress: Progress) -> None:
        if control.checkpoint:
            control.checkpoint.write(progress)
        if control.report:
            control.report(progress, method.max_iter)

    progress = control.checkpoint.read(method) if control.checkpoint else None
    if progress is None:
        # No time limit yet: every run ends with at least the labels-only model.
        state = method.start(context)
        progress = Progress(state, _labels(Picks.none(context.X, context.y), 0), watch(state))
    publish(progress)

    meter.deadline = control.deadline
    prepare = control.prepare
    while (reason := _reason(progress, method.max_iter, control)) is None:
        number = len(progress.history) + 1
        try:
            if prepare:
                prepare()
                prepare = None
            began, meter.rows = time.perf_counter(), 0
            step = method.step(progress.state, context.at(number))
        except OutOfTime:
            reason = "time_limit"
            break
        if step.stop and step.idle:
            progress = replace(progress, state=step.state, stop=step.stop)
        else:
            seconds = [*progress.seconds, time.perf_counter() - began]
            labels = _updated(progress.labels, step, number)
            record = _record(step, labels, number, meter.rows, context.n_classes)
            history = [*progress.history, record | watch(step.state)]
            progress = Progress(step.state, labels, progress.initial, history, seconds, step.stop)
        publish(progress)

    state, history = progress.state, progress.history
    return Outcome(state, method.model(state), history, progress.labels, reason, progress.initial)


def _reason(progress: Progress, max_iter: int, control: Control) -> str | None:
    done = len(progress.history)
    if progress.stop:
        return progress.stop
    if done >= max_iter:
        return "max_iter"
    cut = control.stop_after is not None and done >= control.stop_after
    return "time_limit" if cut or time.monotonic() > control.deadline else None


def _labels(picks: Picks, number: int) -> dict[str, NDArray[Any]]:
    return {
        "row": picks.rows.ids,
        "label": picks.labels,
        "round": np.full(len(picks), number),
        "member": picks.members,
        "score": picks.scores,
    }


def _updated(
    labels: dict[str, NDArray[Any]], step: Step[Any], number: int
) -> dict[str, NDArray[Any]]:
    if step.picks is None:
        return labels
    new = _labels(step.picks, number)
    return new if step.replaces else {k: np.concatenate([labels[k], new[k]]) for k in new}


def _record(
    step: Step[Any], labels: dict[str, NDArray[Any]], number: int, rows: int, n_classes: int
) -> Record:
    accepted = labels["label"][labels["round"] == number]
    record: Record = {
        "round": number,
        "rows_scored": int(rows),
        "accepted": len(accepted),
        "pseudo_labeled_rows": len(np.unique(labels["row"])),
    }
    if n_classes:
        counts = np.bincount(accepted.astype(np.int64), minlength=n_classes)
        record["accepted_by_class"] = counts.tolist()
    return record | step.record
