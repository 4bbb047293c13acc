"""Type aliases for the arguments of the public estimators and functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import os
    from collections.abc import Mapping, Sequence

    import numpy as np
    import pandas as pd
    import pyarrow as pa
    from numpy.typing import ArrayLike
    from scipy.sparse import sparray, spmatrix
    from sklearn.base import BaseEstimator

    from raysl.backends.options import RayOptions
    from raysl.io.locations import Location
    from raysl.methods.base.features import Columns, Features

# Shape (rows, features), or a list of texts.
MatrixLike: TypeAlias = (
    "ArrayLike | pd.DataFrame | pa.Table | sparray | spmatrix | Mapping[str, ArrayLike]"
)
Label: TypeAlias = str | int | float | bool
# Shape (rows,). None or NaN marks an unlabeled row.
TargetLike: TypeAlias = "ArrayLike | Sequence[Label | None] | pd.Series | pa.ChunkedArray"
# Shape (rows,), or the name of a column of X.
ColumnLike: TypeAlias = "str | TargetLike"
# (X, y), and where a fit has groups or times that X does not hold, (X, y, groups, time).
WeakSource: TypeAlias = "tuple[MatrixLike, TargetLike, *tuple[TargetLike | None, ...]]"
# A local path or a URI.
PathLike: TypeAlias = "str | os.PathLike[str] | Location"
# Rows in memory, or files, folders, globs and URIs.
PoolSource: TypeAlias = "MatrixLike | PathLike | Sequence[PathLike]"

RandomState: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"
# "auto", "local", "ray", or the options of a Ray cluster.
BackendChoice: TypeAlias = "str | RayOptions"
# "auto", `Features`, or None for no preprocessing.
Preprocess: TypeAlias = "str | Features | None"

# The name of a built-in learner, such as "knn", or a scikit-learn estimator.
EstimatorLike: TypeAlias = "str | BaseEstimator"
# One estimator for all members of a committee, or a list of them.
MembersLike: TypeAlias = "EstimatorLike | Sequence[EstimatorLike]"
# The columns of each view, a number of random views, or the name of a search for two views.
ViewsLike: TypeAlias = "Sequence[Columns | slice | ArrayLike] | int | str | None"
# "top-down", "bottom-up", or nested pairs of class labels.
HierarchyLike: TypeAlias = "str | Sequence[Label | HierarchyLike]"
