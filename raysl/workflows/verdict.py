"""The one verdict of a fit, by its metric. The terminal, the report and the summary all show it."""

from __future__ import annotations

from typing import Any

from raysl.ensemble import gains
from raysl.methods.auto.weak.account import NO_TRUE_LABEL, source_lines
from raysl.methods.base.verdict import POOL_OUTCOMES, Extra
from raysl.schema.names import how_many

WATCHED_ROWS = 5000  # of the test rows, scored after every round

Summary = dict[str, Any]
_BASELINE = {"better": "did worse", "worse": "did better", "unclear": "was not clearly different"}


def judged(summary: Summary) -> Summary:
    """``verdict`` in sentences, the headline first, and its ``outcome`` for programs.

    Test rows decide where there are any, and otherwise the method's own cross-validation.
    """
    scores, selection = summary["scores"], summary["details"].get("selection") or {}
    measured = _Measured(scores) if scores else None
    is_used = selection.get("uses_pool", summary["pseudo_labeled_rows"] > 0)
    if measured and not selection:
        is_used = is_used or scores["final"] != scores["labels_only"]
    evidence = "test" if measured else "cross-validation" if selection else None
    if not summary["unlabeled_rows"]:
        pool = "no_pool"
    elif not is_used:
        pool = "unused"
    elif measured:
        pool = POOL_OUTCOMES[measured.outcome("gain")]
    elif selection:
        pool = POOL_OUTCOMES[gains.outcome(selection["gain_interval"])]
    else:
        pool = "untested"

    sources = summary["details"].get("weak_sources", [])
    extra = Extra.of(any(source["used"] for source in sources))
    lines = [extra.headline(pool)]
    is_weak_alone = summary.get("labeled_rows") == 0
    if is_weak_alone:
        lines = ["The model learned from weak labels alone." if measured else NO_TRUE_LABEL]
        pool = "untested"
    elif pool == "untested":
        lines.append("Give --test, or compare by cross-validation with `raysl evaluate`.")
    elif pool == "unused" and not selection:
        lines.append("No pseudo-label was accepted, so the model uses the labels alone.")
    if measured:
        lines += measured.lines(None if is_weak_alone or pool in ("no_pool", "unused") else extra)
    lines += filter(None, [selection.get("evidence")])
    if by_tag := summary["details"].get("by_tag"):
        lines.append(tag_scores(summary["test"] if measured else by_tag, bool(measured)))
    lines += source_lines(sources)
    if summary["termination_condition"] == "time_limit":
        lines.append(f"The time limit ended the run after {summary['n_iter']} rounds.")
    outcome = {
        "pool": pool,
        "against_baseline": None
        if is_weak_alone
        else measured and measured.outcome("gain_on_baseline"),
        "metric": measured.values["metric"] if measured else selection.get("metric"),
        "evidence": evidence,
    }
    return {"verdict": lines, "outcome": outcome}


def tag_scores(by_tag: dict[str, Any], is_tested: bool) -> str:
    where = "On the test rows" if is_tested else "Cross-validated"
    if by_tag["f1_micro"] is None:
        return f"{where}, no tag is true or predicted."
    return (
        f"{where}, micro F1 is {by_tag['f1_micro']:.3f} and macro F1 is {by_tag['f1_macro']:.3f}."
    )


class _Measured:
    """The test scores by the chosen metric, or else by the error or the RMSE."""

    def __init__(self, scores: dict[str, Any]) -> None:
        self.scores, self.values = scores, scores.get("chosen") or scores
        self.is_error = self.values["metric"] == "error"
        name = self.values.get("title", self.values["metric"])
        self.name = "RMSE" if name == "rmse" else name

    def outcome(self, gain: str) -> str:
        return gains.outcome(self.values.get(f"{gain}_interval"))

    def shown(self, key: str) -> str:
        return format(self.values[key], ".2%" if self.is_error else ".4g")

    def lines(self, extra: Extra | None) -> list[str]:
        scores = self.scores
        rows = how_many(scores["test_rows"], "test row")
        text = f"On {rows} the {self.name} is {self.shown('final')}"
        if extra:
            text += f" with {extra.name} and {self.shown('labels_only')} without {extra.pronoun}"
        text += "."
        if extra and (ends := self.values.get("gain_interval")) and ends[0] != ends[1]:
            scale, unit = (100, " points") if self.is_error else (1, "")
            gain, low, high = (f"{scale * value:+.3g}" for value in (self.values["gain"], *ends))
            text += f" The gain is {gain}{unit} (95% interval {low} to {high})."
        if count := scores.get("trained_on_rows"):
            text += f" {count:,} further test rows were trained on, and are left out."
        if share := scores.get("near_copy_share"):
            text += f" {share:.0%} of the test rows nearly repeat labeled rows"
            if (loss := scores["final_on_other_rows"]) is not None:
                is_error = scores["metric"] == "error"
                figure = f"error is {loss:.2%}" if is_error else f"RMSE is {loss:.4g}"
                text += f"; on the others the {figure}"
            text += "."
        if "baseline" not in scores:
            return [text]
        baseline = (
            f"The best usual model on the labels alone ({scores['baseline_name']}) "
            f"{_BASELINE[self.outcome('gain_on_baseline')]}: a test {self.name} of "
            f"{self.shown('baseline')} against this model's {self.shown('final')}."
        )
        return [text, baseline]
