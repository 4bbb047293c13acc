"""From the ``views`` parameter to the columns that each member sees."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from raysl.core.errors import InputError
from raysl.core.limits import check_limit
from raysl.core.rows import Ints
from raysl.core.seeds import keyed_rng
from raysl.data.features.view_columns import output_columns
from raysl.methods.base import checks
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.members import listed, make_learners
from raysl.methods.committees.view_search import SEARCHES, search_views
from raysl.methods.setup.training import Training


def make_views(data: Training, views: Any, least: int = 2) -> tuple[Ints, ...]:
    """Each view's columns after preprocessing.

    ``views`` is a list of views, or a number of random ones, or None for two of those.
    """
    if len(data.X.shape) < 2:
        raise InputError("Views are sets of columns, so X must be a table, not a list of texts.")
    if isinstance(views, str) and views in SEARCHES:
        return search_views(data, views)
    if views is None and len(named := natural_views(data)) >= least:
        return named
    if views is None or isinstance(views, Integral):
        return _random_split(data, 2 if views is None else checks.whole("views", views, least))
    if not isinstance(views, list | tuple | np.ndarray):
        raise InputError(
            f"views must be a list of views, such as [['pix_*'], ['fou_*']], not {views!r}."
        )
    if len(views) < least:
        raise InputError(f"views must list at least {least} views, but lists {len(views)}.")
    check_limit("members", len(views), "views")
    return tuple(output_columns(data.encoder, view) for view in views)


def natural_views(data: Training) -> tuple[Ints, ...]:
    """For text and images, the first kind of feature against the others."""
    named = list(data.encoder.views().values())
    return (named[0], np.concatenate(named[1:])) if len(named) > 1 else ()


def make_two_views(data: Training, views: Any, method: str) -> tuple[Ints, ...]:
    columns = make_views(data, views)
    if len(columns) != 2:
        raise InputError(f"{method} works on two views, but views gives {len(columns)}.")
    return columns


def view_committee(data: Training, estimator: Any, views: Any) -> CommitteeSpec:
    """One member a view. ``estimator`` is one for all, or a list with one for each."""
    columns = make_views(data, views)
    if len(listed(estimator)) not in (1, len(columns)):
        raise InputError(
            f"estimator lists {len(estimator)} members, but there are {len(columns)} views."
        )
    return CommitteeSpec(make_learners(estimator, len(columns), data.task), views=columns)


def _random_split(data: Training, count: int) -> tuple[Ints, ...]:
    """Deal the input columns out, so that a category's indicators stay in one view.

    Where there are fewer columns than views, some views are the same.
    """
    check_limit("members", count, "views")
    sources = data.encoder.sources()
    if data.encoder.blocks:  # one column gives them many outputs
        sources = np.arange(len(sources))
    deck = keyed_rng(data.seed, "views").permutation(np.unique(sources))
    deck = np.resize(deck, max(len(deck), count))
    return tuple(np.flatnonzero(np.isin(sources, deck[view::count])) for view in range(count))
