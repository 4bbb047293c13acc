"""A trial that has ended, as the study keeps it."""

from __future__ import annotations

from datetime import datetime, timedelta

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from raysl.workflows.evaluate.fold import Result
from raysl.workflows.evaluate.runner import blame
from raysl.workflows.sweep.policy import is_defaults
from raysl.workflows.sweep.space import Point, Space

MAX_FAILED_TRIALS = 5  # the campaign stops if this many trials have run and all failed


def frozen(
    space: Space, point: Point | None, state: TrialState, results: list[Result]
) -> FrozenTrial:
    """``results`` are of its folds in order, and end with the failure if there was one."""
    scores = [result["score"] for result in results if "score" in result]
    means = [float(np.mean(scores[: count + 1])) for count in range(len(scores))]
    attributes: dict[str, object] = {"fold_scores": scores}
    if state == TrialState.FAIL:
        attributes |= {
            "error": results[-1]["failure"],
            "is_of_settings": results[-1]["is_of_settings"],
        }
    if point is None:  # Optuna can hold only those of the defaults that lie in the space
        attributes["is_defaults"] = True
    given = space.defaults() if point is None else point
    walked = space.walk(lambda dimension: given.get(dimension.label))
    held = [d for d, value in walked if point is not None or (d.label in given and d.holds(value))]
    trial = optuna.trial.create_trial(
        state=state,
        value=None if state == TrialState.FAIL else means[-1],
        params={dimension.label: given[dimension.label] for dimension in held},
        distributions={dimension.label: dimension.distribution for dimension in held},
        intermediate_values=dict(enumerate(means)),
        user_attrs=attributes,
    )
    # So that its duration in Optuna is the time that its folds took.
    seconds = sum(result.get("seconds", 0) for result in results)
    trial.datetime_complete = datetime.now()
    trial.datetime_start = trial.datetime_complete - timedelta(seconds=seconds)
    return trial


def seconds_of(trial: FrozenTrial) -> float:
    return trial.duration.total_seconds() if trial.duration else 0.0


def refuse_failures(trials: list[FrozenTrial], fewest: int = 1) -> None:
    """Stop if all trials have failed. The defaults do not count, unless they are all there is."""
    trials = [trial for trial in trials if not is_defaults(trial)] or trials
    if len(trials) >= fewest and all(trial.state == TrialState.FAIL for trial in trials):
        errors = list(dict.fromkeys(trial.user_attrs["error"] for trial in trials))
        count = "The only trial" if len(trials) == 1 else f"The first {len(trials)} trials all"
        hint = "After changing the job, start again with --overwrite."
        raise blame(trials[0].user_attrs.get("is_of_settings", True))(
            "\n".join([f"{count} failed, so the campaign stops.", *errors[:3], hint])
        )
