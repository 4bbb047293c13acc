"""The report of a cross-validated comparison."""

from __future__ import annotations

import math
from itertools import count
from typing import Any

from raysl.workflows.evaluate.conclusions import measure, titled
from raysl.workflows.report import pictures
from raysl.workflows.report.blocks import (
    MISSING,
    Cell,
    Page,
    Section,
    Table,
    bars,
    interval,
    known,
    loss,
    loss_name,
    margin,
    number,
    percent,
    predicting,
    varies,
)
from raysl.workflows.report.classes import by_class
from raysl.workflows.report.plots import Plot, plot, series

Block = dict[str, Any]  # the results on one data set

_RIVALS = {
    "labels_only": "itself without the pool",
    "baseline": "the labels-only baseline",
    "random": "random sampling",
    "defaults": "the defaults",
    "plain": "a plain fit",
    "best": "the best method",
}
_TONES = {"win": "good", "loss": "bad"}


def page(summary: dict[str, Any]) -> Page:
    datasets, protocol = summary["datasets"], summary["protocol"]
    facts = {"folds": number(protocol["folds"]), "repeats": number(protocol["repeats"])}
    if protocol.get("labeled_fraction"):
        facts["of the labels kept"] = f"{protocol['labeled_fraction'] * 100:.3g}%"
    sections = [_across(summary.get("across"))]
    for block in datasets:
        name = f"{block['name']}: " * (len(datasets) > 1)
        text = block["verdict"] if len(datasets) > 1 else []
        sections += [
            Section(f"{name}Comparison", comparison(block), text),
            Section(f"{name}Round by round", _curves(block)),
            Section(f"{name}Pseudo-labels", _pseudo_labels(block)),
            Section(f"{name}Mistakes on held-out rows", _mistakes(block)),
        ]
    title = f"Comparison on {len(datasets)} data sets"
    if len(datasets) == 1:
        title = predicting(f"Comparison on {datasets[0]['name']}", datasets[0]["target"])
        keys = {"labeled rows": "labeled_rows", "unlabeled rows": "unlabeled_rows"}
        facts = {name: number(datasets[0][key]) for name, key in keys.items()} | facts
    notes = list(dict.fromkeys(note for block in datasets for note in block["notes"]))
    sections.append(pictures.about(summary, notes))
    return Page(title, summary["verdict"], sections, facts, summary.get("warnings", ()))


def _across(across: dict[str, Any] | None) -> Section:
    if not across:
        return Section("", [])
    ranks, records = across["ranks"], across["records"]
    names = sorted(ranks, key=ranks.get)
    cells = bars([ranks[name] for name in names], (f"{ranks[name]:.2f}" for name in names))
    ranking: list[list[Cell | str]] = [list(row) for row in zip(names, cells, strict=True)]
    matches: list[list[Cell | str]] = [
        [name, other, "{win} / {tie} / {loss}".format(**record)]
        for name in records
        for other, record in records[name].items()
    ]
    blocks = [
        Table("Average rank", ["method", "rank (1 is best)"], ranking),
        Table("Data sets won, tied and lost", ["method", "against", "win / tie / loss"], matches),
    ]
    return Section("Over all data sets", blocks)


def comparison(block: Block) -> list[Table | None]:
    entries, metric = block["entries"], block["loss"]
    losses = [entry.get("loss") for entry in entries]
    cells = bars(losses, (loss(value, metric) for value in losses))
    scores: list[list[Cell | str]] = [
        [
            entry["name"],
            number(entry.get("score")) + " \N{PLUS-MINUS SIGN} " + number(entry.get("std"), "", 2),
            cell,
            f"{entry['folds']}" + f", and {entry['failed']} failed" * bool(entry["failed"]),
            number(entry.get("seconds"), digits=2),
        ]
        for entry, cell in zip(entries, cells, strict=True)
    ]
    header = ["method", titled(block, block["metric"]), loss_name(metric), "folds", "seconds"]
    failures = " ".join(f"{e['name']}: {e['failure']}" for e in entries if e.get("failure"))
    gains: list[list[Cell | str]] = [
        [
            entry["name"],
            _RIVALS.get(rival, rival) + f" ({test['name']})" * (rival == "best"),
            interval(test["gain"], test.get("interval")),
            f"{test['p']:.2g}" if known(test.get("p")) else MISSING,
            Cell(test["outcome"], tone=_TONES.get(test["outcome"], "")),
        ]
        for entry in entries
        for rival, test in entry.get("versus", {}).items()
    ]
    columns = ["method", "against", f"gain in {block['metric']} (95% interval)", "p", "outcome"]
    note = "Paired t-tests, corrected for the overlap of the folds' training rows."
    if any("paired" in test for entry in entries for test in entry.get("versus", {}).values()):
        note = "Paired tests over the held-out rows."
    return [
        Table("Mean and standard deviation over the folds", header, scores, failures),
        Table("Is the difference real?", columns, gains, note) if gains else None,
    ]


def _curves(block: Block) -> list[Plot | None]:
    entries = [entry for entry in block["entries"] if len(entry.get("curve") or ()) > 1]
    active = [entry for entry in entries if entry.get("labels_spent")]
    passive = [entry for entry in entries if entry not in active]
    if not any(varies(entry["curve"], _noise(block, entry)) for entry in passive):
        passive = []
    lines = [series(entry["name"], count(), entry["curve"]) for entry in passive]
    ends = [0, max((len(entry["curve"]) for entry in passive), default=1) - 1]
    for entry in block["entries"] if passive else ():
        if entry["kind"] == "baseline":
            lines.append(series(entry["name"], ends, [entry.get("loss")] * 2, "dashed", -1))
    spent = [
        series(
            e["name"], e["labels_spent"], e["curve"], "dashed" if e["kind"] == "random" else "line"
        )
        for e in active
    ]
    name, form = f"held-out {loss_name(block['loss'])}", "percent" * (block["loss"] == "error")
    return [
        plot("Learning curves", "round", name, lines, y_form=form),
        plot("Against labels spent", "labels", name, spent, y_form=form),
    ]


def _noise(block: Block, entry: dict[str, Any]) -> float:
    """The change in an entry's loss that chance explains: the margin of its gain from the pool."""
    if measure(block) in ("error", "RMSE"):
        return margin(entry.get("versus", {}).get("labels_only", {}).get("interval"))
    # The gain is in another metric's units, so use the binomial error of the error rate.
    error: Any = entry.get("loss")
    if block["loss"] == "error" and known(error):
        return math.sqrt(error * (1 - error) / block["labeled_rows"])
    return 0.0


def _pseudo_labels(block: Block) -> list[Any]:
    checked: list[list[Cell | str]] = [
        [
            entry["name"],
            number(found["checked"]),
            Cell(percent(found["accuracy"]), found["accuracy"])
            if "accuracy" in found
            else number(found.get("rmse")),
        ]
        for entry in block["entries"]
        if (found := entry.get("pseudo_labels"))
    ]
    header = ["method", "checked", "right" if block["loss"] == "error" else "RMSE"]
    grids = [
        pictures.by_class_and_round(
            f"Accepted by class and round, mean of the folds: {entry['name']}",
            block.get("classes") or [],
            entry.get("accepted_by_class") or [],
        )
        for entry in block["entries"]
        if entry["kind"] == "method"
    ]
    return [Table("Against the hidden labels", header, checked) if checked else None, *grids]


def _mistakes(block: Block) -> list[Any]:
    shown = [e for e in block["entries"] if e["kind"] == "method" and e.get("picture")]
    best = max((e for e in shown if known(e["score"])), key=lambda e: e["score"], default=None)
    return (
        [*pictures.mistakes(best["picture"], f": {best['name']}"), by_class(best["picture"])]
        if best
        else []
    )
