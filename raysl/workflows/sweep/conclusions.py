"""A campaign's result in plain words."""

from __future__ import annotations

from typing import Any

from raysl.workflows.evaluate.conclusions import faults, measure, shown, table


def settings_text(params: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in params.items()
    )


def distinct_settings(trials: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The first trial with each set of parameters. A sampler repeats them in a small space."""
    first: dict[str, dict[str, Any]] = {}
    for trial in trials:
        first.setdefault(repr(sorted(trial["params"].items())), trial)
    return list(first.values())


def verdict(summary: dict[str, Any]) -> list[str]:
    search, block = summary["search"], summary["comparison"]
    best, states = search["best"], search["states"]
    counts = [(states["PRUNED"], "pruned"), (states["FAIL"], "failed")]
    if (n_distinct := len(distinct_settings(search["history"]))) < search["trials"]:
        counts.insert(0, (n_distinct, f"distinct setting{'s' * (n_distinct > 1)}"))
    aside = ", ".join(f"{count} {word}" for count, word in counts if count)
    tried = f"{search['trials']}{f' ({aside})' * bool(aside)}"
    first = block["entries"][0]
    defaults = next(entry for entry in block["entries"] if entry["kind"] == "defaults")
    values = {trial["value"] for trial in search["history"]}
    settings = settings_text(best["params"])
    lines = [f"Trial {best['number']} is the best of {tried}: {settings}."]
    if len(values) == 1 < search["trials"]:
        lines = [f"All trials scored the same, {tried} in all. The first has {settings}."]
    if search.get("kept_defaults"):
        lines.append(
            f"No trial was ahead of the defaults, so the saved model has the defaults. Their "
            f"cross-validated {measure(block)} is {shown(block, defaults)}, and the trial's "
            f"{shown(block, first)}."
        )
    else:
        lines.append(
            f"Its cross-validated {measure(block)} of {shown(block, first)} is optimistic, "
            "because the same folds chose it."
        )
        if defaults["folds"] == first["folds"] and defaults["score"] > first["score"]:
            lines[-1] += f" Even so the defaults are ahead, with {shown(block, defaults)}."
    if scores := summary["scores"]:
        lines.append(_on_test(scores))
    if nested := summary.get("nested"):
        lines.append(
            f"Nested cross-validation, which repeats the search inside each of {nested['folds']} "
            f"folds, puts its {measure(block)} at {shown(block, nested, spread=True)}."
        )
    if not (scores or nested):
        lines[-1] += " For a fair score, give test rows or ask for nested cross-validation."
    if search["termination_condition"] == "time_limit":
        lines.append("The time limit ended the search. Resume the run to go on.")
    if scores:  # the test rows outrank the folds that chose the winner
        return [*lines, *summary["verdict"], *faults(block)]
    compared = (line[0].lower() + line[1:] for line in block["verdict"])
    return lines + [f"On the search's folds, {line}" for line in compared]


def _on_test(scores: dict[str, Any]) -> str:
    if chosen := scores.get("chosen"):
        name, form, values = chosen.get("title", chosen["metric"]), ".4f", chosen
    else:
        name, form = ("error", ".2%") if scores["metric"] == "error" else ("RMSE", ".4g")
        values = scores
    rival = (
        f", against {values['defaults']:{form}} with the defaults" if "defaults" in values else ""
    )
    return (
        f"On {scores['test_rows']:,} test rows that the search never saw, the model's {name} is "
        f"{values['final']:{form}}{rival}."
    )


def campaign_lines(summary: dict[str, Any]) -> list[str]:
    return [*table(summary["comparison"]), "", *summary["verdict"]]
