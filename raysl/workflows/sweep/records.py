"""A campaign's trials as the rows of its tables and the search's part of the summary."""

from __future__ import annotations

from typing import Any

from optuna.trial import FrozenTrial, TrialState

from raysl.methods import access
from raysl.workflows.evaluate.comparison import fold_row
from raysl.workflows.evaluate.fold_cache import FoldCache
from raysl.workflows.evaluate.runner import Runner
from raysl.workflows.sweep.campaign import Campaign
from raysl.workflows.sweep.policy import Policy, best_of, importances
from raysl.workflows.sweep.study import Store

STATES = (TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)


def _record(labels: list[str], trial: FrozenTrial) -> dict[str, Any]:
    return {
        "number": trial.number,
        "state": trial.state.name,
        "value": trial.value,
        "params": {label: trial.params[label] for label in labels if label in trial.params},
        "folds": len(trial.user_attrs["fold_scores"]),
        "error": trial.user_attrs.get("error"),
    }


def trial_rows(policy: Policy, trials: list[FrozenTrial]) -> list[dict[str, Any]]:
    """The rows of trials.csv, without timings so that it is reproducible.

    A blank parameter did not apply to the trial.
    """
    labels, rows = policy.space.labels(), []
    for trial in trials:
        record = _record(labels, trial)
        params = {k: "None" if v is None else v for k, v in record["params"].items()}
        first = {name: record[name] for name in ("number", "state", "value")}
        last = {name: record[name] for name in ("folds", "error")}
        rows.append(first | dict.fromkeys(labels) | params | last)
    return rows


def fold_rows(
    campaign: Campaign, trials: list[FrozenTrial], fold_cache: FoldCache
) -> list[dict[str, Any]]:
    """The rows of folds.csv, without folds that finished after their trial was pruned."""
    rows = []
    for trial in trials:
        scores = trial.user_attrs["fold_scores"]
        works = campaign.works(trial.params) if scores else []
        for work, score in zip(works, scores, strict=False):
            row = fold_row(work, fold_cache.get(work.key) or {"score": score})
            rows.append(
                {"trial": trial.number} | row | {"method": access.name(work.candidate.estimator)}
            )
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


def search(campaign: Campaign, store: Store, is_complete: bool, runner: Runner) -> dict[str, Any]:
    policy, trials = campaign.policy, store.trials
    history = [_record(policy.space.labels(), trial) for trial in trials]
    best = history[best_of(trials).number]  # type: ignore[union-attr]
    ended = "time_limit" if not is_complete else "grid" if policy.exhausts_grid else "trials"
    return {
        "metric": campaign.problem.metric,
        **policy.settings.model_dump(include={"sampler", "pruner", "parallel"}),
        "trials": len(trials),
        "states": {state.name: sum(t.state == state for t in trials) for state in STATES},
        "termination_condition": ended,
        "best": {name: best[name] for name in ("number", "value", "params")}
        | {"method": access.name(policy.space.settings(best["params"])[0])},
        "parameters": policy.space.labels(),
        "importances": importances(trials),
        "history": history,
        "storage": store.where,
        "study": store.study.study_name,
        "folds_run": runner.folds_run,
        "fold_seconds": runner.fold_seconds,
    }
