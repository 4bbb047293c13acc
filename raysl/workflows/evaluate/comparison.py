"""From the results of folds to means, significance tests and the rows of ``folds.csv``."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from raysl.ensemble import tags
from raysl.methods import access
from raysl.workflows.evaluate.candidates import BASELINE, Entrant
from raysl.workflows.evaluate.fold import Result
from raysl.workflows.evaluate.problem import Problem
from raysl.workflows.evaluate.row_outputs import paired_test
from raysl.workflows.evaluate.runner import Work
from raysl.workflows.evaluate.splitter import HIDDEN, LABELED, TEST, Fold
from raysl.workflows.evaluate.statistics import average_ranks, corrected_t_test, win_tie_loss

COUNTS = (
    *("labeled_rows", "unlabeled_rows", "test_rows", "n_iter", "pseudo_labeled_rows"),
    *("pseudo_labels_checked", "pseudo_labels_right", "pseudo_labels_rmse", "chosen", "seconds"),
)


def fold_row(work: Work, result: Result) -> dict[str, Any]:
    candidate, problem = work.candidate, work.problem
    return {
        "dataset": problem.name,
        "method": candidate.name,
        "kind": candidate.kind,
        "repeat": work.fold.repeat,
        "fold": work.fold.number,
        "state": "FAIL" if "failure" in result else "COMPLETE",
        "score": result.get("score"),
        **{
            name: result.get("loss") if name == problem.loss else None for name in ("error", "rmse")
        },
        **{name: result.get("metrics", {}).get(name) for name in problem.protocol.metrics},
        **{name: result.get(name) for name in COUNTS},
        "failure": result.get("failure"),
    }


@dataclass(eq=False)
class Contest:
    """Candidates on the same folds of one problem."""

    problem: Problem
    folds: list[Fold]
    candidates: list[Entrant]
    results: dict[tuple[str, str], Result] = field(default_factory=dict)

    @staticmethod
    def of(problem: Problem, methods: list[Entrant], *rivals: Entrant) -> Contest:
        """``methods``, each with its controls, then ``rivals`` and the baseline."""
        folds = problem.folds()
        has_pool, candidates = problem.pool_rows(folds[0]) > 0, []
        for method in methods:
            candidates += [method, *method.controls(has_pool or problem.gives_weak_labels(method))]
        return Contest(problem, folds, [*candidates, *rivals, BASELINE])

    def works(self) -> list[Work]:
        """Fold by fold, so that a time limit leaves every candidate the same folds."""
        return [Work(self.problem, c, fold) for fold in self.folds for c in self.candidates]

    def add(self, work: Work, result: Result) -> None:
        self.results[work.candidate.name, work.fold.name] = result

    def rows(self) -> list[dict[str, Any]]:
        return [
            fold_row(Work(self.problem, candidate, fold), result)
            for candidate in self.candidates
            for fold, result in zip(self.folds, self.results_of(candidate), strict=True)
            if result
        ]

    def results_of(self, candidate: Entrant) -> list[Result]:
        """One result for each fold, empty if the fold was not run."""
        return [self.results.get((candidate.name, fold.name), {}) for fold in self.folds]

    def summary(self) -> dict[str, Any]:
        problem, targets = self.problem, self.problem.targets
        labeled = targets.provenance.take(np.flatnonzero(targets.labeled))
        entries = {candidate.name: self._entry(candidate) for candidate in self.candidates}
        scored = [entry for entry in entries.values() if entry["folds"]]
        methods = [entry for entry in scored if entry["kind"] == "method"]
        best = max(methods, key=lambda entry: (entry["folds"], entry["score"]), default=None)
        for entry in methods:
            rivals = {
                other["kind"]: other
                for other in scored
                if other["kind"] != "method" and other.get("of") in (None, entry["name"])
            }
            if best is not None and best is not entry:
                rivals["best"] = best
            entry["versus"] = {kind: self.versus(entry, other) for kind, other in rivals.items()}
        return {
            "name": problem.name,
            "task": problem.task,
            "target": problem.layout.target,
            "metric": problem.metric,
            **({"positive": problem.binary.label} if problem.binary else {}),
            "loss": problem.loss,
            "labeled_rows": int(targets.labeled.sum()),
            "unlabeled_rows": problem.pool_rows(targets.whole()),
            "labeled_by_origin": labeled.counts(),
            "is_chosen": labeled.is_chosen,
            "features": problem.layout.n_features,
            "folds": len(self.folds),
            "labels_a_fold": round(np.mean([len(fold.rows(LABELED)) for fold in self.folds])),
            "pool_a_fold": round(np.mean([problem.pool_rows(fold) for fold in self.folds])),
            **({} if targets.classes is None else {"classes": targets.classes.tolist()}),
            "notes": list(problem.notes),
            "entries": list(entries.values()),
        }

    def versus(self, entry: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
        ours, theirs = (
            [self.results.get((each["name"], fold.name), {}) for fold in self.folds]
            for each in (entry, other)
        )
        return {"name": other["name"], **self.compare(ours, theirs)}

    def compare(self, ours: list[Result], theirs: list[Result]) -> dict[str, Any]:
        """By a paired test over the held-out rows where results hold those, or else the folds."""
        if by_rows := paired_test(self.problem, self.folds, ours, theirs):
            return asdict(by_rows) | {"paired": "rows"}
        # Hidden labels are training rows too, as in the thesis.
        ratio = 1 / (self.problem.protocol.folds - 1)
        if self.problem.targets.ties.times is not None:
            sizes = [(len(f.rows(TEST)), len(f.rows(LABELED, HIDDEN))) for f in self.folds]
            ratio = float(np.divide(*np.sum(sizes, axis=0)))
        scores, others = (
            np.array([result.get("score") for result in each], float) for each in (ours, theirs)
        )
        return asdict(corrected_t_test(scores, others, ratio))

    def _entry(self, candidate: Entrant) -> dict[str, Any]:
        results = self.results_of(candidate)
        good = [result for result in results if "score" in result]
        failures = [result for result in results if "failure" in result]
        entry: dict[str, Any] = {"name": candidate.name, "kind": candidate.kind}
        if candidate.of:
            entry["of"] = candidate.of
        if candidate.estimator is not None:
            entry |= {"method": access.name(candidate.estimator), "params": candidate.params()}
            if self.problem.gives_weak_labels(candidate):
                entry["has_weak_labels"] = True
        entry |= {"folds": len(good), "failed": len(failures)}
        if failures:
            entry |= failures[0]
        entry |= means(good) | {"scores": [result.get("score") for result in results]}
        entry["metrics"] = {
            name: _mean([result["metrics"][name] for result in good if name in result["metrics"]])
            for name in self.problem.protocol.metrics
        }
        entry["seconds"] = sum(result["seconds"] for result in good)
        return entry | (self._details(good) if good else {})

    def _details(self, results: list[Result]) -> dict[str, Any]:
        details: dict[str, Any] = {"picture": self._picture([r["picture"] for r in results])}
        for name in ("curve", "labels_spent", "accepted", "accepted_by_class"):
            if series := [result[name] for result in results if result.get(name)]:
                # A run that has stopped keeps its loss, and accepts nothing more.
                mode = "constant" if name.startswith("accepted") else "edge"
                details[name] = _mean_series(series, len(results), mode)
        if chosen := Counter(result["chosen"] for result in results if "chosen" in result):
            details["chosen"] = dict(chosen.most_common())
        if audited := [result for result in results if "pseudo_labels_checked" in result]:
            counts = [result["pseudo_labels_checked"] for result in audited]
            audit: dict[str, Any] = {"checked": sum(counts)}
            if self.problem.targets.n_classes:
                right = sum(result["pseudo_labels_right"] for result in audited)
                audit |= {"right": right, "accuracy": right / sum(counts)}
            else:
                squares = [result["pseudo_labels_rmse"] ** 2 for result in audited]
                audit["rmse"] = float(np.sqrt(np.average(squares, weights=counts)))
            details["pseudo_labels"] = audit
        return details

    def _picture(self, pictures: list[list[list[Any]]]) -> dict[str, Any]:
        classes = self.problem.targets.classes
        if classes is not None and self.problem.targets.tag_form:
            return tags.by_tag(classes.tolist(), np.sum(pictures, axis=0))
        if classes is None:
            pictures = pictures[: self.problem.protocol.folds]  # repeats show the same rows
        columns = [np.concatenate(parts) for parts in zip(*pictures, strict=True)]
        if classes is None:
            return {"truth": columns[0].tolist(), "predicted": columns[1].tolist()}
        confusion = np.zeros((len(classes), len(classes)), np.int64)
        np.add.at(confusion, (columns[0], columns[1]), columns[2])
        return {"classes": classes.tolist(), "confusion": confusion.tolist()}


def means(results: list[Result]) -> dict[str, float | None]:
    scores = [result["score"] for result in results]
    return {
        "score": _mean(scores),
        "std": float(np.std(scores, ddof=1)) if len(scores) > 1 else None,
        "loss": _mean([result["loss"] for result in results]),
    }


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _mean_series(series: list[list[Any]], count: int, mode: Any) -> list[Any]:
    rounds, total = max(map(len, series)), np.zeros(())
    for values in map(np.asarray, series):
        padding = [(0, rounds - len(values))] + [(0, 0)] * (values.ndim - 1)
        total = total + np.pad(values, padding, mode)
    return list((total / count).tolist())


def across(contests: list[Contest], blocks: list[dict[str, Any]]) -> dict[str, Any]:
    """Ranks and win/tie/loss counts over the data sets, of the entries that all of them have."""
    tables = [{entry["name"]: entry for entry in block["entries"]} for block in blocks]
    names = [name for name in tables[0] if all(name in table for table in tables)]
    reached = [t for t in tables if all(t[n]["folds"] or t[n]["failed"] for n in names)]
    if not reached:
        return {"datasets": 0, "ranks": {}, "records": {}}
    ranks = average_ranks({name: [table[name]["score"] for table in reached] for name in names})
    records = {
        name: {
            other: win_tie_loss(
                contest.versus(table[name], table[other])["outcome"]
                for contest, table in zip(contests, tables, strict=True)
                if table[name]["folds"] and table[other]["folds"]
            )
            for other in names
            if other != name and tables[0][other].get("of") in (None, name)
        }
        for name in names
        if tables[0][name]["kind"] == "method"
    }
    ordered = dict(sorted(ranks.items(), key=lambda item: item[1]))
    return {"datasets": len(reached), "ranks": ordered, "records": records}
