"""Which of `auto`'s candidates suit a job's data, and in which round each is tried."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from raysl.core.rows import Matrix
from raysl.methods.auto import media, portfolio
from raysl.methods.auto.bench import Entry, Teachers
from raysl.methods.auto.candidates import tags, whole_pool
from raysl.methods.auto.candidates.base import Name
from raysl.methods.auto.candidates.pseudo_labels import MOST_AXES
from raysl.methods.auto.encodings import Encodings
from raysl.methods.auto.inputs import Selected
from raysl.methods.graph.spreading import Spreading
from raysl.methods.setup.training import Training


@dataclass(frozen=True, eq=False)
class Lineup:
    encodings: Encodings
    on_labels: list[Entry]
    stages: list[tuple[str, list[Entry]]]  # a round's name and its entries
    teachers: Teachers  # of the last round on the sample
    sample_like: Matrix  # of the shape of the labeled rows beside the sample
    has_tags: bool = False

    @staticmethod
    def of(data: Training, n_trees: int, whole_rows: int, given: portfolio.Candidates) -> Lineup:
        """``whole_rows`` of the pool may be used in the last round, or 0 if there is none."""
        if data.task == "multilabel":
            return _for_tags(data, n_trees, whole_rows, given)
        encodings, n_classes = Encodings.of(data), data.n_classes
        X, views = encodings.rows(encodings.for_labels), encodings.labeled.views()
        usual = portfolio.labels_only(X, n_classes, n_trees)
        usual = (usual if views else portfolio.for_tables(X, n_classes, usual)) | given
        on_labels = [Entry(name, candidate, "labels") for name, candidate in usual.items()]
        for columns, named in media.labels_only(
            views, encodings.labeled_X, data.y, n_classes, n_trees
        ):
            view = encodings.bounded.then(columns)
            on_labels += [Entry(name, each, "labels", view) for name, each in named.items()]

        like, stages, teachers = _sample_like(encodings), [], Teachers()
        for stage in portfolio.stages(like, n_classes, bool(whole_rows)):
            teachers += (stage.teachers,) * bool(stage.teachers)
            pairs = stage.candidates.items()
            stages.append((stage.name, [Entry(*pair, "sample", None, teachers) for pair in pairs]))
        if whole_rows:  # last, so that the others finish first under a time limit
            stages.append(("whole pool", _on_whole_pool(data, whole_rows)))
        return Lineup(encodings, on_labels, stages, teachers, like)


def _sample_like(encodings: Encodings) -> Matrix:
    count, width = encodings.rows(encodings.for_sample).shape
    return np.empty((count, MOST_AXES if width > portfolio.NARROW else width))


def _for_tags(data: Training, n_trees: int, whole_rows: int, given: portfolio.Candidates) -> Lineup:
    encodings, on_labels = Encodings.of(data), []
    views, kinds = encodings.labeled.views(), {"": encodings.for_labels}
    if media.main_view(views):
        kinds["words"] = encodings.bounded.then(Selected(views["words"], False))
    if "columns" in views:
        kinds["columns"] = encodings.bounded.then(Selected(views["columns"], True))
    for kind, view in kinds.items():
        is_table = kind == "columns" or not views
        usual = tags.labels_only(encodings.rows(view), data.n_classes, n_trees, is_table)
        on_labels += [
            Entry(Name(f"{name} of {kind}") if kind else name, candidate, "labels", view)
            for name, candidate in usual.items()
        ]
    matched = [
        Entry(
            Name("share-matched", str(each.name)),
            tags.ShareMatched(each.candidate),
            "sample",
            each.view,
        )
        for each in on_labels
        if each.candidate != tags.PLAIN
    ]
    on_labels += [Entry(name, candidate, "labels") for name, candidate in given.items()]
    stages = [("thresholds", matched)]
    if whole_rows:
        graphs = [
            e
            for e in _on_whole_pool(data, whole_rows)
            if isinstance(e.candidate, whole_pool.OnGraph)
        ]
        # Some tags follow the clusters, as classes do, and others change within them.
        near = [
            replace(
                e,
                name=e.name._replace(family=f"local {e.name.family}"),
                candidate=replace(e.candidate, spreading=Spreading(0.9, 1)),
            )
            for e in graphs
        ]
        stages.append(("whole pool", [*near, *graphs * (data.encoder.views().keys() != {"words"})]))
    return Lineup(encodings, on_labels, stages, (), _sample_like(encodings), True)


def _on_whole_pool(data: Training, rows: int) -> list[Entry]:
    if views := data.encoder.views():
        found = media.whole_pool(views, data.n_classes)
    else:
        found = whole_pool.candidates(data.X, data.n_classes, data.encoder.shared)
    spreading = Spreading(actively_selected=data.is_chosen) if data.n_classes else Spreading(0.9)
    return [
        Entry(
            name,
            replace(each, spreading=spreading) if isinstance(each, whole_pool.OnGraph) else each,
            "pool",
            pool_rows=rows,
        )
        for name, each in found.items()
    ]
