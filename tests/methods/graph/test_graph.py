import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons

import raysl
from raysl.backends.local import LocalBackend
from raysl.engine.context import RunContext
from raysl.methods.graph.build import pool_graph
from raysl.methods.graph.diffusion import Diffusion
from raysl.methods.setup.training import prepare

POOL, TRUTH = make_moons(6000, noise=0.06, random_state=0)
TEST, ANSWERS = make_moons(500, noise=0.06, random_state=1)


def graph_of(pool, budget=10**6):
    data = prepare(raysl.GraphClassifier(), pool[:4], [0, 1, 0, 1], pool)
    context = RunContext(data.X, data.y, 2, data.encoded_pool(), LocalBackend(), LocalBackend, (0,))
    return pool_graph(context, "plain", 10, budget)


def test_edges_and_spreading_agree_with_dense_algebra():
    graph = graph_of(POOL[:400])
    squares = cdist(graph.index.points, graph.index.points, "sqeuclidean")
    np.fill_diagonal(squares, np.inf)
    tenth = np.sort(squares, axis=1)[:, [9]]
    weights = np.where(squares <= tenth, np.exp(-4 * squares / tenth), 0)
    weights += weights.T
    edges = weights / np.sqrt(np.outer(weights.sum(axis=0), weights.sum(axis=0)))
    np.testing.assert_allclose(graph.edges.toarray(), edges, atol=1e-5)

    sources = np.eye(400, 20, dtype=np.float32)  # more columns than a vector has lanes
    for reach in 0, 0.5, 0.99:
        answer = np.linalg.solve(np.eye(400) - reach * edges, sources)
        np.testing.assert_allclose(Diffusion(graph.edges).solve(sources, reach), answer, atol=1e-3)
    walked = np.linalg.matrix_power(edges, 7) @ sources
    np.testing.assert_allclose(Diffusion(graph.edges).walk(sources, 7), walked, atol=1e-5)


def test_the_index_finds_the_nearest_points_whatever_the_batch():
    index = graph_of(POOL).index
    found, _ = index.search(TEST.astype(np.float32), 5)
    assert len(index.centres) > 1
    assert np.mean(found == cdist(TEST, index.points).argsort(axis=1)[:, :5]) > 0.99
    assert index.search(TEST[:3].astype(np.float32), 5)[0].tolist() == found[:3].tolist()


def test_threads_change_no_bit_of_a_diffusion():
    rng, count = np.random.default_rng(0), 50_001
    ends = rng.integers(count, size=(2, 4 * count))
    edges = sparse.csr_matrix((np.full(4 * count, 0.04, np.float32), ends), (count, count))
    edges, values = edges + edges.T, rng.random((count, 3), np.float32)
    alone = Diffusion(edges).walk(values, 3)
    np.testing.assert_allclose(alone, edges @ (edges @ (edges @ values)), atol=1e-6)
    np.testing.assert_array_equal(Diffusion(edges, threads=3).walk(values, 3), alone)


def test_copies_are_one_node_with_a_mass():
    graph = graph_of(np.repeat(POOL[:300], np.arange(300) % 3 + 1, axis=0))
    assert np.bincount(graph.masses).tolist() == [0, 100, 100, 100]


def test_two_labels_a_class_follow_the_moons():
    labeled = [*np.flatnonzero(TRUTH == 0)[:2], *np.flatnonzero(TRUTH == 1)[:2]]
    model = raysl.GraphClassifier().fit(POOL[labeled], TRUTH[labeled], POOL)
    assert model.score(TEST, ANSWERS) > 0.98


def test_values_follow_a_spiral():
    along = np.random.default_rng(0).uniform(3, 15, 3000)
    X = np.column_stack([along * np.cos(along), along * np.sin(along)])
    errors = [
        np.abs(
            raysl.GraphRegressor(reach=0.999, max_iter=rounds).fit(X[:25], along[:25], X).predict(X)
            - along
        ).mean()
        for rounds in (0, 1)
    ]
    assert errors[1] < 0.7 * errors[0]


def test_past_the_budget_every_row_counts_and_a_rare_cluster_keeps_nodes():
    rng = np.random.default_rng(0)
    y = np.arange(100_000) % 2
    y[::20_000] = 2
    X = rng.normal(size=(100_000, 4)) + np.array([[0, 0, 0, 0], [5, 0, 0, 0], [0, 0, 30, 0]])[y]
    graph = graph_of(X, budget=2000)
    assert (len(graph.index), graph.masses.sum()) == (2000, 100_000)
    labeled = [*range(1, 41), 0, 20_000, 40_000]
    model = raysl.GraphClassifier(max_nodes=2000).fit(X[labeled], y[labeled], X)
    assert model.predict(rng.normal(size=(50, 4)) + np.array([0, 0, 30, 0])).tolist() == [2] * 50
    assert model.score(X[:5000], y[:5000]) > 0.98


def test_other_labels_and_seeds_reuse_the_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYSL_CACHE", str(tmp_path))

    def fit(start):
        rows = slice(start, start + 20)
        return raysl.GraphClassifier(random_state=start).fit(POOL[rows], TRUTH[rows], POOL)

    first = fit(0).predict_proba(TEST)
    (file,) = tmp_path.glob("graphs/*.raysl")
    inode = file.stat().st_ino
    fit(50)
    assert [file.stat().st_ino for file in tmp_path.glob("graphs/*.raysl")] == [inode]
    np.testing.assert_array_equal(fit(0).predict_proba(TEST), first)
    file.write_bytes(file.read_bytes()[:999])
    np.testing.assert_array_equal(fit(0).predict_proba(TEST), first)


@pytest.mark.parametrize(
    "model",
    [
        raysl.GraphClassifier(max_nodes=4500),
        raysl.EMClassifier(max_iter=3),
        raysl.AutoCommitteeClassifier(n_estimators=3),
    ],
    ids=repr,
)
def test_files_and_backends_do_not_change_the_model(model, ray_backend, tmp_path, monkeypatch):
    table = pd.DataFrame(POOL, columns=["a", "b"])
    for number, part in enumerate(np.array_split(np.arange(6000), 11)):
        table.iloc[part].to_parquet(tmp_path / f"{number:02}.parquet", row_group_size=97)
    outputs = []
    for backend, pool in ("local", table), (ray_backend, tmp_path):
        monkeypatch.setenv("RAYSL_CACHE", str(tmp_path / f".{len(outputs)}"))
        model.set_params(backend=backend, random_state=0).fit(table[:30], TRUTH[:30], pool)
        outputs.append(model.predict_proba(TEST))
    np.testing.assert_array_equal(*outputs)
