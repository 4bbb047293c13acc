"""The report of one fitted model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from raysl.methods.auto.weak.account import accuracy_text
from raysl.workflows.report import classes as per_class
from raysl.workflows.report import pictures, pool
from raysl.workflows.report.blocks import (
    Cell,
    Page,
    Section,
    Table,
    bars,
    known,
    loss,
    loss_name,
    margin,
    number,
    percent,
    predicting,
    varies,
)
from raysl.workflows.report.plots import Plot, dendrogram, plot, series
from raysl.workflows.verdict import WATCHED_ROWS, judged

Summary = dict[str, Any]
History = list[dict[str, Any]]

MOST_TREES = 4
MOST_LEAVES = 200
VISIBLE_CHANGE = 0.05  # the least movement of a diversity measure, as a share of the axis


def page(summary: Summary, history: History) -> Page:
    title = predicting(summary["method"], summary["target"])
    # A run folder of an earlier release has scores, and no verdict.
    verdict = summary.get("verdict") or judged(summary)["verdict"]
    return Page(title, verdict, sections(summary, history), facts(summary), summary["warnings"])


def facts(summary: Summary) -> dict[str, str]:
    keys = {
        "labeled rows": "labeled_rows",
        "unlabeled rows": "unlabeled_rows",
        "pseudo-labeled": "pseudo_labeled_rows",
        "features": "features",
        "rounds": "n_iter",
    }
    if summary.get("pool_rows_used"):  # such a method keeps only a sample of its pseudo-labels
        keys = {("read" if k == "pseudo-labeled" else k): v for k, v in keys.items()}
        keys["read"] = "pool_rows_used"
    return {name: number(summary[key]) for name, key in keys.items()}


def sections(summary: Summary, history: History) -> list[Section]:
    rounds = [summary.get("initial", {}) | {"round": 0}, *history]
    details, test = summary["details"], summary.get("test")
    return [
        Section("Beside the baselines", [_baselines(summary["scores"])]),
        Section(
            "The pool",
            [
                pool.curve(details.get("selection")),
                pool.pool_map(summary.get("pool_map"), summary.get("classes", [])),
                pool.unreached(summary.get("unreached", [])),
                pool.importance(summary.get("importance", {}), summary.get("classes", [])),
            ],
        ),
        _class_words(summary.get("class_words") or {}),
        _weak_sources(details.get("weak_sources", [])),
        _selection(details.get("selection")),
        Section(
            "Round by round",
            [_learning_curve(summary, rounds), _diversity(rounds), _kappa_error(rounds)],
        ),
        Section("Pseudo-labels", _pseudo_labels(summary, history)),
        Section(
            "Mistakes on the test rows",
            [*pictures.mistakes(test), per_class.by_class(test), *per_class.curves(test)],
        ),
        Section(
            "Tags of held-out labeled rows",
            [None if test else per_class.by_class(details.get("by_tag"))],
        ),
        Section("Suspect labels", [per_class.suspects(summary.get("suspects", []))]),
        _hierarchy(details, len(summary.get("classes", ()))),
        pictures.about(summary, summary["notes"]),
    ]


def _class_words(words: dict[str, list[str]]) -> Section:
    rows: list[list[Cell | str]] = [[name, ", ".join(found)] for name, found in words.items()]
    table = Table("Words that mark each class", ["class", "words"], rows)
    return Section("Words", [table if rows else None])


def _weak_sources(sources: list[dict[str, Any]]) -> Section:
    rows: list[list[Cell | str]] = [
        [
            s["name"],
            number(s["rows"]),
            accuracy_text(s),
            "yes" if s["used"] else "no",
            number(s["gain"]),
        ]
        for s in sources
    ]
    header = ["source", "rows", "accuracy", "used", "gain in the cross-validated score"]
    return Section("Weak labels", [Table("Sources", header, rows) if rows else None])


def _baselines(scores: dict[str, Any]) -> Table | None:
    names = {
        "final": "this model",
        "labels_only": "the same method without the pool",
        "defaults": "the method's default settings",
        "plain": "a plain fit",
        "baseline": f"the best usual model on the labels ({scores.get('baseline_name')})",
    }
    keys = [key for key in names if known(scores.get(key))]
    if not keys:
        return None
    metric, values = scores["metric"], [scores[key] for key in keys]
    cells = bars(values, (loss(value, metric) for value in values))
    header = ["model", f"{loss_name(metric)} (lower is better)"]
    rows: list[list[Cell | str]] = [[names[k], cell] for k, cell in zip(keys, cells, strict=True)]
    if chosen := scores.get("chosen"):
        header.append(chosen.get("title", chosen["metric"]))
        rows = [[*row, number(chosen.get(key))] for row, key in zip(rows, keys, strict=True)]
    return Table(f"On {scores['test_rows']:,} test rows", header, rows)


def _selection(selection: dict[str, Any] | None) -> Section:
    if not selection:
        return Section("", [])
    rows: list[list[Cell | str]] = [
        [
            candidate["name"],
            "yes" if candidate["uses_pool"] else "no",
            number(candidate["score"]),
            Cell(f"{weight:.0%}", weight) if (weight := candidate["weight"]) else "not chosen",
        ]
        for candidate in selection["candidates"]
    ]
    header = ["candidate", "uses the pool", selection["metric"], "weight in the model"]
    title = f"Cross-validated on {selection['validated_rows']:,} labeled rows; higher is better"
    text = [selection.get("evidence") or selection["verdict"]]
    return Section("What auto tried and chose", [Table(title, header, rows)], text)


def _column(rounds: History, *keys: str) -> list[Any]:
    values: list[Any] = rounds
    for key in keys:
        values = [(value or {}).get(key) for value in values]
    return values


def _learning_curve(summary: Summary, rounds: History) -> Plot | None:
    numbers, scores = _column(rounds, "round"), summary["scores"]
    if scores and varies(losses := _column(rounds, f"test_{scores['metric']}"), _noise(scores)):
        metric, ends = scores["metric"], [0, numbers[-1]]
        lines = [series("this model", numbers, losses)]
        # A curve of sampled test rows is not comparable with scores of all of them.
        if not (sampled := scores["test_rows"] > WATCHED_ROWS):
            lines += [
                series("without the pool", ends, [scores.get("labels_only")] * 2, "dashed"),
                series("best usual model", ends, [scores.get("baseline")] * 2, "dashed"),
            ]
        note = f"On {WATCHED_ROWS:,} or fewer of the test rows, so it differs from the final score."
        name, form = f"test {loss_name(metric)}", "percent" * (metric == "error")
        return plot("Learning curve", "round", name, lines, y_form=form, note=note * sampled)
    return None


def _noise(scores: dict[str, Any]) -> float:
    """The change in test loss that chance explains: the gain's margin, and at least one row."""
    one_row = 1 / min(scores["test_rows"], WATCHED_ROWS) if scores["metric"] == "error" else 0.0
    return max(margin(scores.get("gain_interval")), one_row)


def _diversity(rounds: History) -> Plot | None:
    names = {
        "disagreement": "disagreement",
        "kappa": "kappa (agreement)",
        "double_fault": "double fault",
        "ambiguity": "ambiguity",
        "member_mse": "members' mean squared error",
        "committee_mse": "the committee's",
    }
    numbers = _column(rounds, "round")
    lines = [series(name, numbers, _column(rounds, "diversity", k)) for k, name in names.items()]
    measures = [[value for _, value in line.points] for line in lines]
    top = max((abs(value) for values in measures for value in values), default=0)
    if not any(varies(values, VISIBLE_CHANGE * top) for values in measures):
        return None
    note = "Members that have come to agree have little left to teach each other."
    return plot("Diversity of the members", "round", "", lines, note=note)


def _kappa_error(rounds: History) -> Plot | None:
    ends = {record["round"]: record.get("kappa_error") for record in (rounds[0], rounds[-1])}
    dots = [series(f"round {n}", pairs[0], pairs[1], "dots") for n, pairs in ends.items() if pairs]
    note = "A dot for each pair of members. A good committee lies low and to the left."
    return plot("Kappa against error", "kappa", "mean error", dots, y_form="percent", note=note)


def _pseudo_labels(summary: Summary, history: History) -> list[Any]:
    accepted = [record["accepted_by_class"] for record in history if "accepted_by_class" in record]
    classes = summary.get("classes", [])
    if not (
        grid := pictures.by_class_and_round("Labels given, by class and round", classes, accepted)
    ):
        return []
    given, taken = summary["labeled_by_class"], [sum(n) for n in zip(*accepted, strict=True)]
    if sum(taken) > summary["pseudo_labeled_rows"]:
        note = "A row counts once for each round and member that labeled it."
        grid = replace(grid, note=f"{grid.note} {note}".strip())
    if not sum(given):
        return [grid]
    shown = sorted(sorted(range(len(classes)), key=lambda k: -taken[k])[: pictures.MOST_CLASSES])
    shares = [[counts[k] / sum(counts) for k in shown] for counts in (given, taken)]
    cells = bars(both := shares[0] + shares[1], map(percent, both))
    rows: list[list[Cell | str]] = [
        [str(classes[k]), cells[i], cells[len(shown) + i]] for i, k in enumerate(shown)
    ]
    return [grid, Table("Class shares", ["class", "of the labels", "of the pseudo-labels"], rows)]


def _hierarchy(details: dict[str, Any], n_classes: int) -> Section:
    trees = details.get("hierarchies") or [tree for tree in [details.get("hierarchy")] if tree]
    if trees and n_classes > MOST_LEAVES:
        return Section("Class hierarchy", [], ["Too large to draw: see `raysl inspect --json`."])
    titles = [f"Tree {n + 1} of {len(trees)}" * (len(trees) > 1) for n in range(len(trees))]
    return Section("Class hierarchy", list(map(dendrogram, titles, trees[:MOST_TREES])))
