import numpy as np
import pytest

from raysl.data.labels.known_rows import WIDTH
from raysl.workflows.query import ranking


@pytest.mark.parametrize("radius", [0, 0.3, 1.5])
@pytest.mark.parametrize("keep", [7, 300, 10**6])
def test_a_row_is_kept_unless_a_better_one_is_near(radius, keep):
    points, kept = np.random.default_rng(0).normal(size=(900, 3)).round(1) * 1.01, []
    for at, point in enumerate(points):
        if (np.linalg.norm(points[kept] - point, axis=1) > radius).all():
            kept.append(at)
    assert ranking.spread_out(points, radius, keep).tolist() == kept[:keep]


def test_a_long_shortlist_is_joined_only_as_often_as_it_doubles(monkeypatch):
    lengths, rng = [], np.random.default_rng(0)
    monkeypatch.setattr(ranking, "BLOCK_ROWS", 10)
    monkeypatch.setattr(ranking, "spread_out", lambda p, *_: lengths.append(len(p)) or slice(None))
    found = ranking.Search(None, None, "margin", 0, 0.0, 10**6).empty()
    for rows in np.arange(5000).reshape(-1, 10):
        found.add(ranking.Shortlist(rows, -1.0 * rows, rng.normal(size=(10, WIDTH))))
    assert found.joined().rows.tolist() == list(range(5000))
    assert sum(lengths) < 3 * 5000
