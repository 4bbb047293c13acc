"""A campaign's trials as the rows of its tables and the search's part of the summary."""

from __future__ import annotations

from typing import Any

from optuna.trial import FrozenTrial, TrialState

from raysl.methods import access
from raysl.workflows.evaluate.runner import Runner
from raysl.workflows.sweep.policy import Policy, best_of, importances, is_defaults, point_of
from raysl.workflows.sweep.space import Space
from raysl.workflows.sweep.study import Store

STATES = (TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)


def _record(space: Space, trial: FrozenTrial) -> dict[str, Any]:
    given = space.defaults() if is_defaults(trial) else trial.params
    return {
        "number": trial.number,
        "state": trial.state.name,
        "value": trial.value,
        "params": {label: given[label] for label in space.labels() if label in given},
        "is_defaults": is_defaults(trial),
        "folds": len(trial.user_attrs["fold_scores"]),
        "error": trial.user_attrs.get("error"),
    }


def trial_rows(policy: Policy, trials: list[FrozenTrial]) -> list[dict[str, Any]]:
    """The rows of trials.csv, without timings so that it is reproducible.

    A blank parameter did not apply to the trial.
    """
    labels, rows = policy.space.labels(), []
    dimensions = policy.space.everything()
    of_words = {d.label for d in dimensions if any(isinstance(v, str | None) for v in d.values)}
    for trial in trials:
        record = _record(policy.space, trial)
        params = {k: "None" if v is None else v for k, v in record["params"].items()}
        if is_defaults(trial):  # a word such as "auto" would turn a column of numbers into text
            params = {k: v for k, v in params.items() if k in of_words or not isinstance(v, str)}
        first = {name: record[name] for name in ("number", "state", "value")}
        last = {name: record[name] for name in ("folds", "error")}
        rows.append(first | dict.fromkeys(labels) | params | last)
    return rows


def progress(metric: str, trial: FrozenTrial, trials: list[FrozenTrial]) -> str:
    if trial.state == TrialState.FAIL:
        return f"#{trial.number} failed ({trial.user_attrs['error'][:80]})"
    pruned = f", pruned after {len(trial.intermediate_values)} folds"
    best = best_of(trials) or trial
    line = (
        f"#{trial.number} {metric} {trial.value:.4g}{pruned * (trial.state == TrialState.PRUNED)}"
    )
    return f"{line} (best {best.value:.4g})"


def search(
    policy: Policy, metric: str, store: Store, is_complete: bool, runner: Runner
) -> dict[str, Any]:
    space, trials = policy.space, store.trials
    history, best = [_record(space, trial) for trial in trials], None
    if top := best_of(trials):
        cls = space.base if space.is_of_members else space.settings(point_of(top))[0]
        best = {name: history[top.number][name] for name in ("number", "value", "params")}
        best["method"] = access.name(cls)
    ended = "time_limit" if not is_complete else "grid" if policy.exhausts_grid else "trials"
    return {
        "metric": metric,
        "of": "members" if space.is_of_members else "parameters",
        "sampler": policy.sampler,
        "pruner": "median" if policy.prunes else "none",
        "parallel": policy.settings.parallel,
        # Whether scores on the folds decided what was tried or finished.
        "is_steered": policy.known(max(len(trials) - 1, 0)) > 0,
        "trials": len(trials),
        "states": {state.name: sum(t.state == state for t in trials) for state in STATES},
        "termination_condition": ended,
        "best": best,
        "parameters": space.labels(),
        "importances": importances(trials),
        "history": history,
        "storage": store.where,
        "study": store.study.study_name,
        "folds_run": runner.folds_run,
        "fold_seconds": runner.fold_seconds,
    }
