"""Which members suit a job's data, and the entry of each on the bench."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from raysl.core.errors import InputError
from raysl.core.rows import Matrix, is_sparse
from raysl.methods.auto import portfolio
from raysl.methods.auto.bench import Entry
from raysl.methods.auto.candidates.base import Name
from raysl.methods.auto.candidates.views import Viewed
from raysl.methods.auto.candidates.whole_em import ByEM
from raysl.methods.auto.candidates.whole_pool import OnGraph
from raysl.methods.auto.lineup import Lineup
from raysl.methods.auto.members.building import candidate_for_tags, candidate_of
from raysl.methods.auto.members.settings import (
    FOR_CLASSES,
    FOR_TAGS,
    KIND,
    SETTINGS,
    Spec,
    checked,
    described,
)

MANY_CLASSES = 30  # these kinds fit a model for each class or pair, and are left out past it
SLOW_WITH_CLASSES = ("boosting", "svm", "cobc", "co-forest", "tri-training")
# These see leading principal axes in place of more columns than this, or of sparse ones.
MOST_COLUMNS = {"gaussian-process": portfolio.GP_COLUMNS, "boosting": 100, "network": 400}


@dataclass(frozen=True, eq=False)
class Offer:
    lineup: Lineup
    has_sample: bool
    whole: list[Entry]  # the plain fit's entries on the whole pool

    @staticmethod
    def of(lineup: Lineup, pool_rows: int, rounds: int) -> Offer:
        last = lineup.stages[-1][1] if rounds >= len(lineup.stages) else []
        return Offer(lineup, bool(pool_rows and rounds), [e for e in last if e.source == "pool"])

    @cached_property
    def _X(self) -> Matrix:
        return self.lineup.encodings.rows(self.lineup.encodings.for_labels)

    def _geometries(self, kind: str) -> dict[str, Entry]:
        return {
            each.name.variant or each.name.family.partition(" of ")[2] or "columns": each
            for each in self.whole
            if isinstance(each.candidate, OnGraph if kind == "graph" else ByEM)
        }

    def space(self) -> dict[str, Any]:
        """The kinds and settings that can differ on this data, as a job file would write them."""
        kinds = {kind: self._settings(kind) for kind in SETTINGS}
        return {KIND: {kind: settings for kind, settings in kinds.items() if settings}}

    def _settings(self, kind: str) -> dict[str, Any] | None:
        settings, n_classes = dict(SETTINGS[kind]), self.lineup.encodings.n_classes
        if not n_classes and kind in FOR_CLASSES:
            return None
        if not self.lineup.has_tags:
            settings.pop("focus", None)
        elif kind not in FOR_TAGS:
            return None
        elif "pool" in settings:
            settings["pool"] = ["none", "view"]
            settings.pop("metric", None)
        if n_classes > MANY_CLASSES and kind in SLOW_WITH_CLASSES:
            return None
        for name in ("log_target",) if n_classes else ("metric", "sharpen", "balance", "estimator"):
            settings.pop(name, None)
        if "geometry" in settings:
            geometries = list(self._geometries(kind))
            return settings | {"geometry": geometries} if geometries else None
        if not self.has_sample:
            if "pool" not in settings:
                return None
            del settings["pool"]
        axes, views = {"axes": settings.pop("axes")}, settings["view"]
        if not portfolio.is_narrow(self._X, portfolio.GP_COLUMNS):
            views = ["columns", "axes"]
        elif self._X.shape[1] <= 2 * axes["axes"]["low"]:
            views = [view for view in views if view != "axes"]
        return settings | {"view": {view: axes if view == "axes" else None for view in views}}

    def entries(self, members: Any) -> tuple[Entry, ...]:
        """Without those that need a pool, or a kind of column, that this job lacks."""
        if not isinstance(members, list | tuple | None):
            raise InputError("members must be a list, as in the best.yaml of a sweep.")
        found = filter(None, map(self.entry, members or ()))
        return tuple({entry.key: entry for entry in found}.values())

    def entry(self, member: Any) -> Entry | None:
        spec, n_classes = checked(member), self.lineup.encodings.n_classes
        kind = spec[KIND]
        name = Name(kind, described({name: spec[name] for name in spec if name in member}))
        if not n_classes and kind in FOR_CLASSES:
            raise InputError(f"The member {kind} is for classes, and this is a regression.")
        if self.lineup.has_tags and (kind not in FOR_TAGS or spec.get("pool") == "labels"):
            raise InputError(
                f"For tags, a member is one of {', '.join(FOR_TAGS)}, and never has pool: labels."
            )
        if "geometry" in spec:
            return self._on_whole_pool(name, spec)
        if (uses_sample := spec.get("pool") != "none") and not self.has_sample:
            return None
        X, view = self.lineup.sample_like if uses_sample else self._X, spec["view"]
        most = MOST_COLUMNS.get(kind) if view == "columns" else portfolio.GP_COLUMNS
        if most and not portfolio.is_narrow(X, most):
            view = "axes"
        width = spec["axes"] if view == "axes" else max(X.shape[1], is_sparse(X) * 1_000)
        build = candidate_for_tags if self.lineup.has_tags else candidate_of
        candidate = Viewed(view, build(spec, X.shape[0], width, n_classes), spec["axes"])
        if uses_sample:
            return Entry(name, candidate, "sample", None, self.lineup.teachers, is_searched=True)
        return Entry(name, candidate, "labels", is_searched=True)

    def _on_whole_pool(self, name: Name, spec: Spec) -> Entry | None:
        if (usual := self._geometries(spec[KIND]).get(spec["geometry"])) is None:
            return None
        changes = {key: value for key, value in spec.items() if key not in (KIND, "geometry")}
        if isinstance(usual.candidate, OnGraph):
            changes["reach"] = 1 - changes.pop("leak")
            changes = {"spreading": replace(usual.candidate.spreading, **changes)}
        candidate = replace(usual.candidate, **changes)
        return replace(usual, name=name, candidate=candidate, is_searched=True, like=usual.name)
