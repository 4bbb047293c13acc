import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import raysl
from raysl.data.features.encoder import Encoder
from raysl.data.media.words import Words

pytestmark = pytest.mark.filterwarnings("ignore:The run accepted")


def texts(count, seed=0, gap=" ", letters="abcdefghijklmnopqrstuvwxyz", length=8):
    """Two topics, each with words of its own among shared ones."""
    words = [
        "".join(spelling) for spelling in np.random.default_rng(0).choice(list(letters), (120, 3))
    ]
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    return [gap.join(rng.choice(words[40 * label :][:80], length)) for label in y], y


def test_weights_are_scikit_learns_tf_idf():
    documents, _ = texts(50, length=40)
    words, theirs = Words.fit(pa.array(documents)), TfidfVectorizer(sublinear_tf=True)
    expected = theirs.fit_transform(documents).toarray()
    assert words.terms.split("\n") == theirs.get_feature_names_out().tolist()
    np.testing.assert_allclose(words(pa.array(documents)).toarray(), expected)


def test_text_is_told_from_ids_and_categories():
    notes, _ = texts(30)
    table = {
        "note": notes * 2,
        "key": [f"{at:08x}-key" for at in range(60)],
        "plan": ["the small monthly plan", "the large yearly plan"] * 30,
    }
    assert Encoder.fit(table, "auto").layout.kinds == ("text", "unused", "category")


@pytest.mark.parametrize(
    "script", [{}, {"gap": "", "letters": [chr(0x4E00 + at) for at in range(900)]}]
)
def test_the_pool_teaches_words_that_no_label_has(script):
    (pool, y), (test, truth) = texts(600, 1, **script), texts(300, 2, **script)
    pool[10:13] = None, "", pool[12] * 100_000
    scores = [
        raysl.EMClassifier(max_iter=rounds).fit(pool[:4], y[:4], pool).score(test, truth)
        for rounds in (0, 10)
    ]
    assert scores[1] > max(0.9, scores[0] + 0.05)


def test_auto_joins_text_with_other_columns_through_the_commands(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notes, y = texts(400)
    table = pd.DataFrame({"note": notes, "x": np.random.default_rng(0).normal(size=400), "y": y})
    table[:20].to_csv("labeled.csv", index=False)
    table.drop(columns="y").to_parquet("pool.parquet")
    job = "--labeled", "labeled.csv", "--unlabeled", "pool.parquet", "--target", "y"
    assert (
        "Views: columns (1), words"
        in cli("fit", *job, "--set", "n_estimators=3", "--out", "run").err
    )
    cli("predict", "run", "pool.parquet", "--out", "out.csv")
    assert (pd.read_csv("out.csv")["prediction"] == y).mean() > 0.95
    cli("evaluate", *job, "--method", "em", "--folds", 2, "--out", "folds")

    table[["x"]].to_csv("bare.csv", index=False)
    assert "lacks the text column 'note'" in cli("predict", "run", "bare.csv", "--out", "a.csv").err
    cli(
        "fit",
        *job,
        "--text",
        "note",
        "--method",
        "co-training",
        "--set",
        "max_iter=1",
        "--out",
        "named",
    )
    assert "lacks the column" in cli("predict", "named", "bare.csv", "--out", "b.csv", status=2).err
