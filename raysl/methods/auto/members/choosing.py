"""Tries members beside a plain fit's candidates, and chooses a committee from all of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from raysl.core.method import Context
from raysl.core.rows import Floats
from raysl.ensemble import gains
from raysl.methods.auto import blend
from raysl.methods.auto.bench import Bench, Entry
from raysl.methods.auto.method import Auto, AutoState
from raysl.methods.auto.selection import Evidence, Selection, Trial, has_less_error, select

# Standard errors by which a committee must lower the plain fit's held-out squared error. They
# grow where a few rows carry all of that error, since a gain on those is soon luck.
EVIDENCE, FEW_ERRORS = 0.1, 20.0


@dataclass(frozen=True, eq=False)
class Choice:
    selection: Selection
    weights: dict[Any, float]  # of the members that earned one, by their entries' keys
    is_ahead: bool  # of the plain fit


@dataclass(frozen=True, eq=False)
class Tryout:
    """On the folds of one plain fit."""

    method: Auto
    context: Context
    plain: AutoState
    _calibrated: dict[Any, Trial] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A plain fit that was read from its checkpoint need not run again for the final model.
        known = {trial.name: trial for trial in self.plain.trials}
        lineup = self.method.lineup
        for entry in (*lineup.on_labels, *(e for _, stage in lineup.stages for e in stage)):
            if trial := known.get(str(entry.name)):
                sized = self.method.sized(replace(entry, like=entry.name), self.plain.sizes)
                self.bench.findings.trials[sized.key] = trial

    @cached_property
    def bench(self) -> Bench:
        return self.method.bench(self.context, self.plain.folds)

    @cached_property
    def evidence(self) -> Evidence:
        method = replace(self.method, rules=blend.SEARCHED)
        return method.evidence(self.bench, self.plain.selection.with_pool is not None)

    def record(self, entry: Entry, outputs: Floats) -> Floats:
        """Keep a member's held-out outputs, and return them calibrated."""
        self.bench.findings.outputs[entry.key] = outputs
        self._calibrated[entry.key] = self.bench.calibrated(entry, outputs)
        return self._calibrated[entry.key].outputs

    def choose(self, entries: Sequence[Entry]) -> Choice:
        """Each fold's committee is weighed on the other folds, so its outputs are fair."""
        keys, evidence = list(dict.fromkeys(entry.key for entry in entries)), self.evidence
        trials = (*self.plain.trials, *(self._calibrated[key] for key in keys))
        selection = select(trials, evidence, self.method.lineup.encodings)
        selection = self.method.advised(self.context, self.plain, trials, selection, evidence)[0]
        pairs = zip(keys, selection.weights[len(self.plain.trials) :].tolist(), strict=True)
        weights = {key: weight for key, weight in pairs if weight}
        old, new = self.plain.selection.held_out, selection.held_out
        errors = np.square(blend.residuals(old, evidence.y)).sum(axis=1)
        least = EVIDENCE + FEW_ERRORS / blend.effective_rows(errors)
        is_ahead = bool(weights) and has_less_error(new, old, evidence, least)
        if is_ahead:
            ends = gains.gain_interval(evidence.scoring, evidence.y, old, new, evidence.units)
            is_ahead = gains.outcome(ends) != "worse"
        return Choice(selection, weights, is_ahead)
