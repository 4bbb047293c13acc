"""A comparison in plain words, and as a table for the terminal."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.ensemble.metrics import BINARY, metric_name
from raysl.methods.base.verdict import Extra
from raysl.workflows.missed import missed_classes

Entry = dict[str, Any]
BEST_TRIAL, COMMITTEE, PLAIN = "best trial", "committee", "plain fit"
_POOL = {
    "win": "{extra} helped {name}",
    "tie": "{extra} made no clear difference to {name}",
    "loss": "{extra} hurt {name}",
}
_QUERIES = {
    "win": "{name} chose its queries better than chance",
    "tie": "{name}'s queries were not clearly better or worse than random ones",
    "loss": "{name} chose its queries worse than chance",
}
_RIVAL = {"win": "is better than", "tie": "is not clearly different from", "loss": "is worse than"}


def titled(block: dict[str, Any], metric: str) -> str:
    return (
        f"{metric} of {block['positive']}" if "positive" in block and metric in BINARY else metric
    )


def measure(block: dict[str, Any]) -> str:
    """The name under which scores are shown. The default metrics are shown as their losses."""
    if block["metric"] != metric_name(None, block["loss"] == "error"):
        return titled(block, block["metric"])
    return "error" if block["loss"] == "error" else "RMSE"


def shown(block: dict[str, Any], entry: Entry, spread: bool = False) -> str:
    name = measure(block)
    value = entry["loss" if name in ("error", "RMSE") else "score"]
    form = {"error": ".2%", "RMSE": ".4g"}.get(name, ".4f")
    if value is None:
        return "-"
    deviation = f" ± {entry['std']:{form}}" if spread and entry["std"] is not None else ""
    return f"{value:{form}}{deviation}"


def _called(entry: Entry) -> str:
    return (
        f"the {entry['name']}" if entry["name"] in (BEST_TRIAL, COMMITTEE) else str(entry["name"])
    )


def _p(test: dict[str, Any]) -> str:
    if not test["p"] >= 0:  # NaN
        return "too few folds to test"
    return "p < 0.001" if test["p"] < 0.001 else f"p = {test['p']:.2g}"


def verdict(block: dict[str, Any]) -> list[str]:
    """Whether the pool helped each method, and how the best of them does against the baseline."""
    entries = {entry["name"]: entry for entry in block["entries"]}
    methods = [entry for entry in entries.values() if entry.get("versus") is not None]

    def against(entry: Entry, test: dict[str, Any], where: str = "") -> str:
        ours, theirs = shown(block, entry), shown(block, entries[test["name"]])
        return f"{measure(block)} {ours} against {theirs}{where} ({_p(test)})."

    lines = []
    if not (block["pool_a_fold"] or any(entry.get("has_weak_labels") for entry in methods)):
        lines.append(
            "There are no unlabeled rows, so this does not show what a pool would add. Give one, "
            "or hide labels with labeled_fraction."
        )
    for entry in methods:
        versus, name = entry["versus"], _called(entry)
        if test := versus.get("random"):
            lines.append(f"{_QUERIES[test['outcome']].format(name=name)}: {against(entry, test)}")
        elif (test := versus.get("labels_only")) and "labels_spent" not in entry:
            extra = Extra.of(entry.get("has_weak_labels")).name.capitalize()
            headline = _POOL[test["outcome"]].format(extra=extra, name=name)
            lines.append(f"{headline}: {against(entry, test, ' on the labels alone')}")
    best = next((entry for entry in methods if "best" not in entry["versus"]), None)
    if best and (test := best["versus"].get("baseline")):
        who = f"The best method, {best['name']}," if len(methods) > 1 else _called(best)
        usual = next(iter(entries[test["name"]]["chosen"]))
        spent = np.ptp(best.get("labels_spent", [0]))
        lines.append(
            f"{who} {_RIVAL[test['outcome']]} the best usual model on the labels alone (mostly "
            f"{usual}): {against(best, test)}" + (f" It had {spent:.0f} more labels." * bool(spent))
        )
    return lines + caveats(block)


def caveats(block: dict[str, Any]) -> list[str]:
    methods = [entry for entry in block["entries"] if entry.get("versus") is not None]
    best = next((entry for entry in methods if "best" not in entry["versus"]), None)
    chosen = "raysl chose labeled rows, so these are no estimates of a score on the pool."
    missed = missed_classes(best and best.get("picture"))
    return [chosen] * bool(block.get("is_chosen")) + missed + faults(block)


def faults(block: dict[str, Any]) -> list[str]:
    total, entries = block["folds"], block["entries"]
    lines = [
        f"{entry['name']} failed on {entry['failed']} of {total} folds: {entry['failure']}"
        for entry in entries
        if entry["failed"]
    ]
    if any(entry["folds"] + entry["failed"] < total for entry in entries):
        lines.append("The time limit left some folds unfinished. Resume the run to finish them.")
    return lines


def verdict_across(summary: dict[str, Any]) -> list[str]:
    """Over several data sets: the ranks, and each method's wins, ties and losses."""
    across, lines = summary["across"], []
    if ranks := ", ".join(f"{name} {rank:.2f}" for name, rank in across["ranks"].items()):
        lines.append(f"Average ranks over {across['datasets']} data sets, best first: {ranks}.")
    for name, records in across["records"].items():
        counts = (f"{r['win']}/{r['tie']}/{r['loss']} against {k}" for k, r in records.items())
        lines.append(f"Wins/ties/losses of {name}: {', '.join(counts)}.")
    blocks = summary["datasets"]
    return lines + [f"{block['name']}: {line}" for block in blocks for line in faults(block)]


def table(block: dict[str, Any]) -> list[str]:
    """A heading, and a line for each entry. Columns that would be empty are left out."""
    entries = block["entries"]

    def tested(entry: Entry, kind: str) -> str:
        test = entry.get("versus", {}).get(kind)
        return f"{test['outcome']} ({_p(test)})" if test else ""

    def audit(found: dict[str, Any] | None) -> str:
        if not found:
            return ""
        if "rmse" in found:
            return f"RMSE {found['rmse']:.4g}"
        return f"{found['accuracy']:.1%} right"

    columns = {
        "": [entry["name"] for entry in entries],
        measure(block): [shown(block, entry, spread=True) for entry in entries],
        "folds": ["" if e["folds"] == block["folds"] else str(e["folds"]) for e in entries],
    }
    for metric in entries[0]["metrics"]:
        values = [entry["metrics"][metric] for entry in entries]
        cells = ["-" if value is None else f"{value:.4f}" for value in values]
        columns.setdefault(titled(block, metric), cells)
    for kind in ("labels_only", "random", "defaults", "plain", "baseline", "best"):
        is_plain = any(entry["kind"] == kind and entry["name"] == PLAIN for entry in entries)
        columns[f"vs {PLAIN if is_plain else kind.replace('_', ' ')}"] = [
            tested(entry, kind) for entry in entries
        ]
    columns["pseudo-labels"] = [audit(entry.get("pseudo_labels")) for entry in entries]
    kept = [[title, *cells] for title, cells in columns.items() if any(cells)]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in kept]
    heading = (
        f"{block['name']}: {block['folds']} folds, each with about {block['labels_a_fold']:,} "
        f"labeled and {block['pool_a_fold']:,} unlabeled rows to train on"
    )
    return [heading, *(f"  {'  '.join(row)}".rstrip() for row in zip(*padded, strict=True))]


def evaluation_lines(summary: dict[str, Any]) -> list[str]:
    return [line for block in summary["datasets"] for line in (*table(block), "")] + list(
        summary["verdict"]
    )
