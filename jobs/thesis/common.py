"""The thesis's data sets, its image histograms (7.1), and what its scripts share."""

from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.decomposition import PCA
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

from raysl.workflows.evaluate.statistics import corrected_t_test

SAMPLES = {"letter": 2000, "texture": 1100, "satimage": 1286}  # Table 7.1
OVERLAP = 0.2  # of neighbouring windows; the thesis does not give its own


@cache
def table(folders, name):
    path = next(file for folder in folders if (file := Path(folder, f"{name}.parquet")).exists())
    X = pd.read_parquet(path)
    y = np.unique(X.pop("target"), return_inverse=True)[1]
    if name in SAMPLES:
        X, _, y, _ = train_test_split(X, y, train_size=SAMPLES[name], stratify=y, random_state=0)
    return X, y


def histograms(values, weights, bins, span, windows):
    def parts(size):
        side = size / (windows - (windows - 1) * OVERLAP)
        return [slice(round(s), round(s + side)) for s in np.arange(windows) * side * (1 - OVERLAP)]

    places = [(a, b) for a in parts(values.shape[1]) for b in parts(values.shape[2])]
    return np.array(
        [
            np.concatenate([np.histogram(v[at], bins, span, weights=w[at])[0] for at in places])
            for v, w in zip(values, weights, strict=True)
        ]
    )


@cache
def view(folders, data, name):
    """The rows of one view and their classes. ``name`` is "" for all columns."""
    X, y = table(folders, data)
    if name not in ("pca", "orientations", "intensities", "intensities 2x2"):
        return X.filter(regex=f"^{name}").to_numpy(float), y
    pixels = view(folders, data, "pix" * (data == "mfeat"))[0]
    images = pixels.reshape(-1, *((16, 15) if data == "mfeat" else (32, 32)))
    if name == "pca":
        return PCA(40, random_state=0).fit_transform(pixels), y
    if name == "orientations":
        gy, gx = (np.array([ndimage.sobel(image, axis) / 8 for image in images]) for axis in (0, 1))
        return histograms(np.arctan2(gy, gx), np.hypot(gx, gy), 8, (-np.pi, np.pi), 2), y
    return histograms(images, np.ones_like(images), 24, (0, 1), 1 + name.endswith("2x2")), y


def beside(folders, data, names):
    """Several views as one matrix, each one's columns, and the classes."""
    parts = [view(folders, data, name)[0] for name in names]
    ends = np.cumsum([0, *(part.shape[1] for part in parts)])
    columns = [list(range(a, b)) for a, b in pairwise(ends)]
    return np.hstack(parts), columns, table(folders, data)[1]


def folds(y, splits, runs):
    return enumerate(
        RepeatedStratifiedKFold(n_splits=splits, n_repeats=runs, random_state=0).split(y, y)
    )


def labeled_part(train, y, share, seed):
    return train_test_split(train, train_size=share, stratify=y[train], random_state=seed)


def error(predictor, rows, y):
    return 100 * np.mean(predictor.predict(rows).argmax(axis=1) != y)


def header(*names):
    print(f"\n| {' | '.join(names)} |\n{'| --- ' * len(names)}|")


def line(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def change(start, end, splits):
    """Mean errors, and the corrected t-test's p."""
    p = corrected_t_test(start, end, 1 / (splits - 1)).p
    return f"{np.mean(start):.2f} > {np.mean(end):.2f}", f"{p:.2g}"
