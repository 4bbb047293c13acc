import numpy as np
import pytest
from scipy import linalg, sparse

import raysl
from raysl.ensemble import canonical
from tests.fixtures.rounds import PLAIN, clusters, errors

VIEWS = [list(range(5)), list(range(5, 10))]


def textbook_cca(A, B, count):
    """Hotelling's generalised eigenproblem."""
    A, B = A - A.mean(axis=0), B - B.mean(axis=0)
    to_b = np.linalg.solve(B.T @ B, B.T @ A)
    squares, vectors = linalg.eigh(A.T @ B @ to_b, A.T @ A)
    vectors = vectors[:, ::-1][:, :count]
    a, b = A @ vectors, B @ to_b @ vectors
    return a / a.std(axis=0), b / b.std(axis=0), squares[::-1][:count]


def test_one_example_seeds_the_rows_with_the_highest_and_lowest_rho(monkeypatch):
    monkeypatch.setattr(canonical, "RIDGE", 0)
    X, _, pool, *_ = clusters(0, labeled=1, pool=150)
    rows = np.vstack([X, pool])
    a, b, strengths = textbook_cca(rows[:, :5], rows[:, 5:], 3)
    similar = np.exp(-((a[1:] - a[0]) ** 2)) + np.exp(-((b[1:] - b[0]) ** 2))
    order = np.argsort(similar @ strengths)
    model = raysl.OLTVClassifier(
        views=VIEWS, n_components=3, n_seeds=20, prior=0.25, max_iter=1, **PLAIN
    )
    labels = model.fit(X, ["spam"], pool).pseudo_labels_.to_pydict()
    expected = dict.fromkeys(order[-5:], "spam") | dict.fromkeys(order[:15], "other")
    assert dict(zip(labels["row"], labels["label"], strict=True)) == expected


def test_wide_sparse_views_give_the_same_projections():
    rows = clusters(0, pool=30)[2]
    wide = sparse.csr_array(np.hstack([rows[:, :5], np.zeros((30, 40))]))
    narrow = canonical.canonical_projections(rows[:, :5], rows[:, 5:], 2)
    for got, expected in zip(
        canonical.canonical_projections(wide, rows[:, 5:], 2), narrow, strict=True
    ):
        np.testing.assert_allclose(np.abs(got), np.abs(expected), atol=1e-8)


def test_learns_from_a_single_labeled_example():
    before, after = errors(raysl.OLTVClassifier(views=VIEWS, max_iter=3), labeled=1, gap=1.0)
    assert before == 0.5
    assert after < 0.05


def test_gains_with_one_example_of_each_of_three_classes():
    model = raysl.OLTVClassifier(views=VIEWS, max_iter=3)
    before, after = errors(model, labeled=3, classes=3, gap=1.5)
    assert after < 0.5 * before


@pytest.mark.parametrize(
    ("label", "other", "classes"),
    [(1, None, [0, 1]), (0, None, [0, 1]), (True, None, [False, True]), ("a", "b", ["a", "b"])],
)
def test_names_the_other_class_and_keeps_it_in_the_file(label, other, classes, tmp_path):
    X, _, pool, *_ = clusters(0, labeled=1, gap=2.0, pool=60)
    model = raysl.OLTVClassifier(other_label=other, max_iter=1, random_state=0)
    model.fit(np.vstack([X, pool]), [label] + [None] * 60).save(tmp_path / "model.raysl")
    loaded = raysl.load(tmp_path / "model.raysl")
    assert loaded.classes_.tolist() == classes
    assert loaded.predict(X).tolist() == [label]


@pytest.mark.parametrize("other", ["spam", 0])
def test_the_other_class_must_be_another_of_the_same_type(other):
    with pytest.raises(raysl.InputError, match="other_label"):
        raysl.OLTVClassifier(other_label=other).fit([[0.0, 1.0]], ["spam"])


def test_one_labeled_row_in_a_file(cli, digits):
    header, first, *_ = (digits / "labeled.csv").read_text().splitlines()
    (digits / "one.csv").write_text(f"{header}\n{first}\n")
    arguments = "--labeled one.csv --unlabeled pool.parquet --target digit --id id --out run"
    settings = "--task classification --method oltv --set max_iter=2 --set prior=0.1"
    cli("fit", *arguments.split(), *settings.split())
    assert len(set(raysl.load("run").pseudo_labels_["label"].to_pylist())) == 2
