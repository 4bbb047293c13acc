"""``raysl calibrate``: saves a model with the rule that checked rows allow."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from raysl.core.errors import InputError
from raysl.data.pool.open import open_pool
from raysl.io.locations import Location, redact
from raysl.methods.deciding.promising import NOT_OF_SOURCE, rule_of
from raysl.methods.plugins import import_plugins
from raysl.runs import repeats
from raysl.runs.listener import Listener
from raysl.runs.run_folder import SUMMARY_FORMAT, RunFolder
from raysl.runs.uploads import with_original_paths
from raysl.storage.model import MODEL_FILE, find_model_file, read_model, write_model
from raysl.workflows.predict.checked import Checked
from raysl.workflows.preflight import check_cluster
from raysl.workflows.summary import finish, heard_warnings, versions


def calibrate_files(
    model_path: Any,
    sources: Sequence[Any],
    out: Any,
    *,
    checked: Any,
    precision: float | None,
    positive: str | None,
    coverage: float | None,
    id: str | None,
    read: dict[str, Any],
    backend: Any,
    resume: bool,
    overwrite: bool,
    trust: bool,
    listener: Listener,
) -> dict[str, Any]:
    """Returns the summary."""
    began, places, folder = time.monotonic(), list(map(Location.of, sources)), Location.of(out)
    if checked is None or not (precision or coverage):
        raise InputError("Give --checked, and --precision or --coverage.")
    if find_model_file(model_path) == folder / MODEL_FILE:
        raise InputError("--out would replace the model that is being calibrated.")
    repeats.check_folder(folder, "calibrate", resume, overwrite)
    import_plugins()
    model, record = read_model(model_path, trust)
    check_cluster(backend, pools=places, out=folder)
    pool = open_pool(places, layout := model.encoder.layout.with_read(read, id))
    identity = pool.fingerprint | {
        "the model": repeats.contents(find_model_file(model_path)),
        "the checked rows": repeats.contents(checked),
        "--precision": str(precision),
        "--positive": str(positive),
        "--coverage": str(coverage),
        "the id column": str(layout.id_column),
    }
    if resume and (earlier := repeats.finished(folder, identity)):
        return earlier
    for note in pool.notes:
        listener.say(f"Note: {note}")
    with heard_warnings() as warned:
        rows = Checked.read(
            checked, places, pool, model, layout, record, backend, is_for_later_rows=True
        )
    rule = rule_of(rows, precision, positive, coverage)
    # The saved sentences are read beside later batches, so they speak of no source.
    text = [line.removesuffix(NOT_OF_SOURCE) for line in rule.promise["text"]]
    origin = {
        "checked_file": with_original_paths(redact(rows.file)),
        "checked_ids": rows.ids,
        "source": [with_original_paths(str(place)) for place in places],
        "is_of_source": rows.is_of_source,
    }
    promise = rule.promise | origin | {"text": text}
    summary = {
        "format": SUMMARY_FORMAT,
        "command": "calibrate",
        "method": record.method,
        "promise": promise,
        "verdict": [*rows.lines, *rule.promise["text"]],
        "warnings": warned,
        "identity": identity,
        "versions": versions(),
    }
    with RunFolder.open(folder, resume=resume, overwrite=overwrite, kind="calibrate") as run:
        write_model(
            run / MODEL_FILE, replace(model, rule=replace(rule, promise=promise)), record, trust
        )
        finish(run, summary | {"timings": {"total": time.monotonic() - began}})
    return summary | {"already_done": False}
