"""The report of a sweep: the search, and then the refitted best trial."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from itertools import accumulate
from statistics import fmean
from typing import Any

from raysl.workflows.report import evaluation, fit
from raysl.workflows.report.blocks import (
    Cell,
    Page,
    Section,
    Table,
    bars,
    known,
    number,
    pairs,
    predicting,
    setting,
    varies,
)
from raysl.workflows.report.plots import Plot, plot, series
from raysl.workflows.sweep.conclusions import distinct_settings

Trials = list[dict[str, Any]]

MOST_TRIALS = 10
MOST_PARAMETERS = 6
FEWEST_VALUES = 5  # a parameter with fewer distinct values gets a table in place of a plot


def page(summary: dict[str, Any], history: fit.History) -> Page:
    search = summary["search"]
    trials, metric, best = search["history"], search["metric"], search["best"]
    done = [trial for trial in trials if trial["state"] == "COMPLETE" and known(trial["value"])]
    shares = search["importances"]
    names = sorted(search["parameters"], key=lambda name: (name != "member", -shares.get(name, 0)))
    chosen = best and pairs(f"The best trial, number {best['number']}", best["params"])
    caution = "These folds also chose the best trial, so its score is optimistic."
    if is_of_members := search.get("of") == "members":
        caution, names = "Each fold's committee was weighed on the other folds.", names[:1]
    if varies((trial["value"] for trial in trials), _noise(summary["comparison"])):
        overview = Section(
            "The search", [_history(trials, done, metric), chosen, _importances(shares)]
        )
        effects = [_effect(name, done, metric) for name in names[:MOST_PARAMETERS]]
    else:
        tie = "The trials' scores lie within one standard error, so none is clearly the best."
        overview, effects = Section("The search", [chosen], [tie] * (len(done) > 1)), []
    sections = [
        Section("Against a plain fit", [_gain_curve(search), _committee(search)]),
        overview,
        Section("Parameters", effects),
        Section("Trials", [_best(done, metric), _failures(trials)]),
        Section("On the search's folds", evaluation.comparison(summary["comparison"]), [caution]),
        *fit.sections(summary, history),
    ]
    states = Counter(trial["state"] for trial in trials)
    counts = {"trials": len(trials), "distinct settings": len(distinct_settings(trials))}
    counts |= {"pruned": states["PRUNED"], "failed": states["FAIL"]}
    facts = {name: number(count) for name, count in counts.items()} | fit.facts(summary)
    title = predicting(
        "Sweep of members" if is_of_members else f"Sweep, won by {summary['method']}",
        summary["target"],
    )
    return Page(title, summary["verdict"], sections, facts, summary["warnings"])


def _gain_curve(search: dict[str, Any]) -> Plot | None:
    if len(curve := search.get("gain_curve") or []) < 2:
        return None
    seconds = [point["seconds"] for point in curve]
    lines = [
        series("the campaign so far", seconds, (point["gain"] for point in curve), "marked"),
        series("a plain fit", [seconds[0], seconds[-1]], [0, 0], "dashed", -1),
    ]
    return plot("Gain against CPU time", "CPU seconds", f"gain in {search['metric']}", lines)


def _committee(search: dict[str, Any]) -> Table | None:
    members = search.get("committee") or []
    cells = bars([m["weight"] for m in members], (f"{m['weight']:.0%}" for m in members))
    rows: list[list[Cell | str]] = [
        [m["name"], "" if m["trial"] is None else str(m["trial"]), cell]
        for m, cell in zip(members, cells, strict=True)
    ]
    return Table("The saved committee", ["member", "trial", "weight"], rows) if rows else None


def _noise(comparison: evaluation.Block) -> float:
    """The standard error of the best trial's mean score over the folds."""
    best = comparison["entries"][0]
    return best["std"] / math.sqrt(best["folds"]) if known(best.get("std")) else 0.0


def _points(name: str, trials: Trials, style: str) -> Any:
    return series(name, (t["number"] for t in trials), (t["value"] for t in trials), style)


def _history(trials: Trials, done: Trials, metric: str) -> Plot | None:
    values = {trial["number"]: trial["value"] for trial in done}
    numbers = [trial["number"] for trial in trials]
    best = accumulate((values.get(n, -math.inf) for n in numbers), max)
    lines = [
        _points("finished", done, "dots"),
        series("best so far", numbers, best),
        _points(
            "pruned, on its first folds", [t for t in trials if t["state"] == "PRUNED"], "rings"
        ),
    ]
    return plot("Search history", "trial", metric, lines)


def _importances(shares: dict[str, float]) -> Table | None:
    names = sorted(shares, key=lambda name: -shares[name])
    cells = bars([shares[name] for name in names], (f"{shares[name]:.0%}" for name in names))
    rows: list[list[Cell | str]] = [list(row) for row in zip(names, cells, strict=True)]
    note = "Estimated from the finished trials, so rough when they are few."
    return Table("Parameter importance", ["parameter", "share"], rows, note) if rows[1:] else None


def _effect(name: str, done: Trials, metric: str) -> Plot | Table | None:
    tried = [(trial["params"][name], trial["value"]) for trial in done if name in trial["params"]]
    if len({str(value) for value, _ in tried}) < 2:
        return None
    values, scores = zip(*tried, strict=True)
    is_numeric = all(known(value) and not isinstance(value, bool) for value in values)
    if is_numeric and len(set(values)) >= FEWEST_VALUES:
        form = "log" if min(values) > 0 and max(values) >= 50 * min(values) else ""
        return plot(name, name, metric, [series("", values, scores, "dots")], x_form=form)
    groups = defaultdict(list)
    for value, score in tried:
        groups[setting(value, 60)].append(score)
    rows: list[list[Cell | str]] = [
        [value, number(len(found)), number(fmean(found)), number(max(found))]
        for value, found in sorted(groups.items(), key=lambda item: -max(item[1]))
    ]
    return Table(name, ["value", "trials", "mean", "best"], rows)


def _best(done: Trials, metric: str) -> Table:
    rows: list[list[Cell | str]] = [
        [
            str(trial["number"]),
            number(trial["value"]),
            ", ".join(f"{name}={setting(value, 60)}" for name, value in trial["params"].items()),
        ]
        for trial in sorted(distinct_settings(done), key=lambda trial: -trial["value"])[
            :MOST_TRIALS
        ]
    ]
    return Table("The best trials", ["trial", metric, "parameters"], rows, "trials.csv has all.")


def _failures(trials: Trials) -> Table | None:
    errors = Counter(setting(t.get("error"), 400) for t in trials if t["state"] == "FAIL")
    rows: list[list[Cell | str]] = [
        [number(n), text] for text, n in errors.most_common(MOST_TRIALS)
    ]
    return Table("Why trials failed", ["trials", "error"], rows) if rows else None
