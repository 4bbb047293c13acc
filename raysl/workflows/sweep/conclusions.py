"""A campaign's result in plain words."""

from __future__ import annotations

from typing import Any

from raysl.workflows.evaluate.conclusions import caveats, faults, measure, shown, table, titled

_USES_POOL = "The committee uses the pool."
_HEADLINES = {
    "better": "The campaign beat {plain}.",
    "unclear": "The campaign was not clearly better or worse than {plain}.",
    "worse": "The campaign lost to {plain}, which is `raysl fit` with the default method.",
}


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
    search, block, scores = summary["search"], summary["comparison"], summary["scores"]
    is_of_members = search["of"] == "members"
    lines = _against_plain(summary) + (_committee if is_of_members else _best_trial)(summary)
    if scores and not is_of_members:
        lines.append(_on_test(scores))
    if nested := summary.get("nested"):
        lines.append(
            f"Nested cross-validation, which repeats the search inside each of {nested['folds']} "
            f"folds, puts its {measure(block)} at {shown(block, nested, spread=True)}."
        )
    if search["termination_condition"] == "time_limit":
        lines.append("The time limit ended the search. Resume the run to go on.")
    if scores:  # the test rows outrank the folds that chose the winner
        return [*lines, *summary["verdict"], *faults(block)]
    if is_of_members:  # the fit's own scores are of folds that chose its members
        uses_pool = summary["details"]["selection"]["uses_pool"]
        pool = summary["verdict"][0] if search["kept_defaults"] or not uses_pool else _USES_POOL
        return [*lines, pool, *caveats(block)]
    compared = (line[0].lower() + line[1:] for line in block["verdict"])
    return lines + [f"On the search's folds, {line}" for line in compared]


def _against_plain(summary: dict[str, Any]) -> list[str]:
    search, block = summary["search"], summary["comparison"]
    is_kept = search["of"] == "members" and search["kept_defaults"]
    if not search["trials"]:
        return ["No trial ran, so the saved model is the plain fit, as far as it got."]
    if not (found := search["against_plain"]):
        return ["The campaign could not be compared with a plain fit."]
    names = [entry["name"] for entry in block["entries"] if entry["kind"] == "plain"]
    plain = f"a {names[0]}" if names else "a plain fit"
    if is_kept:
        headline = f"The campaign did not beat {plain}, so the saved model is the plain fit."
        if found["evidence"] == "test":
            return [headline]
    else:
        headline = _HEADLINES[found["outcome"]].format(plain=plain)
    is_error = found["metric"] == "error"
    form, scale, unit = (".2%", 100, " points") if is_error else (".4g", 1, "")
    name = {"rmse": "RMSE"}.get(found["metric"], titled(block, found["metric"]))
    where = {
        "test": f"On {summary['scores'].get('test_rows', 0):,} test rows that the search never saw",
        "nested": "On outer folds that the search never saw",
        "cross-validation": "With each fold's model chosen on the other folds",
    }[found["evidence"]]
    text = (
        f"{where}, its {name} is {found['campaign']:{form}} against the plain fit's "
        f"{found['plain']:{form}}"
    )
    if found["interval"] and any(found["interval"]):
        gain, low, high = (f"{scale * value:+.3g}" for value in (found["gain"], *found["interval"]))
        text += f": a gain of {gain}{unit} (95% interval {low} to {high})"
    text += "."
    if found["evidence"] == "cross-validation" and search["is_steered"]:
        text += " Those folds steered the search, which favours it a little."
    return [headline, text]


def _tried(search: dict[str, Any]) -> str:
    counts = [(search["states"]["PRUNED"], "pruned"), (search["states"]["FAIL"], "failed")]
    if (n_distinct := len(distinct_settings(search["history"]))) < search["trials"]:
        counts.insert(0, (n_distinct, f"distinct setting{'s' * (n_distinct > 1)}"))
    aside = ", ".join(f"{count} {word}" for count, word in counts if count)
    return f"{search['trials']}{f' ({aside})' * bool(aside)}"


def _committee(summary: dict[str, Any]) -> list[str]:
    search = summary["search"]
    if not search["trials"]:
        return []
    tried = f"Members tried: {_tried(search)}."
    if search["kept_defaults"]:
        if len({trial["value"] for trial in search["history"]}) == 1 < search["trials"]:
            return [f"{tried} All trials scored the same."]
        return [f"{tried} No committee with them had a clearly lower squared error."]
    found = [member for member in search["committee"] if member["trial"] is not None]
    named = "; ".join(
        f"trial {m['trial']}, {m['name'].partition(',')[0]} ({m['weight']:.0%})" for m in found[:3]
    )
    size = f"The committee has {len(search['committee'])} members, {len(found)} of them from trials"
    return [f"{tried} {size}{f', led by: {named}' * bool(found)}."]


def _best_trial(summary: dict[str, Any]) -> list[str]:
    search, block = summary["search"], summary["comparison"]
    best, first = search["best"], block["entries"][0]
    settings = settings_text(best["params"])
    lines = [f"Trial {best['number']} is the best of {_tried(search)}: {settings}."]
    if len({trial["value"] for trial in search["history"]}) == 1 < search["trials"]:
        lines = [f"All trials scored the same, {_tried(search)} in all. The first has {settings}."]
    if search["kept_defaults"]:
        return [*lines, "No trial was ahead of the defaults, so the saved model has the defaults."]
    lines.append(
        f"Its cross-validated {measure(block)} of {shown(block, first)} is optimistic, "
        "because the same folds chose it."
    )
    if not (summary["scores"] or summary.get("nested")):
        lines[-1] += " For a fair score, give test rows or ask for nested cross-validation."
    return lines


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
    return [
        "Cross-validated on the search's folds:",
        *table(summary["comparison"]),
        "",
        *summary["verdict"],
    ]
