"""What the two kinds of search have in common: over a method's parameters, and over members."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from optuna.trial import FrozenTrial

from raysl.runs.run_folder import RunFolder
from raysl.workflows.evaluate.candidates import Entrant
from raysl.workflows.evaluate.comparison import Contest
from raysl.workflows.evaluate.runner import Runner
from raysl.workflows.evaluate.splitter import Fold
from raysl.workflows.sweep.study import Store


@dataclass(frozen=True, eq=False)
class Conclusion:
    summary: dict[str, Any]  # of the saved model's fit
    estimator: Any
    params: dict[str, Any]  # all that best.yaml sets
    contest: Contest
    fold_rows: list[dict[str, Any]]  # of the trials
    facts: dict[str, Any]  # for the summary's ``search``


class Search(Protocol):
    @property
    def plain(self) -> Entrant | None:
        """The plain fit, if it can be compared."""

    def run(
        self,
        runner: Runner,
        store: Store,
        run: RunFolder | None,
        on_trial: Callable[[FrozenTrial], None],
    ) -> bool:
        """Add trials to the store until there are enough. False if the deadline came first."""

    def conclude(self, runner: Runner, store: Store, run: RunFolder | None) -> Conclusion:
        """Choose and fit the model, and compare it."""

    def winner_within(self, runner: Runner, outer: Fold) -> tuple[Entrant, Any] | None:
        """The winner of the same search on an outer fold, and its parameters. None if too late."""
