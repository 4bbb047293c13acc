"""What a fit writes down about its rounds: the history as it goes, and the pseudo-labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raysl.data.pool.open import ids_at
from raysl.engine.loop import Progress
from raysl.runs.listener import Listener
from raysl.runs.run_folder import SUMMARY, RunFolder
from raysl.workflows.inputs import Inputs


@dataclass(eq=False)
class History:
    """A `raysl.engine.loop.Control.report` that keeps ``history.jsonl`` and the listener current.

    The folder is left alone until the first report, since a resume may be refused before it.
    """

    run: RunFolder
    listener: Listener
    job_text: str | None
    pool_rows: int
    first_model: str  # what it was trained on
    written: int | None = None

    def __call__(self, progress: Progress, rounds: int) -> None:
        done = len(progress.history)
        if self.written is None:
            self._begin(progress, rounds)
        elif done > self.written:
            self.run.append_history(_line(progress, done - 1))
            self.listener.advance("round", done, rounds, _detail(progress.history[-1]))
        self.written = done

    def _begin(self, progress: Progress, rounds: int) -> None:
        done = len(progress.history)
        (self.run / SUMMARY).delete()
        self.run.start_history([_line(progress, number) for number in range(done)])
        if self.job_text:
            self.run.write_text("job.yaml", self.job_text)
        if done:
            self.listener.say(f"Resuming after round {done}.")
        elif rounds and self.pool_rows:  # the first round may be a long one
            self.listener.advance("round", 0, rounds, self.first_model)


def _line(progress: Progress, number: int) -> dict[str, Any]:
    return progress.history[number] | {"seconds": progress.seconds[number]}


def _detail(record: dict[str, Any]) -> str:
    scores = [f"{k.replace('_', ' ')} {v:.4g}" for k, v in record.items() if k.startswith("test_")]
    return ", ".join([f"{record['pseudo_labeled_rows']:,} pseudo-labels", *scores])


def write_pseudo_labels(run: RunFolder, table: pa.Table, inputs: Inputs) -> None:
    """An estimator's ``pseudo_labels_`` in the words of the command line, with the id column."""
    dataset = inputs.dataset
    rows, in_X = table["row"].to_numpy(), pc.equal(table["source"], "X").to_numpy()
    table = table.set_column(0, "source", pa.array(np.where(in_X, "labeled", "unlabeled")))
    if dataset.ids is not None:
        ids = np.full(len(rows), None, object)
        ids[in_X] = pa.array(dataset.ids).take(rows[in_X]).to_pylist()
        if inputs.pool and (found := ids_at(inputs.pool, rows[~in_X])) is not None:
            ids[~in_X] = found.to_pylist()
        if len({type(value) for value in ids if value is not None}) > 1:
            ids = np.array([None if value is None else str(value) for value in ids], object)
        name = str(dataset.layout.id_column)
        table = table.add_column(0, "id" if name in table.column_names else name, pa.array(ids))
    if dataset.positions is not None:  # rows that were corrected or repeated have left the table
        rows = np.where(in_X, dataset.positions[0].take(rows, mode="clip"), rows)
        table = table.set_column(table.column_names.index("row"), "row", pa.array(rows))
    with (run / "pseudo_labels.parquet").writing() as file:
        pq.write_table(table, file)
