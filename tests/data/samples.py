"""A small table, and what raysl makes of it however it was saved."""

import datetime

import numpy as np
import pandas as pd

from raysl.data.dataset import load_dataset
from raysl.data.features.encoder import Encoder
from raysl.data.labels.split import split_labels
from raysl.io.readers import stream


def frame(task="classification", n=30):
    rng = np.random.default_rng(0)
    days = rng.integers(0, 700, n).tolist()
    classes = rng.choice(["ash", "elm", "oak"], n).astype(object)
    target = classes if task == "classification" else rng.normal(2000, 900, n).round(2)
    target[-8:] = np.nan
    length = rng.normal(0, 2, n).round(2)
    length[[3, 7]] = np.nan
    return pd.DataFrame(
        {
            "code": [f"{7 * i:05}" for i in range(n)],
            "length": length,
            "mass": (9000 * rng.random(n)).round(1),
            "count": rng.integers(0, 5000, n),
            "site": rng.choice(["Köln", "São Paulo", "Nice, Sud"], n),
            "seen": [datetime.date(2023, 1, 1) + datetime.timedelta(d) for d in days],
            "wild": rng.random(n) > 0.5,
            "target": target,
        }
    )


def write(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def load(folder, content, target="y", name="table.csv", **options):
    return load_dataset(write(folder, content, name), target=target, **options)


def encoder_of(dataset):
    labels = split_labels(dataset.y, task=dataset.task)
    return Encoder.fit(dataset.X.filter(labels.labeled), "auto", dataset.layout)


def as_pool(path, encoder):
    blocks = [encoder.transform(rows) for rows in stream(path, encoder.layout)]
    return np.concatenate(blocks or [[]])


def assert_same(path, clean, target="target", id="code", **options):
    """``path`` gives members the numbers that ``clean`` does, as labeled file and as pool."""
    expected = load_dataset(clean, target="target", id="code")
    encoder = encoder_of(expected)
    matrix = encoder.transform(expected.X)
    found = load_dataset(path, target=target, id=id, **options)
    np.testing.assert_array_equal(encoder_of(found).transform(found.X), matrix)
    assert pd.Series(found.y).equals(pd.Series(expected.y))
    assert found.ids.to_pylist() == expected.ids.to_pylist()
    np.testing.assert_array_equal(as_pool(path, encoder), matrix)
