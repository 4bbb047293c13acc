"""``raysl predict``: a model over a pool of any size, one part a shard."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from raysl.backends.open import open_backend
from raysl.backends.threads import in_threads, one_thread, usable_cpus
from raysl.core.errors import InputError
from raysl.core.pool import Pool, in_tasks
from raysl.core.rows import count_rows, take_rows
from raysl.data.media.embedding import Embedding
from raysl.data.pool.open import id_type, open_pool
from raysl.io.listing import list_files
from raysl.io.locations import Location
from raysl.methods.deciding import fairness, promising
from raysl.methods.deciding.explaining import Explainer
from raysl.methods.plugins import import_plugins
from raysl.runs.listener import Listener, Silent
from raysl.runs.parts import Destination, Parts, digest_of, encode
from raysl.storage.model import find_model_file, read_model
from raysl.workflows.predict.checked import Checked, sampled
from raysl.workflows.predict.shard import OUTPUTS, PredictShard, Tally
from raysl.workflows.predict.shares import share_lines
from raysl.workflows.preflight import check_cluster
from raysl.workflows.prior import with_prior

PROBE_ROWS, MOST_THREADS = 512, 4


def predict_files(
    model_path: Any,
    sources: Sequence[Any],
    out: Any,
    *,
    id: str | None = None,
    read: dict[str, Any] | None = None,
    probabilities: bool = False,
    format: str | None = None,
    backend: Any = "auto",
    resume: bool = False,
    overwrite: bool = False,
    trust: bool = False,
    listener: Listener | None = None,
    prior: str | None = None,
    checked: Any = None,
    precision: float | None = None,
    positive: str | None = None,
    coverage: float | None = None,
    explain: bool = False,
    instead: Callable[[PredictShard, Pool], None] | None = None,  # a plan's; nothing is written
) -> dict[str, Any]:
    """Write a row of predictions for each row of ``sources``, in order. Returns what was done."""
    listener, target = listener or Silent(), Destination.of(out, format)
    model_file = find_model_file(model_path)
    import_plugins()
    model, record = read_model(model_file, trust)
    if checked is None and (precision or coverage):
        raise InputError(
            "--precision and --coverage need --checked, a file of labeled random rows."
        )
    if prior and model.rule and not (precision or coverage):
        raise InputError(
            "--prior would change the probabilities that this model's promise rests on. Give it to "
            "`raysl fit`, and calibrate that model."
        )
    explainer = Explainer.of(model, record) if explain else None
    if probabilities and model.classes is None:
        raise InputError("--probabilities needs a classifier, and this model is a regressor.")
    layout = model.encoder.layout.with_read(read, id)
    places = list(map(Location.of, sources))
    refuse_replacing(places, target.location)
    check_cluster(backend, pools=places, out=target.location)
    pool = open_pool(places, layout)

    for note in pool.notes:
        listener.say(f"Note: {note}")
    kind = id_type(pool) if layout.id_column else None
    if kind is None and layout.id_column and pool.shards:
        absent = f"{places[0]} has no column {layout.id_column!r}"
        if id:
            raise InputError(f"{absent}, which --id names.")
        listener.say(f"{absent}, so the rows are numbered from 0.")
    elif not pool.shards and layout.id_column:
        kind = pa.string()
    name = "row" if kind is None else str(layout.id_column)
    name = "id" if name in OUTPUTS else name
    if prior:
        model, shares = with_prior(model, prior, record, pool)
        listener.say(shares)
    lines: list[str] = []
    rule = model.rule
    promise: dict[str, Any] | None = None
    if checked is not None:
        rows = Checked.read(checked, places, pool, model, layout, record, backend)
        lines += rows.lines
    if precision or coverage:
        rule = promising.rule_of(rows, precision, positive, coverage)
        promise = rule.promise | {"covers": rows.is_of_source, "differs_in": None}
        lines += [*rule.promise["text"], *promising.trade_lines(promise)]
    elif rule:
        differs_in = None
        if pool.n_rows:
            batch = sampled(pool, model, record.known, backend, fairness.COMPARED_ROWS)[1]
            differs_in = fairness.difference(rule.checked, batch, model.encoder.main)
        promise = rule.promise | {"covers": not differs_in, "differs_in": differs_in}
        lines += [fairness.unlike_checked(differs_in)] if differs_in else rule.promise["text"]
        if not differs_in and 0 < pool.n_rows < fairness.FEWEST_COMPARED:
            lines.append("So few rows may be unlike the checked ones without showing it.")
    if checked is not None and model.classes is not None and pool.n_rows:
        lines += share_lines(rows)
    model = replace(model, rule=rule)
    task = PredictShard(
        model, name, kind, probabilities, target.format, target.is_folder, explainer
    )
    if instead:
        instead(task, pool)
        return {}
    parts_of_rule = (
        (rule.acceptance, rule.intervals, *filter(None, [rule.sets])) if rule else (None, None)
    )
    rules = repr((prior, *parts_of_rule)).encode()
    decides = {"the prior and the checked rows": hashlib.sha256(rules).hexdigest()[:16]}
    with model_file.open_input() as file:
        identity = {
            "the model": f"digest {digest_of(file)[:16]}",
            "the id column": name if kind is None else repr(layout.id_column),
            "--probabilities": "given" if probabilities else "not given",
            **({"--explain": "given"} if explain else {}),
            **(decides if prior or precision or coverage else {}),
            **pool.fingerprint,
        }
    with Parts.open(target, len(pool.shards) or 1, identity, resume, overwrite) as parts:
        counts, n_skipped = dict[str, Any](), 0
        if parts.missing and pool.shards:
            is_thread_safe = not (trust or explain or layout.has_media or layout.is_raw)
            counts, n_skipped = _fill(parts, pool, task, backend, listener, is_thread_safe)
        elif parts.missing:
            parts.place(0).write_bytes(encode([task.no_rows()], target.format, header=True))
        parts.publish()
    if n_skipped:
        lines.append(
            f"{n_skipped:,} rows could not be read, and have no prediction. The column `skipped` "
            "says why."
        )
    done = {"rows": pool.n_rows, "skipped": n_skipped, "out": str(target.location)}
    promise = promise and {key: value for key, value in promise.items() if key != "checked_ids"}
    return done | {"backend": counts, "lines": lines, "promise": promise}


def refuse_replacing(sources: list[Location], out: Location) -> None:
    """Refuse to write over the rows that are being read, even with --overwrite."""
    resolve = os.path.realpath if out.is_local else str
    for source in sources if out.exists() else ():
        for file, _ in list_files(source):
            if resolve(str(out)) in (resolve(str(file)), resolve(str(file.parent))):
                raise InputError(f"--out would replace {file}, which is being read.")


def _fill(
    parts: Parts,
    pool: Pool,
    task: PredictShard,
    backend_choice: Any,
    listener: Listener,
    is_thread_safe: bool,
) -> tuple[dict[str, Any], int]:
    """Returns the backend's counts, and the number of rows that were skipped."""
    placed = list(pool.placed())
    left = sum(pool.shards[number].n_rows for number in parts.missing)
    if done := pool.n_rows - left:
        listener.say(f"Resuming: {done:,} of {pool.n_rows:,} rows are done.")
    # Workers write to a store themselves. A local folder may exist on the driver's node alone.
    direct = not parts.work.is_local
    items = [(*placed[n], parts.place(n) if direct else None) for n in parts.missing]
    seconds = left * _seconds_per_row(task, pool) if backend_choice == "auto" else 0.0
    # Reading and the kernels run outside Python's lock, so a few threads do as well as Ray.
    threads = min(usable_cpus(), MOST_THREADS) if backend_choice == "auto" and is_thread_safe else 1
    seconds = 0.0 if threads == usable_cpus() else seconds / threads
    with open_backend(backend_choice, seconds=seconds) as backend:
        features = [block.features for block in task.model.encoder.blocks]
        gpu_share = max((f.gpu_share for f in features if isinstance(f, Embedding)), default=0.0)
        # Parts that return to the driver go one at a time, which bounds its memory.
        tasks = in_tasks(items, backend.cpus) if direct else [[item] for item in items]
        if threads > 1 and backend.name == "local":
            results = in_threads(task, items, threads, parts.check)
        else:
            each = backend.map(partial(_each, task), tasks, parts.check, gpu_share)
            results = chain.from_iterable(each)
        tally = Tally()
        for number, (part, counts) in zip(parts.missing, results, strict=True):
            tally += counts
            if part is not None:
                parts.place(number).write_bytes(part)
            done += pool.shards[number].n_rows
            listener.advance("rows", done, pool.n_rows)
        tally.surprises.warn(task.model.encoder)
        return {"name": backend.name, "cpus": backend.cpus, **backend.counts()}, tally.n_skipped


def _each(task: PredictShard, items: Sequence[Any]) -> list[Any]:
    return list(map(task, items))


def _seconds_per_row(task: PredictShard, pool: Pool) -> float:
    """Timed on a few rows. It only chooses the backend, which no result depends on."""
    if len(pool.shards) < 2:
        return 0.0
    if task.model.encoder.layout.embed:  # too slow to try out
        return 1e-2
    rows = take_rows(next(pool.shards[0].blocks()), slice(0, PROBE_ROWS))
    with one_thread():
        encode_rows = task.model.encoder.transform
        task.columns(first := take_rows(rows, slice(0, 1)), encode_rows(first))  # loads the kernels
        began = time.perf_counter()
        task.columns(rows, encode_rows(rows))
    return (time.perf_counter() - began) / count_rows(rows)
